"""The statistics of one case of a sweep, and their CSV."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from picosla.files import replacing
from picosla.runs.settings import Settings
from picosla.schemes import SCHEMES
from picosla.sweeps.chunks import action_regrets
from picosla.sweeps.graded import NO_ACTION

_Z_95 = 1.959964


class Curve(NamedTuple):
    """A mean over runs, and half the width of its 95% confidence band: NaN for a single run."""

    iterations: NDArray[np.int64]
    mean: NDArray[np.float64]
    margin: NDArray[np.float64]


@dataclass(frozen=True, eq=False, kw_only=True)
class SweepResult:
    """Entry i of each array is the run that `picosla run` gives with `settings` and the seed `settings.seed + i`."""

    settings: Settings
    regrets: NDArray[np.float64]
    mean_penalties: NDArray[np.float64]  # of the responses received
    best_actions: NDArray[np.int32]
    actions: NDArray[np.uint16] | None  # (runs, iterations), with `keep_actions`
    regret_curve: Curve  # the regret so far
    on_best_curve: Curve  # the share of iterations, since the point before, spent on a best action
    platform: str
    workers: int
    predicted_seconds: float  # of the whole sweep
    cpu_seconds: float
    seconds: float  # the sweep's time after compiling, shared among its cases by their CPU time

    @property
    def scheme(self) -> str:
        return self.settings.scheme

    @property
    def runs(self) -> int:
        return len(self.regrets)

    @property
    def mean_regret(self) -> float:
        return float(self.regrets.mean())

    @property
    def regret_margin(self) -> float:
        """Half the width of the mean's 95% confidence interval."""
        return float(self.regret_curve.margin[-1])

    @property
    def found(self) -> NDArray[np.bool_]:
        """Whether each run named a best allowed action of its last iteration's bank."""
        bank = self.settings.banks_at(np.array([self.settings.iterations - 1]))[0]
        return (action_regrets(self.settings)[bank, self.best_actions] == 0) & (self.best_actions != NO_ACTION)

    @property
    def found_best(self) -> float:
        return float(self.found.mean())

    @property
    def iterations_per_second(self) -> float:
        """Of all the workers together."""
        return self.runs * self.settings.iterations / self.seconds

    @property
    def iterations_per_second_per_core(self) -> float:
        return self.runs * self.settings.iterations / self.cpu_seconds

    def to_json(self) -> dict[str, Any]:
        low, high = share_interval(self.found_best, self.runs)
        return {
            "scheme": self.scheme,
            "options": self.settings.options,
            "runs": self.runs,
            "iterations": self.settings.iterations,
            "seed": self.settings.seed,
            "mean_regret": self.mean_regret,
            "regret_margin": self.regret_margin if self.runs > 1 else None,
            "median_regret": float(np.median(self.regrets)),
            "found_best": self.found_best,
            "found_best_low": low,
            "found_best_high": high,
            "mean_penalty": float(self.mean_penalties.mean()),
            "iterations_per_second": self.iterations_per_second,
            "iterations_per_second_per_core": self.iterations_per_second_per_core,
        }


def students_t(runs: int) -> float:
    """The standard errors in half of a mean's 95% interval. A sweep does without scipy, so it is integrated here."""
    freedom = min(max(runs - 1, 1), 10_000)
    edges = np.linspace(0, np.pi / 2, 50_001)  # with t = √freedom tan θ, the density is cos θ ** (freedom − 1)
    area = np.cumsum(np.cos(edges[:-1] + edges[1] / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * area[-1], area, edges[1:]))


def share_interval(share: float, runs: int) -> tuple[float, float]:
    """Wilson's 95% interval, which unlike the normal one holds for a share of 0 or 1."""
    weight = _Z_95**2 / runs
    middle, margin = share + weight / 2, math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    return max(0, min(share, (middle - margin) / (1 + weight))), min(1, max(share, (middle + margin) / (1 + weight)))


def label(settings: Settings) -> str:
    """The scheme, and those of its options that are not at their defaults."""
    defaults = SCHEMES[settings.scheme].defaults
    changed = [
        name.replace("_", "-") + ("" if value is True else f" {value:g}")
        for name, value in settings.options.items()
        if value != defaults[name]
    ]
    return f"{settings.scheme} {', '.join(changed)}".strip()


def write_csv(results: Sequence[SweepResult], path: Path) -> None:
    """A row for each case, with a column for each option that any of the schemes has."""
    rows = [result.to_json() for result in results]
    options = dict.fromkeys(name for row in rows for name in row["options"])
    columns = ["scheme", *options, *(key for key in rows[0] if key not in ("scheme", "options"))]
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(row | row["options"] for row in rows)
