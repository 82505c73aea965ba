"""The figure of a sweep: mean curves in their confidence bands, above each case's final score."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from picosla.plots import marks
from picosla.plots.style import GREY, PALETTE, figure_style
from picosla.sweeps.results import Curve, SweepResult, label, share_interval

_MOST_ROWS = 40


def draw_sweep(results: Sequence[SweepResult]) -> Figure:
    """Of many cases, those with the least regret are shown."""
    ranked = sorted(results, key=lambda result: result.mean_regret)
    rows = [result for result in results if result in ranked[:_MOST_ROWS]]
    colours = dict(zip((result for result in rows if result in ranked[: len(PALETTE)]), PALETTE, strict=False))
    with figure_style():
        heights = [2.7, 0.75 + 0.2 * len(rows)]
        figure = Figure(figsize=(7.2, sum(heights) + 0.5), layout="constrained")
        figure.suptitle(_heading(results), x=0.01, ha="left", size="medium")
        cells = figure.add_gridspec(2, height_ratios=heights)
        top, bottom = figure.add_subfigure(cells[0]), figure.add_subfigure(cells[1])
        regret, on_best = top.subplots(1, 2)
        for result, colour in colours.items():
            draw_band(regret, result.regret_curve, colour)
            draw_band(on_best, result.on_best_curve, colour)
        regret.set(title="Regret so far", ylabel="mean regret", ylim=(0, None))
        on_best.set(title="On the best action", ylabel="share of iterations", ylim=(0, 1.02))
        on_best.yaxis.set_major_formatter(PercentFormatter(1))

        final, found = bottom.subplots(1, 2, sharey=True)
        for row, result in enumerate(rows):
            colour = colours.get(result, GREY)
            final.errorbar(result.mean_regret, row, xerr=result.regret_margin, fmt="o", ms=4, color=colour)
            found.plot(share_interval(result.found_best, result.runs), [row, row], color=colour)
            found.plot(result.found_best, row, "o", ms=4, color=colour)
        final.set_yticks(range(len(rows)), [label(result.settings) for result in rows])
        final.set(title="Final regret", xlabel="mean regret", ylim=(len(rows) - 0.4, -0.6))
        final.update_datalim([(0, 0)])
        final.autoscale(axis="x")
        final.set_xlim(left=0)
        found.set(title="Named the best action", xlabel="share of runs", xlim=(-0.02, 1.02))
        found.xaxis.set_major_formatter(PercentFormatter(1))
        for axes in (final, found):
            axes.grid(axis="y", color="0.92", linewidth=0.5)
    return figure


def draw_band(axes: Axes, curve: Curve, colour: str, name: str | None = None) -> None:
    iterations, mean, margin = curve
    axes.fill_between(iterations, mean - margin, mean + margin, color=colour, alpha=0.25, linewidth=0)
    axes.plot(iterations, mean, color=colour, label=name, marker="." if len(mean) == 1 else "")
    axes.set_xlim(0, iterations[-1])
    marks.count_axis(axes.xaxis, "iteration", ticks=4 if iterations[-1] < 10**7 else 2)


def _heading(results: Sequence[SweepResult]) -> str:
    settings, runs = results[0].settings, results[0].runs
    notes = "Target: the firmware's kernels on the host · 95% confidence bands"
    if len(results) > len(PALETTE):
        notes += f" · curves of the best {len(PALETTE)}"
    if len(results) > _MOST_ROWS:
        notes += f", rows of the best {_MOST_ROWS}"
    name = textwrap.shorten(settings.plant_name, 50)
    return f"{name}, {settings.actions:,} actions · {runs:,} run{'s' * (runs != 1)} from seed {settings.seed}\n{notes}"
