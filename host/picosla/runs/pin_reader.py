"""Reads a plant's setting off an emulated board's pins, as the plant itself would."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from picosla.runs.settings import Settings
from picosla.targets.wiring import SUPPLY_VOLTS, Outputs
from picosla_fw.axes import action_of, setting_of

_FULL_DUTY = 65535


class PinReader:
    """`on_turn` is told the action wherever a stepper is about to turn back, which is what backlash depends on."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._axes = settings, settings.space.axes
        self._outputs = settings.apparatus.outputs if settings.apparatus else []
        self._motors = {each["pins"][0]: each for each in self._outputs if each["kind"] == "stepper"}
        self._first = setting_of(self._axes, settings.space.action_at("start") or 0)
        self.positions = {pin: _level(each, self._first[each["axis"]]) for pin, each in self._motors.items()}
        self._directions = dict.fromkeys(self._motors, 0)
        self.step_pins = tuple(self._motors)
        self.on_turn: Callable[[int], object] | None = None
        self.seconds = 0.0  # on the board's clock, at the latest look

    def action(self, board: Outputs) -> int:
        self.seconds = board.now()
        if not self._outputs:
            pins, mask = self._settings.pins, (1 << self._settings.levels) - 1
            return (board.high_pins(mask << pins.latch) >> pins.latch) ^ mask * pins.invert
        setting = list(self._first)
        for output in self._outputs:
            setting[output["axis"]] = self._index(output, board)
        return action_of(self._axes, setting)

    def stepped(self, pin: int, board: Outputs) -> dict[int, float]:
        """Returns the volts on the motor's home switch, if it has one."""
        motor = self._motors[pin]
        direction = 1 if bool(board.high_pins(1 << motor["pins"][1])) != motor["invert"] else -1
        if direction != self._directions[pin] and self.on_turn:
            self.on_turn(self.action(board))
        self._directions[pin] = direction
        self.positions[pin] += direction
        return {} if motor["home"] is None else {motor["home"]: SUPPLY_VOLTS * (self.positions[pin] > 0)}

    def _index(self, output: dict[str, Any], board: Outputs) -> int:
        pins, size = output["pins"], self._axes[output["axis"]].size
        if output["kind"] == "pins":
            high = board.high_pins(sum(1 << pin for pin in pins))
            pattern = sum((high >> pin & 1 ^ output["invert"]) << bit for bit, pin in enumerate(pins))
            return output["levels"].index(pattern) if "levels" in output else min(pattern, size - 1)
        level = self.positions[pins[0]] if output["kind"] == "stepper" else board.duty(pins[0]) * _FULL_DUTY
        sign = 1 if _level(output, size - 1) > _level(output, 0) else -1
        above = bisect_left(range(size - 1), sign * level, key=lambda index: sign * _level(output, index))
        return min((above, max(above - 1, 0)), key=lambda index: abs(_level(output, index) - level))


def _level(output: dict[str, Any], index: int) -> int:
    if "levels" in output:
        return output["levels"][index]
    first, span, gaps = output["line"]
    return first + round(index * span / gaps)
