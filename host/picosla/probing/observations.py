"""Named inputs, and how their values become an environment's observation."""

import math
import numbers
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from picosla.errors import InputError
from picosla.readers import units
from picosla.targets.wiring import ADC_PINS, SUPPLY_VOLTS

Bins = int | Sequence[float] | None

INPUT_KEYS: dict[str, Any] = {"pin": (int, str), "analog": bool, "bins": (int, list), "range": (str, list)}
MOST_BINS = 4096  # the ADC tells no more apart


@dataclass(frozen=True)
class Signal:
    """A value that can be observed. It is discrete if it has `edges`: a value on an edge is in the bin above."""

    low: float
    high: float
    edges: Sequence[float] | None
    pin: int | None = None
    analog: bool = False

    @classmethod
    def counting(cls, values: int, pin: int | None = None) -> "Signal":
        return cls(0, values - 1, range(1, values), pin)


def input_signal(name: str, given: Any, bins: Bins) -> Signal:
    """`given` is a pin, or a mapping with INPUT_KEYS. `bins` serves an analog input that has none of its own."""
    fields = dict(given) if isinstance(given, Mapping) else {"pin": given}
    if unknown := fields.keys() - INPUT_KEYS.keys():
        raise InputError(f"the input {name} has no option {unknown.pop()}; there are {', '.join(INPUT_KEYS)}")
    number = re.fullmatch(r"\s*(?:gp(?:io)?)?\s*(\d{1,2})\s*", str(fields.get("pin")).lower())
    if not number:
        raise InputError(f"the input {name} needs a pin, like 17 or 'GP26', not {fields.get('pin')!r}")
    pin = int(number[1])
    if not fields.get("analog", pin in ADC_PINS):
        if "bins" in fields or "range" in fields:
            raise InputError(f"the input {name} is digital, so it has no bins or range; the ADC is on GP26 to GP28")
        return Signal.counting(2, pin)
    span = units.interval(fields.get("range", (0, SUPPLY_VOLTS)), f"the range of {name}")
    return Signal(0, SUPPLY_VOLTS, bin_edges(name, fields.get("bins", bins), span), pin, analog=True)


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
