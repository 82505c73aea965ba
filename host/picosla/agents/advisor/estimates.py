"""The table that a real plant seems to have, from a log of it."""

import numpy as np

from picosla.runs.run import Run
from picosla.tables.table import Floats

_PRIOR_VISITS = 3  # that a neighbourhood's mean counts for, as in Run.estimated_penalties


def penalties_of(run: Run) -> Floats:
    """(banks, actions): the log's table, or else the means of the responses, with what neighbours say of the rest."""
    if run.table is not None:
        return run.table.penalties
    estimates = run.estimated_penalties()
    visits = np.bincount(run.actions, minlength=run.action_count)
    if run.grid is None or not visits.any():
        return estimates[None]
    trust = visits / (visits + _PRIOR_VISITS)
    typical = estimates[visits == 0][0] if not visits.all() else estimates.mean()
    # Each action is drawn toward its neighbours in place of the typical action, at the finest scale that has any.
    nearby = np.full(run.grid, typical)
    for halvings in range(1, (max(run.grid) - 1).bit_length() + 1):
        widths = [max(0.7, size / 2 ** (halvings + 1)) for size in run.grid]
        weight = _gather(trust.reshape(run.grid), widths)
        nearby = (_gather((estimates - (1 - trust) * typical).reshape(run.grid), widths) + nearby) / (weight + 1)
    return np.clip(estimates + (1 - trust) * (nearby.ravel() - typical), 0, 1)[None]


def _gather(values: Floats, widths: list[float]) -> Floats:
    """Sums over a window that reaches that far to each side, along each axis."""
    for axis, width in enumerate(widths):
        size, reach = values.shape[axis], round(width)
        totals = np.insert(values.cumsum(axis), 0, 0, axis)
        places = np.arange(size)
        values = totals.take(np.minimum(places + reach + 1, size), axis) - totals.take(
            np.maximum(places - reach, 0), axis
        )
    return values
