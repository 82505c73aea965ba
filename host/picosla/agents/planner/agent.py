"""The agent: it chooses what to learn, learns it, and plans with it."""

import dataclasses
import math
import numbers
import random
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
import numpy as np

from picosla.agents.planner.attributes import Bools, Floats
from picosla.agents.planner.bias import Bias, LearningCurve, choose_bias, hyperbolic
from picosla.agents.planner.experience import ACTION, ENDED, UTILITY, Experience
from picosla.agents.planner.goals import Goal, worth_of_knowing
from picosla.agents.planner.memory import Memory
from picosla.agents.planner.model import Model, State
from picosla.agents.planner.scoring import ENCODINGS
from picosla.agents.planner.stepping import History, Stepper
from picosla.agents.planner.theory import Theory, reading_json, write_json
from picosla.errors import InputError
from picosla.files import PathLike

Uniformities = Mapping[str, Mapping[str | tuple[str, ...], float]]

MOST_DEPTH = 100
MOST_GOALS = 16

_LEAST_WORTH = 0.01  # of a goal, as a share of how far a step's utility usually is from the mean


@dataclass(frozen=True)
class Options:
    """The keywords of `Planner`. They are saved with it."""

    goal: str = "reward"  # a formula for the utility of a step
    depth: int = 3
    explore: float = 0.25  # the share of actions that are random, while it learns
    discount: float | None = None  # of utility, a step; by default as far-sighted as the model deserves
    long_run: bool = True  # value the states at the search's horizon; otherwise they are worth nothing
    adopt_goals: bool = True
    choose_bias: bool = True
    bias_discount: float = 0.9995  # of accuracy, a step
    encoding: str = "terms"
    memory: int = 100_000  # different steps

    def __post_init__(self) -> None:
        for name, kind, low, high in (
            ("depth", numbers.Integral, 1, MOST_DEPTH),
            ("explore", numbers.Real, 0, 1),
            ("discount", numbers.Real, 0, 1),
            ("bias_discount", numbers.Real, 0.001, 0.999999),
            ("memory", numbers.Integral, 100, 1_000_000),
        ):
            if (value := getattr(self, name)) is None and name == "discount":
                continue
            if not isinstance(value, kind) or not low <= float(value) <= high:
                whole = "whole " if kind is numbers.Integral else ""
                raise InputError(f"{name} must be a {whole}number from {low:,} to {high:,}, not {value!r}")
        if self.encoding not in ENCODINGS:
            raise InputError(f"there is no encoding {self.encoding!r}; there are {', '.join(ENCODINGS)}")


class Planner:
    """Learns and acts in an environment with discrete observations and actions. See docs/planner.md.

    `uniformities` is what you know, like `{"utility": {("at_food", "action"): 0.9}}`. The other keywords are `Options`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        *,
        seed: int | None = None,
        uniformities: Uniformities | None = None,
        learning_curve: LearningCurve = hyperbolic,
        **options: Any,
    ) -> None:
        self.options = Options(**options)
        self._chance = random.Random(None if seed is None else _count("seed", seed))
        self._stepper = Stepper(env, self.options.goal, self._chance.getrandbits(31))
        self.senses, self._curve = self._stepper.senses, learning_curve
        self._uniformities = self._checked(uniformities or {})
        self.goals = {UTILITY: Goal(UTILITY)}
        self.steps = self._revised_at = 0
        self._memory = Memory(2 * len(self.senses.features) + 3, self.options.memory, self._chance.getrandbits(31))
        self._recent: list[tuple[float, ...]] = []
        self._masks: dict[State, Bools] = {}
        self._model: Model | None = None
        self._hopes: Floats | None = None  # the worth of the states at the horizon, with the bonus for exploring
        self._plan: tuple[Floats, Floats] | None = None  # of the states a step on, and of the actions now, without it

    @property
    def theories(self) -> dict[str, Theory]:
        return {name: goal.theory for name, goal in self.goals.items() if goal.theories}

    def learn(self, steps: int, *, progress: Callable[[int], object] | None = None) -> History:
        """Explore for this many steps, going on with the last call's episode: use another `env` in between."""
        history, stepper = History(), self._stepper
        for _ in range(_count("steps", steps)):
            before, mask = stepper.observe()
            if mask is not None and len(self._masks) < self.options.memory:
                self._masks[before] = self._masks.get(before, mask) | mask
            action = self._explore(before, mask)
            step = stepper.step(action)
            history.add(step)
            if step.faithful:
                self._recent.append((*before, action, *step.after, step.ended, step.utility))
            self.steps += 1
            if self.steps - self._revised_at >= min(max(40, 0.4 * self._revised_at), 20_000):
                self._update(revise=True)
            elif len(self._recent) >= min(max(20, 0.04 * self.steps), 2000):
                self._update(revise=False)
            if progress:
                progress(1)
        stale = self.steps > 1.02 * self._revised_at
        if stale or self._recent:
            self._update(revise=stale)
        return history

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> int:
        """The action of most expected utility. An `action_mask` in `info` is obeyed."""
        return self._stepper.first_action + self._exploit(*self._stepper.read(observation, info or {}))

    def expected_utilities(self, observation: Any) -> Floats:
        """Of each action, by the search."""
        return self._expected(self._stepper.read(observation, {})[0])

    def evaluate(
        self, episodes: int, *, env: gymnasium.Env[Any, Any] | None = None, most_steps: float = math.inf
    ) -> History:
        """Act as well as it can, without learning. No episode is begun after `most_steps`."""
        stepper = self._stepper if env is None else Stepper(env, self.options.goal, self._chance.getrandbits(31))
        stepper.abandon_episode()
        history = History()
        while len(history.returns) < _count("episodes", episodes):
            history.add(step := stepper.step(self._exploit(*stepper.observe())))
            if step.episode_return is not None and len(history.utilities) >= most_steps:
                break
        return history

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """The theories, and the steps remembered, as JSON."""
        if self._recent:  # learning was interrupted
            self._update(revise=False)
        content = {
            "features": self.senses.features,
            "actions": self.senses.actions,
            "options": dataclasses.asdict(self.options),
            "steps": self.steps,
            "goals": [goal.to_json() for goal in self.goals.values() if goal.theories],
            "memory": {
                "share": self._memory.share,
                "steps": self._memory.rows[:, :-1].astype(np.int64).tolist(),
                "utilities": self._memory.rows[:, -1].tolist(),
                "counts": self._memory.counts.tolist(),
            },
            "masks": [[state, np.flatnonzero(~mask).tolist()] for state, mask in self._masks.items()],
        }
        write_json(path, "planner", content, force=force)

    @classmethod
    def load(cls, path: PathLike, env: gymnasium.Env[Any, Any], **options: Any) -> Self:
        """Go on from a saved planner, in an environment like its own. Keywords override what was saved."""
        with reading_json(path, "planner") as stored:
            saved = dataclasses.asdict(Options(**stored["options"]))
            if options.get("goal", saved["goal"]) != saved["goal"]:
                raise InputError(f"it has learned to maximise {saved['goal']!r}, so its goal cannot change")
            planner = cls(env, **saved | options)
            senses, memory = planner.senses, stored["memory"]
            if (tuple(stored["features"]), stored["actions"]) != (senses.features, senses.actions):
                raise InputError(
                    f"it was learned with {stored['actions']} actions and the features {', '.join(stored['features'])}"
                    f", but here there are {senses.actions} and {', '.join(senses.features)}"
                )
            planner.steps = planner._revised_at = int(stored["steps"])
            for state, forbidden in stored["masks"]:
                planner._masks[tuple(state)] = ~np.isin(np.arange(senses.actions), forbidden)
            if memory["counts"]:
                rows = np.column_stack([np.array(memory["steps"], np.int64), np.array(memory["utilities"], np.float64)])
                counts, share = np.array(memory["counts"], np.intp), float(memory["share"])
                if not (
                    np.isfinite(rows).all() and 0 < counts.min() <= counts.sum() <= planner.steps and 0 < share <= 1
                ):
                    raise InputError("its memory is damaged")
                planner._memory.add(rows, counts)
                planner._memory.share *= share
                planner.goals = {goal.name: goal for goal in map(Goal.from_json, stored["goals"])}
                planner._update(revise=False)
        return planner

    def _explore(self, features: State, mask: Bools | None) -> int:
        """A pair seldom tried gets a bonus, so that plans lead to what is unknown."""
        if (model := self._model) is None:
            return self._choose(np.zeros(self.senses.actions), mask)
        state = model.state_of(features)
        number = model.numbers.get(state)
        if self._chance.random() < self.options.explore:
            action = self._choose(np.zeros(self.senses.actions), mask)
        else:
            if self._hopes is None:
                self._hopes = self._horizon(model, self._bonus)
            values = model.look_ahead(self._hopes, self.options.depth - 1, self._bonus)
            if number is None:
                expected = model.expected_by_rules(state, values) + self._novelty(self._new_tries.get(state, 0))
            else:
                expected = model.backup(values, self._bonus)[:, number]
            if self.options.long_run:
                self._hopes = values
            action = self._choose(expected, mask)
        if number is None:
            self._new_tries.setdefault(state, np.zeros(self.senses.actions))[action] += 1
        else:
            model.tries[action, number] += 1
            self._bonus[action, number] = self._novelty(model.tries[action, number])
        return action

    def _novelty(self, tries: Any) -> Any:
        return self._span / (1 + tries) ** 2

    def _exploit(self, features: State, mask: Bools | None) -> int:
        return self._choose(self._expected(features), mask)

    def _expected(self, features: State) -> Floats:
        if (model := self._model) is None:
            return np.zeros(self.senses.actions)
        if self._plan is None:
            values = model.look_ahead(self._horizon(model), self.options.depth - 1)
            self._plan = values, model.backup(values)
        state = model.state_of(features)
        number = model.numbers.get(state)
        return model.expected_by_rules(state, self._plan[0]) if number is None else self._plan[1][:, number].copy()

    def _horizon(self, model: Model, bonus: Floats | float = 0.0) -> Floats:
        return model.long_run(bonus) if self.options.long_run else np.zeros(len(model.visits))

    def _choose(self, expected: Floats, mask: Bools | None) -> int:
        if mask is not None:
            expected = np.where(mask, expected, -np.inf)
        return int(self._chance.choice(np.flatnonzero(expected == expected.max()).tolist()))

    def _update(self, *, revise: bool) -> None:
        if self._recent:
            self._memory.add(np.array(self._recent, np.float64))
            self._recent.clear()
        if revise:
            self._revised_at = self.steps
        if not len(self._memory.counts):
            return
        seen = Experience.from_rows(self.senses.features, self._memory.rows, self._memory.counts)
        if revise or not self.goals[UTILITY].theories:
            self._revise_goals(seen)
        # Until some feature is known to matter, any of them might, so they are all explored.
        searching = self.options.adopt_goals and not self._foreseen()
        self._model = self._build(seen, self.senses.features if searching else self._foreseen())
        self._span = float(np.ptp(seen.utilities)) or max(1.0, 2 * abs(seen.utilities[0]))
        self._bonus: Floats = self._novelty(self._model.tries)
        self._new_tries: dict[State, Floats] = {}
        self._hopes = self._plan = None

    def _revise_goals(self, seen: Experience) -> None:
        if seen.ended.any():
            self.goals.setdefault(ENDED, Goal(ENDED, self.steps))
        needed = [name for name in (UTILITY, ENDED) if name in self.goals]
        for name in needed:  # which grows: a goal stays only while one that stays is learned from it
            self._study(self.goals[name], seen)
            needed += [each for each in self.goals[name].bias.features if each in self.goals and each not in needed]
        self.goals = {name: goal for name, goal in self.goals.items() if name in needed}
        while self.options.adopt_goals and len(self.goals) < MOST_GOALS and (goal := self._next_goal(seen)):
            self.goals[goal.name] = goal
            self._study(goal, seen)

    def _study(self, goal: Goal, seen: Experience) -> None:
        _, rows, outcomes = goal.examples(self.senses, seen)
        if self.options.choose_bias:
            goal.bias = choose_bias(
                {name: column[rows] for name, column in seen.before.items()},
                outcomes,
                seen.counts[rows],
                required=[ACTION],
                given=self._uniformities.get(goal.name),
                discount=self.options.bias_discount,
                curve=self._curve,
            )
        else:
            goal.bias = Bias(tuple(seen.before), 0.0, 0.0)
        goal.revise(self.senses, seen, self.options.encoding)

    def _next_goal(self, seen: Experience) -> Goal | None:
        """The feature whose prediction would most improve plans, if those that are left would improve them at all."""
        model = self._build(seen, self._foreseen())
        if not (unforeseen := [name for name in model.features if name not in self.goals]):
            return None
        values = model.usual(model.backup(model.look_ahead(model.long_run(), 2)), 0.25)

        def worth(names: Collection[str], given: Collection[str]) -> float:
            known, more = ([model.states[name] for name in each] for each in (given, names))
            return worth_of_knowing(values, model.visits, known, more)

        deviations = np.abs(seen.utilities - np.average(seen.utilities, weights=seen.counts))
        least = _LEAST_WORTH * np.average(deviations, weights=seen.counts) + 1e-9 * np.abs(values).max()
        # What the utility's own rules test is judged by itself, so that other goals are never left to stand in for it.
        direct = [name for name in unforeseen if name in self.goals[UTILITY].theory.features]
        worths = {name: found for name in direct if (found := worth([name], ())) > least}
        if not worths and worth(unforeseen, model.foreseen) > least:
            worths = {name: worth([name], model.foreseen) for name in unforeseen}
        best = max(worths, key=worths.__getitem__, default=None)
        return None if best is None else Goal(best, self.steps, worths[best])

    def _foreseen(self) -> list[str]:
        return [name for name in self.senses.features if name in self.goals]

    def _build(self, seen: Experience, foreseen: Collection[str]) -> Model:
        used = {name for goal in self.goals.values() for name in goal.bias.features}.union(foreseen)
        return Model(
            seen,
            self.goals,
            features=[name for name in self.senses.features if name in used],
            foreseen=list(foreseen),
            actions=self.senses.actions,
            masks=self._masks,
            discount=self.options.discount,
        )

    def _checked(self, uniformities: Uniformities) -> dict[str, dict[frozenset[str], float]]:
        checked: dict[str, dict[frozenset[str], float]] = {}
        for goal, given in uniformities.items():
            for features, uniformity in given.items():
                names = [features] if isinstance(features, str) else features
                for name, others in [(goal, (UTILITY, ENDED)), *((name, (ACTION,)) for name in names)]:
                    if name not in (known := (*others, *self.senses.features)):
                        raise InputError(f"a uniformity names {name!r} where there are only {', '.join(known)}")
                if not 0 <= uniformity <= 1:
                    raise InputError(f"a uniformity is a probability from 0 to 1, not {uniformity}")
                checked.setdefault(goal, {})[frozenset(names)] = uniformity
        return checked


def _count(name: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < 0:
        raise InputError(f"{name} must be a whole number from 0, not {value!r}")
    return int(value)
