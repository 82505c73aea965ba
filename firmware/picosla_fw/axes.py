"""Axes: the named quantities that a setting gives a value to.

Inside picosla a setting is one index on each axis. Its *action* is its number when the last axis varies fastest.
"""

from collections.abc import Sequence
from typing import Any

from picosla_fw.dialect import Config, const

MOST_AXES = const(16)
MOST_VALUES = const(65536)

_SLACK = 1.0001  # a step of exactly `max_step` must pass, however the floats were rounded


class Even:
    """`count` evenly spaced values, none of which is stored. They are whole if `first` and `step` are."""

    def __init__(self, first: float, step: float, count: int) -> None:
        self.first, self.step, self._count = first, step, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> float:
        if not -self._count <= index < self._count:
            raise IndexError(index)
        return self.first + self.step * (index % self._count)


class Axis:
    """`values` rise, and are a list, a range or `Even`. `start` and `safe` are indices, or None.

    `max_step` is in the axis's own unit. `relays` says that each bit of the index switches a relay.
    """

    def __init__(
        self,
        name: str,
        values: Any,
        *,
        unit: str = "",
        log: bool = False,
        start: int | None = None,
        safe: int | None = None,
        max_step: float | None = None,
        relays: bool = False,
    ) -> None:
        if isinstance(values, range):
            values = Even(values.start, values.step, len(values))
        self.name, self.values, self.size, self.unit, self.log = name, values, len(values), unit, log
        self.start, self.safe, self.max_step, self.relays = start, safe, max_step, relays

    def index(self, value: float) -> int:
        """That of the nearest value."""
        values, low, high = self.values, 0, self.size - 1
        while low < high:
            middle = (low + high) >> 1
            if value - values[middle] > values[middle + 1] - value:
                low = middle + 1
            else:
                high = middle
        return low

    def reach(self, index: int, target: int) -> int:
        """The furthest index toward `target` that is within `max_step` of `index`."""
        if self.max_step is None:
            return target
        values, most = self.values, self.max_step * _SLACK
        if abs(values[target] - values[index]) <= most:
            return target
        direction = 1 if target > index else -1
        furthest = self.index(values[index] + direction * self.max_step)
        return furthest if abs(values[furthest] - values[index]) <= most else furthest - direction

    def to_json(self) -> Config:
        values = self.values
        stored = {key: getattr(self, key) for key in ("name", "unit", "log", "start", "safe", "max_step", "relays")}
        if isinstance(values, Even):
            return dict(stored, even=[values.first, values.step, self.size])
        return dict(stored, values=list(values))

    @classmethod
    def from_json(cls, stored: Config) -> "Axis":
        rest = {key: value for key, value in stored.items() if key != "even"}
        return cls(values=Even(*stored["even"]), **rest) if "even" in stored else cls(**rest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash((self.name, self.size))


def action_of(axes: Sequence[Axis], setting: Any) -> int:
    action = 0
    for at in range(len(axes)):
        action = action * axes[at].size + setting[at]
    return action


def setting_of(axes: Sequence[Axis], action: int) -> list[int]:
    setting = [0] * len(axes)
    for at in range(len(axes) - 1, -1, -1):
        setting[at] = action % axes[at].size
        action //= axes[at].size
    return setting


def named(axes: Sequence[Axis], setting: Any) -> Config:
    """The setting as its user knows it: a value for each name."""
    return {axis.name: axis.values[setting[at]] for at, axis in enumerate(axes)}
