"""Refuses pins that clash, or that a Pico keeps for itself."""

from collections.abc import Iterable

from picosla.errors import InputError
from picosla.runs.settings import Settings
from picosla.targets.wiring import ADC_PINS, FREE_PINS

_ANALOG = "an ADC input"


def pins_of(
    settings: Settings, *, digital: Iterable[int] | None = None, analog: Iterable[int] | None = None
) -> list[tuple[str, int]]:
    """Each use, in words, and its pin. The inputs are the plant's own, unless `digital` and `analog` list others."""
    pins = settings.pins
    if digital is None:
        digital = [pins.response] if settings.plant == "gpio" else []
    if analog is None:
        analog = [pins.adc] if settings.plant == "adc" else []
    uses = [(f"bit {bit} of the latch", pins.latch + bit) for bit in range(settings.levels)]
    uses = [*uses, ("the strobe", pins.strobe), ("the enable", pins.enable)] if settings.uses_latch else []
    uses += settings.apparatus.pins(settings.space.axes) if settings.apparatus else []
    return [*uses, *(("a digital input", pin) for pin in digital), *((_ANALOG, pin) for pin in analog)]


def check_pins(settings: Settings, **inputs: Iterable[int]) -> None:
    uses, apparatus = pins_of(settings, **inputs), settings.apparatus
    analog = [each.pin for each in apparatus.pin_inputs if each.analog] if apparatus else []
    for number in [*analog, *(pin for use, pin in uses if use == _ANALOG)]:
        if number not in ADC_PINS:
            raise InputError(f"GP{number} has no ADC; use GP26, GP27 or GP28")
    for use, number in [*uses, ("the response", settings.pins.response)]:
        if number not in FREE_PINS:
            raise InputError(f"{use} would be on GP{number}, which is reserved; a Pico offers GP0-22 and GP26-28")
    taken: dict[int, str] = {}
    for use, number in uses:
        if number in taken:
            cure = " with its --…-pin option" * settings.uses_latch
            raise InputError(f"GP{number} would be both {taken[number]} and {use}; move one{cure}")
        taken[number] = use
