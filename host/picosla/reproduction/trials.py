"""The report's nine trials, and the variations on them that its statements call for."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from picosla.runs.options import resolve
from picosla.runs.settings import Settings
from picosla.tables import Table


@dataclass(frozen=True)
class Trial:
    title: str
    table: str | Table
    options: dict[str, Any] = field(default_factory=dict)
    figures: str = ""  # their numbers in the report
    reported: tuple[int, ...] = ()  # where the report's one run ended, counting from 1

    def settings(self, seed: int, **more: Any) -> Settings:
        return resolve(self.table, seed=seed, **self.options, **more)

    def varied(self, title: str, **options: Any) -> "Trial":
        return replace(self, title=title, options=self.options | options, figures="", reported=())


def _one_good_action(states: int, good: int) -> Table:
    """The report gives no plant for its small automata, so they get the needle's two penalties."""
    return Table(np.where(np.arange(1, states + 1) == good, 0.25, 0.875), name=f"{states} states")


# The report gives no constants before Experiment 1, so the earlier trials borrow these.
_LRP = {"scheme": "lrp", "alpha": 0.437, "beta": 0.992}
_NOISY_LRP = _LRP | {"noise_bits": 4}
_NOISY_LRI = {"scheme": "lri", "alpha": 0.125, "noise_bits": 4}
SWITCH_AT = 2048
_SWITCHED = {"alpha": 0.5, "bank": 1, "switch_at": SWITCH_AT, "iterations": 5000}

TRIALS = {
    "8-states": Trial("Eight states", _one_good_action(8, 4), _LRP | {"iterations": 600}, "7", (4,)),
    "needle": Trial("Needle", "needle", _LRP | {"addie_bits": 8, "iterations": 4000}, "9", (41,)),
    "experiment-1": Trial("Experiment 1", "neville", _NOISY_LRP, "16–18", (100,)),
    "experiment-2": Trial("Experiment 2", "neville", _NOISY_LRP | {"alpha": 0.25, "beta": 0.875}, "19–21"),
    "experiment-3": Trial("Experiment 3", "neville", _NOISY_LRI | {"alpha": 0.25}, "22–24", (91,)),
    "experiment-4": Trial("Experiment 4", "neville", _NOISY_LRP | _SWITCHED, "25–27", (100,)),
    "experiment-5": Trial("Experiment 5", "neville", _NOISY_LRI | {"stride": 2}, "28–30", (50,)),
    "experiment-6": Trial("Experiment 6", "neville", _NOISY_LRI | {"stride": 4}, "31–33", (24,)),
    "experiment-7": Trial("Experiment 7", "neville", _NOISY_LRI | {"stride": 8}, "34–37", (15,)),
}
EXPERIMENTS = [name for name in TRIALS if name.startswith("experiment")]

CONTROLS = {
    "2-states": Trial("Two states", _one_good_action(2, 2), TRIALS["8-states"].options),
    "needle-addie-noise": TRIALS["needle"].varied("Needle, ADDIE noise", addie_noise=True),
    "needle-lri": TRIALS["needle"].varied("Needle, lri, ADDIE noise", scheme="lri", beta=None, addie_noise=True),
    "experiment-1-quiet": TRIALS["experiment-1"].varied("Experiment 1, no plant noise", noise_bits=0),
    "experiment-4-before": TRIALS["experiment-4"].varied("Experiment 4, to the switch", iterations=SWITCH_AT),
    "experiment-4-lri": TRIALS["experiment-4"].varied("Experiment 4, lri", scheme="lri", beta=None),
}
