"""A whole sweep, for the CLI and for Python."""

import dataclasses
import itertools
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from picosla.claims import claiming
from picosla.errors import InputError
from picosla.files import PathLike, check_output
from picosla.readers import units
from picosla.runs.options import TableSource
from picosla.runs.settings import Settings
from picosla.schemes import AUTO
from picosla.sweeps.cases import expand
from picosla.sweeps.chunks import ON_BEST, REGRET, Scores, checkpoints, split
from picosla.sweeps.platforms import choose_platform
from picosla.sweeps.results import Curve, SweepResult, students_t, write_csv
from picosla.sweeps.work_queue import Platform, Progress

DEFAULT_RUNS = 100
MOST_RUNS = 10_000_000  # in all the cases together; each keeps 20 bytes
MOST_KEPT_ACTIONS = 250_000_000


@claiming()
def sweep(
    table: TableSource,
    *,
    scheme: str | Iterable[str] = AUTO,
    runs: int = DEFAULT_RUNS,
    seed: int = 0,
    platform: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    keep_actions: bool = False,
    output: PathLike | None = None,
    plot: PathLike | None = None,
    force: bool = False,
    **options: Any,
) -> list[SweepResult]:
    """Run each scheme `runs` times, with the seeds `seed`, `seed` + 1 …, and return a result for each case.

    The other options are those of `picosla.run` on a table. A scheme's option may be a list, or a range such as
    "0.1:0.9:5", and applies to the schemes that have it. `output` names a CSV; the figure goes beside it, or to `plot`.
    """
    paths = check_outputs(output, plot, force=force, inputs=[table, options.get("prior")])
    cases = expand(table, scheme, seed=seed, **options)
    results = run_cases(cases, runs, platform=platform, workers=workers, scheduler=scheduler, keep_actions=keep_actions)
    write_outputs(results, paths)
    return results


def run_cases(
    cases: Sequence[Settings],
    runs: int,
    *,
    platform: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    keep_actions: bool = False,
    progress: Progress = lambda _iterations: None,
) -> list[SweepResult]:
    """Sweep any settings, which need not share a table. The results do not depend on the platform."""
    _check(cases, runs, keep_actions)
    with choose_platform(
        cases, runs, platform=platform, workers=workers, scheduler=scheduler, progress=progress
    ) as chosen:
        started = time.perf_counter()
        scores = chosen.work_off(chunk for case in cases for chunk in split(case, runs, keep_actions=keep_actions))
        counts = [sum(1 for _ in split(case, runs)) for case in cases]
        results = [
            _gather(case, itertools.islice(scores, count), chosen) for case, count in zip(cases, counts, strict=True)
        ]
        wall_per_cpu = (time.perf_counter() - started) / sum(result.cpu_seconds for result in results)
    return [dataclasses.replace(result, seconds=result.cpu_seconds * wall_per_cpu) for result in results]


def check_outputs(
    output: PathLike | None, plot: PathLike | None, *, force: bool, inputs: Iterable[object] = ()
) -> dict[str, Path]:
    paths = {}
    if output is not None:
        paths["output"] = check_output(output, force=force, suffixes=[".csv"], inputs=inputs)
        plot = plot or paths["output"].with_suffix(".png")
    if plot is not None:
        from picosla.plots.style import FIGURE_SUFFIXES  # matplotlib takes longer to load than most sweeps to run

        paths["figure"] = check_output(plot, force=force, suffixes=FIGURE_SUFFIXES)
    return paths


def write_outputs(results: Sequence[SweepResult], paths: dict[str, Path]) -> None:
    if "output" in paths:
        write_csv(results, paths["output"])
    if "figure" in paths:
        from picosla.plots.style import save_figure
        from picosla.sweeps.figure import draw_sweep

        save_figure(draw_sweep(results), paths["figure"])


def _check(cases: Sequence[Settings], runs: int, keep_actions: bool) -> None:
    units.whole("--runs" if len(cases) == 1 else f"--runs, with {len(cases)} cases,", runs, 1, MOST_RUNS // len(cases))
    for case in cases:
        if case.table is None or case.plant not in ("table", "adc"):
            raise InputError("a sweep runs on a table, not on a real plant")
        if not case.iterations:
            raise InputError("a sweep's runs must end; give --iterations of 1 or more")
        if case.seed + runs > 1 << 64:
            raise InputError("--seed plus --runs must not pass 2^64")
    if keep_actions and runs * sum(case.iterations for case in cases) > MOST_KEPT_ACTIONS:
        raise InputError(f"keep_actions holds {MOST_KEPT_ACTIONS:,} actions at most; use fewer runs or iterations")


def _gather(settings: Settings, chunks: Iterable[Scores], platform: Platform) -> SweepResult:
    ends = checkpoints(settings.iterations)
    sums, squares = np.zeros((2, 2, len(ends)))
    by_run, cpu_seconds = [], 0.0
    for scores in chunks:
        sums += scores.curve_sums
        squares += scores.curve_squares
        cpu_seconds += scores.cpu_seconds
        by_run.append((scores.regrets, scores.mean_penalties, scores.best_actions, scores.actions))
    regrets, mean_penalties, best_actions, actions = map(np.concatenate, zip(*by_run, strict=True))
    means = sums / len(regrets)
    errors = np.sqrt(np.maximum(squares / len(regrets) - means**2, 0) / (len(regrets) - 1 or np.nan))
    margins = students_t(len(regrets)) * errors
    return SweepResult(
        settings=settings,
        regrets=regrets,
        mean_penalties=mean_penalties,
        best_actions=best_actions,
        actions=actions if actions.size else None,
        regret_curve=Curve(ends, means[REGRET], margins[REGRET]),
        on_best_curve=Curve(ends, means[ON_BEST], margins[ON_BEST]),
        platform=platform.name,
        workers=platform.workers,
        predicted_seconds=platform.predicted_seconds,
        cpu_seconds=max(cpu_seconds, time.get_clock_info("thread_time").resolution),
        seconds=0,
    )
