"""The methods that people use today on the jobs of track_jobs.py, each with a few hundred tunings between them."""

import itertools
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np
from track_jobs import Array, Controller, Job, Setting

Rival = tuple[Callable[..., Controller], tuple[float, ...]]

_NEVER = 10**9


def read(job: Job, wanted: Any) -> Generator[Setting, float, float]:
    """The reading of the nearest setting, with higher better. Every method holds while it is good enough."""
    setting = tuple(min(max(round(at), 0), size - 1) for at, size in zip(wanted, job.sizes, strict=True))
    sign = 1 if job.maximise else -1
    value = sign * (yield setting)
    while job.good_enough is not None and value >= sign * job.good_enough:
        value = sign * (yield setting)
    return value


def scan(job: Job, points: int) -> Generator[Setting, float, Array]:
    """The best of a raster with so many points on each axis. With none, the start or else the centre."""
    if not points:
        return np.array(job.start or [size // 2 for size in job.sizes], float)
    lines = [np.unique(((np.arange(points) + 0.5) * size / points).astype(int)).tolist() for size in job.sizes]
    values = {}
    for setting in itertools.product(*lines):
        values[setting] = yield from read(job, setting)
    return np.array(max(values, key=values.__getitem__), float)


def scan_and_hold(job: Job, points: int, period: int) -> Controller:
    while True:
        here = yield from scan(job, points)
        for _ in range(period):
            yield from read(job, here)


def coordinate_scans(job: Job, points: int, rounds: int) -> Controller:
    here = yield from scan(job, 0)
    for axis, size in [*enumerate(job.sizes)] * rounds:
        values = {}
        for index in np.unique(np.linspace(0, size - 1, points).round()):
            here[axis] = index
            values[index] = yield from read(job, here)
        here[axis] = max(values, key=values.__getitem__)
    while True:
        yield from read(job, here)


def climb(job: Job, points: int, first: float, least: float, period: int) -> Controller:
    """Scan, then Hooke and Jeeves. With `least` 0 it holds once its step is under one; else it keeps following."""
    sizes = np.array(job.sizes)
    while True:
        base = here = yield from scan(job, points)
        share, held, spent = first, -np.inf, 0
        while spent < period:
            value = yield from read(job, here)
            spent += 1
            if share * sizes.max() < 0.7 and not least:
                continue
            for step in np.diag(np.maximum(1, np.rint(share * sizes))):
                for there in np.clip([here + step, here - step], 0, sizes - 1):
                    spent += 1
                    if (there != here).any() and (reading := (yield from read(job, there))) > value:
                        here, value = there, reading
                        break
            if value > held and (here != base).any():
                base, here, held = here, (2 * here - base).clip(0, sizes - 1), value
            else:
                share = max(least * first, share / 2) if (here == base).all() else share
                here, held = base, -np.inf


def perturb_and_observe(job: Job, points: int, share: float, period: int) -> Controller:
    steps = np.maximum(1, np.rint(share * np.array(job.sizes)))
    while True:
        here = yield from scan(job, points)
        last = yield from read(job, here)
        for turn in range(period):
            axis = turn // 3 % len(steps)
            here[axis] = min(max(here[axis] + steps[axis], 0), job.sizes[axis] - 1)
            value = yield from read(job, here)
            if value <= last:
                steps[axis] *= -1
            last = value


def spgd(job: Job, points: int, share: float, gain: float) -> Controller:
    """Stochastic parallel gradient descent. The difference is divided by its own running size, to suit any unit."""
    chance, sizes = np.random.default_rng(0), np.array(job.sizes)
    here, usual = (yield from scan(job, points)), 0.0
    while True:
        push = np.maximum(0.6, share * sizes) * chance.choice((-1, 1), len(sizes))
        change = (yield from read(job, here + push)) - (yield from read(job, here - push))
        usual += (abs(change) - usual) * (0.05 if usual else 1)
        here = (here + gain * push * np.clip(change / (usual or 1), -3, 3)).clip(0, sizes - 1)


def rivals(job: Job) -> list[Rival]:
    axes = len(job.sizes)
    scans = [n for n in {1: (8, 16, 40, 80), 2: (3, 5, 8, 12), 3: (2, 3, 4)}.get(axes, (2,)) if n**axes < job.probes]
    scans = [0, *scans[:2]] if job.start else scans if axes < 3 else [0, *scans]
    periods = (_NEVER, 100, 300) if axes == 1 else (_NEVER,)
    choices: dict[Callable[..., Controller], tuple[Sequence[float], ...]] = {
        scan_and_hold: (scans, periods),
        coordinate_scans: ((4, 8, 16), (1, 2, 3)),
        climb: (scans, (0.25, 0.08, 0.02), (0, 0.06, 0.25), periods),
        perturb_and_observe: (scans, (0.002, 0.006, 0.02), periods),
        spgd: (scans, (0.002, 0.006, 0.02, 0.06), (0.1, 0.3, 1)),
    }
    return [(method, tuning) for method, each in choices.items() for tuning in itertools.product(*each)]


def best_rival(jobs: Sequence[Job]) -> tuple[float, str]:
    """Its mean cost and its name, in hindsight. Every tuning runs on the first jobs, and the best of those on all."""

    def cost(rival: Rival, count: int) -> float:
        return float(np.mean([job.score(rival[0](job, *rival[1])) for job in jobs[:count]]))

    left = rivals(jobs[0])
    for count, kept in ((2, 24), (6, 6)):
        left = [rival for _, _, rival in sorted((cost(rival, count), at, rival) for at, rival in enumerate(left))][
            :kept
        ]
    return min((cost(rival, len(jobs)), rival[0].__name__.replace("_", " ")) for rival in left)
