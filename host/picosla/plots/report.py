"""Lays out the figure of a run from its panels. In 1979 this was the program SLAG."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from matplotlib.figure import Figure

from picosla.claims import claiming
from picosla.errors import InputError
from picosla.files import PathLike, check_output
from picosla.plots.style import FIGURE_SUFFIXES, figure_style, save_figure
from picosla.plots.timelines import draw_learning_curve, draw_output_map, draw_penalty_curve
from picosla.plots.tuning import draw_axis, draw_input, draw_reading
from picosla.plots.visits import check_stages, draw_distribution, draw_visits
from picosla.runs.export import as_run, has_ending, missing_records
from picosla.runs.recorded import Run
from picosla.tables import AXIS_NAMES

Drawer = Callable[..., None]  # called as draw(axes, run, first_action=...), inside figure_style()

# These count each action, so they need a plant that is small enough.
PANELS: dict[str, Drawer] = {
    "map": draw_output_map,
    "penalty": draw_penalty_curve,
    "learning": draw_learning_curve,
    "distribution": draw_distribution,
    "surface": draw_visits,
}
_TUNING_PANELS = ["reading", "setting", "inputs"]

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
    """Draw the named panels in order, or those that suit the run, under a heading that names the run's target.

    `stages` are the iterations at which visits are counted. `first_action=1` numbers actions as in 1979.
    """
    drawers = drawers_for(run, panels)
    if stages is not None:
        check_stages(stages)
        if "distribution" in drawers:
            drawers["distribution"] = partial(draw_distribution, stages=stages)
    rows = [[name] for name in drawers]
    if list(drawers)[-2:] == _SIDE_BY_SIDE:
        rows[-2:] = [_SIDE_BY_SIDE]
    heights = [2.6 if row[0] in _SIDE_BY_SIDE or len(rows) == 1 else 1.15 if " " in row[0] else 2.1 for row in rows]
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
        for above, below in pairwise(figure.axes):
            if " " in str(below.get_label()) and above.get_xlabel() == below.get_xlabel():
                above.set_xlabel("")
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


def is_tuning(run: Run) -> bool:
    """Whether the run is better shown by its axes and readings than by its actions."""
    return run.records.indices is not None and run.settings.space.ordered


def drawers_for(run: Run, panels: Sequence[str] | None) -> dict[str, Drawer]:
    """By name. `setting` stands for a panel for each axis, and `inputs` for one for each input."""
    space = run.settings.space
    possible = [*_TUNING_PANELS] * (run.readings is not None)
    if space.is_small:
        possible += [name for name in PANELS if name != "surface" or len(space.axes) <= len(AXIS_NAMES)]
    usual = [*_TUNING_PANELS, *_SIDE_BY_SIDE] if is_tuning(run) else PANELS
    drawers: dict[str, Drawer] = {}
    for name in [panels] if isinstance(panels, str) else panels or [name for name in usual if name in possible]:
        if name not in possible:
            raise InputError(f"there is no panel {name!r} for this run; choose from {', '.join(possible)}")
        if name == "setting":
            drawers |= {f"axis {axis.name}": partial(draw_axis, axis=axis) for axis in space.axes}
        elif name == "inputs":
            drawers |= {f"input {each}": partial(draw_input, name=each) for each in run.inputs}
        else:
            drawers[name] = PANELS.get(name, draw_reading)
    if not drawers:
        raise InputError("this run has no named inputs to draw")
    return drawers


def _heading(run: Run) -> list[str]:
    count = len(run.actions)
    facts = f"Target: {run.target} · {count:,} record{'s' * (count != 1)}"
    if missing := missing_records(run):
        facts += f" · {missing:,} lost"
    if not has_ending(run):
        facts += " · the log has no ending, so later records may be missing"
    return [line for text in (facts, run.caption) for line in textwrap.wrap(text, _CAPTION_CHARACTERS, max_lines=3)]
