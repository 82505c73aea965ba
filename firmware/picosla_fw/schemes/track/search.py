"""`track` as the main loop and the Tuner use it: told each reading, it chooses an index on each axis."""

import struct
from collections.abc import Sequence
from typing import Any

from picosla_fw.axes import Axis
from picosla_fw.dialect import Memory, const, micropython
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.kernel import begin, clear, find_best, forget, moved, search_again, tell
from picosla_fw.schemes.track.layout import (
    as_reading,
    live_axes,
    memory_bytes,
    put_word,
    write_allowed,
    write_axes,
    write_boxes,
)

_NOTHING = float("nan")

# The kernel keeps about seven digits. If the first readings differ only in their last three or four, as a frequency
# counter's do, the first is taken off them all. OFFSET_STAGE is 0 if not. It counts those readings down from _UNREAD.
_STRAYED = const(1)
_SUBTRACTING = const(2)
_UNREAD = const(8)
_ALIKE = const(4096)  # readings are alike within one part in this,
_APART = const(16)  # and two in a row that stray by one part in this show that there is no such constant


class Search:
    """All that it learns is in `memory`, so copying those bytes saves it. Settings are an index for each axis.

    `excluded` has a byte for each action, 0 for those never to apply, and `boxes` are ranges of indices to keep out of.
    The axes' start and the `suggestions` are read first. While there is no signal the plant waits at `rest`, or else at
    the start, for at most `longest_rest` probes between searches.
    """

    memory_bytes = staticmethod(memory_bytes)

    def __init__(
        self,
        axes: Sequence[Axis],
        memory: Memory,
        *,
        maximise: bool,
        good_enough: float | None = None,
        excluded: Any = None,
        boxes: Sequence[Any] = (),
        suggestions: Sequence[Any] = (),
        rest: Any = None,
        longest_rest: int = 512,
    ) -> None:
        self._axes, self._memory, self._words, self._address = axes, memory, memory.words, memory.address
        self._floats, self._live = memory.view("f"), live_axes(axes)
        if not self._live:
            raise ValueError("track needs an axis with more than one value")
        self.setting = [0] * len(axes)
        words = memory.words
        clear(self._address, memory_bytes(axes) // 4)
        write_axes(memory, axes)
        if excluded is not None:
            write_allowed(memory, axes, excluded)
        write_boxes(memory, axes, boxes)
        words[at.MAXIMISING] = int(maximise)
        words[at.LONGEST_REST] = max(1, min(longest_rest, 1 << 28))
        self._good_enough = good_enough
        self._set_stage(_UNREAD)
        start = None
        if any(axis.start is not None for axis in axes):
            start = [axis.size // 2 if axis.start is None else axis.start for axis in axes]
        rest = start if rest is None else rest
        if rest is not None:
            words[at.HAS_REST] = 1
            self._put(at.REST, rest)
        # Without a start, the plant is at rest before the first probe, and max_step counts from there.
        first = rest if start is None else start
        early = ([] if first is None else [first]) + list(suggestions)[: at.MOST_SUGGESTIONS - 1]
        for number, setting in enumerate(early):
            self._put(at.SUGGESTION + 16 * number, setting)
        words[at.SUGGESTIONS] = len(early)
        words[at.TRUSTED] = self._trusted = int(start is not None or len(suggestions) > 0)

    def begin(self, seed: int) -> None:
        if not begin(self._address, (seed ^ seed >> 30) & 0x3FFFFFFF):
            raise ValueError("what is excluded leaves no setting")
        self.refresh()

    @micropython.native
    def tell(self, reading: float | None, within_limits: bool = True, margin: float | None = None) -> None:
        """The reading at `setting`, which then changes. `margin` is positive within the limits, in any unit."""
        if self._words[at.OFFSET_STAGE] and reading is not None:
            reading = self._less_offset(reading)
        self._floats[at.READING_BITS] = _NOTHING if reading is None else reading
        told = 0 if within_limits else at.BROKEN
        if margin is not None:
            self._floats[at.MARGIN_BITS] = margin
            told += at.WITH_MARGIN
        tell(self._address, told)
        self._get(at.SETTING, self.setting)

    def refresh(self) -> None:
        """Bring `setting` up to date with a memory that has been restored."""
        self._get(at.SETTING, self.setting)

    @property
    def state(self) -> int:
        return self._words[at.STATE]

    @property
    def best(self) -> list[int] | None:
        slot = find_best(self._address)
        return self._get(slot, [0] * len(self._axes)) if slot else None

    @property
    def best_reading(self) -> float | None:
        if not find_best(self._address):
            return None
        reading = struct.unpack_from("<i", self._memory.octets, 4 * at.BEST_READING)[0]
        size: float = struct.unpack("<f", struct.pack("<I", abs(reading) << 1))[0]
        return (-size if reading < 0 else size) + self._offset()

    @property
    def last_good(self) -> list[int] | None:
        """The latest setting that gave a reading within the limits."""
        return self._get(at.LAST_GOOD, [0] * len(self._axes)) if self._words[at.HAS_LAST_GOOD] else None

    def search_again(self, setting: Any = None) -> None:
        """Forget the landscape. Climb from `setting`, or with none read where the plant is and then survey."""
        self._put(at.SUGGESTION, self._applied() if setting is None else setting)
        self._put(at.SETTING, self._applied())
        self._set_stage(_UNREAD)
        search_again(self._address, int(setting is not None))
        self.refresh()

    def moved_to(self, setting: Any) -> None:
        """The caller has put the plant there, so the next `setting` is within max_step of it."""
        self._put(at.SETTING, setting)
        moved(self._address)
        self.refresh()

    def _offset(self) -> float:
        return self._floats[at.OFFSET_BITS] if _STRAYED <= self._words[at.OFFSET_STAGE] <= _SUBTRACTING else 0

    def _set_stage(self, stage: int) -> None:
        words, memory = self._words, self._memory
        words[at.OFFSET_STAGE] = stage
        if self._good_enough is not None:
            words[at.HAS_GOOD] = 1
            good = as_reading(memory, self._good_enough - self._offset())
            put_word(memory, at.GOOD, good if words[at.MAXIMISING] else -good)

    def _less_offset(self, reading: float) -> float:
        words, floats, stage = self._words, self._floats, self._words[at.OFFSET_STAGE]
        if not abs(reading) < 1e38:
            return reading
        if stage == _UNREAD:
            floats[at.OFFSET_BITS] = reading
            floats[at.ROUNDING_BITS] = reading - floats[at.OFFSET_BITS]
        first = floats[at.OFFSET_BITS]
        floats[at.READING_BITS] = apart = reading - first
        if stage > _SUBTRACTING:
            if abs(apart) > abs(first) / _ALIKE:
                words[at.OFFSET_STAGE] = 0
            elif stage == _UNREAD or floats[at.READING_BITS] != floats[at.ROUNDING_BITS]:
                self._set_stage(stage - 1)
                if stage - 1 == _SUBTRACTING:
                    forget(self._address, self._trusted)
        elif abs(apart) < abs(first) / _APART:
            words[at.OFFSET_STAGE] = _SUBTRACTING
        elif stage == _SUBTRACTING:
            words[at.OFFSET_STAGE] = _STRAYED
            return _NOTHING  # so that it is read again
        else:
            self._set_stage(0)
            forget(self._address, self._trusted)
        return reading - self._offset()

    def _applied(self) -> Any:
        """Where the plant is, before `setting` is applied."""
        return self.last_good or list(self.setting)

    @micropython.native
    def _get(self, slot: int, setting: list[int]) -> list[int]:
        words = self._words
        for position in self._live:
            setting[position] = words[slot]
            slot += 1
        return setting

    def _put(self, slot: int, setting: Any) -> None:
        for number, position in enumerate(self._live):
            self._words[slot + number] = setting[position]
