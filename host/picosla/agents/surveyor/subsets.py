"""A data set in a CSV: its columns as numbers for the selector, and chosen rows copied out as they were written."""

import codecs
import csv
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.agents.columns import as_labels, categories, encoded, input_columns, read_column, read_texts
from picosla.agents.surveyor.algebra import Indices
from picosla.errors import InputError
from picosla.files import replacing
from picosla.readers.rows import is_workbook
from picosla.readers.sheets import Sheet, as_text
from picosla.tables.table import Floats

_LOG = logging.getLogger(__name__)


def read_patterns(sheet: Sheet, target: str, ignore: Sequence[str], task: str) -> tuple[Floats, NDArray[Any]]:
    """X and y. Text becomes an input for each value, and a missing number its column's median.

    A row with no label has NaN in y, or None if the labels are text.
    """
    columns = [encoded(column, categories(column)) for column in input_columns(sheet, [target, *ignore]).values()]
    if not columns:
        raise InputError(f"{sheet.path} has no column of inputs besides {target!r}")
    X = np.hstack(columns)
    try:
        y = read_column(sheet, target, remedy="if it names a class, give --task classification")
    except InputError:
        if task != "classification":
            raise
        y = read_texts(sheet, target)
    if y.dtype == object and task == "regression":
        raise InputError(f"a regression needs numbers, and {target} holds text")
    return np.where(np.isnan(X), np.nanmedian(X, axis=0), X), as_labels(y)


def write_subset(sheet: Sheet, rows: Indices, path: Path) -> None:
    """The header and these rows, in the file's own order, separator and line ends. A formula gets an apostrophe."""
    with sheet.path.open("rb") as source:
        first = b"" if is_workbook(sheet.path) else source.readline()
    encoding = "utf-8-sig" if first.startswith(codecs.BOM_UTF8) else "utf-8"
    formulas = 0
    with replacing(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=sheet.separator, lineterminator="\r\n" if b"\r" in first else "\n")
        for cells in (sheet.names, *(tuple(column[row] for column in sheet.columns) for row in np.sort(rows))):
            safe = tuple(map(as_text, cells))
            formulas += safe != cells
            writer.writerow(safe)
    if formulas:
        _LOG.warning(
            "In %d rows, text that a spreadsheet would run as a formula now starts with an apostrophe.", formulas
        )
