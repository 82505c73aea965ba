"""The optima of a table: the hills on which a hill climber would stop."""

from itertools import product

import numpy as np

from picosla.tables.table import Table


def optima(table: Table, bank: int = 0) -> list[int]:
    """The actions with no better neighbour, diagonals included, best first.

    A flat optimum counts once, as its first action. Without a grid there is only the global optimum.
    """
    penalties = table.penalties[bank]
    if table.grid is None:
        return [int(penalties.argmin())]
    # Beyond the edge lies the index -1, which reads the infinite penalty appended here.
    padded = np.pad(np.arange(table.actions).reshape(table.grid), 1, constant_values=-1)
    shifts = product(*([slice(start, start + size) for start in range(3)] for size in table.grid))
    neighbours = np.stack([padded[shift].ravel() for shift in shifts], axis=1)
    around = np.append(penalties, np.inf)[neighbours]
    unbeaten = (around >= penalties[:, None]).all(axis=1)
    level = around == penalties[:, None]

    found = []
    seen: set[int] = set()
    for first in np.flatnonzero(unbeaten).tolist():
        if first in seen:
            continue
        seen.add(first)
        plateau = [first]
        for action in plateau:
            fresh = set(neighbours[action, level[action]].tolist()) - seen
            seen |= fresh
            plateau += fresh
        if unbeaten[plateau].all():
            found.append(first)
    return sorted(found, key=lambda action: penalties[action])
