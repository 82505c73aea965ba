"""Works out what kind of SOURCE `picosla table` was given, and makes its table."""

import os
from collections.abc import Sequence
from dataclasses import replace

from picosla.errors import InputError
from picosla.examples import antenna, radio, solar
from picosla.tables import generate
from picosla.tables.generate import Ranges, Surface
from picosla.tables.storage import BUILT_INS, TABLE_SUFFIXES, load_table, read_table_file, stored_entries

_FILE_SUFFIXES = (*TABLE_SUFFIXES, ".tsv", ".txt", ".dat", ".lvm", ".xlsx", ".toml")


def make_surface(
    source: str,
    *,
    grid: str | Sequence[int] | None = None,
    ranges: Ranges | None = None,
    value: str | None = None,
    axes: Sequence[str] = (),
    matrix: bool = False,
    maximise: bool = False,
    scale: str = "auto",
    compression: float | None = None,
    reflect: bool = False,
    stride: int = 1,
    actions: int | None = None,
    banks: int | None = None,
    link: str | None = None,
    frequency: str | float | None = None,
    seed: int | None = None,
) -> Surface:
    """The table of a built-in, an example, a formula, a scan or a table file. An option that cannot apply is an error.

    A formula, `neville` included, is sampled on `grid` before the stride is taken. For other sources, `grid`
    describes the table after the stride. The reflection is added before the stride, as it was in the 1979 PROM.
    """
    example = _example(source, banks=banks, link=link, frequency=frequency, seed=seed)
    built_in = source.lower() if source.lower() in BUILT_INS else None
    # Path.is_file would raise on a long formula.
    is_file = source.lower().endswith(_FILE_SUFFIXES) or os.path.isfile(source)  # noqa: PTH113
    is_file = is_file and not built_in and not example
    is_formula = not is_file and not example and built_in != "needle"
    if ranges and not is_formula:
        raise InputError(f"{source} has its own coordinates; axis ranges are for a formula")
    if matrix and not is_file:
        raise InputError("--matrix needs a file whose cells are the readings")
    if (value or axes) and not matrix and not (is_file and value and axes):
        raise InputError("measurements need a CSV file, --value COLUMN and --axes COLUMNS")

    if value or matrix:
        surface = generate.from_measurements(
            source, value=value, axes=axes, matrix=matrix, maximise=maximise, compression=compression, scale=scale
        )
    elif is_formula and not built_in:
        if grid is None and actions is None:
            raise InputError(
                f"{source[:80]!r} is neither a file nor a built-in table ({', '.join(BUILT_INS)}, solar); "
                "if it is a formula, give its --grid, such as 16x8"
            )
        points = [(actions or 0) * stride] if grid is None else grid
        surface = generate.from_formula(
            source, points, ranges=ranges, maximise=maximise, compression=compression, scale=scale
        )
    elif scale != "auto" or (maximise and built_in != "neville"):
        raise InputError(
            f"{source} holds penalties already; --maximise and --scale are for a formula, "
            "or for measurements named by --value and --axes, or by --matrix"
        )
    elif built_in == "neville":
        surface = generate.neville(grid or generate.NEVILLE_GRID, ranges=ranges, compression=compression)
        reflect = False  # its second bank is already the reflection
    elif example:
        surface = example
        if compression is not None:
            surface = replace(example, table=generate.compressed(example.table, compression))
    else:
        size = stored_entries(actions, grid, stride)
        table = generate.needle() if built_in else read_table_file(source, entries=size, banks=banks)
        surface = Surface(table if compression is None else generate.compressed(table, compression))

    load_table(surface.table, banks=banks)
    if reflect:
        surface = surface.reflected()
    table = load_table(surface.table, actions=actions, grid=None if is_formula else grid, stride=stride)
    return replace(surface, table=table)


def _example(
    source: str, *, banks: int | None, link: str | None, frequency: str | float | None, seed: int | None
) -> Surface | None:
    name = source.lower()
    is_trace, is_antenna = name.endswith((".k7", ".k7.gz")), name.endswith((".s1p", ".s2p"))
    if link is not None and not is_trace:
        raise InputError("--link is for a radio trace, a .k7 or .k7.gz file")
    if frequency is not None and not is_antenna:
        raise InputError("--frequency is for an antenna's .s1p or .s2p file")
    if seed is not None and name != "solar":
        raise InputError("--seed chooses the shade of `picosla table solar`; no other table is random")
    if is_trace:
        return radio.surface(source, link=link, banks=1 if banks is None else banks)
    if is_antenna:
        return antenna.surface(source, frequency=frequency)
    if name == "solar":
        return solar.surface(seed=seed or 0, banks=solar.MOMENTS if banks is None else banks)
    return None
