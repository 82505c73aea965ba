"""The emulator's stand-in for the firmware's `hardware` module: the same names, in virtual time."""

import builtins
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from picosla.targets.virtual_clock import VirtualClock, VirtualLatch, VirtualPins
from picosla.targets.wiring import adc_counts, is_high
from picosla.toolchain.memory import Buffer
from picosla_fw.protocol import PACKET, STEP_HZ

_STEPS_PER_US = STEP_HZ // 1_000_000
_TICKS_WRAP = 1 << 30  # as MicroPython's do


class VirtualHardware:
    """One power-up of a board. `steps` is its time, in the clock's tenths of a microsecond."""

    Buffer = Buffer
    replace_file = staticmethod(os.replace)

    def __init__(self, files: Path, pins: VirtualPins) -> None:
        self.ROOT = f"{files}{os.sep}"
        self.pins = pins
        self.steps = 0
        self.from_host, self.to_host = bytearray(), bytearray()
        self.host_reads = True
        self.watchdog_armed = False
        self.clock: VirtualClock | None = None
        self.Latch = partial(VirtualLatch, pins)
        self._adc_pin = 0

    def advance(self, steps: int) -> None:
        self.steps += steps
        if self.clock:
            self.clock.catch_up()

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
        return self.steps // _STEPS_PER_US % _TICKS_WRAP

    def ticks_ms(self) -> int:
        return self.steps // (1000 * _STEPS_PER_US) % _TICKS_WRAP

    @staticmethod
    def ticks_add(ticks: int, delta: int) -> int:
        return (ticks + delta) % _TICKS_WRAP

    @staticmethod
    def ticks_diff(later: int, earlier: int) -> int:
        return (later - earlier + _TICKS_WRAP // 2) % _TICKS_WRAP - _TICKS_WRAP // 2

    def wait_us(self, duration: float) -> None:
        self.advance(max(0, round(duration * _STEPS_PER_US)))

    def run_source(self, source: bytes, names: dict[str, Any]) -> None:
        """The user's plant gets MicroPython's `time`, in virtual time."""
        time = SimpleNamespace(
            sleep=lambda seconds: self.wait_us(seconds * 1e6),
            sleep_ms=lambda milliseconds: self.wait_us(milliseconds * 1e3),
            sleep_us=self.wait_us,
            time=lambda: self.steps // STEP_HZ,
            **{name: getattr(self, name) for name in ("ticks_ms", "ticks_us", "ticks_add", "ticks_diff")},
        )

        def import_for_plant(name: str, *arguments: Any) -> Any:
            if name in ("machine", "rp2"):
                raise ImportError(f"the emulator has no `{name}`; --port chip has")
            return time if name in ("time", "utime") else builtins.__import__(name, *arguments)

        names["__builtins__"] = vars(builtins) | {"__import__": import_for_plant}
        exec(compile(source, "plant.py", "exec"), names)

    def free_bytes(self) -> int:
        return 1 << 20

    def unload(self, module: str) -> None:
        """A host has room for every kernel."""

    def allow_ctrl_c(self, allowed: bool) -> None:
        """The emulator delivers Ctrl-C only between passes of the main loop."""

    def receive_byte(self, _wait_ms: int) -> int:
        return self.from_host.pop(0) if self.from_host else -1

    def input_waits(self) -> bool:
        return bool(self.from_host)

    def receive_line(self, limit: int) -> bytes:
        length = min(limit, self.from_host.find(b"\n") + 1 or limit)
        line = bytes(self.from_host[:length])
        del self.from_host[:length]
        return line

    def send_packet(self, octets: memoryview, offset: int) -> int:
        if not self.host_reads:
            return 0
        self.to_host += octets[offset : offset + PACKET]
        return PACKET

    def start_watchdog(self) -> Callable[[], None]:
        self.watchdog_armed = True
        return lambda: None

    def stop_watchdog(self) -> None:
        self.watchdog_armed = False

    def digital_input(self, number: int) -> Callable[[], int]:
        return lambda: int(is_high(self.pins.volts(number, undriven=3.3)))

    def analog_input(self, number: int) -> Callable[[], int]:
        self._adc_pin = number
        return lambda: adc_counts(self.pins.volts(number, undriven=0)) * 65535 // 4095

    # What the board's build writes into the kernel's interrupt handler, which gets the clock as its argument.

    def find_arena(self) -> int:
        assert self.clock
        return self.clock.arena.address

    @staticmethod
    def take_sample(clock: VirtualClock) -> int:
        return clock.sample

    queue_action = staticmethod(VirtualClock.queue)

    def convert(self, conversions: int) -> int:
        return conversions * adc_counts(self.pins.volts(self._adc_pin, undriven=0))
