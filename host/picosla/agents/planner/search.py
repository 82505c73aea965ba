"""The search among theories by splitting and merging rules. It keeps the best few, within a bounded effort."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, cycle, islice

import numpy as np
from scipy.special import softmax

from picosla.agents.planner.attributes import Attribute, Context, Floats, Ints, Language, group_rows
from picosla.agents.planner.inference import TooTangledError, find_ambiguity
from picosla.agents.planner.scoring import ENCODINGS, Fit, fit_weights
from picosla.agents.planner.splits import Cases
from picosla.agents.planner.theory import Theory, generalisations

_SPREAD = 3.0  # of the prior on a rule's weights, during the search
_ANCHOR, _FINAL_ANCHOR = 4.0, 0.5
_FINAL_SPREADS = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 40.0)
_CHECKING_EFFORT = 20_000
_NARROW, _WIDE = 4, 64  # contexts followed at each level of specialising
_RIVALS, _FOLLOWERS, _MOST_REWRITES = 3, 12, 40
_MOST_RESTARTS = 6
_LEAST_GAIN = 0.1  # nats


@dataclass(eq=False)
class _Candidate:
    contexts: tuple[Context, ...]
    cells: Ints  # of each case; the cases in a cell fit the same rules
    fit: Fit
    score: float  # the log of its posterior probability, but for a constant
    looks: int = 0  # how often it has been expanded: first narrowly, then widely


def best_theories(
    language: Language,
    outcome: Attribute,
    slots: Ints,
    outcomes: Ints,
    counts: Floats,
    *,
    earlier: Sequence[Theory] = (),
    encoding: str = "terms",
    keep: int = 3,
    most_rules: int = 100,
    effort: float,
    restart: bool = True,
) -> list[Theory]:
    """The best few theories, best first, starting from earlier ones. A unit of effort is very roughly 1 ms."""
    examples, groups = group_rows([*slots, outcomes], len(outcomes))
    counts = np.bincount(groups, counts).astype(np.float64)
    cases = Cases(language, slots[:, examples], outcomes[examples], counts, len(outcome.values))
    search = _Search(cases, encoding, keep, most_rules, effort)
    for theory in earlier:
        search.resume(theory)
    search.climb()
    if restart:
        search.restart()
    return [search.finish(candidate, outcome, polish=candidate is search.best[0]) for candidate in search.best]


class _Search:
    def __init__(self, cases: Cases, encoding: str, keep: int, most_rules: int, effort: float) -> None:
        self.cases, self.language = cases, cases.language
        self.keep, self.most_rules, self.effort = keep, most_rules, effort
        self.length = cache(partial(ENCODINGS[encoding], cases.language))
        self.tried: set[frozenset[Context]] = set()
        self.best = [self._fitted((0,), np.zeros(len(cases), np.intp), {})]

    def resume(self, theory: Theory) -> None:
        translated = (self.language.translate(context, theory.language) for context in theory.contexts)
        contexts = [c for c in dict.fromkeys([0, *translated]) if c is not None and self.cases.matched(c).any()]
        del contexts[self.most_rules :]
        while self._ambiguity(contexts) is not None:
            contexts.pop()
        if frozenset(contexts) not in self.tried:
            self.tried.add(frozenset(contexts))
            self._offer(self._pruned(self._fitted(tuple(contexts), self._cells(contexts), {})))

    def restart(self) -> None:
        """Drop the rules that test one feature and search again, to escape from a local optimum."""
        failures = 0.0
        for feature in cycle(range(len(self.language.fields))):
            leader, field = self.best[0], self.language.fields[feature]
            rest = tuple(context for context in leader.contexts if not context & field)
            if self.effort <= 0 or failures >= min(_MOST_RESTARTS, len(self.language.fields)):
                return
            if len(leader.contexts) - len(rest) < 2 or self._ambiguity(rest) is not None:
                failures += _MOST_RESTARTS / len(self.language.fields) / 2
                continue
            kept, self.best = self.best, [self._fitted(rest, self._cells(rest), {})]
            self.climb()
            kept, self.best = self.best, kept
            for candidate in kept:
                self._offer(candidate)
            failures += 1

    def climb(self) -> None:
        """Expand the best theory until it stops improving, then the next best, which may overtake it."""
        while self.effort > 0 and self.cases.outcome_count > 1:
            waiting = (each for each in self.best if each.looks < (2 if each is self.best[0] else 1))
            if (candidate := next(waiting, None)) is None:
                return
            candidate.looks += 1
            self._split(candidate, _NARROW if candidate.looks == 1 else _WIDE)
            if candidate.looks == 2:
                self._merge(candidate)

    def finish(self, candidate: _Candidate, outcome: Attribute, *, polish: bool) -> Theory:
        """Fit the final weights, under whichever spread of the prior has the most evidence."""
        contexts, fits = candidate.contexts, [candidate.fit]
        table = self._tabulate(contexts, candidate.cells)
        for spread in _FINAL_SPREADS if polish else ():
            fits.append(fit_weights(*table.anchored(_FINAL_ANCHOR), fits[-1].weights, spread))
        weights = max(fits[polish:], key=lambda fit: fit.evidence).weights
        counts = (np.rint(each).astype(np.intp) for each in (table.alone, table.matched))
        return Theory(self.language, outcome, contexts, softmax(table.general @ weights, axis=1), *counts)

    def _split(self, candidate: _Candidate, width: int) -> None:
        """Add the best of a few rival rules, and then those others that it leaves as promising as they were."""
        gains = self._promising(candidate, width)
        ranked = sorted(gains, key=lambda context: self.length(context) - gains[context])[:_FOLLOWERS]
        best = candidate
        for rank, context in enumerate(ranked):
            if (rank >= _RIVALS and best is not candidate) or gains[context] < self.length(context) / 3:
                break
            best = self._better(best, self._changed(candidate, add=context))
            nearest = max((c for c in candidate.contexts if not c & ~context), key=int.bit_count)
            if nearest and rank < _RIVALS:
                best = self._better(best, self._changed(candidate, add=context, drop=[nearest]))
        for context in ranked if best is not candidate else ():
            rows = self.cases.matched(context)
            expected = self.cases.counts[rows] @ best.fit.chances[best.cells[rows]]
            gain = self.cases.surprise(np.append(self.cases.observed[rows].sum(axis=0, dtype=np.float64), expected))
            if gain > max(0.6 * gains[context], self.length(context)):
                best = self._better(best, self._changed(best, add=context))

    def _promising(self, candidate: _Candidate, width: int) -> dict[Context, float]:
        rules, fields = candidate.contexts, self.language.fields
        expected = candidate.fit.chances[candidate.cells] * self.cases.counts[:, None]
        parents = [*rules, *(rule & ~fields[feature] for rule in rules for feature in self.language.features(rule))]
        if width == _WIDE:  # two features may matter together, though neither does alone
            parents += self.cases.single_values(width)
        gains: dict[Context, float] = {}
        followed: set[Context] = set()
        for _ in range(3):
            parents = [parent for parent in dict.fromkeys(parents) if parent not in followed]
            followed.update(parents)
            self.effort -= len(parents) * (0.1 + expected.size * len(fields) / 4e6)
            found = self.cases.promising(parents, rules, expected)
            gains = found | gains
            parents = sorted(found, key=found.__getitem__, reverse=True)[:width]
        return {context: gain for context, gain in gains.items() if context not in rules}

    def _merge(self, candidate: _Candidate) -> None:
        best = candidate
        for merged, dropped in islice(self._rewrites(candidate), _MOST_REWRITES + len(candidate.contexts)):
            if all(context in best.contexts for context in dropped):
                best = self._better(best, self._changed(best, add=merged, drop=dropped))

    def _rewrites(self, candidate: _Candidate) -> Iterator[tuple[Context, list[Context]]]:
        """Join two rules that say much the same; loosen a condition; or turn one into its opposite."""
        language, rules = self.language, candidate.contexts
        weights = candidate.fit.weights / (np.linalg.norm(candidate.fit.weights, axis=1, keepdims=True) + 1e-9)
        unlike = np.linalg.norm(candidate.fit.weights[:, None] - candidate.fit.weights, axis=2)
        pairs = [
            (unlike[one, other], rules[one], rules[other])
            for one, other in combinations(range(1, len(rules)), 2)
            if weights[one] @ weights[other] > 0.5 and len(language.features(rules[one] ^ rules[other])) == 1
        ]
        for _, one, other in sorted(pairs)[: _MOST_REWRITES // 2]:
            yield one & other, [one, other]
        for rule in reversed(rules[1:]):
            for feature, allowed in language.conditions(rule):
                rest = rule & ~language.fields[feature]
                yield rest, [rule]
                opposite = ~allowed
                opposite[-1] &= allowed.sum() < opposite.sum() - 1  # name the other values, if they are as few
                if opposite.any():
                    yield rest | language.condition(feature, opposite), [rule]

    def _changed(self, old: _Candidate, *, add: Context = 0, drop: Sequence[Context] = ()) -> _Candidate | None:
        """A neighbouring theory, if it is new and uniquely predictive, less the rules that it no longer needs."""
        kept = [context for context in old.contexts if context not in drop]
        contexts = tuple(dict.fromkeys([*kept, add]))
        if self.effort <= 0 or frozenset(contexts) in self.tried or not self.cases.matched(add).any():
            return None
        self.tried.add(frozenset(contexts))
        if not drop:
            for _ in range(2):  # an ambiguous case can be mended with a rule of its own
                if (case := self._ambiguity(contexts, checked=len(kept))) is None or case < 0:
                    break
                contexts += (case,)
            if case is not None and (case < 0 or self._ambiguity(contexts, checked=len(kept)) is not None):
                return None
        if len(contexts) > self.most_rules:
            return None
        start = dict(zip(old.contexts, old.fit.weights, strict=True))
        if drop and add not in start:
            start[add] = start[drop[0]]
        cells = group_rows([old.cells, *map(self.cases.matched, contexts[len(kept) :])], len(self.cases))[1]
        new = self._fitted(contexts, self._cells(contexts) if drop and len(contexts) < 12 else cells, start)
        if new.score < self.best[-1].score - 4 * self.length(add) - 10:
            return None
        if drop and self._ambiguity(contexts) is not None:
            return None
        return self._pruned(new) if add else new

    def _pruned(self, candidate: _Candidate) -> _Candidate:
        while len(candidate.contexts) > 1:
            margins = candidate.fit.worth[1:] - [self.length(context) for context in candidate.contexts[1:]]
            doubtful = [candidate.contexts[at + 1] for at in np.argsort(margins)[:2] if margins[at] < 1]
            tries = (self._changed(candidate, drop=[context]) for context in doubtful)
            if (smaller := next((each for each in tries if each and each.score > candidate.score), None)) is None:
                break
            candidate = smaller
        return candidate

    def _better(self, best: _Candidate, other: _Candidate | None) -> _Candidate:
        if other is None:
            return best
        self._offer(other)
        return other if other.score > best.score + _LEAST_GAIN else best

    def _offer(self, candidate: _Candidate) -> None:
        """A theory that ties with a kept one is most likely the same in other words."""
        if all(abs(candidate.score - kept.score) > _LEAST_GAIN for kept in self.best):
            self.best = sorted([*self.best, candidate], key=lambda each: -each.score)[: self.keep]

    def _ambiguity(self, contexts: Sequence[Context], *, checked: int = 0) -> Context | None:
        """Negative if it could not be decided."""
        self.effort -= (len(contexts) - checked) * len(contexts) / 500
        try:
            return find_ambiguity(
                self.language, contexts, effort=_CHECKING_EFFORT * (1 if checked else 5), checked=checked
            )
        except TooTangledError:
            self.effort -= 20
            return -1

    def _cells(self, contexts: Sequence[Context]) -> Ints:
        return group_rows(map(self.cases.matched, contexts), len(self.cases))[1]

    def _tabulate(self, contexts: Sequence[Context], cells: Ints) -> "_Table":
        size, outcomes = int(cells.max()) + 1, self.cases.outcome_count
        examples = np.empty(size, np.intp)
        examples[cells] = np.arange(len(cells))
        design = np.array([self.cases.matched(context)[examples] for context in contexts], np.float64).T
        counts = np.bincount(cells * outcomes + self.cases.outcomes, self.cases.counts, size * outcomes)
        return _Table(design, counts.reshape(size, outcomes).astype(np.float64), generalisations(contexts))

    def _fitted(self, contexts: tuple[Context, ...], cells: Ints, start: dict[Context, Floats]) -> _Candidate:
        design, counts = self._tabulate(contexts, cells).anchored(_ANCHOR)
        zeros = np.zeros(counts.shape[1])
        fit = fit_weights(design, counts, np.array([start.get(context, zeros) for context in contexts]), _SPREAD)
        work = (len(design) + 3 * len(contexts)) * counts.shape[1] * (len(contexts) ** 2 + 1000)
        self.effort -= len(cells) / 30_000 + fit.iterations * (0.1 + work / 3e7)
        length = math.fsum(map(self.length, contexts[1:]))
        if length:  # the order of the rules need not be told
            length -= math.lgamma(len(contexts))
        return _Candidate(contexts, cells, fit, fit.evidence - length)


class _Table:
    """The outcomes in each cell, in all that each rule matches, and in what it decides alone."""

    def __init__(self, design: Floats, counts: Floats, general: Floats) -> None:
        self.design, self.counts, self.general = design, counts, general
        self.matched = design.T @ counts
        self.alone = (design * (design.sum(axis=1, keepdims=True) == general.sum(axis=1))).T @ counts

    def anchored(self, examples: float) -> tuple[Floats, Floats]:
        """The data do not pin down the probabilities of a rule that never decides alone, and they could be absurd.

        A few pseudo-examples tie them to the frequencies among the rows that it matches.
        """
        loose = ~self.alone.any(axis=1)
        shares = self.matched[loose] / np.maximum(self.matched[loose].sum(axis=1, keepdims=True), 1)
        return np.vstack([self.design, self.general[loose]]), np.vstack([self.counts, examples * shares])
