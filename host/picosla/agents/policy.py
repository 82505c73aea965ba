"""What an agent has learned, as a table from a board's binned inputs to an action, so that it can run with no host.

The table is made when the agent is saved, while its formulas and its board's description are at hand.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from picosla.agents.saving import reading_arrays, reading_json
from picosla.errors import InputError
from picosla.files import PathLike

MOST_CELLS = 8192  # so that a board can read the table beside a plant's own code

_MOST_CHOICES = 2_000_000

# From each input's value to whether that state was met in learning, and the permitted actions, best first.
Decide = Callable[[dict[str, float]], tuple[bool, Sequence[int]]]


@dataclass(frozen=True)
class Policy:
    """A cell is one bin of each input, with the last input varying fastest. A value on an edge is in the upper bin."""

    actions: int
    edges: dict[str, list[float]]
    met: list[bool]
    rankings: list[list[int]]  # for each cell, best first, without the actions that are vetoed or excluded

    @classmethod
    def load(cls, path: PathLike) -> "Policy":
        """From a file that `plan` or `arbitrate` wrote."""
        if Path(path).suffix.lower() == ".npz":
            with reading_arrays(path, "agent") as (header, _):
                return cls._read(header, "arbitrate AGENT.toml --resume OLD.npz --steps 1 -o NEW.npz")
        with reading_json(path, "planner") as stored:
            return cls._read(stored, "plan PLANT.toml --load OLD.json --steps 0 -o NEW.json")

    @classmethod
    def _read(cls, stored: Mapping[str, Any], remedy: str) -> "Policy":
        if not stored.get("policy"):
            raise InputError(f"it was saved without a table for a board; save it again with `picosla {remedy}`")
        if "refused" in stored["policy"]:
            raise InputError(f"it cannot run on a board, because {stored['policy']['refused']}")
        policy = cls(**stored["policy"])
        cells = math.prod(len(edges) + 1 for edges in policy.edges.values())
        rising = all(np.isfinite(edges).all() and (np.diff(edges) > 0).all() for edges in policy.edges.values())
        known = set(itertools.chain(*policy.rankings)) <= set(range(min(policy.actions, _MOST_CHOICES)))
        if not (rising and known and len(policy.met) == len(policy.rankings) == cells <= MOST_CELLS):
            raise ValueError("its table does not match its inputs")
        return policy

    def table(self, allowed: Sequence[bool], safe_action: int) -> list[int]:
        """Each cell's best allowed action. A state never met takes the safe action, unless that is vetoed."""
        if len(allowed) != self.actions:
            raise InputError(
                f"the policy was learned with {self.actions:,} actions, but the plant has {len(allowed):,}"
            )
        table = []
        for cell, (met, ranking) in enumerate(zip(self.met, self.rankings, strict=True)):
            permitted = [action for action in ranking if allowed[action]]
            if not permitted:
                raise InputError(f"the exclusions and vetoes leave no action where {self._describe(cell)}")
            table.append(safe_action if not met and safe_action in permitted else permitted[0])
        return table

    def _describe(self, cell: int) -> str:
        bins = np.unravel_index(cell, [len(edges) + 1 for edges in self.edges.values()])
        return " and ".join(
            f"{name} ≥ {edges[at - 1]:g}" if at else f"{name} < {edges[0]:g}"
            for (name, edges), at in zip(self.edges.items(), bins, strict=True)
        )


def stored_policy(env: Any, make: Callable[[], tuple[Mapping[str, Sequence[float]], Decide]]) -> dict[str, Any]:
    """What to save: the policy, or else why there is none. `make` gives the edges of the inputs, and the decision."""
    try:
        if not hasattr(env.unwrapped, "prober"):
            raise InputError("it was learned in a simulated world, and not on a board's inputs")
        edges, decide = make()
        edges, actions = {name: each for name, each in edges.items() if len(each)}, int(env.action_space.n)
        cells = math.prod(len(each) + 1 for each in edges.values())
        if cells > (most := min(MOST_CELLS, _MOST_CHOICES // actions)):
            raise InputError(f"{', '.join(edges)} make {cells:,} states, and the limit is {most:,}; use fewer bins")
        corners = itertools.product(*(_corners(each) for each in edges.values()))
        met, rankings = zip(*(decide(dict(zip(edges, corner, strict=True))) for corner in corners), strict=True)
    except InputError as error:
        return {"refused": str(error)}
    return asdict(Policy(actions, {name: list(each) for name, each in edges.items()}, list(met), list(rankings)))


def _corners(edges: Sequence[float]) -> list[float]:
    """A value in each bin. The edges of a whole number, such as a bit or an action, are a range."""
    return [0 if isinstance(edges, range) else edges[0] - max(1e-5 * abs(edges[0]), 1e-30), *edges]
