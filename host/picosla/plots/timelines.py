"""The panels drawn against the iteration: the output map, the penalty curve and the learning curve."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.ticker import FuncFormatter
from numpy.typing import NDArray

from picosla.plots import marks
from picosla.plots.binning import Bins, broken_at_gaps, gap_ranges, iteration_range, visits_between
from picosla.plots.style import BLUE, COLOUR_MAP, INK, SKY, VERMILION
from picosla.runs.recorded import Run
from picosla.runs.replay import path_probabilities

_MOST_DOTS = 10_000  # a longer run is drawn from bins
_COLUMNS = 500
_MAP_ROWS = 128
_SMOOTH_POINTS = 200
_RESPONSES_IN_A_MEAN = 40  # a mean of fewer binary responses is mostly noise
_DENSITY_COLOURS = ListedColormap(colormaps["Blues"](np.linspace(0.22, 1, 256)))


def draw_output_map(axes: Axes, run: Run, *, first_action: int = 0) -> None:
    """The action at each iteration, as the state latch shows it; for a long run, how often each is chosen."""
    count = len(run.actions)
    if count <= _MOST_DOTS:
        axes.scatter(
            run.iterations,
            run.actions + first_action,
            s=float(np.clip(100 / np.sqrt(max(count, 1)), 1.2, 14)),
            color=BLUE,
            linewidths=0,
            rasterized=count > marks.MOST_VECTOR_POINTS,
            zorder=2,
        )
    else:
        _draw_density(axes, run, first_action)
    _mark_optima(axes, run, first_action)
    margin = max(0.5, 0.03 * run.action_count)
    axes.set_ylim(first_action - margin, first_action + run.action_count - 1 + margin)
    marks.count_axis(axes.yaxis, "action")
    marks.time_axis(axes, run)
    marks.finish(axes, run, "Output map")


def draw_penalty_curve(axes: Axes, run: Run, *, first_action: int = 0) -> None:
    """The chosen action's table penalty; for a real plant, its readings or else its smoothed responses."""
    first, end = iteration_range(run)
    width = -(-(end - first) // _SMOOTH_POINTS)
    table_penalties = run.table_penalties
    if run.table is not None and table_penalties is not None:
        _draw_series(axes, run, table_penalties, width)
        bins = Bins.of(run, max(1, (end - first) // _COLUMNS))
        least = run.table.penalties.min(axis=1).astype(np.float32)
        best = broken_at_gaps(run, bins.middles, bins.mean(least[run.banks]))
        _draw_line(axes, *best, color=VERMILION, linestyle="--", linewidth=0.9, label="best possible")
        axes.set(ylabel="table penalty", ylim=(-0.03, 1.03))
    elif run.readings is not None:
        _draw_series(axes, run, run.readings, width)
        axes.set_ylabel(marks.with_unit("reading", run.reading_unit))
    else:
        width = max(width, min(_RESPONSES_IN_A_MEAN, (end - first) // 5))
        _draw_mean(axes, run, run.penalties, width)
        axes.set(ylabel="share penalised", ylim=(-0.03, 1.03))
    marks.time_axis(axes, run)
    marks.finish(axes, run, "Penalty curve")


def draw_learning_curve(axes: Axes, run: Run, *, first_action: int = 0) -> None:
    """The probability of the best action, and of each branch on the path to it."""
    title = "Learning curve"
    if len(run.actions) and run.best_action is not None:
        curve = path_probabilities(run)
        title += f" ({curve.method})"
        iterations, branches = broken_at_gaps(run, curve.iterations, curve.branches)
        levels = branches.shape[1]
        label = f"action {run.best_action + first_action:,}"
        _draw_line(axes, iterations, branches.prod(axis=1), color=INK, linewidth=1.6, label=label, zorder=3)
        names = {levels // 2: f"level {levels // 2 + 1}", levels - 1: f"level {levels}", 0: "level 1 (root)"}
        for level in range(levels if levels > 1 else 0):
            colour = colormaps[COLOUR_MAP](0.15 + 0.75 * level / (levels - 1))
            _draw_line(axes, iterations, branches[:, level], color=colour, linewidth=0.8, label=names.get(level))
    axes.set(ylabel="probability", ylim=(-0.03, 1.03))
    marks.time_axis(axes, run)
    marks.finish(axes, run, title)


def _draw_density(axes: Axes, run: Run, first_action: int) -> None:
    first, end = iteration_range(run)
    group = -(-run.action_count // _MAP_ROWS)
    visits = visits_between(run, np.linspace(first, end, _COLUMNS + 1).round().astype(np.int64), group)
    shares = np.ma.masked_equal(visits / np.maximum(visits.sum(axis=1, keepdims=True), 1), 0)
    bottom = first_action - 0.5
    image = axes.imshow(
        shares.T,
        cmap=_DENSITY_COLOURS,
        norm=LogNorm(min(shares.min(), 0.01), 1),
        extent=(first - 0.5, end - 0.5, bottom, bottom + group * visits.shape[1]),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        zorder=0,
    )
    percent = FuncFormatter(lambda share, _: f"{100 * share:g}%")
    marks.colour_bar(axes, image, "share of iterations", format=percent)


def _mark_optima(axes: Axes, run: Run, first_action: int) -> None:
    """Draw a line at each bank's optimum while that bank is in use, or throughout if banks change too often."""
    first, end = iteration_range(run)
    if run.table is None or not len(run.actions):
        return
    switches = run.switches
    if len(switches) <= marks.MOST_SWITCHES:
        records = np.minimum(np.searchsorted(run.iterations, [first, *switches]), len(run.actions) - 1)
        stretches = list(zip(run.banks[records].tolist(), pairwise([first, *switches, end]), strict=True))
    else:
        stretches = [(bank, (first, end)) for bank in marks.banks_used(run)]
    beside_gaps = (gap_ranges(run) - [1, 0]).ravel()
    for bank, (left, right) in stretches:
        corners = np.unique(np.clip(np.r_[left, beside_gaps, right - 1], left, right - 1))
        x, level = broken_at_gaps(run, corners, np.ones(len(corners)))
        dense = len(x) > marks.MOST_VECTOR_POINTS
        for action in marks.optima(run, bank) + first_action:
            # The line is faint, with arrowheads at its ends, because the most important data lies on it.
            axes.plot(x, action * level, color=VERMILION, linewidth=0.6, zorder=-1, rasterized=dense)
            axes.plot(left - 0.5, action, ">", color=VERMILION, markersize=4, clip_on=False, label="optimum")
            axes.plot(right - 0.5, action, "<", color=VERMILION, markersize=4, clip_on=False)


def _draw_series(axes: Axes, run: Run, values: NDArray[Any], width: int) -> None:
    """Draw every value, or a band from least to greatest if there are too many, with their mean on top."""
    if len(values) <= _MOST_DOTS:
        points = broken_at_gaps(run, run.iterations, values)
        look = {"color": SKY, "linewidth": 0.4} if width > 1 else {"color": BLUE}
        _draw_line(axes, *points, label="each iteration", **look)
    else:
        first, end = iteration_range(run)
        bins = Bins.of(run, (end - first) // _COLUMNS)
        middles, extremes = broken_at_gaps(run, bins.middles, bins.extremes(values))
        # A lone bin between two gaps has no width, so it needs an outline to show.
        axes.fill_between(middles, *extremes.T, color=SKY, alpha=0.35, linewidth=0.2, label="range", rasterized=True)
    if width > 1:
        _draw_mean(axes, run, values, width)


def _draw_mean(axes: Axes, run: Run, values: NDArray[Any], width: int) -> None:
    bins = Bins.of(run, width)
    label = f"mean of {'≤ ' if run.gaps else ''}{width:,} iterations" if width > 1 else "each iteration"
    _draw_line(axes, *broken_at_gaps(run, bins.middles, bins.mean(values)), color=BLUE, label=label)


def _draw_line(axes: Axes, x: NDArray[Any], y: NDArray[Any], **look: Any) -> None:
    """A line, with a dot for each point that has no neighbour and would otherwise not show."""
    present = np.pad(np.isfinite(y), 1)
    alone = present[1:-1] & ~present[:-2] & ~present[2:]
    if alone.any():
        look |= {"marker": ".", "markersize": 4, "markevery": alone}
    axes.plot(x, y, rasterized=len(x) > marks.MOST_VECTOR_POINTS, **look)
