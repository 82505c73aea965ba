"""The emulator's stand-in for the firmware's `drivers` module."""

from collections.abc import Callable

from picosla.targets.virtual_clock import VirtualPins


class VirtualDrivers:
    def __init__(self, pins: VirtualPins) -> None:
        self._pins, self.drive = pins, pins.drive

    def claim(self, number: int, high: bool) -> None:
        self._pins.duties.pop(number, None)
        self.drive(1 << number, -high)

    def release(self, number: int, _high: bool) -> None:
        self.claim(number, False)

    def start_pwm(self, number: int, _hertz: int, duty: int, _rests_high: bool) -> Callable[[int], None]:
        def set_duty(duty: int) -> None:
            self._pins.duties[number] = duty / 65535

        set_duty(duty)
        return set_duty
