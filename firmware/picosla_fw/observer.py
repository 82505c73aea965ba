"""An observer turns a run's records into entries of the history. It reads their ring, so an iteration pays nothing."""

import struct
from typing import Any

from picosla_fw import slots
from picosla_fw.dialect import const
from picosla_fw.history import History
from picosla_fw.history_format import (
    ENTRY_CHECK_BYTES,
    ENTRY_HEAD_BYTES,
    SAMPLE,
    STATE_WITHIN_S,
)
from picosla_fw.protocol import FULL_SCALE, NO_SIGNAL, TRACKING

_NAN = float("nan")
_ADC_VOLTS = 3.3
_SECONDS_PER_BYTE = const(5)  # of a sample, so that the history covers as many days whatever their size
_LEAST_MINUTES = const(2)
_SHORT_RECORDS_READ = const(32)  # each second


class Observer:
    """A sample has the scheme's best setting, and the mean of what was read each second since the last sample."""

    _of_policy = False  # a policy has no best setting, so its samples have the latest

    def __init__(self, history: History, run: Any, floats: int) -> None:
        self._history, self._run, self._floats = history, run, floats
        self._state = -1
        self._action = 0  # the latest seen
        self._sums, self._summed = [0.0] * floats, 0
        self._seen_any = False  # since the last sample
        self._sample_at = history.seconds + 1

    def look(self) -> None:
        """Note what has happened. Call this before the ring wraps."""
        raise NotImplementedError

    def each_second(self) -> None:
        if values := self._newest():
            self._seen_any = True
            if values[0] - values[0] == 0:  # neither NaN nor infinite
                self._summed += 1
                for at in range(self._floats):
                    self._sums[at] += values[at]
        if self._seen_any and self._history.seconds >= self._sample_at:
            self._sample()

    def _newest(self) -> Any:
        """The reading and the inputs, or None if there are no new ones. It also updates `_action`."""
        raise NotImplementedError

    def _sample(self) -> None:
        history, best = self._history, self._run.outcome()["best"]
        means = [total / self._summed if self._summed else _NAN for total in self._sums]
        payload = self._measurement(means, self._action if best is None or self._of_policy else best)
        history.add(SAMPLE, payload)
        self._sums, self._summed, self._seen_any = [0.0] * self._floats, 0, False
        minutes = (ENTRY_HEAD_BYTES + len(payload) + ENTRY_CHECK_BYTES) * _SECONDS_PER_BYTE // 60 + 1
        # They come faster after a power-up, so that a short life leaves some too.
        self._sample_at = history.seconds + min(history.seconds, 60 * max(minutes, _LEAST_MINUTES))

    def _measurement(self, values: Any, action: int) -> bytes:
        size = 1
        while action >> 8 * size:
            size += 1
        numbers = struct.pack("<BB%df" % len(values), self._state, len(values), *values)
        return numbers + action.to_bytes(size, "little")


class ClockedObserver(Observer):
    """The reading is the ADC's volts, or else the share of responses that were penalties."""

    def __init__(self, history: History, run: Any) -> None:
        super().__init__(history, run, 1)
        self._state, self._read = TRACKING, run.done.low

    def look(self) -> None:
        state = NO_SIGNAL if self._run.lacks_signal() else TRACKING
        if state != self._state:
            self._state = state
            self._history.note(state, b"", STATE_WITHIN_S)

    def _newest(self) -> Any:
        run = self._run
        words, octets, count = run.memory.words, run.memory.octets, run.done.low
        fresh, self._read = min((count - self._read) & slots.COUNT_MASK, _SHORT_RECORDS_READ), count
        if not fresh:
            if self._state != NO_SIGNAL:
                return None
            self._action = run.plant.held()  # it is parked
            return (_NAN,)
        ring, mask, width, total = words[slots.RING], words[slots.RING_MASK], words[slots.WIDTH], 0
        for index in range(count - fresh, count):
            at = ring + ((index & mask) << width)
            total += octets[at + 2] | octets[at + 3] << 8 if width == 2 else (octets[at] & 1) * FULL_SCALE
        self._action = (octets[at] | (octets[at + 1] << 8 if width else 0)) >> 1
        return (total * (_ADC_VOLTS if width == 2 else 1) / (fresh * FULL_SCALE),)
