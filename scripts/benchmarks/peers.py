"""The bandits that picosla's schemes are measured against.

Each is a function of (penalties of the shape (banks, actions), iterations on each bank, iterations, seed)
that returns the actions that it took. Banks follow each other in a cycle.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from picosla.tables.table import Floats

Actions = NDArray[np.int64]
Peer = Callable[[Floats, int, int, int], Actions]

MEMORIES = (500, 2000, 8000, 32_000)  # of discounted Thompson sampling, as 1 / (1 − discount)


@numba.njit()
def _is_rewarded(penalties: Floats, stay: int, iteration: int, action: int, rng: np.random.Generator) -> bool:
    return rng.random() >= penalties[iteration // stay % len(penalties), action]


@numba.njit()
def _log_kernel(a: float, b: float, x: float) -> float:
    """Of the Beta density."""
    return (a - 1) * math.log(x) + (0.0 if b == 1 else (b - 1) * math.log(max(1 - x, 1e-300)))


@numba.njit()
def _envelope(a: float, b: float, bar: float) -> tuple[float, float]:
    """The box that covers the Beta density above the bar: the log of the kernel's peak, and the box's area."""
    mode = (a - 1) / (a + b - 2) if a + b > 2 else 0.5
    peak = _log_kernel(a, b, max(bar, mode))
    return peak, (1 - bar) * math.exp(peak + math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b))


@numba.njit()
def _wait(area: float, rng: np.random.Generator) -> int:
    """The failures before the first success, in trials of this chance."""
    return 0 if area >= 1 else int(min(rng.standard_exponential() / -math.log1p(-max(area, 1e-18)), 1e9))


@numba.njit()
def _thompson(penalties: Floats, stay: int, iterations: int, memory: float, rng: np.random.Generator) -> Actions:
    """Thompson sampling from Beta(1, 1), with exact draws, of which it makes only those that can win.

    A bar is set below recent winning draws. A draw passes it only if it falls in the box that covers its
    density there, so an action sleeps for a geometric time and then tries one point of that box. If no
    draw passes, all are drawn below the bar. The discount is applied at least 16 times in each `memory`.
    """
    count = penalties.shape[1]
    a, b, peak, area = np.ones(count), np.ones(count), np.zeros(count), np.ones(count)
    due = np.zeros(count, np.int32)
    taken, winning = np.empty(iterations, np.int64), np.empty(iterations)
    period = int(min(max(32, count // 16), memory / 16))
    kept = (1 - 1 / memory) ** period
    bar = 1e-9
    for now in range(iterations):
        if now and (now % period == 0 or now == 8):
            if now % period == 0:
                a, b = 1 + kept * (a - 1), 1 + kept * (b - 1)
            recent = winning[max(0, now - period) : now]
            bar = max(1e-9, recent.min() - (recent.mean() - recent.min()) / 2)
            for action in range(count):
                peak[action], area[action] = _envelope(a[action], b[action], bar)
                due[action] = now + _wait(area[action], rng)
        chosen, highest = -1, bar
        for action in range(count):
            if due[action] > now:
                continue
            if area[action] >= 1:
                draw = rng.beta(a[action], b[action])
            else:
                due[action] = now + 1 + _wait(area[action], rng)
                draw = bar + (1 - bar) * rng.random()
                if draw > highest and (
                    peak[action] - _log_kernel(a[action], b[action], draw) > rng.standard_exponential()
                ):
                    continue
            if draw > highest:
                chosen, highest = action, draw
        if chosen < 0:
            highest = -1.0
            for action in range(count):
                draw = rng.beta(a[action], b[action])
                while draw > bar:
                    draw = rng.beta(a[action], b[action])
                if draw > highest:
                    chosen, highest = action, draw
        taken[now], winning[now] = chosen, highest
        (a if _is_rewarded(penalties, stay, now, chosen, rng) else b)[chosen] += 1
        peak[chosen], area[chosen] = _envelope(a[chosen], b[chosen], bar)
        due[chosen] = now + 1 + _wait(area[chosen], rng)
    return taken


def thompson(penalties: Floats, stay: int, iterations: int, seed: int, *, memory: float = math.inf) -> Actions:
    return _thompson(penalties, stay, iterations, float(memory), np.random.default_rng(seed))


@numba.njit()
def _tree_thompson(penalties: Floats, stay: int, iterations: int, rng: np.random.Generator) -> Actions:
    count = penalties.shape[1]
    leaves = 1 << math.ceil(math.log2(count))
    a, b = np.ones(2 * count), np.ones(2 * count)
    taken = np.empty(iterations, np.int64)
    for now in range(iterations):
        node = 1
        while node < count:
            node *= 2
            node += rng.beta(a[node + 1], b[node + 1]) > rng.beta(a[node], b[node])
        taken[now] = (node - leaves) % count
        tally = a if _is_rewarded(penalties, stay, now, taken[now], rng) else b
        while node > 1:
            tally[node] += 1
            node >>= 1
    return taken


def tree_thompson(penalties: Floats, stay: int, iterations: int, seed: int) -> Actions:
    """Thompson sampling between the two children of each node of picosla's tree."""
    return _tree_thompson(penalties, stay, iterations, np.random.default_rng(seed))


@numba.njit()
def _kl_bound(rewards: float, trials: float, level: float) -> float:
    """The highest mean q with trials × KL(mean, q) ≤ level. An untried action comes first."""
    if rewards == trials:
        return 1.0 if trials else 2.0
    mean = rewards / trials
    floor = (mean * math.log(mean) if rewards else 0.0) + (1 - mean) * math.log(1 - mean) - level / trials
    low, high = mean, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        if mean * math.log(middle) + (1 - mean) * math.log(1 - middle) >= floor:
            low = middle
        else:
            high = middle
    return low


@numba.njit()
def _kl_ucb(penalties: Floats, stay: int, iterations: int, order: Actions, rng: np.random.Generator) -> Actions:
    count = len(order)
    rewards, trials, bounds = np.zeros(count), np.zeros(count), np.full(count, 2.0)
    taken = np.empty(iterations, np.int64)
    level = 0.0
    for now in range(iterations):
        if now >= count and math.log(now) > level + 0.05:
            level = math.log(now)
            for place in range(count):
                bounds[place] = _kl_bound(rewards[place], trials[place], level)
        place = now if now < count else int(np.argmax(bounds))
        taken[now] = order[place]
        rewards[place] += _is_rewarded(penalties, stay, now, taken[now], rng)
        trials[place] += 1
        bounds[place] = _kl_bound(rewards[place], trials[place], level)
    return taken


def kl_ucb(penalties: Floats, stay: int, iterations: int, seed: int) -> Actions:
    """Garivier and Cappé's, with the level log t that they advise, renewed whenever t has grown by 5%."""
    rng = np.random.default_rng(seed)
    return _kl_ucb(penalties, stay, iterations, rng.permutation(penalties.shape[1]), rng)


def river_peers() -> dict[str, Peer]:
    from river import bandit, proba

    def driven(make: Callable[[int], Any]) -> Peer:
        def play(penalties: Floats, stay: int, iterations: int, seed: int) -> Actions:
            rng = np.random.default_rng(seed)
            policy, arms = make(seed), rng.permutation(penalties.shape[1]).tolist()
            rows, taken = penalties.tolist(), []
            for now, chance in enumerate(rng.random(iterations).tolist()):
                action = policy.pull(arms)
                policy.update(action, chance >= rows[now // stay % len(rows)][action])
                taken.append(action)
            return np.array(taken)

        return play

    return {
        "river Thompson": driven(lambda seed: bandit.ThompsonSampling(proba.Beta(), seed=seed)),
        "river UCB": driven(lambda seed: bandit.UCB(delta=0.5, seed=seed)),
        "river BayesUCB": driven(lambda seed: bandit.BayesUCB(seed=seed)),
    }
