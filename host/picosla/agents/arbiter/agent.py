"""The agent: modules that learn, behaviours that are written, and arbitration between them."""

import dataclasses
import difflib
import random
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from picosla.agents.arbiter.behaviours import Behaviour
from picosla.agents.arbiter.episodes import drive
from picosla.agents.arbiter.explaining import Explanation, explain
from picosla.agents.arbiter.history import GREATER_GOOD, History
from picosla.agents.arbiter.memory import ARBITRATIONS, NOW, SCORES
from picosla.agents.arbiter.mind import Mind
from picosla.agents.arbiter.modules import Info, Knowledge, Module, Reward, check_functions
from picosla.agents.arbiter.pilot import Pilot
from picosla.agents.environments import actions_of
from picosla.agents.saving import reading_arrays, write_arrays
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers import units

Progress = Callable[[int], Any] | None

MOST_MODULES, MOST_ACTIONS = 64, 32_768

_MOST_STEPS = 10**15


class Agent:
    """Learns to maximise its own `reward(obs, info)`, the paper's *greater good*, by weighing its modules' preferences.

    The environment's reward is `info["reward"]`, unless `info` has that key already, and is the default (a vector is
    summed). `discount` is 0.95 by default, and 0.99 once an episode has terminated. `exploration` is the chance of a
    random action at the start of each `learn`. See docs/arbiter.md.
    """

    def __init__(
        self,
        modules: Iterable[Module],
        reward: Reward | None = None,
        arbitration: str = "hydra-q",
        seed: int | None = 0,
        *,
        behaviours: Iterable[Behaviour] = (),
        discount: float | None = None,
        exploration: float = 0.3,
    ) -> None:
        self.modules, self.behaviours = tuple(modules), tuple(behaviours)
        self.reward: Reward = _own_reward if reward is None else reward
        self.arbitration = str(arbitration).strip().lower().replace("_", "-")
        self.seed = random.getrandbits(31) if seed is None else units.whole("seed", seed, 0)
        self.discount = None if discount is None else units.number("discount", discount, 0, 0.999999)
        self.exploration = units.number("exploration", exploration, 0, 1)
        self._check()
        self.steps = 0
        self._names = [module.name for module in self.modules]
        self._chance = random.Random(self.seed)
        self._pilot: Pilot | None = None

    def learn(self, env: Any, steps: int, *, progress: Progress = None) -> History:
        """Reset `env` and train on it. Exploration and the referee's step size fall during each call."""
        seed = self._chance.getrandbits(31) if self.steps else self.seed
        return self._drive(env, steps, seed, progress, learning=True)

    def evaluate(self, env: Any, steps: int, *, seed: int | None = None, progress: Progress = None) -> History:
        """Reset `env` and follow `act` on it, learning nothing."""
        return self._drive(env, steps, seed, progress, learning=False)

    def act(self, obs: Any, info: Info | None = None) -> int:
        """The best action known, not exploring. It moves a running sequence on. `info` may hold an `action_mask`."""
        return self._trained().act(obs, info)

    def explain(self, obs: Any, info: Info | None = None) -> Explanation:
        """Why `act` would do what it would. It changes nothing."""
        pilot = self._trained()
        action, ruling = pilot.decide(obs, info)
        return explain(pilot.mind, action, pilot.actions, ruling)

    def ranking(self, obs: Any, info: Info) -> tuple[bool, list[int]]:
        """Whether a behaviour or experience covers this state, and the actions not vetoed or masked, `act`'s first."""
        pilot = self._trained()
        best, ruling = pilot.decide(obs, info)
        memory, mask = pilot.mind.memory, info.get("action_mask", np.ones(len(pilot.actions)))
        if any(index.tiles for index in pilot.mind.indexes):
            raise InputError("a module has a continuous state in tiles; give its inputs bins instead")
        tried = memory.visits[memory.rows[NOW, :, 0]].any(axis=1) | memory.goals["silent"][:-1]
        others = [pilot.actions[at] for at in np.argsort(-memory.wishes[SCORES], kind="stable") if mask[at]]
        ranking = [best, *(action for action in others if action != best and action not in ruling.vetoed)]
        return bool(ruling.behaviour or tried.all()), ranking

    def reset(self) -> None:
        """Drop a running sequence. Call it at the start of an episode that you drive with `act`."""
        if self._pilot:
            self._pilot.progress = None

    @property
    def states(self) -> dict[str, int]:
        """How many states, or tiles, each module holds."""
        return dict(zip(self._names, map(len, self._trained().mind.indexes), strict=True))

    @property
    def memory_bytes(self) -> int:
        """The size of the modules' tables and the referee's network."""
        return self._trained().mind.bytes

    def module(self, name: str) -> Module:
        """That module with a copy of what it has learned, to save or to give to another agent."""
        if name not in self._names:
            raise InputError(f"there is no module {name!r}; there are {', '.join(self._names)}")
        at = self._names.index(name)
        return dataclasses.replace(self.modules[at], knowledge=self._trained().mind.knowledge(at))

    def save(self, path: PathLike, *, force: bool = False, policy: dict[str, Any] | None = None) -> None:
        """Write all that is learned to an .npz, without functions or behaviours. `policy` is from `tabulating`."""
        mind, actions = self._trained().mind, self._trained().actions
        known = {name: mind.knowledge(at) for at, name in enumerate(self._names)}
        header = {
            "arbitration": self.arbitration,
            "actions": [actions.start, actions.stop],
            "steps": self.steps,
            "episodic": mind.episodic,
            "policy": policy,
            "modules": {name: each.header() for name, each in known.items()},
        }
        tables = {f"{at}.{key}": table for at, each in enumerate(known.values()) for key, table in each.tables.items()}
        write_arrays(path, "agent", header, tables | mind.referee(), force=force)

    def restore(self, path: PathLike) -> None:
        """Replace what this agent knows by what was saved. The modules and the arbitration must be the same."""
        with reading_arrays(path, "agent") as (header, arrays):
            if (list(header["modules"]), header["arbitration"]) != (self._names, self.arbitration):
                raise InputError(
                    f"it holds {', '.join(header['modules'])} under {header['arbitration']}, "
                    f"but this agent has {', '.join(self._names)} under {self.arbitration}"
                )
            actions, steps = range(*header["actions"]), int(header["steps"])
            if len(actions) != arrays["0.values"].shape[1]:
                raise ValueError("its tables do not match its actions")
            pilot = self._new_pilot(actions)
            mind = pilot.mind
            if header["episodic"]:
                mind.become_episodic()
            for at, name in enumerate(self._names):
                mind.absorb(at, Knowledge.read(header["modules"][name], arrays, f"{at}."))
            mind.restore_referee(arrays)
        self._pilot, self.steps = pilot, steps

    def _check(self) -> None:
        if not 1 <= len(self.modules) <= MOST_MODULES or not all(isinstance(each, Module) for each in self.modules):
            raise InputError(f"modules is a list of 1 to {MOST_MODULES} Modules; rules and vetoes go in behaviours")
        if not all(isinstance(each, Behaviour) for each in self.behaviours):
            raise InputError("behaviours is a list of Rules, Sequences and Vetoes")
        named: list[Module | Behaviour] = [*self.modules, *self.behaviours]
        names = [GREATER_GOOD, "referee", *(each.name for each in named)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"the name {repeated[0]!r} is taken; give each module and behaviour its own")
        check_functions("the agent", "obs, info", reward=self.reward)
        if self.arbitration not in ARBITRATIONS:
            near = difflib.get_close_matches(self.arbitration, ARBITRATIONS, 1) or ARBITRATIONS
            raise InputError(f"arbitration cannot be {self.arbitration!r}; use {' or '.join(near)}")

    def _new_pilot(self, actions: range) -> Pilot:
        settings: dict[str, Any] = {"discount": self.discount, "exploration": self.exploration, "seed": self.seed}
        mind = Mind(self.modules, len(actions), arbitration=self.arbitration, **settings)
        return Pilot(mind, self.behaviours, actions, self._chance)

    def _trained(self) -> Pilot:
        """An agent made of trained modules can act at once, unless it has a referee, which must be trained too."""
        if self._pilot is None:
            known = [module.knowledge for module in self.modules if module.knowledge]
            if len(known) < len(self.modules) or self.arbitration == "hydra-q":
                raise InputError("this agent has learned nothing yet; call learn(env, steps) or restore(path) first")
            self._pilot = self._new_pilot(range(known[0].actions))
        return self._pilot

    def _drive(self, env: Any, steps: int, seed: int | None, progress: Progress, *, learning: bool) -> History:
        steps, actions = units.whole("steps", steps, 1, _MOST_STEPS), actions_of(env, most=MOST_ACTIONS)
        pilot = self._pilot = self._pilot or self._new_pilot(actions)
        if actions != pilot.actions:
            raise InputError(f"this agent has learned with {len(pilot.actions)} actions, not with {env.action_space}")

        def count(done: int) -> None:
            self.steps += done * learning
            if progress:
                progress(done)

        goals = {module.name: module.reward for module in self.modules} | {GREATER_GOOD: self.reward}
        return drive(pilot, env, goals, steps, seed=seed, learning=learning, progress=count)


def _own_reward(obs: Any, info: Info) -> Any:
    reward = info["reward"]
    return reward if isinstance(reward, float | int) else np.sum(reward)
