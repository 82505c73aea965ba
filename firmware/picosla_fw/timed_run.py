"""A run on a table that times itself, so that the host can plan other runs for this very board."""

import math
import struct

from picosla_fw import hardware, slots
from picosla_fw.dialect import Config, const
from picosla_fw.runs import TableRun

_HEAD_START = const(8000)  # iterations. It keeps the kernel busy, as it is in a run at the top rate.
_ROUNDS = const(32)


class TimedRun(TableRun):
    """Give it a clock that is too fast to keep up with. It makes its head start with no log, and the rest with one."""

    def start(self) -> None:
        self._lookahead = self._reach = min(self._lookahead, _HEAD_START)
        self._kernel_us = self._work_us = 0
        TableRun.start(self)

    def outcome(self) -> Config:
        """`measured_ns` is the time of an iteration's learning, of its logging, and of some plain MicroPython."""
        kernel_ns = 1000 * self._kernel_us // self._lookahead
        total_ns = 1000 * self._work_us // max(1, self._words[slots.COUNT] - self._lookahead)
        return dict(TableRun.outcome(self), measured_ns=(kernel_ns, total_ns - kernel_ns, _plain_ns()))

    def _prime(self) -> None:
        began = hardware.ticks_us()
        TableRun._prime(self)
        self._kernel_us = hardware.ticks_diff(hardware.ticks_us(), began)

    def _work(self) -> None:
        began, before = hardware.ticks_us(), self._words[slots.COUNT]
        TableRun._work(self)
        if self._words[slots.COUNT] != before:
            self._work_us += hardware.ticks_diff(hardware.ticks_us(), began)


def _plain_ns() -> int:
    """A mixture of MicroPython's functions, which overflows the flash cache as a stepped run does.

    Each allocates one block at most, since the time to find more depends on the state of the heap.
    """
    packed, numbers, least = bytearray(8), [3, 1, 2], 1 << 18
    for number in range(_ROUNDS):
        began = hardware.ticks_us()
        struct.pack_into("<fH", packed, 0, math.sqrt(number) / 7, round(number * 0.3))
        struct.unpack_from("<fH", packed)
        numbers.sort()
        max(int("12") + "picosla".find("s") + "a b".count("b"), divmod(sum(numbers), 3)[0])
        isinstance(number in numbers, float)
        least = min(least, hardware.ticks_diff(hardware.ticks_us(), began))  # an interrupt lengthens some rounds
    return 1000 * least
