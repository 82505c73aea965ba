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

from picosla_fw import hardware, slots
from picosla_fw.axes import Axis, action_of, setting_of
from picosla_fw.dialect import const, micropython, ptr8, ptr32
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
_LEAST, _LARGEST = -3e38, 3e38
_NO_LEVEL = const(-1)

# The words of `_quick`. Storing in this class's own attributes takes 26 µs.
_LEFT = const(0)  # readings before the next review
_ACTION = const(1)  # that awaits its reading
_WALKING = const(2)


class KernelChooser:
    """Until the scale of the readings is known, it walks over the actions and the scheme learns nothing."""

    best_reading = None

    def __init__(self, engine: Engine, axes: Sequence[Axis], rest: Sequence[int], reads_whole_numbers: Any) -> None:
        config = engine.config
        self._engine, self._axes, self._rest, self._reads_whole_numbers = engine, axes, rest, reads_whole_numbers
        self._worst = 0 if config["maximise"] else USER_SPAN
        self.scale = ReadingScale(config["user_range"], maximise=config["maximise"])
        self._watch = watch = SignalWatch(config["actions"], binary=False)
        self._rest_left = self._missing = self._told = self._bits_seen = 0
        self._reward, self._only_rewards = int(config["maximise"]), False
        self._walk_at = config["seed"] & 65535
        self.state = SEARCHING
        self._memory = hardware.Buffer(12)
        self._quick = quick = self._memory.words
        starts = [axis.start for axis in axes]
        quick[_WALKING] = int(None not in starts)
        quick[_ACTION] = action_of(axes, starts) if quick[_WALKING] else engine.action()
        self.setting: Any = setting_of(axes, quick[_ACTION])
        sizes = [(at, axes[at].size) for at in range(len(axes) - 1, 0, -1)]
        addresses = self._memory.address, engine.arena.address, watch.address
        self._at_hand: Any = addresses + (self.scale.level, engine.kernel.iterate, note, sizes, self._worst)  # noqa: RUF005

    @property
    def best(self) -> Sequence[int] | None:
        if self.state == NO_SIGNAL or self._watch.doubtful() or not self.scale.ends:
            return None
        return setting_of(self._axes, self._engine.best())

    @micropython.viper
    def tell(self, reading: float, within_limits: Any, _margin: float | None) -> int:
        """While the scheme is simply learning, all else is reviewed only every few readings."""
        own, arena, watch, level_of, iterate, watch_note, sizes, worst = self._at_hand
        quick, loop = ptr32(own), ptr32(arena)
        is_usual = 0
        if quick[_LEFT] and within_limits and reading > _LEAST and reading < _LARGEST:
            is_usual, level = 1, int(level_of(reading))
        else:
            level = int(self._level_with_care(reading, within_limits))
            if level == _NO_LEVEL:
                return 1
        penalty, count = 1, loop[slots.COUNT]
        if not quick[_WALKING]:  # as `Engine.step(1)` and `Engine.last_penalty`, which take five times as long
            loop[slots.READING] = USER_LOW + level
            loop[slots.BATCH] = 1
            loop[slots.LIMIT] = (count + 1) & slots.COUNT_MASK
            iterate(arena)
            penalty = ptr8(arena)[loop[slots.RING] + ((count & loop[slots.RING_MASK]) << loop[slots.WIDTH])] & 1
        if not worst:
            level = USER_SPAN - level
        watch_note(watch, quick[_ACTION], level << 1)
        if not is_usual:
            self._review()
            return penalty
        quick[_LEFT] -= 1
        action, setting = loop[slots.AUTOMATON // 4 + slots.ACTION], self.setting
        quick[_ACTION] = action
        if sizes:
            for at, size in sizes:
                setting[at] = action % int(size)
                action //= int(size)
        setting[0] = action
        return penalty

    def _level_with_care(self, reading: float, within_limits: bool) -> int:
        """_NO_LEVEL if the reading is not to be learned from."""
        quick, scale = self._quick, self.scale
        quick[_LEFT] = 0
        if self._rest_left:
            self._rest_left -= 1
            if not self._rest_left:
                self.setting = setting_of(self._axes, quick[_ACTION])
            return _NO_LEVEL
        is_missing = reading - reading != 0  # NaN or infinite
        if is_missing and within_limits and self._missing < _RETRIES:
            self._missing += 1
            return _NO_LEVEL
        self._missing, level = 0, self._worst
        if within_limits and not is_missing:
            self._note_bit(reading)
            if scale.ends:
                level = scale.level(reading)
            else:
                scale.calibrate(reading, are_bits=self._only_rewards)
                level = USER_SPAN - level if self._only_rewards else level
        if not scale.ends:
            quick[_WALKING] = 1
        return level

    def _note_bit(self, reading: float) -> None:
        """A plant that answers only with rewards is a success, where a sensor that is stuck on 0.0 is not."""
        if self._bits_seen != _NOT_BITS:
            self._bits_seen |= 1 if reading == 0 else 2 if reading == 1 else _NOT_BITS
            self._only_rewards = self._bits_seen == 1 << self._reward and self._reads_whole_numbers()
            self._watch.expect_bits(self._only_rewards or self._bits_seen == _BOTH_BITS)

    def _review(self) -> None:
        quick, watch, engine = self._quick, self._watch, self._engine
        if self._told < _SAME_READINGS:
            self._told += 1
        is_content = self._told == _SAME_READINGS and not watch.varied() and not self._only_rewards
        quick[_WALKING] = walking = int(is_content or not self.scale.ends)
        quick[_ACTION] = self._walk() if walking else engine.action()
        if watch.lost():
            self._rest_left = 1 + watch.rest() * STEP_HZ // engine.config["period"]
            self.setting = self._rest
        else:
            self.setting = setting_of(self._axes, quick[_ACTION])
        self.state = NO_SIGNAL if watch.dark() else SEARCHING if walking else TRACKING
        if self._told == _SAME_READINGS and self.state == TRACKING:
            quick[_LEFT] = _BETWEEN_REVIEWS

    def _walk(self) -> int:
        while True:
            self._walk_at = (self._walk_at + _GOLDEN_STEP) & 65535
            action = self._walk_at * self._engine.config["actions"] >> 16
            if self._engine.allows(action):
                return action
