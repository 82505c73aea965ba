"""One decision after another: the behaviours narrow the actions, and the modules choose among what is left."""

import random
from collections.abc import Collection
from typing import Any

from picosla.agents.arbiter.behaviours import Behaviour, Ruling, Script
from picosla.agents.arbiter.memory import ACT, LEARN, NOBODY, TERMINAL
from picosla.agents.arbiter.mind import Mind
from picosla.agents.arbiter.modules import Info

_FREE = Ruling({})


class Pilot:
    def __init__(self, mind: Mind, behaviours: Collection[Behaviour], actions: range, chance: random.Random) -> None:
        self.mind, self.actions, self._draw = mind, actions, chance.random
        self._names = [module.name for module in mind.modules]
        self._script = Script(behaviours, actions, self._names)
        self._constrained = bool(behaviours)  # or an action mask has been met
        self.progress: tuple[int, int] | None = None  # of the running sequence

    def start_episode(self) -> None:
        self.progress = None
        self.mind.start_episode()

    def decide(self, obs: Any, info: Info | None) -> tuple[int, Ruling]:
        """The best action known. Nothing is learned, and no sequence moves on."""
        mind = self.mind
        mind.see(obs, False)
        ruling = self._constrain(obs, info.get("action_mask") if info else None)
        return mind.step(mind.memory, ACT, 0.0, 0.0, 0.0) + self.actions.start, ruling

    def act(self, obs: Any, info: Info | None) -> int:
        action, ruling = self.decide(obs, info)
        self.progress = ruling.progress
        return action

    def respond(self, obs: Any, info: Info, left: float, terminated: bool = False) -> int:
        """Learn from the rewards in the memory, and choose an action. `left` is the share of training that remains."""
        mind = self.mind
        mind.see(obs, True)
        if terminated:  # nothing is done here, so no behaviour is asked
            mind.memory.allowed.fill(True)
            if not mind.episodic:
                mind.become_episodic()
        elif self._constrained or "action_mask" in info:
            self.progress = self._constrain(obs, info.get("action_mask")).progress
        mode = TERMINAL if terminated else LEARN
        return mind.step(mind.memory, mode, left, self._draw(), self._draw()) + self.actions.start

    def _constrain(self, obs: Any, mask: Any) -> Ruling:
        memory = self.mind.memory
        if mask is None:
            memory.allowed.fill(True)
            if not self._constrained:
                return _FREE
        else:
            memory.allowed[:], self._constrained = mask, True
        ruling = self._script.rule(obs, memory.allowed, self.progress)
        memory.mind["leader"] = self._names.index(ruling.leader) if ruling.leader else NOBODY
        return ruling
