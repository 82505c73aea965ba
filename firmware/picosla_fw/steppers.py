"""The axes that a plant file wires to stepper drivers. They move together, a little in each pass of the main loop.

A position is a count of steps from the low end of its axis. A motor always arrives from below, after overshooting by
its backlash if it came from above, so the slack always lies on one side. That holds too if the backlash is overstated.
"""

from collections.abc import Sequence

from picosla_fw import drivers, hardware
from picosla_fw.dialect import Config, const
from picosla_fw.outputs import level_of
from picosla_fw.plant import LONGEST_PASS_US
from picosla_fw.protocol import Fault

_PULSE_US = const(5)  # and as long for a direction to be taken in. The slowest common drivers ask for this.


class _Motor:
    def __init__(self, output: Config, index: int, known: int | None) -> None:
        self.output, self.axis, self.backlash = output, output["axis"], output["backlash"]
        self.step_bit, self.direction_bit = (1 << pin for pin in output["pins"])
        self.interval_us = 1_000_000 // output["speed"]
        self.away_from_home = hardware.digital_input(output["home"]) if output["home"] is not None else None
        self.position = level_of(output, index) if known is None else known
        self.steps_to_find_home = output["most_steps"] if self.away_from_home and known is None else 0
        self.goal = self.position
        self.turn = max(0, self.position - self.backlash)  # it goes down to here first; -1 once it has

    def direction(self) -> int:
        """Of the next step, or 0 if it has arrived."""
        if self.steps_to_find_home:
            if self.away_from_home():  # type: ignore[misc]
                if self.steps_to_find_home == 1:
                    raise Fault("no-home", self.output["home"])
                self.steps_to_find_home -= 1
                return -1
            self.position = self.steps_to_find_home = 0
        if self.position > self.turn >= 0:
            return -1
        self.turn = -1
        return int(self.position < self.goal)


class Steppers:
    def __init__(self, outputs: list[Config], setting: Sequence[int], known: dict[str, int]) -> None:
        """`known` has the positions that an earlier run left, as `positions` gave them."""
        self._motors = [_Motor(output, setting[output["axis"]], known.get(_key(output))) for output in outputs]
        # Even if the position has been counted since power-up, what is saved may be from before that.
        self.lost = any(output["home"] is None for output in outputs)
        self._pins = [pin for output in outputs for pin in output["pins"]]
        for pin in self._pins:
            drivers.claim(pin, False)
        self._stepped_us = hardware.ticks_us()

    def positions(self) -> dict[str, int]:
        return {_key(motor.output): motor.position for motor in self._motors if not motor.steps_to_find_home}

    def aim(self, setting: Sequence[int]) -> None:
        for motor in self._motors:
            motor.goal = level_of(motor.output, setting[motor.axis])
            if motor.goal < motor.position or motor.turn >= 0:
                motor.turn = max(0, min(motor.goal, motor.position) - motor.backlash)

    def stay(self, setting: list[int], key: str) -> None:
        """Change the setting to where each motor is, unless its axis has been given a "start" or a "safe" (`key`)."""
        for motor in self._motors:
            if not motor.output[key] and not motor.steps_to_find_home:
                _, span, gaps = motor.output["line"]
                setting[motor.axis] = (motor.position * gaps + (span >> 1)) // span

    def give_up_homing(self) -> None:
        """A motor that has not found its switch must not be driven anywhere else."""
        self._motors = [motor for motor in self._motors if not motor.steps_to_find_home]

    def advance(self) -> bool:
        """Returns whether any motor is still on its way."""
        began = hardware.ticks_us()
        while True:
            moving = [(motor, direction) for motor in self._motors if (direction := motor.direction())]
            if not moving:
                return False
            steps = directions = high = interval_us = 0
            for motor, direction in moving:
                steps |= motor.step_bit
                directions |= motor.direction_bit
                high |= motor.direction_bit if (direction > 0) != motor.output["invert"] else 0
                interval_us = max(interval_us, motor.interval_us)
            drivers.drive(directions, high)
            since_us = hardware.ticks_diff(hardware.ticks_us(), self._stepped_us)
            hardware.wait_us(max(_PULSE_US, interval_us - since_us if since_us >= 0 else 0))
            self._stepped_us = hardware.ticks_us()
            drivers.drive(steps, steps)
            for motor, direction in moving:
                motor.position += direction
            hardware.wait_us(_PULSE_US)
            drivers.drive(steps, 0)
            if hardware.ticks_diff(self._stepped_us, began) >= LONGEST_PASS_US:
                return True

    def release(self) -> None:
        for pin in self._pins:
            drivers.release(pin, False)


def _key(output: Config) -> str:
    return str((output["pins"], output["line"], output["invert"]))
