"""The plants, horizons and switching that the advisor's starter is measured on: wider than those of plants.py."""

import math

import numpy as np
from numpy.random import Generator
from plants import _SHAPES, Case, _case, _distant_gain, _points

from picosla.tables.table import Floats

KINDS = {"smooth": 0.42, "one peak": 0.1, "rough": 0.12, "shuffled": 0.08, "independent": 0.18, "needles": 0.1}
STRETCHED_KINDS = {"hills": 0.45, "smooth": 0.3, "one peak": 0.1, "rough": 0.15}
MOTIONS = {"steady": 0.5, "switching": 0.27, "reflected": 0.12, "drifting": 0.07, "distant": 0.04}
_DRIFT_BANKS = 24


def numbered(seed: int, index: int) -> tuple[str, Case]:
    """The starter's mixture: one case in four is stretched, and one in twenty is brief."""
    return draw(np.random.default_rng([seed, index]), stretched=index % 4 == 3, brief=index % 20 == 10)


def draw(rng: Generator, *, stretched: bool = False, brief: bool = False) -> tuple[str, Case]:
    """A case, and a name for its family. A stretched one spans nearly 0 to 1, as a formula's or a scan's table does."""
    kinds = STRETCHED_KINDS if stretched else KINDS
    kind, motion = (str(rng.choice(list(shares), p=list(shares.values()))) for shares in (kinds, MOTIONS))
    grid = _grid(rng)
    points = _points(grid)
    iterations = round(_between(200, 60_000, rng) if rng.random() < 0.92 else _between(60_000, 600_000, rng))
    if brief:
        iterations = round(_between(4, 200, rng))
    if len(points) > 4096 and motion != "steady":  # the board has room for two such banks
        motion = "reflected"
    if motion in ("drifting", "distant") and (kind not in ("smooth", "one peak") or len(points) < 16):
        motion = "switching"

    stay: int | None = max(20, round(iterations / _between(2, 12 if rng.random() < 0.7 else 200, rng)))
    if motion == "drifting":
        heading, seed = rng.normal(size=len(grid)), rng.integers(1 << 32)
        heading *= rng.uniform(0.1, 0.6) / np.linalg.norm(heading)
        shifts = np.linspace(-0.5, 0.5, _DRIFT_BANKS)
        heights = [_heights(kind, points + shift * heading, np.random.default_rng(seed)) for shift in shifts]
        stay = -(-iterations // _DRIFT_BANKS)
    else:
        heights = [_heights(kind, points, rng) for _ in range(rng.integers(2, 5) if motion == "switching" else 1)]
    if motion == "reflected":
        heights.append(heights[0][::-1])
    if motion == "distant":
        penalties = _distant_gain(points, heights[0], rng)
    else:
        penalties = _scaled(np.array(heights), *(_nearly_all(rng) if stretched else _any_span(rng)))
    on_grid = rng.random() < (0.8 if kind in STRETCHED_KINDS else 0.2)
    case = _case(penalties, grid if on_grid else None, iterations, None if motion == "steady" else stay)
    return (
        (f"{kind}, {motion}", case)
        if np.ptp(case.table.penalties, axis=1).all()
        else draw(rng, stretched=stretched, brief=brief)
    )


def _between(low: float, high: float, rng: Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _grid(rng: Generator) -> tuple[int, ...]:
    actions = _between(8, 4096, rng) if rng.random() < 0.8 else _between(2, 32_768, rng)
    axes = int(rng.integers(1, 4)) if actions >= 32 else 1
    levels = np.log2(actions) * rng.dirichlet(np.full(axes, 20))
    sizes = 2 ** np.rint(levels) if rng.random() < 0.6 else np.rint(2**levels)
    return tuple(int(size) for size in sizes) if 2 <= sizes.prod() <= 32_768 else _grid(rng)


def _heights(kind: str, points: Floats, rng: Generator) -> Floats:
    if kind == "independent":
        return rng.beta(_between(0.4, 5, rng), _between(0.4, 5, rng), len(points))
    if kind == "needles":
        heights = rng.random(len(points)) * rng.choice([0, 0, 0.1, 0.4])
        count = int(rng.choice([1, 1, 1, 2, 5]))
        heights[rng.integers(len(points), size=count)] = rng.uniform(0.6, 1, count)
        return heights
    if kind == "one peak":
        distances = np.linalg.norm(points - rng.random(points.shape[1]), axis=1)
        return np.exp(-((distances / _between(0.08, 1.5, rng)) ** rng.choice([1, 2])))
    if kind == "hills":
        tops = [1, *rng.uniform(0.3, 0.95, rng.integers(1, 4))]
        widths = [_between(0.04, 0.3, rng) for _ in tops]
        distances = np.linalg.norm(points - rng.random((len(tops), 1, points.shape[1])), axis=2)
        return tops @ np.exp(-np.square(distances / np.c_[widths]))
    heights = _SHAPES[rng.integers(len(_SHAPES))](points, rng)
    if kind == "rough":
        return heights + rng.normal(0, heights.std() * _between(0.1, 1, rng), len(points))
    return rng.permutation(heights) if kind == "shuffled" else heights


def _any_span(rng: Generator) -> tuple[float, float]:
    """The best penalty, and how far above it the worst is."""
    best = rng.uniform(0, [0.1, 0.45, 0.85][rng.choice(3, p=[0.3, 0.45, 0.25])])
    return best, (1 - best) * (rng.uniform(0.4, 1) if rng.random() < 0.75 else _between(0.06, 0.4, rng))


def _nearly_all(rng: Generator) -> tuple[float, float]:
    if rng.random() < 0.5:
        return 0.025, 0.95
    best = rng.uniform(0, 0.12)
    return best, (1 - best) * rng.uniform(0.8, 1)


def _scaled(heights: Floats, best: float, contrast: float) -> Floats:
    spans = np.maximum(np.ptp(heights, axis=1, keepdims=True), 1e-300)
    return best + contrast * (heights.max(axis=1, keepdims=True) - heights) / spans
