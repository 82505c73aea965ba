"""Cutting an environment's continuous observations into bins, which get finer as steps accumulate."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from picosla.agents.planner.attributes import FEW_VALUES, Floats
from picosla.agents.planner.banding import banded, roundest
from picosla.agents.planner.experience import Senses

_FEWEST_BINS = 3
_STEPS_PER_PAIR = 3  # of a state and an action, if the steps were spread evenly over the bins


def bins_of(senses: Senses, features: Sequence[Any]) -> tuple[int, ...]:
    """The features, with each continuous one replaced by its bin."""
    if not (edges := senses.edges):
        return tuple(features)
    pairs = zip(senses.features, features, strict=True)
    return tuple([bisect_right(edges[name], value, 1) - 1 if name in edges else value for name, value in pairs])


def binned_steps(senses: Senses, rows: Floats) -> Floats:
    """The same for rows in the layout of `Experience.from_rows`."""
    rows = rows.copy()
    for name, edges in senses.edges.items():
        places = _places(senses, name)
        rows[:, places] = np.searchsorted(edges[1:], rows[:, places], "right")
    return rows


def fit_edges(senses: Senses, rows: Floats, bins: int | None) -> None:
    """Cut each continuous feature at round numbers near its quantiles in these steps."""
    affordable = (len(rows) / senses.actions / _STEPS_PER_PAIR) ** (1 / len(senses.edges))
    bins = bins or min(max(int(affordable), _FEWEST_BINS), FEW_VALUES)
    for name in senses.edges:
        values = rows[:, _places(senses, name)]
        found = banded(name, values[np.isfinite(values)], bands=bins)
        edges = found.values or (0,)
        # With few different values, each has a bin. An edge between two is safer than one on either.
        senses.edges[name] = edges if found.kind == "bands" else (edges[0], *starmap(roundest, pairwise(edges)))


def _places(senses: Senses, name: str) -> list[int]:
    before = senses.features.index(name)
    return [before, before + len(senses.features) + 1]
