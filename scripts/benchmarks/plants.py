"""Generators of the plants that schemes.py runs on."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from picosla.tables import Table, load_table
from picosla.tables.k7 import read_k7
from picosla.tables.table import Floats

# 128 to 4,096 actions, on 1, 2 and 3 axes.
GRIDS = (
    *((128,), (16, 8), (8, 4, 4), (256,), (20, 15), (8, 8, 8)),
    *((1000,), (32, 32), (12, 10, 10), (2048,), (64, 64), (16, 16, 16)),
)
HORIZONS = (2000, 5000, 10_000, 20_000)
_DRIFT_BANKS = 100


@dataclass(frozen=True)
class Case:
    table: Table
    iterations: int
    switch_every: int | None = None


def _case(penalties: Floats, grid: tuple[int, ...] | None, iterations: int, switch_every: int | None = None) -> Case:
    """Rounded to the board's 8 bits, so that every contestant meets the same plant."""
    return Case(Table(np.rint(255 * penalties) / 255, grid), iterations, switch_every)


def _points(grid: tuple[int, ...]) -> Floats:
    """(actions, axes), in the unit cube."""
    return (np.indices(grid).reshape(len(grid), -1).T + 0.5) / grid


def _bumps(points: Floats, rng: Generator) -> Floats:
    count, axes = rng.integers(3, 9), points.shape[1]
    widths = np.exp(rng.uniform(np.log(0.025), np.log(0.1), (count, 1, axes))) * axes
    offsets = (points - rng.random((count, 1, axes))) / widths
    return rng.uniform(0.4, 1, count) @ np.exp(-(offsets**2).sum(axis=2) / 2)


def _field(points: Floats, rng: Generator) -> Floats:
    """A Gaussian random field, by random Fourier features."""
    axes = points.shape[1]
    length = rng.uniform(0.04, 0.1) * axes
    return np.cos(points @ rng.normal(0, 1 / length, (axes, 64)) + rng.uniform(0, 2 * np.pi, 64)).sum(axis=1)


def _ridges(points: Floats, rng: Generator) -> Floats:
    """Oblique, bent crests whose height varies along them."""
    axes = points.shape[1]
    heights = np.zeros(len(points))
    for _ in range(rng.integers(2, 5)):
        offsets = points - rng.uniform(0.1, 0.9, axes)
        normal = rng.normal(size=axes)
        radius_squared = (offsets**2).sum(axis=1)
        across = offsets @ normal / np.linalg.norm(normal) + rng.uniform(-0.6, 0.6) * radius_squared
        crest = np.exp(-((across / (rng.uniform(0.025, 0.06) * axes)) ** 2) / 2 - radius_squared / 0.32)
        heights = np.maximum(heights, rng.uniform(0.5, 1) * crest)
    return heights


def _independent(points: Floats, rng: Generator) -> Floats:
    return rng.random(len(points))


_SHAPES = (_bumps, _field, _ridges)


def _penalties(heights: Floats, rng: Generator) -> Floats:
    """With a best penalty of 0.02 to 0.4, and a contrast of 0.3 or more."""
    best = rng.uniform(0.02, 0.4)
    contrast = rng.uniform(0.3, 0.98 - best)
    top = heights.max(axis=-1, keepdims=True)
    return best + contrast * (top - heights) / np.ptp(heights, axis=-1, keepdims=True)


def smooth(motion: str, count: int, rng: Generator) -> Iterator[Case]:
    """`motion` is steady, switching, drifting or distant."""
    for index in range(count):
        lap, place = divmod(index, len(GRIDS))
        grid, shape = GRIDS[place], _SHAPES[(place // 3 + place + lap) % len(_SHAPES)]
        points, iterations = _points(grid), HORIZONS[(place + lap) % len(HORIZONS)]
        if motion == "steady":
            yield _case(_penalties(shape(points, rng), rng), grid, iterations)
        elif motion == "switching":
            banks = int(rng.integers(2, 3 + min(3, iterations // 5000)))
            heights = np.array([shape(points, rng) for _ in range(banks)])
            yield _case(_penalties(heights, rng), grid, iterations, -(-iterations // banks))
        elif motion == "drifting":  # the surface slides by a fifth to a half of the grid's width
            heading, seed = rng.normal(size=len(grid)), rng.integers(1 << 32)
            heading *= rng.uniform(0.2, 0.5) / np.linalg.norm(heading)
            shifts = np.linspace(-0.5, 0.5, _DRIFT_BANKS)
            heights = np.array([shape(points + shift * heading, np.random.default_rng(seed)) for shift in shifts])
            yield _case(_penalties(heights, rng), grid, iterations, iterations // _DRIFT_BANKS)
        else:
            yield _case(_distant_gain(points, shape(points, rng), rng), grid, iterations, iterations // 2)


def _distant_gain(points: Floats, heights: Floats, rng: Generator) -> Floats:
    """Two banks that differ only in a new, better peak far from the old one."""
    before = rng.uniform(0.3, 0.5) + rng.uniform(0.3, 0.45) * (heights.max() - heights) / np.ptp(heights)
    distances = np.linalg.norm(points - points[before.argmin()], axis=1)
    centre = rng.choice(points[distances >= 0.7 * distances.max()])
    radius = min(rng.uniform(0.06, 0.12) * points.shape[1], 0.6 * distances.max())
    share = np.cos(np.pi / 2 * np.minimum(1, np.linalg.norm(points - centre, axis=1) / radius)) ** 2
    return np.array([before, before + share * (before.min() - rng.uniform(0.15, 0.28) - before)])


def shuffled(count: int, iterations: int, rng: Generator) -> Iterator[Case]:
    """`neville`, then smooth surfaces and independent draws, all in a random order and with no grid."""
    yield _case(rng.permutation(load_table("neville").penalties[0]), None, iterations)
    kinds = itertools.cycle([*_SHAPES, _independent])
    grids = itertools.cycle([(16, 8), (8, 8), (10, 10), (8, 4), (4, 4)])
    for shape, grid in itertools.islice(zip(kinds, grids, strict=False), count - 1):
        yield _case(rng.permutation(_penalties(shape(_points(grid), rng), rng)), None, iterations)


def needles(count: int, iterations: int, rng: Generator) -> Iterator[Case]:
    for _ in range(count):
        yield _case(rng.permutation(load_table("needle").penalties[0]), None, iterations)


def sound_links(count: int, iterations: int, rng: Generator) -> Iterator[Case]:
    """16 channels, of which five never fail. The others' chances of failing lean more or less toward 0."""
    for _ in range(count):
        penalties = rng.random(16) ** rng.uniform(1, 3)
        penalties[rng.choice(16, 5, replace=False)] = 0
        yield _case(penalties, None, iterations)


def two_hills() -> Case:
    """The best hill is narrow, and the second is broad."""
    x, y = np.indices((16, 16)).reshape(2, -1) / 15
    heights = np.exp(-((x - 0.75) ** 2 + (y - 0.3) ** 2) / 0.02)
    heights += 0.7 * np.exp(-((x - 0.25) ** 2 + (y - 0.7) ** 2) / 0.06)
    return _case(0.025 + 0.95 * (heights.max() - heights) / np.ptp(heights), (16, 16), 2000)


def radio_links(path: Path, count: int, iterations: int, rng: Generator) -> Iterator[Case]:
    """Each link's mean over the trace, among links where the choice of channel matters."""
    trace = read_k7(path)
    tables = (trace.table(*link) for link in rng.permutation(trace.links).tolist())
    for table in itertools.islice((table for table in tables if np.ptp(table.penalties) >= 0.1), count):
        yield _case(table.penalties, None, iterations)
