"""The `emulator` target: the firmware under CPython. It runs only while the host reads, in virtual time."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from picosla.targets.virtual_clock import VirtualPins
from picosla.targets.virtual_drivers import VirtualDrivers
from picosla.targets.virtual_hardware import Hung, VirtualHardware, WatchdogReset
from picosla.targets.wiring import Wiring
from picosla.toolchain.interpreted import Runtime
from picosla_fw.protocol import STEP_HZ

_PICO_HEAP_BYTES = 195_000  # free once the firmware has started
_PASS = STEP_HZ // 40  # under half of a table run's lookahead
_MOST_TICKS_PER_PASS = 256  # half of the lookahead that the smallest ring allows
_CTRL_C, _CTRL_D = b"\x03", b"\x04"


class Emulator:
    target = "emulator"
    hardware_class = VirtualHardware
    runtime_class = Runtime
    longest_read = STEP_HZ // 10

    def __init__(
        self, wiring: Wiring | None = None, *, heap_bytes: int = _PICO_HEAP_BYTES, files: Path | None = None
    ) -> None:
        """A small heap makes a small arena, and so a ring that soon overflows. `files` is its file system."""
        self._heap_bytes = heap_bytes
        self._folder = tempfile.TemporaryDirectory(prefix="picosla-")
        self.files = files or Path(self._folder.name)
        self.pins = VirtualPins(wiring, self)
        self.hardware = self.hardware_class(self.files, self.pins, heap_bytes)
        self._server: Any = None  # None at the REPL
        self._boot("power")

    def read(self) -> bytes:
        self._run(self.longest_read, until_output=True)
        data = bytes(self.hardware.to_host)
        self.hardware.to_host.clear()
        return data

    def write(self, data: bytes) -> None:
        if _CTRL_C in data:
            self.hardware.from_host.clear()
            if self._server:
                server, self._server, self._hung = self._server, None, False
                self._execute(server.shut_down)
            data = b"\r" + data.rpartition(_CTRL_C)[2]
        if self._server:
            self.hardware.from_host += data
        elif _CTRL_D in data:
            self.hardware.to_host += b"MPY: soft reboot\r\n"
            self._boot("soft")
        else:
            self.hardware.to_host += data.translate(None, b"\n\x02").replace(b"\r", b"\r\n>>> ")

    def now(self) -> float:
        return self.hardware.steps / STEP_HZ

    def close(self) -> None:
        self._server = None
        self._folder.cleanup()

    def stall(self, seconds: float) -> None:
        """Let the board run while the host takes nothing from it."""
        self.hardware.host_reads = False
        self.hardware.left_alone_until = self.hardware.steps + round(seconds * STEP_HZ)
        self._run(round(seconds * STEP_HZ), until_output=False)
        self.hardware.host_reads = True

    def power_cycle(self, seconds_off: float = 0) -> None:
        """Everything is lost but the files."""
        self.hardware.steps += round(seconds_off * STEP_HZ)
        self._boot("power")

    def high_pins(self, mask: int) -> int:
        """Those of the GPIOs in the mask that are driven high."""
        return self.pins.high & mask

    def duty(self, pin: int) -> float:
        return self.pins.duties.get(pin, 0.0)

    def wire(self, wiring: Wiring) -> Callable[[], None]:
        """Connect a plant. Returns the function that disconnects it."""
        self.pins.wiring = wiring
        return lambda: setattr(self.pins, "wiring", None)

    def _boot(self, reset: str) -> None:
        if reset != "soft":
            self.pins.high = 0
        self.pins.duties.clear()
        before, self.hardware = self.hardware, self.hardware_class(self.files, self.pins, self._heap_bytes, reset)
        self.hardware.steps, self.hardware.to_host = before.steps, before.to_host
        self.hardware.host_reads, self.hardware.left_alone_until = before.host_reads, before.left_alone_until
        if reset != "power":
            self.hardware.scratch = before.scratch
        drivers = {"picosla_fw.drivers": VirtualDrivers(self.pins)}
        self._server = self.runtime_class(self.hardware, drivers).module("picosla_fw.server").Server()
        self._hung = False
        self._execute(self._server.autostart)

    def _execute(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Hung:
            self._hung = True
        except WatchdogReset:
            self._boot("watchdog")

    def _run(self, steps: int, *, until_output: bool) -> None:
        end = self.hardware.steps + steps
        while (hardware := self.hardware).steps < end:
            before = hardware.steps, len(hardware.to_host), len(hardware.from_host)
            if self._server and not self._hung:
                self._execute(self._server.poll)
            # The link and the processor are as fast as need be: time passes only when they have nothing to do.
            if before == (hardware.steps, len(hardware.to_host), len(hardware.from_host)):
                if until_output and hardware.to_host:
                    return
                self._execute(partial(hardware.advance, min(self._idle_steps(), end - hardware.steps)))

    def _idle_steps(self) -> int:
        clock = self.hardware.clock
        if clock is None or self._hung:
            return _PASS
        return max(clock.period, min(_PASS, _MOST_TICKS_PER_PASS * clock.period))
