"""The agent: it acts, remembers its steps, and from time to time revises its theories and its plans."""

import dataclasses
import math
import random
from collections.abc import Callable, Mapping
from typing import Any, Self

import gymnasium
import numpy as np

from picosla.agents.planner.agenda import Agenda
from picosla.agents.planner.attributes import Bools, Floats
from picosla.agents.planner.bias import LearningCurve, hyperbolic
from picosla.agents.planner.bins import binned_steps, bins_of, fit_edges
from picosla.agents.planner.experience import Experience
from picosla.agents.planner.goals import Goal
from picosla.agents.planner.history import History
from picosla.agents.planner.memory import Memory
from picosla.agents.planner.model import State
from picosla.agents.planner.options import Options, Uniformities, beliefs_in
from picosla.agents.planner.plans import Plans
from picosla.agents.planner.stepping import Stepper
from picosla.agents.planner.tabulating import tabulated
from picosla.agents.planner.theory import Theory
from picosla.agents.policy import stored_policy
from picosla.agents.saving import reading_json, write_json
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers import units

Progress = Callable[[int], object] | None


class Planner:
    """Learns and acts in an environment with discrete actions. See docs/planner.md.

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
        self._chance = random.Random(None if seed is None else units.whole("seed", seed, 0))
        self._stepper = Stepper(env, self.options.goal, self._chance.getrandbits(31))
        self.senses = senses = self._stepper.senses
        self.steps = self._revised_at = 0
        self._agenda = Agenda(senses, self.options, beliefs_in(uniformities or {}, senses.features), learning_curve)
        self._memory = Memory(2 * len(senses.features) + 3, self.options.memory, self._chance.getrandbits(31))
        self._recent: list[tuple[float, ...]] = []
        self._plans: Plans | None = None
        # The steps so far as they were observed, for as long as their bins may be cut again.
        self._unbinned: Floats | None = self._memory.rows if senses.edges else None

    @property
    def goals(self) -> dict[str, Goal]:
        return self._agenda.goals

    @property
    def theories(self) -> dict[str, Theory]:
        return {name: goal.theory for name, goal in self.goals.items()}

    def learn(self, steps: int, *, progress: Progress = None) -> History:
        """Explore for this many steps. It continues the last call's episode, so do not step the environment between."""
        history, stepper, masks = History(self.steps), self._stepper, self._agenda.masks
        for _ in range(units.whole("steps", steps, 0)):
            observed, mask = stepper.observe()
            before = bins_of(self.senses, observed)
            if mask is not None and len(masks) < self.options.memory:
                masks[before] = masks.get(before, mask) | mask
            action = self._explore(before, mask)
            history.add(step := stepper.step(action))
            self.steps += 1
            if step.faithful:
                self._recent.append((*observed, action, *step.after, step.ended, step.utility))
            if self.steps - self._revised_at >= min(max(40, 0.4 * self._revised_at), 20_000):
                self._update(revise=True)
            elif len(self._recent) >= min(max(20, 0.04 * self.steps), 2000):
                self._update(revise=False)
            if progress:
                progress(1)
        # The rules' counts then cover every step, unless this call was a small part of a long life.
        stale = self.steps > self._revised_at and max(steps, self.steps - self._revised_at) > 0.02 * self.steps
        if stale or self._recent:
            self._update(revise=stale)
        return history

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> int:
        """The action of most expected utility. It obeys the `action_mask` in `info`, or else those that it has met."""
        return self._stepper.actions[self._exploit(*self._stepper.read(observation, info or {}))]

    def expected_utilities(self, observation: Any) -> Floats:
        """The expected utility of each action, as the search finds it."""
        features, _ = self._stepper.read(observation, {})
        return self._plans.expected(bins_of(self.senses, features)) if self._plans else np.zeros(self.senses.actions)

    def evaluate(
        self,
        episodes: int,
        *,
        env: gymnasium.Env[Any, Any] | None = None,
        most_steps: float = math.inf,
        progress: Progress = None,
    ) -> History:
        """Act as well as it can, without learning. No episode is begun after `most_steps`."""
        episodes, history = units.whole("episodes", episodes, 0), History()
        stepper = self._stepper if env is None else Stepper(env, self.options.goal, self._chance.getrandbits(31))
        stepper.abandon_episode()
        rows: list[tuple[float, ...]] = []
        while len(history.returns) < episodes:
            observed, mask = stepper.observe()
            history.add(step := stepper.step(action := self._exploit(observed, mask)))
            if step.faithful and len(rows) < self.options.memory:
                rows.append((*observed, action, *step.after, step.ended, step.utility))
            if progress:
                progress(1)
            if step.episode_return is not None and len(history.utilities) >= most_steps:
                break
        if rows:
            binned = binned_steps(self.senses, np.array(rows, np.float64))
            seen = Experience.from_rows(self.senses.features, binned, np.ones(len(rows), np.intp))
            history.held_out = {name: goal.held_out(seen) for name, goal in self.goals.items()}
        return history

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """The theories, the steps remembered and, if it learned on a board, its policy, as JSON."""
        self._remember()  # in case learning was interrupted
        content = {
            "features": self.senses.features,
            "actions": self.senses.actions,
            "edges": self.senses.edges,
            "options": dataclasses.asdict(self.options),
            "steps": self.steps,
            "goals": [goal.to_json() for goal in self.goals.values()],
            "memory": {
                "share": self._memory.share,
                "steps": self._memory.rows[:, :-1].astype(np.int64).tolist(),
                "utilities": self._memory.rows[:, -1].tolist(),
                "counts": self._memory.counts.tolist(),
            },
            "masks": [[state, np.flatnonzero(~mask).tolist()] for state, mask in self._agenda.masks.items()],
            "policy": stored_policy(
                self._stepper.env, lambda: tabulated(self._stepper, self._plans, self._memory.rows)
            ),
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
            planner._restore(stored)
        return planner

    def _restore(self, stored: Mapping[str, Any]) -> None:
        senses, memory = self.senses, stored["memory"]
        if (tuple(stored["features"]), stored["actions"]) != (senses.features, senses.actions):
            raise InputError(
                f"it was learned with {stored['actions']} actions and the features {', '.join(stored['features'])}"
                f", but here there are {senses.actions} and {', '.join(senses.features)}"
            )
        self.steps = self._revised_at = int(stored["steps"])
        for state, forbidden in stored["masks"]:
            self._agenda.masks[tuple(state)] = ~np.isin(np.arange(senses.actions), forbidden)
        if memory["counts"]:
            rows = np.column_stack([np.array(memory["steps"], np.int64), np.array(memory["utilities"], np.float64)])
            counts, share = np.array(memory["counts"], np.intp), float(memory["share"])
            if not (np.isfinite(rows).all() and 0 < counts.min() <= counts.sum() <= self.steps and 0 < share <= 1):
                raise InputError("its memory is damaged")
            edges = {name: tuple(sorted(each)) for name, each in stored.get("edges", {}).items()}
            if edges.keys() != senses.edges.keys():
                raise InputError("the features that were continuous when it was learned are not the same here")
            senses.edges.update(edges)
            self._unbinned = None
            self._memory.add(rows, counts)
            self._memory.share *= share
            self._agenda.goals = {goal.name: goal for goal in map(Goal.from_json, stored["goals"])}
            self._update(revise=False)

    def _explore(self, features: State, mask: Bools | None) -> int:
        plans = self._plans
        if plans is None or self._chance.random() < self.options.explore:
            action = self._choose(np.zeros(self.senses.actions), mask)
        else:
            action = self._choose(plans.hoped(features), mask)
        if plans:
            plans.count_try(features, action)
        return action

    def _exploit(self, observed: tuple[Any, ...], mask: Bools | None) -> int:
        features = bins_of(self.senses, observed)
        if self._plans is None:
            return self._choose(np.zeros(self.senses.actions), mask)
        if mask is None and self._agenda.masks:
            mask = self._plans.model.allowed(features)
        return self._choose(self._plans.expected(features), mask)

    def _choose(self, expected: Floats, mask: Bools | None) -> int:
        if mask is not None:
            expected = np.where(mask, expected, -np.inf)
        return int(self._chance.choice(np.flatnonzero(expected == expected.max()).tolist()))

    def _remember(self) -> None:
        recent, self._recent = self._recent, []
        if recent:
            rows = np.array(recent, np.float64)
            self._memory.add(binned_steps(self.senses, rows))
            if self._unbinned is not None:
                self._unbinned = np.vstack([self._unbinned, rows]) if self.steps <= self.options.memory else None

    def _update(self, *, revise: bool) -> None:
        self._remember()
        if revise:
            self._revised_at = self.steps
            self._stepper.rest()
        if len(self._memory.counts):
            if self._unbinned is not None and (revise or not self.goals):
                fit_edges(self.senses, self._unbinned, self.options.bins)
                memory = Memory(self._unbinned.shape[1], self.options.memory, self.steps)
                memory.add(binned_steps(self.senses, self._unbinned))
                self._memory = memory
            seen = Experience.from_rows(self.senses.features, self._memory.rows, self._memory.counts)
            if revise or not self.goals:
                self._agenda.revise(seen, self.steps)
            self._plans = Plans(self._agenda.model(seen), self.options, seen.utilities)
