"""Learning goals: the things that the agent keeps a theory about."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from picosla.agents.planner.attributes import FEW_VALUES, Attribute, Floats, Ints, Language, group_rows
from picosla.agents.planner.banding import banded
from picosla.agents.planner.bias import Bias
from picosla.agents.planner.experience import ACTION, ENDED, UTILITY, Experience, Senses, slots_of
from picosla.agents.planner.scoring import Score
from picosla.agents.planner.search import best_theories
from picosla.agents.planner.theory import Theory

_UTILITY_BANDS = 8
_OTHER_CHANGE = "something else"
_MOST_RULES = 40
_EFFORT = 150  # for each revision of each goal


class Examples(NamedTuple):
    outcome: Attribute  # what is to be predicted
    rows: Ints  # the rows of the experience in which it was seen
    slots: Ints  # its slot in each of those rows


@dataclass(frozen=True)
class Goal:
    """To predict the utility of a step, whether it ends the episode, or the next value of a feature."""

    name: str
    adopted_at: int = 0  # the step
    worth: float = 0.0  # the utility that plans stood to gain by it then
    bias: Bias = field(default_factory=lambda: Bias((), 0.0, 0.0))
    theories: list[Theory] = field(default_factory=list)

    @property
    def theory(self) -> Theory:
        return self.theories[0]

    def examples(self, senses: Senses, seen: Experience) -> Examples:
        rows = np.arange(len(seen.counts))
        if self.name == UTILITY:
            outcome = banded(UTILITY, np.repeat(seen.utilities, seen.counts), bands=_UTILITY_BANDS)
            return Examples(outcome, rows, outcome.slots_of(seen.utilities))
        if self.name == ENDED:
            return Examples(Attribute("the episode", ("going on", "over")), rows, seen.ended)
        rows = rows if seen.ended.all() else rows[seen.ended == 0]
        after, counts = seen.after[self.name][rows], seen.counts[rows]
        values = senses.attribute(self.name, after)
        changes, slots = np.unique(after - seen.before[self.name][rows], return_inverse=True)
        value_slots, actions = slots_of(values, after), seen.before[ACTION][rows]
        counted = values.kind != "names" and len(values.values) > 4
        if not counted or (
            len(values.values) <= FEW_VALUES
            and _entropy(value_slots, actions, counts) <= _entropy(slots, actions, counts)
        ):
            return Examples(Attribute(f"next {self.name}", values.values, values.kind), rows, value_slots)
        # A position or a level is better described by how it changes.
        common = np.sort(np.argsort(-np.bincount(slots, counts), kind="stable")[: FEW_VALUES - 1])
        places = np.full(len(changes), len(common))
        places[common] = np.arange(len(common))
        words = [f"{change:+}" if change else "0" for change in changes[common].tolist()]
        words += [_OTHER_CHANGE] * (len(common) < len(changes))
        name = f"the bin of {self.name}" if values.kind == "bins" else self.name
        return Examples(Attribute(f"the change in {name}", tuple(words)), rows, places[slots])

    def revised(self, bias: Bias, examples: Examples, senses: Senses, seen: Experience, encoding: str) -> Self:
        outcome, rows, outcomes = examples
        language = Language([senses.attribute(name, seen.before[name]) for name in bias.features])
        slots = np.array([slots_of(each, seen.before[each.name][rows]) for each in language.attributes])
        theories = best_theories(
            language,
            outcome,
            slots,
            outcomes,
            seen.counts[rows].astype(np.float64),
            earlier=self.theories,
            encoding=encoding,
            keep=2,
            most_rules=_MOST_RULES,
            effort=_EFFORT,
            restart=False,
        )
        return replace(self, bias=bias, theories=theories)

    def chances(self, cases: Mapping[str, Ints]) -> Floats:
        """The probability of each outcome, in each case."""
        attributes, tested = self.theory.language.attributes, self.theory.features
        slots = np.zeros((len(attributes), len(cases[ACTION])), np.intp)
        for at, attribute in enumerate(attributes):
            if attribute.name in tested:
                slots[at] = slots_of(attribute, cases[attribute.name])
        return self.theory.chances(slots)

    def chances_of_values(self, cases: Mapping[str, Ints], values: Ints) -> Floats:
        """In each case, the chance that the feature next has each of these values."""
        outcome, chances = self.theory.outcome, self.chances(cases)
        if outcome.name == f"next {self.name}":
            return np.pad(chances, [(0, 0), (0, 1)])[:, slots_of(outcome, values)]
        distinct, places = np.unique(values, return_inverse=True)
        found = np.zeros((len(chances), len(distinct)))
        for slot, change in enumerate(outcome.values):
            if change != _OTHER_CHANGE:
                after = cases[self.name] + int(change)
                at = np.searchsorted(distinct, after) % len(distinct)
                rows = np.flatnonzero(distinct[at] == after)
                found[rows, at[rows]] = chances[rows, slot]
        return found[:, places]

    def held_out(self, seen: Experience) -> Score | None:
        """The theory's score on steps that it was not learned from."""
        going = seen.ended == 0 if self.name in seen.after else np.ones(len(seen.counts), bool)
        if not going.any():
            return None
        cases = {name: column[going] for name, column in seen.before.items()}
        rivals = self, replace(self, theories=[self.theory.baseline()])
        if self.name in seen.after:
            values, outcomes = np.unique(seen.after[self.name][going], return_inverse=True)
            return Score.of(*(each.chances_of_values(cases, values) for each in rivals), outcomes=outcomes)
        outcomes = seen.ended if self.name == ENDED else self.theory.outcome.slots_of(seen.utilities)
        return Score.of(*(np.pad(each.chances(cases), [(0, 0), (0, 1)]) for each in rivals), outcomes=outcomes)

    def summary(self) -> dict[str, Any]:
        return {"name": self.name, "adopted_at": self.adopted_at, "worth": self.worth, **self.bias._asdict()}

    def to_json(self) -> dict[str, Any]:
        return self.summary() | {"theory": self.theory.to_json()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        bias = Bias(tuple(stored["features"]), float(stored["uniformity"]), float(stored["value"]))
        theories = [Theory.from_json(stored["theory"])]
        return cls(stored["name"], int(stored["adopted_at"]), float(stored["worth"]), bias, theories)


def _entropy(outcomes: Ints, given: Ints, counts: Ints) -> float:
    joint, alone = (np.bincount(group_rows(both, len(counts))[1], counts) for both in ([outcomes, given], [given]))
    return float(alone @ np.log(alone) - joint @ np.log(joint))
