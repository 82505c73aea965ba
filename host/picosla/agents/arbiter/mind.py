"""The Python side of the compiled step: it owns the memory, finds rows for states, and moves knowledge in and out."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from picosla.agents.arbiter.memory import (
    ACT,
    ARBITRATIONS,
    HYDRA_Q,
    MOST_TILINGS,
    NOBODY,
    NOW,
    TABLES,
    Array,
    new_memory,
    with_rows,
)
from picosla.agents.arbiter.modules import GAUGES, KNOWN_TABLES, Knowledge, Module
from picosla.agents.arbiter.states import StateIndex, Tiles, hashable
from picosla.errors import InputError

MOST_BYTES = 2 << 30
CONTINUING_DISCOUNT, EPISODIC_DISCOUNT = 0.95, 0.99

_log = logging.getLogger(__name__)


class Mind:
    def __init__(
        self,
        modules: Sequence[Module],
        actions: int,
        *,
        arbitration: str,
        discount: float | None,
        exploration: float,
        seed: int,
    ) -> None:
        from picosla.agents.arbiter import compiling, learning

        self.modules, self._chosen_discount = modules, discount
        self.memory = memory = new_memory(len(modules), actions, seed)
        self.episodic = False
        self.indexes = [StateIndex() for _ in modules]
        self._used = 1
        self._row_bytes = sum(getattr(memory, name).nbytes for name in TABLES)
        self._rows = memory.rows[NOW].reshape(-1).data  # a memoryview is set faster than an array
        self._conditional = [(at, each) for at, each in enumerate(modules) if each.when or each.until]
        self._lookups = [
            (at * MOST_TILINGS, module.state, index)
            for at, (module, index) in enumerate(zip(modules, self.indexes, strict=True))
        ]
        memory.mind["method"], memory.mind["exploration"] = ARBITRATIONS.index(arbitration), exploration
        memory.mind["discount"] = CONTINUING_DISCOUNT if discount is None else discount
        memory.mind["complete"] = not any(module.when or module.until or module.knowledge for module in modules)
        self.refereed = ARBITRATIONS.index(arbitration) == HYDRA_Q
        if self.refereed:
            memory.goals["centred"] = [*(not (each.until or each.frozen) for each in modules), True]
        memory.goals["frozen"][:-1] = [module.frozen for module in modules]
        if any(module.knowledge and module.knowledge.episodic for module in modules):
            self.become_episodic()
        for at, module in enumerate(modules):
            self._use_tiles(at, module.tiles)
            if module.knowledge:
                self.absorb(at, module.knowledge)
        self.step = compiling.specialised(learning.step, memory, ACT, 0.0, 0.0, 0.0)

    @property
    def discount(self) -> float:
        return float(self.memory.mind["discount"][0])

    @property
    def bytes(self) -> int:
        return self._used * self._row_bytes + self.memory.layers.nbytes

    def see(self, obs: Any, learning: bool) -> None:
        """Point each module at its state. This may replace `memory`."""
        rows, discoveries = self._rows, 0
        for slot, state_of, index in self._lookups:
            state = state_of(obs)
            if index.tiles is None:
                try:
                    row = index.rows.get(state)
                except TypeError:
                    row = index.rows.get(hashable(state))
                if row is not None:
                    rows[slot] = row
                    continue
            discoveries += self._find(slot // MOST_TILINGS, state, learning)
        if 0 < discoveries < len(self._lookups):  # a state that is new to one module is not to another
            self.memory.mind["complete"] = False
        for at, module in self._conditional:
            goal = self.memory.goals[at]
            goal["silent"] = bool(module.when and not module.when(obs))
            goal["succeeded"] = bool(module.until and module.until(obs))

    def start_episode(self) -> None:
        self.memory.mind["action"], self.memory.mind["bout"] = NOBODY, 0
        self.memory.allowed.fill(True)

    def become_episodic(self) -> None:
        """Where episodes can end, a constant added to a reward matters, so rewards are no longer centred."""
        self.episodic = True
        goals = self.memory.goals
        self.memory.reversals[:] = 0  # long steps again, since all the values have to move
        goals["centre"], goals["centred"], goals["age"][-1] = 0, False, 0
        if self._chosen_discount is None:
            self.memory.mind["discount"] = EPISODIC_DISCOUNT

    def knowledge(self, at: int) -> Knowledge:
        goal, rows = self.memory.goals[at], self.indexes[at].spelled()
        return Knowledge(
            states=list(rows),
            tables={name: getattr(self.memory, name)[list(rows.values())] for name in KNOWN_TABLES},
            gauges={name: goal[name].item() for name in GAUGES},
            offset=float(goal["centre"] / (1 - self.discount)),
            episodic=self.episodic,
            tiles=self.indexes[at].tiles,
        )

    def absorb(self, at: int, knowledge: Knowledge) -> None:
        actions = len(self.memory.allowed)
        if knowledge.actions != actions:
            raise InputError(f"{self.modules[at].name} was trained with {knowledge.actions} actions, not {actions}")
        self._use_tiles(at, knowledge.tiles)
        rows = [self._allot() for _ in knowledge.states]
        self.indexes[at].stored = dict(zip(knowledge.states, rows, strict=True))
        for name, table in knowledge.tables.items():
            getattr(self.memory, name)[rows] = table
        goal = self.memory.goals[at]
        for name, value in knowledge.gauges.items():
            goal[name] = value
        goal["centre"] *= goal["centred"]
        shift = knowledge.offset - goal["centre"] / (1 - self.discount)
        self.memory.values[rows] += shift
        goal["usual"] += shift

    def referee(self) -> dict[str, Array]:
        """All that is learned beyond the modules' knowledge. The codes are in the order of the modules' states."""
        memory = self.memory
        rows = [row for index in self.indexes for row in index.spelled().values()]
        return {
            "codes": memory.codes[rows],
            "layers": memory.layers,
            "moments": memory.moments,
            "rates": memory.goals["rate"],
            "greater_good": np.array([memory.goals[name][-1] for name in GAUGES]),
            "flags": np.concatenate([memory.mind["complete"], memory.mind["networked"]]),
        }

    def restore_referee(self, arrays: Mapping[str, Array]) -> None:
        memory = self.memory
        memory.codes[[row for index in self.indexes for row in index.stored.values()]] = arrays["codes"]
        memory.layers[:], memory.moments[:] = arrays["layers"], arrays["moments"]
        memory.goals["rate"] = arrays["rates"]
        memory.mind["complete"], memory.mind["networked"] = arrays["flags"]
        for name, value in zip(GAUGES, arrays["greater_good"], strict=True):
            memory.goals[name][-1] = value

    def _find(self, at: int, state: Any, learning: bool) -> bool:
        """The slow path of `see`. True if it took a new row."""
        index, used = self.indexes[at], self._used
        if learning and (tiles := index.needed_tiles()):
            _log.info("%s has a continuous state, so it starts again with %s", self.modules[at].name, tiles)
            self._use_tiles(at, tiles, guessed=True)
            self.memory.mind["action"] = NOBODY  # the last step's rows are of the old kind
        keys = index.tiles.covering(state) if index.tiles else [hashable(state)]
        for slot, key in enumerate(keys, at * MOST_TILINGS):
            self._rows[slot] = index.row(key, self._allot if learning else None)
        return self._used > used

    def _use_tiles(self, at: int, tiles: Tiles | None, *, guessed: bool = False) -> None:
        self.indexes[at].restart(tiles, guessed=guessed)
        self.memory.goals["tilings"][at] = tiles.tilings if tiles else 1

    def _allot(self) -> int:
        if self._used == len(self.memory.values):
            most = MOST_BYTES // self._row_bytes
            if self._used >= most:
                count, name = max(
                    (len(index), each.name) for index, each in zip(self.indexes, self.modules, strict=True)
                )
                raise InputError(
                    f"{name} has {count:,} states, too many to hold; give it a coarser state or wider tiles"
                )
            self.memory = with_rows(self.memory, min(most, max(64, self._used * 3 // 2)))
        self._used += 1
        return self._used - 1
