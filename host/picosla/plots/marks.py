"""What the panels share: titles, legends, whole-number axes, and the marks of optima, switches and gaps."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from picosla.plots.binning import Indices, gap_ranges, iteration_range
from picosla.plots.style import GREY, PURPLE
from picosla.runs.recorded import Run

MOST_SWITCHES = 40  # more would hide the data
MOST_VECTOR_POINTS = 1000  # a layer with more is rasterised, to keep SVG and PDF small

_MOST_OPTIMA = 8
_GAP_RESOLUTION = 2000  # gaps nearer to each other than 1/2000 of the axis are shaded as one
_KEY_ROW_POINTS = 12


def optima(run: Run, bank: int) -> Indices:
    """The actions with the least penalty in a bank; none on a real plant, or where too many tie to mark."""
    if run.table is None:
        return np.empty(0, dtype=np.int64)
    penalties = run.table.penalties[bank]
    best = np.flatnonzero(penalties == penalties.min())
    return best if len(best) <= _MOST_OPTIMA and len(best) < len(penalties) else best[:0]


def banks_used(run: Run) -> list[int]:
    banks = run.banks
    changed = np.flatnonzero(banks[1:] != banks[:-1]) + 1
    return sorted({*banks[:1].tolist(), *np.unique(banks[changed]).tolist()})


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def count_axis(axis: Axis, label: str, *, ticks: int = 6) -> None:
    """Label an axis of whole numbers, written out in full."""
    axis.set_label_text(label)
    axis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 2.5, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def time_axis(axes: Axes, run: Run) -> None:
    """Make x the iteration. Lost records are shaded, and a dotted line marks each switch of bank."""
    first, end = iteration_range(run)
    margin = max(0.5, 0.004 * (end - first))
    axes.set_xlim(first - margin, end - 1 + margin)
    count_axis(axes.xaxis, "iteration", ticks=6 if end <= 10**8 else 4)
    full_height = axes.get_xaxis_transform()

    switches = run.switches
    if 0 < len(switches) <= MOST_SWITCHES:
        axes.vlines(switches, 0, 1, color=GREY, ls=":", lw=1, label="bank switch", transform=full_height)
    elif len(switches):
        axes.plot([], [], " ", label=f"{len(switches):,} switches, unmarked")

    gaps = gap_ranges(run) - 0.5
    if len(gaps):
        apart = gaps[1:, 0] - gaps[:-1, 1] > (end - first) / _GAP_RESOLUTION
        spans = zip(gaps[np.r_[True, apart], 0], gaps[np.r_[apart, True], 1], strict=True)
        shade = PolyCollection(
            [[(left, 0), (right, 0), (right, 1), (left, 1)] for left, right in spans],
            color=PURPLE,
            alpha=0.3,
            linewidth=0.6,  # so that a gap narrower than a pixel still shows
            transform=full_height,
            label="lost" if apart.all() else "lost in part",
            zorder=0.5,
        )
        axes.add_collection(shade, autolim=False)


def colour_bar(axes: Axes, colours: ScalarMappable, label: str, **options: Any) -> Colorbar:
    """A colour bar that belongs to the axes, and so goes when they are cleared."""
    thickness = 0.09 / _width_inches(axes)
    bar = axes.figure.colorbar(colours, cax=axes.inset_axes((1 + thickness, 0, thickness, 1)), **options)
    bar.set_label(label, size="small")
    bar.minorticks_off()
    return bar


def finish(axes: Axes, run: Run, title: str, *, narrow_key_columns: int = 3) -> None:
    """Add the title and the legend, both above the data so that they hide nothing."""
    key_columns = 6 if _width_inches(axes) > 4.5 else narrow_key_columns
    entries = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    if entries:
        axes.legend(
            entries.values(),
            entries.keys(),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=key_columns,
            borderpad=0.4,
            borderaxespad=0,
            columnspacing=1.1,
            handlelength=1.4,
            handletextpad=0.5,
            labelspacing=0.4,
        ).set_in_layout(False)
    axes.set_title(title, pad=6 + _KEY_ROW_POINTS * -(-len(entries) // key_columns))
    if not len(run.actions):
        axes.text(0.5, 0.5, "no records", color=GREY, ha="center", va="center", transform=axes.transAxes)


def _width_inches(axes: Axes) -> float:
    return axes.bbox.width / axes.figure.dpi
