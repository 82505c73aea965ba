"""The four published ways to combine modules without a referee. All compare values in the users' own units."""

import numpy as np

from picosla.agents.arbiter.compiling import compiled
from picosla.agents.arbiter.memory import NEGOTIATED_W, NOBODY, SCORES, TOP_Q, Array


@compiled
def best_allowed(scores: Array, allowed: Array, draw: float) -> int:
    """`draw`, from 0 to 1, picks among ties."""
    top, ties = -np.inf, 0
    for action in range(len(scores)):
        if allowed[action] and scores[action] >= top:
            ties = ties + 1 if scores[action] == top else 1
            top = scores[action]
    skip = int(draw * ties)
    for action in range(len(scores)):
        if allowed[action] and scores[action] == top:
            if skip == 0:
                return action
            skip -= 1
    return int(np.argmax(allowed))  # a veto holds even if the scores are not numbers


@compiled
def vote(method: int, goals: Array, wishes: Array, allowed: Array) -> int:
    """Fill in the weights and the scores. Returns the module that decided alone, if one did."""
    modules = len(goals) - 1
    winner = NOBODY
    if method == TOP_Q or method == NEGOTIATED_W:  # noqa: SIM109
        top = -np.inf
        for module in range(modules):
            goal = goals[module]
            value = goal.unit * wishes[module, goal.favourite]
            if not goal.silent and value > top:
                winner, top = module, value
    if method == NEGOTIATED_W and winner != NOBODY:
        winner = _negotiate(winner, goals, wishes)
    for action in range(len(allowed)):
        wishes[SCORES, action] = 0.0
    for module in range(modules):
        goal = goals[module]
        goal.weight = 0.0 if goal.silent or (winner != NOBODY and winner != module) else 1.0
        for action in range(len(allowed)):
            wishes[SCORES, action] += goal.weight * goal.unit * wishes[module, action]
    return winner


@compiled
def _negotiate(leader: int, goals: Array, wishes: Array) -> int:
    """The lead passes to whoever would lose most by the leader's choice, for as long as that loss rises."""
    most = 0.0
    while True:
        challenger, action = leader, goals[leader].favourite
        for module in range(len(goals) - 1):
            goal = goals[module]
            loss = goal.unit * (wishes[module, goal.favourite] - wishes[module, action])
            if not goal.silent and loss > most:
                challenger, most = module, loss
        if challenger == leader:
            return leader
        leader = challenger
