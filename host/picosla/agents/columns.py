"""A data set's columns as numbers or text. `rules`, `select` and `advise` all read missing values by this one rule."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.readers.sheets import Sheet
from picosla.tables.table import Floats

GAPS = frozenset(["", "?", "-", "na", "n/a", "#n/a", "nan", "null"])  # each is a missing number, in any letter case
ROW_NAMES = ("", "id", "index", "row", "unnamed: 0")

_LOG = logging.getLogger(__name__)
_MOST_CATEGORIES = 64


def read_column(sheet: Sheet, name: str, *, gaps: Collection[str] = GAPS, remedy: str = "") -> NDArray[Any]:
    """Floats with NaN for a gap if most cells are numbers, and otherwise `read_texts`. `remedy` ends an error."""
    with suppress(InputError):  # most columns have no word for a gap, and are read more quickly so
        return sheet.numbers(name, allow_empty=True)
    cells, columns = sheet.text(name), list(sheet.columns)
    if blanks := {cell for cell in set(cells) if cell and cell.lower() in gaps}:
        columns[sheet.index(name)] = ["" if cell in blanks else cell for cell in cells]
    blanked = replace(sheet, columns=tuple(columns)) if blanks else sheet
    try:
        return blanked.numbers(name, allow_empty=True)
    except InputError as error:
        if blanked.is_numeric(name):  # asked only now, as it is slow
            raise InputError(f"{error}{remedy and '; '}{remedy}") from None
    return read_texts(sheet, name)


def read_texts(sheet: Sheet, name: str) -> NDArray[np.object_]:
    """None for an empty cell. Texts that differ only in letter case or Unicode form get their commonest spelling."""
    spellings = Counter(sheet.text(name))
    commonest = {folded(text): text or None for text, _ in reversed(spellings.most_common())}
    same = {text: commonest[folded(text)] for text in spellings}
    return np.array([same[text] for text in sheet.text(name)], object)


def as_labels(column: NDArray[Any]) -> NDArray[Any]:
    """In a column to be predicted, ? is a missing label even among text. NA and - may be the names of classes."""
    return np.where(column == "?", np.array(None), column) if column.dtype == object else column


def is_missing(column: NDArray[Any]) -> NDArray[np.bool_]:
    return np.equal(column, np.array(None)) if column.dtype == object else np.isnan(column)


def folded(text: str | None) -> str:
    return unicodedata.normalize("NFKC", text or "").casefold()


def input_columns(sheet: Sheet, left_out: Collection[str]) -> dict[str, NDArray[Any]]:
    """The other columns, without those that are empty, that name the rows, or whose text hardly repeats."""
    skipped, columns = {sheet.index(name) for name in left_out}, {}
    for name in (name for place, name in enumerate(sheet.names) if place not in skipped):
        if name.casefold() in ROW_NAMES:
            _LOG.info("The column %r names the rows, so it is not an input.", name)
            continue
        column = read_column(sheet, name, remedy="mend it, or --ignore the column")
        if column.dtype == object and (kinds := len(set(column))) > min(_MOST_CATEGORIES, len(sheet) // 2):
            _LOG.info("The column %r holds %d different texts, so it is not an input.", name, kinds)
        elif column.dtype == object or not np.isnan(column).all():
            columns[name] = column
    return columns


def categories(column: NDArray[Any]) -> list[str]:
    return sorted(set(map(folded, set(column)))) if column.dtype == object else []


def encoded(column: NDArray[Any], kinds: Sequence[str]) -> Floats:
    """(rows, inputs): numbers as they are, or else a flag for each of these `categories`."""
    if not kinds:
        return column[:, None]
    flags = {cell: [folded(cell) == kind for kind in kinds] for cell in set(column)}
    return np.array([flags[cell] for cell in column], float)
