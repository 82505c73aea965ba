"""The whole reproduction, for the CLI and for Python."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from picosla.board.link import Port
from picosla.claims import claiming
from picosla.errors import InputError
from picosla.files import PathLike, check_output, replacing
from picosla.plots.style import FIGURE_SUFFIXES, save_figure
from picosla.reproduction.evidence import Evidence
from picosla.reproduction.figures import draw_summary, draw_trial
from picosla.reproduction.report import Reproduction
from picosla.reproduction.statements import judge
from picosla.reproduction.trials import CONTROLS, TRIALS, Trial
from picosla.runs.recorded import Run
from picosla.runs.running import run
from picosla.runs.timing import top_rate
from picosla.sweeps.sweeping import run_cases
from picosla.targets.opening import open_port

FEWEST_RUNS, MOST_RUNS = 10, 10_000
STEPS = 3 * len(TRIALS) + len(CONTROLS)  # how many times `progress` is called

_RARE_EVENT_FACTOR = 30  # Experiment 1 gets this many times the runs, to show its rare endings


@claiming()
def reproduce(
    output: PathLike,
    *,
    port: PathLike | Port = "emulator",
    image: PathLike | None = None,
    runs: int = 1000,
    seed: int = 1979,
    figure_format: str = "png",
    force: bool = False,
    progress: Callable[[int], Any] = lambda _steps: None,
) -> Reproduction:
    """Run each trial once on the target and `runs` times on the host, and fill the folder `output`."""
    if not isinstance(runs, int) or not FEWEST_RUNS <= runs <= MOST_RUNS:
        raise InputError(f"--runs must be a whole number from {FEWEST_RUNS} to {MOST_RUNS:,}, not {runs!r}")
    files = _check_files(Path(output), figure_format, force=force)
    cases = {name: trial.settings(seed, paced=False) for name, trial in (TRIALS | CONTROLS).items()}

    shown, found = {}, {}
    with open_port(port, may_emulate=True, image=image) as opened:
        for name, trial in TRIALS.items():
            shown[name] = _run_on(opened, trial, seed, files[f"{name}.log"])
            progress(1)
    for name, settings in cases.items():
        found[name] = Evidence.gather(settings, runs)
        progress(1)
    (many,) = run_cases([cases["experiment-1"]], runs * _RARE_EVENT_FACTOR)
    reproduction = Reproduction(judge(found, many), shown, found, files)

    for name, trial in TRIALS.items():
        save_figure(draw_trial(trial, shown[name], found[name]), files[f"{name}.figure"])
        progress(1)
    save_figure(draw_summary(found), files["summary.figure"])
    for name, text in (("report", reproduction.to_markdown()), ("json", json.dumps(reproduction.to_json(), indent=1))):
        with replacing(files[name]) as draft:
            draft.write_text(text, encoding="utf-8")
    return reproduction


def _check_files(folder: Path, figure_format: str, *, force: bool) -> dict[str, Path]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder")
    if f".{figure_format}" not in FIGURE_SUFFIXES:
        raise InputError(f"figures can be {', '.join(each[1:] for each in FIGURE_SUFFIXES)}, not {figure_format!r}")
    names = {"report": "report.md", "json": "report.json"}
    names |= {f"{name}.figure": f"{name}.{figure_format}" for name in ("summary", *TRIALS)}
    names |= {f"{name}.log": f"{name}.sla" for name in TRIALS}
    return {key: check_output(folder / name, force=force) for key, name in names.items()}


def _run_on(port: Port, trial: Trial, seed: int, log: Path) -> Run:
    """At the report's 2 kHz, except on the emulated chip, whose idle time is slow to emulate."""
    rate = math.floor(0.8 * top_rate(trial.settings(seed)) / 1000) * 1000 if port.target == "chip" else None
    return run(trial.table, port=port, output=log, force=True, seed=seed, rate=rate, **trial.options)
