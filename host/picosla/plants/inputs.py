"""A plant's named inputs, as a user gives them."""

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from picosla.errors import InputError
from picosla.plants.steps import Term
from picosla.readers import units
from picosla.readers.documents import Kinds
from picosla.targets.wiring import ADC_PINS, SUPPLY_VOLTS

INPUT_KEYS: dict[str, Kinds] = {
    "pin": (int, str),
    "analog": bool,
    "scale": float,
    "offset": float,
    "bins": (int, list),
    "range": (str, list),
}

_RESERVED = ("action", "last_action", "penalty", "excluded", "parked", "action_mask")
_TOP_COUNT = 4095


@dataclass(frozen=True)
class Input:
    """Its value is its volts times `scale`, plus `offset`. One with no pin is returned by `measure`."""

    name: str
    pin: int | None
    analog: bool = False
    scale: float = 1.0
    offset: float = 0.0

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @property
    def span(self) -> tuple[float, float]:
        ends = self.offset, self.offset + self.scale * (SUPPLY_VOLTS if self.analog else 1)
        return min(ends), max(ends)

    def in_units(self, counts: Term, conversions: int) -> Term:
        if not self.analog:
            return counts
        scaled = counts * (self.scale * SUPPLY_VOLTS / _TOP_COUNT / conversions)
        return scaled + self.offset if self.offset else scaled

    def volts(self, value: Any) -> Any:
        return (value - self.offset) / self.scale if self.analog else SUPPLY_VOLTS * (value != 0)


def read_inputs(inputs: Mapping[str, Any]) -> list[Input]:
    """Each name has a pin, or a mapping with INPUT_KEYS."""
    if not isinstance(inputs, Mapping):
        raise InputError(f"inputs maps names to pins, like {{'power': 26}}, not {inputs!r}")
    taken = set(_RESERVED)
    for name in inputs:
        if not str(name).isidentifier() or keyword.iskeyword(name.lower()) or name.lower() in taken:
            raise InputError(f"{name!r} cannot name an input; use one word that is none of {', '.join(sorted(taken))}")
        taken.add(name.lower())
    return [_input(name, fields_of(each)) for name, each in inputs.items()]


def fields_of(given: Any) -> Mapping[str, Any]:
    return given if isinstance(given, Mapping) else {"pin": given}


def pin_number(given: Any, user: str) -> int:
    number = re.fullmatch(r"\s*(?:gp(?:io)?)?\s*(\d{1,2})\s*", str(given).lower())
    if not number:
        raise InputError(f"{user} needs a pin, like 17 or 'GP26', not {given!r}")
    return int(number[1])


def _input(name: str, fields: Mapping[str, Any]) -> Input:
    if unknown := fields.keys() - INPUT_KEYS.keys():
        raise InputError(f"the input {name} has no option {min(unknown)}; there are {', '.join(INPUT_KEYS)}")
    if fields.keys() <= {"bins", "range"}:
        return Input(name, None)
    pin = pin_number(fields.get("pin"), f"the input {name}")
    if not fields.get("analog", pin in ADC_PINS):
        if unsuited := fields.keys() - {"pin", "analog"}:
            raise InputError(f"the input {name} is digital, so it has no {min(unsuited)}; the ADC is on GP26 to GP28")
        return Input(name, pin)
    scale, offset = (
        units.number(f"the {key} of {name}", fields.get(key, usual), -1e30, 1e30)
        for key, usual in (("scale", 1), ("offset", 0))
    )
    if not scale:
        raise InputError(f"the scale of {name} cannot be 0")
    return Input(name, pin, True, scale, offset)
