"""The cells that a fuzzy min-max network covers its classes with. The estimator and the routing of peers share them."""

import numpy as np
from numpy.typing import NDArray

from picosla.agents.advisor import geometry
from picosla.tables.table import Floats

Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]

SHAPES = {"box": geometry.BOX, "sphere": geometry.SPHERE, "ellipsoid": geometry.ELLIPSOID}


class Cells:
    """Each cell has a set of classes. Cells may overlap only if their sets share a class, or with `overlap`."""

    def __init__(
        self, dimensions: int, classes: int, *, theta: float, gamma: float, shape: str = "box", overlap: bool = False
    ) -> None:
        self.theta, self.gamma, self.shape, self.overlap = float(theta), float(gamma), SHAPES[shape], overlap
        self.vectors = np.empty((0, 2, dimensions))  # as geometry.py describes
        self._set_of = np.empty(0, np.intp)
        self._sets = np.empty((0, classes), bool)

    @property
    def labels(self) -> Bools:
        """(cells, classes)"""
        return self._sets[self._set_of]

    def renumber(self, places: Indices, classes: int) -> None:
        """Make room for new classes. `places` says where the old ones go."""
        sets = np.zeros((len(self._sets), classes), bool)
        sets[:, places] = self._sets
        self._sets = sets

    def learn(self, points: Floats, labels: Bools) -> None:
        """One pass. `labels` has a row of flags for each point."""
        numbers: dict[bytes, int] = {}
        rows = np.vstack([self._sets, labels])
        set_of = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows], np.intp)
        new, sets = set_of[len(self._sets) :], rows[np.unique(set_of, return_index=True)[1]]
        rivals = ~(sets @ sets.T) & ~np.eye(len(sets), dtype=bool) & (not self.overlap)
        vectors = np.concatenate([self.vectors, np.empty((len(points), *self.vectors.shape[1:]))])
        set_of = np.concatenate([self._set_of, new])
        count = geometry.learn(
            self.shape, vectors, set_of, len(self.vectors), _plain(points), new, rivals, self.theta, self.gamma
        )
        self.vectors, self._set_of, self._sets = vectors[:count].copy(), set_of[:count].copy(), sets

    def memberships(self, points: Floats) -> Floats:
        """(points, classes): the fuzzy union of each class's cells."""
        degrees = self._degrees(points)
        return np.stack([degrees[:, own].max(axis=1, initial=0) for own in self.labels.T], axis=1)

    def classify(self, points: Floats) -> Bools:
        """The classes of every cell that a point belongs to most."""
        return self._winners(points) @ self.labels

    def nearest(self, points: Floats) -> Indices:
        """The cell that each point belongs to most. A tie goes to the nearest centre."""
        winners = self._winners(points)
        chosen, tied = winners.argmax(axis=1), winners.sum(axis=1) > 1
        centres = self.vectors.mean(axis=1) if self.shape == geometry.BOX else self.vectors[:, 0]
        distances = np.square(centres).sum(axis=1) - 2 * points[tied] @ centres.T
        chosen[tied] = np.where(winners[tied], distances, np.inf).argmin(axis=1)
        return chosen

    def _winners(self, points: Floats) -> Bools:
        degrees = self._degrees(points)
        return degrees >= degrees.max(axis=1, keepdims=True) - 1e-12

    def _degrees(self, points: Floats) -> Floats:
        return geometry.memberships(self.shape, _plain(self.vectors), _plain(points), self.gamma)


def _plain(array: Floats) -> Floats:
    """A contiguous, writable array, because numba would compile again for any other kind."""
    return np.require(array, np.float64, ["C", "W"])
