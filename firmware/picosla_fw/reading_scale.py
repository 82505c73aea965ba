"""Maps readings of any size and offset to the levels that a kernel scheme learns from.

The ends of the scale are whole multiples of a power of two. A board's 32-bit floats and a host's 64-bit ones then give
the same level for the same reading.
"""

import math
from collections.abc import Sequence

from picosla_fw.dialect import const, micropython
from picosla_fw.protocol import USER_SPAN

_FIRST_READINGS = const(8)  # the scale is set from these, unless a range was given
_WIDEST = const(2 * USER_SPAN)
_REPEAT_WITHIN = const(8)  # readings. One that passes the good end by itself may be a spike.
_LOST_AFTER = const(16)  # readings in a row beyond the bad end
_ROUND, _LEAST = round, -1e18  # a built-in name is slow to find, and a negative float is made afresh each time


class ReadingScale:
    """It widens when readings pass its good end, since the best of them could not otherwise be told apart.

    What a scheme learned before then looks better than it is, so the scheme tries it again and corrects itself.
    """

    def __init__(self, given: Sequence[float] | None, *, maximise: bool) -> None:
        self._maximise, self._given = maximise, bool(given)
        self._first: list[float] = []
        self._excess = self._since_excess = self._beyond_bad = 0
        self.ends: list[int] = []  # low, high, and the power of two that readings are multiplied by
        if given:
            self._span(given[0], given[1])

    def restore(self, ends: list[int]) -> None:
        self.ends, self._factor = ends, math.ldexp(1, ends[2])

    def calibrate(self, reading: float, *, are_bits: bool = False) -> None:
        """Call this until `ends` is set, with the readings of actions that are spread widely."""
        first = self._first
        if len(first) < _FIRST_READINGS or reading != first[0]:
            first.append(reading)
        first.sort()
        if len(first) >= _FIRST_READINGS and are_bits:
            self._span(0, 1)
        elif len(first) >= _FIRST_READINGS and first[0] < first[-1]:
            spikes = int(first[1] < first[-2])  # the two extremes are left out, if the rest differ
            low, high = first[spikes], first[-1 - spikes]
            self._span(low, high)
            if (low, high) != (0, 1):  # those are a reward and a penalty, which nothing is worse than
                self._widen(self.ends[1] - self.ends[0], good=False)

    @micropython.native
    def level(self, reading: float) -> int:
        """From 0 at the low end to USER_SPAN at the high end."""
        low, high, _ = self.ends
        scaled = reading * self._factor
        point = _ROUND(scaled) if _LEAST < scaled < 1e18 else (1 if scaled > 0 else -1) << 60
        self._since_excess += 1
        if low <= point <= high:
            self._beyond_bad = 0
            return (point - low) * USER_SPAN // (high - low)
        excess = point - high if point > high else low - point
        if (point > high) == self._maximise:
            if self._excess and self._since_excess <= _REPEAT_WITHIN:
                self._widen(2 * min(excess, self._excess), good=True)
                self._excess = 0
                return self.level(reading)
            self._excess, self._since_excess, self._beyond_bad = excess, 0, 0
        else:
            self._beyond_bad += 1
            if self._beyond_bad >= _LOST_AFTER and not self._given:
                self._widen(2 * excess, good=False)
        return USER_SPAN if point > high else 0

    def _span(self, low: float, high: float) -> None:
        power = min(15 - math.frexp(high - low)[1], 126)
        factor = math.ldexp(1, power)
        self.restore([round(low * factor), max(round(high * factor), round(low * factor) + 1), power])

    def _widen(self, amount: int, *, good: bool) -> None:
        low, high, power = self.ends
        if good == self._maximise:
            high += amount
        else:
            low -= amount
        while high - low > _WIDEST:
            low, high, power = low >> 1, high >> 1, power - 1
        self._beyond_bad = 0
        self.restore([low, high, power])
