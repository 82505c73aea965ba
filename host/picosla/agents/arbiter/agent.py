"""The agent: modules that learn, behaviours that are written, and arbitration between them."""

import dataclasses
import difflib
import math
import numbers
import random
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from picosla.agents.arbiter import archive
from picosla.agents.arbiter.behaviours import Behaviour, Ruling, Script
from picosla.agents.arbiter.explaining import explain
from picosla.agents.arbiter.learning import ACT, LEARN, TERMINAL
from picosla.agents.arbiter.memory import ARBITRATIONS, NOBODY
from picosla.agents.arbiter.mind import Mind
from picosla.agents.arbiter.modules import Info, Knowledge, Module, Reward, check_functions
from picosla.agents.arbiter.results import GREATER_GOOD, Explanation, History
from picosla.errors import InputError
from picosla.files import PathLike

MOST_MODULES, MOST_ACTIONS = 64, 32_768
LARGEST_REWARD = 1e30
_BLOCKS = 200  # in a history
_FREE = Ruling({})


class Agent:
    """Learns to serve the greater good, `reward(obs, info)`, by arbitrating between its modules. See docs/arbiter.md.

    The environment's own reward is `info["reward"]`, unless `info` has that key already. Summed, it is the default
    greater good. `discount` is 0.95 by default, and 0.99 once an episode has terminated. `exploration` is the chance
    of straying at the start of each `learn`.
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
        self.reward: Reward = (lambda obs, info: np.sum(info["reward"])) if reward is None else reward
        self.arbitration = str(arbitration).strip().lower().replace("_", "-")
        self.seed = random.getrandbits(31) if seed is None else seed
        self.discount, self.exploration = discount, exploration
        self._check()
        self.steps = 0
        self._names = [module.name for module in self.modules]
        self._random = random.Random(int(self.seed))
        self._mind: Mind | None = None
        self._progress: tuple[int, int] | None = None

    def learn(self, env: Any, steps: int, *, progress: Callable[[int], Any] | None = None) -> History:
        """Reset `env` and train on it. Exploring and the referee's learning slow toward the end of each call."""
        self._prepare(env)
        seed = self._random.getrandbits(31) if self.steps else int(self.seed)
        return self._run(env, steps, seed, progress, learning=True)

    def evaluate(
        self, env: Any, steps: int, *, seed: int | None = None, progress: Callable[[int], Any] | None = None
    ) -> History:
        """Reset `env` and follow `act` on it, learning nothing."""
        self._prepare(env)
        return self._run(env, steps, seed, progress, learning=False)

    def act(self, obs: Any, info: Info | None = None) -> int:
        """The best action known, not exploring. It moves a running sequence on. `info` may hold an `action_mask`."""
        action, ruling = self._decide(obs, info)
        self._progress = ruling.progress
        return action

    def explain(self, obs: Any, info: Info | None = None) -> Explanation:
        """Why `act` would do what it would. It changes nothing."""
        action, ruling = self._decide(obs, info)
        return explain(self._trained(), action, self._actions, ruling)

    def reset(self) -> None:
        """Drop a running sequence. Call it at the start of an episode that you drive with `act`."""
        self._progress = None

    @property
    def states(self) -> dict[str, int]:
        """How many states, or tiles, each module holds."""
        return dict(zip(self._names, map(len, self._trained().indexes), strict=True))

    @property
    def memory_bytes(self) -> int:
        """Of the tables and the referee."""
        return self._trained().bytes

    def module(self, name: str) -> Module:
        """That module with a copy of what it has learned, to save or to give to another agent."""
        if name not in self._names:
            raise InputError(f"there is no module {name!r}; there are {', '.join(self._names)}")
        at = self._names.index(name)
        return dataclasses.replace(self.modules[at], knowledge=self._trained().knowledge(at))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write all that is learned to an .npz. Functions and behaviours are not stored."""
        mind = self._trained()
        known = {name: mind.knowledge(at) for at, name in enumerate(self._names)}
        header = {
            "arbitration": self.arbitration,
            "actions": [self._actions.start, self._actions.stop],
            "steps": self.steps,
            "episodic": mind.episodic,
            "modules": {name: each.header() for name, each in known.items()},
        }
        tables = {f"{at}.{key}": table for at, each in enumerate(known.values()) for key, table in each.tables.items()}
        archive.write(path, "agent", header, tables | mind.referee(), force=force)

    def restore(self, path: PathLike) -> None:
        """Take up what an agent with the same modules and arbitration saved, in place of what this one knows."""
        with archive.reading(path, "agent") as (header, arrays):
            if (list(header["modules"]), header["arbitration"]) != (self._names, self.arbitration):
                raise InputError(
                    f"{path} holds {', '.join(header['modules'])} under {header['arbitration']}, "
                    f"but this agent has {', '.join(self._names)} under {self.arbitration}"
                )
            actions, steps = range(*header["actions"]), int(header["steps"])
            if len(actions) != arrays["0.values"].shape[1]:
                raise ValueError
            mind = self._new_mind(actions)
            if header["episodic"]:
                mind.become_episodic()
            for at, name in enumerate(self._names):
                mind.absorb(at, Knowledge.read(header["modules"][name], arrays, f"{at}."))
            mind.restore_referee(arrays)
        self._adopt(mind, actions)
        self.steps = steps

    def _check(self) -> None:
        if not 1 <= len(self.modules) <= MOST_MODULES or not all(isinstance(each, Module) for each in self.modules):
            raise InputError(f"modules is a list of 1 to {MOST_MODULES} Modules; rules and vetoes go in behaviours")
        if not all(isinstance(each, Behaviour) for each in self.behaviours):
            raise InputError("behaviours is a list of Rules, Sequences and Vetoes")
        names = [
            GREATER_GOOD,
            "referee",
            *(each.name for each in self.modules),
            *(each.name for each in self.behaviours),
        ]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"the name {repeated[0]!r} is taken; give each module and behaviour its own")
        check_functions("the agent", "obs, info", reward=self.reward)
        if self.arbitration not in ARBITRATIONS:
            near = difflib.get_close_matches(self.arbitration, ARBITRATIONS, 1) or ARBITRATIONS
            raise InputError(f"arbitration cannot be {self.arbitration!r}; use {' or '.join(near)}")
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise InputError(f"seed must be a whole number from 0, not {self.seed!r}")
        if self.discount is not None and not (isinstance(self.discount, int | float) and 0 <= self.discount < 1):
            raise InputError(f"discount must be from 0 to just below 1, not {self.discount!r}")
        if not (isinstance(self.exploration, int | float) and 0 <= self.exploration <= 1):
            raise InputError(f"exploration must be from 0 to 1, not {self.exploration!r}")

    def _prepare(self, env: Any) -> None:
        actions = actions_of(env)
        if self._mind is None:
            self._adopt(self._new_mind(actions), actions)
        elif actions != self._actions:
            raise InputError(
                f"this agent has learned with {len(self._actions)} actions, not those of {env.action_space}"
            )

    def _new_mind(self, actions: range) -> Mind:
        settings: dict[str, Any] = {"discount": self.discount, "exploration": self.exploration, "seed": self.seed}
        return Mind(self.modules, len(actions), arbitration=self.arbitration, **settings)

    def _adopt(self, mind: Mind, actions: range) -> None:
        self._script = Script(self.behaviours, actions, self._names)
        self._mind, self._actions, self._progress = mind, actions, None

    def _trained(self) -> Mind:
        if self._mind is None:
            known = [module.knowledge for module in self.modules if module.knowledge]
            if len(known) < len(self.modules) or self.arbitration == "hydra-q":
                raise InputError(
                    "this agent has learned nothing yet; call learn(env, steps=...) or restore(path) first"
                )
            self._adopt(self._new_mind(range(known[0].actions)), range(known[0].actions))
        assert self._mind
        return self._mind

    def _decide(self, obs: Any, info: Info | None) -> tuple[int, Ruling]:
        mind = self._trained()
        mind.see(obs, False)
        ruling = self._constrain(mind, obs, info.get("action_mask") if info else None)
        return mind.step(mind.memory, ACT, 0.0, 0.0, 0.0) + self._actions.start, ruling

    def _constrain(self, mind: Mind, obs: Any, mask: Any) -> Ruling:
        allowed = mind.memory.allowed
        if mask is None:
            allowed.fill(True)
            if not self.behaviours:
                return _FREE
        else:
            allowed[:] = mask
        ruling = self._script.rule(obs, allowed, self._progress)
        mind.memory.mind["leader"] = self._names.index(ruling.leader) if ruling.leader else NOBODY
        return ruling

    def _run(
        self, env: Any, steps: int, seed: int | None, progress: Callable[[int], Any] | None, *, learning: bool
    ) -> History:
        if not isinstance(steps, numbers.Real) or not 1 <= steps < math.inf or steps % 1:
            raise InputError(f"steps must be a whole number from 1, not {steps!r}")
        steps, mind = int(steps), self._trained()
        advance, see, learn, chance, first = env.step, mind.see, mind.step, self._random.random, self._actions.start
        judges = list(enumerate([*(module.reward for module in self.modules), self.reward]))
        rewards, constrained = mind.memory.rewards.data, bool(self.behaviours)

        def respond(obs: Any, info: Info, left: float, terminated: bool = False) -> int:
            nonlocal constrained
            see(obs, True)
            if terminated:  # nothing is done here, so no behaviour is asked
                mind.memory.allowed.fill(True)
            elif constrained or "action_mask" in info:
                constrained = True
                self._progress = self._constrain(mind, obs, info.get("action_mask")).progress
            return learn(mind.memory, TERMINAL if terminated else LEARN, left, chance(), chance()) + first

        def begin(seed: int | None, left: float) -> int:
            obs, info = env.reset(seed=seed)
            self.reset()
            mind.start_episode()
            mind.memory.allowed.fill(True)
            return respond(obs, info, left) if learning else self.act(obs, info)

        ends = np.unique(np.linspace(0, steps, _BLOCKS + 1).astype(int))[1:]
        totals, finished = [0.0] * len(judges), [0.0] * len(judges)
        sums, episodes, ended, start = [], [], 0, 0
        action = begin(seed, 1.0)
        for end in ends.tolist():
            for done in range(start, end):
                obs, reward, terminated, truncated, info = advance(action)
                info = {"reward": reward, **info}
                for at, judge in judges:
                    value = judge(obs, info)
                    try:
                        rewards[at] = value
                    except TypeError:
                        rewards[at] = math.nan
                    if not -LARGEST_REWARD < (value := rewards[at]) < LARGEST_REWARD:
                        name = [*self._names, f"the {GREATER_GOOD}"][at]
                        raise InputError(
                            f"the reward of {name} must be one number under 1e30, not {judge(obs, info)!r}"
                        )
                    totals[at] += value
                if learning:
                    if terminated and not mind.episodic:
                        mind.become_episodic()
                    action = respond(obs, info, 1 - done / steps, terminated)
                elif not (terminated or truncated):
                    action = self.act(obs, info)
                if terminated or truncated:
                    ended, finished = ended + 1, totals.copy()
                    action = begin(None, 1 - done / steps)
            sums.append(totals.copy())
            episodes.append(ended)
            self.steps += (end - start) * learning
            if progress:
                progress(end - start)
            start = end
        self.reset()
        blocks = np.diff(sums, axis=0, prepend=0)
        return History((*self._names, GREATER_GOOD), ends, np.array(episodes), blocks, np.array(finished))


def actions_of(env: Any) -> range:
    space = getattr(env, "action_space", None)
    count, first = (
        getattr(space, "n", None),
        int(getattr(space, "start", 0)) if not getattr(space, "shape", ()) else None,
    )
    if first is None or not isinstance(count, numbers.Integral) or not 1 <= int(count) <= MOST_ACTIONS:
        raise InputError(f"the arbiter needs a Discrete action space of up to {MOST_ACTIONS:,} actions, not {space}")
    return range(first, first + int(count))
