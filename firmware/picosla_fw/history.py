"""The history in flash: numbered files of entries, of which the oldest is removed when there are too many.

Entries wait in memory until `write` appends them. littlefs appends all of them or none, whenever the power is cut.
"""

import binascii
import json
import os
import struct
from typing import Any

from picosla_fw import storage
from picosla_fw.dialect import Config, const
from picosla_fw.history_format import (
    ENTRY_HEAD,
    HISTORY_FOLDER,
    HISTORY_FORMAT,
    LEAST_WRITE_GAP_S,
    MOST_SEGMENTS,
    RESET,
    RUN,
    SEGMENT_BYTES,
    WRITE_EVERY_S,
)
from picosla_fw.protocol import FILE_PIECE_BYTES
from picosla_fw.storage import FULL

_MOST_WAITING = const(1000)  # bytes
_WRITES_AT_ONCE = const(40)
_EVENTS_AT_ONCE = const(60)  # of one kind
_LEAST_EVENT_GAP_S = const(600)
_MOST_COUNT = const(65535)
_SHORT_LIVES = "short-lives"  # a file with the number of power-ups in a row that have not lasted
_MOST_SHORT_LIVES = const(16)  # that have entries of their own
_LASTING_S = const(60)


class _Ration:
    """Allows one use each `gap` seconds on average, and lets `most` of them be saved up. It starts full."""

    def __init__(self, gap: int, most: int) -> None:
        self._gap, self._span = gap, gap * most
        self._empty_at = -self._span

    def allows(self, now: int) -> bool:
        return now - self._empty_at >= self._gap

    def use(self, now: int) -> None:
        self._empty_at = max(self._empty_at, now - self._span) + self._gap


class _Events(_Ration):
    """Those of one kind. The ones beyond the ration are counted, and make one entry later."""

    count, payload = 0, b""


class History:
    def __init__(self, seconds: int | None = None) -> None:
        """`seconds` is the time since power-up, which the owner advances. One that is only read needs none."""
        self.seconds: Any = seconds
        self._first = self._last = self._size = 0
        try:
            numbers = [int(name) for name in os.listdir(storage.path(HISTORY_FOLDER)) if name.isdigit()] or [0]
            self._first, self._last = min(numbers), max(numbers)
            self._size = os.stat(storage.path(_name(self._last)))[6]
        except OSError:
            pass  # there is none yet
        self._waiting = bytearray()
        self.run: Config = {"format": HISTORY_FORMAT}
        self._events: dict[int, _Events] = {}
        self._held_back = False  # some events are only counted so far
        self._writes = _Ration(LEAST_WRITE_GAP_S, _WRITES_AT_ONCE)
        self._due_at: int | None = None
        self._error: int | None = None  # of the latest write
        self._may_be_short = self._doubts = False

    def power_up(self, cause: str) -> None:
        """Note a reset. In a long series of short lives, as in a brown-out, nothing is written until one has lasted.

        Only their number is kept. So small a file lies within its folder, and seldom costs an erase.
        """
        lives = 1
        if not self.seconds:
            stored = storage.read(_SHORT_LIVES, 0, 8)
            lives += int(stored) if stored.isdigit() else 0
            try:
                with open(storage.path(_SHORT_LIVES), "wb") as file:
                    file.write(str(min(lives, _MOST_COUNT)).encode())
            except OSError:
                pass  # the history's own write will tell of it
        self._may_be_short, self._doubts = True, lives > _MOST_SHORT_LIVES
        self.add(RESET, {"cause": cause}, 0, max(1, lives - _MOST_SHORT_LIVES))
        if not self._doubts:
            self.write()

    def has_lasted(self) -> None:
        """This power-up ends any series of short ones."""
        if self._may_be_short:
            self._may_be_short = self._doubts = False
            try:
                os.remove(storage.path(_SHORT_LIVES))
            except OSError:
                pass  # a reset by the watchdog wrote none

    def set_run(self, **run: Any) -> None:
        run["format"] = HISTORY_FORMAT
        if run != self.run:
            self.run = run
            self._append(RUN, run)

    def add(self, kind: int, payload: Any, within_s: int = WRITE_EVERY_S, count: int = 1) -> bool:
        """The payload is bytes, or a dict. Returns False if there is no room until the next write."""
        if len(self._waiting) >= _MOST_WAITING:
            return False
        self._append(kind, payload, count)
        due_at = self.seconds + (within_s if len(self._waiting) < _MOST_WAITING >> 1 else 0)
        if self._due_at is None or due_at < self._due_at:
            self._due_at = due_at
        return True

    def admits(self, kind: int) -> bool:
        """Whether an event would get an entry of its own. If not, its payload need not be made."""
        events = self._events.get(kind)
        return not events or (not events.count and events.allows(self.seconds))

    def note(self, kind: int, payload: Any, within_s: int = 0) -> None:
        """Add an event. These are rationed, so that a flood of one kind cannot push out all else."""
        if kind not in self._events:
            self._events[kind] = _Events(_LEAST_EVENT_GAP_S, _EVENTS_AT_ONCE)
        events = self._events[kind]
        events.count, events.payload = events.count + 1, payload
        self._release(kind, within_s)

    def advance(self, seconds: int) -> None:
        self.seconds += seconds
        if self._held_back:
            self._held_back = False
            for kind in self._events:
                self._release(kind, WRITE_EVERY_S)

    def wants_writing(self) -> bool:
        if self._doubts and self.seconds < _LASTING_S:
            return False
        return self._due_at is not None and self.seconds >= self._due_at and self._writes.allows(self.seconds)

    def write(self) -> None:
        """Only while the PIO's clock is stopped. A failure must not end the run, so it is kept for a host to see."""
        self._writes.use(self.seconds)
        self._due_at = self._error = None
        try:
            if self.seconds >= _LASTING_S:
                self.has_lasted()
            storage.make_folder(HISTORY_FOLDER)
            while self._last - self._first >= MOST_SEGMENTS:
                self.drop_oldest()
            with open(storage.path(_name(self._last)), "ab") as file:
                file.write(self._waiting)
        except (OSError, MemoryError) as error:
            self._error, self._due_at = getattr(error, "errno", 12), self.seconds + WRITE_EVERY_S
            if self._error == FULL:
                self.drop_oldest()
            return
        self._size, self._waiting = self._size + len(self._waiting), bytearray()

    def finish(self) -> None:
        """Write all that is known, whatever the rations, since nothing more will be written."""
        for kind, events in self._events.items():
            if events.count:
                self._append(kind, events.payload, min(events.count, _MOST_COUNT))
        self._events, self._held_back = {}, False
        self.has_lasted()
        self.write()

    def drop_oldest(self) -> None:
        if self._first < self._last:
            self._first += 1
            try:
                os.remove(storage.path(_name(self._first - 1)))
            except OSError:
                pass  # someone has removed it already

    def read(self, number: int, offset: int) -> Config:
        """A piece of a file. What waits in memory counts as the end of the last, so a write changes no answer."""
        data = b""
        if number == self._last and offset >= self._size:
            data = bytes(self._waiting[offset - self._size : offset - self._size + FILE_PIECE_BYTES])
        elif self._first <= number <= self._last:
            data = storage.read(_name(number), offset, FILE_PIECE_BYTES)
        return {
            "data": binascii.b2a_base64(data).decode(),
            "first": self._first,
            "last": self._last,
            "seconds": self.seconds,
            "error": self._error,
        }

    def _release(self, kind: int, within_s: int) -> None:
        events = self._events[kind]
        count = min(events.count, _MOST_COUNT)
        if count and events.allows(self.seconds) and self.add(kind, events.payload, within_s, count):
            events.use(self.seconds)
            events.count -= count
        self._held_back = self._held_back or events.count > 0

    def _append(self, kind: int, payload: Any, count: int = 1) -> None:
        if not self._waiting:
            if self._size >= SEGMENT_BYTES:
                self._last, self._size = self._last + 1, 0
            if not self._size and kind != RUN:  # each file can be read without those before it
                self._append(RUN, self.run)
        if isinstance(payload, dict):
            payload = json.dumps(payload, separators=(",", ":")).encode()
        entry = struct.pack(ENTRY_HEAD, kind, len(payload), count, self.seconds) + payload
        self._waiting += entry + struct.pack("<H", binascii.crc32(entry) & 0xFFFF)


def _name(number: int) -> str:
    return "%s/%d" % (HISTORY_FOLDER, number)
