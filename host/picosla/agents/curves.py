"""The figure of an agent's learning: a panel for each curve."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from picosla.plots.style import GREY, INK, PALETTE, figure_style


class Curve(NamedTuple):
    steps: ArrayLike
    means: ArrayLike  # each is over the steps since the point before
    tested: float | None  # the mean in the test that followed learning
    adoptions: Sequence[int] = ()  # the steps at which a goal was adopted


def draw_curves(curves: Mapping[str, Curve], *, title: str, measure: str, first_step: int = 0) -> Figure:
    count = len(curves)
    columns = 2 if count == 4 else min(count, max(3, int(count**0.5)))
    rows = -(-count // columns)
    with figure_style():
        figure = Figure((max(7.0, 2.6 * columns), max(3.4, 0.9 + 1.9 * rows)), layout="constrained")
        for place, (name, curve) in enumerate(curves.items()):
            axes = figure.add_subplot(rows, columns, place + 1, title=name, xlabel="steps")
            colour = PALETTE[(place - 1) % len(PALETTE)] if place else INK
            axes.plot(curve.steps, curve.means, ".-", color=colour, markersize=3, label="while learning and exploring")
            if curve.tested is not None:
                axes.axhline(curve.tested, color=GREY, linestyle="--", label="tested afterwards")
            for number, step in enumerate(curve.adoptions):
                axes.axvline(step, color=PALETTE[0], linewidth=0.5, label=None if number else "adopts a goal")
            axes.set_xlim(left=first_step)
            axes.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10], nbins=6)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            if place % columns == 0:
                axes.set_ylabel(measure)
        figure.suptitle(title)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
