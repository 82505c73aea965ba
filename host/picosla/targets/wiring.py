"""A simulated plant on the pins of the emulator or the emulated chip."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

SUPPLY_VOLTS = 3.3
ADC_PINS = (26, 27, 28)

Respond = Callable[[int], Mapping[int, float]]


@dataclass(frozen=True)
class Wiring:
    """At each strobe, `respond` gets the action on the latch and returns volts by GPIO number.

    The rest says where the plant finds the latch.
    """

    respond: Respond
    levels: int
    latch_pin: int = 0
    strobe_pin: int = 16
    invert: bool = False

    def action(self, pins: int) -> int:
        """`pins` has a bit for each GPIO that is high."""
        return ((~pins if self.invert else pins) >> self.latch_pin) & ((1 << self.levels) - 1)


def is_high(volts: float) -> bool:
    return volts > SUPPLY_VOLTS / 2


def adc_counts(volts: float) -> int:
    return min(4095, max(0, round(volts / SUPPLY_VOLTS * 4095)))
