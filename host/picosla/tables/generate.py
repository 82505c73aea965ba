"""Making tables from formulas and measurements: the job of the 1979 program SLIG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.tables.csv_format import point_describer
from picosla.tables.formula import evaluate
from picosla.tables.scans import read_matrix_scan, read_scan
from picosla.tables.table import AXIS_NAMES, Floats, Table, check_grid

DEFAULT_COMPRESSION = 0.95
SCALES = ("auto", "ratio", "range", "none")

NEVILLE_FORMULA = "(1 + 8*x - 7*x^2 + 7*x^3/3 - x^4/4) * y^2 * exp(-y)"
NEVILLE_GRID = (16, 8)
NEVILLE_RANGES = {"x": (0.3, 4.8), "y": (0.5, 4.0)}

_FINE_POINTS = {1: 2048, 2: 121, 3: 32}  # on each axis, by the number of axes
_DIGITS = 12  # so that files read 0.9, not 0.8999999999999999, and are the same on every machine

Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Surface:
    """A table, with what its picture and summary need: a finer sampling, and notes for the user."""

    table: Table
    fine: Table | None = None  # the same formula, sampled finely for pictures
    notes: tuple[str, ...] = ()

    def reflected(self) -> "Surface":
        return replace(self, table=self.table.reflected(), fine=self.fine and self.fine.reflected())


def from_formula(
    formula: str,
    grid: str | Sequence[int],
    *,
    ranges: Ranges | None = None,
    maximise: bool = False,
    compression: float | None = None,
    scale: str = "auto",
    name: str = "formula",
) -> Surface:
    """Sample a formula in x, y and z. Each range includes both its ends, and is 0 to 1 unless given."""
    grid = check_grid(grid)
    axes = _axes(grid, ranges or {})
    values = _sample(formula, axes)
    for action in np.flatnonzero(~np.isfinite(values)).tolist():
        point = point_describer(AXIS_NAMES[: len(axes)], axes)(action)
        raise InputError(f"the formula is {values[action]} at {point}; change it, or the ranges of its axes")
    scaling = _Scaling.fit(values, maximise=maximise, compression=compression, scale=scale)
    table = Table(scaling.penalties(values), axes=axes, name=name)

    points = _FINE_POINTS[len(grid)]
    if not 1 < min(grid) < points:
        return Surface(table)
    fine_axes = tuple(np.linspace(axis[0], axis[-1], points) for axis in axes)
    fine_values = _sample(formula, fine_axes)
    if not np.isfinite(fine_values).all():
        return Surface(table)
    return Surface(table, Table(scaling.penalties(fine_values), axes=fine_axes))


def from_measurements(
    path: PathLike,
    *,
    value: str | None = None,
    axes: Sequence[str] = (),
    matrix: bool = False,
    maximise: bool = False,
    compression: float | None = None,
    scale: str = "auto",
) -> Surface:
    """Make a table of a full scan, in any order. Repeated measurements of a setting are averaged.

    `value` is a column or a formula of columns. A `matrix` has its axes along its edges, and the column `reading`.
    """
    scan = read_scan(path, value, axes) if value and not matrix else read_matrix_scan(path, value, axes)
    scaling = _Scaling.fit(scan.means, maximise=maximise, compression=compression, scale=scale)
    table = Table(scaling.penalties(scan.means), axes=scan.axes, name=Path(path).stem, labels=scan.labels)
    return Surface(table, notes=scan.notes)


def neville(
    grid: str | Sequence[int] = NEVILLE_GRID,
    *,
    ranges: Ranges | None = None,
    compression: float | None = None,
) -> Surface:
    """A reconstruction of the 1979 report's surface, with its reflection as bank 1."""
    if len(check_grid(grid)) != len(NEVILLE_GRID):
        raise InputError("neville has two axes, so its grid is written like 16x8")
    ranges = {**NEVILLE_RANGES, **(ranges or {})}
    return from_formula(
        NEVILLE_FORMULA, grid, ranges=ranges, maximise=True, compression=compression, name="neville"
    ).reflected()


def needle() -> Table:
    """The 1979 report's plant with one good action among 128. It is 40 here, and 41 in the report."""
    return Table(np.where(np.arange(128) == 40, 0.25, 0.875), name="needle")


def compressed(table: Table, compression: float) -> Table:
    """Draw every penalty toward 0.5, keeping this fraction of its distance."""
    return replace(table, penalties=_compress(table.penalties, compression))


@dataclass(frozen=True)
class _Scaling:
    """The straight line from values to penalties: before compression, `best` is 0 and `worst` is 1."""

    best: float
    worst: float
    compression: float

    @classmethod
    def fit(cls, values: Floats, *, maximise: bool, compression: float | None, scale: str) -> "_Scaling":
        if scale not in SCALES:
            raise InputError(f"the scale is one of {', '.join(SCALES)}, not {scale!r}")
        low, high = float(values.min()), float(values.max())
        span = f"the values run from {low:g} to {high:g}"
        if compression is None:
            compression = 1.0 if scale == "none" else DEFAULT_COMPRESSION
        if scale == "none":
            if low < 0 or high > 1:
                raise InputError(f"--scale none needs probabilities, but {span}")
            low, high = 0.0, 1.0
        elif not 0 < high - low < math.inf:
            raise InputError(f"{span}, which cannot be scaled to penalties")
        elif scale == "ratio" or (scale == "auto" and maximise and low >= 0):
            if low < 0:
                raise InputError(f"--scale ratio needs values of 0 or more, but {span}")
            low = 0.0
        return cls(high, low, compression) if maximise else cls(low, high, compression)

    def penalties(self, values: Floats) -> Floats:
        return _compress((values - self.best) / (self.worst - self.best), self.compression)


def _compress(penalties: Floats, compression: float) -> Floats:
    if not 0 < compression <= 1:
        raise InputError(f"the compression must be above 0 and at most 1, not {compression:g}")
    return (0.5 + compression * (penalties - 0.5)).clip(0, 1).round(_DIGITS)


def _axes(grid: Sequence[int], ranges: Ranges) -> tuple[Floats, ...]:
    for name, (first, last) in ranges.items():
        if name not in AXIS_NAMES[: len(grid)]:
            raise InputError(f"a range is given for {name}, but the grid has no such axis")
        if first == last or not math.isfinite(last - first):
            raise InputError(f"the range of {name} needs two different, finite ends, not {first:g}:{last:g}")
    axes = []
    for name, size in zip(AXIS_NAMES, grid, strict=False):
        first, last = ranges.get(name, (0.0, 1.0))
        digits = _DIGITS - math.floor(math.log10(abs(last - first)))
        axes.append(np.array([round(point, digits) for point in np.linspace(first, last, size).tolist()]))
    return tuple(axes)


def _sample(formula: str, axes: Sequence[Floats]) -> Floats:
    meshes = np.meshgrid(*axes, indexing="ij", sparse=True)
    return evaluate(formula, dict(zip(AXIS_NAMES, meshes, strict=False))).ravel()
