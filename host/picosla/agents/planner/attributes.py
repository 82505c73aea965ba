"""The features that rules test. A rule's conditions (its *context*) are stored as the set of values they rule out."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from picosla.tables.table import Floats as Floats

Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

# Bit i is set if slot i is ruled out. So `a | b` is "both", `a & b` is what they share, and 0 is "always".
Context = int

MOST_VALUES = 4096
FEW_VALUES = 16


@dataclass(frozen=True)
class Attribute:
    """A feature has a slot for each value, and a last slot for anything else: missing, or never seen.

    `numbers` and `bands` are in rising order. A band's value is its lower edge, and the first has no lower limit.
    `bins` are bands that the planner has cut a continuous observation into; its steps hold the band's number.
    """

    name: str
    values: tuple[Any, ...]
    kind: Literal["names", "numbers", "bands", "bins"] = "names"

    @property
    def slots(self) -> int:
        return len(self.values) + 1

    @cached_property
    def labels(self) -> list[str]:
        """Words for each value."""
        return [self.spans(only)[0] for only in np.eye(len(self.values), dtype=np.bool_)]

    def slots_of(self, column: Any) -> Ints:
        """Each value's slot. If a feature has over 16 numbers, one that was never seen counts as the one below it."""
        other = len(self.values)
        if self.kind == "names" or not other:
            return np.array([self._slot_by_name.get(value, other) for value in column], np.intp)
        numbers, values = np.asarray(column, np.float64), np.array(self.values, np.float64)
        slots = np.maximum(np.searchsorted(values, numbers, "right") - 1, 0)
        strict = self.kind == "numbers" and other <= FEW_VALUES
        return np.where(values[slots] != numbers if strict else np.isnan(numbers), other, slots)

    def phrase(self, allowed: Bools) -> str:
        """Such as `mode is eco or off`, `heat ≥ 2.5` and `action is not 3`."""
        if allowed[-1]:
            if not allowed[:-1].any():
                return f"{self.name} is missing"
            return f"{self.name} is not {' or '.join(self.spans(~allowed[:-1]))}"
        spans = self.spans(allowed[:-1])
        return f"{self.name} {'' if self.kind != 'names' and spans[0][0] in '<≥' else 'is '}{' or '.join(spans)}"

    def spans(self, chosen: Bools) -> list[str]:
        """Words for some of the values, with neighbours joined."""
        if self.kind == "names":
            return [str(self.values[at]) or "empty" for at in np.flatnonzero(chosen)]
        spans, values = [], self.values
        for start, stop in np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist():
            if self.kind == "numbers":
                run = self._numerals[start:stop]
                spans += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
            elif stop == len(values):
                spans.append(f"≥ {values[start]}" if start else "a number")
            else:
                spans.append(f"{values[start]} to under {values[stop]}" if start else f"< {values[stop]}")
        return spans

    @cached_property
    def _numerals(self) -> list[str]:
        return _shortened(self.values)

    @cached_property
    def _slot_by_name(self) -> dict[Any, int]:
        return {value: slot for slot, value in enumerate(self.values)}


class Language:
    """Lays out the slots of some attributes as the bits of a context, with a spare bit after each attribute."""

    def __init__(self, attributes: Sequence[Attribute]) -> None:
        self.attributes = tuple(attributes)
        edges = list(accumulate((attribute.slots + 1 for attribute in attributes), initial=0))
        self.starts = edges[:-1]
        self.fields = [(1 << stop - 1) - (1 << start) for start, stop in pairwise(edges)]
        self._lowest = sum(1 << start for start in self.starts)
        self._spare = sum(1 << stop - 1 for stop in edges[1:])

    def is_possible(self, context: Context) -> bool:
        """False if some feature has every slot ruled out. Adding 1 to such a feature carries into its spare bit."""
        return not (context + self._lowest) & self._spare

    def condition(self, feature: int, allowed: Bools) -> Context:
        return int.from_bytes(np.packbits(~allowed, bitorder="little").tobytes(), "little") << self.starts[feature]

    def features(self, context: Context) -> list[int]:
        return [feature for feature, field in enumerate(self.fields) if context & field]

    def conditions(self, context: Context) -> Iterator[tuple[int, Bools]]:
        """Each feature that the context tests, with the slots that it allows."""
        for feature, field in enumerate(self.fields):
            if ruled_out := context & field:
                yield feature, _allowed(ruled_out >> self.starts[feature], self.attributes[feature].slots)

    def matches(self, context: Context, slots: Ints) -> Bools:
        """`slots` has a row for each feature, and a column for each case."""
        matched = np.ones(slots.shape[1], np.bool_)
        for feature, allowed in self.conditions(context):
            matched &= allowed[slots[feature]]
        return matched

    def translate(self, context: Context, source: "Language") -> Context | None:
        """Another language's context, after values or features have come and gone. None if it cannot be said."""
        places = {attribute.name: feature for feature, attribute in enumerate(self.attributes)}
        translated = 0
        for feature, allowed in source.conditions(context):
            old = source.attributes[feature]
            if old.name not in places:
                return None
            slots = np.append(old.slots_of(self.attributes[places[old.name]].values), len(old.values))
            translated |= self.condition(places[old.name], allowed[slots])
        return translated if self.is_possible(translated) else None


def group_rows(columns: Iterable[NDArray[Any]], length: int) -> tuple[Ints, Ints]:
    """Number the different rows that the columns make: one row of each group, and each row's group."""
    keys, size = np.zeros(length, np.int64), 1
    for column in columns:
        if column.dtype.kind == "f" or (length and (column.min() < 0 or column.max() >= 2**20)):
            column = np.searchsorted(np.unique(column), column)
        width = int(column.max(initial=0)) + 1
        if size * width >= 2**62:
            keys, size = np.unique(keys, return_inverse=True)[1], length
        keys, size = keys * width + column, size * width
    if size > 4 * length:
        _, examples, groups = np.unique(keys, return_index=True, return_inverse=True)
        return examples, groups
    examples = np.full(size, -1)
    examples[keys] = np.arange(length)
    return examples[examples >= 0], (np.cumsum(examples >= 0) - 1)[keys]


@lru_cache(maxsize=4096)
def _allowed(ruled_out: int, slots: int) -> Bools:
    packed = np.frombuffer(ruled_out.to_bytes(slots // 8 + 1, "little"), np.uint8)
    allowed = np.unpackbits(packed, count=slots, bitorder="little") == 0
    allowed.flags.writeable = False  # it is shared
    return allowed


def _shortened(values: Sequence[float]) -> list[str]:
    """0.6666667 reads 0.667. Numbers of fewer digits, as people type them, are kept, and no two read alike."""

    def rounded(value: float, digits: int) -> float:
        if isinstance(value, int) or float(f"{value:.6g}") == value:
            return value
        return round(value, digits + max(0, -math.floor(math.log10(abs(value))) - 1))

    tries = ([str(rounded(value, digits)) for value in values] for digits in range(3, 17))
    return next((words for words in tries if len(set(words)) == len(values)), list(map(str, values)))
