"""The layout of every summary that a person reads."""

import textwrap
from collections.abc import Mapping, Sequence

TARGET_PHRASES = {"emulator": "emulator", "chip": "emulated RP2040", "board": "Pico on a serial port", "host": "host"}
_LABEL_WIDTH = 15


def printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which fonts and text files refuse. Each becomes "?"."""
    return text.encode(errors="replace").decode()


def labelled(rows: Mapping[str, object]) -> str:
    """A label and its value on each line. Rows whose value is None or empty are left out."""
    margin = " " * _LABEL_WIDTH
    return "\n".join(
        f"{label:<{_LABEL_WIDTH - 1}} " + textwrap.indent(str(value), margin).removeprefix(margin)
        for label, value in rows.items()
        if value is not None and value != ""
    )


def tabulated(columns: Mapping[str, Sequence[str]]) -> str:
    """A table of text, with the first column aligned left and the others right. Empty columns are left out."""
    cells = [[heading, *column] for heading, column in columns.items() if any(column)]
    widths = [max(map(len, column)) for column in cells]
    padded = [
        [(str.rjust if at else str.ljust)(cell, widths[at]) for cell in column] for at, column in enumerate(cells)
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
