"""A Dask cluster as a sweep's platform. Its workers need the same picosla."""

import dataclasses
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from picosla.errors import InputError, MissingExtraError, PicoslaError
from picosla.runs.settings import Settings
from picosla.schemes import SCHEMES
from picosla.sweeps.calibration import calibrate
from picosla.sweeps.chunks import CURVE_POINTS, Chunk, Scores, engine_for, run_chunk, warm_up
from picosla.sweeps.scaling import Model
from picosla.sweeps.work_queue import Platform, Progress
from picosla.toolchain.compiled import compiled_kernel

CONNECT_S = 10
_FIRST_WORKER_S = 60
_STOP_CHECK_S = 0.5
_PINGS = 16  # for each worker


@contextmanager
def cluster(address: str, cases: Sequence[Settings], runs: int, progress: Progress) -> Iterator[Platform]:
    try:
        import distributed
    except ImportError:
        raise MissingExtraError("--scheduler", "dask") from None
    for settings in cases:
        engine_for(settings)  # a bad option is refused here, and not by a worker
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r}: {error}") from None

    def submit(chunk: Chunk) -> Any:
        return chunk.iterations, client.submit(_run_until_stopped, chunk, stop.name, pure=False)

    def collect(submitted: Any) -> Scores:
        iterations, future = submitted
        try:
            scores: Scores = future.result()
        except (CancelledError, distributed.KilledWorker) as error:
            raise PicoslaError(f"the cluster at {address} dropped part of the sweep: {error}") from None
        progress(iterations)
        return scores

    with client:
        stop = distributed.Event(client=client)
        _prepare(client, list({settings.scheme: settings for settings in cases}.values()), runs)
        seconds = _predict(client, cases, runs)
        try:
            yield Platform("dask", sum(client.nthreads().values()), seconds, submit, collect)
        except KeyboardInterrupt:
            stop.set()  # Dask cannot cancel a task that has begun
            raise


def _prepare(client: Any, cases: list[Settings], runs: int) -> None:
    try:
        client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
    except TimeoutError:
        raise PicoslaError(f"no worker joined the cluster in {_FIRST_WORKER_S} s") from None
    ours = _kernel_names(cases)
    try:
        tasks = [client.submit(_warm_worker, cases, runs, workers=[name], pure=False) for name in client.nthreads()]
        alike = all(theirs == ours for theirs in client.gather(tasks))
    except (ImportError, RuntimeError):  # Dask raises these when a worker cannot unpack a task
        alike = False
    if not alike:
        raise PicoslaError("install this version of picosla on the cluster's scheduler and on every worker")


def _predict(client: Any, cases: Sequence[Settings], runs: int) -> float:
    """Predict the sweep's seconds. The workers' speeds add up, and each chunk costs two messages.

    Only one worker on each machine is timed. Several at once would slow each other, and the machine would seem busy.
    """
    threads = client.nthreads()
    machines: dict[str, list[str]] = {}
    for name in threads:
        machines.setdefault(urlsplit(name).hostname or name, []).append(name)
    tasks = [
        client.submit(calibrate, cases, runs, threads[first], workers=[first], pure=False)
        for first, *_ in machines.values()
    ]
    models: list[Model] = client.gather(tasks)
    counts = ([threads[name] for name in names] for names in machines.values())
    speed, workers = sum(map(Model.speed_of_processes, models, counts)), sum(threads.values())

    ping, pings = Chunk(dataclasses.replace(cases[0], iterations=CURVE_POINTS), range(1)), _PINGS * len(threads)
    started = time.perf_counter()
    for future in [client.submit(_run_until_stopped, ping, "", pure=False) for _ in range(pings)]:
        future.result()  # one by one, as a sweep collects them
    event_seconds, pieces = (time.perf_counter() - started) / (2 * pings), models[0].pieces
    whole = Model(
        work=models[0].work, rate=speed / workers, messages=2 * pieces, event_seconds=event_seconds, pieces=pieces
    )
    return whole.seconds(workers)


def _kernel_names(cases: list[Settings]) -> list[str]:
    """A kernel's name holds a hash of its source, so equal names mean the same code."""
    return [compiled_kernel(SCHEMES[case.scheme].kernel or case.scheme).__name__ for case in cases]


def _warm_worker(cases: list[Settings], runs: int) -> list[str]:
    for settings in cases:
        warm_up(settings, runs)
    return _kernel_names(cases)


def _run_until_stopped(chunk: Chunk, stop_name: str) -> Scores:
    import distributed

    checked = time.monotonic()

    def pulse(_iterations: int) -> None:
        nonlocal checked
        if time.monotonic() - checked > _STOP_CHECK_S:
            checked = time.monotonic()
            if distributed.Event(stop_name).is_set():
                raise PicoslaError("the sweep was stopped")

    return run_chunk(chunk, pulse)
