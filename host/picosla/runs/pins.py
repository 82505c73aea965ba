"""Refuses pins that clash, or that a Pico keeps for itself."""

from collections.abc import Iterable

from picosla.errors import InputError
from picosla.runs.settings import Settings
from picosla.targets.wiring import ADC_PINS

# GP23 to GP25 and GP29 serve the power supply and the LED, or a Pico W's radio.
FREE_PINS = (*range(23), *ADC_PINS)


def check_pins(
    settings: Settings, *, digital: Iterable[int] | None = None, analog: Iterable[int] | None = None
) -> None:
    """The inputs are the plant's one pin, unless `digital` and `analog` list others."""
    pins = settings.pins
    if digital is None:
        digital = [pins.response] if settings.plant == "gpio" else []
    if analog is None:
        analog = [pins.adc] if settings.plant == "adc" else []
    uses = [(f"bit {bit} of the latch", pins.latch + bit) for bit in range(settings.levels)]
    uses = [*uses, ("the strobe", pins.strobe), ("the enable", pins.enable)] if settings.uses_latch else []
    uses += [("a digital input", number) for number in digital]
    for number in analog:
        if number not in ADC_PINS:
            raise InputError(f"GP{number} has no ADC; use GP26, GP27 or GP28")
        uses.append(("an ADC input", number))
    taken: dict[int, str] = {}
    for use, number in [*uses, ("the response", pins.response)]:
        if number not in FREE_PINS:
            raise InputError(f"{use} would be on GP{number}, which is reserved; a Pico offers GP0-22 and GP26-28")
    for use, number in uses:
        if number in taken:
            raise InputError(f"GP{number} would be both {taken[number]} and {use}; move one with its --…-pin option")
        taken[number] = use
