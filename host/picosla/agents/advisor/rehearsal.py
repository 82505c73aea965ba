"""Advice for a graded reading. The known cases have only rewards and penalties, so the likely methods are tried."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from picosla.agents.advisor.experience import Answer
from picosla.agents.advisor.features import Description
from picosla.agents.advisor.methods import with_method
from picosla.runs.recorded import Run
from picosla.runs.settings import Settings
from picosla.tables import Table
from picosla.tables.table import Floats

LONGEST_REHEARSAL = 10_000  # iterations

_ITERATIONS_EACH = 60_000  # for each method, unless that would make too few runs or too many
_FEWEST_RUNS, _MOST_RUNS = 8, 40
_RESAMPLES = 2000
_NEIGHBOURS = 8
_UNMEASURED_NOISE = 0.02  # as a share of the readings' span, if no setting was read twice


def estimate_plant(run: Run) -> tuple[Floats, float]:
    """The penalty of every action of a real plant, and the noise of one reading on that scale.

    A search visits few of the actions, so the others take the mean of their nearest visited ones, weighted by distance.
    """
    from scipy.spatial import KDTree  # slow to import, and most advice does not need it

    assert run.readings is not None
    read = ~np.isnan(run.readings)
    costs = -run.readings[read] if run.settings.maximise else run.readings[read]
    visited, places = np.unique(run.actions[read], return_inverse=True)
    means = np.bincount(places, costs) / np.bincount(places)
    span = np.ptp(means) or 1.0
    # Successive readings of one action differ by the noise, and hardly by the plant's drift.
    order = np.argsort(places, kind="stable")
    changes = np.diff(costs[order])[np.diff(places[order]) == 0]
    noise = 1.05 * np.median(np.abs(changes)) / span if len(changes) else _UNMEASURED_NOISE
    space = run.settings.space
    penalties = np.full(space.actions, means.mean())
    if space.ordered:
        points = np.column_stack(np.unravel_index(np.arange(space.actions), space.sizes)) / space.sizes
        distances, nearest = KDTree(points[visited]).query(points, range(1, 1 + min(_NEIGHBOURS, len(visited))))
        penalties = np.average(means[nearest], axis=1, weights=(distances + 1e-9) ** -3)
    penalties[visited] = means
    return ((penalties - means.min()) / span).clip(0, 1)[None], min(float(noise), 1.0)


def rehearse(
    settings: Settings,
    penalties: Floats,
    case: Description,
    methods: Sequence[str],
    runs: int,
    progress: Callable[[int], object],
) -> tuple[Answer, dict[str, float]]:
    """The method with the least mean regret, and each one's. The confidence allows only for the scatter of the runs."""
    from picosla.sweeps.sweeping import run_cases  # it loads numba

    runs = runs or min(max(_ITERATIONS_EACH // settings.iterations, _FEWEST_RUNS), _MOST_RUNS)
    if settings.table is None:  # the margins keep most of the noise inside the ADC's range
        table, noise = Table(0.1 + 0.8 * penalties), 0.8 * settings.simulate_noise
        settings = dataclasses.replace(settings, table=table, simulate_noise=noise)
    assert settings.table
    gain = np.ptp(penalties) / np.ptp(settings.table.penalties)
    settings = dataclasses.replace(
        settings, plant="adc", source="", range=None, apparatus=None, model="", model_name=""
    )
    results = run_cases([with_method(settings, method) for method in methods], runs, progress=progress)
    regrets = gain * np.array([result.regrets for result in results])
    best, rng = int(regrets.mean(axis=1).argmin()), np.random.default_rng(0)
    draws = min(runs, 1000)  # a bootstrap of the means
    means = regrets[:, rng.integers(runs, size=(_RESAMPLES, draws))].mean(axis=2)
    confidence = min(np.mean(means[best] <= 1.1 * means.min(axis=0)), (runs + 1) / (runs + 2))
    costs = case.cost(np.quantile(means[best], np.arange(1, 10) / 10))
    answer = Answer(methods[best], float(confidence), runs, tuple(costs.tolist()))
    return answer, dict(zip(methods, regrets.mean(axis=1).tolist(), strict=True))
