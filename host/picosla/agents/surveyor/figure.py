"""The figure of a survey: the map, its uncertainty, and where the probes went."""

from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from picosla.agents.surveyor.surveying import Survey
from picosla.files import PathLike
from picosla.labels import TARGET_PHRASES
from picosla.plots.style import BLUE, COLOUR_MAP, GREY, INK, VERMILION, figure_style, save_figure

_MOST_BARS = 256
_ROUND = (1, 2, 5, 10)
_BEST: dict[str, Any] = {"marker": "*", "ms": 12, "mfc": VERMILION, "mec": INK, "mew": 0.7, "clip_on": False}


def plot_survey(survey: Survey, path: PathLike) -> None:
    """A grid of three axes is shown as the plane through the best action, with the probes of all planes summed."""
    summary, grid = survey.summary, survey.table.grid or ()
    best = int(np.where(survey.allowed, survey.table.penalties[0], np.inf).argmin())
    found = f"best action {best}" if summary["ending"] == "finished" else f"{summary['ending']}, so no best action"
    with figure_style():
        figure = Figure(figsize=(9.6, 3.2), layout="constrained")
        where = (_planes if sum(size > 1 for size in grid) > 1 else _curves)(figure, survey, best)
        figure.suptitle(
            f"{summary['plant']} ({TARGET_PHRASES[summary['target']]}): {summary['probes']:,} probes by "
            f"{summary['method']}, {found}{where}"
        )
    save_figure(figure, path)


def _curves(figure: Figure, survey: Survey, best: int) -> str:
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    actions = np.arange(survey.table.actions)
    mean, reach = np.where(survey.allowed, survey.table.penalties[0], np.nan), 2 * survey.uncertainty
    top.fill_between(
        actions, (mean - reach).clip(0), (mean + reach).clip(0, 1), color=BLUE, alpha=0.2, lw=0, step="mid"
    )
    top.step(actions, mean, where="mid")
    top.plot(best, mean[best], visible=not survey.summary["error"], **_BEST)
    top.set(title="Map, with two standard deviations", ylabel="penalty")
    width = 1 + (len(actions) - 1) // _MOST_BARS
    bottom.hist(survey.actions, np.arange(0, len(actions) + width, width) - 0.5, histtype="stepfilled", color=GREY)
    bottom.set(xlabel="action", ylabel="probes")
    for side in (bottom.xaxis, bottom.yaxis):
        side.set_major_locator(MaxNLocator("auto", steps=_ROUND, integer=True))
    return ""


def _planes(figure: Figure, survey: Survey, action: int) -> str:
    grid, coordinates = survey.table.grid or (), survey.table.axes or ()
    best = np.unravel_index(action, grid)
    across, up = sorted(np.argsort(grid, kind="stable")[-2:].tolist())
    hidden = tuple(axis for axis in range(len(grid)) if axis not in (across, up))
    plane = tuple(int(cell) if axis in hidden else slice(None) for axis, cell in enumerate(best))
    panels = (
        (
            "Penalty",
            np.where(survey.allowed, survey.table.penalties[0], np.nan).reshape(grid)[plane],
            f"{COLOUR_MAP}_r",
        ),
        ("Uncertainty", np.where(survey.allowed, survey.uncertainty, np.nan).reshape(grid)[plane], "magma"),
        ("Probes", survey.counts.reshape(grid).sum(axis=hidden), "Greys"),
    )
    names = [label.heading for label in survey.table.labels]
    x, y = coordinates[across], coordinates[up]
    rising = np.ix_(np.argsort(x), np.argsort(y))  # latch order need not be the order of the coordinates
    for axes, (title, values, colours) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        shades = PowerNorm(0.5 if title == "Probes" else 1, vmin=0)  # so that a single probe shows
        mesh = axes.pcolormesh(np.sort(x), np.sort(y), values[rising].T, cmap=colours, norm=shades, rasterized=True)
        figure.colorbar(mesh, ticks=MaxNLocator(5, steps=_ROUND, integer=title == "Probes"))
        axes.plot(x[best[across]], y[best[up]], visible=not survey.summary["error"], **_BEST)
        axes.set(title=title, xlabel=names[across], ylabel=names[up])
        axes.label_outer()
        for side, places in ((axes.xaxis, x), (axes.yaxis, y)):
            side.set_major_locator(MaxNLocator(6, steps=_ROUND, integer=bool((places % 1 == 0).all())))
    return "".join(f", at {names[axis]} = {coordinates[axis][best[axis]]:.4g}" for axis in hidden)
