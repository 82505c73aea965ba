"""The steps that the agent remembers, as named columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from picosla.agents.planner.attributes import MOST_VALUES, Attribute, Floats, Ints
from picosla.agents.planner.banding import banded

ACTION, UTILITY, ENDED = "action", "utility", "ended"


@dataclass(frozen=True)
class Senses:
    """The names of an environment's features, and words for their values and its actions where it has some."""

    features: tuple[str, ...]
    actions: int
    words: Mapping[str, Sequence[str]] = field(default_factory=dict)
    edges: dict[str, tuple[float, ...]] = field(default_factory=dict)  # of each continuous feature's bins

    def attribute(self, name: str, column: Ints) -> Attribute:
        if name in self.words:
            return Attribute(name, tuple(self.words[name]))
        if name in self.edges:
            return Attribute(name, self.edges[name], "bins")
        return banded(name, np.unique(column).astype(np.float64), bands=MOST_VALUES)


def slots_of(attribute: Attribute, column: Ints) -> Ints:
    """The slot of each value. A value that has a word, or is the number of a bin, is its own slot."""
    numbered = attribute.kind in ("names", "bins")
    return np.clip(column, 0, len(attribute.values)) if numbered else attribute.slots_of(column)


@dataclass(frozen=True)
class Experience:
    """Each different step once. `before` holds the action too."""

    before: dict[str, Ints]
    after: dict[str, Ints]
    utilities: Floats
    ended: Ints
    counts: Ints

    @classmethod
    def from_rows(cls, features: Sequence[str], rows: Floats, counts: Ints) -> "Experience":
        """A row is the features before, the action, the features after, whether that was the end, and the utility."""
        *whole, ended = np.ascontiguousarray(rows[:, :-1].T, np.intp)
        before = dict(zip([*features, ACTION], whole[: len(features) + 1], strict=True))
        return cls(before, dict(zip(features, whole[len(features) + 1 :], strict=True)), rows[:, -1], ended, counts)
