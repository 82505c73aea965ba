"""The edge of a cliff: the log-odds of being on its far side, as a plane plus a few waves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from picosla.agents.surveyor.algebra import Indices, gram_of, posterior_root, squares
from picosla.agents.surveyor.maps.tally import Tally
from picosla.agents.surveyor.maps.waves import Waves, usual_kernel
from picosla.tables.table import Floats

_STEEPNESS = 5.0  # the usual rise in log-odds from one cell to the next
_WAVES = 40
_MOST_DOUBT = 10.0**2  # a cap on the log-odds' variance, which Laplace's method overstates far from the edge
_REACHES = np.array([0, 0.5, 1, 2, 4])[:, None]  # the step lengths of the line search
_LEAST_RISE = 0.02  # nats


@dataclass(frozen=True)
class Edge:
    waves: Waves
    weights: Floats
    root: Floats
    evidence: float
    score: float  # the log-likelihood less the effective parameters, which estimates that of unseen probes

    def log_odds(self, actions: Indices) -> Floats:
        """The log-odds of being on side 1, shrunk to allow for the uncertainty of the edge."""
        columns = self.waves.at(actions)
        return columns @ self.weights / np.sqrt(1 + np.pi / 8 * np.minimum(squares(columns @ self.root), _MOST_DOUBT))


class Outline:
    """The edges whose bends are usually of this depth and length, as shares of the grid."""

    def __init__(self, tally: Tally, depth: float, length: float) -> None:
        axes, steepness = len(tally.grid), _STEEPNESS * min(max(tally.grid), 128)
        kernel = usual_kernel(axes, depth**2, length, smoothness=2.5)
        self._waves = Waves.strongest(tally.grid, kernel, 1e-30, _WAVES)
        self._scale = steepness * np.sqrt(np.r_[np.exp(self._waves.log_variances(kernel)[0]), 0.25, [0.5] * axes])
        self._columns = self._waves.at(tally.actions) * self._scale

    def fit(self, ratios: Floats, sides: Floats) -> Edge:
        """Start from the edge that follows `sides`. `ratios` are each action's log-likelihood ratio for side 1."""
        weights, _ = self._climb(np.zeros(len(self._scale)), 4 * sides - 2, steps=3)
        weights, height = self._climb(weights, ratios, steps=16)
        odds, telling, widening = self._columns @ weights, np.tanh(ratios / 2) ** 2, np.ones(len(ratios))
        for _ in range(3):  # Fisher's information, averaged over the posterior that it implies
            chance = expit(odds / np.sqrt(widening))
            root = self._root(chance * (1 - chance) * telling / np.sqrt(widening))
            widening = 1 + np.pi / 8 * squares(self._columns @ root)
        evidence = height + np.log(np.diag(root)).sum()
        score = height + weights @ weights / 2 - (len(weights) - (root**2).sum())
        return Edge(self._waves, self._scale * weights, self._scale[:, None] * root, evidence, score)

    def _climb(self, weights: Floats, ratios: Floats, *, steps: int) -> tuple[Floats, float]:
        """Raise Σ log(1 − s + s e^ratio) − |weights|² / 2, s being the chance of side 1, along the steps of EM."""
        for _ in range(steps):
            odds = self._columns @ weights
            chance = expit(odds)
            root = self._root(chance * (1 - chance))
            move = root @ (((expit(odds + ratios) - chance) @ self._columns - weights) @ root)
            trials, odds = weights + _REACHES * move, odds + _REACHES * (self._columns @ move)
            heights = (_softplus(odds + ratios) - _softplus(odds)).sum(axis=1) - squares(trials) / 2
            weights = trials[heights.argmax()]
            if heights.max() - heights[0] < _LEAST_RISE:
                break
        return weights, heights.max()

    def _root(self, curvature: Floats) -> Floats:
        near = curvature > 1e-6  # the edge; the other actions add nothing
        return posterior_root(gram_of(self._columns[near], curvature[near]))


def _softplus(odds: Floats) -> Floats:
    """log(1 + e^odds), in a third of the time of `np.logaddexp`."""
    return np.maximum(odds, 0) + np.log(1 + np.exp(-np.minimum(np.abs(odds), 40)))
