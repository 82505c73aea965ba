"""A stepped run: at each tick the main loop applies a setting, waits for the plant, reads it and tells the chooser.

This is how a user's code and a main-loop scheme run. The ticks are counted from the chip's microsecond timer.

A garbage collection or a long decision holds the loop up. The ticks that fall due meanwhile are made late, and the
loop catches up: by half a period at once, and then by an eighth at each tick. If it falls too far behind, it drops them
as missed.
"""

import struct
from typing import Any

from picosla_fw import hardware, slots
from picosla_fw.axes import action_of, setting_of
from picosla_fw.dialect import Config, const, micropython, ptr8, ptr16, ptr32
from picosla_fw.engine import Engine, Loaded
from picosla_fw.outbox import Outbox
from picosla_fw.plant import LONGEST_PASS_US
from picosla_fw.protocol import (
    FRAME_BYTES,
    LATE,
    LIMIT_BROKEN,
    NO_SIGNAL,
    NOT_VALID,
    PACKET,
    SEARCHING,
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

_FAST_PERIOD_US = const(4000)  # the rest of the main loop takes most of a millisecond,
_FAST_PASS_US = const(60_000)  # so a fast run returns to it less often,
_LISTEN_US = const(10_000)  # unless the host has spoken
_STALE_US = const(50_000)  # after so long a wait, `valid` is read again before anything moves
_LONGEST_GAP = const(64)  # in the readings, after which a run names no best setting
_LEAST_FREE = const(16_384)
_TICKS_MASK = const((1 << 30) - 1)
_MOST_DELAY_US = const(40_000)  # that is made up. A garbage collection takes 9 to 24 ms on a Pico.
_LONGEST_PERIOD_US = const(1 << 28)  # a longer one is counted in milliseconds, so that its sums fit 32 bits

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
        records = max(_LONGEST_GAP, STEP_HZ // 3 // self._config["period"])  # a third of a second's, at least
        size = STEPPED_RING_BYTES
        hardware.collect_garbage()
        while size >> 1 >= records << self._width and hardware.free_bytes() < 2 * size + _LEAST_FREE:  # as on a Pico W
            size >>= 1
        self.memory = memory = hardware.Buffer(slots.AUTOMATON + size)
        self._words = words = memory.words
        words[slots.RING], words[slots.WIDTH], words[slots.COUNT] = slots.AUTOMATON, self._width, self.done.low
        words[slots.RING_MASK] = self._mask = (size >> self._width) - 1
        self._float_bytes = struct.calcsize(hardware.FLOAT)
        self._flags_at = numbers * self._float_bytes + 4  # within a record
        floats, plant = memory.view(hardware.FLOAT), self._plant
        self._to_log: Any = (
            memory.address,
            self._flags_at,
            self._float_bytes // 8 + 2,
            floats,
            plant.inputs,
            plant.setting,
        )
        floats[slots.AUTOMATON // self._float_bytes] = 0.1
        self._rounds = floats[slots.AUTOMATON // self._float_bytes] != 0.1  # as where floats are longer than a board's

    def _begin(self, loaded: Loaded, saved: Saved | None) -> None:
        config, plant = loaded.config, self._plant
        self.chooser: Any
        if isinstance(loaded, Engine):
            from picosla_fw.choosers import KernelChooser

            self._learned = loaded.begin_from(saved)
            self.chooser = KernelChooser(loaded, plant.axes, plant.safe, plant.reads_whole_numbers)
            if saved and saved.fits:  # state of format 1 was learned on a fixed range
                self.chooser.scale.restore(saved.notes.get("scale") or self.chooser.scale.ends or [0, 16384, 14])
            return
        if "policy" in plant.description:
            self._learned = memoryview(b"")
            self.chooser = module_of(config["scheme"]).Follower(plant, plant.description.pop("policy"))
            return
        from picosla_fw.searches import begin_search

        description = plant.description
        if saved and saved.best is not None:
            description["suggestions"] = [setting_of(plant.axes, saved.best)] + description.get("suggestions", [])  # noqa: RUF005
        self.chooser, memory = begin_search(config, description, plant.axes, self._hints, plant.safe)
        self._learned = memory.octets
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
        period_us = config["period"] // STEPS_PER_US
        self._unit_us = unit = 1 if period_us < _LONGEST_PERIOD_US else 1000
        self._period = period = period_us // unit
        self._settle = -1 if config["settle"] is None else config["settle"] // STEPS_PER_US // unit + 1
        self._learning = config.get("learning_us", 1500) // unit + 1
        self._is_stale = 0 <= self._settle < period - _STALE_US // unit
        self._packets = 1 + (1 << self._width) // PACKET + min(period_us // 2000, 16)  # a slow run has time for more
        ticks = hardware.ticks_us if unit == 1 else hardware.ticks_ms
        sleep = hardware.sleep_us if unit == 1 else lambda duration: hardware.sleep_us(duration * unit)
        self._functions: Any = (
            ticks,
            sleep,
            plant.toward if plant.stepwise else None,
            plant.move,
            plant.strobe if plant.strobes else None,
            plant.read,
            self._write_record,
            self.chooser.tell,
            self._outbox.go_on,
        )
        self._opening = len(plant.stepwise)  # the plant is on its way to its first setting, and is not logged yet
        self._stage, self._phase, self._due, self._then, self._lag = _CHOOSING, period, 0, ticks(), 0
        self._reading_time, self._idle_ticks = period >> 2, 0
        self._late = self._excused = self._in_transit = 0

    @micropython.viper
    def poll(self) -> bool:
        """Returns False once the last iteration is done, and the plant is within a step of where it will stay.

        It is one function that keeps all it needs in locals, since on a Pico each call of a method takes 15 µs.
        `phase` and `due` count from the latest tick. `lag` is the part of a delay that the next tick must keep.
        Ticks are `excused`, and not missed, while the time goes on saving or on travel.
        """
        plant, chooser, cues = self._plant, self.chooser, self._cues
        ticks, sleep, toward, move, strobe, read, write, tell, send = self._functions
        period, settle, unit = int(self._period), int(self._settle), int(self._unit_us)
        read_by = period - int(self._learning)  # with no settling time, the wait and the reading share this long
        longest_wait, most_delay = LONGEST_PASS_US // unit, _MOST_DELAY_US // unit
        longest_pass = listen_at = longest_wait
        if period <= _FAST_PERIOD_US:
            longest_pass, listen_at = _FAST_PASS_US, _LISTEN_US
        stage, phase, due, then = int(self._stage), int(self._phase), int(self._due), int(self._then)
        lag, reading_time, idle_ticks = int(self._lag), int(self._reading_time), int(self._idle_ticks)
        late, excused, in_transit = int(self._late), int(self._excused), int(self._in_transit)
        opening, closing, trouble = int(self._opening), int(self._closing), int(plant.trouble)
        is_stale, hurries = int(self._is_stale), int(self._config.get("hurries", True))
        packets, width = int(self._packets), int(self._width)
        half_frame, half_packet = (FRAME_BYTES >> 1 >> width) - 1, 0
        if packets == 1:
            half_packet = (PACKET >> 1 >> width) - 1
        loop, octets, flags_at = ptr32(self.memory.address), ptr8(self.memory.address), int(self._flags_at)
        until_goal, began = int(self.done.until(self._goal)), int(ticks())
        setting: Any = plant.setting
        while True:
            now = int(ticks())
            phase += (now - then) & _TICKS_MASK
            then = now
            if (now - began) & _TICKS_MASK >= listen_at and stage != _ARRIVED:
                if listen_at >= longest_pass or hardware.input_waits():
                    break
                listen_at += _LISTEN_US
            if stage == _TRAVELLING or (stage == _CHOOSING and plant.travelling):
                plant.advance()
                excused = 1
                if stage == _TRAVELLING and not plant.travelling:
                    stage, lag = _ARRIVED, phase + ((int(ticks()) - now) & _TICKS_MASK)
                continue

            if stage == _CHOOSING:
                if until_goal <= 0 and not closing:
                    self._rest()
                    until_goal, closing, excused = int(self.done.until(self._goal)), int(self._closing), 1
                    continue
                setting = target = chooser.setting
                if closing:
                    setting = target = self._last_setting()
                in_transit = 0
                if toward:
                    setting = toward(target)
                    if setting is not target:
                        in_transit = 1
                if closing and not in_transit and not self._has_far_to_go(target):
                    return False
                if excused:
                    lag = 0
                delay = phase - period
                if delay > period >> 1 and (excused or delay > most_delay):
                    dropped = (delay + (period >> 1)) // period
                    phase, lag = phase - dropped * period, 0
                    idle_ticks = (idle_ticks + dropped) & slots.COUNT_MASK
                    if not excused:
                        self.missed.follow((int(self.missed.low) + dropped) & slots.COUNT_MASK)
                due = period + lag
            elif stage == _ARRIVED:
                if strobe:
                    strobe(True)
                due = phase + settle
                if settle < 0:  # as late as reading and learning allow
                    due = lag + read_by - 2 * reading_time
                stage = _SETTLING

            if due - phase > longest_wait:
                self._doze(due - phase)
                break
            if due > phase:
                sleep(due - phase)

            if stage == _CHOOSING:
                delay = lag if due > phase else phase - period
                phase, lag, late, excused = phase - period, lag - (period >> 3), 0, 0
                if delay > period >> 1:
                    late = LATE
                if lag < delay - (period >> 1):
                    lag = delay - (period >> 1)
                if lag < 0:
                    lag = 0
                if (opening or is_stale or trouble & NOT_VALID) and not closing and self._must_stay(setting, opening):
                    setting, in_transit, opening = plant.setting, 1, 0
                move(setting)
                if closing or (opening and in_transit):
                    idle_ticks = (idle_ticks + 1) & slots.COUNT_MASK
                    continue
                stage, opening = _ARRIVED, 0
                if plant.travelling:
                    stage = _TRAVELLING
                continue

            now = int(ticks())
            reading = read()
            if strobe:
                strobe(False)
            then_read = int(ticks())
            reading_time += (((then_read - now) & _TICKS_MASK) - reading_time >> 1) + 1
            state, trouble = int(chooser.state), int(plant.trouble)
            reading = write(reading, idle_ticks, state << STATE_SHIFT | trouble | late)
            if trouble or in_transit or cues:
                penalty = self._tell_with_care(reading, in_transit)
                if cues and cues.unsaved:
                    cues.save()
                    excused = 1
            else:
                penalty = tell(reading, True, plant.margin)
            if state == SEARCHING and not hurries and (int(ticks()) - then_read) & _TICKS_MASK > period >> 4:
                excused = 1  # the user named no rate, so a search may take its time over a decision
            count = loop[slots.COUNT]
            if penalty:
                record = slots.AUTOMATON + ((count - 1 & loop[slots.RING_MASK]) << width)
                octets[record + flags_at] |= 1
            if not count & half_frame:
                self._outbox.pump()
            elif not count & half_packet:
                send(packets)
            if state == NO_SIGNAL and not self._patient:
                self._closing = True
                closing = 1
            until_goal -= 1
            stage = _CHOOSING
        self._stage, self._phase, self._due = stage, phase, due
        self._then, self._lag, self._opening = then, lag, opening
        self._reading_time, self._idle_ticks = reading_time, idle_ticks
        self._late, self._excused, self._in_transit = late, excused, in_transit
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
            reading = struct.unpack_from(self.record_format, self.memory.octets, offset)[0]
            if reading == reading or self.memory.octets[offset + self._flags_at] & NOT_VALID:
                return False
        return True

    def _notes(self) -> Config:
        return {"scale": self.chooser.scale.ends} if hasattr(self.chooser, "scale") else {}

    @micropython.viper
    def _write_record(self, reading: Any, idle_ticks: int, flags: int) -> Any:
        """Returns the reading as it is logged, which is what is learned from."""
        address, flags_at, float_shift, floats, inputs, setting = self._to_log
        loop, halves = ptr32(address), ptr16(address)
        count = loop[slots.COUNT]
        offset = slots.AUTOMATON + ((count & loop[slots.RING_MASK]) << loop[slots.WIDTH])
        at = offset >> int(float_shift)
        floats[at] = reading
        if self._rounds:
            reading = floats[at]
        if inputs:
            for value in inputs:
                at += 1
                floats[at] = value
        at = offset + int(flags_at) >> 1
        loop[(at >> 1) - 1] = idle_ticks
        halves[at] = flags
        for index in setting:
            at += 1
            halves[at] = int(index)
        count = (count + 1) & slots.COUNT_MASK
        loop[slots.COUNT] = count
        if count:
            self.done.low = count
        else:
            self.done.follow(count)
        return reading

    def _doze(self, longest: int) -> None:
        hardware.doze(longest * self._unit_us)

    def _must_stay(self, setting: Any, opening: int) -> bool:
        plant = self._plant
        if setting == plant.setting:
            return False
        return not (plant.may_go_on() if opening else plant.may_move(self._is_stale))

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
    def _tell_with_care(self, reading: float, in_transit: int) -> Any:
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
        # If it broke on the way to the start, then the start is no place to search from.
        anew = broken and (in_transit and self.done.value() == self.first + 1 if retreated else plant.back_off())
        if anew and hasattr(chooser, "search_again"):
            chooser.search_again(plant.setting)
            chooser.moved_to(plant.setting)
        return penalty
