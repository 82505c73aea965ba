"""The rewards of a series of an agent's steps."""

from dataclasses import dataclass

import numpy as np

from picosla.agents.arbiter.memory import Array
from picosla.agents.statistics import margin

GREATER_GOOD = "greater good"


@dataclass(frozen=True)
class History:
    """Each goal's reward, in its own units, summed over blocks of steps. The agent's own reward is the last goal."""

    goals: tuple[str, ...]
    steps: Array  # [block]: done by its end
    episodes: Array  # [block]: ended by its end
    rewards: Array  # [block, goal]
    finished: Array  # [block, goal]: the returns of the episodes that ended in the block

    @property
    def per_step(self) -> dict[str, float]:
        return dict(zip(self.goals, (self.rewards.sum(0) / self.steps[-1]).tolist(), strict=True))

    @property
    def per_episode(self) -> dict[str, float] | None:
        """The mean return, undiscounted, of the episodes that ended, if any did."""
        ended = self.episodes[-1]
        return dict(zip(self.goals, (self.finished.sum(0) / ended).tolist(), strict=True)) if ended else None

    @property
    def per_step_margin(self) -> dict[str, float | None]:
        """Half the width of the 95% interval of each mean in `per_step`."""
        return self._margins(self.rewards, self.steps)

    @property
    def per_episode_margin(self) -> dict[str, float | None]:
        return self._margins(self.finished, self.episodes)

    def _margins(self, sums: Array, counted: Array) -> dict[str, float | None]:
        return {goal: margin(sums[:, at], np.diff(counted, prepend=0)) for at, goal in enumerate(self.goals)}

    @property
    def score(self) -> float:
        """The agent's own reward, averaged over its steps."""
        return self.per_step[GREATER_GOOD]

    @property
    def curves(self) -> Array:
        """[block, goal]: the mean reward per step."""
        return self.rewards / np.diff(self.steps, prepend=0)[:, None]

    def smoothed(self, points: int, *, by_episode: bool) -> tuple[Array, Array]:
        """Cut the history into `points` parts. Returns their last steps, and their rewards per step or per episode."""
        counts = self.episodes if by_episode else self.steps
        ends = np.unique(np.searchsorted(counts, np.linspace(0, counts[-1], points + 1)[1:]))
        sums = np.diff(self.rewards.cumsum(0)[ends], axis=0, prepend=0)
        return self.steps[ends], sums / np.diff(counts[ends], prepend=0)[:, None]
