"""Opening an environment by name, and seeing its observations as named nominal features."""

import difflib
import importlib
import importlib.util
import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium import spaces

from picosla.errors import InputError, MissingExtraError, PicoslaError
from picosla.files import PathLike

MOST_FEATURES = 256


class World(NamedTuple):
    id: str
    entry_point: str
    on_board: bool = False  # whether it takes a port


WORLDS = {
    "ralph": World("picosla/Ralph-v0", "picosla.agents.planner.ralph:RalphWorld"),
    "heater": World("picosla/Heater-v0", "picosla.agents.heater:heater_world", on_board=True),
    "bunny": World("picosla/Bunny-v0", "picosla.agents.arbiter.worlds:BunnyWorld"),
    "food-and-predator": World("picosla/FoodAndPredator-v0", "picosla.agents.arbiter.worlds:FoodAndPredator"),
}
for _world in WORLDS.values():
    gymnasium.register(_world.id, _world.entry_point, disable_env_checker=True)


def open_environment(name_or_toml: PathLike, *, port: str | None = None, **options: Any) -> gymnasium.Env[Any, Any]:
    """A built-in world, a Gymnasium or MO-Gymnasium id, or a `BoardEnv` TOML file. Its actions are `Discrete`.

    An id may be in any letter case, and without its version. `options` go to the environment. `port` is for
    those behind a board; by default a world uses the emulator, and a file the port that it names.
    """
    name = os.fspath(name_or_toml)
    if port is not None:
        options["port"] = port
    if name.lower().endswith(".toml"):
        from picosla.env import BoardEnv

        return BoardEnv.from_toml(name, **options)
    known = _registered_id(name)
    if port is not None and not any(world.on_board and world.id == known for world in WORLDS.values()):
        raise InputError(f"{name} does not run on a board, so it takes no port")
    try:
        with warnings.catch_warnings(action="ignore"):  # of casts inside the environment, which no user can mend
            env = gymnasium.make(known, disable_env_checker=True, **options)
    except PicoslaError:
        raise
    except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError, AssertionError) as error:
        raise InputError(f"cannot open {name}{f' with {options}' if options else ''}: {error}") from None
    if not isinstance(env.action_space, spaces.Discrete):
        env.close()
        raise InputError(f"the actions of {name} are {env.action_space}; the agents need a Discrete action space")
    return env


def _registered_id(name: str) -> str:
    """Only an id that is in the registry reaches `gymnasium.make`, which would import the module in `module:Id`."""
    wanted = name.strip().lower()
    if wanted in WORLDS:
        return WORLDS[wanted].id
    if ":" in name:
        raise InputError(f"{name!r} names a module to import, which is never done; open it in Python and pass it in")
    has_mo = importlib.util.find_spec("mo_gymnasium") is not None
    if wanted not in _spellings() and has_mo:
        importlib.import_module("mo_gymnasium")  # which registers its ids
    spellings = _spellings()
    if wanted in spellings:
        return spellings[wanted]
    near = difflib.get_close_matches(wanted, [*WORLDS, *spellings], 1, cutoff=0.8)
    problem = f"there is no environment {name!r}"
    if near:
        raise InputError(f"{problem}; did you mean {spellings.get(near[0], near[0])}?")
    problem += f". Name one of {', '.join(WORLDS)}, a Gymnasium id like FrozenLake-v1, or a .toml file"
    if has_mo:
        raise InputError(problem)
    raise MissingExtraError(f"{problem}. An MO-Gymnasium id", "mo")


def _spellings() -> dict[str, str]:
    specs = sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
    newest = {spec.id.removesuffix(f"-v{spec.version}").lower(): spec.id for spec in specs}
    return newest | {spec.id.lower(): spec.id for spec in specs}


class Features:
    """Turns an observation into a tuple of whole numbers: feature i lies in `ranges[i]`, and is called `names[i]`.

    A Dict's keys name its features. Others are `state`, or `state_0`, `state_1` and so on.
    """

    def __init__(self, space: spaces.Space[Any], names: Sequence[str] | None = None) -> None:
        found = list(_features(space, ""))
        self.ranges = tuple(values for _, values in found)
        self.names = tuple(names if names and len(names) == len(found) else (name for name, _ in found))
        self._read = _reader(space)

    @classmethod
    def of(cls, env: gymnasium.Env[Any, Any]) -> Self:
        """With the names in the environment's `observed`, if it has that, as `BoardEnv` does."""
        return cls(env.observation_space, getattr(env.unwrapped, "observed", None))

    def __call__(self, observation: Any) -> tuple[int, ...]:
        return self._read(observation)

    def named(self, observation: Any) -> dict[str, int]:
        return dict(zip(self.names, self._read(observation), strict=True))


def _features(space: spaces.Space[Any], name: str) -> Iterator[tuple[str, range]]:
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _features(part, f"{name}_{key}" if name else str(key))
        return
    name = name or "state"
    if isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from _features(part, f"{name}_{index}")
        return
    lows, highs = _bounds(space)
    for index, (low, high) in enumerate(zip(lows, highs, strict=True)):
        yield f"{name}_{index}" if len(lows) > 1 else name, range(int(low), int(high) + 1)


def _bounds(space: spaces.Space[Any]) -> tuple[Any, Any]:
    if math.prod(space.shape or ()) > MOST_FEATURES:
        raise InputError(f"an observation of shape {space.shape} is over the limit of {MOST_FEATURES} features")
    if isinstance(space, spaces.Discrete):
        return [space.start], [space.start + space.n - 1]
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel(), (space.start + space.nvec - 1).ravel()
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape).ravel(), np.ones(space.shape).ravel()
    if isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "iub":
        return space.low.ravel(), space.high.ravel()
    raise InputError(
        f"the observations are not discrete (a {type(space).__name__} of {space.dtype}); "
        "give a board's analog inputs `bins`, or wrap the environment so that it returns whole numbers"
    )


def _reader(space: spaces.Space[Any]) -> Callable[[Any], tuple[int, ...]]:
    if isinstance(space, spaces.Discrete):
        return lambda observation: (int(observation),)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        readers = [(key, _reader(part)) for key, part in parts]
        return lambda observation: tuple(value for key, read in readers for value in read(observation[key]))
    return lambda observation: tuple(np.asarray(observation, np.int64).ravel().tolist())
