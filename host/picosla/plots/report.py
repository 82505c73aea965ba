"""Lays out the figure of a run from its panels. In 1979 this was the program SLAG."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from picosla.claims import claiming
from picosla.errors import InputError
from picosla.files import PathLike, check_output
from picosla.plots.style import FIGURE_SUFFIXES, figure_style, save_figure
from picosla.plots.timelines import draw_learning_curve, draw_output_map, draw_penalty_curve
from picosla.plots.visits import check_stages, draw_distribution, draw_visits
from picosla.runs.export import as_run, has_ending, missing_records
from picosla.runs.recorded import Run

# Each is called as draw(axes, run, first_action=...), inside figure_style().
PANELS: dict[str, Callable[..., None]] = {
    "map": draw_output_map,
    "penalty": draw_penalty_curve,
    "learning": draw_learning_curve,
    "distribution": draw_distribution,
    "surface": draw_visits,
}

_SIDE_BY_SIDE = ["distribution", "surface"]
_WIDTH_INCHES = 7.2  # a journal's two columns
_CAPTION_CHARACTERS = 110


def draw_run(
    run: Run,
    *,
    panels: Sequence[str] | None = None,
    stages: Sequence[int] | None = None,
    first_action: int = 0,
) -> Figure:
    """Draw the named panels in order, or all of them, under a heading that names the run's target.

    `stages` are the iterations at which visits are counted. `first_action=1` numbers actions as in 1979.
    """
    names = _panel_names(panels)
    if stages is not None:
        check_stages(stages)
    drawers = PANELS | {"distribution": partial(draw_distribution, stages=stages)}
    rows = [[name] for name in names]
    if names[-2:] == _SIDE_BY_SIDE:
        rows[-2:] = [_SIDE_BY_SIDE]
    heights = [2.6 if row[0] in _SIDE_BY_SIDE or len(rows) == 1 else 2.1 for row in rows]
    heading = _heading(run)

    with figure_style():
        size = (_WIDTH_INCHES, sum(heights) + 0.3 + 0.15 * len(heading))
        figure = Figure(figsize=size, layout="constrained")
        figure.suptitle("\n".join(heading), x=0.01, ha="left", size="medium")
        cells = figure.add_gridspec(len(rows), 2, height_ratios=heights, hspace=0.04)
        for index, row in enumerate(rows):
            for column, name in enumerate(row):
                cell = cells[index, column] if len(row) > 1 else cells[index, :]
                drawers[name](figure.add_subplot(cell, label=name), run, first_action=first_action)
        figure.align_ylabels()
    return figure


@claiming()
def plot_run(
    run_or_path: Run | PathLike,
    output: PathLike,
    *,
    panels: Sequence[str] | None = None,
    stages: Sequence[int] | None = None,
    first_action: int = 0,
    force: bool = False,
) -> Path:
    """Write `draw_run`'s figure as PNG, SVG or PDF, and return its path."""
    path = check_output(output, force=force, suffixes=FIGURE_SUFFIXES)
    save_figure(draw_run(as_run(run_or_path), panels=panels, stages=stages, first_action=first_action), path)
    return path


def _panel_names(panels: Sequence[str] | None) -> list[str]:
    names = [panels] if isinstance(panels, str) else list(dict.fromkeys(panels or PANELS))
    for name in names:
        if name not in PANELS:
            raise InputError(f"there is no panel {name!r}; choose from {', '.join(PANELS)}")
    return names


def _heading(run: Run) -> list[str]:
    count = len(run.actions)
    facts = f"Target: {run.target} · {count:,} record{'s' * (count != 1)}"
    if missing := missing_records(run):
        facts += f" · {missing:,} lost"
    if not has_ending(run):
        facts += " · the log has no ending, so later records may be missing"
    return [line for text in (facts, run.caption) for line in textwrap.wrap(text, _CAPTION_CHARACTERS, max_lines=3)]
