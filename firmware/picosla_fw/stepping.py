"""A stepped run: at each tick the main loop applies a setting, waits for the plant, reads it and tells the chooser.

This is how a user's code and a main-loop scheme run. The ticks are counted from the chip's microsecond timer.
"""

import struct
from array import array
from collections.abc import Sequence
from typing import Any

from picosla_fw import hardware, slots
from picosla_fw.axes import action_of, setting_of
from picosla_fw.choosers import KernelChooser
from picosla_fw.dialect import Config, const, micropython
from picosla_fw.engine import Engine, Loaded
from picosla_fw.outbox import Outbox
from picosla_fw.plant import LONGEST_PASS_US
from picosla_fw.protocol import (
    LIMIT_BROKEN,
    LONGEST_REST_S,
    NO_SIGNAL,
    STATE_SHIFT,
    STEP_HZ,
    STEPPED_RING_BYTES,
    STEPS_PER_US,
    record_width,
)
from picosla_fw.runs import Run
from picosla_fw.schemes import module_of
from picosla_fw.stepped_plant import SteppedPlant
from picosla_fw.storage import Saved

_BUSY_PASS_US = const(4000)  # a fast run makes several iterations in one pass of the main loop


class SteppedRun(Run):
    _plant: SteppedPlant

    def __init__(self, loaded: Loaded, plant: SteppedPlant, outbox: Outbox, saved: Saved | None) -> None:
        super().__init__(loaded, plant, outbox, saved)
        config, axes = loaded.config, plant.axes
        self._stepwise = any(axis.max_step is not None for axis in axes)
        self._hints = bytes(loaded.region("hints")) if config["excluding"] else b""
        self._begin(loaded, saved)

        self._rounding: Any = array(hardware.FLOAT, [0])  # so that the chooser is told what is logged, on every target
        self.record_format = "<%d%sIH%dH" % (1 + len(plant.input_names), hardware.FLOAT, len(axes))
        self._width = record_width(struct.calcsize(self.record_format))
        self.memory = hardware.Buffer(slots.AUTOMATON + STEPPED_RING_BYTES)
        self._words = words = self.memory.words
        words[slots.RING], words[slots.WIDTH], words[slots.COUNT] = slots.AUTOMATON, self._width, self.done.low
        words[slots.RING_MASK] = self._mask = (STEPPED_RING_BYTES >> self._width) - 1

        self._period_us: int = config["period"] // STEPS_PER_US
        self._settle_us: int | None = None if config["settle"] is None else config["settle"] // STEPS_PER_US + 1
        self._learning_us: int = config.get("learning_us", 1500)
        self._reading_us = 0  # how long a reading usually takes
        self._read_at_us = -1  # the phase at which to read the plant; negative while no setting is settling
        self._idle_ticks = 0  # missed, or spent saving
        self._closing = self._in_transit = False

    def _begin(self, loaded: Loaded, saved: Saved | None) -> None:
        config, plant = loaded.config, self._plant
        self.chooser: Any
        if isinstance(loaded, Engine):
            self._learned = loaded.begin_from(saved)
            self.chooser = KernelChooser(loaded, plant.axes, plant.safe)
            if saved and saved.fits:  # state of format 1 was learned on a fixed range
                self.chooser.scale.restore(saved.notes.get("scale") or self.chooser.scale.ends or [0, 16384, 14])
            return
        search = module_of(config["scheme"]).Search
        memory = hardware.Buffer(search.memory_bytes(plant.axes))
        suggested = plant.description.get("suggestions", [])
        if saved and saved.best is not None:
            suggested = [setting_of(plant.axes, saved.best)] + suggested  # noqa: RUF005
        self._learned = memory.octets
        self.chooser = search(
            plant.axes,
            memory,
            maximise=config["maximise"],
            good_enough=plant.description.get("good_enough"),
            excluded=self._hints or None,
            suggestions=suggested,
            rest=plant.safe,
            longest_rest=LONGEST_REST_S * STEP_HZ // config["period"],
        )
        self.chooser.begin(config["seed"])
        if saved and saved.fits:
            saved.read_into(self._learned)
            self.chooser.moved_to(plant.setting)

    def describe(self) -> Config:
        float_bytes = struct.calcsize(hardware.FLOAT)
        return dict(Run.describe(self), inputs=self._plant.input_names, float_bytes=float_bytes)

    def start(self) -> None:
        self._set_goal()
        self._then_us, self._phase_us = hardware.ticks_us(), self._period_us

    def poll(self) -> bool:
        """Returns False once the last iteration is done, and the plant is within a step of where it will stay."""
        began = hardware.ticks_us()
        while hardware.ticks_diff(self._then_us, began) < _BUSY_PASS_US:
            if self._read_at_us >= 0:
                if not self._wait_until(self._read_at_us):
                    break
                self._measure()
                self._outbox.pump()
                continue
            if not self._closing and self.done.until(self._goal) <= 0:
                self._rest()
            target = self.chooser.setting
            if self._closing:
                target = self.chooser.best or self._plant.safe
            setting = self._toward(target) if self._stepwise else target
            if self._closing and setting is target:
                return False
            if not self._await_tick():
                break
            self._in_transit = setting is not target
            self._apply(setting)
        return True

    def stop_soon(self) -> bool:
        self._closing = True
        return self._stepwise

    def halt(self) -> None:
        self._plant.strobe(False)

    def outcome(self) -> Config:
        best = self.chooser.best
        if best is None:
            return {"best": None}
        return {"best": action_of(self._plant.axes, best), "best_reading": self.chooser.best_reading}

    def _notes(self) -> Config:
        return {"scale": self.chooser.scale.ends} if isinstance(self.chooser, KernelChooser) else {}

    def _rest(self) -> None:
        """Between two stretches."""
        self._closing = self.done.value() >= self._end
        if not self._closing:
            self._write_files()
            self._set_goal()
            self._elapse()
            skipped = max(0, self._phase_us // self._period_us - 1)
            self._idle_ticks += skipped
            self._phase_us = min(self._phase_us - skipped * self._period_us, self._period_us)

    def _toward(self, target: Sequence[int]) -> Sequence[int]:
        """The target itself if it is within `max_step`, and otherwise the next allowed setting on the way."""
        axes, setting = self._plant.axes, self._plant.setting or target
        while True:
            setting = [axes[at].reach(setting[at], target[at]) for at in range(len(axes))]
            if all(setting[at] == target[at] for at in range(len(axes))):
                return target
            if not self._hints or self._hints[action_of(axes, setting)] != slots.EXCLUDED:
                return setting

    @micropython.native
    def _elapse(self) -> None:
        now = hardware.ticks_us()
        self._phase_us += hardware.ticks_diff(now, self._then_us)
        self._then_us = now

    @micropython.native
    def _wait_until(self, phase_us: int) -> bool:
        """Wait for that long after the latest tick, but for one pass at most. Returns whether the time has come."""
        self._elapse()
        left = phase_us - self._phase_us
        if left > LONGEST_PASS_US:
            hardware.doze(left)
        elif left > 0:
            hardware.sleep_us(left)
        return left <= LONGEST_PASS_US

    @micropython.native
    def _await_tick(self) -> bool:
        """A tick that is over half a period late is missed."""
        period = self._period_us
        if not self._wait_until(period):
            return False
        missed = (self._phase_us - (period >> 1)) // period
        if missed > 0:
            self._phase_us -= missed * period
            self._idle_ticks += missed
            self.missed.follow((self.missed.low + missed) & slots.COUNT_MASK)
            if not self._wait_until(period):
                return False
        self._phase_us -= period
        return True

    @micropython.native
    def _apply(self, setting: Sequence[int]) -> None:
        self._plant.move(setting, True)
        if self._closing:
            self._plant.strobe(False)
        elif self._settle_us is not None:
            self._elapse()
            self._read_at_us = self._phase_us + self._settle_us
        elif self._reading_us:  # as late as reading and learning allow
            self._read_at_us = max(0, self._period_us - 2 * self._reading_us - self._learning_us)
        else:
            self._read_at_us = self._period_us >> 1

    @micropython.native
    def _measure(self) -> None:
        plant, chooser, rounding, began = self._plant, self.chooser, self._rounding, hardware.ticks_us()
        self._read_at_us = -1
        rounding[0] = plant.read()
        reading = rounding[0]
        self._reading_us += (hardware.ticks_diff(hardware.ticks_us(), began) - self._reading_us >> 2) + 1
        flags = chooser.state << STATE_SHIFT | (0 if plant.within_limits else LIMIT_BROKEN)
        if not self._in_transit:
            # The difference is not 0 for NaN and infinity.
            flags |= chooser.tell(reading if reading - reading == 0 else None, plant.within_limits) or 0
        count = self.done.low
        offset = slots.AUTOMATON + ((count & self._mask) << self._width)
        fields = plant.inputs + [self._idle_ticks & slots.COUNT_MASK, flags] + plant.setting  # noqa: RUF005
        struct.pack_into(self.record_format, self.memory.octets, offset, reading, *fields)
        self._words[slots.COUNT] = count = (count + 1) & slots.COUNT_MASK
        self.done.follow(count)
        if chooser.state == NO_SIGNAL and not self._patient:
            self._closing = True
