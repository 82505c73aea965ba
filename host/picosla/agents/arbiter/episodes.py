"""Driving an environment for so many steps, and adding up each goal's reward."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from picosla.agents.arbiter.history import History
from picosla.agents.arbiter.modules import Reward
from picosla.agents.arbiter.pilot import Pilot
from picosla.agents.environments import LARGEST_REWARD
from picosla.errors import InputError

_BLOCKS = 200  # in a history


def drive(
    pilot: Pilot,
    env: Any,
    goals: Mapping[str, Reward],
    steps: int,
    *,
    seed: int | None,
    learning: bool,
    progress: Callable[[int], Any],
) -> History:
    """`goals` are the modules' rewards and then the greater good's. `progress` is told of each block's steps."""
    advance, respond, judges = env.step, pilot.respond, list(enumerate(goals.values()))
    rewards: Any = pilot.mind.memory.rewards.data  # a memoryview is set faster than an array

    def begin(seed: int | None, left: float) -> int:
        obs, info = env.reset(seed=seed)
        pilot.start_episode()
        return respond(obs, info, left) if learning else pilot.act(obs, info)

    ends = np.unique(np.linspace(0, steps, _BLOCKS + 1).astype(int))[1:]
    totals, finished = [0.0] * len(judges), [0.0] * len(judges)
    sums, returns, episodes, ended, start = [], [], [], 0, 0
    action = begin(seed, 1.0)
    for end in ends.tolist():
        for done in range(start, end):
            obs, reward, terminated, truncated, info = advance(action)
            info = {"reward": reward, **info}
            for at, judge in judges:
                given = judge(obs, info)
                try:
                    rewards[at] = given
                except (TypeError, ValueError):
                    rewards[at] = math.nan
                if not -LARGEST_REWARD < (value := rewards[at]) < LARGEST_REWARD:
                    raise InputError(f"the reward of {list(goals)[at]!r} must be one number under 1e30, not {given!r}")
                totals[at] += value
            if learning:
                action = respond(obs, info, 1 - done / steps, terminated)
            elif not (terminated or truncated):
                action = pilot.act(obs, info)
            if terminated or truncated:
                ended, finished = ended + 1, totals.copy()
                action = begin(None, 1 - done / steps)
        sums.append(totals.copy())
        returns.append(finished)
        episodes.append(ended)
        progress(end - start)
        start = end
    pilot.progress = None
    return History(tuple(goals), ends, np.array(episodes), *np.diff([sums, returns], axis=1, prepend=0))
