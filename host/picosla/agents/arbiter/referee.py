"""Hydra-Q: the referee learns, from the agent's own reward, how to weigh each module's preferences in each state.

    preference[i, a] = (Q[i, a] − level[i]) / stake[i]                    free of the module's units
    weight[i]        = rate[i] · stake[i] + size · output[i]
    forecast[a]      = Σ weight[i] · preference[i, a] + size · own vote[a] + Σ rate[i] · level[i] + size · output[value]

The exchange rates are the least-squares fit of the agent's own reward to the modules' rewards, which takes tens
of steps. The outputs come from one hidden layer, which sees the preferences and a learned code for each module's
state, and is trained by Q(λ) on the forecast. So nothing is ever stored for a joint state.

The plain forecast leaves the outputs out, and `size` is its usual error, so the network fades where it has nothing to
add. If all modules see the same states and the fit is exact, the plain forecast is Q-learning itself, and acts alone.
"""

import math

import numpy as np

from picosla.agents.arbiter.compiling import compiled
from picosla.agents.arbiter.memory import HIDDEN, NOW, OWN_VOTE, PLAIN, SCORES, Array

_STRONGEST = 3.0  # levels are held to this many stakes
_INPUT_STEP, _CODE_STEP, _OUTPUT_STEP = 0.02, 0.5, 0.004
_LARGEST_ERROR = 4.0  # errors are clipped to this multiple of `size`
_SLOWEST = 1e-4  # the least step size of the running means
_HURRY = 20.0  # the size follows the latest twentieth of the steps


@compiled
def weigh(mind: Array, goals: Array, wishes: Array, rows: Array, codes: Array, layers: Array, signals: Array) -> None:
    """Fill in the weights, and the forecasts with the network (SCORES) and without (PLAIN)."""
    modules, actions = len(goals) - 1, wishes.shape[1]
    inputs = signals.shape[1] - HIDDEN
    seen, hidden = signals[NOW, :inputs], signals[NOW, inputs:]
    seen[inputs - 1] = 1.0
    for unit in range(HIDDEN):
        hidden[unit] = 0.0
    for module in range(modules):
        goal = goals[module]
        gain = 0.0 if goal.silent or goal.stake == 0 else 1 / goal.stake
        for action in range(actions):
            seen[module * actions + action] = (wishes[module, action] - goal.level) * gain
        seen[modules * actions + module] = min(_STRONGEST, max(-_STRONGEST, (goal.level - goal.usual) * gain))
        for tiling in range(goal.tilings):
            _add(hidden, 1 / goal.tilings, codes[rows[NOW, module, tiling]])
    for at in range(inputs):
        _add(hidden, seen[at], layers[at])
    for unit in range(HIDDEN):
        hidden[unit] = max(hidden[unit], np.float32(0))

    size = math.sqrt(goals[modules].spread)
    value = size * _dot(layers[-1], hidden)
    for action in range(actions):
        wishes[OWN_VOTE, action] = size * _dot(layers[inputs + modules + action], hidden)
        wishes[SCORES, action] = value + wishes[OWN_VOTE, action]
        wishes[PLAIN, action] = 0.0
    for module in range(modules):
        goal = goals[module]
        shift = size * _dot(layers[inputs + module], hidden)
        goal.weight = 0.0 if goal.silent else goal.rate * goal.stake + (shift if mind[0].networked else 0.0)
        for action in range(actions):
            plain = goal.rate * (goal.level if goal.silent else wishes[module, action])
            wishes[PLAIN, action] += plain
            wishes[SCORES, action] += plain + shift * seen[module * actions + action]


@compiled
def fit_rates(goals: Array, moments: Array, plain_error: float) -> float:
    """Take in the latest rewards, and make one Gauss-Seidel sweep of the ridge regression. Returns 1 − R²."""
    modules = len(goals) - 1
    good = goals[modules]
    share = max(1 / good.age, _SLOWEST)
    good.usual += share * (good.reward**2 - good.usual)
    good.spread += max(min(1.0, _HURRY / good.age), _SLOWEST) * (plain_error**2 - good.spread)
    for module in range(modules):
        goal = goals[module]
        for other in range(modules + 1):
            moments[module, other] += share * (goal.reward * goals[other].reward - moments[module, other])
        rest = moments[module, modules]
        for other in range(modules):
            if other != module:
                rest -= moments[module, other] * goals[other].rate
        own = moments[module, module] * (1 + share)
        goal.rate = rest / own if own > 0 else 0.0
    explained = 0.0
    for module in range(modules):
        explained += 2 * goals[module].rate * moments[module, modules]
        for other in range(modules):
            explained -= goals[module].rate * goals[other].rate * moments[module, other]
    return 1 - explained / good.usual if good.usual > 0 else 0.0


@compiled
def correct(
    error: float, action: int, goals: Array, rows: Array, codes: Array, layers: Array, signals: Array, pace: float
) -> None:
    """One gradient step on a forecast that fell short by `error`. `rows` and `signals` are those of its step."""
    modules, inputs = len(goals) - 1, len(signals) - HIDDEN
    actions = (inputs - 1) // modules - 1
    if goals[modules].spread == 0:
        return
    seen, hidden = signals[:inputs], signals[inputs:]
    error = min(_LARGEST_ERROR, max(-_LARGEST_ERROR, error / math.sqrt(goals[modules].spread)))

    # The forecast's slope in each hidden unit, and in each output that it used.
    slope = np.zeros(HIDDEN, np.float32)
    power = 2.0
    _add(slope, 1.0, layers[-1])
    _add(slope, 1.0, layers[inputs + modules + action])
    for module in range(modules):
        _add(slope, seen[module * actions + action], layers[inputs + module])
        power += seen[module * actions + action] ** 2
    for unit in range(HIDDEN):
        slope[unit] = slope[unit] if hidden[unit] > 0 else np.float32(0)

    # No step may move the forecast more than half of the way, whatever the number of modules and actions.
    reach = _OUTPUT_STEP * power * _dot(hidden, hidden)
    reach += (_INPUT_STEP * _dot(seen, seen) + _CODE_STEP * modules) * _dot(slope, slope)
    step = error * pace / max(1.0, 2 * reach)
    _add(layers[-1], step * _OUTPUT_STEP, hidden)
    _add(layers[inputs + modules + action], step * _OUTPUT_STEP, hidden)
    for module in range(modules):
        _add(layers[inputs + module], step * _OUTPUT_STEP * seen[module * actions + action], hidden)
        for tiling in range(goals[module].tilings):
            _add(codes[rows[module, tiling]], step * _CODE_STEP, slope)
    for at in range(inputs):
        _add(layers[at], step * _INPUT_STEP * seen[at], slope)


@compiled
def _add(total: Array, factor: float, addend: Array) -> None:
    single = np.float32(factor)
    for at in range(len(total)):
        total[at] += single * addend[at]


@compiled
def _dot(left: Array, right: Array) -> float:
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return float(total)
