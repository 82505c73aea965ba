"""Measurements in a file, as the mean reading at each point of a grid."""

import keyword
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers.headers import name_and_unit
from picosla.readers.matrices import read_matrix
from picosla.readers.sheets import Sheet, read_sheet
from picosla.tables.axis_labels import AxisLabel
from picosla.tables.csv_format import locate_on_grid, point_describer
from picosla.tables.formula import Formula
from picosla.tables.steps import on_steps
from picosla.tables.table import AXIS_NAMES, Floats


@dataclass(frozen=True)
class Scan:
    means: Floats  # in latch order
    axes: tuple[Floats, ...]
    labels: tuple[AxisLabel, ...]
    notes: tuple[str, ...]


def read_scan(path: PathLike, value: str, axes: Sequence[str]) -> Scan:
    """`value` is a column, or else a formula of columns."""
    if not 1 <= len(axes) <= len(AXIS_NAMES):
        raise InputError(f"--axes names the 1 to 3 columns that hold the setting, not {len(axes)}")
    sheet = read_sheet(path, expect=axes, hoping=[value, *re.findall(r"[^\W\d]\w*", value)[:20]])
    named = [*axes, value] if value in sheet else axes
    if len(set(map(sheet.index, named))) < len(named):
        raise InputError("--value and --axes must all name different columns")
    readings = sheet.numbers(value) if value in sheet else _computed(sheet, value)
    return _on_grid(sheet, readings, axes, _labels(sheet, axes))


def read_matrix_scan(path: PathLike, names: Sequence[str] = ()) -> Scan:
    """`names` are those of the axis down the left edge and of that along the top, if the corner does not give them."""
    if len(names) not in (0, 2):
        raise InputError("with --matrix, --axes gives two names: of the left edge, and then of the top")
    sheet = read_matrix(path)
    *axes, value = sheet.names
    return _on_grid(sheet, sheet.numbers(value), axes, tuple(map(AxisLabel.parse, names)) or _labels(sheet, axes))


def _on_grid(sheet: Sheet, readings: Floats, names: Sequence[str], labels: tuple[AxisLabel, ...]) -> Scan:
    positions = [sheet.numbers(name) for name in names]
    steps = on_steps(positions)
    axes, actions = locate_on_grid(sheet, names, steps)
    counts = np.bincount(actions, minlength=math.prod(map(len, axes)))
    if (missing := np.flatnonzero(counts == 0)).size:
        raise InputError(
            f"{sheet.path}: {missing.size} of {counts.size} grid points are missing, the first at "
            f"{point_describer(names, axes)(missing[0])}; a table needs every setting measured"
        )
    notes = [
        f"Took the positions of {label.name} to be {len(axis)} steps; none was more than {moved:.3g} from its step."
        for label, axis, position, step in zip(labels, axes, positions, steps, strict=True)
        if (moved := np.abs(position - step).max())
    ]
    if counts.max() > 1:
        notes.append(f"Averaged the repeated measurements of {np.sum(counts > 1)} of {counts.size} settings.")
    # Averaging differences keeps equal readings exactly equal. Scaling would stretch any rounding error to 0–1.
    means = readings[0] + np.bincount(actions, weights=readings - readings[0]) / counts
    return Scan(means, axes, labels, tuple(notes))


def _computed(sheet: Sheet, text: str) -> Floats:
    headings: dict[str, list[str]] = {}
    for heading in filter(None, sheet.names):
        headings.setdefault(_variable(heading), []).append(heading)
    try:
        formula = Formula(text, headings)
        if not formula.used:
            raise InputError("it uses none of them")
    except InputError as cause:
        raise InputError(
            f"{sheet.path} has no column {text[:80]!r}; its columns are {', '.join(sheet.names)[:200]}. "
            f"Nor is that a formula of columns: {cause}"
        ) from None
    for name in formula.used:
        if len(headings[name]) > 1:
            raise InputError(f"{sheet.path}: {name} could mean {' or '.join(headings[name])}; rename one")
    readings = formula({name: sheet.numbers(headings[name][0]) for name in formula.used})
    for row in np.flatnonzero(~np.isfinite(readings)).tolist():
        raise sheet.error(row, f"{text} is {readings[row]}")
    return readings


def _variable(heading: str) -> str:
    """A column's name in a formula: "Load current (A)" is load_current."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name_and_unit(heading)[0]).lower()).strip("_")
    return name + "_" * keyword.iskeyword(name)


def _labels(sheet: Sheet, axes: Sequence[str]) -> tuple[AxisLabel, ...]:
    headings = [sheet.names[sheet.index(name)] for name in axes]
    labels = tuple(AxisLabel(name_and_unit(heading)[0], sheet.unit(heading)) for heading in headings)
    told_apart = len({label.name for label in labels}) == len(labels)
    return labels if told_apart else tuple(map(AxisLabel, headings))
