"""Chooses where a sweep runs: on this machine's threads, or on a Dask cluster."""

import collections
import threading
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager

from picosla.errors import InputError
from picosla.readers import units
from picosla.runs.settings import Settings
from picosla.sweeps.calibration import calibrate
from picosla.sweeps.chunks import Scores, run_chunk, warm_up
from picosla.sweeps.cluster import cluster
from picosla.sweeps.scaling import cores
from picosla.sweeps.work_queue import Platform, Progress

MOST_WORKERS = 1024
PLATFORMS = ("threads", "dask", "auto")

_POLL_S = 0.1


@contextmanager
def choose_platform(
    cases: Sequence[Settings],
    runs: int,
    *,
    platform: str | None = None,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Iterator[Platform]:
    """Start the platform, and the number of workers, that the model in scaling.py predicts to be fastest."""
    platform = platform or ("threads" if scheduler is None else "dask")
    if platform not in PLATFORMS:
        raise InputError(f"--platform is {', '.join(PLATFORMS)}, not {platform!r}")
    if platform != "auto" and (platform == "dask") != (scheduler is not None):
        raise InputError("--scheduler goes with --platform dask or auto, and dask needs it")
    if workers is not None:
        units.whole("--workers", workers, 1, MOST_WORKERS)
        if platform == "dask":
            raise InputError("give --workers or --scheduler, not both; a cluster has its own workers")
    with ExitStack() as stack:
        offers = []
        if platform != "dask":
            offers.append(stack.enter_context(_threads(workers, cases, runs, progress)))
        if scheduler is not None:
            offers.append(stack.enter_context(cluster(scheduler, cases, runs, progress)))
        yield min(offers, key=lambda offer: offer.predicted_seconds)


@contextmanager
def _threads(workers: int | None, cases: Sequence[Settings], runs: int, progress: Progress) -> Iterator[Platform]:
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
        warm_up(settings, runs)
    most = min(workers or cores(), runs * len(cases))
    model = calibrate(cases, runs, most)
    count = most if workers else model.best_workers(most)
    pool = futures.ThreadPoolExecutor(count)
    try:
        yield Platform(
            "threads", count, model.seconds(count), lambda chunk: pool.submit(run_chunk, chunk, pulse), collect
        )
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
