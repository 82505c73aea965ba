"""The steps of a scan whose positions were read back, and so jitter about the values that were set."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from picosla.tables.table import Floats

_WAYS_TRIED = 3  # of grouping an axis's positions, on each scale
_LEAST_JUMP = 1.3  # from the widest gap within a step to the narrowest between two
_MOST_JITTER = 0.45  # of the shortest distance between steps
_EVEN_ENOUGH = 0.85  # the share of the grid that was measured equally often


def on_steps(columns: Sequence[Floats]) -> Sequence[Floats]:
    """Each position moved to its step, if the positions do not fill a grid as they are, and their steps do.

    Nothing is moved unless the steps are measured equally often, or nearly so, since a scan that merely lacks some
    points must not have its neighbouring settings merged.
    """
    rows = len(columns[0])
    ways = [[np.unique(column, return_inverse=True)[1], *_groupings(column)] for column in columns]
    choices = [([int(groups.max()) + 1 for groups in choice], choice) for choice in product(*ways)]
    points_read = math.prod(choices[0][0])
    best, best_evenness = None, 0.0
    for grid, choice in sorted(choices, key=lambda each: -math.prod(each[0])):
        if math.prod(grid) > 2 * rows:
            continue
        counts = np.bincount(np.ravel_multi_index(choice, grid), minlength=math.prod(grid))
        if math.prod(grid) == points_read and counts.all():
            break
        if (evenness := np.mean(counts == np.median(counts)) * (np.median(counts) > 0)) > best_evenness:
            best, best_evenness = choice, evenness
    # A gap in a grid that is clear otherwise is left for the caller to name.
    if best is None or best_evenness < (_EVEN_ENOUGH if points_read > 2 * rows else 1):
        return columns
    return [_steps(column, groups) for column, groups in zip(columns, best, strict=True)]


def _groupings(column: Floats) -> Iterator[NDArray[np.intp]]:
    """Ways to number each position's step, by cutting at the widest gaps, such that every step is distinct."""
    values, places = np.unique(column, return_inverse=True)
    for scaled in [values, np.log(values)] if values[0] > 0 else [values]:
        gaps = np.diff(scaled)
        sizes = np.unique(gaps[gaps > 0])
        jumps = np.flatnonzero(sizes[1:] >= _LEAST_JUMP * sizes[:-1])
        # The narrowest gaps jump about by chance, so the widest jumps are tried as well as the steepest.
        orders = np.argsort(sizes[jumps] / sizes[jumps + 1]), np.argsort(sizes[jumps] - sizes[jumps + 1])
        for jump in np.unique([jumps[order[:_WAYS_TRIED]] for order in orders]):
            groups = np.searchsorted(np.flatnonzero(gaps > sizes[jump]), places)
            centres = np.bincount(groups, scaled[places]) / np.bincount(groups)
            if np.abs(scaled[places] - centres[groups]).max() < _MOST_JITTER * np.diff(centres).min():
                yield groups


def _steps(column: Floats, groups: NDArray[np.intp]) -> Floats:
    """Each group's shortest decimal that is within its jitter of its middle."""
    values, first = np.unique(column, return_index=True)
    steps = []
    for group in np.split(values, np.flatnonzero(np.diff(groups[first])) + 1):
        middle, jitter = float(np.median(group)), float(np.ptp(group)) / 2
        rounded = (float(f"{middle:.{digits}g}") if digits else 0.0 for digits in range(18))
        steps.append(next(step for step in rounded if abs(step - middle) <= jitter))
    return np.array(steps)[groups]
