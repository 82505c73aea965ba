"""From a file of text or a workbook to rows of cells. `sheets.py` and `matrices.py` find the data among them."""

import csv
import logging
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

from picosla.errors import InputError
from picosla.files import PathLike, check_input

MAX_BYTES = 128 * 2**20
MAX_LINES = 8_400_000  # the largest table has 8,388,608 rows
HEADER_SEARCH_ROWS = 200

SPACES = " "  # as a separator, any run of spaces and tabs
SEPARATORS = "\t;|," + SPACES  # the comma and the space are last because numbers may hold them

Row = tuple[int, list[str]]  # the line on which it starts, counted from 1, and its cells
T = TypeVar("T")

_LOG = logging.getLogger(__name__)
_WORD = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^\d()\[\]][^()\[\]]{0,20}[)\]])?)')  # a (unit) stays with its name


class NoHeaderError(InputError):
    """The data that was asked for does not begin anywhere on a page."""


@dataclass(frozen=True)
class Page:
    """The text of a file, or of one sheet of a workbook."""

    path: Path
    text: str
    separators: str = SEPARATORS  # those that it may have

    def __post_init__(self) -> None:
        if "\0" in self.text:
            raise not_utf8(self.path)
        if self.text.count("\n") > MAX_LINES:
            raise InputError(f"{self.path} has more than the limit of {MAX_LINES:,} rows")
        object.__setattr__(self, "text", unicodedata.normalize("NFC", self.text) + "\n")

    def lines(self) -> Iterator[str]:
        """One at a time, since a list of them would take many times the memory."""
        return (line[0] for line in re.finditer(".*\n", self.text))

    def rows(self, separator: str) -> Iterator[Row]:
        """Each row that is not blank."""
        if separator == SPACES:
            for number, text in enumerate(self.lines(), 1):
                if any(row := [quoted or word for quoted, word in _WORD.findall(text)]):
                    yield number, row
            return
        reader = csv.reader(self.lines(), delimiter=separator, skipinitialspace=True)
        line = 1
        try:
            for raw in reader:
                row = [cell.strip() for cell in raw]
                # An unclosed quote swallows the rest of the file, line end and all.
                if raw and raw[-1].endswith("\n") and reader.line_num == self._last_line:
                    raise csv.Error("a quotation mark is never closed")
                if any(row):
                    yield line, row
                line = reader.line_num + 1
        except csv.Error as cause:
            raise InputError(f"{self.path}, line {line}: {cause}") from None

    def top_rows(self, separator: str) -> list[Row]:
        """The rows in which a header may be. The separator is still a guess, so an error only ends them."""
        rows: list[Row] = []
        with suppress(InputError):
            rows += islice(self.rows(separator), HEADER_SEARCH_ROWS)
        return rows

    @cached_property
    def _last_line(self) -> int:
        return self.text.count("\n")


def read_page(path: PathLike, read: Callable[[Page], T]) -> T:
    """Apply `read` to a file of text, or to the first sheet of a workbook on which it finds its header."""
    path = check_input(path, most_bytes=MAX_BYTES, too_large=f"the limit of {MAX_BYTES >> 20} MiB")
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path} is a kind of spreadsheet that picosla cannot read; save it as .xlsx or CSV UTF-8")
    if not is_workbook(path):
        try:
            return read(Page(path, path.read_text(encoding="utf-8-sig")))
        except UnicodeDecodeError:
            raise not_utf8(path) from None

    from picosla.readers.workbooks import worksheets

    refusals = []
    with closing(worksheets(path)) as sheets:
        for title, text in sheets:
            if title:
                _LOG.info("Reading the sheet %r of %s.", title, path)
            try:
                return read(Page(path, text, ","))
            except NoHeaderError as refusal:
                refusals.append(refusal)
    raise refusals[0] if refusals else InputError(f"{path} is empty")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def not_utf8(path: Path) -> InputError:
    return InputError(f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8 or .xlsx)")


def used_width(row: Sequence[str]) -> int:
    return next((index + 1 for index in reversed(range(len(row))) if row[index]), 0)
