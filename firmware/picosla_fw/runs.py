"""A run, as the main loop sees it, and a run on a table. pin_run.py and stepping.py have the other kinds."""

from typing import Any

from picosla_fw import hardware, slots, storage
from picosla_fw.count import FAR, Count
from picosla_fw.dialect import Config, Memory, const, micropython
from picosla_fw.engine import Engine, Loaded
from picosla_fw.outbox import Outbox
from picosla_fw.plant import Plant
from picosla_fw.protocol import PACKET, STEP_HZ
from picosla_fw.storage import Saved

_PATIENCE = const(STEP_HZ // 10)  # a slower run stops at once rather than finish what is queued
_FOR_EVER = 1 << 54
_BATCHES_PER_POLL = const(64)


class Run:
    """Runs to its end in stretches, and writes to flash only between them. `memory` holds its records."""

    memory: Memory
    _learned: memoryview

    def __init__(self, loaded: Loaded, plant: Plant, outbox: Outbox, saved: Saved | None) -> None:
        self._config = config = loaded.config
        self._revision, self._plant, self._outbox = loaded.layout.revision, plant, outbox
        self.first: int = saved.iterations if saved else config["first_iteration"]
        self.done, self.missed = Count(self.first), Count(0)
        self._end = self.first + (config["iterations"] or _FOR_EVER)
        # An endless run waits for a lost signal to return, and so does one that the board started by itself.
        self._patient = not config["iterations"] or config["resume"] == "may"
        self._save_at = self.first + (config["save_every"] or _FOR_EVER)
        self._write: Any = None
        self.plant = plant  # not a property, which would make each store to an attribute ten times as slow

    def start(self) -> None:
        """Begin a stretch."""
        raise NotImplementedError

    def poll(self) -> bool:
        """Returns False once the run is over."""
        raise NotImplementedError

    def stop_soon(self) -> bool:
        """Bring the end forward. Returns False if the run should be ended at once instead."""
        raise NotImplementedError

    def halt(self) -> None:
        """Stop now, leaving the plant as it stands."""
        raise NotImplementedError

    def outcome(self) -> Config:
        """`best` is the action that the scheme names, or None if the plant gave no signal."""
        raise NotImplementedError

    def pause_for(self, write: Any) -> None:
        """End the stretch early, and then call a function that writes to flash."""
        self._write = write
        self._end_stretch_soon()

    def describe(self) -> Config:
        """What a host needs to read the records."""
        return {"record_bytes": 1 << self.memory.words[slots.WIDTH]}

    def save(self) -> None:
        notes = dict(self._notes(), best=self.outcome()["best"], iterations=self.done.value())
        storage.save_learned(self._config["identity"], self._revision, self._learned, notes)

    def _notes(self) -> Config:
        """What is learned besides the scheme's memory."""
        return {}

    def _set_goal(self) -> None:
        self._goal = Count(min(self._end, self._save_at))

    def _end_stretch_soon(self) -> None:
        self._goal = Count(self.done.value())

    def _write_files(self) -> str:
        """Between two stretches. Returns what the pause was for."""
        write, self._write = self._write, None
        if write:
            write()
        if self.done.value() < self._save_at:
            return "history"
        self.save()
        self._save_at = self.done.value() + self._config["save_every"]
        return "save"


class ClockedRun(Run):
    """A kernel scheme, paced by the PIO. Once started, `poll` allocates nothing until the stretch ends."""

    def __init__(self, engine: Engine, plant: Plant, outbox: Outbox, saved: Saved | None) -> None:
        super().__init__(engine, plant, outbox, saved)
        self._engine, self.memory, self._words = engine, engine.arena, engine.arena.words
        self._learned = engine.begin_from(saved)
        self._words[slots.COUNT] = self._words[slots.FIRST] = self.done.low
        self._period: int = engine.config["period"]
        self._lookahead = max(2, min(hardware.LOOKAHEAD // self._period, engine.layout.capacity >> 2))
        self._reach = FAR
        self._open_clock()

    def start(self) -> None:
        self._set_goal()
        self._allow(self.done.until(self._goal))
        self._prime()
        self._clock.resume()

    def poll(self) -> bool:
        self._catch_up()
        left = self.done.until(self._goal)
        if left > 0:
            self._allow(left)
            self._work()
            return True
        self._clock.pause()
        return self.done.value() < self._end and self._between_stretches()

    def stop_soon(self) -> bool:
        if self._period > _PATIENCE:
            return False
        self._end_stretch_soon()
        self._end = min(self._end, self.done.value() + self._lookahead)
        return True

    def halt(self) -> None:
        self._clock.pause()
        self._catch_up()
        self._clock.close()
        self._catch_up_with_missed()

    def lacks_signal(self) -> bool:
        return False

    def outcome(self) -> Config:
        return {"best": self._engine.best()}

    def _open_clock(self) -> None:
        config = self._config
        self._words[slots.MISSED], self._missed_before = 0, self.missed.low
        response = config["pins"]["response"]
        self._clock = hardware.Clock(self.memory, self._plant.latch, response, self._period, config["settle"])

    def _between_stretches(self) -> bool:
        began = hardware.ticks_ms()
        cause = self._write_files()
        self._tell_of_pause(hardware.ticks_diff(hardware.ticks_ms(), began), cause)
        self.start()
        return True

    def _tell_of_pause(self, milliseconds: int, cause: str) -> None:
        """The log needs this to give each record its time."""
        self._outbox.post({"pause": {"before": self.done.value(), "seconds": milliseconds / 1000, "cause": cause}})

    def _end_stretch_soon(self) -> None:
        self._catch_up()
        self._goal = Count(min(self.done.value() + self._lookahead, self._goal.value()))
        self._allow(self.done.until(self._goal))

    def _allow(self, left: int) -> None:
        self._words[slots.LIMIT] = (self.done.low + (left if left < self._reach else self._reach)) & slots.COUNT_MASK

    def _catch_up(self) -> None:
        self.done.follow(self._completed())
        self._catch_up_with_missed()

    def _catch_up_with_missed(self) -> None:
        self.missed.follow((self._missed_before + self._words[slots.MISSED]) & slots.COUNT_MASK)

    def _completed(self) -> int:
        return self._words[slots.COUNT]

    def _prime(self) -> None:
        self._clock.queue(self._engine.action())

    def _work(self) -> None:
        raise NotImplementedError


class TableRun(ClockedRun):
    """The plant is in memory, so the kernel works a little ahead and DMA feeds its records to the clock."""

    def __init__(self, engine: Engine, plant: Plant, outbox: Outbox, saved: Saved | None) -> None:
        super().__init__(engine, plant, outbox, saved)
        self._reach = self._lookahead
        # USB moves one packet between two calls of the kernel, so a call must make less than a packet.
        self._batch = (PACKET - (PACKET >> 4)) >> engine.layout.width
        self._clock.stream_ring()

    def _completed(self) -> int:
        return self._clock.played()

    def _prime(self) -> None:
        self._words[slots.BATCH] = self._lookahead
        self._engine.kernel.iterate(self._engine.arena.address)
        self._clock.played()
        self._words[slots.BATCH] = self._batch

    @micropython.native
    def _work(self) -> None:
        iterate, arena, words = self._engine.kernel.iterate, self._engine.arena.address, self._words
        batches = (words[slots.LIMIT] - words[slots.COUNT] & slots.COUNT_MASK) // self._batch
        self._outbox.pump_between(iterate, arena, min(batches, _BATCHES_PER_POLL))
        iterate(arena)
