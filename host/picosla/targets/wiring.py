"""A simulated plant on the pins of the emulator or the emulated chip."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

SUPPLY_VOLTS = 3.3
ADC_PINS = (26, 27, 28)
# GP23 to GP25 and GP29 serve the power supply and the LED, or a Pico W's radio.
FREE_PINS = (*range(23), *ADC_PINS)

Respond = Callable[[int], Mapping[int, float]]


class Outputs(Protocol):
    """What a simulated plant can see of a board."""

    def now(self) -> float: ...

    def high_pins(self, mask: int) -> int: ...

    def duty(self, pin: int) -> float: ...


class Reader(Protocol):
    """Finds the action on pins other than a latch. `stepped` is called at each rising edge of a step pin."""

    step_pins: tuple[int, ...]

    def action(self, board: Outputs) -> int: ...

    def stepped(self, pin: int, board: Outputs) -> Mapping[int, float]: ...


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
    reader: Reader | None = None

    @property
    def watched_pins(self) -> tuple[int, ...]:
        return self.strobe_pin, *(self.reader.step_pins if self.reader else ())

    def rising(self, pin: int, board: Outputs) -> Mapping[int, float]:
        """The volts that follow a rising edge of a watched pin."""
        if self.reader:
            return (
                self.respond(self.reader.action(board)) if pin == self.strobe_pin else self.reader.stepped(pin, board)
            )
        return self.respond(self.action(board.high_pins(((1 << self.levels) - 1) << self.latch_pin)))

    def action(self, pins: int) -> int:
        """`pins` has a bit for each GPIO that is high."""
        return ((~pins if self.invert else pins) >> self.latch_pin) & ((1 << self.levels) - 1)


def is_high(volts: float) -> bool:
    return volts > SUPPLY_VOLTS / 2


def adc_counts(volts: float) -> int:
    return min(4095, max(0, round(volts / SUPPLY_VOLTS * 4095)))
