"""Goal-directed learning: what to keep theories about, and from which features."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from picosla.agents.planner.attributes import Bools, Floats, Ints, group_rows
from picosla.agents.planner.bias import Bias, LearningCurve, choose_bias
from picosla.agents.planner.experience import ACTION, ENDED, UTILITY, Experience, Senses
from picosla.agents.planner.goals import Goal
from picosla.agents.planner.model import Model, State
from picosla.agents.planner.options import Beliefs, Options

MOST_GOALS = 16

_LEAST_WORTH = 0.01  # a new goal must promise this share of the utility's mean absolute deviation


@dataclass
class Agenda:
    senses: Senses
    options: Options
    beliefs: Beliefs
    curve: LearningCurve
    goals: dict[str, Goal] = field(default_factory=dict)
    masks: dict[State, Bools] = field(default_factory=dict)  # the actions ever allowed, where the environment says

    def revise(self, seen: Experience, step: int) -> None:
        """Learn every goal again. `goals` is replaced in one step, so it is whole even after Ctrl-C."""
        earlier = {UTILITY: Goal(UTILITY), ENDED: Goal(ENDED, step)} | self.goals
        needed = [UTILITY, ENDED] if ENDED in self.goals or seen.ended.any() else [UTILITY]
        goals = {}
        for name in needed:  # The list grows: a goal is kept only if a kept goal uses its feature.
            goals[name] = self._studied(earlier[name], seen)
            needed += [each for each in goals[name].bias.features if each in self.goals and each not in needed]
        goals = {name: goals[name] for name in [*self.goals, *goals] if name in goals}
        while self.options.adopt_goals and len(goals) < MOST_GOALS and (goal := self._next_goal(goals, seen, step)):
            goals[goal.name] = self._studied(goal, seen)
        self.goals = goals

    def model(self, seen: Experience) -> Model:
        """Until some feature is known to matter, any of them might, so they are all explored."""
        foreseen = self._features_among(self.goals)
        return self._model(self.goals, seen, foreseen or self.senses.features * self.options.adopt_goals)

    def _studied(self, goal: Goal, seen: Experience) -> Goal:
        """Choose the goal's bias (the features that it is learned from), and learn its rules.

        The rules may try any feature that seems to help. But each feature of a bias multiplies the states, so one
        that no rule tests and that the user did not name is then kept only if it helps significantly.
        """
        examples, beliefs = goal.examples(self.senses, seen), self.beliefs.get(goal.name, {})

        def chosen(among: Iterable[str], **how: Any) -> Bias:
            columns = {name: seen.before[name][examples.rows] for name in among}
            how |= {"discount": self.options.bias_discount, "curve": self.curve}
            return choose_bias(columns, examples.slots, seen.counts[examples.rows], **how)

        if not self.options.choose_bias:
            return goal.revised(Bias(tuple(seen.before), 0.0, 0.0), examples, self.senses, seen, self.options.encoding)
        wide = chosen(seen.before, required=[ACTION], given=beliefs)
        goal = goal.revised(wide, examples, self.senses, seen, self.options.encoding)
        named = [name for names in beliefs for name in names if name in wide.features]
        return replace(goal, bias=chosen(wide.features, required={ACTION, *goal.theory.features, *named}, strict=True))

    def _next_goal(self, goals: Mapping[str, Goal], seen: Experience, step: int) -> Goal | None:
        """The feature whose prediction would most improve plans, if those that are left would improve them at all."""
        if not (unforeseen := [name for name in self._used_by(goals) if name not in goals]):
            return None
        model = self._model(goals, seen, self._features_among(goals))
        values = model.usual(model.backup(model.look_ahead(model.long_run(), 2)), 0.25)

        def worth(names: Collection[str], given: Collection[str]) -> float:
            known, more = ([model.states[name] for name in each] for each in (given, names))
            return _worth_of_knowing(values, model.visits, known, more)

        deviations = np.abs(seen.utilities - np.average(seen.utilities, weights=seen.counts))
        least = _LEAST_WORTH * np.average(deviations, weights=seen.counts) + 1e-9 * np.abs(values).max()
        # What the utility's own rules test is judged by itself, so that other goals are never left to stand in for it.
        direct = [name for name in unforeseen if name in goals[UTILITY].theory.features]
        worths = {name: found for name in direct if (found := worth([name], ())) > least}
        if not worths and worth(unforeseen, model.foreseen) > least:
            worths = {name: worth([name], model.foreseen) for name in unforeseen}
        best = max(worths, key=worths.__getitem__, default=None)
        return None if best is None else Goal(best, step, worths[best])

    def _model(self, goals: Mapping[str, Goal], seen: Experience, foreseen: Collection[str]) -> Model:
        return Model(
            seen,
            goals,
            features=self._features_among([*self._used_by(goals), *foreseen]),
            foreseen=list(foreseen),
            actions=self.senses.actions,
            masks=self.masks,
            discount=self.options.discount,
        )

    def _used_by(self, goals: Mapping[str, Goal]) -> list[str]:
        return self._features_among(
            {name for goal in goals.values() for name in (*goal.bias.features, *goal.theory.features)}
        )

    def _features_among(self, names: Collection[str]) -> list[str]:
        return [name for name in self.senses.features if name in names]


def _worth_of_knowing(values: Floats, visits: Floats, known: list[Ints], more: list[Ints]) -> float:
    """What plans could gain a step by foreseeing `more` features, and steering them to where `values` is higher."""

    def means(columns: list[Ints]) -> Floats:
        _, groups = group_rows(columns, len(values))
        return (np.bincount(groups, visits * values) / np.bincount(groups, visits))[groups]

    return float(np.average(np.maximum(means(known + more) - means(known), 0), weights=visits))
