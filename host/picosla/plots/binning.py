"""Reduces millions of records to what a figure can show. A gap is a stretch of lost records; no line crosses one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.runs.recorded import Run
from picosla.tables.table import Floats

Indices = NDArray[np.int64]


def gap_ranges(run: Run) -> Indices:
    """One row for each gap: its first iteration, and the one after its last."""
    return np.array(run.gaps, dtype=np.int64).reshape(-1, 2).cumsum(axis=1)


def iteration_range(run: Run) -> tuple[int, int]:
    """The run's first iteration and the one after its last, lost ones included."""
    ends = np.concatenate([run.iterations[:1], run.iterations[-1:] + 1, gap_ranges(run).ravel()])
    return (int(ends.min()), int(ends.max())) if len(ends) else (0, 1)


def broken_at_gaps(run: Run, iterations: NDArray[Any], values: NDArray[Any]) -> tuple[Floats, Floats]:
    """The points outside the gaps, with a NaN wherever a line would otherwise cross one."""
    first, end = gap_ranges(run).T
    gaps_begun = np.searchsorted(first, iterations, side="right")
    outside = gaps_begun == np.searchsorted(end, iterations, side="right")
    breaks = np.flatnonzero(np.diff(gaps_begun[outside])) + 1
    return (
        np.insert(iterations[outside].astype(np.float64), breaks, np.nan),
        np.insert(values[outside].astype(np.float64), breaks, np.nan, axis=0),
    )


@dataclass(frozen=True)
class Bins:
    """Groups of consecutive records. No group is empty or spans a gap."""

    starts: Indices
    sizes: Indices
    middles: Floats  # in iterations

    @classmethod
    def of(cls, run: Run, width: int) -> "Bins":
        """Bins of `width` iterations, cut short at gaps."""
        cuts = np.concatenate([np.arange(*iteration_range(run), width), gap_ranges(run)[:, 0]])
        starts = np.unique(np.searchsorted(run.iterations, cuts))
        starts = starts[starts < len(run.iterations)]
        sizes = np.diff(starts, append=len(run.iterations))
        return cls(starts, sizes, run.iterations[starts] + (sizes - 1) / 2)

    def mean(self, values: NDArray[Any]) -> Floats:
        return np.add.reduceat(values, self.starts, dtype=np.float64) / self.sizes

    def extremes(self, values: NDArray[Any]) -> Floats:
        """One row for each bin: its least value and its greatest."""
        return np.column_stack([pick.reduceat(values, self.starts) for pick in (np.minimum, np.maximum)])


def visits_between(run: Run, edges: NDArray[Any], group: int = 1) -> Indices:
    """Counts of visits. A row spans the iterations between two `edges`, and a column `group` adjacent actions."""
    bounds = np.searchsorted(run.iterations, edges)
    groups = -(-run.action_count // group)
    visits = np.empty((len(edges) - 1, groups), dtype=np.int64)
    for row in range(len(visits)):
        visits[row] = np.bincount(run.actions[bounds[row] : bounds[row + 1]] // group, minlength=groups)
    return visits
