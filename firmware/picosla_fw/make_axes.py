"""Axes from what a user gives: values by name, and by name too where each starts, how far it may step, and so on."""

from collections.abc import Sequence
from typing import Any

from picosla_fw.axes import MOST_AXES, MOST_VALUES, Axis, Even
from picosla_fw.dialect import Config


def make_axes(
    axes: Config,
    *,
    start: Config | None = None,
    safe: Config | None = None,
    max_step: Config | None = None,
    scales: Config | None = None,
    units: Config | None = None,
    relays: Sequence[str] = (),
) -> list[Axis]:
    """Raises ValueError, naming the axis, for any mistake. A start or safe value goes to the nearest on its axis."""
    if not isinstance(axes, dict) or not 1 <= len(axes) <= MOST_AXES:
        raise ValueError("axes must be a dict of 1 to %d names, each with its values" % MOST_AXES)
    extras = {"start": start, "safe": safe, "max_step": max_step, "scales": scales, "units": units}
    extras["relays"] = dict.fromkeys([relays] if isinstance(relays, str) else relays, True)
    for option, given in extras.items():
        if not isinstance(given or {}, dict):
            raise ValueError("%s must be a dict by the name of the axis, not %r" % (option, given))
        for name in given or ():
            if name not in axes:
                raise ValueError("%s names %r, but the axes are %s" % (option, name, ", ".join(map(str, axes))))
    return [
        _axis(name, values, {option: (given or {}).get(name) for option, given in extras.items()})
        for name, values in axes.items()
    ]


def _axis(name: str, values: Any, given: Config) -> Axis:
    if not isinstance(name, str) or not name:
        raise ValueError("the name of an axis must be text, not %r" % (name,))
    if given["scales"] not in (None, "linear", "log"):
        raise ValueError('the scale of %s must be "linear" or "log", not %r' % (name, given["scales"]))
    axis = Axis(name, _values(name, values), unit=str(given["units"] or ""), log=given["scales"] == "log")
    axis.relays = bool(given["relays"])
    values = axis.values
    if axis.log and values[0] < 0:
        raise ValueError("%s has negative values, so its scale cannot be log" % name)
    for option in ("start", "safe"):
        if given[option] is not None:
            setattr(axis, option, index_of(axis, given[option], "the %s of %s" % (option, name)))
    if given["max_step"] is not None:
        axis.max_step = finite(given["max_step"], "the max_step of %s" % name)
        for index in range(1 if isinstance(values, Even) else axis.size - 1):
            if axis.max_step <= 0 or axis.reach(index, index + 1) == index:
                gap = (name, axis.max_step, values[index], values[index + 1])
                raise ValueError("the max_step of %s, %s, does not reach from %s to the next value, %s" % gap)
    return axis


def index_of(axis: Axis, value: Any, what: str) -> int:
    """That of the nearest value, for one that lies within the axis."""
    value, values = finite(value, what), axis.values
    slack = (values[-1] - values[0]) / 1e6
    if not values[0] - slack <= value <= values[-1] + slack:
        raise ValueError("%s, %s, is outside %s to %s" % (what, value, values[0], values[-1]))
    return axis.index(value)


def _values(name: str, given: Any) -> Any:
    try:
        count = len(given)
    except (TypeError, OverflowError):
        count = 0
    if not 2 <= count <= MOST_VALUES or isinstance(given, (str, dict, set)):
        raise ValueError("%s needs a list or a range of 2 to %d values" % (name, MOST_VALUES))
    values: Any = given
    checked = 2
    if not isinstance(given, (range, Even)):
        values, checked = [finite(value, "each value of %s" % name) for value in given], count
    for index in range(1, checked):
        if not values[index - 1] < values[index]:
            raise ValueError("the values of %s must rise, but %s follows %s" % (name, values[index], values[index - 1]))
    return values


def finite(value: Any, what: str) -> float:
    """As one of Python's own numbers, where it is numpy's."""
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, (int, float)) or value - value != 0:
        raise ValueError("%s must be a finite number, not %r" % (what, value))
    return value + 0
