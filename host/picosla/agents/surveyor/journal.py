"""The log of probes: a CSV that grows during a survey. Its first line identifies the plant, in JSON.

Version 1 held only penalties from 0 to 1. Version 2 holds the responses that `readings.Scale` describes.
"""

import json
import os
from pathlib import Path
from typing import Any

from picosla.agents.surveyor.algebra import Indices
from picosla.agents.surveyor.readings import Scale
from picosla.errors import InputError
from picosla.files import naming, replacing
from picosla.readers.sheets import parse_sheet
from picosla.tables.table import Floats

VERSION = 2

_TITLE = "# picosla survey "


def read_plant(path: Path) -> dict[str, Any]:
    """The description of the plant that `begin` wrote. It is empty if the log has no probes."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        title, _, probe = (file.readline(1 << 16) for _ in range(3))
    try:
        if not title.startswith(_TITLE):
            raise ValueError("its first line is not the survey's")
        stored = json.loads(title.removeprefix(_TITLE))
        if stored["version"] > VERSION:
            raise ValueError(f"its format is version {stored['version']}; upgrade picosla")
        return dict(stored["plant"]) if probe.endswith("\n") else {}
    except (ValueError, KeyError, TypeError, RecursionError) as cause:
        raise InputError(f"cannot resume from {path}: {cause}. --force starts afresh") from None


def read_probes(path: Path, actions: int, scale: Scale, *, maximise: bool) -> tuple[Indices, Floats]:
    """The actions and responses so far. A last line that a crash cut short is left out."""
    whole_lines = path.read_text(encoding="utf-8-sig", errors="backslashreplace").rpartition("\n")[0]
    sheet = parse_sheet(path, whole_lines, expect=["action"])
    if scale.fitted and "penalty" in sheet:  # version 1 took such a plant's range to be 0:1
        responses = 1 - sheet.numbers("penalty") if maximise else sheet.numbers("penalty")
    else:
        responses = sheet.numbers(scale.column)
    return sheet.whole_numbers("action", below=actions), responses


def begin(path: Path, plant: dict[str, Any], scale: Scale, actions: Indices, responses: Floats) -> None:
    """Earlier probes are written anew, because a spreadsheet may have saved them in another dialect."""
    title = json.dumps({"version": VERSION, "plant": plant})
    with replacing(path) as draft:
        draft.write_text(f"{_TITLE}{title}\naction,{scale.column}\n", encoding="utf-8")
        append(draft, actions, responses)


def append(path: Path, actions: Indices, responses: Floats) -> None:
    rows = zip(actions.tolist(), responses.tolist(), strict=True)
    with naming(path), path.open("a", encoding="utf-8") as file:
        file.writelines(f"{action},{response!r}".removesuffix(".0") + "\n" for action, response in rows)
        file.flush()
        os.fsync(file.fileno())
