"""The utilities and returns of a series of the planner's steps."""

from array import array
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from picosla.agents.planner.scoring import Score
from picosla.agents.planner.stepping import Step
from picosla.agents.statistics import margin

_FEW_EPISODES = 10  # With fewer, and unless they are all alike, batches of steps give a narrower interval.


@dataclass
class History:
    """The utility of each step, and the return of each episode that finished."""

    first_step: int = 0
    utilities: "array[float]" = field(default_factory=lambda: array("d"))
    returns: list[float] = field(default_factory=list)
    finishes: list[int] = field(default_factory=list)  # the step at which each of those episodes finished
    held_out: dict[str, Score | None] = field(default_factory=dict)  # from `evaluate`: each theory's score

    def add(self, step: Step) -> None:
        self.utilities.append(step.utility)
        if step.episode_return is not None:
            self.returns.append(step.episode_return)
            self.finishes.append(len(self.utilities))

    @property
    def mean_return(self) -> float | None:
        return _mean(self.returns)

    @property
    def mean_utility(self) -> float | None:
        return _mean(self.utilities)

    @property
    def return_margin(self) -> float | None:
        """Half the width of the 95% interval of `mean_return`."""
        return margin(self.returns)

    @property
    def utility_margin(self) -> float | None:
        """The same for `mean_utility`. Episodes are the samples, if there are enough of them."""
        if len(self.returns) >= _FEW_EPISODES or self.return_margin == 0:
            return margin(self.returns, np.diff(self.finishes, prepend=0))
        return margin(self.utilities)

    def curve(self, points: int) -> list[dict[str, Any]]:
        """Cut the steps into parts. For each: its last step, and its mean utility and return with their margins."""
        curve = []
        for start, stop in pairwise(np.unique(np.linspace(0, len(self.utilities), points + 1).astype(int)).tolist()):
            utilities = self.utilities[start:stop]
            returns = self.returns[slice(*np.searchsorted(self.finishes, [start, stop], "right"))]
            means = {"step": self.first_step + stop, "utility": _mean(utilities), "return": _mean(returns)}
            curve.append(means | {"utility_margin": margin(utilities), "return_margin": margin(returns)})
        return curve


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if values else None
