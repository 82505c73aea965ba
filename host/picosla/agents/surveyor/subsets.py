"""A data set in a CSV: its columns as numbers for the selector, and chosen rows copied out as they were written."""

import csv
import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.agents.surveyor.algebra import Indices
from picosla.errors import InputError
from picosla.files import replacing
from picosla.readers.sheets import Sheet, as_text
from picosla.tables.table import Floats

_LOG = logging.getLogger(__name__)
_MOST_CATEGORIES = 64
_ROW_NAMES = ("", "id", "index", "row", "unnamed: 0")
_MISSING = frozenset(("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "?", "-"))  # among numbers


def read_patterns(sheet: Sheet, target: str, ignore: Sequence[str], task: str) -> tuple[Floats, NDArray[Any]]:
    """X and y. Text becomes a column for each value, whatever its case, and a missing number its column's median."""
    left_out, columns = {sheet.index(name) for name in (target, *ignore)}, []
    blanked = replace(sheet, columns=tuple(map(_blanked, sheet.columns)))
    for name in (name for place, name in enumerate(sheet.names) if place not in left_out):
        if name.casefold() in _ROW_NAMES:
            _LOG.info("The column %r names the rows, so it is not an input.", name)
        elif (values := _numbers(blanked, name, "mend it, or --ignore the column")) is not None:
            columns.append(np.where(np.isnan(values), np.nanmedian(values), values))
        else:
            kinds, places = np.unique(_folded(sheet.text(name)), return_inverse=True)
            if len(kinds) > min(_MOST_CATEGORIES, len(sheet) // 2):
                _LOG.info("The column %r holds %d different texts, so it is not an input.", name, len(kinds))
            else:
                columns.append(np.eye(len(kinds))[places])
    if not columns:
        raise InputError(f"{sheet.path} has no column of inputs besides {target!r}")
    y = _numbers(
        blanked, target, None if task == "classification" else "if it names a class, give --task classification"
    )
    if y is None and task == "regression":
        raise InputError(f"a regression needs numbers, and {target} holds text")
    for row in (row for row, cell in enumerate((sheet if y is None else blanked).text(target)) if not cell):
        raise sheet.error(row, f"{target} is missing")
    return np.column_stack(columns), _folded(sheet.text(target)) if y is None else y


def write_subset(sheet: Sheet, rows: Indices, path: Path) -> None:
    """The header and these rows, in the file's own order, separator and encoding. A formula gets an apostrophe."""
    with sheet.path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        lines = file.readlines()
    mark = "\ufeff" * lines[0].startswith("\ufeff")
    lines[0] = lines[0].removeprefix(mark)
    formulas = 0
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.write(mark)
        writer = csv.writer(file, delimiter=sheet.separator, lineterminator="\r\n" if "\r" in lines[0] else "\n")
        for line in (sheet.header_line, *(sheet.lines[row] for row in np.sort(rows))):
            rest = map(lines.__getitem__, range(line - 1, len(lines)))
            cells = next(csv.reader(rest, delimiter=sheet.separator, skipinitialspace=True))
            safe = list(map(as_text, cells))
            formulas += safe != cells
            writer.writerow(safe)
    if formulas:
        _LOG.warning(
            "In %d rows, text that a spreadsheet would run as a formula now starts with an apostrophe.", formulas
        )


def _blanked(cells: Sequence[str]) -> Sequence[str]:
    return cells if _MISSING.isdisjoint(cells) else ["" if cell in _MISSING else cell for cell in cells]


def _numbers(sheet: Sheet, name: str, remedy: str | None) -> Floats | None:
    """None for a column of text, or an empty one. Text among numbers is an error, if there is a `remedy` to offer."""
    try:
        values = sheet.numbers(name, allow_empty=True)
    except InputError as error:
        if remedy and sheet.is_numeric(name):  # asked only now, as it is slow
            raise InputError(f"{error}; {remedy}") from None
        return None
    return None if np.isnan(values).all() else values


def _folded(cells: Sequence[str]) -> NDArray[np.object_]:
    return np.array([unicodedata.normalize("NFKC", cell).casefold() for cell in cells], dtype=object)
