"""A table of penalty probabilities, and the grid that its actions may lie on."""

import base64
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from picosla.errors import InputError
from picosla.labels import printable
from picosla.readers import units
from picosla.tables.axis_labels import AxisLabel
from picosla_fw.protocol import MAX_ACTIONS as MAX_ACTIONS

MAX_BANKS = 256
AXIS_NAMES = ("x", "y", "z")

Floats = NDArray[np.float64]

FORMAT = 2  # of the CSV and JSON forms. It adds the labels of axes, so a table without any is still written as format 1


def parse_grid(text: str) -> tuple[int, ...]:
    """'16x8' is (16, 8)."""
    return check_grid(units.grid_sizes(text))


def format_grid(grid: Sequence[int]) -> str:
    return "x".join(map(str, grid))


def check_grid(grid: str | Sequence[int]) -> tuple[int, ...]:
    """Return the grid as a tuple, or refuse one that is too small or too large for a table."""
    if isinstance(grid, str):
        return parse_grid(grid)
    if not 1 <= len(grid) <= len(AXIS_NAMES):
        raise InputError(f"a grid has 1 to 3 axes, not {len(grid)}")
    sizes = tuple(units.whole("each size of a grid", size, 1, MAX_ACTIONS) for size in grid)
    if not 2 <= math.prod(sizes) <= MAX_ACTIONS:
        raise InputError(
            f"a table has 2 to {MAX_ACTIONS:,} actions; a {format_grid(sizes)} grid has {math.prod(sizes):,}"
        )
    return sizes


@dataclass(frozen=True, eq=False)
class Table:
    """The probability of a penalty for each action, in latch order, in each bank.

    The arrays are read-only copies. A grid given without `axes` has the coordinates 0, 1, 2 …, and one
    without `labels` has axes called x, y and z.
    Tables are equal when their penalties and coordinates are, whatever their names.
    """

    penalties: Floats  # (banks, actions), from 0 to 1
    grid: tuple[int, ...] | None = None  # the last axis varies fastest; None when actions have no order
    axes: tuple[Floats, ...] | None = None
    name: str = "table"
    labels: tuple[AxisLabel, ...] = ()  # one for each axis

    def __post_init__(self) -> None:
        object.__setattr__(self, "penalties", _checked_penalties(self.penalties))
        object.__setattr__(self, "name", printable(self.name))
        if self.grid is None and self.axes is None:
            return
        grid = check_grid([len(axis) for axis in self.axes or ()] if self.grid is None else self.grid)
        if math.prod(grid) != self.actions:
            raise InputError(
                f"{self.name} has {self.actions} actions; a {format_grid(grid)} grid has {math.prod(grid)}"
            )
        axes = tuple(_frozen(axis) for axis in self.axes or [np.arange(size) for size in grid])
        if [axis.shape for axis in axes] != [(size,) for size in grid]:
            raise InputError(f"the axes of {self.name} do not fit the grid {format_grid(grid)}")
        if not all(np.isfinite(axis).all() and len(set(axis.tolist())) == len(axis) for axis in axes):
            raise InputError(f"the coordinates on each axis of {self.name} must be finite and distinct")
        object.__setattr__(self, "grid", grid)
        object.__setattr__(self, "axes", axes)
        object.__setattr__(self, "labels", _checked_labels(self.labels, axes))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and self.grid == other.grid
            and np.array_equal(self.penalties, other.penalties)
            and all(map(np.array_equal, self.axes or (), other.axes or ()))
        )

    def __hash__(self) -> int:
        return hash((self.penalties.shape, self.grid))

    @property
    def actions(self) -> int:
        return int(self.penalties.shape[1])

    @property
    def banks(self) -> int:
        return int(self.penalties.shape[0])

    @property
    def is_labelled(self) -> bool:
        """Whether more is known of the axes than that they are x, y and z."""
        return any(label != AxisLabel(name) for label, name in zip(self.labels, AXIS_NAMES, strict=False))

    @property
    def prom(self) -> NDArray[np.uint8]:
        """The 8-bit values that the board holds: 0 never gives a penalty, and 255 always does."""
        return np.rint(255 * self.penalties).astype(np.uint8)

    @property
    def coordinates(self) -> dict[str, Floats]:
        """Each action's coordinate, under x, y and z whatever the axes are called."""
        meshes = np.meshgrid(*self.axes or (), indexing="ij")
        return {name: mesh.ravel() for name, mesh in zip(AXIS_NAMES, meshes, strict=False)}

    def strided(self, stride: int) -> "Table":
        """Entries 0, stride, 2 stride … of each bank, on a grid if they still form one."""
        if units.whole("the stride", stride, 1, MAX_ACTIONS) == 1:
            return self
        if stride >= self.actions:
            raise InputError(f"a stride of {stride} leaves one of the {self.actions} actions of {self.name}")
        axes = list(self.axes or ())
        step = int(stride)
        while len(axes) > 1 and step > 1 and step % len(axes[-1]) == 0:
            step //= len(axes.pop())
        on_grid = len(axes) == 1 or (len(axes) > 1 and len(axes[-1]) % step == 0)
        if not on_grid:
            return Table(self.penalties[:, ::stride], name=self.name)
        *labels, last = self.labels[: len(axes)]
        # Only a step that is a power of two leaves each bit of the index with a relay of its own.
        labels.append(replace(last, relays=last.relays and step.bit_count() == 1))
        return Table(self.penalties[:, ::stride], None, (*axes[:-1], axes[-1][::step]), self.name, tuple(labels))

    def reflected(self) -> "Table":
        """Add a second bank, which is the first with every axis reversed."""
        if self.banks != 1:
            raise InputError(f"only a table of one bank can be reflected; {self.name} has {self.banks}")
        return replace(self, penalties=np.vstack([self.penalties, self.penalties[:, ::-1]]))

    def to_json(self) -> dict[str, Any]:
        """A lossless form for `json`. Arrays are little-endian float64, compressed by zlib, in base64."""
        labelled = {"version": FORMAT, "labels": list(map(asdict, self.labels))} if self.is_labelled else {}
        return {
            "version": 1,
            "name": self.name,
            "banks": self.banks,
            "actions": self.actions,
            "grid": self.grid and list(self.grid),
            "axes": self.axes and [_pack(axis) for axis in self.axes],
            "penalties": _pack(self.penalties),
            **labelled,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Table":
        try:
            if stored["version"] not in (1, FORMAT):
                raise ValueError(f"its format is version {stored['version']}; upgrade picosla")
            penalties = _unpack(stored["penalties"]).reshape(stored["banks"], stored["actions"])
            axes = stored["axes"] and tuple(_unpack(axis) for axis in stored["axes"])
            labels = tuple(AxisLabel(**label) for label in stored.get("labels", ()))
            return cls(penalties, stored["grid"], axes, str(stored["name"]), labels)
        except (KeyError, TypeError, ValueError, zlib.error) as cause:
            raise InputError(f"cannot read the stored table: {cause}") from None


def _frozen(values: ArrayLike) -> Floats:
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as cause:
        raise InputError(f"a table is made of numbers, in rows of one length: {cause}") from None
    array.flags.writeable = False
    return array


def _checked_penalties(values: ArrayLike) -> Floats:
    penalties = np.atleast_2d(_frozen(values))
    if penalties.ndim != 2:
        raise InputError(f"penalties have the shape (actions,) or (banks, actions), not {penalties.shape}")
    banks, actions = penalties.shape
    if not 2 <= actions <= MAX_ACTIONS:
        raise InputError(f"a table has 2 to {MAX_ACTIONS:,} actions, not {actions:,}")
    units.whole("the number of banks", banks, 1, MAX_BANKS)
    for bank, action in np.argwhere(~((penalties >= 0) & (penalties <= 1))):
        value = penalties[bank, action]
        raise InputError(f"the penalty of action {action} in bank {bank} is {value:g}, not from 0 to 1")
    return penalties


def _checked_labels(given: Sequence[AxisLabel], axes: Sequence[Floats]) -> tuple[AxisLabel, ...]:
    labels = tuple(given or map(AxisLabel, AXIS_NAMES[: len(axes)]))
    if not len(axes) == len(labels) == len({label.name for label in labels if label.name}):
        raise InputError(f"{len(axes)} axes need as many different names, not {', '.join(map(str, labels))}")
    for label, axis in zip(labels, axes, strict=True):
        if label.log and axis.min() < 0:
            raise InputError(f"{label.name} has negative values, so its scale cannot be log")
    return labels


def _pack(array: Floats) -> str:
    return base64.b64encode(zlib.compress(array.astype("<f8").tobytes())).decode("ascii")


def _unpack(text: str) -> Floats:
    inflater = zlib.decompressobj()
    data = inflater.decompress(base64.b64decode(text), 8 * MAX_BANKS * MAX_ACTIONS + 1)
    if not inflater.eof:
        raise ValueError("an array is cut short or too large")
    return np.frombuffer(data, "<f8")
