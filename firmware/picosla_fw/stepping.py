"""A stepped run: at each tick the main loop applies a setting, waits for the plant, reads it and tells the chooser.

This is how a user's code and a main-loop scheme run. The ticks are counted from the chip's microsecond timer.
"""

import struct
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
    NOT_VALID,
    PACKET,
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
_STALE_US = const(50_000)  # after so long a wait, `valid` is read again before anything moves
_TICKS_MASK = const((1 << 30) - 1)
_NOT_DUE = const(-1)
_ON_ARRIVAL = const(-2)


class SteppedRun(Run):
    _plant: SteppedPlant

    def __init__(self, loaded: Loaded, plant: SteppedPlant, outbox: Outbox, saved: Saved | None) -> None:
        super().__init__(loaded, plant, outbox, saved)
        config, axes = loaded.config, plant.axes
        self._hints = hints = bytes(loaded.region("hints")) if config["excluding"] else b""
        plant.allows = (lambda action: hints[action] != slots.EXCLUDED) if hints else None
        self._cues: Any = None
        self._begin(loaded, saved)
        self._open_ring(1 + len(plant.input_names), len(axes))

        self._period_us: int = config["period"] // STEPS_PER_US
        self._settle_us: int | None = None if config["settle"] is None else config["settle"] // STEPS_PER_US + 1
        self._learning_us: int = config.get("learning_us", 1500)
        self._reading_us = 0  # how long a reading usually takes
        self._read_at_us = _NOT_DUE  # the phase at which to read the plant
        self._idle_ticks = 0  # missed, or spent saving or travelling
        self._until_goal = 0  # iterations, after which the goal must be looked at
        self._closing = self._in_transit = self._travelled = False
        self._opening = bool(plant.stepwise)  # the plant is on its way to the first setting, and is not read yet
        self._checks_valid = plant.description.get("has_valid") and self._period_us > _STALE_US + (self._settle_us or 0)

    def _open_ring(self, numbers: int, axes: int) -> None:
        self.record_format = "<%d%sIH%dH" % (numbers, hardware.FLOAT, axes)
        self._width = record_width(struct.calcsize(self.record_format))
        self.memory = memory = hardware.Buffer(slots.AUTOMATON + STEPPED_RING_BYTES)
        self._words = words = memory.words
        words[slots.RING], words[slots.WIDTH], words[slots.COUNT] = slots.AUTOMATON, self._width, self.done.low
        words[slots.RING_MASK] = self._mask = (STEPPED_RING_BYTES >> self._width) - 1
        self._floats, self._halves = memory.view(hardware.FLOAT), memory.view("H")
        self._float_bytes = struct.calcsize(hardware.FLOAT)
        self._packets = 1 + (1 << self._width) // PACKET  # to send in each iteration
        self._floats[slots.AUTOMATON // self._float_bytes] = 0.1
        self._rounds = self._floats[slots.AUTOMATON // self._float_bytes] != 0.1  # as an emulator's floats are longer

    def _begin(self, loaded: Loaded, saved: Saved | None) -> None:
        config, plant = loaded.config, self._plant
        self.chooser: Any
        if isinstance(loaded, Engine):
            self._learned = loaded.begin_from(saved)
            self.chooser = KernelChooser(loaded, plant.axes, plant.safe)
            if saved and saved.fits:  # state of format 1 was learned on a fixed range
                self.chooser.scale.restore(saved.notes.get("scale") or self.chooser.scale.ends or [0, 16384, 14])
            return
        if "policy" in plant.description:
            self._learned = memoryview(b"")
            self.chooser = module_of(config["scheme"]).Follower(plant, plant.description.pop("policy"))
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
        if plant.description.get("has_cues"):
            from picosla_fw.cues import Cues

            self._cues = Cues(plant, self.chooser, config)

    def describe(self) -> Config:
        return dict(Run.describe(self), inputs=self._plant.input_names, float_bytes=self._float_bytes)

    def start(self) -> None:
        self._set_goal()
        self._then_us, self._phase_us = hardware.ticks_us(), self._period_us

    @micropython.native
    def poll(self) -> bool:
        """Returns False once the last iteration is done, and the plant is within a step of where it will stay."""
        plant = self._plant
        self._until_goal = self.done.until(self._goal)
        self._elapse()
        began = self._then_us
        while (self._then_us - began) & _TICKS_MASK < _BUSY_PASS_US:
            if plant.travelling:
                self._travel()
            elif self._read_at_us != _NOT_DUE:
                if not self._wait_until(self._read_at_us):
                    break
                self._measure()
            else:
                if self._until_goal <= 0 and not self._closing:
                    self._rest()
                target = self.chooser.setting
                if self._closing:
                    plant.check_not_failing()
                    target = self.chooser.best or plant.parking()
                setting = plant.toward(target) if plant.stepwise else target
                if self._closing and setting is target and not self._has_far_to_go(target):
                    return False
                if not self._await_tick():
                    break
                self._in_transit = setting is not target
                self._apply(setting)
        return True

    def stop_soon(self) -> bool:
        self._closing = True
        return bool(self._plant.stepwise or self._plant.positions())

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
            self._until_goal = self.done.until(self._goal)
            self._skip_ticks()

    def _skip_ticks(self) -> None:
        """Time that was spent on purpose misses no tick."""
        self._elapse()
        skipped = max(0, self._phase_us // self._period_us - 1)
        self._idle_ticks += skipped
        self._phase_us = min(self._phase_us - skipped * self._period_us, self._period_us)

    def _has_far_to_go(self, target: Any) -> bool:
        """A stepper makes its last journey while the main loop still looks after the host."""
        return bool(self._plant.positions()) and target != self._plant.setting

    def _travel(self) -> None:
        self._plant.advance()
        self._elapse()
        if not self._plant.travelling:
            self._travelled = True
            if self._read_at_us == _ON_ARRIVAL:
                self._begin_settling()

    @micropython.native
    def _elapse(self) -> None:
        now = hardware.ticks_us()
        self._phase_us += (now - self._then_us) & _TICKS_MASK
        self._then_us = now

    @micropython.native
    def _wait_until(self, phase_us: int) -> bool:
        """Wait for that long after the latest tick, but for one pass at most. Returns whether the time has come."""
        if phase_us > self._phase_us:
            self._elapse()
            left = phase_us - self._phase_us
            if left > LONGEST_PASS_US:
                hardware.doze(left)
                return False
            if left > 0:
                hardware.sleep_us(left)
        return True

    @micropython.native
    def _await_tick(self) -> bool:
        """A tick that is over half a period late is missed."""
        period = self._period_us
        self._elapse()
        missed = (self._phase_us - (period >> 1)) // period
        if missed > 0:
            self._phase_us -= missed * period
            self._idle_ticks += missed
            if not self._travelled:
                self.missed.follow((self.missed.low + missed) & slots.COUNT_MASK)
        if self._phase_us < period and not self._wait_until(period):
            return False
        self._phase_us -= period
        self._travelled = False
        return True

    @micropython.native
    def _apply(self, setting: Any) -> None:
        plant = self._plant
        if self._checks_valid and setting != plant.setting and not self._closing and not plant.may_move():
            setting, self._in_transit = plant.setting, True
        plant.move(setting)
        if self._opening and self._in_transit and setting is not plant.setting:
            self._idle_ticks += 1
        elif not self._closing:
            self._opening = False
            if plant.travelling:
                self._read_at_us = _ON_ARRIVAL
            else:
                self._begin_settling()

    @micropython.native
    def _begin_settling(self) -> None:
        if self._plant.strobes:
            self._plant.strobe(True)
        if self._settle_us is not None:
            self._elapse()
            self._read_at_us = max(0, self._phase_us + self._settle_us)
        else:  # as late as reading and learning allow
            wait_us = self._period_us - 2 * self._reading_us - self._learning_us
            if not self._reading_us:
                wait_us = self._period_us >> 1
            self._read_at_us = max(0, wait_us) + (self._phase_us if self._travelled else 0)

    @micropython.native
    def _measure(self) -> None:
        plant, chooser = self._plant, self.chooser
        self._read_at_us = _NOT_DUE
        if self._settle_us is None:
            began = hardware.ticks_us()
            reading = plant.read()
            self._reading_us += (((hardware.ticks_us() - began) & _TICKS_MASK) - self._reading_us >> 2) + 1
        else:
            reading = plant.read()
        if plant.strobes:
            plant.strobe(False)

        count, floats, halves, trouble = self.done.low, self._floats, self._halves, plant.trouble
        at = (slots.AUTOMATON + ((count & self._mask) << self._width)) // self._float_bytes
        floats[at] = reading
        if self._rounds:  # so that the chooser is told what is logged, on every target
            reading = floats[at]
        for value in plant.inputs:
            at += 1
            floats[at] = value
        flags_at = at = ((at + 1) * self._float_bytes >> 1) + 2
        self._words[(at >> 1) - 1] = self._idle_ticks & slots.COUNT_MASK
        for index in plant.setting:
            at += 1
            halves[at] = index

        state = chooser.state
        flags = state << STATE_SHIFT | trouble
        if trouble or self._in_transit or self._cues:
            flags |= self._tell_with_care(reading)
        else:
            flags |= chooser.tell(reading, True, plant.margin) or 0
        halves[flags_at] = flags
        self._words[slots.COUNT] = count = (count + 1) & slots.COUNT_MASK
        self.done.follow(count)
        self._until_goal -= 1
        if state == NO_SIGNAL and not self._patient:
            self._closing = True
        self._outbox.go_on(self._packets)

    @micropython.native
    def _tell_with_care(self, reading: float) -> int:
        """A broken limit is left at once, even if the reading is not valid. Otherwise such a reading moves nothing."""
        plant, cues, penalty = self._plant, self._cues, 0
        broken = bool(plant.trouble & LIMIT_BROKEN)
        if plant.trouble & NOT_VALID:
            broken = broken and plant.retreat()
            is_news = broken
        else:
            is_news = plant.moved and (broken or not self._in_transit)
            if broken:
                plant.retreat()
        if cues and cues.intervene(reading):
            is_news = False
        if is_news:
            penalty = self.chooser.tell(reading, not broken, plant.margin) or 0
        if cues and cues.unsaved:
            cues.save()
            self._skip_ticks()
        return penalty
