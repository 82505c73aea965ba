"""The axes that a plant file wires to groups of pins and to PWM."""

from collections.abc import Sequence
from typing import Any

from picosla_fw import drivers
from picosla_fw.dialect import Config, micropython


def level_of(output: Config, index: int) -> int:
    """What a value is to the hardware: a pattern of bits, a duty or a count of steps."""
    if "levels" in output:
        return output["levels"][index]
    first, span, gaps = output["line"]
    return first + (index * span + (gaps >> 1)) // gaps


class Outputs:
    """The pins of all the groups change in one write."""

    def __init__(self, description: Config, setting: Sequence[int]) -> None:
        self._groups: list[Any] = []
        self._pwms: list[Any] = []
        self._resting: list[tuple[int, bool]] = []  # each pin, and the level that leaves its driver off
        self._mask = self._inverted = 0
        self._drive, self._pattern = drivers.drive, self._pattern  # type: ignore[method-assign]  # to be called faster
        for output in description["outputs"]:
            at, inverted = output["axis"], output["invert"]
            if output["kind"] == "pins":
                pins = output["pins"]
                in_a_row = pins == list(range(pins[0], pins[0] + len(pins)))
                self._groups.append((at, output.get("levels"), pins[0], None if in_a_row else pins))
                self._resting += [(pin, inverted) for pin in pins]
                for pin in pins:
                    self._mask |= 1 << pin
                    self._inverted |= inverted << pin
            elif output["kind"] == "pwm":
                duty = level_of(output, setting[at])
                set_duty = drivers.start_pwm(output["pins"][0], output["hertz"], duty, inverted)
                self._pwms.append([at, set_duty, output.get("levels")] + output.get("line", [0, 0, 1]))  # noqa: RUF005
                self._resting.append((output["pins"][0], inverted))
        shown = self._pattern(setting)
        for pin, _ in self._resting:
            if self._mask >> pin & 1:
                drivers.claim(pin, bool(shown >> pin & 1))

    @micropython.native
    def move(self, setting: Sequence[int]) -> None:
        if self._mask:
            self._drive(self._mask, self._pattern(setting))
        for at, set_duty, levels, first, span, gaps in self._pwms:  # as `level_of`, which would cost a call
            set_duty(levels[setting[at]] if levels else first + (setting[at] * span + (gaps >> 1)) // gaps)

    def release(self) -> None:
        for pin, high in self._resting:
            drivers.release(pin, high)

    @micropython.viper
    def _pattern(self, setting: Sequence[int]) -> int:
        pattern = 0
        for at, levels, first, scattered in self._groups:
            bits = int(setting[at])
            if levels:
                bits = int(levels[bits])
            if scattered:
                for pin in scattered:
                    pattern |= (bits & 1) << int(pin)
                    bits >>= 1
            else:
                pattern |= bits << int(first)
        return pattern ^ int(self._inverted)
