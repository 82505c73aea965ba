"""The observer of a stepped run. Its records' flags tell of each search, limit and failed reading."""

import struct
from typing import Any

from picosla_fw import hardware, slots
from picosla_fw.axes import action_of
from picosla_fw.dialect import const, micropython, ptr16, ptr32
from picosla_fw.history import History
from picosla_fw.history_format import LIMIT, NO_READING, RETRY, STATE_WITHIN_S, WAITING
from picosla_fw.observer import Observer
from picosla_fw.protocol import FAILED, LIMIT_BROKEN, NOT_VALID, STATE_SHIFT

_MISSING = const(1)  # here this takes the place of the penalty bit
_WATCHED = const(3 << STATE_SHIFT | NOT_VALID | LIMIT_BROKEN | FAILED)


class SteppedObserver(Observer):
    def __init__(self, history: History, run: Any) -> None:
        inputs = len(run.describe()["inputs"])
        super().__init__(history, run, 1 + inputs)
        self._flags_at = struct.calcsize("<%d%sI" % (1 + inputs, hardware.FLOAT))
        self._flags = -1  # of the last record that was looked at
        self._retried, self._of_policy = "", hasattr(run.chooser, "is_policy")
        self._next = self._read = run.done.low

    def look(self) -> None:
        memory, end = self._run.memory, self._run.done.low
        unseen = min((end - self._next) & slots.COUNT_MASK, memory.words[slots.RING_MASK] + 1)
        self._next = end
        while change := _next_change(memory.address, self._flags_at, unseen, self._flags):
            unseen = change >> 8
            self._note_change(end - unseen, change & 255)
        if self._run.plant.retried != self._retried:  # another error in the same outage, or one while starting
            self._note_retry()

    def _note_change(self, count: int, flags: int) -> None:
        raised = flags if self._flags < 0 else flags & ~self._flags
        state = WAITING if flags & NOT_VALID else flags >> STATE_SHIFT & 3
        self._flags = flags
        if state != self._state:
            self._state = state
            self._note(state, count, STATE_WITHIN_S)
        if raised & LIMIT_BROKEN:
            self._note(LIMIT, count, 0)
        if raised & FAILED:
            self._note_retry()
        elif raised & _MISSING and not flags & (NOT_VALID | FAILED):
            self._note(NO_READING, count, 0)

    def _note_retry(self) -> None:
        self._retried = self._run.plant.retried
        self._history.note(RETRY, {"detail": self._retried})

    def _note(self, kind: int, count: int, within_s: int) -> None:
        payload = self._measurement(*self._record(count)) if self._history.admits(kind) else b""
        self._history.note(kind, payload, within_s)

    def _newest(self) -> Any:
        count = self._run.done.low
        if count == self._read:
            return None
        self._read = count
        values, self._action = self._record(count - 1)
        return values

    def _record(self, count: int) -> tuple[Any, int]:
        run, words = self._run, self._run.memory.words
        at = words[slots.RING] + ((count & words[slots.RING_MASK]) << words[slots.WIDTH])
        fields = struct.unpack_from(run.record_format, run.memory.octets, at)
        return fields[: self._floats], action_of(run.plant.axes, fields[self._floats + 2 :])


@micropython.viper
def _next_change(memory: int, flags_at: int, back: int, flags: int) -> int:
    """From the record that is `back` from the end, find one with other flags. Returns back << 8 | its flags, or 0."""
    loop = ptr32(memory)
    while back:
        index = (loop[slots.COUNT] - back) & loop[slots.RING_MASK]
        record = memory + loop[slots.RING] + (index << loop[slots.WIDTH])
        found = ptr16(record + flags_at)[0] & _WATCHED
        if ptr16(record)[1] & 0x7F80 == 0x7F80:  # the exponent of a reading that is NaN or infinite
            found |= _MISSING
        if found != flags:
            return back << 8 | found
        back -= 1
    return 0
