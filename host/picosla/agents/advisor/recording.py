"""How sweeps and runs become cases. Recording is a side effect of a command, and never fails it."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from picosla.agents.advisor.features import Description, describe, penalties_of
from picosla.agents.advisor.knowledge import KnowledgeBase, Measurement, harmless
from picosla.agents.advisor.methods import method_of
from picosla.board.frames import Frame
from picosla.runs.log import ENDING, read_frames
from picosla.runs.recorded import assemble
from picosla.runs.settings import Settings
from picosla.schemes import KERNEL_SCHEMES
from picosla_fw.protocol import BLOCK
from picosla_fw.slots import EXCLUDED

if TYPE_CHECKING:
    from picosla.sweeps.results import SweepResult

_RUN_VARIANCE = 0.5  # of the log of one run's regret, when too few runs say otherwise
_ESTIMATE_VARIANCE = 1.0  # when the plant is known only from that run
_LOG_BYTES = 1 << 15  # only this much of a log is read, so that recording stays quick
_FLAT_HINTS = {EXCLUDED, 128}


def record_sweep(results: "Sequence[SweepResult]", knowledge: KnowledgeBase) -> None:
    with harmless():
        knowledge.add(measurements(results))


def measurements(results: "Sequence[SweepResult]") -> list[Measurement]:
    """The results must be of one plant, horizon and switching, as those of `picosla.sweep` are."""
    settings = results[0].settings
    if not settings.table or settings.is_graded or _has_prior(settings):
        return []
    description = describe(settings, settings.table.penalties)
    rows = []
    for result in results:
        scatter = result.regrets.var() / max(result.mean_regret, 1e-9) ** 2
        variance = (result.runs * scatter + _RUN_VARIANCE) / result.runs**2
        rows.append(_measurement(result.settings, description, result.mean_regret, variance, result.runs))
    return rows


def record_run(path: Path, knowledge: KnowledgeBase) -> None:
    """A run that resumed or lost records says nothing of a method's regret from the start, and is left out."""
    with harmless():
        run = assemble(_beginning(path), str(path))
        if (
            run.settings.scheme not in KERNEL_SCHEMES
            or not len(run.actions)
            or run.gaps
            or run.summary["resumed"]
            or _has_prior(run.settings)
        ):
            return
        settings, penalties = dataclasses.replace(run.settings, iterations=len(run.actions)), penalties_of(run)
        least = penalties[:, settings.allowed].min(axis=1)
        regret = float(np.sum(penalties[run.banks, run.actions] - least[run.banks]))
        variance = _RUN_VARIANCE if settings.plant == "table" else _ESTIMATE_VARIANCE
        knowledge.add([_measurement(settings, describe(settings, penalties), regret, variance, 1)])


def _measurement(settings: Settings, case: Description, regret: float, variance: float, runs: int) -> Measurement:
    name = settings.plant_name.encode(errors="replace").decode()
    return Measurement(name, case.features, method_of(settings), case.cost(regret), variance, settings.seed, runs)


def _has_prior(settings: Settings) -> bool:
    """Such a run is not recorded, because no feature says how good its prior was."""
    return not set(settings.hints) <= _FLAT_HINTS


def _beginning(path: Path) -> Iterator[Frame]:
    taken = 0
    for frame in read_frames(path, piece=_LOG_BYTES):
        taken += len(frame.payload) * (frame.kind == BLOCK)
        if frame.kind == ENDING:
            return
        yield frame
        if taken >= _LOG_BYTES:
            return
