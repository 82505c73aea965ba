"""An environment as the planner sees it: features in, a utility out, and one episode after another."""

import math
from collections.abc import Callable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from picosla.agents.environments import actions_of
from picosla.agents.features import features_of
from picosla.agents.monitor import Monitor
from picosla.agents.naming import Namer
from picosla.agents.planner.attributes import MOST_VALUES, Bools
from picosla.agents.planner.experience import ACTION, ENDED, UTILITY, Senses

ENDLESS_EPISODE_STEPS = 1000  # where an episode is cut, if the environment sets no limit


class Step(NamedTuple):
    after: tuple[Any, ...]  # the features, before any are cut into bins
    utility: float
    ended: bool
    faithful: bool  # false if the board had parked meanwhile, so that the step began in another state
    episode_return: float | None  # on an episode's last step


class Stepper:
    _over: bool

    def __init__(self, env: gymnasium.Env[Any, Any], goal: str, seed: int) -> None:
        """`goal` is a formula of the names of `Namer`. Those of a board are known before it is driven."""
        self.env, self.actions, self._features = env, actions_of(env, most=MOST_VALUES), features_of(env)
        inner = env.unwrapped
        names = tuple(f"seen_{name}" if name in (ACTION, UTILITY, ENDED) else name for name in self._features.names)
        words = {**getattr(inner, "value_names", {}), ACTION: getattr(inner, "action_names", None)}
        edges: dict[str, tuple[float, ...]] = dict.fromkeys(compress(names, self._features.continuous), (0,))
        self.senses = Senses(names, len(self.actions), {name: each for name, each in words.items() if each}, edges)
        limited = getattr(env.spec, "max_episode_steps", None) or getattr(inner, "episode_length", None)
        self._limit = math.inf if limited else ENDLESS_EPISODE_STEPS

        self._goal, self._namer = goal, Namer(env)
        self._namer.meet(self._reset(seed))
        self._formula: Callable[..., float] | None = None
        if self._namer.complete and inner is (env.env if isinstance(env, Monitor) else env):
            self._formula = self._namer.formula(goal, "the goal")

    def read(self, observation: Any, info: Mapping[str, Any]) -> tuple[tuple[Any, ...], Bools | None]:
        """The features, and the actions allowed if the environment says."""
        mask = np.asarray(info["action_mask"]) != 0 if "action_mask" in info else None
        return self._features.read(observation), mask if mask is not None and mask.any() else None

    def observe(self) -> tuple[tuple[Any, ...], Bools | None]:
        """Begins a new episode if the last one is over."""
        if self._over:
            self._reset(None)
        return self._now

    def abandon_episode(self) -> None:
        self._over = self._over or self._steps > 0

    def rest(self) -> None:
        """Before a pause: a plant in real time is put on its safe action, and a new episode begins afterwards."""
        prober = getattr(self.env.unwrapped, "prober", None)
        if prober and prober.is_live:
            self._reset(None)
            self._over = True

    def step(self, action: int) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(self.actions[action])
        self._now = self.read(observation, info)
        if self._formula is None:
            self._namer.meet(info, reward)
            self._formula = self._namer.formula(self._goal, "the goal")
        utility = self._formula(self._namer.name(observation, info, self.actions[action], reward))
        utility = float(f"{utility:.12g}")  # so that rounding errors do not make one utility several
        self._steps += 1
        self._return += utility
        self._over = bool(terminated or truncated or self._steps >= self._limit)
        faithful = not info.get("parked")
        return Step(self._now[0], utility, bool(terminated), faithful, self._return if self._over else None)

    def _reset(self, seed: int | None) -> Mapping[str, Any]:
        observation, info = self.env.reset(seed=seed)
        self._namer.start_episode()
        self._now, self._steps, self._return, self._over = self.read(observation, info), 0, 0.0, False
        return info
