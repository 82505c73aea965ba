"""A Matérn Gaussian process on a grid, as a few hundred cosines with independent amplitudes.

After Solin and Särkkä's reduced-rank method: the kernel's parameters only scale the amplitudes, so tuning them
costs nothing for each probe.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from picosla.agents.surveyor.maps.tally import Indices, positions
from picosla.tables.table import Floats

MOST_WAVES = 420
_SPAN = 1.6  # the cosines run past the grid, so that the map need not be flat at its edges


@dataclass(frozen=True)
class Waves:
    grid: tuple[int, ...]
    orders: Indices  # (waves, axes): half periods in the span

    @classmethod
    def strongest(cls, grid: tuple[int, ...], kernel: Floats, floor: float, most: int = MOST_WAVES) -> "Waves":
        """Those whose variance would pass `floor` if the kernel were somewhat rougher, so that tuning can go there."""
        sizes = [min(int(_SPAN * size), most) for size in grid]
        every = cls(grid, np.indices(sizes).reshape(len(grid), -1).T)
        rougher = np.r_[kernel[0] + 0.4 * len(grid), min(kernel[1], np.log(8)), kernel[2:] - 0.4]
        strength = every.log_variances(rougher)[0]
        count = np.clip((strength > np.log(floor)).sum(), min(24, most), most)
        return cls(grid, every.orders[np.argsort(-strength, kind="stable")[:count]])

    def at(self, actions: Indices) -> Floats:
        """(actions, waves + 1 + axes): the cosines, then a constant and a slope along each axis."""
        columns = np.ones((len(actions), len(self.orders)))
        for size, cells, orders in zip(self.grid, np.unravel_index(actions, self.grid), self.orders.T, strict=True):
            used, place = np.unique(cells, return_inverse=True)
            phases = np.pi * (((used + 0.5) / size - 0.5) / _SPAN + 0.5)
            columns *= (np.cos(np.outer(phases, orders)) * np.where(orders, np.sqrt(2), 1))[place]
        return np.column_stack([columns, np.ones(len(actions)), positions(self.grid, actions)])

    def log_variances(self, kernel: Floats) -> tuple[Floats, Floats]:
        """And their gradients. `kernel` is the logarithms of the variance σ², the smoothness ν and each length ℓ:

        S(ω) = σ² ∏(√(π/2) ℓ / span) (1 + |ℓω|² / 2ν)^−(ν + axes/2)
        """
        axes, smoothness = len(self.grid), np.exp(kernel[1])
        terms = (np.exp(kernel[2:]) * np.pi / _SPAN * self.orders) ** 2 / (2 * smoothness)
        base, power = 1 + terms.sum(axis=1), smoothness + axes / 2
        values = kernel[0] + (kernel[2:] + np.log(np.sqrt(np.pi / 2) / _SPAN)).sum() - power * np.log(base)
        by_smoothness = power * (base - 1) / base - smoothness * np.log(base)
        return values, np.column_stack([np.ones(len(base)), by_smoothness, 1 - 2 * power * terms / base[:, None]])

    def tuned(self, kernel: Floats, usual: Floats, gram: Floats, moment: Floats, others: Floats) -> Floats:
        """The kernel with the most evidence, under a wide prior about `usual`.

        `gram` and `moment` are the normal equations; `others` are the prior variances of the columns after the waves.
        """
        count, identity = len(self.orders), np.eye(len(gram))

        def cost(trial: Floats) -> tuple[float, Floats]:
            logs, slopes = self.log_variances(trial)
            scale = np.sqrt(np.r_[np.exp(logs), others])
            factor = cho_factor(gram * np.outer(scale, scale) + identity, check_finite=False)
            inverse = cho_solve(factor, identity, check_finite=False)
            weights = inverse @ (scale * moment)
            away = (trial - usual) / 1.5
            value = np.log(np.diag(factor[0])).sum() + (away @ away - weights @ (scale * moment)) / 2
            return value, away / 1.5 - (weights**2 + np.diag(inverse) - 1)[:count] @ slopes / 2

        least = [usual[0] - 12, np.log(0.5), *np.log(0.4 / np.array(self.grid))]
        most = [usual[0] + 5, np.log(50), *[np.log(3)] * len(self.grid)]
        bounds = [
            (max(low, now - 1.5), min(high, now + 1.5)) for low, now, high in zip(least, kernel, most, strict=True)
        ]
        return minimize(cost, kernel, jac=True, bounds=bounds, method="L-BFGS-B", options={"maxfun": 6}).x


def usual_kernel(axes: int, variance: float, length: float = 0.2, smoothness: float = 8) -> Floats:
    return np.log([variance, smoothness, *[length] * axes])
