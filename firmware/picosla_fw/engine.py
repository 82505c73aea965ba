"""A run that the host has loaded into an arena, and the kernel that works on it."""

import hashlib
import struct
from typing import Any

from picosla_fw import slots
from picosla_fw.dialect import Config, Memory
from picosla_fw.layout import Layout
from picosla_fw.protocol import FULL_SCALE

_SOURCES = {
    "table": slots.FROM_TABLE,
    "gpio": slots.FROM_GPIO,
    "adc": slots.FROM_ADC,
    "user": slots.FROM_CALLER,
}


class Loaded:
    """A run's configuration, and the regions of the arena that the host fills before it starts."""

    def __init__(self, config: Config, layout: Layout, arena: Memory) -> None:
        self.config, self.layout, self.arena = config, layout, arena

    def region(self, name: str) -> memoryview:
        offset, size = self.layout.regions[name]
        return self.arena.octets[offset : offset + size]


class Engine(Loaded):
    """For a kernel scheme. `kernel` is the scheme's copy of kernel.py, however it was compiled."""

    def __init__(self, config: Config, layout: Layout, arena: Memory, kernel: Any) -> None:
        super().__init__(config, layout, arena)
        self.kernel = kernel

    def begin(self, seed: int, favourite: int | None = None) -> None:
        """Start from nothing but the hints, which a run then overwrites, and perhaps an action to try first."""
        self._set_loop_slots()
        self._set_automaton_slots(seed)
        ring, actions = self.region("ring"), self.config["actions"]
        hinted = self.config["hinted"]
        if favourite is not None and len(ring) >= actions:
            for action in range(0 if hinted else actions):
                ring[action] = slots.NO_OPINION
            ring[favourite], hinted = slots.FAVOURITE_HINT, True
        self.kernel.begin(self.arena.address, self.arena.address + self.layout.regions["ring"][0] if hinted else 0)

    def begin_from(self, saved: Any) -> memoryview:
        """Go on from a `storage.Saved`, if there is one. Returns the memory that a run must save in its turn."""
        self.begin(self.config["seed"], saved.best if saved and not saved.fits else None)
        if saved and saved.fits:
            saved.read_into(self.region("learned"))
        return self.region("learned")

    def step(self, count: int) -> None:
        """Run that many iterations at once, unpaced."""
        words = self.arena.words
        words[slots.BATCH] = count
        words[slots.LIMIT] = (words[slots.COUNT] + count) & slots.COUNT_MASK
        self.kernel.iterate(self.arena.address)

    def action(self) -> int:
        """The action that awaits its response."""
        return self.arena.words[slots.AUTOMATON // 4 + slots.ACTION]

    def last_penalty(self) -> int:
        words = self.arena.words
        index = (words[slots.COUNT] - 1) & words[slots.RING_MASK]
        return self.arena.octets[words[slots.RING] + (index << self.layout.width)] & 1

    def allows(self, action: int) -> bool:
        if not 0 <= action < self.config["actions"]:
            return False
        return not self.kernel.is_excluded(self.arena.address, action)

    def best(self) -> int:
        return self.kernel.best_action(self.arena.address)

    def _set_loop_slots(self) -> None:
        config, layout, words = self.config, self.layout, self.arena.words
        for slot in range((slots.AUTOMATON + slots.MEMORY) // 4):
            words[slot] = 0
        words[slots.SOURCE] = _SOURCES[config["plant"]]
        words[slots.RING] = layout.regions["ring"][0]
        words[slots.RING_MASK] = layout.capacity - 1
        words[slots.WIDTH] = layout.width

        table, table_bytes = layout.regions["table"]
        words[slots.FIRST_BANK] = table
        words[slots.BANKS_END] = table + table_bytes
        words[slots.BANK] = table + config["bank"] * config["actions"]
        words[slots.NOISE_MASK] = (1 << config["noise_bits"]) - 1
        stays = layout.regions["stays"][0]
        words[stays // 4 + config["stays"]] = 0
        words[slots.UNTIL_SWITCH] = words[stays // 4]
        words[slots.STAY_STEP] = 0 if config["repeat_stay"] else 4
        words[slots.NEXT_STAY] = stays + words[slots.STAY_STEP]

        low, high = config["range"]
        words[slots.LOW] = low
        words[slots.SPAN] = high - low
        words[slots.SPAN_SCALE] = (FULL_SCALE << 15) // (high - low)
        words[slots.FLIP] = FULL_SCALE if config["maximise"] else 0
        words[slots.AVERAGE] = config["average"]
        words[slots.AVERAGE_SCALE] = (FULL_SCALE << 12) // (4095 * config["average"])

    def _set_automaton_slots(self, seed: int) -> None:
        layout = self.layout
        xorshift, weyl = struct.unpack_from("<II", hashlib.sha256(str(seed).encode()).digest())
        dead, dead_bytes = layout.regions["dead"]
        values = {
            slots.XORSHIFT: xorshift or 1,
            slots.WEYL: weyl,
            slots.ACTIONS: self.config["actions"],
            slots.LEAVES: 1 << layout.levels,
            slots.DEAD: dead - slots.AUTOMATON if dead_bytes else 0,
        }
        values.update(layout.scheme_slots)
        for slot, value in values.items():
            self.arena.words[slots.AUTOMATON // 4 + slot] = value
