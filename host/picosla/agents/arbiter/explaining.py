"""Reading the reasons for the latest decision out of the memory."""

from dataclasses import dataclass

import numpy as np

from picosla.agents.arbiter.behaviours import Ruling
from picosla.agents.arbiter.memory import NOBODY, OWN_VOTE
from picosla.agents.arbiter.mind import Mind


@dataclass(frozen=True)
class Explanation:
    """Each action's score is the sum of weight × preference over the modules, plus the referee's own vote."""

    action: int
    winner: str  # a module, a behaviour, or "referee"
    wanted: dict[str, int | None]  # None where a module is silent or indifferent
    weights: dict[str, float]
    preferences: dict[str, list[float]]
    own_vote: list[float]
    scores: list[float]
    vetoed: dict[int, str]

    def __str__(self) -> str:
        width = max(map(len, [*self.wanted, "module"]))
        lines = [f"action {self.action}, won by {self.winner}", f"{'module':<{width}}  wanted    weight"]
        for name, wanted in self.wanted.items():
            lines.append(f"{name:<{width}}  {'-' if wanted is None else wanted:>6}  {self.weights[name]:>8.3g}")
        lines += [f"action {action} is vetoed by {name}" for action, name in self.vetoed.items()]
        return "\n".join(lines)


def explain(mind: Mind, action: int, actions: range, ruling: Ruling) -> Explanation:
    """With Hydra-Q, preferences have no units and weights have the agent's. Otherwise preferences are Q-values."""
    memory, names = mind.memory, [module.name for module in mind.modules]
    goals, unit = memory.goals[:-1], memory.goals["unit"][-1]
    values, own_vote = memory.wishes[: len(names)], np.zeros(len(actions))
    if mind.refereed:
        stakes = np.where(goals["stake"] > 0, goals["stake"], 1)
        preferences, weights = (values - goals["level"][:, None]) / stakes[:, None], goals["weight"] * unit
        if memory.mind["networked"][0]:
            own_vote = (memory.wishes[OWN_VOTE] - memory.wishes[OWN_VOTE].mean()) * unit
    else:
        preferences, weights = values * goals["unit"][:, None], goals["weight"]
    votes = weights[:, None] * preferences

    # The winner is whoever did most to lift this action above the others.
    support = votes[:, action - actions.start] - votes.mean(1)
    decider = memory.mind["winner"][0]
    winner = names[int(support.argmax()) if decider == NOBODY else decider]
    if mind.refereed and (support.max() <= 0 or weights[support.argmax()] < 0):
        winner = "referee"
    heard = ~goals["silent"] & (goals["gap"] > 0)
    return Explanation(
        action=action,
        winner=ruling.behaviour or winner,
        wanted={name: actions[values[at].argmax()] if heard[at] else None for at, name in enumerate(names)},
        weights=dict(zip(names, weights.tolist(), strict=True)),
        preferences=dict(zip(names, preferences.tolist(), strict=True)),
        own_vote=own_vote.tolist(),
        scores=(votes.sum(0) + own_vote).tolist(),
        vetoed=ruling.vetoed,
    )
