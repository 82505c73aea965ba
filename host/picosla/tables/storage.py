"""Loads a table from a built-in name, a file or an array, and saves one."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from picosla.claims import claiming
from picosla.errors import InputError
from picosla.files import PathLike, check_output, replacing
from picosla.readers import units
from picosla.tables.csv_format import read_csv, write_csv
from picosla.tables.prom_format import read_prom, write_prom
from picosla.tables.table import MAX_ACTIONS, MAX_BANKS, Table, check_grid, format_grid

BUILT_INS = ("neville", "needle")
PROM_SUFFIXES = (".bin", ".hex")
TABLE_SUFFIXES = (".csv", *PROM_SUFFIXES)


def load_table(
    source: Table | PathLike | ArrayLike,
    *,
    actions: int | None = None,
    banks: int | None = None,
    grid: str | Sequence[int] | None = None,
    stride: int = 1,
) -> Table:
    """A table from a built-in name, a file, or an array of (actions,) or (banks, actions).

    `actions` and `grid` describe the table after the stride, and must match it, as must `banks`. A table
    with no grid takes the one given. A PROM image does not record its size, so it needs `actions` or `grid`,
    and each of its banks is taken to hold actions × stride bytes.
    """
    entries = stored_entries(actions, grid, stride)
    if isinstance(source, Table):
        table = source
    elif isinstance(source, str) and source.lower() in BUILT_INS:
        shipped = resources.files("picosla_data") / "plant_tables" / f"{source.lower()}.csv"
        with resources.as_file(shipped) as path:
            table = read_csv(path)
    elif isinstance(source, str | os.PathLike):
        table = read_table_file(source, entries=entries, banks=banks)
    else:
        table = Table(np.asarray(source, dtype=object))  # Table says what is wrong with ragged rows

    table = table.strided(stride)
    subject = table.name + (f" with a stride of {stride}" if stride > 1 else "")
    if actions not in (None, table.actions):
        hint = "; --stride K takes every K-th entry" if actions and table.actions % actions == 0 else ""
        raise InputError(f"{subject} has {table.actions} actions, not {actions}{hint}")
    if banks not in (None, table.banks):
        raise InputError(f"{subject} has {table.banks} bank(s), not {banks}")
    if grid is None:
        return table
    sizes = check_grid(grid)
    if table.grid is None:
        return replace(table, grid=sizes)
    if [size for size in sizes if size > 1] != [size for size in table.grid if size > 1]:
        raise InputError(f"{subject} has the grid {format_grid(table.grid)}, not {format_grid(sizes)}")
    return table


@claiming()
def save_table(
    table: Table,
    path: PathLike,
    *,
    force: bool = False,
    extra_columns: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Write a .csv, which loses nothing, or a .bin or .hex image, which holds only the 8-bit values.

    `extra_columns` are numbers of the shape (actions,) or (banks, actions). An image has no room for them.
    """
    path = check_output(path, force=force, suffixes=TABLE_SUFFIXES)
    with replacing(path) as draft:
        if path.suffix.lower() in PROM_SUFFIXES:
            write_prom(table, draft)
        else:
            write_csv(table, draft, extra_columns or {})


def stored_entries(actions: int | None, grid: str | Sequence[int] | None, stride: int) -> int | None:
    """How many entries a bank has before the stride, or None if neither `actions` nor `grid` is given."""
    units.whole("the stride", stride, 1, MAX_ACTIONS)
    if actions is not None:
        return units.whole("the number of actions", actions, 1, MAX_ACTIONS) * stride
    return None if grid is None else math.prod(check_grid(grid)) * stride


def read_table_file(path: PathLike, *, entries: int | None, banks: int | None) -> Table:
    """Read a table file, with no stride. `entries` and `banks` are for a PROM image, which does not record them."""
    path = Path(path)
    if path.suffix.lower() in (".toml", ".py"):
        raise InputError(f"{path} is a plant, not a table; give it as --plant, or to `advise` as the log of a run")
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"{path} is neither a file nor a built-in table ({', '.join(BUILT_INS)})")
    if path.suffix.lower() not in PROM_SUFFIXES:
        return read_csv(path)
    if entries is None:
        raise InputError(f"{path} is a PROM image, which does not record its size; give --actions and --banks")
    banks = 1 if banks is None else units.whole("the number of banks", banks, 1, MAX_BANKS)
    return read_prom(path, entries=entries, banks=banks)
