"""The one reader of named columns, as spreadsheets and instruments save them and people type them.

A file that has only one reasonable meaning is read. Any other raises an InputError that names the line and the cause.
"""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import dropwhile, islice, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers.numerals import decimal_marks, looks_numeric, read_number
from picosla.readers.rows import (
    MAX_LINES,
    SPACES,
    NoHeaderError,
    Page,
    Row,
    is_statistic,
    is_summary,
    read_page,
    used_width,
)

_LOG = logging.getLogger(__name__)
_UNIT = re.compile(r" ?(\([^()]*\)|\[[^\[\]]*\]|%)$")
_PERCENT_UNIT = re.compile(r"(%|\(%\)|\[%\])$")
_PLAIN_COLUMN = re.compile(r"[0-9eE.+\n-]*")
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}$)|^[+-]?0\.", re.MULTILINE)  # one that cannot separate thousands
_COMMENT = re.compile(r"#+(\s|$)")  # but not #3 or #N/A
_WORD = re.compile(r"[^\s,;]+(?: [(\[][^()\[\]]{0,20}[)\]])?")
_UNIT_CELL = re.compile(r"(?i)(?!(nan?|n/a|inf|null|none)$)[(\[]?((?:[^\W\d]|[%°])[\w°/^.·-]{0,9}|-?)[)\]]?")
_ROWS_COMPARED = 9  # below a row that may be the header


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
        return bool(_matches(self.names, name))

    def error(self, row: int, cause: str) -> InputError:
        """The error to raise about a row, counted from 0 below the header."""
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")

    def index(self, name: str) -> int:
        """Where a column is in `names`."""
        found = self._places.get(_key(name)) or _matches(self.names, name)
        if len(found) != 1:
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
        filled = [cell for cell in self.text(name) if cell]
        return 2 * sum(map(looks_numeric, filled)) > len(filled)

    def numbers(self, name: str, *, allow_empty: bool = False) -> NDArray[np.float64]:
        """A column of finite numbers; 25% is 0.25. With `allow_empty`, an empty cell is NaN."""
        cells = self.text(name)
        in_percent = bool(_PERCENT_UNIT.search(self.names[self.index(name)]))
        values = None if in_percent else self._plain_numbers(cells)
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

    def _plain_numbers(self, cells: Sequence[str]) -> NDArray[np.float64] | None:
        """A fast path for a column of plain numbers. Returns None if a cell needs more care."""
        text = "\n".join(cells)
        if not _PLAIN_COLUMN.fullmatch(text):
            return None
        if "." in text and not _DECIMAL_POINT.search(text) and (self.separator != "," or self._has_commas):
            return None
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            return None

    def _spelled_numbers(self, name: str, *, in_percent: bool, allow_empty: bool) -> NDArray[np.float64]:
        cells = self.text(name)
        some_percent = any(cell.endswith("%") for cell in cells)
        marks = decimal_marks(cells) or self._decimal_marks or self._likely_marks(cells)
        known = {"": np.nan} if allow_empty else {}
        for row, cell in enumerate(cells):
            if cell in known:
                continue
            if not cell:
                raise self.error(row, f"{name} is missing")
            percent = in_percent or cell.endswith("%")
            try:
                known[cell] = read_number(cell, marks, exponent=-2 if percent else 0)
            except ValueError as cause:
                raise self.error(row, f"{name} {cell!r} {cause}") from None
            if some_percent and not percent and known[cell]:
                raise self.error(row, f"{name} {cell!r} has no % sign, but others in its column have")
        return np.array([known[cell] for cell in cells], dtype=np.float64)

    def _likely_marks(self, cells: Sequence[str]) -> set[str]:
        """For a file in which no number shows its decimal mark.

        Semicolons are the separator of places that write 1.450 for 1450. With tabs, that column would have 950 too.
        """
        all_have_points = all("." in cell for cell in cells if cell)
        return {"."} if self.separator in (",", SPACES) or (self.separator != ";" and all_have_points) else set()

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """Column positions by name, so that a file with thousands of columns is not searched for each."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(_key(name), []).append(place)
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


def name_and_unit(heading: str) -> tuple[str, str]:
    """Split a heading such as "L (µH)". The unit is '' if there is none."""
    unit = _UNIT.search(heading)
    return (heading[: unit.start()].rstrip(), unit[1].strip("()[] ")) if unit and unit.start() else (heading, "")


def as_text(cell: str) -> str:
    """The cell for a CSV file, with an apostrophe in front if a spreadsheet would run it. A signed number is kept."""
    text = cell.strip()
    return f"'{cell}" if len(text) > 1 and text[0] in "=+-@＝＋－＠" and not looks_numeric(text) else cell


@dataclass(frozen=True)
class _Header:
    """A row that is, or may be, the header."""

    separator: str
    line: int
    names: list[str]
    commented: bool = False  # it is behind a #
    fits: bool = False  # the rows below are as wide

    @classmethod
    def at(cls, separator: str, rows: Sequence[Row], index: int) -> "_Header":
        line, names = rows[index]
        below = [row for _, row in rows[index + 1 : index + 2]]
        data = list(islice((row for _, row in rows[index + 1 :] if not _COMMENT.match(row[0])), _ROWS_COMPARED))
        # A lone # heads a column of row numbers, if the rows have a cell for it.
        numbers_rows = names[0] == "#" and data and len(data[0]) >= len(names)
        commented = names[0].startswith("#") and not (numbers_rows or names[0].startswith("# of "))
        if commented and any(bare := _uncommented(names)):
            names = bare
            # numpy writes the header as it is given, whatever separates the rows.
            if data and len(names) != len(data[0]) == len(words := _WORD.findall(" ".join(names))):
                names = words
            # QCoDeS has a second header, of labels with units.
            if below and _COMMENT.match(below[0][0]) and len(labels := _uncommented(below[0])) == len(names):
                names = list(map(_with_unit, names, (name_and_unit(label)[1] for label in labels)))
        header = cls(separator, line, names, commented)
        return replace(header, fits=2 * sum(map(header.holds, data)) > len(data))

    def holds(self, row: Sequence[str]) -> bool:
        """A short row is not padded, as nothing says which cell it lacks. But LabVIEW omits an empty Comment."""
        return self._least_width <= len(row) and not any(row[len(self.names) :])

    def is_comment(self, row: Sequence[str]) -> bool:
        return bool(_COMMENT.match(row[0])) and (self.commented or len(row) == 1 or not self.holds(row))

    @cached_property
    def _least_width(self) -> int:
        width = used_width(self.names)
        return width - (width > 1 and _key(self.names[width - 1]) == "comment")


def _uncommented(row: Sequence[str]) -> list[str]:
    first = row[0].lstrip("#").strip().strip('"')
    return [first, *row[1:]] if first or len(row) == 1 else list(row[1:])


def _with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit and not name_and_unit(name)[1] else name


def _parse(page: Page, expect: Sequence[str], hoping: Sequence[str], most_rows: Callable[[Sheet], int]) -> Sheet:
    path = page.path
    header = _named_header(page, expect, hoping) if expect else _any_header(page)
    width, limit = len(header.names), most_rows(Sheet(path, tuple(header.names), (), ()))
    lines: list[int] = []
    cells: list[str] = []  # flat, since a list for each row would keep the garbage collector busy
    for line, row in dropwhile(lambda row: row[0] <= header.line, page.rows(header.separator)):
        if "#" in row[0] and header.is_comment(row):
            continue
        if len(row) != width:
            if not header.holds(row):
                hint = "; with decimal commas, separate by semicolons" if header.separator == "," else ""
                cause = f"{len(row)} cells, but the header on line {header.line} has {width}"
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
    if (
        sum(numeric) < 2
        or not any(units)
        or any(unit and not below for unit, below in zip(units, numeric, strict=True))
    ):
        return sheet
    _LOG.info("Took line %d of %s for a row of units.", sheet.lines[0], sheet.path)
    names = tuple(map(_with_unit, sheet.names, units))
    return replace(sheet, names=names, columns=tuple(column[1:] for column in sheet.columns), lines=sheet.lines[1:])


def _without_footer(sheet: Sheet) -> Sheet:
    """Last rows such as Total are left out if the word stands below numbers. Below other words it may be data."""
    first = next((column for column in sheet.columns if column[-1]), sheet.columns[0])
    footer = list(takewhile(is_statistic, reversed(first)))
    end = len(sheet) - len(footer)
    if not end or not any(map(is_summary, footer)):
        return sheet
    above = set(first[:end]) - {""}
    if all(map(looks_numeric, above)):
        _LOG.info("Left out the footer %r, from line %d of %s.", first[end], sheet.lines[end], sheet.path)
        return replace(sheet, columns=tuple(column[:end] for column in sheet.columns), lines=sheet.lines[:end])
    if set(map(_key, above)).isdisjoint(map(_key, footer)):
        raise sheet.error(end, f"{first[end]!r} looks like a footer; delete the row or, if it is data, rename it")
    return sheet


def _named_header(page: Page, expect: Sequence[str], hoping: Sequence[str]) -> _Header:
    first, *others = list(page.separators)  # the first also stands for a single column
    tops = {separator: page.top_rows(separator) for separator in [first, *filter(page.text.__contains__, others)]}
    spaced = tops.pop(SPACES, [])
    headers = [_Header.at(separator, rows, at) for separator, rows in tops.items() for at in range(len(rows))]
    headers += _aligned_headers(page, spaced)
    if not headers:
        raise InputError(f"{page.path} is empty")

    def merit(header: _Header) -> tuple[int, ...]:
        keys = {key for name in map(_key, header.names) for key in (name, _UNIT.sub("", name))}
        found, width = sum(_key(name) in keys for name in expect), sum(map(bool, header.names))
        if not found:
            return 0, header.fits and width > 1 and header.separator != SPACES, -header.line
        hoped = sum(_key(name) in keys for name in hoping)
        return found, hoped, header.fits and width > 1, header.separator != SPACES, width, -header.line

    header = max(headers, key=merit)
    if missing := [name for name in expect if not _matches(header.names, name)]:
        raise NoHeaderError(
            f"{page.path} has no column {missing[0]!r}: line {header.line} reads {', '.join(header.names)[:200]!r}. "
            "It needs a header row, with commas, semicolons, tabs or spaces between the names, and one for each column"
        )
    return header


def _aligned_headers(page: Page, rows: Sequence[Row]) -> Iterator[_Header]:
    """Any prose splits at its spaces, so they separate only where nothing else does, above rows that hold numbers."""
    texts = enumerate(page.lines(), 1)
    for at, (line, words) in enumerate(rows):
        below = next((row for _, row in rows[at + 1 :] if not _COMMENT.match(row[0])), [])
        if not any(map(looks_numeric, below)):
            continue
        text = next(text for number, text in texts if number == line)
        for names in (words, re.split(r"\s{2,}|\t", text.strip())):  # wider gaps tell apart names that hold spaces
            header = _Header.at(SPACES, [(line, names), *rows[at + 1 :]], 0)
            bare = "".join(name_and_unit(name)[0] for name in header.names)
            if header.fits and len(header.names) > 1 and not re.search("[,;|]", bare):
                yield header


def _any_header(page: Page) -> _Header:
    for separator in page.separators.replace(SPACES, ""):
        rows = page.top_rows(separator)
        if 2 * sum(len(row) > 1 for _, row in rows) > len(rows):
            break
    if not rows:
        raise InputError(f"{page.path} is empty")
    widths = Counter(used_width(row) for _, row in reversed(rows))
    at = next(at for at, (_, row) in enumerate(rows) if used_width(row) >= widths.most_common(1)[0][0])
    header = _Header.at(separator, rows, at)
    if all(looks_numeric(cell) for cell in header.names if cell):
        raise NoHeaderError(f"{page.path}, line {header.line}: numbers where a header row should name every column")
    return header


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name.lstrip("#") or name).replace("_", " ").casefold().split())


def _matches(names: Sequence[str], wanted: str) -> list[int]:
    keys, key = [_key(name) for name in names], _key(wanted)
    exact = [index for index, name in enumerate(keys) if name == key]
    return exact or [index for index, name in enumerate(keys) if _UNIT.sub("", name) == key]
