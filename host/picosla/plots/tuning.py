"""The panels of a run on named axes: the reading, each axis and each input, in the user's units and against time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter
from numpy.typing import NDArray

from picosla.plots import marks
from picosla.plots.binning import Bins, gap_ranges
from picosla.plots.style import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION
from picosla.readers.units import time_unit
from picosla.runs.recorded import Run
from picosla.runs.space import values_of
from picosla_fw.axes import Axis
from picosla_fw.protocol import HOLDING, NO_SIGNAL, SEARCHING

_MOST_DOTS = 10_000  # a longer run is drawn from bins
_COLUMNS = 500
_MANY_DECADES = 1e3  # positive values that span more than this get a logarithmic scale
_SHADED_STATES = {SEARCHING: ("searching", ORANGE), HOLDING: ("holding", GREEN), NO_SIGNAL: ("no signal", GREY)}


def draw_reading(axes: Axes, run: Run, *, first_action: int = 0) -> None:
    """With what the scheme was doing shaded behind it."""
    assert run.readings is not None
    _draw_values(axes, run, run.readings)
    if run.settings.good_enough is not None:
        axes.axhline(run.settings.good_enough, color=VERMILION, linestyle="--", linewidth=0.9, label="good enough")
    if (within := run.records.within_limits) is not None and not within.all():
        broken = np.flatnonzero(~within)[:: 1 + np.count_nonzero(~within) // _MOST_DOTS]
        look: dict[str, Any] = {"color": VERMILION, "markersize": 3, "rasterized": True}
        axes.plot(_times(run)[broken], run.readings[broken], "x", label="limit broken", **look)
    if (states := run.records.states) is not None and len(states):
        bins = _bins(run)
        for state, (label, colour) in _SHADED_STATES.items():
            _shade(axes, run, bins.starts, bins.mean(states == state) > 0.5, label, colour)
    axes.set_ylabel(marks.with_unit("reading", run.reading_unit))
    marks.finish(axes, run, f"Reading ({'higher' if run.settings.maximise else 'lower'} is better)")


def draw_axis(axes: Axes, run: Run, *, axis: Axis, first_action: int = 0) -> None:
    _draw_values(axes, run, run.values[axis.name], log=False)
    if axis.log:
        values = values_of(axis)
        axes.set_yscale("symlog", linthresh=values[values > 0].min(), linscale=0.4)
        _plain_ticks(axes)
        axes.set_ylim(bottom=max(axes.get_ylim()[0], -0.2 * values[values > 0].min()))
    if (best := run.best_setting) is not None:
        axes.plot(1, best[axis.name], "<", color=VERMILION, ms=5, transform=axes.get_yaxis_transform(), clip_on=False)
        axes.set_title(f"best: {best[axis.name]:.6g} {axis.unit}", loc="right", size="small", pad=2)
    axes.set_ylabel(marks.with_unit(axis.name, axis.unit))


def draw_input(axes: Axes, run: Run, *, name: str, first_action: int = 0) -> None:
    _draw_values(axes, run, run.inputs[name])
    axes.set_ylabel(name)


def _draw_values(axes: Axes, run: Run, values: NDArray[Any], *, log: bool = True) -> None:
    """A dot for each value or, where they are too many, their range and their mean."""
    times, known = _times(run), ~np.isnan(values)
    if len(values) <= _MOST_DOTS:
        size = float(np.clip(100 / np.sqrt(max(len(values), 1)), 1.5, 12))
        axes.scatter(times, values, s=size, color=BLUE, linewidths=0, rasterized=len(times) > marks.MOST_VECTOR_POINTS)
    else:
        bins = _bins(run)
        middles = bins.mean(times)
        least, most = (pick.reduceat(values, bins.starts) for pick in (np.fmin, np.fmax))
        axes.vlines(middles, least, most, color=SKY, alpha=0.5, linewidth=1, rasterized=True)
        with np.errstate(invalid="ignore"):
            axes.plot(middles, bins.mean(np.where(known, values, 0)) / bins.mean(known), ".", color=BLUE, markersize=2)
    if log and known.any() and 0 < _MANY_DECADES * values[known].min() < values[known].max():
        axes.set_yscale("log")
        _plain_ticks(axes)
    after_gaps = np.searchsorted(run.iterations, gap_ranges(run)[:, 0])
    lost = np.isin(np.arange(len(values)) + 1, after_gaps)
    _shade(axes, run, np.arange(len(values)), lost, "lost", PURPLE)
    axes.set_xlabel(f"time ({_time_unit(run)[0]})")
    if len(times) > 1:
        axes.set_xlim(np.array([[1.004, -0.004], [-0.004, 1.004]]) @ times[[0, -1]])


def _shade(axes: Axes, run: Run, starts: NDArray[Any], chosen: NDArray[np.bool_], label: str, colour: str) -> None:
    """Each stretch runs from its record in `starts` to the next one's."""
    if chosen.any():
        times = _times(run)
        edges = np.append(times[starts], times[-1])
        spans = edges[np.flatnonzero(np.diff(chosen, prepend=False, append=False))].reshape(-1, 2)
        look: dict[str, Any] = {"facecolor": colour, "alpha": 0.22, "linewidth": 0, "zorder": 0, "rasterized": True}
        bars = [(left, right - left) for left, right in spans.tolist()]
        axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), label=label, **look)


def _plain_ticks(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_locator(NullLocator())


def _bins(run: Run) -> Bins:
    return Bins.of(run, max(1, run.summary["iterations"] // _COLUMNS))


def _time_unit(run: Run) -> tuple[str, int]:
    return time_unit(run.times[-1] if len(run.times) else 0)


def _times(run: Run) -> NDArray[np.float64]:
    return run.times / _time_unit(run)[1]
