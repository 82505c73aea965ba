"""The characteristic vector: what about a plant, its horizon and its switching decides which method does best."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.runs.recorded import Run
from picosla.runs.settings import Settings
from picosla.tables.table import Floats

# Stored cases and peers depend on these meanings, so a change needs a new name and a migration in knowledge.py.
# A *stay* is the dwell time on one bank of the table. Traps and the like are regrets, as multiples of the contrast.
FEATURES = (
    "actions",  # log2, as is every count, share and ratio below
    "iterations",
    "stay",
    "stay_per_action",
    "stays",
    "best_penalty",  # log odds
    "best_reward",
    "contrast",  # the mean action's regret
    "relative_contrast",  # the same, over the best reward
    "spread",  # the regrets' standard deviation over their mean
    "evidence",  # stay × contrast² over the variance of a response
    "evidence_per_action",
    "share_near_best",  # of actions, weighted by exp(−regret / (0.05 contrast))
    "share_good",  # the same with 0.3
    "runner_up",  # the second best's regret over the contrast
    "greedy_trap",  # of the action reached by always taking the subtree with the better mean
    "hasty_trap",  # the same with noisy choices, like those of an automaton with large steps
    "patient_trap",  # the same for an automaton with small steps
    "roughness",  # mean difference between neighbours on the grid, over that between any two actions
    "axes",  # 0 with no grid
    "upset",  # of one bank's best action, after the switch to the next bank
    "standing",  # of the best single action for the whole run
    "sampled",  # of the best of as many random actions as a search draws in a stay
    "sampled_trap",  # of the local optimum that a climb from that action reaches
    "climbing_trap",  # of the local optimum that a climb from a random action reaches
    "second_hill",  # of the best local optimum that is not the global one
)
_OFFSET = 0.1  # keeps the log of no regret finite
_BANKS_SAMPLED = 8
_STAYS_COUNTED = 1024
_DRAWS_EXPONENT = 0.41  # a search is taken to draw t to this power of new actions in t iterations


@dataclass(frozen=True)
class Description:
    features: Floats
    chance_regret: float  # of actions drawn at random
    worst_regret: float  # of always choosing the worst action

    def cost(self, regret: Any) -> Any:
        """What the knowledge base holds: the log of a regret divided by that of random actions."""
        return np.log((regret + _OFFSET) / (self.chance_regret + _OFFSET))

    def regret(self, cost: Any) -> Any:
        return np.clip(np.exp(cost) * (self.chance_regret + _OFFSET) - _OFFSET, 0, self.worst_regret)


def penalties_of(run: Run) -> Floats:
    """(banks, actions): the log's table, or else what its responses suggest."""
    return run.table.penalties if run.table else run.estimated_penalties()[None]


def describe(settings: Settings, penalties: Floats) -> Description:
    """`penalties` is (banks, actions): the table, or an estimate of a real plant."""
    allowed = settings.allowed
    banks, lengths, stays = _schedule(settings)
    shares = np.bincount(banks, lengths, len(penalties)) / lengths.sum()
    regrets = penalties[:, allowed] - penalties[:, allowed].min(axis=1, keepdims=True)
    chance = float(shares @ regrets.mean(axis=1))

    used = np.flatnonzero(shares)
    sampled = used[np.linspace(0, len(used) - 1, min(len(used), _BANKS_SAMPLED)).round().astype(int)]
    draws = (settings.iterations / stays) ** _DRAWS_EXPONENT
    noisy = _with_noise(penalties[sampled], settings.noise_bits)
    shapes = [_shape(bank, allowed, settings.grid, draws) for bank in noisy]
    values = {name: np.average([each[name] for each in shapes], weights=shares[sampled]) for name in shapes[0]}

    actions, stay = math.log2(allowed.sum()), math.log2(settings.iterations / stays)
    evidence = stay + values.pop("signal")
    upsets = regrets[banks[1:], regrets.argmin(axis=1)[banks[:-1]]]
    values |= {
        "actions": actions,
        "iterations": math.log2(settings.iterations),
        "stay": stay,
        "stay_per_action": stay - actions,
        "stays": math.log2(stays),
        "evidence": evidence,
        "evidence_per_action": evidence - actions,
        "axes": sum(size > 1 for size in settings.grid or ()),
        "upset": upsets.mean() / chance if len(upsets) and chance else 0,
        "standing": (shares @ regrets).min() / chance if chance else 0,
    }
    features = np.array([values[name] for name in FEATURES], float).round(6)
    worst = float(shares @ regrets.max(axis=1))
    return Description(features, chance * settings.iterations, worst * settings.iterations)


def _schedule(settings: Settings) -> tuple[NDArray[np.intp], NDArray[np.int64], int]:
    """A stay is the time between two switches. Returns the first few stays' banks and lengths, and their number."""
    every, iterations = settings.switch_every, settings.iterations
    starts = range(0, iterations, every) if every else [0, *(at for at in settings.switch_at if at < iterations)]
    edges = np.array([*starts[: _STAYS_COUNTED + 1], iterations][: _STAYS_COUNTED + 1])
    return settings.banks_at(edges[:-1]).astype(np.intp), np.diff(edges), len(starts)


def _with_noise(penalties: Floats, bits: int) -> Floats:
    """The penalties with `--noise-bits`. The adder clips at 0 and 1, so penalties near either end move inward."""
    if not bits:
        return penalties
    steps = np.arange(1 << bits) - ((1 << bits) - 1) / 2
    return np.clip((np.arange(256)[:, None] + steps) / 255, 0, 1).mean(axis=1)[np.rint(255 * penalties).astype(int)]


def _shape(penalties: Floats, allowed: NDArray[np.bool_], grid: tuple[int, ...] | None, draws: float) -> dict[str, Any]:
    best = penalties[allowed].min()
    contrast = max(penalties[allowed].mean() - best, 1e-3)
    scaled = np.where(allowed, (penalties - best) / contrast, 1)
    ranked = np.sort(scaled[allowed])
    middle = np.clip(best + contrast / 2, 0.01, 0.99)
    reward = 1.01 - best
    return {
        "best_penalty": math.log2((best + 0.01) / reward),
        "best_reward": math.log2(reward),
        "contrast": math.log2(contrast),
        "relative_contrast": math.log2(contrast / reward),
        "spread": math.log2(ranked.std() + 0.02),
        "signal": math.log2(contrast**2 / (middle * (1 - middle))),
        "share_near_best": math.log2(np.exp(-ranked / 0.05).mean()),
        "share_good": math.log2(np.exp(-ranked / 0.3).mean()),
        "runner_up": math.log2(ranked[:2][-1] + 0.01),
        **_traps(scaled, allowed, contrast / reward),
        "roughness": math.log2(_roughness(scaled, ranked, grid) + 0.02),
        **_hills(scaled, allowed, grid, draws),
    }


def _hills(scaled: Floats, allowed: NDArray[np.bool_], grid: tuple[int, ...] | None, draws: float) -> dict[str, float]:
    """Where a climber stops if it steps 1, 2, 4 … along each axis, up to an eighth of it."""
    places = np.arange(len(scaled)).reshape(grid or -1)
    steps = [
        places.take(np.arange(size) + sign * 2**power, axis, mode="clip").ravel()
        for axis, size in enumerate(places.shape)
        for power in range(max(1, size.bit_length() - 3))
        for sign in (1, -1)
    ]
    around = np.array([places.ravel(), *steps])
    uphill = around[np.where(allowed, scaled, np.inf)[around].argmin(axis=0), places.ravel()]
    for _ in range(6):  # 64 steps
        uphill = uphill[uphill]
    order = np.flatnonzero(allowed)[np.argsort(scaled[allowed], kind="stable")]
    tops = scaled[uphill[order]]
    best_drawn = -np.diff(np.linspace(1, 0, len(order) + 1) ** draws)  # the chance of that, for each rank
    return {
        "sampled": math.log2(best_drawn @ scaled[order] + 0.02),
        "sampled_trap": math.log2(best_drawn @ tops + 0.01),
        "climbing_trap": math.sqrt(tops.mean()),
        "second_hill": math.log2((tops[tops > 1e-9].min() if tops.max() > 1e-9 else 1) + 0.02),
    }


def _roughness(scaled: Floats, ranked: Floats, grid: tuple[int, ...] | None) -> float:
    surface = scaled.reshape(grid or -1)
    near = np.mean([np.abs(np.diff(surface, axis=axis)).mean() for axis, size in enumerate(surface.shape) if size > 1])
    count = len(ranked)
    apart = 2 * (ranked @ (2 * np.arange(count) - count + 1)) / max(count * (count - 1), 1)  # Gini's mean difference
    return float(min(near / apart, 2)) if apart > 1e-9 else 0.0


def _traps(scaled: Floats, allowed: NDArray[np.bool_], relative_contrast: float) -> dict[str, float]:
    """How far the tree's upper nodes, which see only means, lead an automaton from the best action.

    A node goes right with the odds exp(sharpness × difference of its sides' means), for three sharpnesses at once.
    """
    actions = len(scaled)
    deep = 2 * actions - (1 << (actions - 1).bit_length())  # the leaves on the deepest row, as in tree.py
    twice = np.where(np.arange(actions) < deep, 1, 2)  # the others fill two places in it
    weights = np.repeat(allowed / twice, twice) + 1e-12
    means = np.repeat(scaled, twice)
    sharpness = np.array([[1e6], [8 * relative_contrast], [80 * relative_contrast]])
    reached = np.tile(means, (3, 1))
    while len(means) > 1:
        odds = sharpness * (means[::2] - means[1::2]) + np.log(weights[1::2] / weights[::2])
        right = (1 + np.tanh(odds / 2)) / 2
        reached = reached[:, ::2] * (1 - right) + reached[:, 1::2] * right
        sums, weights = (means * weights).reshape(-1, 2).sum(axis=1), weights.reshape(-1, 2).sum(axis=1)
        means = sums / weights
    return dict(zip(("greedy_trap", "hasty_trap", "patient_trap"), np.sqrt(reached[:, 0]).tolist(), strict=True))
