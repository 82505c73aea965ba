"""What chooses the settings of a stepped run. A chooser has these members:

    setting                         an index on each axis: the setting to apply now
    tell(reading, within_limits, margin)
                                    takes its reading, or NaN, and chooses the next. It may return a penalty bit
    best                            the setting that it would name now, or None if it has seen no signal
    best_reading                    what that setting reads, or None if the chooser does not know
    state                           SEARCHING, TRACKING, HOLDING or NO_SIGNAL, as in protocol.py

With no signal it rests on the safe setting, and looks again at growing intervals. A main-loop scheme's `Search` is a
chooser. `KernelChooser` makes one of a kernel scheme.
"""

from collections.abc import Sequence
from typing import Any

from picosla_fw import slots
from picosla_fw.axes import Axis, action_of, setting_of
from picosla_fw.dialect import const, micropython
from picosla_fw.engine import Engine
from picosla_fw.protocol import NO_SIGNAL, SEARCHING, STEP_HZ, TRACKING, USER_LOW, USER_SPAN
from picosla_fw.reading_scale import ReadingScale
from picosla_fw.signal_watch import SignalWatch, note

_GOLDEN_STEP = const(40503)  # of 65536, which spreads a walk evenly however long it gets
_RETRIES = const(3)  # of a missing reading. An action that never gives one counts as the worst.
_BOTH_BITS = const(3)  # a plant that has read 0 and 1, and nothing else, answers with a reward or a penalty
_NOT_BITS = const(7)
_SAME_READINGS = const(16)  # after which a scheme that is content with its first action is made to look around
_BETWEEN_REVIEWS = const(63)
_LARGEST = 3e38
_LEFT = const(0)  # of `_quick`: the readings before the next review,
_ACTION = const(1)  # and the action that awaits its reading. Storing in this class's own attributes takes 26 µs.


class KernelChooser:
    """Until the scale of the readings is known, it walks over the actions and the scheme learns nothing."""

    best_reading = None

    def __init__(self, engine: Engine, axes: Sequence[Axis], rest: Sequence[int]) -> None:
        config = engine.config
        self._engine, self._axes, self._rest = engine, axes, rest
        self._words, self._worst = engine.arena.words, 0 if config["maximise"] else USER_SPAN
        self.scale = ReadingScale(config["user_range"], maximise=config["maximise"])
        self._watch = SignalWatch(config["actions"], binary=False)
        self._rest_left = self._missing = self._told = self._bits_seen = 0
        self._walk_at = config["seed"] & 65535
        self.state = SEARCHING
        starts = [axis.start for axis in axes]
        self._walking = None not in starts
        self._quick = [0, action_of(axes, starts) if self._walking else engine.action()]
        self.setting: Any = setting_of(axes, self._quick[_ACTION])
        self.tell = self._quick_teller()

    @property
    def best(self) -> Sequence[int] | None:
        if self.state == NO_SIGNAL or self._watch.doubtful() or not self.scale.ends:
            return None
        return setting_of(self._axes, self._engine.best())

    def _quick_teller(self) -> Any:
        """Makes `tell`. While the scheme is simply learning, all else is looked at only every few readings."""
        engine, words, quick, watch = self._engine, self._words, self._quick, self._watch.address
        level_of, iterate, arena, octets = (
            self.scale.level,
            engine.kernel.iterate,
            engine.arena.address,
            engine.arena.octets,
        )
        ring, width, last = engine.layout.regions["ring"][0], engine.layout.width, engine.layout.capacity - 1
        sizes = [(at, self._axes[at].size) for at in range(len(self._axes) - 1, 0, -1)]
        least, most, watch_note, worst = -_LARGEST, _LARGEST, note, self._worst

        @micropython.native
        def tell(reading: float, within_limits: bool = True, _margin: float | None = None) -> int:
            left = quick[_LEFT]
            if not (left and within_limits and least < reading < most):
                return self._review(reading, within_limits)
            quick[_LEFT], level, count = left - 1, level_of(reading), words[slots.COUNT]
            words[slots.READING] = USER_LOW + level
            words[slots.LIMIT] = (count + 1) & slots.COUNT_MASK  # as `Engine.step(1)`, and then its other methods
            iterate(arena)
            watch_note(watch, quick[_ACTION], (level if worst else USER_SPAN - level) << 1)
            quick[_ACTION] = rest = words[slots.AUTOMATON // 4 + slots.ACTION]
            setting = self.setting
            if sizes:
                for at, size in sizes:
                    setting[at] = rest % size
                    rest //= size
            setting[0] = rest
            return octets[ring + ((count & last) << width)] & 1

        return tell

    def _review(self, reading: float, within_limits: bool) -> int:
        quick = self._quick
        quick[_LEFT] = 0
        if self._rest_left:
            self._rest_left -= 1
            if not self._rest_left:
                self.setting = setting_of(self._axes, quick[_ACTION])
            return 1
        is_missing = reading - reading != 0  # NaN or infinite
        if is_missing and within_limits and self._missing < _RETRIES:
            self._missing += 1
            return 1
        self._missing, level, penalty, scale = 0, self._worst, 1, self.scale
        if within_limits and not is_missing:
            if scale.ends:
                level = scale.level(reading)
            else:
                scale.calibrate(reading)
            if self._bits_seen != _NOT_BITS:
                self._bits_seen |= 1 if reading == 0 else 2 if reading == 1 else _NOT_BITS
                self._watch.expect_bits(self._bits_seen == _BOTH_BITS)
        watch, engine = self._watch, self._engine
        if scale.ends and not self._walking:
            self._words[slots.READING] = USER_LOW + level
            engine.step(1)
            penalty = engine.last_penalty()
        note(watch.address, quick[_ACTION], (level if self._worst else USER_SPAN - level) << 1)
        if self._told < _SAME_READINGS:
            self._told += 1
        self._walking = not scale.ends or (self._told == _SAME_READINGS and not watch.varied())
        quick[_ACTION] = self._walk() if self._walking else engine.action()
        if watch.lost():
            self._rest_left = 1 + watch.rest() * STEP_HZ // engine.config["period"]
            self.setting = self._rest
        else:
            self.setting = setting_of(self._axes, quick[_ACTION])
        self.state = NO_SIGNAL if watch.dark() else SEARCHING if self._walking else TRACKING
        if self._told == _SAME_READINGS and self.state == TRACKING:
            quick[_LEFT] = _BETWEEN_REVIEWS
        return penalty

    def _walk(self) -> int:
        while True:
            self._walk_at = (self._walk_at + _GOLDEN_STEP) & 65535
            action = self._walk_at * self._engine.config["actions"] >> 16
            if self._engine.allows(action):
                return action
