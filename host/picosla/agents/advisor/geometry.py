"""The compiled loops of the fuzzy min-max network: membership, expansion and contraction, for each shape of cell.

A cell is two vectors: a box's min and max points, or a centre and the radius along each axis. A box's size is the mean
length of its sides, and a round cell's is its diameter over that of the unit cube.
"""

import numpy as np
from numpy.typing import NDArray

from picosla.tables.table import Floats
from picosla.toolchain.jit import jit

BOX, SPHERE, ELLIPSOID = range(3)

_compiled = jit(nogil=True, error_model="numpy", fastmath={"reassoc", "nnan", "nsz"})
_TINY = 1e-100
_HUGE = 1e300


@_compiled
def learn(
    shape: int,
    cells: Floats,
    set_of: NDArray[np.intp],
    count: int,
    points: Floats,
    sets: NDArray[np.intp],
    rivals: NDArray[np.bool_],
    theta: float,
    gamma: float,
) -> int:
    """For each point, grow the best cell of its set that can grow, or add one. Returns the new count of cells."""
    grown = np.empty(cells.shape[1:])
    for row in range(len(points)):
        point, own = points[row], sets[row]
        best, most = count, -1.0
        for cell in range(count):
            if set_of[cell] == own and _grow(shape, cells[cell], point, grown) <= theta + 1e-12:
                degree = _membership(shape, cells[cell], point, gamma)
                if degree > most:
                    best, most = cell, degree
        if most == 1:
            continue
        if best < count:
            _grow(shape, cells[best], point, cells[best])
        else:
            set_of[best], count = own, count + 1
            for axis in range(len(point)):
                cells[best, 0, axis], cells[best, 1, axis] = point[axis], point[axis] * (shape == BOX)
        for other in range(count):
            if rivals[own, set_of[other]]:
                if shape == BOX:
                    _part_boxes(cells, best, other)
                else:
                    _part_round(cells, best, other)
    return count


@_compiled
def memberships(shape: int, cells: Floats, points: Floats, gamma: float) -> Floats:
    """(points, cells)"""
    degrees = np.empty((len(points), len(cells)))
    for cell in range(len(cells)):
        vectors = cells[cell]
        for row in range(len(points)):
            degrees[row, cell] = _membership(shape, vectors, points[row], gamma)
    return degrees


@_compiled
def _membership(shape: int, cell: Floats, point: Floats, gamma: float) -> float:
    if shape != BOX:
        outside, distance = _outside(cell, point)
        return 1 / (1 + gamma * outside * distance / np.sqrt(len(point)))
    # Simpson's sum over 2n sides. A point is beyond at most one side of each pair.
    total, most = 0.0, min(1.0, 1 / gamma)
    for axis in range(len(point)):
        total += min(most, max(0.0, cell[0, axis] - point[axis], point[axis] - cell[1, axis]))
    return 1 - gamma * total / (2 * len(point))


@_compiled
def _outside(cell: Floats, point: Floats) -> tuple[float, float]:
    """The share of the line from a round cell's centre to the point that lies outside it, and that line's length."""
    radii = squares = 0.0
    for axis in range(len(point)):
        offset = point[axis] - cell[0, axis]
        squares += offset * offset
        radii += offset * offset / max(cell[1, axis] * cell[1, axis], _TINY)
    return 1 - 1 / np.sqrt(max(radii, 1.0)), np.sqrt(squares)


@_compiled
def _grow(shape: int, cell: Floats, point: Floats, grown: Floats) -> float:
    """Fills `grown`, which may be the cell itself, with the cell grown to hold the point. Returns its size."""
    dimensions, total = len(point), 0.0
    if shape == BOX:
        for axis in range(dimensions):
            low, high = min(cell[0, axis], point[axis]), max(cell[1, axis], point[axis])
            grown[0, axis], grown[1, axis] = low, high
            total += high - low
        return total / dimensions
    outside, distance = _outside(cell, point)
    moved = outside * distance / 2  # the far side stays where it is
    for axis in range(dimensions):
        shift = (point[axis] - cell[0, axis]) * outside / 2
        # An ellipsoid widens a little on every axis, since a flat one would hold nothing.
        widening = moved if shape == SPHERE else abs(shift) + moved / np.sqrt(dimensions) / 2
        grown[0, axis], grown[1, axis] = cell[0, axis] + shift, cell[1, axis] + widening
    stretch = 1 / (1 - _outside(grown, point)[0])
    for axis in range(dimensions):
        grown[1, axis] *= stretch
        total += grown[1, axis] * grown[1, axis]
    return 2 * np.sqrt(total) / dimensions


@_compiled
def _part_boxes(cells: Floats, one: int, other: int) -> None:
    """If two boxes overlap, shrink them along the axis where the overlap is least."""
    least, axis, lower, upper = _HUGE, 0, one, other
    for each in range(cells.shape[2]):
        below, above = cells[one, 1, each] - cells[other, 0, each], cells[other, 1, each] - cells[one, 0, each]
        if below == 0 and above == 0:
            continue  # both are flat on this axis, which cannot part them
        if below <= 0 or above <= 0:
            return
        if min(below, above) < least:
            least, axis = min(below, above), each
            lower, upper = (one, other) if below <= above else (other, one)
    if least == _HUGE:
        return
    if cells[upper, 1, axis] < cells[lower, 1, axis]:  # one lies within the other, which alone gives way
        cells[lower, 1, axis] = cells[upper, 0, axis]
    elif cells[upper, 0, axis] < cells[lower, 0, axis]:
        cells[upper, 0, axis] = cells[lower, 1, axis]
    else:
        cells[lower, 1, axis] = cells[upper, 0, axis] = (cells[lower, 1, axis] + cells[upper, 0, axis]) / 2


@_compiled
def _part_round(cells: Floats, one: int, other: int) -> None:
    """Shrink both by one factor, until their projections on the line between their centres only touch."""
    room = ours = theirs = 0.0  # all scaled by the line's length
    for axis in range(cells.shape[2]):
        square = (cells[one, 0, axis] - cells[other, 0, axis]) ** 2
        room += square
        ours += square * cells[one, 1, axis] ** 2
        theirs += square * cells[other, 1, axis] ** 2
    shadows = np.sqrt(ours) + np.sqrt(theirs)
    if shadows > room:
        for axis in range(cells.shape[2]):
            cells[one, 1, axis] *= room / shadows
            cells[other, 1, axis] *= room / shadows
