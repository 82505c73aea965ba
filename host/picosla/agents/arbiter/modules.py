"""A module: one goal, with its own view of the world and its own units."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any, Self

import numpy as np

from picosla.agents.arbiter.memory import Array
from picosla.agents.arbiter.states import Tiles
from picosla.agents.saving import reading_arrays, write_arrays
from picosla.errors import InputError
from picosla.files import PathLike

Info = dict[str, Any]
Reward = Callable[[Any, Info], Any]
Condition = Callable[[Any], Any]

GAUGES = ("unit", "centre", "spread", "usual", "age")
KNOWN_TABLES = ("values", "visits", "reversals", "novelty")


@dataclass(frozen=True)
class Knowledge:
    """What a module has learned. Each table has a row for each state; the values are less `offset`."""

    states: list[str]
    tables: dict[str, Array]
    gauges: dict[str, float]
    offset: float
    episodic: bool
    tiles: Tiles | None

    @property
    def actions(self) -> int:
        return self.tables["values"].shape[1]

    def header(self) -> dict[str, Any]:
        tiles = self.tiles and asdict(self.tiles)
        return {
            "states": self.states,
            "gauges": self.gauges,
            "offset": self.offset,
            "episodic": self.episodic,
            "tiles": tiles,
        }

    @classmethod
    def read(cls, header: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str = "") -> Self:
        states, tables = list(map(str, header["states"])), {name: arrays[prefix + name] for name in KNOWN_TABLES}
        gauges = {name: float(header["gauges"][name]) for name in GAUGES}
        whole = {table.shape for table in tables.values()} == {(len(set(states)), tables["values"].shape[1])}
        if not whole or not np.isfinite([*gauges.values(), header["offset"]]).all() or gauges["age"] < 0:
            raise ValueError("its tables do not match its states")
        return cls(
            states,
            tables,
            gauges,
            header["offset"],
            bool(header["episodic"]),
            header["tiles"] and Tiles(**header["tiles"]),
        )


@dataclass(frozen=True, eq=False)
class Module:
    """`state(obs)` is what matters to this goal, and `reward(obs, info)` how well a step served it.

    It votes only `when(obs)`, and counts no reward after it has succeeded, which `until(obs)` says. An agent never
    changes a module: `agent.module(name)` gives one that carries what was learned.
    """

    name: str
    state: Callable[[Any], Any]
    reward: Reward
    _: KW_ONLY
    tiles: Tiles | None = None
    when: Condition | None = None
    until: Condition | None = None
    frozen: bool = False
    knowledge: Knowledge | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_functions(self.name, "obs", state=self.state)
        check_functions(self.name, "obs, info", reward=self.reward)
        check_functions(self.name, "obs", optional=True, when=self.when, until=self.until)
        if not isinstance(self.tiles, Tiles | None):
            raise InputError(f"the tiles of {self.name} must be like Tiles(width=0.5), not {self.tiles!r}")
        if self.knowledge and self.tiles not in (None, self.knowledge.tiles):
            raise InputError(f"{self.name} was trained with other tiles; leave tiles out to keep those")
        if self.frozen and not self.knowledge:
            raise InputError(f"{self.name} is frozen but has learned nothing; load a saved module")

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write what it has learned to an .npz. Its functions are not stored."""
        if not self.knowledge:
            raise InputError(f"this module has learned nothing; save agent.module({self.name!r}) after learning")
        write_arrays(path, "module", {"name": self.name, **self.knowledge.header()}, self.knowledge.tables, force=force)

    @classmethod
    def load(
        cls, path: PathLike, *, state: Callable[[Any], Any], reward: Reward, name: str | None = None, **options: Any
    ) -> Self:
        """A saved module. `state` must give the states, and `reward` the units, that it was trained with."""
        with reading_arrays(path, "module") as (header, arrays):
            name, knowledge = name or header["name"], Knowledge.read(header, arrays)
        return cls(name, state, reward, knowledge=knowledge, **options)


def check_functions(owner: str, arguments: str, *, optional: bool = False, **functions: Any) -> None:
    if not isinstance(owner, str) or not owner:
        raise InputError(f"a name must be text, not {owner!r}")
    for role, function in functions.items():
        if not callable(function) and not (optional and function is None):
            raise InputError(
                f"the {role} of {owner} must be a function, like lambda {arguments}: ..., not {function!r}"
            )
