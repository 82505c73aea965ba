"""The log of probes: a CSV that grows as they come, under one line that says which plant they are of."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from picosla.agents.surveyor.algebra import Indices
from picosla.errors import InputError
from picosla.files import naming, replacing
from picosla.readers.sheets import parse_sheet
from picosla.tables.table import Floats

VERSION = 1

_TITLE = "# picosla survey "
_HEADER = "action,penalty\n"


def read_plant(path: Path) -> dict[str, Any]:
    """What `begin` was given, or nothing if no probe followed."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        title, _, probe = (file.readline(1 << 16) for _ in range(3))
    try:
        if not title.startswith(_TITLE):
            raise ValueError("its first line is not the survey's")
        stored = json.loads(title.removeprefix(_TITLE))
        if stored["version"] != VERSION:
            raise ValueError(f"its format is version {stored['version']}; upgrade picosla")
        return dict(stored["plant"]) if probe.endswith("\n") else {}
    except (ValueError, KeyError, TypeError, RecursionError) as cause:
        raise InputError(f"cannot resume from {path}: {cause}. --force starts afresh") from None


def read_probes(path: Path, actions: int) -> tuple[Indices, Floats]:
    """The probes so far, less a last line that a crash cut short."""
    whole_lines = path.read_text(encoding="utf-8-sig", errors="backslashreplace").rpartition("\n")[0]
    sheet = parse_sheet(path, whole_lines, expect=["action", "penalty"])
    penalties = sheet.numbers("penalty")
    for row in np.flatnonzero((penalties < 0) | (penalties > 1)).tolist():
        raise sheet.error(row, f"penalty {penalties[row]:g} is not from 0 to 1")
    return sheet.whole_numbers("action", below=actions), penalties


def begin(path: Path, plant: dict[str, Any], actions: Indices, penalties: Floats) -> None:
    """With any earlier probes, written anew so that later ones match them however the file was last saved."""
    with replacing(path) as draft:
        draft.write_text(f"{_TITLE}{json.dumps({'version': VERSION, 'plant': plant})}\n{_HEADER}", encoding="utf-8")
        append(draft, actions, penalties)


def append(path: Path, actions: Indices, penalties: Floats) -> None:
    rows = zip(actions.tolist(), penalties.tolist(), strict=True)
    with naming(path), path.open("a", encoding="utf-8") as file:
        file.writelines(f"{action},{penalty:.6f}".rstrip("0").rstrip(".") + "\n" for action, penalty in rows)
        file.flush()
        os.fsync(file.fileno())
