"""A count that never allocates, though MicroPython's small integers end at 2³⁰."""

from picosla_fw.dialect import const
from picosla_fw.slots import COUNT_BITS, COUNT_MASK

FAR = const(COUNT_MASK >> 1)


class Count:
    """`low` wraps as the kernel's counters do; `high` counts its wraps."""

    def __init__(self, value: int) -> None:
        self.high, self.low = value >> COUNT_BITS, value & COUNT_MASK

    def follow(self, low: int) -> None:
        """Catch up with a wrapping counter that is less than FAR ahead. One that is behind is ignored."""
        if (low - self.low) & COUNT_MASK < FAR:
            if low < self.low:
                self.high += 1
            self.low = low

    def until(self, later: "Count") -> int:
        """The distance to a later count, or FAR if that is less."""
        wraps = later.high - self.high
        if wraps > 1:
            return FAR
        distance = (wraps << COUNT_BITS) + later.low - self.low
        return distance if distance < FAR else FAR

    def value(self) -> int:
        """This allocates."""
        return self.high << COUNT_BITS | self.low
