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
    FRAME_BYTES,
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

_BUSY_PASS_US = const(20_000)  # a fast run makes several iterations in one pass of the main loop
_STALE_US = const(50_000)  # after so long a wait, `valid` is read again before anything moves
_LONGEST_GAP = const(64)  # in the readings, after which a run names no best setting
_TICKS_MASK = const((1 << 30) - 1)
_CATCH_UP_US = const(2500)  # a tick is missed if later than this and than half a period. The host is served meanwhile.

# The stages of an iteration.
_CHOOSING = const(0)
_TRAVELLING = const(1)
_ARRIVED = const(2)
_SETTLING = const(3)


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
        self._closing = False

    def _open_ring(self, numbers: int, axes: int) -> None:
        self.record_format = "<%d%sIH%dH" % (numbers, hardware.FLOAT, axes)
        self._width = record_width(struct.calcsize(self.record_format))
        self.memory = memory = hardware.Buffer(slots.AUTOMATON + STEPPED_RING_BYTES)
        self._words = words = memory.words
        words[slots.RING], words[slots.WIDTH], words[slots.COUNT] = slots.AUTOMATON, self._width, self.done.low
        words[slots.RING_MASK] = self._mask = (STEPPED_RING_BYTES >> self._width) - 1
        self._float_bytes = struct.calcsize(hardware.FLOAT)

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
        config, plant = self._config, self._plant
        period = config["period"] // STEPS_PER_US
        settle = -1 if config["settle"] is None else config["settle"] // STEPS_PER_US + 1
        unsettled_for = period - config.get("learning_us", 1500)  # with no settling time, the wait and the reading
        checks_valid = plant.description.get("has_valid") and 0 <= settle < period - _STALE_US
        self._pace = period, settle, unsettled_for, max(period >> 1, _CATCH_UP_US), checks_valid
        strobe = plant.strobe if plant.strobes else None
        to_plant = hardware.ticks_us, plant.move, plant.read, plant.toward
        self._functions: Any = to_plant + (self.chooser.tell, strobe, self._writer(), hardware.sleep_us)  # noqa: RUF005
        # While `opening`, the plant is on its way to its first setting and is not read yet. Ticks are `excused`, and
        # not missed, while the time goes on saving or on travel.
        opening, excused, in_transit = bool(plant.stepwise), False, False
        stage, phase, due, then, reading_us, idle_ticks = _CHOOSING, period, 0, hardware.ticks_us(), period >> 2, 0
        self._kept: list[Any] = [stage, phase, due, then, reading_us, idle_ticks, opening, excused, in_transit]

    @micropython.native
    def poll(self) -> bool:
        """Returns False once the last iteration is done, and the plant is within a step of where it will stay.

        It is one function that keeps all it needs in locals, since on a Pico each call of a method takes 15 µs.
        Times are in microseconds, and a phase counts from the latest tick.
        """
        plant, chooser, cues, done, stepwise = self._plant, self.chooser, self._cues, self.done, self._plant.stepwise
        ticks, move, read, toward, tell, strobe, write, sleep = self._functions
        period, settle, unsettled_for, tolerance, checks_valid = self._pace
        stage, phase, due, then, reading_us, idle_ticks, opening, excused, in_transit = kept = self._kept
        until_goal, closing, began = done.until(self._goal), self._closing, ticks()
        setting: Any = None
        times_reading = settle < 0 and unsettled_for > period >> 3  # otherwise there is no time to spare for a wait
        while True:
            now = ticks()
            phase += (now - then) & _TICKS_MASK
            then = now
            if (now - began) & _TICKS_MASK >= _BUSY_PASS_US:
                break
            if stage == _TRAVELLING or (stage == _CHOOSING and plant.travelling):
                plant.advance()
                excused = True
                if stage == _TRAVELLING and not plant.travelling:
                    stage = _ARRIVED
                continue

            if stage == _CHOOSING:
                if until_goal <= 0 and not closing:
                    self._rest()
                    until_goal, closing, excused = done.until(self._goal), self._closing, True
                    continue
                target = self._last_setting() if closing else chooser.setting
                setting = toward(target) if stepwise else target
                in_transit = setting is not target
                if closing and not in_transit and not self._has_far_to_go(target):
                    return False
                if phase - period >= tolerance:
                    missed = (phase - tolerance) // period
                    phase -= missed * period
                    idle_ticks += missed
                    if not excused:
                        self.missed.follow((self.missed.low + missed) & slots.COUNT_MASK)
                due = period
            elif stage == _ARRIVED:
                if strobe:
                    strobe(True)
                if settle >= 0:
                    due = phase + settle
                else:  # as late as reading and learning allow
                    due = unsettled_for - 2 * reading_us + (phase if excused else 0)
                stage = _SETTLING

            if due - phase > LONGEST_PASS_US:
                hardware.doze(due - phase)
                break
            if due > phase:
                sleep(due - phase)

            if stage == _CHOOSING:
                phase -= period
                excused = False
                if checks_valid and setting != plant.setting and not closing and not plant.may_move():
                    setting, in_transit, opening = plant.setting, True, False
                move(setting)
                if closing or (opening and in_transit):
                    idle_ticks += 1
                else:
                    stage, opening = _TRAVELLING if plant.travelling else _ARRIVED, False
                continue

            if not times_reading:
                reading = read()
            else:
                now = ticks()
                reading = read()
                reading_us += (((ticks() - now) & _TICKS_MASK) - reading_us >> 1) + 1
            if strobe:
                strobe(False)
            state, trouble = chooser.state, plant.trouble
            reading = write(reading, idle_ticks, state << STATE_SHIFT | trouble)
            if trouble or in_transit or cues:
                penalty = self._tell_with_care(reading, in_transit)
                if cues and cues.unsaved:
                    cues.save()
                    excused = True
            else:
                penalty = tell(reading, True, plant.margin)
            if penalty:  # the record is not sent before the next is written, or the pass ends
                self._octets[slots.AUTOMATON + ((done.low - 1 & self._mask) << self._width) + self._flags_at] |= 1
            if state == NO_SIGNAL and not self._patient:
                self._closing = closing = True
            until_goal -= 1
            stage = _CHOOSING
        kept[0], kept[1], kept[2] = stage, phase, due
        kept[3], kept[4], kept[5] = then, reading_us, idle_ticks
        kept[6], kept[7], kept[8] = opening, excused, in_transit
        return True

    def stop_soon(self) -> bool:
        self._closing = True
        return bool(self._plant.stepwise or self._plant.positions())

    def halt(self) -> None:
        self._plant.strobe(False)

    def outcome(self) -> Config:
        best = self.chooser.best
        if best is None or self._readings_have_ceased():
            return {"best": None}
        return {"best": action_of(self._plant.axes, best), "best_reading": self.chooser.best_reading}

    def _readings_have_ceased(self) -> bool:
        """Whether the latest readings were all missing, though valid. A chooser only skips those."""
        for back in range(1, _LONGEST_GAP + 1):
            offset = slots.AUTOMATON + ((self.done.low - back & self._mask) << self._width)
            reading = struct.unpack_from(self.record_format, self._octets, offset)[0]
            if reading == reading or self._octets[offset + self._flags_at] & NOT_VALID:
                return False
        return True

    def _notes(self) -> Config:
        return {"scale": self.chooser.scale.ends} if isinstance(self.chooser, KernelChooser) else {}

    def _writer(self) -> Any:
        """Makes the function that logs a reading. That returns the reading as logged, which is what is learned from."""
        memory: Any = self.memory
        done, inputs, setting = self.done, self._plant.inputs, self._plant.setting
        floats, halves, words, go_on = memory.view(hardware.FLOAT), memory.view("H"), memory.words, self._outbox.go_on
        mask, width, float_shift = self._mask, self._width, self._float_bytes // 8 + 2
        self._octets, self._flags_at = memory.octets, (1 + len(inputs) << float_shift) + 4  # within a record
        flags_at, pump, half_frame = self._flags_at >> 1, self._outbox.pump, (FRAME_BYTES >> 1 >> width) - 1
        packets = 1 + (1 << width) // PACKET + min(self._pace[0] // 2000, 16)  # a slow run has time for more
        between_packets = max(0, (PACKET >> 1 >> width) - 1) if packets == 1 else 0
        floats[slots.AUTOMATON >> float_shift] = 0.1
        rounds = floats[slots.AUTOMATON >> float_shift] != 0.1  # as it does where floats are longer than a board's

        @micropython.native
        def write(reading: float, idle_ticks: int, flags: int) -> float:
            count = done.low
            if not count & half_frame:
                pump()
            elif not count & between_packets:
                go_on(packets)
            offset = slots.AUTOMATON + ((count & mask) << width)
            at = offset >> float_shift
            floats[at] = reading
            if rounds:
                reading = floats[at]
            if inputs:
                for value in inputs:
                    at += 1
                    floats[at] = value
            at = (offset >> 1) + flags_at
            words[(at >> 1) - 1] = idle_ticks & slots.COUNT_MASK
            halves[at] = flags
            for index in setting:
                at += 1
                halves[at] = index
            words[slots.COUNT] = count = (count + 1) & slots.COUNT_MASK
            if count:
                done.low = count
            else:
                done.follow(count)
            return reading

        return write

    def _rest(self) -> None:
        """Between two stretches."""
        self._closing = self.done.value() >= self._end
        if not self._closing:
            self._write_files()
            self._set_goal()

    def _last_setting(self) -> Any:
        self._plant.check_not_failing()
        return self.chooser.best or self._plant.parking()

    def _has_far_to_go(self, target: Any) -> bool:
        """A stepper makes its last journey while the main loop still looks after the host."""
        return bool(self._plant.positions()) and target != self._plant.setting

    @micropython.native
    def _tell_with_care(self, reading: float, in_transit: bool) -> Any:
        """A broken limit is left at once, even if the reading is not valid. Otherwise such a reading moves nothing."""
        plant, chooser, cues = self._plant, self.chooser, self._cues
        broken = bool(plant.trouble & LIMIT_BROKEN)
        is_news = plant.moved and (broken or not in_transit)
        retreated = broken and plant.retreat()
        if cues and cues.intervene(reading):
            return 0
        if plant.trouble & NOT_VALID and not retreated:
            return 0
        penalty = is_news and chooser.tell(reading, not broken, plant.margin)
        # With no good setting to go back to, the limit has moved, and what was learned no longer holds.
        if broken and not retreated and plant.back_off() and hasattr(chooser, "search_again"):
            chooser.search_again(plant.setting)
            chooser.moved_to(plant.setting)
        return penalty
