"""An advisor's table of cases in memory, and the answer that it gives from them."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from picosla.agents.advisor.cases import Forecast, Metric, forecast
from picosla.agents.advisor.features import FEATURES
from picosla.agents.advisor.methods import PORTFOLIO
from picosla.agents.advisor.utility import reasonableness
from picosla.tables.table import Floats

NEAR_BEST = math.log(1.1)

_CASES_SHOWN = 5
_SUREST = 0.99


@dataclass(frozen=True)
class Answer:
    method: str
    confidence: float  # the chance that its regret is within 10% of the best method's
    experience: int  # similar cases seen
    costs: tuple[float, ...]  # the nine deciles of its forecast cost
    similar: tuple[dict[str, Any], ...] = ()

    @property
    def reasonableness(self) -> float:
        return reasonableness(self.confidence, self.experience)


@dataclass(frozen=True)
class Experience:
    """`Advisor().fit(experience.features, experience.costs)` takes it as it is."""

    names: Sequence[str]
    features: Floats  # (cases, FEATURES)
    methods: tuple[str, ...]
    costs: Floats  # (cases, methods), NaN where a method was not tried
    errors: Floats  # the variance of each cost's measurement
    metric: Metric
    radius: float  # within it, a case is of the same type as the problem
    calibration: tuple[float, float] = (1.0, 0.0)  # the slope and offset that correct a confidence's log odds
    widening: float = 1.0  # the factor that corrects the spread of a cost's deciles

    def rows(self, chosen: Any) -> "Experience":
        """Only these cases, by index."""
        chosen = np.asarray(chosen, int)
        arrays: dict[str, Any] = {name: getattr(self, name)[chosen] for name in ("features", "costs", "errors")}
        return dataclasses.replace(self, names=[self.names[row] for row in chosen], **arrays)

    def extended(
        self, names: list[str], features: Floats, methods: tuple[str, ...], costs: Floats, errors: Floats
    ) -> "Experience":
        """A copy with more cases. `methods` must begin with this table's own."""
        more = ((0, 0), (0, len(methods) - len(self.methods)))
        return dataclasses.replace(
            self,
            names=[*names, *self.names],
            features=np.vstack([features, self.features]),
            methods=methods,
            costs=np.vstack([costs, np.pad(self.costs, more, constant_values=np.nan)]),
            errors=np.vstack([errors, np.pad(self.errors, more, constant_values=np.nan)]),
        )

    def forecast(self, features: Floats) -> Forecast:
        return forecast(self.features, self.costs, self.metric, features, errors=self.errors)

    def answer(self, features: Floats, possible: Callable[[str], bool]) -> Answer | None:
        """The possible method with the least expected regret. None if no such method has been tried."""
        allowed = np.array([possible(method) for method in self.methods])
        if np.isnan(self.costs[:, allowed]).all():
            return None
        expected = self.forecast(features)
        columns = np.flatnonzero(allowed & ~np.isnan(expected.costs))
        if not len(columns):
            return None
        outcomes = expected.outcomes[:, columns]
        chosen = int(np.exp(outcomes).mean(axis=0).argmin())
        wins = np.count_nonzero(outcomes[:, chosen] <= outcomes.min(axis=1) + NEAR_BEST)
        slope, offset = self.calibration
        log_odds = slope * math.log((wins + 1) / (len(outcomes) - wins + 1)) + offset
        # A method that has not been tried is as likely to be the best as one that has.
        tried_share = len(columns) / max(len(columns), sum(map(possible, PORTFOLIO)))
        column, deciles = columns[chosen], np.quantile(outcomes[:, chosen], np.arange(1, 10) / 10)
        relevant = ~np.isnan(self.costs[expected.rows, column])
        rows, distances = expected.rows[relevant], expected.distances[relevant]
        return Answer(
            method=self.methods[column],
            confidence=min(_SUREST, tried_share / (1 + math.exp(-log_odds))),
            experience=int(np.count_nonzero(distances <= self.radius)),
            costs=tuple((deciles[4] + self.widening * (deciles - deciles[4])).tolist()),
            similar=tuple(
                self._summary(row, distance, columns)
                for row, distance in zip(rows[:_CASES_SHOWN], distances, strict=False)
            ),
        )

    def _summary(self, row: int, distance: float, columns: Any) -> dict[str, Any]:
        best = columns[np.nanargmin(self.costs[row, columns])]
        return {
            "plant": self.names[row],
            "actions": round(2 ** self.features[row, FEATURES.index("actions")]),
            "iterations": round(2 ** self.features[row, FEATURES.index("iterations")]),
            "distance": float(distance / self.radius),
            "best_method": self.methods[best],
            "share_of_chance_regret": math.exp(self.costs[row, best]),
        }
