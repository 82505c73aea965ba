"""Telling what the SOURCE of `picosla table` is, and making its table."""

import os
from collections.abc import Sequence
from dataclasses import replace

from picosla.errors import InputError
from picosla.tables import generate
from picosla.tables.generate import Ranges, Surface
from picosla.tables.storage import BUILT_INS, TABLE_SUFFIXES, load_table, read_table_file, stored_entries

_FILE_SUFFIXES = (*TABLE_SUFFIXES, ".tsv", ".txt", ".xlsx")


def make_surface(
    source: str,
    *,
    grid: str | Sequence[int] | None = None,
    ranges: Ranges | None = None,
    value: str | None = None,
    axes: Sequence[str] = (),
    maximise: bool = False,
    scale: str = "auto",
    compression: float | None = None,
    reflect: bool = False,
    stride: int = 1,
    actions: int | None = None,
    banks: int | None = None,
) -> Surface:
    """The table of a built-in, a formula, a scan or a table file. An option that cannot apply is an error.

    A formula, `neville` included, is sampled on `grid` and then strided. For the rest `grid` is as in
    `load_table`. The reflection is added before the stride, as it was in the 1979 PROM.
    """
    built_in = source.lower() if source.lower() in BUILT_INS else None
    # Path.is_file would raise on a long formula.
    is_file = not built_in and (source.lower().endswith(_FILE_SUFFIXES) or os.path.isfile(source))  # noqa: PTH113
    is_formula = not is_file and built_in != "needle"
    if ranges and not is_formula:
        raise InputError(f"{source} has its own coordinates; axis ranges are for a formula")
    if (value or axes) and not (is_file and value and axes):
        raise InputError("measurements need a CSV file, --value COLUMN and --axes COLUMNS")

    if value:
        surface = generate.from_measurements(
            source, value=value, axes=axes, maximise=maximise, compression=compression, scale=scale
        )
    elif is_formula and not built_in:
        if grid is None and actions is None:
            raise InputError(
                f"{source[:80]!r} is neither a file nor a built-in table ({', '.join(BUILT_INS)}); "
                "if it is a formula, give its --grid, such as 16x8"
            )
        points = [(actions or 0) * stride] if grid is None else grid
        surface = generate.from_formula(
            source, points, ranges=ranges, maximise=maximise, compression=compression, scale=scale
        )
    elif scale != "auto" or (maximise and built_in != "neville"):
        raise InputError(
            f"{source} holds penalties already; --maximise and --scale are for a formula, "
            "or for measurements named by --value and --axes"
        )
    elif built_in == "neville":
        surface = generate.neville(grid or generate.NEVILLE_GRID, ranges=ranges, compression=compression)
        reflect = False  # it has its reflection
    else:
        size = stored_entries(actions, grid, stride)
        table = generate.needle() if built_in else read_table_file(source, entries=size, banks=banks)
        surface = Surface(table if compression is None else generate.compressed(table, compression))

    load_table(surface.table, banks=banks)
    if reflect:
        surface = surface.reflected()
    table = load_table(surface.table, actions=actions, grid=None if is_formula else grid, stride=stride)
    return replace(surface, table=table)
