"""Names for the numbers that a step of an environment gives, and users' formulas of those names."""

import functools
import numbers
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete

from picosla.agents.environments import LARGEST_REWARD
from picosla.agents.features import features_of
from picosla.errors import InputError
from picosla.tables.formula import Formula

Named = dict[str, Any]

_NUMBERS = (int, float, np.bool_, numbers.Real)
_REMEMBERED = 4096  # results of each formula


class Namer:
    """The observation's parts, the numbers in `info`, `reward` (and `reward_0` … of a vector), `action`, `last_action`.

    A board's input is both in `info`, in volts, and in the observation, as a bin. Its name then gives the volts, and
    `observed[name]` is the key of the bin. A number that a step does not give is 0.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        features = features_of(env)
        self._parts, self._read = list(map(_word, features.names)), features.read
        parts = env.observation_space.spaces if isinstance(env.observation_space, Dict) else {}
        self._whole_keys = [key for key, part in parts.items() if isinstance(part, Discrete)]
        self._told: dict[str, Any] = {}
        self._shares: list[str] = []
        self._action = 0
        declared = getattr(env.unwrapped, "numbers_in_info", None)
        self.complete = declared is not None  # otherwise only stepping shows what is in `info`
        self.meet(dict.fromkeys(declared or (), 0))

    def meet(self, info: Mapping[str, Any], reward: Any = 0.0) -> None:
        """Add the names that this step has."""
        self._told |= {_word(key): key for key, value in info.items() if isinstance(value, _NUMBERS)}
        self._told.pop("reward", None)
        if np.ndim(reward):
            self._shares = [f"reward_{at}" for at in range(np.size(reward))]
        self.observed = {name: f"observed {name}" if name in (*self._told, "reward") else name for name in self._parts}
        self._keys = [self.observed[name] for name in self._parts]
        self._ready_named = self._keys == self._whole_keys  # if so, the observation is copied as it is
        self._blank: Named = dict.fromkeys([*self._parts, *self._told, "reward", *self._shares], 0)
        self.names = list(self._blank | {"action": 0, "last_action": 0})

    def start_episode(self) -> None:
        self._action = 0

    def name(self, observation: Any, info: Mapping[str, Any], action: int = 0, reward: Any = 0.0) -> Named:
        named = self._blank.copy()
        named["action"], named["last_action"], self._action = action, self._action, action
        if self._shares:
            shares = np.ravel(reward).tolist()
            named.update(zip(self._shares, shares, strict=False))
            reward = sum(shares)
        named["reward"] = float(reward)
        named.update(observation if self._ready_named else zip(self._keys, self._read(observation), strict=False))
        for name, key in self._told.items():
            if key in info:
                named[name] = info[key]
        return named

    def formula(self, text: str, owner: str) -> Callable[..., float]:
        """A function of what `name` returns, which ignores a second argument. Its errors begin with `owner`."""
        try:
            formula = Formula(text, self.names, logic=True)
        except InputError as error:
            raise InputError(f"{owner} cannot be used: {error}") from None
        used = sorted(formula.used)
        pick = operator.itemgetter(*used) if used else lambda named: ()

        @functools.lru_cache(_REMEMBERED)
        def value(picked: Any) -> float:
            variables = dict(zip(used, map(float, [picked] if len(used) == 1 else picked), strict=True))
            result = float(formula(variables))
            if not abs(result) < LARGEST_REWARD:
                where = ", ".join(f"{name} = {number:g}" for name, number in variables.items()) or "it is constant"
                raise InputError(f"{owner} is {result:g} where {where}; guard it with where(test, a, b)")
            return result

        if not used:
            value(())
        return lambda named, info=None: value(pick(named))


class NamedEnv(gymnasium.Wrapper[Named, Any, Any, Any]):
    """Its observation is every number that a formula may use. A simulated environment is first tried at random."""

    def __init__(self, env: gymnasium.Env[Any, Any], *, trial_steps: int = 100) -> None:
        super().__init__(env)
        self.namer = Namer(env)
        env.action_space.seed(0)
        over = True
        for step in range(0 if self.namer.complete else trial_steps):
            if over:
                self.namer.meet(env.reset(seed=step)[1])
            _, reward, terminated, truncated, info = env.step(env.action_space.sample())
            self.namer.meet(info, reward)
            over = terminated or truncated

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Named, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.namer.start_episode()
        return self.namer.name(observation, info), info

    def step(self, action: Any) -> tuple[Named, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self.namer.name(observation, info, action, reward), reward, terminated, truncated, info


def _word(key: Any) -> str:
    return re.sub(r"\W", "_", str(key).lower())
