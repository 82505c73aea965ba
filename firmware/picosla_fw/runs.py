"""A paced run, as the main loop sees it. Once started, `poll` allocates nothing until the run rests."""

from picosla_fw import hardware, slots, storage
from picosla_fw.count import FAR, Count
from picosla_fw.dialect import const
from picosla_fw.engine import Engine
from picosla_fw.outbox import Outbox
from picosla_fw.plant import Plant, waited
from picosla_fw.protocol import LOOKAHEAD, MIN_SETTLE, PACKET, STEP_HZ, STEPS_PER_US

_PATIENCE = const(STEP_HZ // 10)  # a slower run stops at once rather than finish what is queued
_FOR_EVER = 1 << 54
_BATCHES_PER_POLL = const(64)
_SPARE_US = const(1500)


class Run:
    """Runs to its end in stretches, resting between them to save what it has learned."""

    def __init__(self, engine: Engine, plant: Plant, outbox: Outbox, first: int) -> None:
        config = engine.config
        self._engine, self._plant, self._words = engine, plant, engine.arena.words
        self.first = first
        self.done, self.missed = Count(first), Count(0)
        self._end = first + (config["iterations"] or _FOR_EVER)
        self._words[slots.COUNT] = self.done.low
        self._period: int = config["period"]
        self._lookahead = max(2, min(LOOKAHEAD // self._period, engine.layout.capacity >> 2))
        self._reach = FAR
        settle = MIN_SETTLE if config["plant"] == "user" else config["settle"]
        self._clock = hardware.Clock(engine.arena, plant.latch, config["pins"]["response"], self._period, settle)

    def start(self) -> None:
        """Begin a stretch."""
        stretch = self._engine.config["save_every"] or _FOR_EVER
        self._goal = Count(min(self._end, self.done.value() + stretch))
        self._allow(self.done.until(self._goal))
        self._prime()
        self._clock.resume()

    def poll(self) -> bool:
        """Returns False once the last iteration is done."""
        self._catch_up()
        left = self.done.until(self._goal)
        if left > 0:
            self._allow(left)
            self._work()
            return True
        self._clock.pause()
        if self.done.value() >= self._end:
            return False
        self.save()
        self.start()
        return True

    def stop_soon(self) -> bool:
        """Bring the end forward. Returns False if the run is too slow to wait for."""
        if self._period > _PATIENCE:
            return False
        self._catch_up()
        self._end = min(self._end, self.done.value() + self._lookahead)
        self._goal = Count(min(self._end, self._goal.value()))
        self._allow(self.done.until(self._goal))
        return True

    def halt(self) -> None:
        """Stop the clock now, leaving the latch as it stands."""
        self._clock.pause()
        self._catch_up()
        self._clock.close()
        self.missed.follow(self._words[slots.MISSED])

    def save(self) -> None:
        storage.save_learned(self._engine, self.done.value())

    def _allow(self, left: int) -> None:
        self._words[slots.LIMIT] = (self.done.low + (left if left < self._reach else self._reach)) & slots.COUNT_MASK

    def _catch_up(self) -> None:
        self.done.follow(self._completed())
        self.missed.follow(self._words[slots.MISSED])

    def _completed(self) -> int:
        return self._words[slots.COUNT]

    def _prime(self) -> None:
        self._clock.queue(self._engine.action())

    def _work(self) -> None:
        pass


class TableRun(Run):
    """The plant is in memory, so the kernel works a little ahead and DMA feeds its records to the clock."""

    def __init__(self, engine: Engine, plant: Plant, outbox: Outbox, first: int) -> None:
        super().__init__(engine, plant, outbox, first)
        self._reach = self._lookahead
        # USB moves one packet between two calls of the kernel, so a call must make less than a packet.
        self._batch = (PACKET - (PACKET >> 4)) >> engine.layout.width
        self._outbox = outbox
        self._clock.stream_ring()

    def _completed(self) -> int:
        return self._clock.played()

    def _prime(self) -> None:
        self._words[slots.BATCH] = self._lookahead
        self._engine.kernel.iterate(self._engine.arena.address)
        self._clock.played()
        self._words[slots.BATCH] = self._batch

    def _work(self) -> None:
        iterate, arena, words = self._engine.kernel.iterate, self._engine.arena.address, self._words
        batches = (words[slots.LIMIT] - words[slots.COUNT] & slots.COUNT_MASK) // self._batch
        self._outbox.pump_between(iterate, arena, min(batches, _BATCHES_PER_POLL))
        iterate(arena)


class PinRun(Run):
    """Each sample interrupts, and the kernel queues the next action from there."""

    def __init__(self, engine: Engine, plant: Plant, outbox: Outbox, first: int) -> None:
        super().__init__(engine, plant, outbox, first)
        self._clock.on_sample(engine.kernel.on_sample)


class UserRun(Run):
    """The user's `apply` and `measure`, called from the main loop at the clock's ticks."""

    def __init__(self, engine: Engine, plant: Plant, outbox: Outbox, first: int) -> None:
        super().__init__(engine, plant, outbox, first)
        self._settling = False
        self._since_us = self._wait_us = 0
        self._longest_us = 0  # that measuring and learning have taken

    def _work(self) -> None:
        if not self._settling and self._clock.sampled():
            self._apply()
        if self._settling and waited(self._since_us, self._wait_us):
            self._measure()

    def _apply(self) -> None:
        self._since_us, self._settling = hardware.ticks_us(), True
        self._plant.apply(self._engine.action())
        settle, period_us = self._engine.config["settle"], self._period // STEPS_PER_US
        if settle is not None:
            self._since_us, self._wait_us = hardware.ticks_us(), settle // STEPS_PER_US + 1
        elif self._longest_us:  # as late as learning allows
            self._wait_us = period_us - 2 * self._longest_us - _SPARE_US
        else:
            self._wait_us = period_us // 2

    def _measure(self) -> None:
        began, self._settling = hardware.ticks_us(), False
        self._words[slots.READING] = self._plant.reading()
        self._engine.step(1)
        self._catch_up()
        if self.done.until(self._goal) > 0:
            self._prime()
        self._longest_us = max(self._longest_us, hardware.ticks_diff(hardware.ticks_us(), began), 1)


RUNS = {"table": TableRun, "gpio": PinRun, "adc": PinRun, "user": UserRun}
