"""The one reader of delimited text, as spreadsheets save it and people type it.

A file that has only one reasonable meaning is read. Any other raises an InputError that names the line and the cause.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.files import PathLike, check_input

MAX_BYTES = 128 * 2**20
HEADER_SEARCH_ROWS = 200

# The comma is last because it is also a decimal mark.
_SEPARATORS = "\t;|,"
_UNIT = re.compile(r" ?(\([^()]*\)|\[[^\[\]]*\]|%)$")
_PERCENT_UNIT = re.compile(r"(%|\(%\)|\[%\])$")
_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+))(?:[eE]([+-]?\d{1,4}))?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
# 1,234 and 1.234 are ambiguous: the mark may separate thousands or decimals.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_ACCOUNTANTS_MINUS = re.compile(r"^(?:\(([\d.,' ]+)\)|([\d.,' ]+)-)$", re.ASCII)
_PLAIN_COLUMN = re.compile(r"[0-9eE.+-]*")
_TYPOGRAPHY = str.maketrans({"−": "-", "’": "'", "\u00a0": " ", "\u202f": " "})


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
        filled = [_bare(cell) for cell in self.text(name) if cell]
        return 2 * sum(map(_looks_numeric, filled)) > len(filled)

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
        if not _PLAIN_COLUMN.fullmatch("".join(cells)) or self._has_commas:
            return None
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            return None

    def _spelled_numbers(self, name: str, *, in_percent: bool, allow_empty: bool) -> NDArray[np.float64]:
        cells = self.text(name)
        some_percent = any(cell.endswith("%") for cell in cells)
        marks = _decimal_marks(cells) or self._decimal_marks
        known = {"": np.nan} if allow_empty else {}
        for row, cell in enumerate(cells):
            if cell in known:
                continue
            if not cell:
                raise self.error(row, f"{name} is missing")
            percent = in_percent or cell.endswith("%")
            try:
                known[cell] = _number(_bare(cell), marks, exponent=-2 if percent else 0)
            except ValueError as cause:
                raise self.error(row, f"{name} {cell!r} {cause}") from None
            if some_percent and not percent and known[cell]:
                raise self.error(row, f"{name} {cell!r} has no % sign, but others in its column have")
        return np.array([known[cell] for cell in cells], dtype=np.float64)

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
        return {mark for column in self.columns for mark in _decimal_marks(column)}


def read_sheet(path: PathLike, *, expect: Sequence[str] = ()) -> Sheet:
    """Read a file of columns separated by commas, semicolons, tabs or bars.

    The header is the row that holds every name in `expect` or, with none given, the first row as wide as
    the data. Rows above it, blank rows, and columns with neither name nor content are left out.
    """
    path = check_input(path, most_bytes=MAX_BYTES, too_large=f"the limit of {MAX_BYTES >> 20} MiB")
    return parse_sheet(path, path.read_text(encoding="utf-8-sig", errors="backslashreplace"), expect=expect)


def parse_sheet(path: Path, text: str, *, expect: Sequence[str] = ()) -> Sheet:
    """Like `read_sheet`, for text that has already been read or unpacked from `path`."""
    text += "\n"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8")
    separator, header_line, header = _named_header(path, text, expect) if expect else _any_header(path, text)

    width = len(header)
    lines: list[int] = []
    cells: list[str] = []  # flat, since a list for each row would keep the garbage collector busy
    for line, row in _rows(path, text, separator, strict=True):
        if line <= header_line:
            continue
        if len(row) != width:
            # A short row is not padded: nothing says which of its cells was left out.
            if len(row) < _used_width(header) or any(row[width:]):
                hint = "; with decimal commas, separate by semicolons" if separator == "," else ""
                cause = f"{len(row)} cells, but the header on line {header_line} has {width}"
                raise InputError(f"{path}, line {line}: {cause}{hint if len(row) > width else ''}")
            row = (row + [""] * width)[:width]
        lines.append(line)
        cells += row
    if not lines:
        raise InputError(f"{path} has no rows below its header on line {header_line}")

    columns = [(name, cells[index::width]) for index, name in enumerate(header)]
    for _, column in columns[_used_width(header) :]:
        for line, cell in zip(lines, column, strict=True):
            if cell:
                raise InputError(f"{path}, line {line}: {cell!r} is in a column that has no name")
    names, kept = zip(*((name, column) for name, column in columns if name or any(column)), strict=True)
    return Sheet(path, names, kept, lines, header_line, separator)


def name_and_unit(heading: str) -> tuple[str, str]:
    """Split a heading such as "L (µH)". The unit is '' if there is none."""
    unit = _UNIT.search(heading)
    return (heading[: unit.start()], unit[1].strip("()[] ")) if unit and unit.start() else (heading, "")


def as_text(cell: str) -> str:
    """The cell for a CSV file, with an apostrophe in front if a spreadsheet would run it. A signed number is kept."""
    text = cell.strip()
    return f"'{cell}" if len(text) > 1 and text[0] in "=+-@＝＋－＠" and not _looks_numeric(_bare(text)) else cell


def _rows(path: Path, text: str, separator: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line, last_line = 1, text.count("\n")
    try:
        for raw in reader:
            row = [cell.strip() for cell in raw]
            # An unclosed quote swallows the rest of the file, line end and all.
            if strict and raw and raw[-1].endswith("\n") and reader.line_num == last_line:
                raise csv.Error("a quotation mark is never closed")
            if any(row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as cause:
        if strict:  # while the separator is still a guess, an error only rules that guess out
            raise InputError(f"{path}, line {line}: {cause}") from None


def _top_rows(path: Path, text: str, separator: str) -> list[tuple[int, list[str]]]:
    return list(islice(_rows(path, text[: 2**22], separator), HEADER_SEARCH_ROWS))


def _named_header(path: Path, text: str, expect: Sequence[str]) -> tuple[str, int, list[str]]:
    rows = [(sep, line, row) for sep in _SEPARATORS for line, row in _top_rows(path, text, sep)]
    if not rows:
        raise InputError(f"{path} is empty")

    def merit(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int]:
        _, line, row = candidate
        found = sum(bool(_matches(row, name)) for name in expect)
        return found, sum(map(bool, row)) if found else 0, -line

    separator, line, header = max(rows, key=merit)
    missing = [name for name in expect if not _matches(header, name)]
    if missing:
        raise InputError(
            f"{path} has no column {missing[0]!r}: line {line} reads {', '.join(header)[:200]!r}. It needs a "
            "header row, with commas, semicolons or tabs between the names"
        )
    return separator, line, header


def _any_header(path: Path, text: str) -> tuple[str, int, list[str]]:
    for separator in _SEPARATORS:
        rows = _top_rows(path, text, separator)
        if not rows:
            raise InputError(f"{path} is empty")
        if 2 * sum(len(row) > 1 for _, row in rows) > len(rows):
            break
    widths = Counter(_used_width(row) for _, row in reversed(rows))
    line, header = next((line, row) for line, row in rows if _used_width(row) >= widths.most_common(1)[0][0])
    if all(_looks_numeric(_bare(cell)) for cell in header if cell):
        raise InputError(f"{path}, line {line}: numbers where a header row should name every column")
    return separator, line, header


def _used_width(row: Sequence[str]) -> int:
    return max(index for index, cell in enumerate(row) if cell) + 1


def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _matches(names: Sequence[str], wanted: str) -> list[int]:
    keys, key = [_key(name) for name in names], _key(wanted)
    exact = [index for index, name in enumerate(keys) if name == key]
    return exact or [index for index, name in enumerate(keys) if _UNIT.sub("", name) == key]


def _bare(cell: str) -> str:
    text = (cell if cell.isascii() else cell.translate(_TYPOGRAPHY)).removesuffix("%").rstrip()
    return _ACCOUNTANTS_MINUS.sub(r"-\1\2", text) if text.endswith((")", "-")) else text


def _looks_numeric(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or _GROUPED.fullmatch(text))


def _decimal_marks(cells: Sequence[str]) -> set[str]:
    """The marks that these cells use, beyond doubt, for decimals."""
    texts = [text for text in map(_bare, set(cells)) if not _AMBIGUOUS.fullmatch(text)]
    return {mark for mark in ".," if any(mark in text and _NUMBER.fullmatch(text) for text in texts)}


def _number(text: str, marks: set[str], *, exponent: int) -> float:
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        if (marks or {"."}) != {ambiguous[1]}:
            whole, decimal = text.replace(ambiguous[1], ""), text.replace(",", ".")
            raise ValueError(f"is ambiguous: write {whole} or {decimal}0")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    number = _NUMBER.fullmatch(text)
    if not number:
        raise ValueError("is not a number")
    # Shifting the exponent, not dividing, makes 2.9% exactly the same float as 0.029.
    return float(f"{number[1].replace(',', '.')}e{int(number[2] or 0) + exponent}")
