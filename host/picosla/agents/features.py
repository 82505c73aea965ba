"""An observation as a tuple of named numbers."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from picosla.errors import InputError

MOST_FEATURES = 256

Reader = Callable[[Any], tuple[Any, ...]]

_ARRAYS = spaces.Box | spaces.MultiBinary | spaces.MultiDiscrete


class Features(NamedTuple):
    names: tuple[str, ...]
    read: Reader  # gives a whole number for each name, or a float for a continuous one
    continuous: tuple[bool, ...]


def features_of(env: gymnasium.Env[Any, Any]) -> Features:
    """The names are the environment's `observed`, as `BoardEnv` has, or a Dict's keys, or `state`, `state_0` …"""
    parts = list(_parts(env.observation_space, ""))
    given = getattr(env.unwrapped, "observed", None) or ()
    names = tuple(given) if len(given) == len(parts) else tuple(name for name, _ in parts)
    return Features(names, _reader(env.observation_space), tuple(not whole for _, whole in parts))


def _parts(space: spaces.Space[Any], name: str) -> Iterator[tuple[str, bool]]:
    """Each number's name, and whether it is whole."""
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _parts(part, f"{name}_{key}" if name else str(key))
        return
    name = name or "state"
    if isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from _parts(part, f"{name}_{index}")
        return
    if not isinstance(space, spaces.Discrete | _ARRAYS):
        raise InputError(f"the agents cannot read a {type(space).__name__}; wrap the environment to return numbers")
    if (count := math.prod(space.shape or ())) > MOST_FEATURES:
        raise InputError(f"an observation of shape {space.shape} is over the limit of {MOST_FEATURES} features")
    for index in range(count):
        yield f"{name}_{index}" if count > 1 else name, _is_whole(space)


def _is_whole(space: spaces.Space[Any]) -> bool:
    return np.dtype(space.dtype).kind != "f"


def _reader(space: spaces.Space[Any]) -> Reader:
    if isinstance(space, spaces.Discrete):
        return lambda observation: (int(observation),)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: dict[Any, Any] = dict(
            space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        )
        if len(parts) > 1 and all(isinstance(part, spaces.Discrete) for part in parts.values()):  # usual, and quick
            pick = operator.itemgetter(*parts)
            return lambda observation: tuple(map(int, pick(observation)))
        readers = [(key, _reader(part)) for key, part in parts.items()]
        return lambda observation: tuple(value for key, read in readers for value in read(observation[key]))
    kind = np.int64 if _is_whole(space) else np.float64
    return lambda observation: tuple(np.asarray(observation, kind).ravel().tolist())
