"""A reproduction's findings, as JSON and as Markdown."""

import dataclasses
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from picosla.reproduction.evidence import DEFINITIONS, Evidence, finite
from picosla.reproduction.statements import Statement
from picosla.reproduction.trials import CONTROLS, TRIALS
from picosla.reproduction.verdicts import VERDICTS
from picosla.runs.recorded import Run

_SOURCE = (
    "R. G. Neville, M. S. Chrystall and P. Mars, *Application of a Hierarchical Structure Stochastic Learning "
    "Automaton*, S & IS Report No. 7906, 1979"
)
_CAVEATS = (
    "The report gives neither its surface nor its update rule, so both are reconstructions, and a disagreement may "
    "be theirs. The surface was chosen to give the report's optima and range, and the ADDIE's lag was fitted to "
    "Experiment 1's learning time: agreement on those is no independent evidence. The trials before Experiment 1 "
    "borrow its α and β, and the small automata borrow the needle's penalties. Time is in iterations; the 1979 "
    "hardware took longer over an iteration with more levels. The ADDIE's noise is modelled as a binomial count, "
    "which has no bias and vanishes as a probability nears 0 or 1."
)


@dataclass(frozen=True)
class Reproduction:
    """`runs` and `evidence` are by trial. Statements and JSON count actions from 1; runs and evidence, from 0."""

    statements: list[Statement]
    runs: dict[str, Run]
    evidence: dict[str, Evidence]
    files: dict[str, Path]

    @property
    def tally(self) -> dict[str, int]:
        return {verdict: sum(each.verdict == verdict for each in self.statements) for verdict in VERDICTS}

    def matches_sweep(self, name: str) -> bool:
        """Whether the target chose the very actions of the sweep's first run."""
        return np.array_equal(self.runs[name].actions, self.evidence[name].first_run)

    def to_json(self) -> dict[str, Any]:
        first = self.evidence["needle"].result
        shown = {
            name: {
                "best_action": run.summary["best_action"] + 1,
                "matches_sweep": self.matches_sweep(name),
                "figure": str(self.files[f"{name}.figure"]),
                "log": str(self.files[f"{name}.log"]),
            }
            for name, run in self.runs.items()
        }
        return {
            "format": 1,
            "target": self.runs["needle"].summary["target"],
            "runs": first.runs,
            "seed": first.settings.seed,
            "first_action": 1,
            "verdicts": self.tally,
            "statements": [dataclasses.asdict(each) | {"value": finite(each.value)} for each in self.statements],
            "trials": [{"name": name} | self.evidence[name].to_json() | shown[name] for name in TRIALS],
            "controls": [{"name": name} | self.evidence[name].to_json() for name in CONTROLS],
            "report": str(self.files["report"]),
        }

    def to_markdown(self) -> str:
        first = self.evidence["needle"].result
        matching = sum(map(self.matches_sweep, self.runs))
        paragraphs = [
            "# The 1979 experiments, reproduced",
            f"Each statement that a run can test in {_SOURCE}, beside {first.runs:,} runs from seed "
            f"{first.settings.seed}. Actions count from 1, as there; in the logs they count from 0.",
            "Verdicts: " + ", ".join(f"{verdict} {count}" for verdict, count in self.tally.items()) + ".",
            f"Target of the illustrated runs: **{self.runs['needle'].target}**. The statistics come from the same "
            f"kernels compiled for the host. {matching} of the {len(self.runs)} illustrated runs equal the first run "
            "of their sweep, action for action.",
            _CAVEATS,
            DEFINITIONS,
            f"![Summary]({self.files['summary.figure'].name})",
        ]
        for section, statements in itertools.groupby(self.statements, lambda each: each.section):
            title = TRIALS[section].title if section in TRIALS else section.capitalize()
            paragraphs.append(f"## {title}")
            if run := self.runs.get(section):
                best = run.summary["best_action"] + 1
                paragraphs.append(f"{run.caption}. The illustrated run ends on action {best}.")
            rows = [f"| {each.reported} | {each.measured} | **{each.verdict}** | {each.rule} |" for each in statements]
            paragraphs.append("\n".join(["| The report | Measured | Verdict | Rule |", "|---|---|---|---|", *rows]))
            if figure := self.files.get(f"{section}.figure"):
                paragraphs.append(f"![{title}]({figure.name})")
        return "\n\n".join(paragraphs) + "\n"
