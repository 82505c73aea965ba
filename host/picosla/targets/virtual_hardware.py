"""The emulator's stand-in for the firmware's `hardware` module: the same names, in virtual time."""

import logging
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from picosla.targets.plant_code import micropython_time, modules_in, run_plant
from picosla.targets.virtual_clock import VirtualClock, VirtualLatch, VirtualPins
from picosla.targets.wiring import adc_counts, is_high
from picosla.toolchain.memory import Buffer
from picosla_fw.protocol import STEP_HZ, STEPS_PER_US, TABLE_LOOKAHEAD, WATCHDOG_S

_LOG = logging.getLogger(__name__)
_TICKS_WRAP = 1 << 30  # as MicroPython's do
_WATCHDOG_STEPS = WATCHDOG_S * STEP_HZ
_DOZE_US = 20_000
_LONGEST_DOZE_US = 4_000_000  # half of what the watchdog allows
_LOOP_US = 20  # what a pass of a `while` costs a user's plant


class Hung(BaseException):
    """The firmware has given up a call of the user's plant. A board would stay in that call until Ctrl-C."""


class WatchdogReset(BaseException):
    pass


class VirtualHardware:
    """One power-up of a board. `steps` is its time, in the clock's tenths of a microsecond."""

    FLOAT = "f"
    LOOKAHEAD = TABLE_LOOKAHEAD
    Buffer = Buffer
    replace_file = staticmethod(os.replace)

    def __init__(self, files: Path, pins: VirtualPins, heap_bytes: int, reset: str = "power") -> None:
        self.ROOT = f"{files}{os.sep}"
        self.pins = pins
        self._heap_bytes = heap_bytes
        self.steps = 0
        self.from_host, self.to_host = bytearray(), bytearray()
        self.host_reads = True
        self.left_alone_until = 0  # no host will speak before this step
        self.scratch = [0, 0]
        self._reset = reset
        self.watchdog_due: int | None = None
        self._timer: Callable[[object], bool] | None = None
        self._timer_due = 0
        self.clock: VirtualClock | None = None
        self.Latch = partial(VirtualLatch, pins)
        self._adc_pin = 0
        self._real_time = False

    def advance(self, steps: int) -> None:
        if self._real_time:
            time.sleep(steps / STEP_HZ)
        self.steps += steps
        if self.clock:
            self.clock.catch_up()
        if self.watchdog_due is not None and self.steps > self.watchdog_due:
            raise WatchdogReset

    def identify(self) -> dict[str, Any]:
        return {
            "machine": "emulator",
            "supported": True,
            "micropython": None,
            "cpu_hz": 125_000_000,
            "serial": "",
        }

    def Clock(self, *arguments: Any) -> VirtualClock:
        self.clock = VirtualClock(lambda: self.steps, self.pins, *arguments)
        return self.clock

    def ticks_us(self) -> int:
        return self.steps // STEPS_PER_US % _TICKS_WRAP

    def ticks_ms(self) -> int:
        return self.steps // (1000 * STEPS_PER_US) % _TICKS_WRAP

    @staticmethod
    def ticks_add(ticks: int, delta: int) -> int:
        return (ticks + delta) % _TICKS_WRAP

    @staticmethod
    def ticks_diff(later: int, earlier: int) -> int:
        return (later - earlier + _TICKS_WRAP // 2) % _TICKS_WRAP - _TICKS_WRAP // 2

    def wait_us(self, duration: float) -> None:
        end = self.steps + max(0, round(duration * STEPS_PER_US))
        while self._timer and self._timer_due <= end:
            self.advance(max(0, self._timer_due - self.steps))
            self._timer_due = self.steps + STEP_HZ
            callback, self._timer = self._timer, None  # it does not interrupt itself
            try:
                if callback(None):
                    raise Hung
            finally:
                self._timer = callback
        self.advance(max(0, end - self.steps))

    sleep_us = wait_us

    def doze(self, longest_us: int) -> None:
        """With no host to look after, many passes of the main loop are taken as one, so that days go by quickly."""
        alone_us = (self.left_alone_until - self.steps) // STEPS_PER_US
        self.wait_us(max(_DOZE_US, min(longest_us, alone_us, _LONGEST_DOZE_US)))

    def each_second(self, callback: Callable[[object], bool]) -> Callable[[], None]:
        self._timer, self._timer_due = callback, self.steps + STEP_HZ
        return lambda: setattr(self, "_timer", None)

    def seconds(self) -> int:
        return self.steps // STEP_HZ

    def run_source(self, source: bytes, names: dict[str, Any], folder: str | None) -> None:
        """The plant's loops take virtual time too, so that a hang shows."""
        on_loop, modules = partial(self.wait_us, _LOOP_US), modules_in(folder)
        run_plant(
            source, names, micropython_time(self), modules=modules, on_contact=self._keep_real_time, on_loop=on_loop
        )

    def _keep_real_time(self, contact: str) -> None:
        """Real hardware does not settle in virtual time."""
        if not self._real_time:
            _LOG.warning(
                "The plant %s, so it may be real hardware, and the emulator waits in real time. "
                "--port host is made for that.",
                contact,
            )
        self._real_time = True

    def free_bytes(self) -> int:
        return self._heap_bytes

    def collect_garbage(self) -> None:
        """A host's heap needs no help, and collecting it would take longer than most runs."""

    def collect_after(self, allocated: int) -> None:
        """Nor does it fragment."""

    def loaded_modules(self) -> list[str]:
        return []

    def unload_all_but(self, kept: list[str]) -> None:
        """A host has room for every module."""

    def allow_ctrl_c(self, allowed: bool) -> None:
        """The emulator delivers Ctrl-C only between passes of the main loop."""

    def ignore_usb_suspend(self) -> None:
        """The emulator's link has no suspended state: a pulled cable is a host that does not read."""

    def receive_byte(self, _wait_ms: int) -> int:
        return self.from_host.pop(0) if self.from_host else -1

    def input_waits(self) -> bool:
        return bool(self.from_host)

    def receive_line(self, limit: int) -> bytes:
        length = min(limit, self.from_host.find(b"\n") + 1 or limit)
        line = bytes(self.from_host[:length])
        del self.from_host[:length]
        return line

    def usb_room(self, _wait_ms: int) -> range:
        return range(self.host_reads)

    def usb_write(self, octets: memoryview, offset: int, count: int) -> None:
        self.to_host += octets[offset : offset + count]

    def start_watchdog(self) -> None:
        self.watchdog_due = self.steps + _WATCHDOG_STEPS

    def feed_watchdog(self) -> None:
        if self.watchdog_due is not None:
            self.start_watchdog()

    def stop_watchdog(self) -> None:
        self.watchdog_due = None

    def reset_cause(self) -> str:
        return self._reset

    def keep(self, slot: int, value: int) -> None:
        self.scratch[slot] = value

    def kept(self, slot: int) -> int:
        return self.scratch[slot]

    def digital_input(self, number: int) -> Callable[[], int]:
        return lambda: int(is_high(self.pins.volts(number, undriven=3.3)))

    def analog_input(self, number: int) -> Callable[[], int]:
        self._adc_pin = number
        return lambda: adc_counts(self.pins.volts(number, undriven=0)) * 65535 // 4095

    # What the board's build pastes into the kernel's interrupt handler.

    def find_arena(self) -> int:
        assert self.clock
        return self.clock.arena.address

    def take_sample(self) -> int:
        assert self.clock
        return self.clock.sample

    def queue_action(self, action: int) -> None:
        assert self.clock
        self.clock.queue(action)

    def convert(self, conversions: int) -> int:
        return conversions * adc_counts(self.pins.volts(self._adc_pin, undriven=0))
