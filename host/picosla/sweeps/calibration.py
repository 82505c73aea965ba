"""The short measurements that give the model of scaling.py its numbers."""

import dataclasses
import math
import statistics
import time
from collections.abc import Sequence
from concurrent import futures

from picosla.runs.settings import Settings
from picosla.sweeps.cases import expand
from picosla.sweeps.chunks import Chunk, chunk_runs, run_chunk
from picosla.sweeps.scaling import Model, cores, nominal_seconds, present_load, remember

_SHARE = 0.02  # of the sweep's nominal time, for each of the three measurements
_LONGEST_S = 0.15
_SHORTEST_LOAD_S = 0.01
_CASES_OF_A_SCHEME = 4
_SHORTEST_PROBE = 30_000  # iterations
_CONTENDED = 0.05  # below this serial fraction, what handovers cost is lost in the noise of its measurement
_RELEASES = 4  # of the interpreter lock in a run: to begin, iterate, score and name the best


def calibrate(cases: Sequence[Settings], runs: int, workers: int) -> Model:
    """Measure this machine, for up to `workers` threads. The kernels must already be compiled."""
    budget = min(_SHARE * sum(nominal_seconds(case, runs) for case in cases), _LONGEST_S)
    by_scheme: dict[str, list[Settings]] = {}
    for case in cases:
        by_scheme.setdefault(case.scheme, []).append(case)
    probes = {
        scheme: own[:: math.ceil(len(own) / _CASES_OF_A_SCHEME)] if budget == _LONGEST_S else [own[len(own) // 2]]
        for scheme, own in by_scheme.items()
    }
    each = budget / sum(map(len, probes.values()))
    factors = {
        scheme: statistics.fmean(_slowness(case, runs, each) for case in sample) for scheme, sample in probes.items()
    }
    seconds = sum(nominal_seconds(case, runs) * factors[case.scheme] for case in cases)
    work = runs * sum(case.iterations for case in cases)
    pieces = sum(math.ceil(runs / chunk_runs(case)) for case in cases)
    model = Model(work=work, rate=work / seconds, pieces=pieces, cores=cores())
    if budget < _SHORTEST_LOAD_S / 10:
        return dataclasses.replace(model, serial=1)  # the sweep is too short for more threads to help

    if not any(case.is_graded for case in cases):  # those have other costs
        remember(factors)
    empty = Chunk(expand([0, 1], cases[0].scheme, graded=cases[0].is_graded, iterations=1, seed=0)[0], range(32))
    run_seconds = min(_cpu_seconds(empty) for _ in range(2)) / len(empty.seeds)
    handovers = _RELEASES * runs * len(cases)
    model = dataclasses.replace(
        model,
        serial=min(1, run_seconds * runs * len(cases) / seconds),
        handovers=handovers,
        load=present_load(max(budget, _SHORTEST_LOAD_S)),
    )
    if workers == 1 or model.serial < _CONTENDED:
        return model
    short = min(cases, key=lambda case: case.iterations)
    return dataclasses.replace(model, event_seconds=_handover_seconds(model, short, run_seconds, workers, budget))


def _probe(case: Settings, runs: int, seconds: float) -> Chunk:
    """A chunk that should take about `seconds`. Its runs are shortened if a whole one would take longer."""
    affordable = max(_SHORTEST_PROBE >> 6 * case.is_graded, int(case.iterations * seconds / nominal_seconds(case, 1)))
    settings = dataclasses.replace(case, iterations=min(case.iterations, affordable))
    return Chunk(settings, range(min(runs, chunk_runs(case), affordable // settings.iterations)))


def _slowness(case: Settings, runs: int, seconds: float) -> float:
    """The ratio of measured to nominal CPU time. A chunk's set-up is counted as often as the sweep will pay for it."""
    probe = _probe(case, runs, seconds / 2)
    bare = Chunk(dataclasses.replace(case, iterations=1), range(1))
    set_up = min(_cpu_seconds(bare) for _ in range(2))
    repeats = max(1, int(seconds / nominal_seconds(probe.settings, len(probe.seeds))))
    measured = statistics.median(_cpu_seconds(probe) for _ in range(repeats))
    running = max(measured - set_up, measured / 10, 1e-6) * runs * case.iterations / probe.iterations
    return (running + set_up * math.ceil(runs / chunk_runs(case))) / nominal_seconds(case, runs)


def _handover_seconds(model: Model, case: Settings, run_seconds: float, workers: int, seconds: float) -> float:
    """The cost of one handover of the interpreter lock, from the delay that the rest of the model does not explain."""
    probe = _probe(case, chunk_runs(case), seconds / 2)
    alone = max(_cpu_seconds(probe), 1e-6)
    chunks = workers * max(1, int(seconds / alone / workers))
    with futures.ThreadPoolExecutor(workers) as pool:
        started = time.perf_counter()
        list(pool.map(_cpu_seconds, [probe] * chunks))
        together = time.perf_counter() - started
    small = dataclasses.replace(
        model,
        work=chunks * probe.iterations,
        rate=probe.iterations / alone,
        serial=min(1, run_seconds * len(probe.seeds) / alone),
        handovers=_RELEASES * chunks * len(probe.seeds),
        pieces=chunks,
    )
    return max(0, together - small.seconds(workers)) / small.events(workers)


def _cpu_seconds(chunk: Chunk) -> float:
    return run_chunk(chunk, lambda _iterations: None).cpu_seconds
