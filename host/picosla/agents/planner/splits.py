"""Where a theory goes wrong: the contexts in which the outcomes differ most from what it expects."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from picosla.agents.planner.attributes import Bools, Context, Floats, Ints, Language
from picosla.agents.planner.scoring import naming_length

_MOST_DENSE_SLOTS = 128
_MOST_CACHED_BYTES = 64 * 2**20
_KEPT_OF_EACH_PARENT = 4
_MOST_BATCHED = 40_000  # numbers in an array, so that it stays in the processor's cache


class Cases:
    """Rows of slots with their outcomes, and every single test that can be added to a context."""

    def __init__(self, language: Language, slots: Ints, outcomes: Ints, counts: Floats, outcome_count: int) -> None:
        self.language, self.slots, self.outcomes, self.counts = language, slots, outcomes, counts
        self.outcome_count = outcome_count
        self.observed = np.zeros((len(outcomes), outcome_count), np.float32)
        self.observed[np.arange(len(outcomes)), outcomes] = counts
        self._matched: dict[Context, Bools] = {}

        edges = np.cumsum([0, *(attribute.slots for attribute in language.attributes)])
        places = (slots.T + edges[:-1]).ravel()
        starts = np.arange(len(outcomes) + 1) * len(slots)
        marks = sparse.csr_array((np.ones(len(places), np.float32), places, starts), (len(outcomes), edges[-1]))
        self._marks = marks.toarray() if edges[-1] <= _MOST_DENSE_SLOTS else marks

        # A test allows the slots from `low` to below `high`, or all of its feature's but those.
        tests = [(feature, *test) for feature in range(len(slots)) for test in self._tests_of(feature)]
        self._tests = tests
        features, low, high, negated = np.array(tests, np.intp).reshape(-1, 4).T
        self._low, self._high, self._negated = low + edges[features], high + edges[features], negated == 1
        lengths = {(f, b - a, n): 0.0 for f, a, b, n in tests}
        for feature, width, negate in lengths:
            allowed = self._allowed(feature, 0, width, negate)
            lengths[feature, width, negate] = naming_length(language.attributes[feature], allowed)
        self._lengths = np.array([lengths[f, b - a, n] for f, a, b, n in tests]) + math.log(max(len(slots), 1))
        self._conditions: dict[int, Context] = {}

    def __len__(self) -> int:
        return len(self.outcomes)

    def matched(self, context: Context) -> Bools:
        if context not in self._matched:
            if len(self._matched) * len(self) > _MOST_CACHED_BYTES:
                self._matched.clear()
            self._matched[context] = self.language.matches(context, self.slots)
        return self._matched[context]

    def promising(self, parents: Sequence[Context], rules: Sequence[Context], expected: Floats) -> dict[Context, float]:
        """The best few ways to add a test to each parent, with roughly the nats that a rule there would gain."""
        both = np.hstack([self.observed, expected], dtype=np.float32)
        found: dict[Context, float] = {}
        at_once = 1 + _MOST_BATCHED // (both.shape[1] * max(len(self._tests), 1))
        for start in range(0, len(parents) if self._tests else 0, at_once):
            batch = parents[start : start + at_once]
            gains = self._gains(batch, rules, both)
            best = np.argsort(self._lengths - gains)[:, :_KEPT_OF_EACH_PARENT]
            for parent, tests, values in zip(
                batch, best.tolist(), np.take_along_axis(gains, best, 1).tolist(), strict=True
            ):
                for test, gain in zip(tests, values, strict=True):
                    if gain > found.get(child := parent | self._condition(test), -math.inf):
                        found[child] = gain
        return found

    def _gains(self, parents: Sequence[Context], rules: Sequence[Context], both: NDArray[np.float32]) -> Floats:
        """(parents, tests). `both` has each case's observed outcomes, and then its expected ones."""
        running = np.zeros((both.shape[1], len(parents), self._marks.shape[1] + 1))
        for at, parent in enumerate(parents):
            rows = np.flatnonzero(self.matched(parent))
            sums = self._marks.T @ both if len(rows) == len(self) else self._marks[rows].T @ both.take(rows, axis=0)
            running[:, at, 1:] = sums.T
        running = running.cumsum(axis=2)
        whole = running[..., [self.language.attributes[0].slots]]
        inside = running.take(self._high, axis=2) - running.take(self._low, axis=2)
        inside = np.where(self._negated, whole - inside, inside)
        gains = self.surprise(inside)
        are_rules = [parent in rules for parent in parents]  # their own probabilities are then free to suit the rest
        gains[are_rules] += self.surprise(whole[:, are_rules] - inside[:, are_rules])
        size, most = (each[: self.outcome_count].sum(axis=0) for each in (inside, whole))
        return np.where((size < 0.5) | (size > most - 0.5), -np.inf, gains)

    def single_values(self, most: int) -> list[Context]:
        tests = [at for at, (_, low, high, negated) in enumerate(self._tests) if high - low == 1 and not negated]
        return [self._condition(at) for at in sorted(tests, key=self._lengths.__getitem__)[:most]]

    def surprise(self, sums: Floats) -> Floats:
        """The log likelihood ratio of outcomes seen, in the first half of the first axis, to those expected."""
        sums = np.maximum(sums, 1e-6)
        observed, expected = sums[: self.outcome_count], sums[self.outcome_count :]
        return (observed * np.log(observed / expected) - observed + expected).sum(axis=0)

    def _tests_of(self, feature: int) -> list[tuple[int, int, bool]]:
        attribute = self.language.attributes[feature]
        present, values = np.unique(self.slots[feature]).tolist(), len(attribute.values)
        if len(present) < 2:
            return []
        exact = attribute.kind in ("names", "numbers")
        singles = [slot for slot in present if exact or slot in (0, values - 1, values)]
        tests = [(slot, slot + 1, False) for slot in singles]
        if len(present) > 2 and exact:
            tests += [(slot, slot + 1, True) for slot in singles]
        if attribute.kind != "names":
            cuts = range(1, values)
            tests += [(0, cut, False) for cut in cuts] + [(cut, values, False) for cut in cuts]
        return list(dict.fromkeys(tests))

    def _allowed(self, feature: int, low: int, high: int, negated: bool) -> Bools:
        allowed = np.full(self.language.attributes[feature].slots, negated)
        allowed[low:high] = not negated
        return allowed

    def _condition(self, test: int) -> Context:
        if test not in self._conditions:
            self._conditions[test] = self.language.condition(self._tests[test][0], self._allowed(*self._tests[test]))
        return self._conditions[test]
