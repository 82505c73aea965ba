"""What an agent reports: the rewards of a stretch of steps, and the reasons for one action."""

from dataclasses import dataclass

import numpy as np

from picosla.agents.arbiter.memory import Array

GREATER_GOOD = "greater good"


@dataclass(frozen=True)
class History:
    """Each goal's reward, in its own units, summed over blocks of steps. The greater good is the last goal."""

    goals: tuple[str, ...]
    steps: Array  # [block]: done by its end
    episodes: Array  # [block]: ended by its end
    rewards: Array  # [block, goal]
    finished: Array  # [goal]: summed over the episodes that ended

    @property
    def per_step(self) -> dict[str, float]:
        return dict(zip(self.goals, (self.rewards.sum(0) / self.steps[-1]).tolist(), strict=True))

    @property
    def per_episode(self) -> dict[str, float] | None:
        """The mean return, undiscounted, of the episodes that ended, if any did."""
        ended = self.episodes[-1]
        return dict(zip(self.goals, (self.finished / ended).tolist(), strict=True)) if ended else None

    @property
    def score(self) -> float:
        """The greater good a step."""
        return self.per_step[GREATER_GOOD]

    @property
    def curves(self) -> Array:
        """[block, goal]: the reward a step."""
        return self.rewards / np.diff(self.steps, prepend=0)[:, None]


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
