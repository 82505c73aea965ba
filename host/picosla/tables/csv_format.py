"""Tables as CSV: one row for each action of each bank."""

import csv
import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from picosla.errors import InputError
from picosla.readers.plain_sheets import read_plain_sheet
from picosla.readers.sheets import Sheet, as_text, read_sheet
from picosla.tables.axis_labels import AxisLabel
from picosla.tables.table import AXIS_NAMES, FORMAT, MAX_ACTIONS, MAX_BANKS, Floats, Table, format_grid

Indices = NDArray[np.int64]

_FORMAT_COLUMN = "table_format"
_LABEL_COLUMNS = {name: f"{name}_axis" for name in AXIS_NAMES}
_OWN_COLUMNS = ("action", "bank", "penalty", *AXIS_NAMES, *_LABEL_COLUMNS.values(), _FORMAT_COLUMN)
_WRITTEN_HEADER = re.compile(rb"action(,bank)?(,x(,y(,z)?)?)?,penalty(?=[,\r\n])")
_LARGE_BYTES = 1 << 18


def read_csv(path: Path) -> Table:
    """Rows are placed by `action`, or else by rising x, y and z, or else in the order of the file."""
    sheet = _as_written(path) or read_sheet(path, expect=["penalty"], most_rows=_most_rows)
    penalties = sheet.numbers("penalty")
    for row in np.flatnonzero((penalties < 0) | (penalties > 1)).tolist():
        cell = sheet.text("penalty")[row]
        raise sheet.error(row, f"penalty {cell!r} is not from 0 to 1 (a percentage needs its % sign)")
    banks = sheet.whole_numbers("bank", below=MAX_BANKS) if "bank" in sheet else np.zeros(len(sheet), int)
    for bank in np.flatnonzero(np.bincount(banks) == 0):
        raise InputError(f"{path} has no rows for bank {bank}; banks count from 0, without gaps")
    names = [name for name in AXIS_NAMES if name in sheet]

    axes = None
    if "action" in sheet:
        actions = sheet.whole_numbers("action", below=MAX_ACTIONS)
        if actions.min() > 0:
            raise InputError(f"{path} has no row for action 0; actions count from 0")
        rows = _place(sheet, banks, actions, int(actions.max()) + 1, "action {}".format)
        axes = _axes_in_latch_order(sheet, names, rows) if names else None
    elif names:
        axes, actions = locate_on_grid(sheet, names, [sheet.numbers(name) for name in names])
        describe = point_describer(names, axes)
        rows = _place(sheet, banks, actions, math.prod(map(len, axes)), describe)
    else:
        rows = _rows_in_file_order(sheet, banks)
    labels = _labels(sheet, names)
    try:
        return Table(penalties[rows], axes=axes, name=path.stem, labels=labels)
    except InputError as cause:
        raise InputError(f"{path}: {cause}") from None


def write_csv(table: Table, path: Path, extra_columns: Mapping[str, ArrayLike]) -> None:
    columns: dict[str, ArrayLike] = {"action": np.arange(table.actions)}
    if table.banks > 1:
        columns["bank"] = np.arange(table.banks)[:, None]
    columns |= table.coordinates
    columns["penalty"] = table.penalties
    for name, values in extra_columns.items():
        if not name.isidentifier() or name.lower() in _OWN_COLUMNS:
            raise InputError(f"an extra column cannot be called {name!r}")
        array = np.asarray(values)
        if array.dtype.kind not in "iuf" or array.shape not in ((table.actions,), table.penalties.shape):
            raise InputError(f"the extra column {name!r} needs one number for each action")
        columns[name] = array
    # Labels go in the first row of columns of their own, where spreadsheets keep them and other programs ignore them.
    about = {}
    if table.is_labelled:
        about = {name: as_text(str(label)) for name, label in zip(_LABEL_COLUMNS.values(), table.labels, strict=False)}
        about[_FORMAT_COLUMN] = str(FORMAT)
    arrays = [np.broadcast_to(values, table.penalties.shape) for values in columns.values()]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*columns, *about])
        for bank in range(table.banks):
            notes = ([] if bank else [cell] for cell in about.values())
            writer.writerows(zip_longest(*(array[bank].tolist() for array in arrays), *notes))


def locate_on_grid(sheet: Sheet, names: Sequence[str], columns: Sequence[Floats]) -> tuple[tuple[Floats, ...], Indices]:
    """Returns each column's distinct values, rising, and each row's action on the grid that they form."""
    axes, indices = zip(*(np.unique(column, return_inverse=True) for column in columns), strict=True)
    grid = [len(axis) for axis in axes]
    if math.prod(grid) > MAX_ACTIONS:
        raise InputError(
            f"{sheet.path}: the values of {', '.join(names)} span a {format_grid(grid)} grid, "
            f"but a table has at most {MAX_ACTIONS:,} actions"
        )
    return axes, np.asarray(np.ravel_multi_index(indices, grid))


def point_describer(names: Sequence[str], axes: Sequence[Floats]) -> Callable[[int], str]:
    def describe(action: int) -> str:
        point = zip(names, axes, np.unravel_index(action, [len(axis) for axis in axes]), strict=True)
        return ", ".join(f"{name} = {axis[index]:.12g}" for name, axis, index in point)

    return describe


def _as_written(path: Path) -> Sheet | None:
    """A large table that is still as `write_csv` laid it out is read quickly, and at any size that a table can have."""
    with path.open("rb") as file:
        header = _WRITTEN_HEADER.match(file.readline(64))
    if not header or path.stat().st_size <= _LARGE_BYTES:
        return None
    sheet = read_plain_sheet(path, numeric=header[0].count(b",") + 1, most_rows=_most_rows)
    needed = ("bank", *AXIS_NAMES)  # a user may have added one after the penalty
    return sheet if sheet and all(len(sheet.text(name)) == len(sheet) for name in needed if name in sheet) else None


def _most_rows(header: Sheet) -> int:
    return MAX_ACTIONS * (MAX_BANKS if "bank" in header else 1)


def _labels(sheet: Sheet, names: Sequence[str]) -> tuple[AxisLabel, ...]:
    """From each axis's label column or, in format 1, from its own heading."""

    def only_cell(column: str) -> str:
        cells = set(sheet.text(column)) - {""} if column in sheet else set()
        if len(cells) > 1:
            raise InputError(f"{sheet.path}: the column {column} must hold one text, not {len(cells)} different ones")
        return cells.pop().removeprefix("'") if cells else ""

    version = only_cell(_FORMAT_COLUMN)
    if version and not re.fullmatch(rf"[1-{FORMAT}]([.,]0*)?", version):
        raise InputError(f"{sheet.path} is a table of format {version}; upgrade picosla")
    texts = {name: version and only_cell(_LABEL_COLUMNS[name]) for name in names}
    return tuple(AxisLabel.parse(text) if text else AxisLabel(name, sheet.unit(name)) for name, text in texts.items())


def _place(sheet: Sheet, banks: Indices, actions: Indices, count: int, name: Callable[[int], str]) -> Indices:
    """Returns the row of each (bank, action). A missing or repeated one is an error."""

    def describe(slot: int) -> str:
        return name(slot % count) + (f" in bank {slot // count}" if banks.any() else "")

    slots = banks * count + actions
    uses = np.bincount(slots, minlength=(banks.max() + 1) * count)
    for slot in np.flatnonzero(uses > 1).tolist():
        first, second = np.flatnonzero(slots == slot)[:2]
        raise sheet.error(second, f"duplicate: {describe(slot)} is also on line {sheet.lines[first]}")
    for slot in np.flatnonzero(uses == 0).tolist():
        raise InputError(f"{sheet.path}: the row for {describe(slot)} is missing")
    return np.argsort(slots).reshape(-1, count)


def _rows_in_file_order(sheet: Sheet, banks: Indices) -> Indices:
    sizes = np.bincount(banks)
    for bank in np.flatnonzero(sizes != sizes[0]):
        raise InputError(f"{sheet.path}: bank 0 has {sizes[0]} rows, but bank {bank} has {sizes[bank]}")
    return np.argsort(banks, kind="stable").reshape(len(sizes), -1)


def _axes_in_latch_order(sheet: Sheet, names: Sequence[str], rows: Indices) -> tuple[Floats, ...]:
    """The axes of a table whose actions are numbered, checked against every row."""
    columns = [sheet.numbers(name)[rows] for name in names]
    axes = tuple(np.array(list(dict.fromkeys(column[0].tolist()))) for column in columns)
    grid = [len(axis) for axis in axes]
    if math.prod(grid) != rows.shape[1]:
        raise InputError(
            f"{sheet.path}: the values of {', '.join(names)} span a {format_grid(grid)} grid, "
            f"but there are {rows.shape[1]} actions"
        )
    for name, column, mesh in zip(names, columns, np.meshgrid(*axes, indexing="ij"), strict=True):
        for bank, action in np.argwhere(column != mesh.ravel()):
            raise sheet.error(
                rows[bank, action],
                f"{name} of action {action} should be {mesh.flat[action]:.12g}: actions run through the "
                f"grid with {names[-1]} varying fastest, alike in every bank",
            )
    return axes
