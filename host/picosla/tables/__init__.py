"""Penalty tables: what they are, how they are made, and their files. Importing this costs only numpy."""

from picosla.tables.axis_labels import AxisLabel
from picosla.tables.storage import BUILT_INS, TABLE_SUFFIXES, load_table, save_table
from picosla.tables.table import AXIS_NAMES, MAX_ACTIONS, MAX_BANKS, Table, format_grid, parse_grid

__all__ = [
    "AXIS_NAMES",
    "BUILT_INS",
    "MAX_ACTIONS",
    "MAX_BANKS",
    "TABLE_SUFFIXES",
    "AxisLabel",
    "Table",
    "format_grid",
    "load_table",
    "parse_grid",
    "save_table",
]
