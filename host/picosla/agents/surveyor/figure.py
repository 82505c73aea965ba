"""The figure of a survey: the map, its uncertainty, and where the probes went."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from picosla.agents.surveyor.surveying import Survey
from picosla.files import PathLike
from picosla.plots.style import BLUE, GREY, VERMILION, figure_style, save_figure
from picosla.tables import AXIS_NAMES


def plot_survey(survey: Survey, path: PathLike) -> None:
    """On three axes, the plane through the best action, with the probes of all planes."""
    summary, grid = survey.summary, survey.table.grid or ()
    with figure_style():
        figure = Figure(figsize=(9.6, 3.2), layout="constrained")
        where = _planes(figure, survey) if sum(size > 1 for size in grid) > 1 else _curves(figure, survey)
        figure.suptitle(
            f"{survey.table.name} on the {summary['target']}: {summary['probes']:,} probes by {summary['method']}, "
            f"best action {summary['best_action']}{where}"
        )
    save_figure(figure, path)


def _curves(figure: Figure, survey: Survey) -> str:
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    actions, best = np.arange(survey.table.actions), survey.summary["best_action"]
    mean, reach = np.where(survey.allowed, survey.table.penalties[0], np.nan), 2 * survey.uncertainty
    top.fill_between(
        actions, (mean - reach).clip(0), (mean + reach).clip(0, 1), color=BLUE, alpha=0.2, lw=0, step="mid"
    )
    top.step(actions, mean, where="mid")
    top.plot(best, mean[best], "*", color=VERMILION, markersize=10)
    top.set(title="Map, with two standard deviations", ylabel="penalty")
    bottom.fill_between(actions, survey.counts, step="mid", color=GREY, lw=0)
    bottom.set(xlabel="action", ylabel="probes")
    return ""


def _planes(figure: Figure, survey: Survey) -> str:
    grid, coordinates = survey.table.grid or (), survey.table.axes or ()
    best = np.unravel_index(survey.summary["best_action"], grid)
    across, up = sorted(np.argsort(grid, kind="stable")[-2:].tolist())
    hidden = tuple(axis for axis in range(len(grid)) if axis not in (across, up))
    plane = tuple(int(cell) if axis in hidden else slice(None) for axis, cell in enumerate(best))
    panels = (
        ("Penalty", np.where(survey.allowed, survey.table.penalties[0], np.nan).reshape(grid)[plane], None),
        ("Uncertainty", np.where(survey.allowed, survey.uncertainty, np.nan).reshape(grid)[plane], "magma"),
        ("Probes", survey.counts.reshape(grid).sum(axis=hidden), "Greys"),
    )
    for axes, (title, values, colours) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        image = axes.imshow(values.T, origin="lower", aspect="auto", cmap=colours, vmin=0, interpolation="nearest")
        figure.colorbar(image, ticks=MaxNLocator(5, integer=title == "Probes"))
        axes.plot(best[across], best[up], "*", color=VERMILION, markersize=10, markeredgecolor="white", clip_on=False)
        axes.set(title=title, xlabel=AXIS_NAMES[across], ylabel=AXIS_NAMES[up])
        axes.label_outer()
        for side, axis in ((axes.xaxis, across), (axes.yaxis, up)):
            cells = np.unique(np.linspace(0, grid[axis] - 1, 5).round().astype(int))
            side.set_ticks(cells, [f"{value:.4g}" for value in coordinates[axis][cells]])
    return "".join(f", at {AXIS_NAMES[axis]} = {coordinates[axis][best[axis]]:.4g}" for axis in hidden)
