"""The probes summed by action, and how likely they are under a prediction."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaln, expit, gammaln

from picosla.agents.surveyor.algebra import Indices
from picosla.tables.table import Floats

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

    def part(self, places: Indices) -> "Tally":
        return Tally(self.grid, self.actions[places], self.counts[places], self.means[places], self.reading_noise)

    def noise(self, penalties: Floats) -> Floats:
        """The variance of one response of actions with these penalties."""
        if self.reading_noise is None:
            return np.maximum(penalties * (1 - penalties), _LEAST_BINARY_NOISE)
        return np.full(len(penalties), self.reading_noise)

    def likelihoods(self, mean: Floats, variance: Floats) -> Floats:
        """Each action's log-likelihood, if its penalty has this mean and variance or else is an outlier."""
        return np.logaddexp(self._if_usual(mean, variance), self._if_exception)

    def exceptions(self, mean: Floats, variance: Floats) -> Floats:
        """The chance that each action is an outlier, whose penalty has nothing to do with its neighbours'."""
        return expit(self._if_exception - self._if_usual(mean, variance))

    def _if_usual(self, mean: Floats, variance: Floats) -> Floats:
        """Gaussian for readings, and beta-binomial for bits."""
        if self.reading_noise is not None:
            spread = variance + self.reading_noise / self.counts
            return -((self.means - mean) ** 2 / spread + np.log(2 * np.pi * spread)) / 2
        mean, bad = mean.clip(0.005, 0.995), self.counts * self.means
        weight = np.clip(mean * (1 - mean) / (variance + 1e-9) - 1, 1, 1e6)
        return _rise(weight * mean, bad) + _rise(weight * (1 - mean), self.counts - bad) - _rise(weight, self.counts)

    @cached_property
    def _if_exception(self) -> Floats:
        """An outlier's penalty is uniform from 0 to 1, and a plant is expected to have about one outlier."""
        bad = self.counts * self.means
        uniform = betaln(1 + bad, 1 + self.counts - bad) if self.reading_noise is None else np.zeros(len(bad))
        return uniform - np.log(max(math.prod(self.grid), 100))


def _rise(start: Floats, steps: Floats) -> Floats:
    """log(start (start + 1) … (start + steps − 1)). Three of these cost a third of what two `betaln` do."""
    return gammaln(start + steps) - gammaln(start)


def positions(grid: tuple[int, ...], actions: Indices) -> Floats:
    """(actions, axes), in a cube of side 1 about the origin."""
    return (np.column_stack(np.unravel_index(actions, grid)) + 0.5) / grid - 0.5
