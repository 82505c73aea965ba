"""An environment as the planner sees it: features in, a utility out, and one episode after another."""

import math
import numbers
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from simpleeval import NameNotDefined

from picosla.agents.environments import Features
from picosla.agents.planner.attributes import MOST_VALUES, Bools
from picosla.agents.planner.experience import ACTION, ENDED, UTILITY, Senses
from picosla.errors import InputError
from picosla.tables.formula import Formula

ENDLESS_EPISODE_STEPS = 1000  # where an episode is cut, if the environment sets no limit


class Step(NamedTuple):
    after: tuple[int, ...]
    utility: float
    ended: bool
    faithful: bool  # false if the board had parked meanwhile, so that the step did not start where it seemed to
    episode_return: float | None  # on an episode's last step


@dataclass
class History:
    """The utility of each step, and the return of each episode that finished."""

    utilities: "array[float]" = field(default_factory=lambda: array("d"))
    returns: list[float] = field(default_factory=list)
    finishes: list[int] = field(default_factory=list)  # the number of steps when each did

    def add(self, step: Step) -> None:
        self.utilities.append(step.utility)
        if step.episode_return is not None:
            self.returns.append(step.episode_return)
            self.finishes.append(len(self.utilities))

    @property
    def mean_return(self) -> float | None:
        return float(np.mean(self.returns)) if self.returns else None

    @property
    def mean_utility(self) -> float | None:
        return float(np.mean(self.utilities)) if self.utilities else None


class Stepper:
    _over: bool

    def __init__(self, env: gymnasium.Env[Any, Any], goal: str, seed: int) -> None:
        """`goal` is a formula of `reward`, the features, and the numbers in `info`."""
        space, inner = env.action_space, env.unwrapped
        if not isinstance(space, gymnasium.spaces.Discrete) or space.n > MOST_VALUES:
            raise InputError(f"the planner needs a Discrete space of at most {MOST_VALUES:,} actions, not {space}")
        self._env, self._features, self.first_action = env, Features.of(env), int(space.start)
        names = tuple(f"seen_{name}" if name in (ACTION, UTILITY, ENDED) else name for name in self._features.names)
        words = {**getattr(inner, "value_names", {}), ACTION: getattr(inner, "action_names", None)}
        self.senses = Senses(names, int(space.n), {name: each for name, each in words.items() if each})
        limited = getattr(env.spec, "max_episode_steps", None) or getattr(inner, "episode_length", None)
        self._limit = math.inf if limited else ENDLESS_EPISODE_STEPS

        info = self._reset(seed)
        parts = np.zeros(getattr(getattr(inner, "reward_space", None), "shape", ()))
        self._formula = None if goal == "reward" else Formula(goal, self._variables(parts, info))

    def read(self, observation: Any, info: Mapping[str, Any]) -> tuple[tuple[int, ...], Bools | None]:
        """The features, and the actions allowed if the environment says."""
        mask = np.asarray(info["action_mask"]) != 0 if "action_mask" in info else None
        return self._features(observation), mask if mask is not None and mask.any() else None

    def observe(self) -> tuple[tuple[int, ...], Bools | None]:
        """Begins a new episode if the last one is over."""
        if self._over:
            self._reset(None)
        return self._now

    def abandon_episode(self) -> None:
        self._over = self._over or self._steps > 0

    def step(self, action: int) -> Step:
        observation, reward, terminated, truncated, info = self._env.step(self.first_action + action)
        self._now = self.read(observation, info)
        try:
            utility = float(self._formula(self._variables(reward, info)) if self._formula else np.asarray(reward).sum())
        except NameNotDefined as error:
            raise InputError(f"the goal uses {error.name}, which a step did not return") from None
        if not math.isfinite(utility):
            raise InputError(f"the goal's value is {utility} at {self._features.named(observation)}")
        utility = float(f"{utility:.7g}")  # so that rounding errors do not make one utility several
        self._steps += 1
        self._return += utility
        self._over = bool(terminated or truncated or self._steps >= self._limit)
        faithful = not info.get("parked")
        return Step(self._now[0], utility, bool(terminated), faithful, self._return if self._over else None)

    def _reset(self, seed: int | None) -> Mapping[str, Any]:
        observation, info = self._env.reset(seed=seed)
        self._now, self._steps, self._return, self._over = self.read(observation, info), 0, 0.0, False
        return info

    def _variables(self, reward: Any, info: Mapping[str, Any]) -> dict[str, float]:
        """As in a board's own reward formula, an input's name means its value before binning."""
        variables: dict[str, Any] = dict(zip(self._features.names, self._now[0], strict=True))
        variables |= {name: value for name, value in info.items() if isinstance(value, numbers.Real)}
        variables["reward"] = np.sum(reward)
        if np.ndim(reward):
            variables |= {f"reward_{at}": part for at, part in enumerate(reward)}
        return {str(name).lower(): float(value) for name, value in variables.items()}
