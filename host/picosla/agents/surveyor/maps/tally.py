"""The probes summed by action, and how likely they are under a prediction."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, expit

from picosla.tables.table import Floats

Indices = NDArray[np.int64]

_LEAST_BINARY_NOISE = 0.06  # so that a few lucky probes cannot make an action seem certain
_ASSUMED_NOISE = 0.02**2  # of a reading; it counts as one repeated probe


@dataclass(frozen=True)
class Tally:
    grid: tuple[int, ...]
    actions: Indices  # those probed, rising
    counts: Floats
    means: Floats
    reading_noise: float | None  # the variance of one reading; None if the responses are bits

    @classmethod
    def of(cls, grid: tuple[int, ...], actions: Indices, penalties: Floats) -> "Tally":
        probed, place, counts = np.unique(actions, return_inverse=True, return_counts=True)
        means = np.bincount(place, penalties) / counts
        scatter = float(((penalties - means[place]) ** 2).sum())
        noise = (scatter + _ASSUMED_NOISE) / (len(actions) - len(probed) + 1)
        return cls(grid, probed, counts.astype(float), means, None if np.isin(penalties, (0, 1)).all() else noise)

    def noise(self, penalties: Floats) -> Floats:
        """The variance of one response of actions with these penalties."""
        if self.reading_noise is None:
            return np.maximum(penalties * (1 - penalties), _LEAST_BINARY_NOISE)
        return np.full(len(penalties), self.reading_noise)

    def judge(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Each action's log-likelihood, and the chance that it is an exception, whose penalty could be anything.

        The penalty has this mean and variance, or else, at odds of one action in the plant, is uniform.
        """
        if self.reading_noise is None:
            bad = self.counts * self.means
            good = self.counts - bad
            mean = mean.clip(0.005, 0.995)
            weight = np.clip(mean * (1 - mean) / (variance + 1e-9) - 1, 1, 1e6)
            usual = betaln(weight * mean + bad, weight * (1 - mean) + good) - betaln(weight * mean, weight * (1 - mean))
            exceptional = betaln(1 + bad, 1 + good)
        else:
            spread = variance + self.reading_noise / self.counts
            usual = -((self.means - mean) ** 2 / spread + np.log(2 * np.pi * spread)) / 2
            exceptional = np.zeros(len(mean))
        exceptional = exceptional - np.log(max(math.prod(self.grid), 100))
        return np.logaddexp(usual, exceptional), expit(exceptional - usual)


def positions(grid: tuple[int, ...], actions: Indices) -> Floats:
    """(actions, axes), in a cube of side 1 about the origin."""
    return (np.column_stack(np.unravel_index(actions, grid)) + 0.5) / grid - 0.5
