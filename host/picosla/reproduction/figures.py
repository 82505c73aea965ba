"""A figure for each trial, and one that sums them up. Actions count from 1, as in the report."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from picosla.plots import marks
from picosla.plots.report import PANELS
from picosla.plots.style import BLUE, GREY, INK, SKY, VERMILION, figure_style
from picosla.reproduction.evidence import SETTLED_SHARE, Evidence
from picosla.reproduction.trials import EXPERIMENTS, TRIALS, Trial
from picosla.runs.recorded import Run

_KEY: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "ncols": 3,
    "borderaxespad": 0,
    "handlelength": 1.2,
}
_ABOVE_KEY = 18
# The trials' panels are all alike, and a layout engine would take as long as drawing them.
_MARGINS = {"left": 0.09, "right": 0.975, "bottom": 0.06, "top": 0.885, "hspace": 0.68, "wspace": 0.25}


def draw_trial(trial: Trial, run: Run, evidence: Evidence) -> Figure:
    """One run on its target, in the report's three views, and how all the runs ended."""
    second = "learning" if run.action_count <= 8 else "penalty"
    heading = [
        f"{trial.title} (the report's figure{'s' * ('–' in trial.figures)} {trial.figures}) · Target: {run.target}",
        *textwrap.wrap(run.caption, 110),
    ]
    with figure_style():
        figure = Figure(figsize=(7.2, 7.2))
        figure.suptitle("\n".join(heading), x=0.01, y=0.99, ha="left", size="medium")
        panels = figure.subplot_mosaic(
            [["map", "map"], [second, second], ["distribution", "endings"]],
            height_ratios=[1, 1, 1.1],
            gridspec_kw=_MARGINS,
        )
        for name in ("map", second, "distribution"):
            PANELS[name](panels[name], run, first_action=1)
        _draw_endings(panels["endings"], trial, evidence)
        figure.align_ylabels()
    return figure


def draw_summary(found: Mapping[str, Evidence]) -> Figure:
    runs = found["needle"].result.runs
    with figure_style():
        figure = Figure(figsize=(7.2, 5.6), layout="constrained")
        heading = f"The 1979 trials, {runs:,} runs each · Target: the firmware's kernels on the host"
        figure.suptitle(heading, x=0.01, ha="left", size="medium")
        (endings, times), (sizes, strays) = figure.subplots(2, 2, height_ratios=[1.25, 1])
        _draw_outcomes(endings, found)
        _draw_learning_times(times, found)
        _draw_sizes(sizes, found)
        _draw_strays(strays, found)
    return figure


def _draw_endings(axes: Axes, trial: Trial, evidence: Evidence) -> None:
    result = evidence.result
    shares = np.bincount(result.best_actions, minlength=result.settings.actions) / result.runs
    axes.bar(np.arange(len(shares)) + 1, shares, width=1 if len(shares) > 32 else 0.8, color=BLUE)
    top = axes.get_xaxis_transform()
    axes.plot(evidence.optimum_number, 0.98, "v", color=VERMILION, ms=4, transform=top, label="optimum")
    for number in trial.reported:
        axes.plot(number, shares[number - 1], "o", color=INK, mfc="none", ms=5, label="the report's run")
    margin = 0.5 + len(shares) / 50
    axes.set(ylabel="share of runs", xlim=(1 - margin, len(shares) + margin), ylim=(0, 1.15 * shares.max()))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    marks.count_axis(axes.xaxis, "final action")
    _finish(axes, f"{result.runs:,} runs on the host")


def _draw_outcomes(axes: Axes, found: Mapping[str, Evidence]) -> None:
    names = [TRIALS[name].title for name in EXPERIMENTS]
    exact = np.array([found[name].result.found_best for name in EXPERIMENTS])
    near = np.array([found[name].ended_near for name in EXPERIMENTS])
    axes.barh(names, exact, color=BLUE, label="optimum")
    axes.barh(names, near - exact, left=exact, color=SKY, label="beside it")
    axes.barh(names, 1 - near, left=near, color="0.85", label="elsewhere")
    axes.set(xlabel="share of runs", xlim=(0, 1), ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _finish(axes, "a  Where runs end")


def _draw_learning_times(axes: Axes, found: Mapping[str, Evidence]) -> None:
    for row, name in enumerate(EXPERIMENTS):
        settings = found[name].result.settings
        length = settings.iterations - max(settings.switch_at, default=0)
        quartiles = np.quantile(found[name].learning_times, [0.25, 0.5, 0.75], method="nearest")
        low, median, high = np.minimum(quartiles, length)
        axes.plot([low, high], [row, row], color=SKY, linewidth=3, solid_capstyle="butt", label="quartiles")
        axes.plot(median, row, "o", color=BLUE, ms=4, label="median")
        if quartiles[-1] > length:
            axes.plot(length, row, ">", color=GREY, ms=5, label="past the end")
    axes.set_yticks(range(len(EXPERIMENTS)), [name[-1] for name in EXPERIMENTS])
    axes.set(xlim=(0, None), ylim=(len(EXPERIMENTS) - 0.4, -0.6), ylabel="experiment")
    marks.count_axis(axes.xaxis, "iterations (in 4, after the switch)", ticks=4)
    _finish(axes, "b  Learning time")


def _draw_sizes(axes: Axes, found: Mapping[str, Evidence]) -> None:
    for name, colour in (("2-states", VERMILION), ("8-states", BLUE)):
        shares = found[name].on_optimum
        axes.plot(np.arange(len(shares)) + 1, shares, color=colour, linewidth=0.9, label=name.replace("-", " "))
    axes.axhline(SETTLED_SHARE, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(xlabel="iteration", ylabel="runs on the best action", xlim=(0, 400), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _finish(axes, "c  Two states and eight")


def _draw_strays(axes: Axes, found: Mapping[str, Evidence]) -> None:
    names = {"needle": "lrp", "needle-addie-noise": "lrp with\nADDIE noise", "needle-lri": "lri with\nADDIE noise"}
    bars = axes.bar(list(names.values()), [found[name].stray_share for name in names], width=0.55, color=BLUE)
    axes.bar_label(bars, fmt="{:.2%}", fontsize=8, padding=2)
    axes.set(ylabel="share of actions", ymargin=0.15)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_title("d  Strays on the needle", pad=_ABOVE_KEY)


def _finish(axes: Axes, title: str) -> None:
    entries = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    axes.legend(entries.values(), entries.keys(), columnspacing=1, handletextpad=0.4, **_KEY).set_in_layout(False)
    axes.set_title(title, pad=_ABOVE_KEY)
