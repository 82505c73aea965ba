"""A Matérn Gaussian process on a grid, as a few hundred cosines with independent amplitudes.

After Solin and Särkkä's reduced-rank method: the kernel's parameters only scale the amplitudes, so tuning them
costs nothing for each probe.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from picosla.agents.surveyor.algebra import Indices, squares
from picosla.agents.surveyor.maps.tally import positions
from picosla.tables.table import Floats

MOST_WAVES = 420
_SPAN = 1.4  # the cosines run past the grid, so that the map need not be flat at its edges
_ROOM = 0.2  # for tuning to shorten the lengths, as a logarithm
_PRIOR_WIDTH = 1.5  # of each logarithm in a kernel, and its longest step


@dataclass(frozen=True)
class Waves:
    grid: tuple[int, ...]
    orders: Indices  # (waves, axes): half periods in the span

    @classmethod
    def strongest(cls, grid: tuple[int, ...], kernel: Floats, floor: float, most: int = MOST_WAVES) -> "Waves":
        """The waves whose variance would pass `floor` under a somewhat rougher kernel, which tuning may yet choose."""
        every = cls(grid, _orders(grid, most))
        rougher = np.r_[kernel[0] + _ROOM * len(grid), min(kernel[1], np.log(8)), kernel[2:] - _ROOM]
        strength = every.log_variances(rougher)[0]
        count = np.clip((strength > np.log(floor)).sum(), min(24, most), most)
        return cls(grid, every.orders[np.argsort(-strength, kind="stable")[:count]])

    def at(self, actions: Indices) -> Floats:
        """(actions, waves + 1 + axes): the cosines, then a constant and a slope along each axis."""
        cells = np.unravel_index(actions, self.grid)
        columns = self._along(0, cells[0])
        for axis in range(1, len(self.grid)):
            columns *= self._along(axis, cells[axis])
        return columns

    def _along(self, axis: int, cells: Indices) -> Floats:
        """One axis's factor of every column."""
        used, place = np.unique(cells, return_inverse=True)
        x, orders = positions((self.grid[axis],), used), self.orders[:, axis]
        cosines = np.sqrt(2) * np.cos(np.pi * (x / _SPAN + 0.5) * np.arange(orders.max() + 1))
        cosines[:, 0] = 1
        trend = np.where(np.arange(-1, len(self.grid)) == axis, x, 1)
        return np.hstack([cosines[:, orders], trend]).take(place, axis=0)

    def log_variances(self, kernel: Floats) -> tuple[Floats, Floats]:
        """Each wave's log variance, and its gradient. `kernel` is the logs of variance σ², smoothness ν and lengths ℓ:

        S(ω) = σ² ∏(√(π/2) ℓ / span) (1 + |ℓω|² / 2ν)^−(ν + axes/2)
        """
        axes, smoothness = len(self.grid), np.exp(kernel[1])
        terms = (np.exp(kernel[2:]) * np.pi / _SPAN * self.orders) ** 2 / (2 * smoothness)
        base, power = 1 + terms.sum(axis=1), smoothness + axes / 2
        values = kernel[0] + (kernel[2:] + np.log(np.sqrt(np.pi / 2) / _SPAN)).sum() - power * np.log(base)
        by_smoothness = power * (base - 1) / base - smoothness * np.log(base)
        return values, np.column_stack([np.ones(len(base)), by_smoothness, 1 - 2 * power * terms / base[:, None]])

    def tuned(self, kernel: Floats, usual: Floats, weights: Floats, root: Floats) -> Floats:
        """One step toward the kernel with most evidence, under a wide prior about `usual`.

        `weights` and `root` are the posterior under `kernel`, in units of the prior. The step is Newton's, with the
        average information (Gilmour, Thompson and Cullis) as the curvature, so it needs no further solve.
        """
        count, slopes = len(self.orders), self.log_variances(kernel)[1]
        gradient = (weights**2 + squares(root) - 1)[:count] @ slopes / 2 - (kernel - usual) / _PRIOR_WIDTH**2
        moved = weights[:count, None] * slopes
        doubt = root[:count].T @ moved
        curvature = (moved.T @ moved - doubt.T @ doubt) / 2 + np.eye(len(kernel)) / _PRIOR_WIDTH**2
        step = np.linalg.solve(curvature, gradient)
        least = [usual[0] - 12, np.log(0.5), *np.log(0.4 / np.array(self.grid))]
        most = [usual[0] + 5, np.log(50), *[np.log(3)] * len(self.grid)]
        return np.clip(kernel + step / max(1, np.abs(step).max() / _PRIOR_WIDTH), least, most)


@lru_cache(8)
def _orders(grid: tuple[int, ...], most: int) -> Indices:
    """The orders that could be among the `most` strongest. A wave is weaker than any that is coarser on all axes."""
    orders = np.indices([min(int(_SPAN * size), most) for size in grid]).reshape(len(grid), -1).T
    return orders[(orders + 1).prod(axis=1) <= most]


def usual_kernel(axes: int, variance: float, length: float = 0.2, smoothness: float = 8) -> Floats:
    return np.log([variance, smoothness, *[length] * axes])
