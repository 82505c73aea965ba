"""Where a sweep's queue of chunks is worked off: on this machine's threads, or on a Dask cluster."""

import collections
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from picosla.errors import InputError
from picosla.runs.settings import Settings
from picosla.sweeps.chunks import Chunk, Scores, run_chunk, warm_up
from picosla.tables.table import check_count

MOST_WORKERS = 1024

_POLL_S = 0.1
_SHORT_RUN = 300  # iterations; a shorter run is mostly set-up in Python, which threads cannot share

Progress = Callable[[int], Any]  # told of iterations as they are done


@dataclass(frozen=True)
class Platform:
    """Workers with their kernels compiled."""

    name: str
    workers: int
    submit: Callable[[Chunk], Any]  # returns a future
    collect: Callable[[Any], Scores]  # waits for one

    def work_off(self, chunks: Iterable[Chunk]) -> Iterator[Scores]:
        """In order. Only a few chunks are ever queued, however many there are."""
        queue: collections.deque[Any] = collections.deque()
        for chunk in chunks:
            queue.append(self.submit(chunk))
            if len(queue) > 8 * self.workers:
                yield self.collect(queue.popleft())
        while queue:
            yield self.collect(queue.popleft())


def choose_platform(
    cases: Sequence[Settings], runs: int, *, workers: int | None, scheduler: str | None, progress: Progress
) -> AbstractContextManager[Platform]:
    """The one place that decides where a sweep runs, and on how many workers."""
    if scheduler is not None:
        if workers is not None:
            raise InputError("give --workers or --scheduler, not both; a cluster has its own workers")
        from picosla.sweeps.cluster import cluster

        return cluster(scheduler, cases, progress)
    if workers is None:
        workers = 1 if all(case.iterations < _SHORT_RUN for case in cases) else _cores()
    return _threads(min(check_count("--workers", workers, MOST_WORKERS), runs * len(cases)), cases, progress)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _threads(workers: int, cases: Sequence[Settings], progress: Progress) -> Iterator[Platform]:
    stop = threading.Event()
    unreported: collections.deque[int] = collections.deque()

    def pulse(iterations: int) -> None:
        if stop.is_set():
            raise futures.CancelledError
        unreported.append(iterations)

    def collect(future: "futures.Future[Scores]") -> Scores:
        while True:
            done = futures.wait([future], _POLL_S).done
            progress(sum(unreported.popleft() for _ in range(len(unreported))))
            if done:
                return future.result()

    for settings in cases:
        warm_up(settings)
    pool = futures.ThreadPoolExecutor(workers)
    try:
        yield Platform("threads", workers, lambda chunk: pool.submit(run_chunk, chunk, pulse), collect)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
