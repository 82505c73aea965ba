"""A chunk is a sweep's unit of work: a few runs of one case.

The kernel writes its records to a ring buffer, which is scored each time it fills, so memory stays constant.
"""

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.runs.offline import OfflineEngine
from picosla.runs.settings import Settings
from picosla.sweeps.graded import GradedEngine, prepare
from picosla.toolchain.jit import jit

CURVE_POINTS = 100
REGRET, ON_BEST = 0, 1  # the rows of a run's curves

_CHUNK_ITERATIONS = 1 << 20
_CHUNK_RUNS = 128


@dataclass(frozen=True)
class Chunk:
    settings: Settings
    seeds: range
    keep_actions: bool = False

    @property
    def iterations(self) -> int:
        return len(self.seeds) * self.settings.iterations


@dataclass(frozen=True)
class Scores:
    """What a chunk's runs gave. The first four have an entry for each run."""

    regrets: NDArray[np.float64]
    mean_penalties: NDArray[np.float64]
    best_actions: NDArray[np.int32]
    actions: NDArray[np.uint16]  # no columns, unless they were asked for
    curve_sums: NDArray[np.float64]  # the curves, and next their squares, summed over the runs
    curve_squares: NDArray[np.float64]
    cpu_seconds: float


def chunk_runs(settings: Settings) -> int:
    return min(_CHUNK_RUNS, max(1, (_CHUNK_ITERATIONS >> 5 * settings.is_graded) // settings.iterations))


def split(settings: Settings, runs: int, *, keep_actions: bool = False) -> Iterator[Chunk]:
    """Split a case's runs into chunks. These do not depend on the number of workers, so sums round the same way."""
    size, end = chunk_runs(settings), settings.seed + runs
    return (Chunk(settings, range(at, min(at + size, end)), keep_actions) for at in range(settings.seed, end, size))


def checkpoints(iterations: int) -> NDArray[np.int64]:
    """The counts of iterations at which curves have their points."""
    points = min(CURVE_POINTS, iterations)
    return np.arange(1, points + 1, dtype=np.int64) * iterations // points


def action_regrets(settings: Settings) -> NDArray[np.float64]:
    """By bank and action: the table's penalty, less that of the bank's best allowed action."""
    assert settings.table
    penalties = settings.table.penalties
    return penalties - penalties[:, settings.allowed].min(axis=1, keepdims=True)


def warm_up(settings: Settings, runs: int) -> None:
    """Compile the case's kernel, or load it from the cache."""
    prepare(settings, runs * settings.iterations)
    engine = engine_for(settings)
    engine.begin(0)
    engine.step(1)
    engine.best()
    _score(_ring(engine), np.zeros(1, np.uint8), 0, action_regrets(settings), checkpoints(1), np.zeros((2, 1)))


def run_chunk(chunk: Chunk, pulse: Callable[[int], None]) -> Scores:
    """`pulse` is called with the number of iterations after each pass of the ring. It may raise to stop the work."""
    started = time.thread_time()
    settings, runs, iterations = chunk.settings, len(chunk.seeds), chunk.settings.iterations
    engine = engine_for(settings)
    ring, regrets, ends = _ring(engine), action_regrets(settings), checkpoints(iterations)
    curves = np.zeros((runs, 2, len(ends)))
    penalties, best_actions = [0] * runs, [0] * runs
    actions = np.empty((runs, iterations if chunk.keep_actions else 0), np.uint16)

    @functools.lru_cache(maxsize=1)  # runs that fit in the ring all need the same banks
    def banks_from(first: int, count: int) -> NDArray[np.uint8]:
        return settings.banks_at(np.arange(first, first + count, dtype=np.int64))

    switching = bool(settings.switch_at or settings.switch_every)
    for run, seed in enumerate(chunk.seeds):
        engine.begin(seed)
        for first in range(0, iterations, len(ring)):
            count = min(len(ring), iterations - first)
            engine.step(count)
            penalties[run] += _score(ring, banks_from(first * switching, count), first, regrets, ends, curves[run])
            if chunk.keep_actions:
                actions[run, first : first + count] = ring[:count] >> 1
            pulse(count)
        best_actions[run] = engine.best()

    curves[:, REGRET] = curves[:, REGRET].cumsum(axis=1)
    curves[:, ON_BEST] /= np.diff(ends, prepend=0)
    return Scores(
        regrets=curves[:, REGRET, -1].copy(),
        mean_penalties=np.array(penalties) / iterations,
        best_actions=np.array(best_actions, np.int32),
        actions=actions,
        curve_sums=curves.sum(axis=0),
        curve_squares=np.square(curves).sum(axis=0),
        cpu_seconds=time.thread_time() - started,
    )


def engine_for(settings: Settings) -> OfflineEngine | GradedEngine:
    return GradedEngine(settings) if settings.is_graded else OfflineEngine(settings, compiled=True)


def _ring(engine: OfflineEngine | GradedEngine) -> NDArray[Any]:
    if isinstance(engine, GradedEngine):
        return engine.ring
    return np.frombuffer(engine.region("ring"), f"u{1 << engine.layout.width}")


@jit(nogil=True)
def _score(
    records: NDArray[Any],
    banks: NDArray[np.uint8],
    first: int,
    regrets: NDArray[np.float64],
    ends: NDArray[np.int64],
    curves: NDArray[np.float64],
) -> int:
    """Add the first `len(banks)` records to their points of `curves`. Returns how many were penalties."""
    penalties = start = 0
    for point in range(len(ends)):
        stop = min(ends[point] - first, len(banks))
        regret, on_best = 0.0, 0
        for at in range(start, stop):
            excess = regrets[banks[at], records[at] >> 1]
            regret += excess
            on_best += excess == 0
            penalties += records[at] & 1
        curves[REGRET, point] += regret
        curves[ON_BEST, point] += on_best
        start = max(start, stop)
    return penalties
