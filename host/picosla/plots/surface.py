"""The picture of a penalty table, and of the formula that it samples, with its optima marked."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from picosla.plots.style import BLUE, COLOUR_MAP, GREY, INK, VERMILION, figure_style
from picosla.tables import Table, format_grid
from picosla.tables.optima import optima
from picosla.tables.table import Floats

MAX_ROWS = 4
MAX_LOCAL_OPTIMA = 12

_WIDTH_INCHES = 7.2
_COLOURS = f"{COLOUR_MAP}_r"  # good is bright
_MARK: dict[str, Any] = {
    "linestyle": "none",
    "markeredgecolor": INK,
    "markeredgewidth": 0.7,
    "clip_on": False,
    "in_layout": False,
}
_GLOBAL: dict[str, Any] = {
    **_MARK,
    "marker": "*",
    "markersize": 12,
    "markerfacecolor": VERMILION,
    "zorder": 11,
}
_LOCAL: dict[str, Any] = {**_MARK, "marker": "o", "markersize": 5.5, "markerfacecolor": "white", "zorder": 10}


def surface_figure(table: Table, *, fine: Table | None = None) -> Figure:
    """A row of panels for each of the first banks. `fine` is the same surface, sampled more finely."""
    dimensions = len(table.grid or ())
    if fine is not None and (len(fine.grid or ()), fine.banks) != (dimensions, table.banks):
        fine = None
    rows_each = 2 if fine and dimensions == 3 else 1
    banks = range(min(table.banks, MAX_ROWS // rows_each))
    found = [optima(table, bank) for bank in banks]
    shown = np.concatenate([source.penalties.ravel() for source in (table, fine) if source])
    norm = Normalize(shown.min(), shown.max()) if np.ptp(shown) else Normalize(0, 1)

    with figure_style():
        height = 0.6 + len(banks) * rows_each * (2.9 if dimensions == 2 else 2.1)
        figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
        cells = figure.add_gridspec(len(banks) * rows_each, max(dimensions, 1))
        for bank in banks:
            panels = _Panels(table, bank, found[bank][: 1 + MAX_LOCAL_OPTIMA], norm)
            if dimensions < 2:
                panels.curve(figure.add_subplot(cells[bank, 0]), fine)
            elif dimensions == 2:
                panels.relief(figure.add_subplot(cells[bank, 0], projection="3d", computed_zorder=False), fine)
                panels.map(figure.add_subplot(cells[bank, 1]), table, (0, 1))
            else:
                for row, source in enumerate([fine, table] if fine else [table], bank * rows_each):
                    for column, pair in enumerate(combinations(range(3), 2)):
                        panels.map(figure.add_subplot(cells[row, column]), source, pair)
        if dimensions >= 2:
            colours = ScalarMappable(norm, _COLOURS)
            shrink = min(0.9, 3.2 / height)
            figure.colorbar(colours, ax=figure.axes, label="penalty probability", shrink=shrink, pad=0.02)
        omitted = f", first {len(banks)} of {table.banks} banks" if len(banks) < table.banks else ""
        figure.suptitle(f"{table.name}: {table.actions:,} actions{omitted}")
        _legend(figure, max(map(len, found)) - 1)
    return figure


def _legend(figure: Figure, local_count: int) -> None:
    handles = [Line2D([], [], label="global optimum", **_GLOBAL)]
    if local_count:
        label = "local optimum" if local_count <= MAX_LOCAL_OPTIMA else f"best {MAX_LOCAL_OPTIMA} local optima"
        handles.append(Line2D([], [], label=label, **_LOCAL))
    handles += figure.axes[0].get_legend_handles_labels()[0]  # type: ignore[arg-type]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))


class _Panels:
    """The views of one bank."""

    def __init__(self, table: Table, bank: int, best: list[int], norm: Normalize) -> None:
        self.table, self.bank, self.best, self.norm = table, bank, best, norm
        self.labels = [label.heading for label in table.labels] or ["action"]
        self.heights = table.penalties[bank, best]
        self.places = [column[best] for column in table.coordinates.values()] or [np.array(best)]

    def curve(self, panel: Axes, fine: Table | None) -> None:
        """Penalty against the only axis. With no grid, actions have no neighbours, so no line joins them."""
        size = 3.5 if self.table.actions <= 256 else 1
        dots: dict[str, Any] = {"color": BLUE, "markersize": size, "rasterized": self.table.actions > 4096}
        if fine:
            (positions,), penalties = self._sorted(fine)
            panel.plot(positions, penalties, color=GREY, label="formula")
        (positions,), penalties = self._sorted(self.table)
        panel.plot(positions, penalties, "o-" if self.table.grid and not fine else "o", label="table", **dots)
        panel.set(xlabel=self.labels[0], ylabel="penalty probability", ylim=(0, 1))
        self._title(panel, f"best is action {self.best[0]}, with {self.heights[0]:.3f}")
        self._mark(panel, self.places[0], self.heights)

    def relief(self, panel: Any, fine: Table | None) -> None:
        """The surface in perspective, with penalty running downward so that optima are hills."""
        axes, penalties = self._sorted(fine or self.table)
        mesh = np.meshgrid(*axes, indexing="ij")
        style = {
            "cmap": _COLOURS,
            "norm": self.norm,
            "antialiased": False,
            "linewidth": 0,
            "rasterized": True,
        }
        panel.plot_surface(*mesh, penalties, rcount=128, ccount=128, **style)
        panel.set(xlabel=self.labels[0], ylabel=self.labels[1], zlim=(1, 0))
        panel.view_init(elev=30, azim=-115)
        panel.set_box_aspect((4, 4, 2.6), zoom=1.0)
        for axis in (panel.xaxis, panel.yaxis, panel.zaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axis.set_pane_color("white")
            axis.labelpad = -4
        panel.tick_params(pad=-1)
        panel.zaxis.set_rotate_label(False)
        panel.set_zlabel("penalty", rotation=90)
        panel.grid(False)
        self._title(panel, "fine surface" if fine else "surface")
        self._mark(panel, *self.places, self.heights)

    def map(self, panel: Axes, source: Table, pair: tuple[int, int]) -> None:
        """The grid from above. A third axis is hidden by taking the best penalty along it."""
        axes, penalties = self._sorted(source)
        hidden = tuple(set(range(len(axes))) - set(pair))
        across, up = (axes[index] for index in pair)
        ruled = source is self.table and max(len(across), len(up)) <= 32
        panel.pcolormesh(
            _edges(across),
            _edges(up),
            penalties.min(axis=hidden).T,
            cmap=_COLOURS,
            norm=self.norm,
            edgecolors="white" if ruled else "none",
            linewidth=0.25,
            rasterized=not ruled,
        )
        panel.set(xlabel=self.labels[pair[0]], ylabel=self.labels[pair[1]])
        kind = f"{format_grid(penalties.shape).replace('x', ' × ')} grid" if source is self.table else "fine"
        if hidden:
            self._title(panel, f"{kind}\nbest over {self.labels[hidden[0]]}")
        else:
            self._title(panel, f"{kind}, best action {self.best[0]}")
        self._mark(panel, *(self.places[index] for index in pair))

    def _sorted(self, source: Table) -> tuple[list[Floats], Floats]:
        """Rising axes, and the penalties on them: latch order need not be the order of the coordinates."""
        axes = source.axes or (np.arange(source.actions, dtype=np.float64),)
        penalties = source.penalties[self.bank].reshape([len(axis) for axis in axes])
        return [np.sort(axis) for axis in axes], penalties[np.ix_(*map(np.argsort, axes))]

    def _title(self, panel: Axes, text: str) -> None:
        prefix = f"Bank {self.bank}: " if self.table.banks > 1 else ""
        panel.set_title(prefix + text if prefix else text[0].upper() + text[1:], size=9, weight="normal")

    @staticmethod
    def _mark(panel: Axes, *places: Floats) -> None:
        panel.plot(*(place[:1] for place in places), **_GLOBAL)
        if len(places[0]) > 1:
            panel.plot(*(place[1:] for place in places), **_LOCAL)


def _edges(centres: Floats) -> Floats:
    if len(centres) == 1:
        return np.array([centres[0] - 0.5, centres[0] + 0.5])
    extended = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (extended[:-1] + extended[1:]) / 2
