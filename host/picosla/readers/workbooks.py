"""The sheets of an .xlsx workbook, each as the CSV text that the other readers take."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl

from picosla.errors import InputError

MAX_UNPACKED_BYTES = 128 * 2**20
MAX_CELLS = 4_000_000


def worksheets(path: Path) -> Generator[tuple[str, str], None, None]:
    """The title and text of each visible sheet, beginning with the one last open. An only sheet has no title."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MiB; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in sorted(sheets, key=lambda sheet: sheet is not book.active):
                if (text := _text(sheet)).strip():
                    yield sheet.title if len(sheets) > 1 else "", text
    except Exception as cause:  # openpyxl has no one error for a damaged file
        raise InputError(f"cannot read {path} as a workbook: {cause}") from None


def _text(sheet: Any) -> str:
    """One line for each row, so that a message's line is the row's number."""
    sheet.reset_dimensions()  # some programs record them wrongly
    rows, width = [], 1
    with warnings.catch_warnings(action="ignore"):
        for cells in sheet.iter_rows():
            row = list(map(_cell_text, cells))
            while row and not row[-1]:
                row.pop()
            rows.append(row)
            width = max(width, len(row))
            if row and len(rows) * width > MAX_CELLS:
                raise ValueError(f"a sheet has over the limit of {MAX_CELLS:,} cells; save it as CSV")
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        row and row + [""] * (width - len(row)) for row in rows
    )
    return text.getvalue()


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "n" and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{100 * cell.value:.15g}%"  # as it is shown, which is how a heading of "(%)" means it
    return " ".join(str(cell.value).splitlines())
