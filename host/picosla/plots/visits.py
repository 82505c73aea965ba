"""The panels that count visits: the distribution curves, and visits over the surface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, StrMethodFormatter
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.plots import marks
from picosla.plots.binning import Indices, iteration_range, visits_between
from picosla.plots.style import BLUE, GREY, INK, VERMILION
from picosla.runs.recorded import Run
from picosla.runs.space import values_of
from picosla.tables.table import Floats

MOST_STAGES = 8

_MOST_BARS = 256
_LONG_RUN = 20_000  # learning is over early in such a run, so its stages go by factors of ten
_WHOLE_RUN_AREA = 420  # in square points: the disc of an action that had every visit
_SURFACE_GREYS = ListedColormap(colormaps["Greys"](np.linspace(0.03, 0.6, 256)))


def check_stages(stages: Sequence[int]) -> None:
    whole = all(isinstance(stage, int | np.integer) and stage >= 1 for stage in stages)
    if not (whole and 1 <= len(stages) <= MOST_STAGES):
        raise InputError(
            f"stages are 1 to {MOST_STAGES} whole numbers of iterations, each 1 or more, not {list(stages)}"
        )


def draw_distribution(axes: Axes, run: Run, *, stages: Sequence[int] | None = None, first_action: int = 0) -> None:
    """Visits to each action, from the start of the run up to each stage (a count of iterations)."""
    first, end = iteration_range(run)
    length = end - first
    if stages is None:
        stages = [-(-length // part) for part in ((1000, 100, 10, 1) if length > _LONG_RUN else (20, 5, 2, 1))]
    check_stages(stages)
    ends = sorted({min(stage, length) for stage in stages})
    group = -(-run.action_count // _MOST_BARS)
    totals = visits_between(run, first + np.array([0, *ends]), group).cumsum(axis=0)
    edges = np.minimum(np.arange(totals.shape[1] + 1) * group, run.action_count) + first_action - 0.5

    # Counts only grow, so a later stage stays visible when it is drawn behind an earlier one.
    colours = colormaps["viridis"](np.linspace(0.15, 0.85, len(ends)))
    for index, stage in enumerate(ends if len(run.actions) else []):
        look = {"facecolor": colours[index], "linewidth": 0, "zorder": 2 - index / MOST_STAGES}
        axes.stairs(totals[index], edges, fill=True, label=f"first {stage:,}", **look)
    for bank in marks.banks_used(run):
        if len(best := marks.optima(run, bank) + first_action):
            top = axes.get_xaxis_transform()
            axes.plot(best, [0.98] * len(best), "v", color=VERMILION, ms=4, transform=top, label="optimum")

    axes.set_ylim(0.6, max(10, totals.max() ** 1.1))
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(numticks=9))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.minorticks_off()
    axes.set_ylabel("visits" if group == 1 else f"visits to each {group} actions")
    margin = 0.015 * run.action_count
    axes.set_xlim(edges[0] - margin, edges[-1] + margin)
    marks.count_axis(axes.xaxis, "action", ticks=5)
    marks.finish(axes, run, "Distribution curves", narrow_key_columns=3 if ends[-1] < 10**5 else 2)


def draw_visits(axes: Axes, run: Run, *, first_action: int = 0) -> None:
    """A disc on each visited action, its area the share of visits, over the table or what was measured.

    Each bank is a different surface, so only the run's last bank and the visits made in it are drawn.
    """
    banks = marks.banks_used(run)
    bank = int(run.banks[-1]) if banks else 0
    actions = run.actions[run.banks == bank] if len(banks) > 1 else run.actions
    visits = np.bincount(actions, minlength=run.action_count)
    heights, quantity = _surface(run, visits, bank)
    grid = list(run.grid or [run.action_count])
    space = run.settings.space
    coordinates = run.table.axes if run.table is not None else None
    if space.by_name:
        coordinates = tuple(map(values_of, space.axes))
    names = [marks.with_unit(axis.name, axis.unit) for axis in space.axes]
    title = f"Visits in bank {bank}" if len(banks) > 1 else "Visits over the surface"

    y: NDArray[Any]
    if len(grid) == 1:
        x, y = np.arange(run.action_count) + (0 if coordinates else first_action), heights
        if run.grid:  # only then are adjacent actions neighbours
            axes.plot(x, y, color=GREY, linewidth=0.7, zorder=1, rasterized=True)
        else:
            size = min(12, 300 / len(x)) + 0.5
            axes.scatter(x, y, s=size, color=GREY, linewidths=0, zorder=1, rasterized=True)
        _grid_axis(axes.xaxis, names[0] if coordinates else "action", coordinates[0] if coordinates else None)
        axes.set_ylabel(quantity)
        axes.margins(0.06, 0.12)
        cell_of = np.arange(run.action_count)
    else:
        depth = run.action_count // (grid[0] * grid[1])
        cell_of = np.arange(run.action_count) // depth
        visits = visits.reshape(-1, depth).sum(axis=1)
        x, y = np.unravel_index(np.arange(len(visits)), grid[:2])
        layers = np.ma.masked_invalid(heights).reshape(*grid[:2], depth)
        if len(grid) > 2:
            title += f", all {space.axes[2].name}"
            if run.table is not None:
                quantity = f"least {quantity}"
        plane = layers.mean(axis=2) if run.table is None else layers.min(axis=2)
        image = axes.imshow(plane.T, _SURFACE_GREYS, origin="lower", aspect="auto", interpolation="nearest")
        marks.colour_bar(axes, image, quantity)
        for index, axis in enumerate((axes.xaxis, axes.yaxis)):
            _grid_axis(axis, names[index], coordinates[index] if coordinates else None)

    _draw_discs(axes, x, y, visits)
    best = cell_of[marks.optima(run, bank)]
    look: dict[str, Any]
    if len(best):
        look = {"markersize": 9, "markeredgecolor": "white", "markeredgewidth": 0.5, "clip_on": False}
        axes.plot(x[best], y[best], "*", color=VERMILION, label="optimum", zorder=4, **look)
    if len(run.actions) and run.best_action is not None:
        found = cell_of[run.best_action]
        label = f"best found: {run.best_action + first_action:,}"
        look = {"markersize": 10, "fillstyle": "none", "markeredgewidth": 0.8, "clip_on": False}
        axes.plot(x[found], y[found], "s", color=INK, label=label, zorder=3, **look)
    marks.finish(axes, run, title, narrow_key_columns=2)


def _surface(run: Run, visits: Indices, bank: int) -> tuple[Floats, str]:
    """Returns the value to draw for each action (NaN if it is unknown), and the name of that quantity."""
    if run.table is not None:
        return run.table.penalties[bank], "penalty" if run.table.banks == 1 else f"penalty in bank {bank}"
    values: NDArray[Any] = run.penalties
    quantity = "share penalised"
    if run.readings is not None:
        values = run.readings
        quantity = marks.with_unit("mean reading", run.reading_unit)
    sums = np.bincount(run.actions, weights=np.nan_to_num(values), minlength=run.action_count)
    known = visits - np.bincount(run.actions[np.isnan(values)], minlength=run.action_count)
    return np.where(known > 0, sums / np.maximum(known, 1), np.nan), quantity


def _draw_discs(axes: Axes, x: NDArray[Any], y: NDArray[Any], visits: Indices) -> None:
    visited = np.flatnonzero(visits)
    if not len(visited):
        return
    smallest = min(1.5, 2000 / len(visits))  # a single visit shows, without covering a fine grid
    axes.scatter(
        x[visited],
        y[visited],
        s=np.maximum(_WHOLE_RUN_AREA * visits[visited] / visits.sum(), smallest),
        color=BLUE,
        alpha=0.75,
        linewidths=0,
        clip_on=False,
        rasterized=len(visited) > marks.MOST_VECTOR_POINTS,
        zorder=2,
    )
    axes.plot([], [], "o", color=BLUE, alpha=0.75, markeredgewidth=0, label="visits")


def _grid_axis(axis: Axis, name: str, coordinates: Floats | None) -> None:
    """Points of the grid are evenly spaced, and named by the table's coordinates where it has them."""
    marks.count_axis(axis, name, ticks=5)
    if coordinates is not None:
        names = {index: f"{value:.4g}" for index, value in enumerate(coordinates)}
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axis.set_major_formatter(FuncFormatter(lambda index, _: names.get(index, "")))
