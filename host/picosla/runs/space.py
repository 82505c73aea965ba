"""The settings that a run chooses among: its axes, with their names, values and units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.readers import units
from picosla.tables import AXIS_NAMES, MAX_ACTIONS, AxisLabel, Table, format_grid
from picosla_fw.axes import MOST_AXES, MOST_VALUES, Axis, Even, action_of, named, setting_of
from picosla_fw.make_axes import make_axes

MOST_LISTED_VALUES = 1200  # on a board, of all the unevenly spaced axes together
COLUMN_NAMES = (
    "iteration",
    "action",
    "penalty",
    "reading",
    "bank",
    "table_penalty",
    "time",
    "state",
    "within_limits",
    "valid",
)
_SHORT_LIST = 64


@dataclass(frozen=True)
class Space:
    """A setting is one value on each axis. Its action is its number, with the last axis varying fastest."""

    axes: tuple[Axis, ...]
    ordered: bool = True  # False if the actions have no neighbours. There is then one axis, called "action"
    by_name: bool = False  # the user named the axes, so `apply` takes keywords and not an action

    @classmethod
    def of_actions(cls, actions: int) -> "Space":
        return cls((Axis("action", range(actions)),), ordered=False)

    @classmethod
    def of_grid(cls, grid: str | Sequence[int]) -> "Space":
        given = units.grid_sizes(grid) if isinstance(grid, str) else grid
        sizes = [units.whole("each size of a grid", size, 1, MOST_VALUES) for size in given]
        if len(sizes) > MOST_AXES or math.prod(sizes) < 2:
            raise InputError(f"a grid has 1 to {MOST_AXES} axes and 2 or more actions, not {format_grid(sizes)}")
        return cls(tuple(Axis(name, range(size)) for name, size in zip(_names(len(sizes)), sizes, strict=True)))

    @classmethod
    def of_named(cls, values: Any, **by_axis: Any) -> "Space":
        """The arguments are those of `picosla_fw.make_axes.make_axes`."""
        try:
            axes = make_axes(values, **by_axis)
        except ValueError as error:
            raise InputError(str(error)) from None
        for axis in axes:
            if axis.name.lower() in COLUMN_NAMES and (axis.name, len(axes)) != ("action", 1):
                raise InputError(f"an axis cannot be called {axis.name}, since an export has a column of that name")
            if isinstance(axis.values, list):
                axis.values = compact(np.array(axis.values))
        return cls(tuple(axes), by_name=True)

    @classmethod
    def of_table(cls, table: Table) -> "Space":
        """Axes have the table's coordinates where those rise and a board could hold them, and otherwise indices."""
        if table.axes is None:
            return cls.of_actions(table.actions)
        most = MOST_LISTED_VALUES // len(table.axes)
        return cls(tuple(_table_axis(label, axis, most) for label, axis in zip(table.labels, table.axes, strict=True)))

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def actions(self) -> int:
        return math.prod(self.sizes)

    @property
    def is_small(self) -> bool:
        """Whether there may be an entry for each action, in a kernel scheme, a prior or a plot."""
        return self.actions <= MAX_ACTIONS

    def action_at(self, key: str) -> int | None:
        """The action of each axis's `start`, or of its `safe`, with the other or the first value in default."""
        if all(getattr(axis, key) is None for axis in self.axes):
            return None
        choices = [(getattr(axis, key), axis.start, axis.safe, 0) for axis in self.axes]
        return action_of(self.axes, [next(index for index in each if index is not None) for each in choices])

    def setting(self, action: int | None) -> dict[str, float] | None:
        return None if action is None else named(self.axes, setting_of(self.axes, action))

    def actions_of(self, indices: NDArray[Any]) -> NDArray[Any]:
        """From one row of indices for each setting. Past 2⁶³ settings, the actions are Python's own integers."""
        actions = np.zeros(len(indices), np.int32 if self.is_small else np.int64 if self.actions < 1 << 63 else object)
        for size, column in zip(self.sizes, indices.T, strict=True):
            actions = actions * size + column.astype(actions.dtype)
        return actions

    def to_json(self) -> dict[str, Any]:
        return {"axes": [axis.to_json() for axis in self.axes], "ordered": self.ordered, "by_name": self.by_name}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Space":
        return cls(tuple(map(Axis.from_json, stored["axes"])), stored["ordered"], stored["by_name"])


def values_of(axis: Axis) -> NDArray[Any]:
    values = axis.values
    return values.first + values.step * np.arange(axis.size) if isinstance(values, Even) else np.array(values)


def compact(values: NDArray[Any]) -> Even | list[float]:
    """Many evenly spaced values need no list. A short list is kept, so that 0.3 does not become 0.1 × 3."""
    listed = values.tolist()
    if len(listed) > _SHORT_LIST:
        span, steps = listed[-1] - listed[0], len(listed) - 1
        step = span // steps if isinstance(span, int) else span / steps
        if np.allclose(np.diff(values), step, rtol=1e-9, atol=0):
            return Even(listed[0], step, len(listed))
    return listed


def _table_axis(label: AxisLabel, values: NDArray[Any], most_listed: int) -> Axis:
    name = label.name + "_axis" * (label.name.lower() in COLUMN_NAMES)
    whole = np.all(values % 1 == 0) and np.abs(values).max() < 1e18
    coordinates = compact(values.astype(np.int64) if whole else values)
    usable = np.all(np.diff(values) > 0) and (isinstance(coordinates, Even) or len(values) <= most_listed)
    if not usable:
        return Axis(name, range(len(values)), unit="index" if label.unit else "", relays=label.relays)
    return Axis(name, coordinates, unit=label.unit, log=label.log, relays=label.relays)


def _names(count: int) -> Sequence[str]:
    return AXIS_NAMES[:count] if count <= len(AXIS_NAMES) else [f"x{number}" for number in range(1, count + 1)]
