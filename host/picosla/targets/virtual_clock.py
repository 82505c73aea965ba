"""The emulator's pins, latch and clock: what the firmware's PIO programs do, without the PIO."""

from collections.abc import Callable, Mapping
from typing import Any

from picosla.targets.wiring import SUPPLY_VOLTS, Outputs, Wiring, is_high
from picosla.toolchain.memory import Buffer
from picosla_fw import slots


class VirtualPins:
    """They outlive a soft reset, as a board's do."""

    def __init__(self, wiring: Wiring | None, board: Outputs) -> None:
        self.wiring, self._board = wiring, board
        self.duties: dict[int, float] = {}  # of the pins that carry PWM
        self.high = 0  # a bit for each GPIO that is driven high
        self._inputs: Mapping[int, float] = {}

    def drive(self, mask: int, levels: int) -> None:
        rising = levels & mask & ~self.high
        self.high = self.high & ~mask | levels & mask
        for pin in self.wiring.watched_pins if self.wiring and rising else ():
            if self.wiring and rising >> pin & 1:
                volts = self.wiring.rising(pin, self._board)
                self._inputs = {**self._inputs, **volts} if self.wiring.reader else volts

    def volts(self, number: int, *, undriven: float) -> float:
        return self._inputs.get(number, undriven)


class VirtualLatch:
    def __init__(self, board_pins: VirtualPins, pins: dict[str, Any], levels: int, action: int) -> None:
        self.pins, self.levels, self._drive = pins, levels, board_pins.drive
        self._mask = ((1 << levels) - 1) << pins["latch"]
        self.hold(action)
        self._drive(1 << pins["enable"], -1)

    def hold(self, action: int) -> None:
        self._drive(self._mask, (~action if self.pins["invert"] else action) << self.pins["latch"])

    def strobe(self, high: bool) -> None:
        self._drive(1 << self.pins["strobe"], -high)

    def release(self) -> None:
        self._drive(self._mask | 1 << self.pins["enable"], 0)


class VirtualClock:
    def __init__(
        self,
        now: Callable[[], int],
        pins: VirtualPins,
        arena: Buffer,
        latch: VirtualLatch | None,
        response: int,
        period: int,
        settle: int,
    ) -> None:
        self._now, self._pins, self.arena, self._latch = now, pins, arena, latch
        self._response, self.period, self._settle = response, period, settle
        self.sample = 0
        self._handler: Callable[[], None] | None = None
        self._tick_at: int | None = None
        self._sample_at: int | None = None
        self._queued: int | None = None
        self._played: int | None = None  # set when records come from the ring
        self._missed = self._missed_since_strobe = 0

    def on_sample(self, handler: Callable[[], None]) -> None:
        self._handler = handler

    def queue(self, action: int) -> None:
        self._queued = action

    def stream_ring(self) -> None:
        self._played = self.arena.words[slots.COUNT]

    def played(self) -> int | None:
        return self._played

    def records_ahead(self) -> int:
        """Those in the ring that are still to be played."""
        return 0 if self._played is None else (self.arena.words[slots.COUNT] - self._played) & slots.COUNT_MASK

    def resume(self) -> None:
        self._tick_at, self._missed_since_strobe = self._now() + 1, 0

    def pause(self) -> None:
        self._tick_at = None

    def close(self) -> None:
        if self._latch:
            self._latch.strobe(False)

    def catch_up(self) -> None:
        now = self._now()
        if self._tick_at is not None and self._played is not None:
            ticks = max(0, (now - self._tick_at) // self.period + 1)
            self._tick_at += ticks * self.period
            self._play(self._played, ticks)
        while self._tick_at is not None and (self._sample_at or self._tick_at) <= now:
            if self._sample_at:
                self._take_sample()
                continue
            if self._queued is None:
                self._missed_since_strobe += 1
            else:
                self._strobe(self._queued)
                self._queued, self._sample_at = None, self._tick_at + self._settle
            self._tick_at += self.period

    def _play(self, played: int, ticks: int) -> None:
        words = self.arena.words
        count = min(ticks, self.records_ahead())
        # With nothing on the pins, only the last of the latch's values can be seen.
        for index in range(played if self._pins.wiring else played + max(0, count - 1), played + count):
            at = words[slots.RING] + ((index & words[slots.RING_MASK]) << words[slots.WIDTH])
            self._strobe(int.from_bytes(self.arena.octets[at : at + 1 + words[slots.WIDTH]], "little") >> 1)
            self.close()
        self._played = (played + count) & slots.COUNT_MASK
        self._missed_since_strobe += ticks - count

    def _strobe(self, action: int) -> None:
        self._missed += self._missed_since_strobe
        self._missed_since_strobe = 0
        self.arena.words[slots.MISSED] = self._missed & slots.COUNT_MASK
        if self._latch:
            self._latch.hold(action)
            self._latch.strobe(True)

    def _take_sample(self) -> None:
        self.sample = self._missed << 1 | is_high(self._pins.volts(self._response, undriven=SUPPLY_VOLTS))
        self._sample_at = None
        self.close()
        if self._handler:
            self._handler()
