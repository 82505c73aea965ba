"""The regions that a fuzzy min-max network covers its classes with, and its single pass of learning. Only numpy."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from picosla.tables.table import Floats

Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]

_BATCH = 1 << 15  # numbers in a temporary array, which then stays in the processor's cache


class Cells(ABC):
    """Each cell is two vectors and a set of classes. Cells may overlap only if their sets share a class."""

    def __init__(self, dimensions: int, classes: int, *, theta: float, gamma: float, overlap: bool = False) -> None:
        self.theta, self.gamma, self.overlap = theta, gamma, overlap
        self.count = 0
        self._vectors = np.empty((2, 16, dimensions))
        self._set_of = np.empty(16, np.intp)
        self._sets = np.empty((0, classes), bool)

    @property
    def vectors(self) -> Floats:
        """(2, cells, dimensions)"""
        return self._vectors[:, : self.count]

    @property
    def labels(self) -> Bools:
        """(cells, classes)"""
        return self._sets[self._set_of[: self.count]]

    def renumber(self, places: Indices, classes: int) -> None:
        """Make room for new classes. `places` says where the old ones go."""
        sets = np.zeros((len(self._sets), classes), bool)
        sets[:, places] = self._sets
        self._sets = sets

    def learn(self, points: Floats, labels: Bools) -> None:
        """One pass. `labels` has a row of flags for each point."""
        sets, set_of = np.unique(np.vstack([self._sets, labels]), axis=0, return_inverse=True)
        self._set_of[: self.count] = set_of[self._set_of[: self.count]]
        rivals = ~(sets @ sets.T) & ~np.eye(len(sets), dtype=bool) & (not self.overlap)
        new, self._sets = set_of[len(self._sets) :], sets
        for point, own in zip(points, new.tolist(), strict=True):
            cell = self._expand(point, own)
            if cell is not None:
                self._contract(cell, rivals[own][self._set_of[: self.count]])

    def memberships(self, points: Floats) -> Floats:
        """(points, classes): the fuzzy union of each class's cells."""
        degrees = self._degrees(points)
        return np.stack([degrees[:, own].max(axis=1, initial=0) for own in self.labels.T], axis=1)

    def classify(self, points: Floats) -> Bools:
        """The classes of every cell that a point belongs to most."""
        return self._winners(points) @ self.labels

    def nearest(self, points: Floats) -> Indices:
        """The cell that each point belongs to most. A tie goes to the nearest centre."""
        winners, centres = self._winners(points), self._centres()
        return np.where(winners, np.square(centres).sum(axis=1) - 2 * points @ centres.T, np.inf).argmin(axis=1)

    def _winners(self, points: Floats) -> Bools:
        degrees = self._degrees(points)
        return degrees >= degrees.max(axis=1, keepdims=True) - 1e-12

    def _degrees(self, points: Floats) -> Floats:
        step = max(1, _BATCH // self.vectors[0].size)
        batches = (points[at : at + step, None] for at in range(0, len(points), step))
        return np.vstack([self._membership(batch, self.vectors) for batch in batches])

    def _expand(self, point: Floats, own: int) -> int | None:
        """Grow the best cell that can grow, or add one. Returns the cell, unless it held the point already."""
        kin = (self._set_of[: self.count] == own).nonzero()[0]
        vectors = self._vectors[:, kin]
        grown, sizes = self._grown(point, vectors)
        able = (sizes <= self.theta + 1e-12).nonzero()[0]
        if len(able):
            best = able[self._membership(point, vectors[:, able]).argmax()] if len(able) > 1 else able[0]
            self._vectors[:, kin[best]] = grown[:, best]
            return None if (grown[:, best] == vectors[:, best]).all() else int(kin[best])
        if self.count == len(self._set_of):
            self._vectors, self._set_of = np.tile(self._vectors, (1, 2, 1)), np.tile(self._set_of, 2)
        self._vectors[:, self.count], self._set_of[self.count] = self._around(point), own
        self.count += 1
        return self.count - 1

    @abstractmethod
    def _around(self, point: Floats) -> tuple[Floats, Floats]:
        """The cell of one point."""

    @abstractmethod
    def _centres(self) -> Floats: ...

    @abstractmethod
    def _membership(self, points: Floats, vectors: Floats) -> Floats:
        """1 inside each cell, and falling with distance at a slope set by γ."""

    @abstractmethod
    def _grown(self, point: Floats, vectors: Floats) -> tuple[Floats, Floats]:
        """Each cell grown to hold the point, and its size then, to compare with θ."""

    @abstractmethod
    def _contract(self, cell: int, rivals: Bools) -> None:
        """Shrink the cell and each of its rivals that it overlaps, until they only touch."""


class Boxes(Cells):
    """Simpson's hyperboxes: a min point and a max point. A box's size is the mean length of its sides."""

    def _around(self, point: Floats) -> tuple[Floats, Floats]:
        return point, point

    def _centres(self) -> Floats:
        return self.vectors.mean(axis=0)

    def _membership(self, points: Floats, vectors: Floats) -> Floats:
        # Simpson's sum over 2n sides. A point is beyond at most one side of each pair.
        beyond = np.maximum(vectors[0] - points, points - vectors[1])
        beyond.clip(0, min(1, 1 / self.gamma), out=beyond)
        return 1 - beyond.sum(axis=-1) * (self.gamma / (2 * beyond.shape[-1]))

    def _grown(self, point: Floats, vectors: Floats) -> tuple[Floats, Floats]:
        grown = np.empty_like(vectors)
        sides = np.maximum(vectors[1], point, out=grown[1]) - np.minimum(vectors[0], point, out=grown[0])
        return grown, sides.sum(axis=1) / len(point)

    def _contract(self, cell: int, rivals: Bools) -> None:
        lows, highs = self.vectors
        low, high = lows[cell], highs[cell]
        for other in (((lows <= high) & (low <= highs)).all(axis=1) & rivals).nonzero()[0].tolist():
            # How far the boxes must part on each axis, with this one below and with it above.
            depths = np.stack([high - lows[other], highs[other] - low])
            depths[:, ~depths.any(axis=0)] = np.inf  # both are flat on the axis, which cannot part them
            above, axis = np.unravel_index(depths.argmin(), depths.shape)
            if not 0 < depths[above, axis] < np.inf:
                continue
            lower, upper = (other, cell) if above else (cell, other)
            if highs[upper, axis] < highs[lower, axis]:  # one lies within the other, which alone gives way
                highs[lower, axis] = lows[upper, axis]
            elif lows[upper, axis] < lows[lower, axis]:
                lows[upper, axis] = highs[lower, axis]
            else:
                highs[lower, axis] = lows[upper, axis] = (highs[lower, axis] + lows[upper, axis]) / 2


class Spheres(Cells):
    """A centre, and the radius along each axis. The size is the diameter over that of the unit cube."""

    def _around(self, point: Floats) -> tuple[Floats, Floats]:
        return point, np.zeros_like(point)

    def _centres(self) -> Floats:
        return self.vectors[0]

    def _membership(self, points: Floats, vectors: Floats) -> Floats:
        offsets = points - vectors[0]
        beyond = _length(offsets) * _share_outside(offsets, vectors[1])
        return 1 / (1 + self.gamma * beyond / np.sqrt(offsets.shape[-1]))

    def _grown(self, point: Floats, vectors: Floats) -> tuple[Floats, Floats]:
        offsets = point - vectors[0]
        shifts = offsets * _share_outside(offsets, vectors[1])[:, None] / 2  # the far side stays where it is
        radii = self._widened(vectors[1], shifts, offsets - shifts)
        return np.stack([vectors[0] + shifts, radii]), 2 * _length(radii) / len(point)

    def _widened(self, radii: Floats, shifts: Floats, offsets: Floats) -> Floats:
        return radii + _length(shifts)[:, None]

    def _contract(self, cell: int, rivals: Bools) -> None:
        centres, radii = self.vectors
        others = rivals.nonzero()[0]
        lines = centres[others] - centres[cell]
        # Two cells are apart if their shadows on the line between their centres are. All are scaled by its length.
        room, theirs = np.square(lines).sum(axis=1), _length(lines * radii[others])
        for at in (_length(lines * radii[cell]) + theirs > room).nonzero()[0].tolist():
            radii[[cell, others[at]]] *= min(1, room[at] / (_length(lines[at] * radii[cell]) + theirs[at] + 1e-300))


class Ellipsoids(Spheres):
    """Their axes are those of the features, and each grows by itself."""

    def _widened(self, radii: Floats, shifts: Floats, offsets: Floats) -> Floats:
        # A little on every axis, since a flat ellipsoid would hold nothing.
        radii = radii + np.abs(shifts) + _length(shifts)[:, None] / np.sqrt(radii.shape[1]) / 2
        return radii / (1 - _share_outside(offsets, radii))[:, None]


SHAPES: dict[str, type[Cells]] = {"box": Boxes, "sphere": Spheres, "ellipsoid": Ellipsoids}


def _length(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _share_outside(offsets: Floats, radii: Floats) -> Floats:
    """Of the line from a centre to a point."""
    return 1 - 1 / np.maximum(_length(offsets / np.maximum(radii, 1e-100)), 1)
