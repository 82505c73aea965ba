"""The utilities and returns of a series of the planner's steps."""

from array import array
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from picosla.agents.planner.stepping import Step


@dataclass
class History:
    """The utility of each step, and the return of each episode that finished."""

    first_step: int = 0
    utilities: "array[float]" = field(default_factory=lambda: array("d"))
    returns: list[float] = field(default_factory=list)
    finishes: list[int] = field(default_factory=list)  # the step at which each of those episodes finished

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

    def curve(self, points: int) -> list[dict[str, Any]]:
        """For each stretch of steps: its last, its mean utility, and the mean return of the episodes that it ended."""
        edges = np.unique(np.linspace(0, len(self.utilities), points + 1).astype(int)).tolist()
        return [
            {
                "step": self.first_step + stop,
                "utility": _mean(self.utilities[start:stop]),
                "return": _mean(self.returns[slice(*np.searchsorted(self.finishes, [start, stop], "right"))]),
            }
            for start, stop in pairwise(edges)
        ]


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if values else None
