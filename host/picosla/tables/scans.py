"""Measurements in a file, as the mean reading at each point of a grid."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers.headers import name_and_unit, variable_of
from picosla.readers.matrices import read_matrix
from picosla.readers.sheets import Sheet, read_sheet
from picosla.tables.axis_labels import AxisLabel
from picosla.tables.csv_format import locate_on_grid, point_describer
from picosla.tables.formula import Formula
from picosla.tables.steps import on_steps
from picosla.tables.table import AXIS_NAMES, Floats

_SCPI_MARKS = (9.9e37, 9.91e37)  # infinity, and not a number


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
    return _on_grid(sheet, _readings(sheet, value), axes, _labels(sheet, axes))


def read_matrix_scan(path: PathLike, value: str | None, names: Sequence[str]) -> Scan:
    """`value` is a formula of `reading`, if any. `names` replace those of the left edge's axis and of the top's."""
    if len(names) not in (0, 2):
        raise InputError("with --matrix, --axes gives two names: of the left edge, and then of the top")
    sheet = read_matrix(path)
    *axes, reading = sheet.names
    return _on_grid(
        sheet, _readings(sheet, value or reading), axes, tuple(map(AxisLabel.parse, names)) or _labels(sheet, axes)
    )


def _on_grid(sheet: Sheet, readings: Floats, names: Sequence[str], labels: tuple[AxisLabel, ...]) -> Scan:
    positions = [sheet.numbers(name) for name in names]
    steps = on_steps(positions)
    if (points := math.prod(len(np.unique(column)) for column in steps)) > 4 * len(sheet):
        raise InputError(
            f"{sheet.path}: the positions in {', '.join(names)} span {points:,} grid points, and only {len(sheet):,} "
            "were measured. If they were read back, they scatter too far to tell the steps; give those that were set"
        )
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


def _readings(sheet: Sheet, text: str) -> Floats:
    if text in sheet:
        return _measured(sheet, text)
    headings: dict[str, list[str]] = {}
    for heading in filter(None, sheet.names):
        headings.setdefault(variable_of(heading), []).append(heading)
    try:
        # A heading may be typed in full, with its spaces and unit.
        typed = "|".join(map(re.escape, sorted(filter(None, sheet.names), key=len, reverse=True)))
        formula = Formula(
            re.sub(rf"(?i)(?<![\w.])(?=[^\W\d])({typed})(?!\w)", lambda m: variable_of(m[0]), text), headings
        )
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
    readings = formula({name: _measured(sheet, headings[name][0]) for name in formula.used})
    for row in np.flatnonzero(~np.isfinite(readings)).tolist():
        raise sheet.error(row, f"{text} is {readings[row]}")
    return readings


def _measured(sheet: Sheet, name: str) -> Floats:
    values = sheet.numbers(name)
    for row in np.flatnonzero(np.isin(np.abs(values), _SCPI_MARKS)).tolist():
        raise sheet.error(
            row, f"{name} {sheet.text(name)[row]!r} is an instrument's mark for an overload or no reading"
        )
    return values


def _labels(sheet: Sheet, axes: Sequence[str]) -> tuple[AxisLabel, ...]:
    headings = [sheet.names[sheet.index(name)] for name in axes]
    labels = tuple(AxisLabel(name_and_unit(heading)[0], sheet.unit(heading)) for heading in headings)
    told_apart = len({label.name for label in labels}) == len(labels)
    return labels if told_apart else tuple(map(AxisLabel, headings))
