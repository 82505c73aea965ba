"""A uniquely predictive theory: rules that give one outcome's probabilities, read as sentences and kept as JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp, softmax

from picosla.agents.planner.attributes import Attribute, Bools, Context, Floats, Ints, Language
from picosla.agents.planner.inference import TooTangledError, find_ambiguity, most_specific, peel
from picosla.agents.saving import reading_json, write_json
from picosla.errors import InputError
from picosla.files import PathLike

MOST_RULES = 1000

_CHECKING_EFFORT = 10_000_000
_LEAST_SHOWN = 0.02
_LARGEST_RATIO = 1000


@dataclass(frozen=True, repr=False)
class Rule:
    """Each dict but `conditions` has a number for each outcome."""

    conditions: dict[str, str]  # in words, by feature
    probabilities: dict[Any, float]  # the frequencies among `matches`; for a rule written by hand, the same as `fitted`
    matches: dict[Any, int]  # the rows that meet its conditions, whichever other rules they meet too
    odds_ratios: dict[Any, float]  # what it multiplies the odds by, after the more general rules have had their effect
    fitted: dict[Any, float]  # the theory's prediction where this is the only most specific rule
    counts: dict[Any, int]  # the rows where it is so
    sentence: str
    context: Context

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        return f"<Rule: {self.sentence}>"


class Theory:
    """Rules about `outcome`. The most specific ones that fit a case are combined, as if independent:

        P(o | all) ∝ Π P(o | rule) / Π P(o | what a peeled rule shares with the rest)

    That product is the same as adding one weight for each rule that fits, which is how it is computed.
    """

    def __init__(
        self,
        language: Language,
        outcome: Attribute,
        contexts: Sequence[Context],
        probabilities: Floats,
        counts: Ints | None = None,
        matches: Ints | None = None,
    ) -> None:
        """Takes the contexts on trust. `from_rules` and `load` check that every prediction is unique."""
        self.language, self.outcome, self.contexts = language, outcome, list(contexts)
        self._probabilities = probabilities
        self._counts = np.zeros(probabilities.shape, np.intp) if counts is None else counts
        self._matches = np.zeros(probabilities.shape, np.intp) if matches is None else matches
        self._weights = np.linalg.solve(generalisations(contexts), np.log(np.maximum(probabilities, 1e-300)))

    @classmethod
    def from_rules(cls, rules: Sequence[tuple[Mapping[str, Any], Any]], outcome: str = "outcome") -> Self:
        """Each rule is like `({"a": 1, "mode": ["eco", "off"]}, {"yes": 0.8, "no": 0.2})`.

        A lone number is the probability of True. With no rule of no conditions, outcomes are alike by default.
        """
        chances = [then if isinstance(then, Mapping) else {True: then, False: 1 - then} for _, then in rules]
        tests = [{name: _listed(value) for name, value in when.items()} for when, _ in rules]
        outcomes = list(dict.fromkeys(value for then in chances for value in then))
        values: dict[str, dict[Any, None]] = {}
        for name, listed in (item for when in tests for item in when.items()):
            values.setdefault(name, {}).update(dict.fromkeys(listed))
        stored = [
            {"if": {name: {"is": listed} for name, listed in when.items()}, "then": [then.get(o, 0) for o in outcomes]}
            for when, then in zip(tests, chances, strict=True)
        ]
        if all(tests):
            stored.insert(0, {"if": {}, "then": [1 / len(outcomes) for _ in outcomes]})
        features = [{"name": name, "values": list(seen)} for name, seen in values.items()]
        return cls.from_json({"outcome": {"name": outcome, "values": outcomes}, "features": features, "rules": stored})

    @property
    def rules(self) -> list[Rule]:
        """From the general to the specific. The first has no conditions."""
        sizes = self._matches.sum(axis=1)
        order = sorted((len(self.language.features(c)), -sizes[at], at) for at, c in enumerate(self.contexts))
        return [self._rule(at) for *_, at in order]

    @cached_property
    def features(self) -> list[str]:
        """Those that some rule tests."""
        tested = {feature for context in self.contexts for feature in self.language.features(context)}
        return [self.language.attributes[feature].name for feature in sorted(tested)]

    def predict(self, case: Mapping[str, Any]) -> dict[Any, float]:
        """Each outcome's probability. A feature that is left out is unknown."""
        return dict(zip(self.outcome.values, self.chances(self._slots(case))[0].tolist(), strict=True))

    def explain(self, case: Mapping[str, Any]) -> list[Rule]:
        """The most specific rules that fit the case, in the order in which they are peeled off."""
        slots = self._slots(case)
        deciding = most_specific([c for c in self.contexts if self.language.matches(c, slots)[0]], known=-1)
        order = dict.fromkeys([*(context for context, _ in peel(deciding) or ()), *deciding])
        return [self._rule(self.contexts.index(context)) for context in order]

    def chances(self, slots: Ints) -> Floats:
        """A row of probabilities for each column of slots."""
        scores = np.zeros((slots.shape[1], len(self.outcome.values)))
        for context, weights in zip(self.contexts, self._weights, strict=True):
            scores[self.language.matches(context, slots)] += weights
        return softmax(scores, axis=1)

    def baseline(self) -> "Theory":
        """The theory with no conditions, which always predicts the overall frequencies."""
        overall = self._matches[[self.contexts.index(0)]] + 0.5
        return Theory(self.language, self.outcome, [0], overall / overall.sum())

    def recount(self, slots: Ints, outcomes: Ints) -> None:
        """Count each rule's matches among these rows, if it was learned from only a sample of them."""
        matched = (outcomes[self.language.matches(context, slots)] for context in self.contexts)
        self._matches = np.array([np.bincount(each, minlength=len(self.outcome.values)) for each in matched])

    def __str__(self) -> str:
        return "\n".join(rule.sentence for rule in self.rules)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        write_json(path, "theory", self.to_json(), force=force)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with reading_json(path, "theory") as stored:
            return cls.from_json(stored)

    def to_json(self) -> dict[str, Any]:
        attributes = self.language.attributes
        rules = [
            {
                "if": {
                    attributes[f].name: _stored_test(attributes[f], a) for f, a in self.language.conditions(context)
                },
                "then": self._probabilities[at].tolist(),
                "counts": self._counts[at].tolist(),
                "matches": self._matches[at].tolist(),
                "sentence": self._rule(at).sentence,
            }
            for at, context in enumerate(self.contexts)
        ]
        outcome, *features = (
            {"name": each.name, "kind": each.kind, "values": list(each.values)} for each in (self.outcome, *attributes)
        )
        return {"outcome": outcome, "features": features, "rules": rules}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        outcome, *attributes = map(_stored_attribute, [stored["outcome"], *stored["features"]])
        language, rules = Language(attributes), stored["rules"]
        if not 0 < len(rules) <= MOST_RULES or not outcome.values:
            raise InputError(f"a theory needs an outcome, and from 1 to {MOST_RULES:,} rules")
        contexts = [_stored_context(language, rule["if"]) for rule in rules]
        shape = len(rules), len(outcome.values)
        probabilities = np.array([rule["then"] for rule in rules], np.float64).reshape(shape)
        for number, row in enumerate(probabilities, 1):
            if not (row.min() >= 0 and math.isclose(row.sum(), 1, abs_tol=1e-3)):
                raise InputError(f"the probabilities of rule {number}, {row.tolist()}, must be from 0 and add up to 1")
        _check_unique(language, contexts)
        counts = ([rule.get(key, [0] * shape[1]) for rule in rules] for key in ("counts", "matches"))
        return cls(language, outcome, contexts, probabilities, *(np.array(c, np.intp).reshape(shape) for c in counts))

    def _slots(self, case: Mapping[str, Any]) -> Ints:
        slots = [attribute.slots_of([case.get(attribute.name)]) for attribute in self.language.attributes]
        return np.array(slots, np.intp).reshape(-1, 1)

    def _rule(self, at: int) -> Rule:
        outcome, fitted, matches = self.outcome, self._probabilities[at], self._matches[at]
        conditions = _phrases(self.language, self.contexts[at])
        chances = matches / matches.sum() if matches.any() else fitted
        logs = np.log(np.maximum(fitted, 1e-300))
        effects = (_log_odds(logs) - _log_odds(logs - self._weights[at])) * bool(conditions)
        ratios = np.exp(effects.clip(-50, 50))
        shown = self._shown(chances, effects, counted=bool(matches.any()))

        opening = "Overall, " if matches.any() else "By default, "
        sentence = f"If {' and '.join(conditions.values())}, then " if conditions else opening
        sentence += f"{outcome.phrase(np.arange(outcome.slots) == shown[0])} with probability {chances[shown[0]]:.2f}"
        sentence += "".join(f", {outcome.labels[slot]} with {chances[slot]:.2f}" for slot in shown[1:])
        if matches.any():
            sentence += f" ({' / '.join(f'{matches[slot]:,}' for slot in shown)} of {matches.sum():,})"
            if conditions:
                raised = max(shown, key=effects.__getitem__)
                sentence += f"; odds ratio {_ratio(ratios[raised])}" + f" for {outcome.labels[raised]}" * (
                    len(shown) > 1
                )
        rows = (chances, matches, ratios, fitted, self._counts[at])
        numbers: Any = [dict(zip(outcome.values, row.tolist(), strict=True)) for row in rows]
        return Rule(conditions, *numbers, sentence=sentence + ".", context=self.contexts[at])  # type: ignore[misc]

    def _shown(self, chances: Floats, effects: Floats, *, counted: bool) -> list[int]:
        """The outcomes that a sentence names. Of two, every rule names the same one, so that rules can be compared."""
        if self.outcome.kind == "numbers" and self.outcome.values == (0, 1):
            return [1]
        if len(chances) == 2:
            return [int(self._matches[self.contexts.index(0)].argmin() if counted else chances.argmax())]
        likeliest, *others = np.argsort(-chances, kind="stable")[:4].tolist()
        raised = [int(np.where(chances > 0, effects, -np.inf).argmax())] * bool(effects.any())
        return list(dict.fromkeys([likeliest, *(slot for slot in others if chances[slot] >= _LEAST_SHOWN), *raised]))


def _log_odds(logs: Floats) -> Floats:
    """Of each outcome against all the others, given log probabilities that need not be normalised."""
    return logs - logsumexp(np.where(np.eye(len(logs), dtype=bool), -1e4, logs), axis=1)


def _ratio(ratio: float) -> str:
    if 1 / _LARGEST_RATIO <= ratio <= _LARGEST_RATIO:
        return f"{float(f'{ratio:.2g}'):g}"
    return f"over {_LARGEST_RATIO}" if ratio > 1 else f"under {1 / _LARGEST_RATIO}"


def generalisations(contexts: Sequence[Context]) -> Floats:
    """1 at [i, j] if rule j holds wherever rule i does."""
    return np.array([[not general & ~specific for general in contexts] for specific in contexts], np.float64)


def _check_unique(language: Language, contexts: Sequence[Context]) -> None:
    if 0 not in contexts:
        raise InputError("a theory needs a rule with no conditions")
    for at, context in enumerate(contexts):
        if context in contexts[:at]:
            when = " and ".join(_phrases(language, context).values()) or "no conditions hold"
            raise InputError(f"there is no unique prediction: two rules say what happens if {when}")
    try:
        case = find_ambiguity(language, contexts, effort=_CHECKING_EFFORT)
    except TooTangledError:
        raise InputError("the rules overlap in too many ways to check that each prediction is unique") from None
    if case is not None:
        raise InputError(
            f"there is no unique prediction if {' and '.join(_phrases(language, case).values())}, since none of the "
            "rules that then apply is separable; add a rule for that case"
        )


def _phrases(language: Language, context: Context) -> dict[str, str]:
    return {language.attributes[f].name: language.attributes[f].phrase(a) for f, a in language.conditions(context)}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset | range) else [value]


def _stored_test(attribute: Attribute, allowed: Bools) -> dict[str, list[Any]]:
    named = np.flatnonzero(allowed[:-1] != allowed[-1])
    return {"is_not" if allowed[-1] else "is": [attribute.values[slot] for slot in named]}


def _stored_attribute(stored: Mapping[str, Any]) -> Attribute:
    attribute = Attribute(str(stored["name"]), tuple(stored["values"]), stored.get("kind", "names"))
    values = attribute.values
    if len(set(values)) < len(values) or attribute.kind not in ("names", "numbers", "bands", "bins"):
        raise InputError(f"{attribute.name} must have different values, of the kind names, numbers, bands or bins")
    if attribute.kind != "names" and not (all(map(math.isfinite, values)) and sorted(values) == list(values)):
        raise InputError(f"the values of {attribute.name} must be rising numbers")
    return attribute


def _stored_context(language: Language, tests: Mapping[str, Any]) -> Context:
    places = {attribute.name: feature for feature, attribute in enumerate(language.attributes)}
    context = 0
    for name, test in tests.items():
        attribute, negated = language.attributes[places[name]], "is_not" in test
        allowed = np.full(attribute.slots, negated)
        allowed[[attribute.values.index(value) for value in test["is_not" if negated else "is"]]] = not negated
        context |= language.condition(places[name], allowed)
    if not language.is_possible(context):
        raise InputError(f"no case can meet the conditions {dict(tests)}")
    return context
