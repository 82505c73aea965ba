"""From a column of numbers to the values that rules speak of: the numbers themselves, or bands with round edges."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.special import xlogy

from picosla.agents.planner.attributes import FEW_VALUES, MOST_VALUES, Attribute, Floats, Ints

_TELLING_CUTS = 3
_LEAST_SHARE = 0.002  # of the rows, on each side of such a cut


def attribute_of(name: str, column: Floats, outcomes: Floats, counts: Ints) -> Attribute:
    """Whole numbers that recur are kept as they are. Others are cut at quantiles and where the outcome changes most."""
    known = ~np.isnan(column)
    column, outcomes, counts = column[known], outcomes[known], counts[known]
    values, ranks = np.unique(column, return_inverse=True)
    recurring = len(values) <= min(MOST_VALUES, counts.sum() / 8) and (values == np.round(values)).all()
    if recurring or len(values) <= FEW_VALUES:
        return banded(name, values, bands=MOST_VALUES)
    return banded(name, np.repeat(column, counts), cuts=values[_telling_cuts(ranks, outcomes, counts)])


def banded(name: str, column: Floats, *, bands: int = FEW_VALUES, cuts: Iterable[float] = ()) -> Attribute:
    """Up to `bands` different numbers are kept as they are. More are cut at their quantiles, and at `cuts`."""
    known = np.sort(column[~np.isnan(column)])
    distinct = np.unique(known)
    if len(distinct) <= bands:
        return Attribute(name, tuple(map(_plain, distinct.tolist())), "numbers")
    # A quantile may move a little, to land on a round number.
    slack = len(known) // (8 * bands)
    places = np.arange(1, bands) * len(known) // bands
    gaps = [(known[at - slack - 1], known[at + slack]) for at in places]
    common = np.searchsorted(distinct, [low for low, high in gaps if low == high])  # each is a band by itself
    exact = [*np.searchsorted(distinct, list(cuts)), *common, *(common + 1)]
    gaps += [(distinct[at - 1], distinct[at]) for at in exact if 0 < at < len(distinct)]
    edges = {float(distinct[0]), *(roundest(float(low), float(high)) for low, high in gaps if low < high)}
    filled = np.unique(np.searchsorted(rising := sorted(edges), distinct, "right") - 1)
    return Attribute(name, tuple(_plain(rising[at]) for at in filled), "bands")


def _telling_cuts(ranks: Ints, outcomes: Floats, counts: Ints) -> list[int]:
    """The first rank above each cut. Each in turn is the one that most lowers the entropy of the outcomes."""
    members = [np.flatnonzero(outcomes == outcome) for outcome in np.unique(outcomes)]
    edges = [0, int(ranks.max()) + 1]

    def sides(rows: Ints | slice) -> tuple[Floats, Floats]:
        """For a cut below each rank, these rows between it and the edge below, and between it and the edge above."""
        below = np.append(0, np.bincount(ranks[rows], counts[rows], edges[-1]).cumsum())
        lower, upper = (np.repeat(below[ends], np.diff(edges)) for ends in (edges[:-1], edges[1:]))
        return below[:-1] - lower, upper - below[:-1]

    def nats(left: Floats, right: Floats) -> Floats:
        return xlogy(left, left) + xlogy(right, right) - xlogy(left + right, left + right)

    for _ in range(_TELLING_CUTS):
        sizes = sides(slice(None))
        gains = sum(nats(*sides(rows)) for rows in members) - nats(*sizes)
        gains[np.minimum(*sizes) < _LEAST_SHARE * counts.sum()] = 0
        if gains.max() > 1e-6:
            edges = sorted([*edges, int(gains.argmax())])
    return edges[1:-1]


def _plain(number: float) -> float:
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else float(number)


def roundest(low: float, high: float) -> float:
    """The number of fewest digits that is above `low` and not above `high`."""
    coarsest = -math.ceil(math.log10(max(abs(low), abs(high)))) - 1
    tries = (round(near, digits) for digits in range(coarsest, coarsest + 18) for near in (low / 2 + high / 2, high))
    return next((edge for edge in tries if low < edge <= high), high)
