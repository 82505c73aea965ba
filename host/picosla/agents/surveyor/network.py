"""The stand-in for the user's network: one very wide ReLU layer, whose training is a linear solve.

Such a network learns as a regression on its tangent kernel does (Jacot, Gabriel and Hongler). Nyström's method turns
the kernel into a few hundred features, so that the cost grows only in proportion to the rows.
"""

import numpy as np
from numpy.random import Generator

from picosla.agents.surveyor.algebra import Indices, gram_of, posterior_root, squares
from picosla.tables.table import Floats

_LANDMARKS = 400
_JITTER = 1e-5
_MOST_KEPT = 5000  # up to this many rows, features are cached; this many are used to find wrong labels
_CAUTION = 3.0  # times the usual ridge, for judging labels that may be wrong
_NEIGHBOURS = 5  # a label is trusted if one of this many nearest rows has it too
_CHUNK = 1000
_ROWS_AT_ONCE = 128  # few enough for the kernel's arrays to stay in the processor's cache
_WILDEST = 5.0  # inputs are clipped to this many standard deviations, so that one outlier cannot isolate a row


class WideNetwork:
    def __init__(self, X: Floats, rng: Generator) -> None:
        X = X / np.maximum(np.abs(X).max(axis=0), 1e-300)
        spread = X.std(axis=0)
        scaled = ((X - X.mean(axis=0)) / np.where(spread > 1e-12, spread, np.inf)).clip(-_WILDEST, _WILDEST)
        # With few inputs the kernel is nearly linear, so it needs more bias and less ridge to bend.
        bias, self.ridge = max(0.3, X.shape[1] ** -0.5), min(0.1, 0.005 * X.shape[1])
        self.inputs = np.column_stack([scaled / np.sqrt(max(squares(scaled).mean(), 1e-12)), np.full(len(X), bias)])
        self._landmarks = self.inputs[rng.permutation(len(X))[:_LANDMARKS]]
        self._root = posterior_root(self._kernel(self._landmarks) / _JITTER) / np.sqrt(_JITTER)
        self._kept: Floats | None = None
        if len(X) <= _MOST_KEPT:
            self._kept = self.features(np.arange(len(X)))

    def features(self, rows: Indices) -> Floats:
        if self._kept is not None:
            return self._kept[rows]
        features = np.empty((len(rows), len(self._root)))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            features[part] = self._kernel(self.inputs[rows[part]]) @ self._root
        return features

    def unexplained(self, rows: Indices, features: Floats) -> Floats:
        """The prior variance of each row that its features leave out."""
        return np.maximum(squares(self.inputs[rows]) - squares(features), 0)

    def contradictions(self, judged: Indices, classes: Indices, rng: Generator) -> Floats:
        """How far each judged row's class trails the likeliest one, from 0 to about 1, in a leave-one-out prediction.

        It is 0 if the row has a neighbour of its own class, since a fine pattern may be beyond the network.
        """
        targets, taught = np.eye(classes.max() + 1), rng.permutation(len(classes))[:_MOST_KEPT]
        precision = np.zeros(len(classes))
        precision[taught] = 1 / (_CAUTION * self.ridge)
        known, inputs = self.features(judged[taught]), self.inputs[judged]
        root = posterior_root(gram_of(known, precision[taught]))
        weights = root.T @ (known.T @ (precision[taught, None] * targets[classes[taught]]))
        trails = np.zeros(len(classes))
        for rows in np.array_split(np.arange(len(classes)), 1 + len(classes) // _CHUNK):
            factor, own = self.features(judged[rows]) @ root, targets[classes[rows]]
            left_out = own - (own - factor @ weights) / (1 - precision[rows] * squares(factor))[:, None]
            trails[rows] = left_out.max(axis=1) - (left_out * own).sum(axis=1)
            doubted = rows[trails[rows] > 0]
            distances = squares(inputs[taught]) - 2 * inputs[doubted] @ inputs[taught].T
            distances[doubted[:, None] == taught] = np.inf
            nearest = taught[np.argpartition(distances, min(_NEIGHBOURS, len(taught) - 1), axis=1)[:, :_NEIGHBOURS]]
            trails[doubted] *= (classes[nearest] != classes[doubted, None]).all(axis=1)
        return trails

    def _kernel(self, inputs: Floats) -> Floats:
        """|x| |z| (sin θ + 2 (π − θ) cos θ) / 2π, between each input x and each landmark z, at an angle θ."""
        norms = np.sqrt(np.outer(squares(inputs), squares(self._landmarks)))
        cosine = (inputs @ self._landmarks.T / norms).clip(-1, 1)
        return norms * (np.sqrt(1 - cosine**2) + 2 * (np.pi - np.arccos(cosine)) * cosine) / (2 * np.pi)
