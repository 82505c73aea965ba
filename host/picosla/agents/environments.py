"""Opening an environment by name, and what every agent asks of one."""

import difflib
import importlib
import importlib.util
import os
import warnings
from typing import Any, NamedTuple

from picosla.extras import require

require(__name__, "agents")

# ruff: noqa: E402
import gymnasium
from gymnasium import spaces

from picosla.errors import InputError, MissingExtraError, PicoslaError
from picosla.files import PathLike

LARGEST_REWARD = 1e30  # below it, sums of squared rewards stay finite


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


def open_environment(
    name_or_toml: PathLike, /, *, port: str | None = None, image: PathLike | None = None, **options: Any
) -> gymnasium.Env[Any, Any]:
    """A built-in world, a Gymnasium or MO-Gymnasium id, or a `BoardEnv` TOML file. Its actions are `Discrete`.

    An id may be in any letter case, and without its version. `options` go to the environment. `port` and `image`
    are for those behind a board; by default a world uses the emulator, and a file the port that it names.
    """
    name = os.fspath(name_or_toml)
    board: dict[str, Any] = {key: value for key, value in (("port", port), ("image", image)) if value is not None}
    if name.lower().endswith(".toml"):
        from picosla.probing.environment import BoardEnv

        return BoardEnv.from_toml(name, **options | board)
    known = _registered_id(name)
    if board and not any(world.on_board and world.id == known for world in WORLDS.values()):
        raise InputError(f"{name} does not run on a board, so it takes no {' or '.join(board)}")
    try:
        with warnings.catch_warnings(action="ignore"):  # about casts inside the environment, which no user can mend
            env = gymnasium.make(known, disable_env_checker=True, **options | board)
    except PicoslaError:
        raise
    except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError, AssertionError) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise InputError(f"cannot open {name}{f' with {options}' if options else ''}: {cause}") from None
    if not isinstance(env.action_space, spaces.Discrete):
        env.close()
        raise InputError(f"the actions of {name} are {env.action_space}; the agents need a Discrete action space")
    return env


def actions_of(env: Any, *, most: int) -> range:
    space = getattr(env, "action_space", None)
    if not isinstance(space, spaces.Discrete) or space.n > most:
        raise InputError(f"this agent needs a Discrete action space of up to {most:,} actions, not {space}")
    return range(space.start, space.start + space.n)


def _registered_id(name: str) -> str:
    """Only registered ids are accepted, because `gymnasium.make` would import the module named in `module:Id`."""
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
