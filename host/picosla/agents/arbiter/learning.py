"""The compiled step: read the modules' values, arbitrate, explore, and learn from the last action's rewards.

A *bout* is a series of exploring steps that head for the states and actions tried least.
"""

import math

import numpy as np

from picosla.agents.arbiter.compiling import compiled
from picosla.agents.arbiter.memory import (
    ACT,
    BEFORE,
    GM_SARSA,
    HYDRA_Q,
    NOBODY,
    NOW,
    PLAIN,
    SCORES,
    TERMINAL,
    TRAIL,
    Array,
    Memory,
)
from picosla.agents.arbiter.referee import correct, fit_rates, weigh
from picosla.agents.arbiter.voting import best_allowed, vote

_WIDEST = 3.0  # a module's preferences are scaled down if they would span more than this
_GAUGE_STEP = 3e-4
_STEP_POWER, _LEAST_STEP = 0.7, 0.002
_LAST_EXPLORATION = 0.15  # the exploration rate at the end of training, as a share of that at its start
_LONGEST_BOUT, _CONTINUING_BOUTS = 100, 0.1
_BOREDOM = 1000  # if the agent's reward has not varied in this many steps, it only explores
_CURIOUS_DISCOUNT = 0.9
_NOTHING = 1e-40  # a smaller reward is not taken as the unit, because later rewards could overflow
_FADING, _YOUTH = 0.8, 200_000  # the final λ of Q(λ), and the steps that it takes to get half way there
_EXPLAINED = 1e-3  # a fit that leaves this share of the greater good's variance is exact


@compiled
def step(memory: Memory, mode: int, left: float, chance: float, draw: float) -> int:
    """The action for the state in `rows[NOW]`.

    `left` is the share of the training that remains; `chance` and `draw` are random, from 0 to 1.
    """
    mind, goals, wishes, allowed, rows = memory.mind[0], memory.goals, memory.wishes, memory.allowed, memory.rows
    signals, taken = memory.signals, memory.taken
    refereed = mind.method == HYDRA_Q
    if mode == ACT:
        _shun_untried(goals, rows, memory.visits, allowed)
    _hear(goals, rows, memory.values, wishes, allowed, draw)
    deciding = SCORES
    if refereed:
        weigh(memory.mind, goals, wishes, rows, memory.codes, memory.layers, signals)
        mind.winner, deciding = NOBODY, SCORES if mind.networked else PLAIN
    else:
        mind.winner = vote(mind.method, goals, wishes, allowed)
    best = best_allowed(wishes[deciding if mind.leader == NOBODY else mind.leader], allowed, draw)
    if mode == ACT:
        return best

    forecasts = wishes[SCORES, best], wishes[PLAIN, best]
    action = best
    exploration = mind.exploration * (_LAST_EXPLORATION + (1 - _LAST_EXPLORATION) * left)
    if mind.bout > 0 or (refereed and goals[-1].usual == 0 and goals[-1].age > _BOREDOM):
        mind.bout -= 1
        action = _most_novel(goals, rows, memory.novelty, allowed, draw)
    elif chance < exploration:
        action = best_allowed(np.zeros(len(allowed)), allowed, draw)
        if refereed:  # Bouts have heavy-tailed lengths, and are rarer where episodes never end.
            length = exploration / max(chance, 1e-9) * (_CONTINUING_BOUTS if goals[-1].centred else 1.0)
            mind.bout = int(min(_LONGEST_BOUT, length)) - 1

    if mind.action != NOBODY:
        _take_rewards(goals, memory.rewards)
        discount = 0.0 if mode == TERMINAL else mind.discount
        if refereed:
            error = goals[-1].reward + discount * forecasts[0] - mind.forecast
            plain_error = goals[-1].reward + discount * forecasts[1] - mind.plain_forecast
            unexplained = fit_rates(goals, memory.moments, plain_error)
            mind.networked = unexplained > _EXPLAINED or not mind.complete
            if mind.networked:
                # Where the modules' states hide something, the next forecast is biased and later errors tell more.
                # They are noisier too, so λ starts at 0, and the trail as a whole moves about as far as one step did.
                fading = _FADING * goals[-1].age / (goals[-1].age + _YOUTH)
                for age in range(BEFORE, BEFORE + mind.trail):
                    pace = left * fading ** (age - BEFORE) * (1 - fading) / (1 - fading**TRAIL)
                    correct(error, taken[age], goals, rows[age], memory.codes, memory.layers, signals[age], pace)
        following = best if refereed else action if mind.method == GM_SARSA else NOBODY
        _learn(memory, mind.action, following, discount)

    mind.trail = min(TRAIL, mind.trail + 1) if mind.action != NOBODY and action == best else 1
    mind.action, mind.forecast, mind.plain_forecast = action, wishes[SCORES, action], wishes[PLAIN, action]
    taken[NOW] = action
    for age in range(mind.trail, NOW, -1):
        taken[age] = taken[age - 1]
        for module in range(len(goals) - 1):
            for tiling in range(goals[module].tilings):
                rows[age, module, tiling] = rows[age - 1, module, tiling]
        for at in range(signals.shape[1]):
            signals[age, at] = signals[age - 1, at]
    return action


@compiled
def _shun_untried(goals: Array, rows: Array, visits: Array, allowed: Array) -> None:
    """Outside training, an action that no module has tried in its state is only a last resort."""
    tried = np.zeros(len(allowed), np.bool_)
    some = False
    for module in range(len(goals) - 1):
        for tiling in range(goals[module].tilings):
            for action in range(len(allowed)):
                if allowed[action] and visits[rows[NOW, module, tiling], action] > 0:
                    tried[action] = some = True
    if some:
        for action in range(len(allowed)):
            allowed[action] = tried[action]


@compiled
def _hear(goals: Array, rows: Array, values: Array, wishes: Array, allowed: Array, draw: float) -> None:
    """Read each module's values in this state, its best action, and the scale (stake) of its preferences."""
    actions = len(allowed)
    for module in range(len(goals) - 1):
        goal = goals[module]
        total, least, most = 0.0, np.inf, -np.inf
        for action in range(actions):
            value = 0.0
            for tiling in range(goal.tilings):
                value += values[rows[NOW, module, tiling], action]
            wishes[module, action] = value = value / goal.tilings
            total, least, most = total + value, min(least, value), max(most, value)
        goal.level, goal.gap = total / actions, most - least
        goal.stake = max(goal.spread, goal.gap / _WIDEST)
        goal.favourite = best_allowed(wishes[module], allowed, draw)


@compiled
def _most_novel(goals: Array, rows: Array, novelty: Array, allowed: Array, draw: float) -> int:
    ahead = np.zeros(len(allowed))
    for module in range(len(goals) - 1):
        tilings = goals[module].tilings
        for tiling in range(tilings):
            for action in range(len(allowed)):
                ahead[action] += novelty[rows[NOW, module, tiling], action] / tilings
    return best_allowed(ahead, allowed, draw)


@compiled
def _take_rewards(goals: Array, rewards: Array) -> None:
    """Turn each reward into a multiple of its goal's first.

    Rounding to single precision drops the last bits, in which c·r / c·unit differs from r / unit. So a change of
    units leaves every later number, and every action, the same.
    """
    for at in range(len(goals)):
        goal = goals[at]
        if goal.unit == 0 and abs(rewards[at]) > _NOTHING:
            goal.unit = abs(rewards[at])
        mantissa, exponent = math.frexp(rewards[at] / goal.unit if goal.unit else 0.0)
        reward = math.ldexp(np.float64(np.float32(mantissa)), exponent)
        goal.age += 1
        if goal.centred:
            goal.centre += max(1 / goal.age, _GAUGE_STEP) * (reward - goal.centre)
        goal.reward = reward - goal.centre


@compiled
def _learn(memory: Memory, action: int, following: int, discount: float) -> None:
    """Q(s, a) moves toward r + γ Q(s', following). With NOBODY following, each module assumes its own favourite.

    The step shrinks only when the error changes sign (Kesten's rule), so it stays long where there is no noise.
    """
    goals, rows, values, reversals = memory.goals, memory.rows, memory.values, memory.reversals
    for module in range(len(goals) - 1):
        goal = goals[module]
        share = max(1 / goal.age, _GAUGE_STEP)
        goal.spread += share * (goal.gap - goal.spread)
        goal.usual += share * (goal.level - goal.usual)
        error = goal.reward
        if not goal.succeeded:
            error += discount * memory.wishes[module, goal.favourite if following == NOBODY else following]
        for tiling in range(goal.tilings):
            error -= values[rows[BEFORE, module, tiling], action] / goal.tilings
        for tiling in range(goal.tilings):
            row = rows[BEFORE, module, tiling]
            memory.visits[row, action] += 1
            _age_novelty(memory, row, action, rows[NOW, module, tiling] if discount else NOBODY)
            if not goal.frozen and error != 0:
                signed = float(reversals[row, action])
                count = abs(signed) + (signed * error <= 0)
                reversals[row, action] = math.copysign(count, error)
                values[row, action] += max(_LEAST_STEP, count**-_STEP_POWER) * error


@compiled
def _age_novelty(memory: Memory, row: int, action: int, following_row: int) -> None:
    """Q-learning on a reward of 1/√visits, so that a bout of exploring heads for what has been tried least."""
    novelty, ahead = memory.novelty, -1.0
    if following_row != NOBODY:
        for other in range(len(memory.allowed)):
            if memory.allowed[other]:
                ahead = max(ahead, novelty[following_row, other])
    target = (1 - _CURIOUS_DISCOUNT) * (1 / math.sqrt(memory.visits[row, action]) - 1) + _CURIOUS_DISCOUNT * ahead
    novelty[row, action] += 0.5 * (target - novelty[row, action])
