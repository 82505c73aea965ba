"""The statistics of many runs of one trial. Actions count from 0, except where a name says `number`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.runs.settings import Settings
from picosla.sweeps.results import SweepResult
from picosla.sweeps.sweeping import run_cases
from picosla.tables import Table

WINDOW, SETTLED_SHARE = 50, 0.9
_RUNS_AT_ONCE = 100  # counting takes several times the memory of the actions

DEFINITIONS = (
    "A run *ends on* the action that its automaton names after the last iteration. Its *learning time* is the "
    f"middle of the first {WINDOW} consecutive iterations of which {SETTLED_SHARE:.0%} choose that action, counted "
    "from the switch if there is one. A *stray* is any other action in the last quarter of a run that learned in its "
    "first half. *Beside* means one step away on the grid, diagonals included."
)


@dataclass(frozen=True)
class Evidence:
    result: SweepResult  # without its actions, which are large
    first_run: NDArray[np.uint16]
    learning_times: NDArray[np.float64]  # infinite for a run that never settled
    late_holds: NDArray[np.float64]  # for each run, the share of its last quarter spent on its final action
    late_visits: NDArray[np.float64]  # for each action, its share of all runs' last quarters
    on_optimum: NDArray[np.float64]  # each iteration's share of runs on the final optimum

    @classmethod
    def gather(cls, settings: Settings, runs: int) -> "Evidence":
        (result,) = run_cases([settings], runs, keep_actions=True)
        assert result.actions is not None
        actions, late = result.actions, -settings.iterations // 4
        held = actions == result.best_actions[:, None]
        switch = max((at for at in settings.switch_at if at < settings.iterations), default=0)
        pieces = [slice(first, first + _RUNS_AT_ONCE) for first in range(0, runs, _RUNS_AT_ONCE)]
        late_visits = np.sum(
            [np.bincount(actions[rows, late:].ravel(), minlength=settings.actions) for rows in pieces], 0
        )
        return cls(
            result=replace(result, actions=None),
            first_run=actions[0].copy(),
            learning_times=np.concatenate([learning_times(held[rows, switch:]) for rows in pieces]),
            late_holds=held[:, late:].mean(axis=1),
            late_visits=late_visits / actions[:, late:].size,
            on_optimum=(actions == _final_penalties(settings).argmin()).mean(axis=0),
        )

    @property
    def table(self) -> Table:
        assert self.result.settings.table
        return self.result.settings.table

    @property
    def penalties(self) -> NDArray[np.float64]:
        """The penalties of the bank in use at the end of a run."""
        return _final_penalties(self.result.settings)

    @property
    def optimum_number(self) -> int:
        return int(self.penalties.argmin()) + 1

    @property
    def learning_time(self) -> float:
        return float(np.median(self.learning_times))

    @property
    def stray_share(self) -> float:
        """NaN if no run learned in time."""
        learned = self.learning_times <= self.result.settings.iterations / 2
        return float(1 - self.late_holds[learned].mean()) if learned.any() else np.nan

    @property
    def near_optimum(self) -> NDArray[np.bool_]:
        """Whether each action is on or beside the optimum."""
        return steps_from(self.table, self.optimum_number - 1) <= 1

    @property
    def ended_near(self) -> float:
        return float(self.near_optimum[self.result.best_actions].mean())

    def ended_on(self, *numbers: int) -> float:
        return float(np.isin(self.result.best_actions + 1, numbers).mean())

    def to_json(self) -> dict[str, Any]:
        return self.result.to_json() | {
            "optimum": self.optimum_number,
            "ended_near_optimum": self.ended_near if self.table.grid else None,
            "median_learning_time": finite(self.learning_time),
            "stray_share": finite(self.stray_share),
        }


def learning_times(held: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Each run's learning time, as in DEFINITIONS. Its row of `held` is true where it chose its final action."""
    totals = np.pad(held, ((0, 0), (1, 0))).cumsum(axis=1, dtype=np.int32)
    settled = totals[:, WINDOW:] - totals[:, :-WINDOW] >= SETTLED_SHARE * WINDOW
    return np.where(settled.any(axis=1), settled.argmax(axis=1) + WINDOW / 2, np.inf)


def steps_from(table: Table, action: int) -> NDArray[np.int64]:
    """Each action's distance from this one, in steps on the grid. A diagonal step counts as one."""
    places = np.array(np.unravel_index(np.arange(table.actions), table.grid or (table.actions,)))
    return np.abs(places - places[:, [action]]).max(axis=0)


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _final_penalties(settings: Settings) -> NDArray[np.float64]:
    assert settings.table
    return settings.table.penalties[settings.banks_at(np.array([settings.iterations - 1]))[0]]
