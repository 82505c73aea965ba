"""The quick reading of a large CSV of plain numbers, which keeps no text for its cells."""

import csv
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.readers.sheets import Sheet

MAX_BYTES = 2 << 30

_LONGEST_LINE = 1 << 16


class _Numbers(Sequence[str]):
    """A column that spells a cell only when a message asks for it."""

    def __init__(self, values: NDArray[np.float64]) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, row: Any) -> Any:
        return str(self.values[row])


@dataclass(frozen=True)
class _PlainSheet(Sheet):
    def numbers(self, name: str, *, allow_empty: bool = False) -> NDArray[np.float64]:
        column = self.text(name)
        return column.values if isinstance(column, _Numbers) else super().numbers(name, allow_empty=allow_empty)


def read_plain_sheet(path: Path, *, numeric: int, most_rows: Callable[[Sheet], int]) -> Sheet | None:
    """The first `numeric` columns whole, and of the others only the first row, which must be full.

    Returns None for a file with anything unusual in it, which `read_sheet` can then read or explain.
    """
    if path.stat().st_size > MAX_BYTES:
        return None
    try:
        with path.open("rb") as file:
            names, first = csv.reader(file.readline(_LONGEST_LINE).decode() for _ in range(2))
            rows, commas, limit = 1, 0, most_rows(Sheet(path, tuple(names), (), ()))
            for block in iter(partial(file.read, 1 << 22), b""):
                rows, commas = rows + block.count(b"\n"), commas + block.count(b",")
                if rows > 2 * limit:  # blank lines are not rows
                    raise InputError(f"{path} has more than the limit of {limit:,} rows")
        if rows > limit or len(first) != len(names) or not all(first) or commas != (rows - 1) * (len(names) - 1):
            return None
        with warnings.catch_warnings(action="ignore"):
            values = np.loadtxt(
                path, delimiter=",", comments=None, skiprows=1, usecols=range(numeric), ndmin=2, encoding="utf-8"
            )
    except InputError:
        raise
    except (ValueError, csv.Error):
        return None
    if len(values) != rows or not np.isfinite(values).all():
        return None
    columns = (*map(_Numbers, values.T), *([cell] for cell in first[numeric:]))
    return _PlainSheet(path, tuple(names), columns, range(2, rows + 2))
