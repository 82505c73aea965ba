"""The one reader of named columns, as spreadsheets and instruments save them and people type them.

A file that has only one reasonable meaning is read. Any other raises an InputError that names the line and the cause.
"""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import dropwhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers.footers import find_footer
from picosla.readers.headers import find_header, key_of, name_and_unit, places_of, with_unit
from picosla.readers.numerals import decimal_marks, is_ambiguous, looks_numeric, read_number
from picosla.readers.rows import MAX_LINES, SPACES, Page, read_page, used_width

_LOG = logging.getLogger(__name__)
_PERCENT_UNIT = re.compile(r"(%|\(%\)|\[%\])$")
_PLAIN_COLUMN = re.compile(r"[0-9eE.+\n-]*")
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}$)|^[+-]?0\.", re.MULTILINE)  # one that cannot separate thousands
_UNIT_CELL = re.compile(r"(?i)(?!(nan?|n/a|inf|null|none)$)[(\[]?((?:[^\W\d]|[%°])[\w°/^.·-]{0,9}|-?)[)\]]?")


@dataclass(frozen=True)
class Sheet:
    """Named columns of text. A column is found whatever its letter case, and with or without its (unit)."""

    path: Path
    names: tuple[str, ...]
    columns: tuple[Sequence[str], ...]
    lines: Sequence[int]  # of each row in the file, counted from 1
    header_line: int = 1
    separator: str = ","

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return bool(places_of(self.names, name))

    def error(self, row: int, cause: str) -> InputError:
        """The error to raise about a row, counted from 0 below the header."""
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")

    def index(self, name: str) -> int:
        """Where a column is in `names`."""
        found = self._places.get(key_of(name)) or places_of(self.names, name)
        # LabVIEW repeats its X_Value beside each channel.
        if not found or any(self.columns[other] != self.columns[found[0]] for other in found[1:]):
            problem = "more than one column" if found else "no column"
            raise InputError(f"{self.path} has {problem} {name!r}; its columns are {', '.join(self.names)}")
        return found[0]

    def text(self, name: str) -> Sequence[str]:
        """A column's cells, without surrounding spaces; an empty cell is ''."""
        return self.columns[self.index(name)]

    def unit(self, name: str) -> str:
        """The unit of the column's `numbers`. Percentages have none, as they are read as fractions."""
        return name_and_unit(self.names[self.index(name)])[1].removesuffix("%")

    def is_numeric(self, name: str) -> bool:
        """Whether most filled cells look like numbers, so that one typo does not make a column text."""
        filled = Counter(filter(None, self.text(name)))
        return 2 * sum(count for cell, count in filled.items() if looks_numeric(cell)) > filled.total()

    def numbers(self, name: str, *, allow_empty: bool = False) -> NDArray[np.float64]:
        """A column of finite numbers; 25% is 0.25. With `allow_empty`, an empty cell is NaN."""
        cells = self.text(name)
        in_percent = bool(_PERCENT_UNIT.search(self.names[self.index(name)]))
        values = None if in_percent else self._plain_numbers(cells, allow_empty=allow_empty)
        if values is None:
            values = self._spelled_numbers(name, in_percent=in_percent, allow_empty=allow_empty)
        for row in np.flatnonzero(np.isinf(values)).tolist():
            raise self.error(row, f"{name} {cells[row]!r} is too large")
        return values

    def whole_numbers(self, name: str, *, below: int) -> NDArray[np.int64]:
        """A column of integers from 0 to `below` - 1."""
        values = self.numbers(name)
        for row in np.flatnonzero((values != np.floor(values)) | (values < 0) | (values >= below)).tolist():
            cell = self.text(name)[row]
            raise self.error(row, f"{name} {cell!r} is not a whole number from 0 to {below - 1}")
        return values.astype(np.int64)

    def _plain_numbers(self, cells: Sequence[str], *, allow_empty: bool) -> NDArray[np.float64] | None:
        """A fast path for a column of plain numbers. Returns None if a cell needs more care."""
        text = "\n".join(cells)
        if not _PLAIN_COLUMN.fullmatch(text):
            return None
        if "." in text and not _DECIMAL_POINT.search(text) and (self.separator != "," or self._has_commas):
            return None
        try:
            return np.array([cell or "nan" for cell in cells] if allow_empty else cells, dtype=np.float64)
        except ValueError:
            return None

    def _spelled_numbers(self, name: str, *, in_percent: bool, allow_empty: bool) -> NDArray[np.float64]:
        cells = self.text(name)
        some_percent = any(cell.endswith("%") for cell in cells)
        marks: set[str] = set()
        known = {"": np.nan} if allow_empty else {}
        for row, cell in enumerate(cells):
            if cell in known:
                continue
            if not cell:
                raise self.error(row, f"{name} is missing")
            if not marks and is_ambiguous(cell):  # finding them takes a pass over the column, or over the file
                marks = decimal_marks(cells) or self._marks_elsewhere(cells)
            percent = in_percent or cell.endswith("%")
            try:
                known[cell] = read_number(cell, marks, exponent=-2 if percent else 0)
            except ValueError as cause:
                raise self.error(row, f"{name} {cell!r} {cause}") from None
            if some_percent and not percent and known[cell]:
                raise self.error(row, f"{name} {cell!r} has no % sign, but others in its column have")
        return np.array([known[cell] for cell in cells], dtype=np.float64)

    def _marks_elsewhere(self, cells: Sequence[str]) -> set[str]:
        """The decimal marks of a column that does not show its own.

        Semicolons are the separator of places that write 1.450 for 1450. Such a column has numbers like 950 too, and
        then a point in another column, which may hold a date, settles nothing.
        """
        all_have_points = all("." in cell for cell in cells if cell.strip("0"))
        if self._decimal_marks:
            return self._decimal_marks - ({"."} if self.separator == ";" and not all_have_points else set())
        return {"."} if self.separator in (",", SPACES) or (self.separator != ";" and all_have_points) else set()

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """Column positions by name, so that a file with thousands of columns is not searched for each."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(key_of(name), []).append(place)
        return places

    @cached_property
    def _has_commas(self) -> bool:
        return any("," in "".join(column) for column in self.columns)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return {mark for column in self.columns for mark in decimal_marks(column)}


def read_sheet(
    path: PathLike,
    *,
    expect: Sequence[str] = (),
    hoping: Sequence[str] = (),
    most_rows: Callable[[Sheet], int] = lambda _: MAX_LINES,
) -> Sheet:
    """Read a workbook, or a file of columns separated by commas, semicolons, tabs, bars or spaces.

    The header is the row that holds every name in `expect`, and most of those in `hoping`. With none given, it is the
    first row as wide as the data. Rows above it, blank rows, comments, and columns with neither name nor content are
    left out. `most_rows` is given the header alone, and returns the limit of rows.
    """
    return read_page(path, partial(_parse, expect=expect, hoping=hoping, most_rows=most_rows))


def parse_sheet(path: Path, text: str, *, expect: Sequence[str] = ()) -> Sheet:
    """Like `read_sheet`, for text that has already been read or unpacked from `path`."""
    return _parse(Page(path, text), expect, (), lambda _: MAX_LINES)


def as_text(cell: str) -> str:
    """The cell for a CSV file, with an apostrophe in front if a spreadsheet would run it. A signed number is kept."""
    text = cell.strip()
    return f"'{cell}" if len(text) > 1 and text[0] in "=+-@＝＋－＠" and not looks_numeric(text) else cell


def _parse(page: Page, expect: Sequence[str], hoping: Sequence[str], most_rows: Callable[[Sheet], int]) -> Sheet:
    path = page.path
    header = find_header(page, expect, hoping)
    width, limit = len(header.names), most_rows(Sheet(path, tuple(header.names), (), ()))
    lines: list[int] = []
    cells: list[str] = []  # flat, since a list for each row would keep the garbage collector busy
    for line, row in dropwhile(lambda row: row[0] <= header.line, page.rows(header.separator)):
        if "#" in row[0] and header.is_comment(row):
            continue
        if len(row) != width:
            if not header.holds(row):
                hint = "; with decimal commas, separate by semicolons" if header.separator == "," else ""
                cause = f"{len(row)} cell{'s' * (len(row) > 1)}, but the header on line {header.line} has {width}"
                raise InputError(f"{path}, line {line}: {cause}{hint if len(row) > width else ''}")
            row = (row + [""] * width)[:width]
        if len(lines) == limit:
            raise InputError(f"{path} has more than the limit of {limit:,} rows")
        lines.append(line)
        cells += row
    if not lines:
        raise InputError(f"{path} has no rows below its header on line {header.line}")

    columns = [(name, cells[index::width]) for index, name in enumerate(header.names)]
    for _, column in columns[used_width(header.names) :]:
        for line, cell in zip(lines, column, strict=True):
            if cell:
                raise InputError(f"{path}, line {line}: {cell!r} is in a column that has no name")
    names, kept = zip(*((name, column) for name, column in columns if name or any(column)), strict=True)
    return _without_footer(_with_units_row(Sheet(path, names, kept, lines, header.line, header.separator)))


def _with_units_row(sheet: Sheet) -> Sheet:
    """A first row that holds nothing but units, above several columns of numbers, joins the header."""
    matches = [_UNIT_CELL.fullmatch(column[0]) for column in sheet.columns]
    units = [match[2].strip("-") for match in matches if match]
    if len(sheet) < 2 or len(units) < len(matches):
        return sheet
    numeric = [looks_numeric(column[1]) for column in sheet.columns]
    above_text = any(unit and not below for unit, below in zip(units, numeric, strict=True))
    if sum(numeric) < 2 or not any(units) or above_text:
        return sheet
    _LOG.info("Took line %d of %s for a row of units.", sheet.lines[0], sheet.path)
    names = tuple(map(with_unit, sheet.names, units))
    return replace(sheet, names=names, columns=tuple(column[1:] for column in sheet.columns), lines=sheet.lines[1:])


def _without_footer(sheet: Sheet) -> Sheet:
    if not (footer := find_footer(sheet.columns)):
        return sheet
    end = footer.row
    if not footer.certain:
        what = repr(footer.label) if footer.label else "this row, with no name and a sum or mean,"
        raise sheet.error(end, f"{what} looks like a footer; delete the row or, if it is data, rename it")
    _LOG.info("Left out the footer %r, from line %d of %s.", footer.label, sheet.lines[end], sheet.path)
    return replace(sheet, columns=tuple(cells[:end] for cells in sheet.columns), lines=sheet.lines[:end])
