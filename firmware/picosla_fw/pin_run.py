"""A kernel scheme in a closed loop through the pins."""

from typing import Any

from picosla_fw import hardware
from picosla_fw.dialect import Config, const
from picosla_fw.engine import Engine
from picosla_fw.outbox import Outbox
from picosla_fw.plant import LONGEST_PASS_US, Plant
from picosla_fw.protocol import STEP_HZ
from picosla_fw.runs import ClockedRun
from picosla_fw.signal_watch import SignalWatch
from picosla_fw.storage import Saved

_SCAN_MS = const(10)
_SHORT_PERIOD = const(STEP_HZ // 4000)  # any longer, and one packet in each pass of the main loop is enough
_PACKETS_PER_POLL = const(48)


class PinRun(ClockedRun):
    """Each sample interrupts, and the kernel queues the next action from there.

    When the responses say nothing, the run gives up, or else closes the clock and rests with the plant parked.
    """

    def __init__(self, engine: Engine, plant: Plant, outbox: Outbox, saved: Saved | None) -> None:
        super().__init__(engine, plant, outbox, saved)
        self._watch = SignalWatch(engine.config["actions"], binary=engine.config["plant"] == "gpio", seen=self.done.low)
        self._scanned_ms = hardware.ticks_ms()
        self._lost = False
        self._rest_ends_ms: int | None = None

    def poll(self) -> bool:
        if self._rest_ends_ms is None:
            return ClockedRun.poll(self)
        left_us = 1000 * hardware.ticks_diff(self._rest_ends_ms, hardware.ticks_ms())
        if left_us > LONGEST_PASS_US:
            hardware.doze(left_us)
        else:
            hardware.sleep_us(left_us)
            self._rest_ends_ms, self._lost = None, False
            self._open_clock()
            self.start()
        return True

    def stop_soon(self) -> bool:
        return self._rest_ends_ms is None and ClockedRun.stop_soon(self)

    def halt(self) -> None:
        if self._rest_ends_ms is None:
            ClockedRun.halt(self)
            self._watch.scan(self.memory.address)

    def pause_for(self, write: Any) -> None:
        if self._rest_ends_ms is None:
            ClockedRun.pause_for(self, write)
        else:
            write()

    def lacks_signal(self) -> bool:
        return self._lost or self._watch.dark()

    def outcome(self) -> Config:
        return {"best": None if self.lacks_signal() or self._watch.doubtful() else self._engine.best()}

    def _open_clock(self) -> None:
        ClockedRun._open_clock(self)
        self._clock.on_sample(self._engine.kernel.on_sample)

    def _work(self) -> None:
        if self._period < _SHORT_PERIOD:
            self._outbox.pump_between(bool, 0, _PACKETS_PER_POLL)  # the interrupts do the work
        now = hardware.ticks_ms()
        if not self._lost and hardware.ticks_diff(now, self._scanned_ms) >= _SCAN_MS:
            self._scanned_ms = now
            self._watch.scan(self.memory.address)
            if self._watch.lost():
                self._lost = True
                self._end_stretch_soon()

    def _between_stretches(self) -> bool:
        if not self._lost:
            return ClockedRun._between_stretches(self)
        if self._patient:
            self.halt()
            milliseconds = 1000 * self._watch.rest()
            self._rest_ends_ms = hardware.ticks_add(hardware.ticks_ms(), milliseconds)
            self._plant.park()
            self._tell_of_pause(milliseconds, "no-signal")
            self._write_files()
        return self._patient
