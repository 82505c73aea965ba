"""An environment whose observation is every number that a formula may use, by name."""

import numbers
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np

from picosla.agents.environments import MOST_FEATURES, Features
from picosla.env import BoardEnv
from picosla.errors import InputError

_TRIAL_STEPS = 100
_NUMBERS = (int, float, np.bool_, numbers.Real)


class Named(gymnasium.Wrapper[dict[str, Any], Any, Any, Any]):
    """The observation's parts, the numbers in `info`, `reward` (and `reward_0` … of a vector), `action`, `last_action`.

    Where `info` has the name of an observed part, as a board's input in volts does, the name gives the former and
    `observed[name]` is the key of the latter. A number that a step does not give is 0.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        parts, self._read = _parts(env)
        self.observed = {_word(part): f"observed {_word(part)}" for part in parts}
        self._rewards: list[str] = []
        board = env.unwrapped
        if isinstance(board, BoardEnv):  # a plant is never driven to find out
            self._told = {_word(key): key for key in (*board.signals, "excluded", "parked")}
        else:
            self._try_out()
        self.names = list(
            dict.fromkeys([*self.observed, *self._told, "reward", *self._rewards, "action", "last_action"])
        )
        self._keys = [*self.observed, *self.observed.values()]
        self._blank, self._action = dict.fromkeys(self.names, 0), 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._action = 0
        return self._name(obs, info, 0, 0.0), info

    def step(self, action: Any) -> tuple[dict[str, Any], Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._name(obs, info, action, reward), reward, terminated, truncated, info

    def _name(self, obs: Any, info: Mapping[str, Any], action: int, reward: Any) -> dict[str, Any]:
        named = self._blank.copy()
        named["action"], named["last_action"], self._action = action, self._action, action
        if self._rewards:
            shares = np.ravel(reward).tolist()
            named.update(zip(self._rewards, shares, strict=False))
            reward = sum(shares)
        named["reward"] = reward
        named.update(zip(self._keys, self._read(obs) * 2, strict=True))
        for name, key in self._told.items():
            if key in info:
                named[name] = info[key]
        return named

    def _try_out(self) -> None:
        """Only stepping a Gymnasium environment shows what is in its `info`."""
        self._told = {}
        for reward, info in _trial(self.env):
            self._told |= {_word(key): key for key, value in info.items() if isinstance(value, _NUMBERS)}
            self._rewards = [f"reward_{at}" for at in range(np.size(reward) if np.ndim(reward) else 0)]


def _trial(env: gymnasium.Env[Any, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(_TRIAL_STEPS):
        _, reward, terminated, truncated, info = env.step(env.action_space.sample())
        yield reward, info
        if terminated or truncated:
            env.reset()


def _parts(env: gymnasium.Env[Any, Any]) -> tuple[tuple[str, ...], Callable[[Any], tuple[Any, ...]]]:
    space = env.observation_space
    if not (isinstance(space, gymnasium.spaces.Box) and np.dtype(space.dtype).kind == "f"):
        features = Features.of(env)
        return features.names, features
    if space.low.size > MOST_FEATURES:
        raise InputError(f"an observation of shape {space.shape} is over the limit of {MOST_FEATURES} features")
    numbered = tuple(f"state_{at}" for at in range(space.low.size)) if space.low.size > 1 else ("state",)
    return getattr(env.unwrapped, "observed", numbered), lambda obs: tuple(np.ravel(obs).tolist())


def _word(key: Any) -> str:
    return re.sub(r"\W", "_", str(key).lower())
