"""Named inputs, and how their values become an environment's observation."""

import math
import numbers
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from picosla.errors import InputError
from picosla.plants.inputs import Input
from picosla.readers import units

Bins = int | Sequence[float] | None

LARGEST = float(np.finfo(np.float32).max)
MOST_BINS = 4096  # the ADC tells no more apart


@dataclass(frozen=True)
class Signal:
    """A value that can be observed. It is discrete if it has `edges`: a value on an edge is in the bin above."""

    low: float
    high: float
    edges: Sequence[float] | None
    pin: int | None = None
    analog: bool = False  # it is in volts

    @classmethod
    def counting(cls, values: int, pin: int | None = None) -> "Signal":
        return cls(0, values - 1, range(1, values), pin)


def input_signal(described: Input, fields: Mapping[str, Any], bins: Bins) -> Signal:
    """`fields` are as the user gave them. `bins` serves an analog input that has none of its own."""
    name, pin = described.name, described.pin
    if pin is None:
        if isinstance(fields.get("bins"), int) and "range" not in fields:
            raise InputError(f"the input {name} needs a range, for its bins to share")
        edges = bin_edges(name, fields.get("bins"), units.interval(fields.get("range", (0, 1)), f"the range of {name}"))
        return Signal(-LARGEST, LARGEST, edges)
    if not described.analog:
        return Signal.counting(2, pin)
    span = units.interval(fields.get("range", described.span), f"the range of {name}")
    return Signal(*described.span, bin_edges(name, fields.get("bins", bins), span), pin, analog=not described.is_scaled)


def bin_edges(name: str, bins: Any, span: tuple[float, float]) -> list[float] | None:
    """`bins` is how many equal bins share the span, or the edges between bins."""
    if bins is None:
        return None
    if isinstance(bins, numbers.Integral):
        if 2 <= int(bins) <= MOST_BINS:
            return np.linspace(*span, int(bins) + 1)[1:-1].tolist()
    elif isinstance(bins, Sequence | np.ndarray) and 0 < len(bins) < MOST_BINS:
        finite = all(isinstance(edge, numbers.Real) and math.isfinite(edge) for edge in bins)
        if finite and all(lower < upper for lower, upper in pairwise(bins)):
            return [float(edge) for edge in bins]
    raise InputError(f"the bins of {name} must be a count from 2 to {MOST_BINS}, or a rising list of edges")


class Observer:
    """Discrete for one discrete signal or none, MultiDiscrete for several, and a Box if any is raw."""

    def __init__(self, signals: Mapping[str, Signal]) -> None:
        self._edges = [(name, signal.edges) for name, signal in signals.items()]
        self._raw = any(edges is None for _, edges in self._edges)
        self.space: spaces.Space[Any]
        if self._raw:
            bounds = [
                (each.low, each.high) if each.edges is None else (0, len(each.edges)) for each in signals.values()
            ]
            self.space = spaces.Box(*np.array(bounds, np.float32).T)
        else:
            sizes = [len(edges or ()) + 1 for _, edges in self._edges]
            self.space = spaces.MultiDiscrete(sizes) if len(sizes) > 1 else spaces.Discrete(math.prod(sizes))

    def __call__(self, values: Mapping[str, float]) -> Any:
        seen = [values[name] if edges is None else bisect_right(edges, values[name]) for name, edges in self._edges]
        if self._raw or len(seen) > 1:
            return np.array(seen, self.space.dtype)
        return seen[0] if seen else 0
