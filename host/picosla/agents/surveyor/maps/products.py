"""A surface on two axes as a constant plus a few products f(x) g(y).

Plants whose stages multiply, and peaks that lie along the axes, are like this, and then a probe informs its whole row
and column. Each factor is a Gaussian process; each pass of the fit linearises the product anew.
"""

from dataclasses import dataclass

import numpy as np

from picosla.agents.surveyor.algebra import Indices, gram_of, posterior_root, squares
from picosla.agents.surveyor.maps.field import Field, Prediction
from picosla.agents.surveyor.maps.tally import Tally
from picosla.tables.table import Floats

_RANKS = (1, 2, 3)
_AXIS_POINTS = range(4, 257)
_FACTOR_SIZE = 0.4  # of the first product's factors; later ones are expected to be smaller
_MOST_SKETCHED = 40  # points on an axis of the map that a fit starts from
_PASSES = 8
_DAMPING = 0.7


@dataclass(frozen=True)
class Products:
    bases: tuple[Floats, Floats]  # (points, waves) for each axis, scaled by the prior
    weights: Floats  # the constant, then each product's f and g
    root: Floats  # their covariance is root @ root.T
    nugget: float
    left_out: Floats
    left_out_variance: Floats

    def predict(self, actions: Indices) -> Prediction:
        mean, slopes = _linearise(self.bases, self.weights, actions)
        return Prediction(mean, slopes @ self.root)


def fit_products(tally: Tally, plain: Field) -> list[Products]:
    """A fit for each rank, started from the plain map. There are none unless the grid has two axes of moderate size."""
    if len(tally.grid) != 2 or not all(size in _AXIS_POINTS for size in tally.grid):
        return []
    rows, columns = tally.grid
    lengths = np.exp(plain.kernel[2:])
    bases = _basis(rows, lengths[0]), _basis(columns, lengths[1])
    across, down = (np.linspace(0, size - 1, min(size, _MOST_SKETCHED)).round().astype(int) for size in tally.grid)
    sketch = plain.mean((across[:, None] * columns + down).ravel()).reshape(len(across), len(down))
    return [_fit(tally, plain, bases, _start(sketch, (bases[0][across], bases[1][down]), rank)) for rank in _RANKS]


def _basis(points: int, length: float) -> Floats:
    places = np.linspace(0, 1, points)
    distances = ((places[:, None] - places) / length) ** 2
    variances, waves = np.linalg.eigh(0.5 + np.exp(-distances / 8) + 0.5 * np.exp(-distances / 2))
    kept = np.flatnonzero(variances > 1e-5 * variances[-1])[-24:]
    return _FACTOR_SIZE * waves[:, kept] * np.sqrt(variances[kept] / 2)


def _start(surface: Floats, bases: tuple[Floats, Floats], rank: int) -> Floats:
    """Starting weights: the singular vectors of the surface, less the constant that leaves the least residual."""
    levels = np.linspace(-0.1, 1.1, 13)
    level = min(levels, key=lambda each: (np.linalg.svd(surface - each, compute_uv=False)[rank:] ** 2).sum())
    left, sizes, right = np.linalg.svd(surface - level)
    parts = [np.array([level - 0.5])]
    for index in range(rank):
        for basis, vector in zip(bases, (left[:, index], right[index]), strict=True):
            wanted = basis.T @ vector * np.sqrt(sizes[index]) * (index + 1) ** 0.5
            parts.append(np.linalg.solve(basis.T @ basis + 1e-3 * np.eye(basis.shape[1]), wanted))
    return np.concatenate(parts)


def _linearise(bases: tuple[Floats, Floats], weights: Floats, actions: Indices) -> tuple[Floats, Floats]:
    """The penalties, and their derivatives by the weights."""
    across, down = (basis[cells] for basis, cells in zip(bases, np.divmod(actions, len(bases[1])), strict=True))
    mean, slopes = np.full(len(actions), 0.5 + weights[0]), [np.ones((len(actions), 1))]
    for index, product in enumerate(weights[1:].reshape(-1, across.shape[1] + down.shape[1])):
        first, second = across @ product[: across.shape[1]], down @ product[across.shape[1] :]
        mean += first * second / (index + 1)
        slopes += [across * second[:, None] / (index + 1), down * first[:, None] / (index + 1)]
    return mean, np.hstack(slopes)


def _fit(tally: Tally, plain: Field, bases: tuple[Floats, Floats], weights: Floats) -> Products:
    precision = 1 / (tally.noise(plain.left_out.clip(0, 1)) / tally.counts + plain.nugget)
    precision *= 1 - tally.exceptions(plain.left_out, plain.left_out_variance)
    for _ in range(_PASSES):
        mean, slopes = _linearise(bases, weights, tally.actions)
        root = posterior_root(gram_of(slopes, precision))
        weights = weights + _DAMPING * root @ (root.T @ (slopes.T @ (precision * (tally.means - mean)) - weights))
    mean, slopes = _linearise(bases, weights, tally.actions)
    variance = squares(slopes @ root)
    kept = np.maximum(1 - precision * variance, 1e-3)  # 1 − leverage
    left_out = tally.means - (tally.means - mean) / kept
    return Products(bases, weights, root, plain.nugget, left_out, variance / kept + plain.nugget)
