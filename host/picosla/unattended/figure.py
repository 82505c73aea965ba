"""The figure of a history: its events, the reading, each axis and each input, against time."""

# mypy: allow-untyped-calls

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from picosla.labels import TARGET_PHRASES
from picosla.plots.marks import with_unit
from picosla.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, VERMILION, figure_style
from picosla.readers.units import time_unit
from picosla.unattended.rows import Row

_MARKED = {
    "reset": INK,
    "fault": VERMILION,
    "retry": PURPLE,
    "no-reading": PURPLE,
    "limit": VERMILION,
    "position-lost": VERMILION,
    "searching": ORANGE,
    "no-signal": GREY,
    "end": INK,
    "damaged": VERMILION,
}
_SHADED = {"no-signal": GREY, "not-valid": PURPLE, "holding": GREEN, "parked by a fault": VERMILION}
_STOPS = ("reset", "fault", "end", "damaged")  # no line is drawn across these


def draw_history(rows: Sequence[Row], target: str) -> Figure:
    """It leaves out earlier stored runs that had other axes."""
    run = rows[-1].run
    others = [at for at, row in enumerate(rows) if row.run and run and row.run.units != run.units]
    rows = rows[others[-1] + 1 :] if others else rows
    units = run.units if run else {}
    panels: dict[str, Callable[[Row], float | None]] = {}
    panels[with_unit(run.reading if run else "reading", units.get("reading", ""))] = lambda row: row.reading
    for name in dict.fromkeys(name for row in rows for name in row.setting):
        panels[with_unit(name, units.get(name, ""))] = lambda row, name=name: row.setting.get(name)  # type: ignore[misc]
    for name in dict.fromkeys(name for row in rows for name in row.inputs):
        panels[f"{name} "] = lambda row, name=name: row.inputs.get(name)  # type: ignore[misc]
    marked = [event for event in _MARKED if any(row.event == event for row in rows)]
    heights = [0.3 + 0.17 * len(marked), 1.9] + [1.1] * (len(panels) - 1)

    with figure_style():
        figure = Figure(figsize=(7.2, sum(heights) + 1), layout="constrained")
        heading = f"History · Target: {TARGET_PHRASES[target]}" + (f"\n{run.caption}" if run else "")
        figure.suptitle(heading, x=0.01, ha="left", size="medium")
        top, *below = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        times = _time_axis(below[-1], rows)
        _draw_events(top, rows, times, marked)
        for axes, (label, value) in zip(below, panels.items(), strict=True):
            _draw_samples(axes, rows, times, value)
            _shade_states(axes, rows, times)
            axes.set_ylabel(label)
        if below[0].get_legend_handles_labels()[0]:
            below[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(_SHADED), borderaxespad=0)
        figure.align_ylabels(below)
    return figure


def _time_axis(axes: Axes, rows: Sequence[Row]) -> NDArray[np.float64]:
    """Label the axis, and return where each row lies on it."""
    if all(row.date for row in rows):
        zone = rows[-1].not_after.astimezone().tzinfo
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(tz=zone))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))
        axes.set_xlabel(f"date ({zone})")
        return np.asarray(dates.date2num([row.date for row in rows]))
    last = rows[-1]
    unit, seconds = time_unit(last.time - rows[0].time)
    ending = f"{last.not_after.astimezone():%Y-%m-%d %H:%M %Z}" + " or earlier" * (not last.date)
    axes.set_xlabel(f"running time ({unit}) before {ending}, without the power cuts")
    return np.array([row.time - last.time for row in rows]) / seconds


def _draw_events(axes: Axes, rows: Sequence[Row], times: NDArray[np.float64], marked: list[str]) -> None:
    labels = []
    for level, event in enumerate(marked):
        chosen = [at for at, row in enumerate(rows) if row.event == event]
        axes.vlines(times[chosen], level - 0.35, level + 0.35, color=_MARKED[event], linewidth=0.7)
        labels.append(f"{event} ({sum(rows[at].count for at in chosen):,})")
    axes.set_yticks(range(len(marked)), labels)
    axes.set_ylim(max(len(marked), 1) - 0.4, -0.6)
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)


def _draw_samples(
    axes: Axes, rows: Sequence[Row], times: NDArray[np.float64], value: Callable[[Row], float | None]
) -> None:
    chosen = [at for at, row in enumerate(rows) if row.event in ("sample", *_STOPS)]
    values = [math.nan if (each := value(rows[at])) is None else float(each) for at in chosen]
    axes.plot(times[chosen], values, ".-", color=BLUE, linewidth=0.6, markersize=3 if len(chosen) < 300 else 0.8)


def _shade_states(axes: Axes, rows: Sequence[Row], times: NDArray[np.float64]) -> None:
    """Each state lasts until the next row that tells of one, or until the power is cut."""
    spans: dict[str, list[list[float]]] = {state: [] for state in _SHADED}
    state = None
    for (row, left), (following, right) in itertools.pairwise(zip(rows, times, strict=True)):
        if row.event == "fault":
            state = "parked by a fault"
        elif row.state or row.event in ("start", *_STOPS):
            state = row.state
        if state in spans and following.power_up == row.power_up:
            if spans[state] and spans[state][-1][1] == left:
                spans[state][-1][1] = right
            else:
                spans[state].append([left, right])
    for state, found in spans.items():
        if found:
            look: dict[str, Any] = {"facecolor": _SHADED[state], "alpha": 0.22, "linewidth": 0, "zorder": 0}
            bars = [(left, right - left) for left, right in found]
            axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), label=state, **look)
