"""The part of the hardware seam that only plant files need: outputs on any pins. The emulator replaces this too."""

from typing import Any

from machine import PWM, Pin

from picosla_fw import hardware, registers
from picosla_fw.dialect import micropython, ptr32

_OUT, _TOGGLE = registers.GPIO_OUT, hardware._chip.GPIO_OUT_XOR
_running: dict[int, tuple[Any, bool]] = {}  # by pin


@micropython.viper
def drive(mask: int, levels: int) -> None:
    """As `hardware.drive`, in a third of the time."""
    ptr32(_TOGGLE)[0] = (ptr32(_OUT)[0] ^ levels) & mask


def claim(number: int, high: bool) -> None:
    """Make a pin an output, which `drive` can then change."""
    Pin(number, Pin.OUT, value=high)


def release(number: int, high: bool) -> None:
    """Let go of an output of either kind, and leave it pulled to that level."""
    _running.pop(number, None)
    hardware.release_pin(number, high)


def start_pwm(number: int, hertz: int, duty: int, rests_high: bool) -> Any:
    """Returns the function that sets its duty, from 0 to 65535. A new duty takes effect at the end of a cycle."""
    pwm = PWM(Pin(number), freq=hertz, duty_u16=duty)
    _running[number] = pwm, rests_high
    return pwm.duty_u16


def stop_pwm() -> None:
    """The host calls this before a soft reset, which would freeze each pin at the level that it happened to have."""
    for number, (pwm, rests_high) in _running.items():
        if 0 < pwm.duty_u16() < 65535:
            claim(number, rests_high)
