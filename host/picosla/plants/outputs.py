"""How each axis reaches the hardware, checked, and in the terms that the board drives it in."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

from picosla.errors import InputError
from picosla.plants.inputs import pin_number
from picosla.readers import units
from picosla.readers.documents import Kinds
from picosla_fw.axes import Axis, Even

Output = dict[str, Any]

PIN: Kinds = (int, str)
WIRING_KEYS: dict[str, dict[str, Kinds]] = {
    "pins": {"pins": (list, int, str), "invert": bool},
    "pwm": {"pwm": PIN, "frequency": (float, str), "duty": list, "pulse": list, "invert": bool},
    "stepper": {"stepper": dict},
}
STEPPER_KEYS: dict[str, Kinds] = {
    **dict.fromkeys(("step", "direction", "home"), PIN),
    **dict.fromkeys(("backlash", "speed"), int),
    "per_unit": float,
    "invert": bool,
}

_FULL_DUTY = 65535
_CLOCK_HZ = 125_000_000
_SLOWEST_PWM_HZ = 10
_USUAL_SPEED = 500  # steps a second, at which a common motor starts and stops with no ramp
_USUAL_MOVE_S = 0.1
_MOST_TRAVEL = 1 << 24


def describe_outputs(axes: Sequence[Axis], wiring: Mapping[str, Mapping[str, Any]]) -> list[Output]:
    """`wiring` has, for some of the axes, the keys of one kind in WIRING_KEYS."""
    if unknown := wiring.keys() - {axis.name for axis in axes}:
        raise InputError(f"{min(unknown)} is wired, but is not one of the axes")
    outputs = []
    for at, axis in enumerate(axes):
        if given := wiring.get(axis.name):
            kind = next(each for each in WIRING_KEYS if each in given)
            described = {"pins": _pins, "pwm": _pwm, "stepper": _stepper}[kind](axis, given)
            outputs.append({"axis": at, "kind": kind, "invert": given.get("invert", False)} | described)
    pwms = [each for each in outputs if each["kind"] == "pwm"]
    for first, second in combinations(pwms, 2):
        _check_slices(first, second)
    return outputs


def pins_used(axes: Sequence[Axis], outputs: Sequence[Output]) -> list[tuple[str, int]]:
    """Each use, in words, and its pin."""
    uses = []
    for output in outputs:
        name, pins = axes[output["axis"]].name, output["pins"]
        roles = {"pwm": ["the PWM"], "stepper": ["the step", "the direction"]}.get(output["kind"])
        uses += [(f"{role} of {name}", pin) for role, pin in zip(roles or _bits(pins), pins, strict=True)]
        if output.get("home") is not None:
            uses.append((f"the home switch of {name}", output["home"]))
    return uses


def slack_of(axes: Sequence[Axis], backlash: float | Mapping[str, float] | None) -> list[list[int]]:
    """For the axes that `apply` moves: pairs of an axis and the number of values that covers its backlash."""
    by_name = backlash if isinstance(backlash, Mapping) else dict.fromkeys([axis.name for axis in axes], backlash)
    if unknown := by_name.keys() - {axis.name for axis in axes}:
        raise InputError(f"backlash names {min(unknown)}, which is not one of the axes")
    slack = []
    for at, axis in enumerate(axes):
        if by_name.get(axis.name) and axis.size > 1:
            values = axis.values
            amount = units.number(f"the backlash of {axis.name}", by_name[axis.name], 0, values[-1] - values[0])
            gap = values.step if isinstance(values, Even) else min(b - a for a, b in pairwise(values))
            slack.append([at, math.ceil(round(amount / gap, 6))])
    return slack


def _bits(pins: Sequence[int]) -> list[str]:
    return [f"bit {bit}" for bit in range(len(pins))]


def _pins(axis: Axis, given: Mapping[str, Any]) -> Output:
    pins = [pin_number(each, axis.name) for each in given["pins"]]
    needed = (axis.size - 1).bit_length()
    if len(pins) < needed:
        raise InputError(f"{axis.name} has {axis.size:,} values, which need {needed} pins, not {len(pins)}")
    return {"pins": pins} | ({"levels": given["patterns"]} if "patterns" in given else {})


def _pwm(axis: Axis, given: Mapping[str, Any]) -> Output:
    name, values = axis.name, axis.values
    if "frequency" not in given:
        raise InputError(f'{name} needs a frequency, like "50kHz" for a converter or "50Hz" for a servo')
    hertz = round(units.hertz(given["frequency"], f"the frequency of {name}"))
    units.whole(f"the frequency of {name}, in Hz,", hertz, _SLOWEST_PWM_HZ, _CLOCK_HZ // 2)
    ends = given.get("duty") or given.get("pulse") or [values[0], values[-1]]
    if len(ends) != 2 or {"duty", "pulse"} <= given.keys():
        raise InputError(f'give {name} one of duty = [0, 0.9] or pulse = ["1ms", "2ms"], for its first and last values')
    if "pulse" in given:
        ends = [units.seconds(end, f"the pulse of {name}", bare="us") * hertz for end in ends]
    if not all(isinstance(end, int | float) and 0 <= end <= 1 for end in ends) or ends[0] == ends[1]:
        cure = "" if given.keys() & {"duty", "pulse"} else "; for values in other units, add duty = [LOW, HIGH]"
        raise InputError(f"the duty of {name} would run from {ends[0]} to {ends[1]}, and must vary within 0 to 1{cure}")
    first, last = (round(_FULL_DUTY * (1 - end if given.get("invert") else end)) for end in ends)
    distinct = 1 + abs(last - first) * min(_CLOCK_HZ // hertz, _FULL_DUTY) // _FULL_DUTY
    if distinct < axis.size:
        raise InputError(f"{name} has {axis.size:,} values, and PWM at that frequency gives only {distinct:,} duties")
    return {"pins": [pin_number(given["pwm"], name)], "hertz": hertz} | _levels(axis, first, last)


def _stepper(axis: Axis, given: Mapping[str, Any]) -> Output:
    name, values, motor = axis.name, axis.values, given["stepper"]
    per_unit = units.number(f"per_unit of {name}", motor.get("per_unit", 1), 1e-9, 1e12)
    span = round((values[-1] - values[0]) * per_unit)
    levels = _levels(axis, 0, span)
    if "line" not in levels:
        raise InputError(f"the values of {name} must be evenly spaced for a stepper; give a range and steps")
    if not axis.size - 1 <= span <= _MOST_TRAVEL:
        raise InputError(
            f"{name} has {axis.size:,} values over {span:,} steps of its motor; it needs a step or more for each, and "
            f"{_MOST_TRAVEL:,} at most. per_unit gives the motor's steps in one unit of the axis"
        )
    backlash = units.whole(f"the backlash of {name}", motor.get("backlash", 0), 0, span)
    described: Output = {
        "pins": [pin_number(motor.get(key), f"the {key} of {name}") for key in ("step", "direction")],
        "home": pin_number(motor["home"], f"the home of {name}") if "home" in motor else None,
        "backlash": backlash,
        "speed": units.whole(f"the speed of {name}", motor.get("speed", _USUAL_SPEED), 10, 5000),
        "invert": motor.get("invert", False),
        "most_steps": span + span // 8 + backlash + 2,  # to find its home
        "start": axis.start is not None,
        "safe": axis.safe is not None,
    }
    usual_step = max(described["speed"] * _USUAL_MOVE_S, span / 32, span / (axis.size - 1) + 1)
    if axis.max_step is None and usual_step < span:  # a search counts probes, so a long journey must take several
        axis.max_step = usual_step / per_unit
    if axis.start is None:
        axis.start = axis.index(0)
    return described | levels


def _levels(axis: Axis, first: int, last: int) -> Output:
    """The hardware's level for each value, in proportion between these two. Even steps need no list."""
    values, gaps = axis.values, axis.size - 1
    if not isinstance(values, Even):
        shares = [(value - values[0]) / (values[-1] - values[0]) for value in values]
        if any(abs(share - index / gaps) > 1e-9 for index, share in enumerate(shares)):
            return {"levels": [round(first + share * (last - first)) for share in shares]}
    return {"line": [first, last - first, gaps]}


def _check_slices(first: Output, second: Output) -> None:
    """A PWM slice has one counter and two channels, and the sixteen channels repeat from GP16."""
    (one,), (other,) = first["pins"], second["pins"]
    if one != other and one % 16 == other % 16:
        raise InputError(f"GP{one} and GP{other} share a PWM channel, so they cannot have different duties; move one")
    if one % 16 // 2 == other % 16 // 2 and first["hertz"] != second["hertz"]:
        raise InputError(f"GP{one} and GP{other} share a PWM counter, so they need the same frequency; move one")
