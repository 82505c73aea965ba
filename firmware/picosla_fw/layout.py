"""Where each part of a run lies in the arena. The host asks too, to refuse early what will not fit."""

from picosla_fw.dialect import Config, const
from picosla_fw.protocol import MAX_ACTIONS, Fault
from picosla_fw.schemes import module_of
from picosla_fw.slots import AUTOMATON, MEMORY

_SMALLEST_RING = const(4096)
_MODEST_RING = const(16384)
_LARGEST_RING = const(131072)  # which lasts over half a second at the top rate
SPARE_BYTES = const(24_576)  # of the arena. All but the largest runs leave them to the kernel and the run's modules.


class Layout:
    """`regions` maps a name to (offset, bytes). Before a run, the ring's bytes hold the hints."""

    def __init__(self, config: Config, arena_bytes: int | None = None) -> None:
        """Without `arena_bytes`, the layout is the smallest that works and `size` says how large it is."""
        actions, scheme = config["actions"], module_of(config["scheme"]).SCHEME
        self.module, self.revision = scheme.kernel, scheme.revision
        self.stepped = config["plant"] == "user" or not scheme.kernel  # see stepping.py
        options, scheme_bytes = scheme.complete(config["options"]), 0
        if scheme.kernel:
            if not 2 <= actions <= MAX_ACTIONS:
                raise ValueError("there must be 2 to %d actions, not %s" % (MAX_ACTIONS, actions))
            self.scheme_slots, scheme_bytes = module_of(self.module).configure(options, actions, config["grid"])

        self.levels = 1
        while actions > 1 << self.levels:
            self.levels += 1
        self.width = 2 if config["plant"] in ("adc", "user") else int(self.levels > 7)

        self.regions: dict[str, tuple[int, int]] = {}
        self.size = AUTOMATON
        self._add("learned", MEMORY + scheme_bytes)
        self._add("dead", (2 * actions + 7) // 8 if config["excluding"] else 0)
        self._add("stays", 4 * (config["stays"] + 1))
        self._add("table", actions * config["banks"])
        self._add("description", config.get("description_bytes", 0))
        self._add("source", config["source_bytes"])
        ring = _SMALLEST_RING if scheme.kernel else 4
        while config["hinted"] and ring < actions:
            ring *= 2
        if arena_bytes is not None:
            if self.size + ring > arena_bytes:
                raise Fault("too-large", self.size + ring)
            # A stepped run has a ring of its own, and more use for the memory.
            while not self.stepped and ring < _LARGEST_RING:
                if self.size + 2 * ring + (0 if ring < _MODEST_RING else SPARE_BYTES) > arena_bytes:
                    break
                ring *= 2
        self.regions["hints"] = (self.size, actions if config["hinted"] else 0)
        self._add("ring", ring)
        self.capacity = ring >> self.width

    def _add(self, name: str, size: int) -> None:
        self.regions[name] = (self.size, size)
        self.size += (size + 3) & ~3
