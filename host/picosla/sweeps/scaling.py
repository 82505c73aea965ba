"""Predicts how long a sweep takes on P workers, after Joshi's "To learn or not to learn". `Model` defines the terms.

    T(P) = W (f + (1 − f) / P) / I(P)  +  E(P) t

Nothing here loads numba, so the advisor can ask without the wait.
"""

import contextlib
import hashlib
import json
import math
import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from picosla.files import replacing
from picosla.runs.settings import Settings

_WORTH_A_WORKER = 1.05  # use the fewest workers whose time is within this factor of the best

# Typical costs in seconds: to set up a run, and for an iteration (a fixed part, and a part for each level of the tree).
_GRADED_ITERATION_S = 5e-6  # Python makes each reading
_RUN_S = 12e-6
_ITERATION_S = {"adaptive": (25e-9, 1.5e-9), "pursuit": (10e-9, 3e-9)}
_OTHER_ITERATION_S = (8e-9, 2.3e-9)
_LOAD_PROBE_S = 0.04


@dataclass(frozen=True, kw_only=True)
class Model:
    """One sweep on one platform."""

    work: float  # W, in iterations
    rate: float  # iterations a second on a core that has nothing else to do
    serial: float = 0.0  # f: the share of the work that only one worker can do at a time
    messages: float = 0.0  # events at any P: a chunk sent, or its scores returned
    handovers: float = 0.0  # releases of the interpreter lock; each is an event if another thread takes it
    event_seconds: float = 0.0  # t
    cores: float = math.inf
    load: float = 0.0  # other busy threads on those cores
    pieces: float = math.inf  # chunks, which cannot be divided

    def events(self, workers: int) -> float:
        """E(P), the number of messages and handovers."""
        return self.messages + self.handovers * (1 - 1 / workers)

    def serial_fraction(self, workers: int) -> float:
        """f(P). It grows by the time for which workers wait for the last chunks."""
        idle = 0 if workers == 1 or math.isinf(self.pieces) else -self.pieces % workers / (workers - 1) / self.pieces
        return self.serial + (1 - self.serial) * idle

    def instruction_rate(self, workers: int) -> float:
        """I(P), of each worker. The system shares the cores evenly among busy threads."""
        return self.rate * min(1, self.cores / (min(workers, self.pieces) + self.load))

    def seconds(self, workers: int) -> float:
        serial = self.serial_fraction(workers)
        computing = self.work * (serial + (1 - serial) / workers) / self.instruction_rate(workers)
        return computing + self.events(workers) * self.event_seconds

    def speed_of_processes(self, threads: Sequence[int]) -> float:
        """Iterations a second of busy processes with these counts of threads. They share only the cores."""
        shared = (replace(self, load=self.load + sum(threads) - count, pieces=math.inf) for count in threads)
        return sum(self.work / model.seconds(count) for model, count in zip(shared, threads, strict=True))

    def best_workers(self, most: int) -> int:
        times = [self.seconds(workers) for workers in range(1, most + 1)]
        enough = _WORTH_A_WORKER * min(times)
        return next(workers for workers, seconds in enumerate(times, 1) if seconds <= enough)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def present_load(seconds: float = _LOAD_PROBE_S) -> float:
    """How many other busy threads share our cores, from the time that one spinning thread for each core is given.

    The system's load average is a minute old, and in a container it may count cores that are not ours.
    """
    block, shares = bytes(1 << 19), []

    def spin() -> None:
        started, used = time.perf_counter(), time.thread_time()
        while time.perf_counter() < started + seconds:
            hashlib.sha256(block)  # hashing releases the interpreter lock, so the threads run at once
        shares.append((time.thread_time() - used) / (time.perf_counter() - started))

    threads = [threading.Thread(target=spin) for _ in range(cores())]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return max(0, len(shares) ** 2 / max(sum(shares), 0.01) - len(shares))


def nominal_seconds(case: Settings, runs: int) -> float:
    """The CPU time on a typical machine. A calibration measures how many times longer this machine takes."""
    fixed, per_level = _ITERATION_S.get(case.scheme, _OTHER_ITERATION_S)
    fixed += _GRADED_ITERATION_S * case.is_graded
    return runs * (_RUN_S + case.iterations * (fixed + per_level * case.levels))


def remembered_model(cases: Sequence[Settings], runs: int) -> tuple[Model, bool]:
    """Returns a model from earlier calibrations and the present load, and whether every scheme was calibrated."""
    factors = _recall()
    seconds = sum(nominal_seconds(case, runs) * factors.get(case.scheme, 1) for case in cases)
    work = runs * sum(case.iterations for case in cases)
    serial = min(1, runs * len(cases) * _RUN_S / seconds)
    model = Model(work=work, rate=work / seconds, serial=serial, cores=cores(), load=present_load())
    return model, all(case.scheme in factors for case in cases)


def remember(factors: Mapping[str, float]) -> None:
    """Cache each scheme's ratio of measured to nominal time. A failure to write it does not matter."""
    with contextlib.suppress(OSError), replacing(_cache_path()) as draft:
        draft.write_text(json.dumps(_recall() | dict(factors)), encoding="utf-8")


def _recall() -> dict[str, float]:
    try:
        stored = json.loads(_cache_path().read_bytes())
        return {scheme: float(factor) for scheme, factor in stored.items() if 0 < factor < math.inf}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _cache_path() -> Path:
    return Path(platformdirs.user_cache_dir("picosla"), "speeds-1.json")
