"""A run that a board starts by itself at power-up, and logging it from a host later."""

import base64
import dataclasses
import json
from pathlib import Path
from typing import Any

from picosla.board.faults import FaultError, explain_fault
from picosla.board.link import Link, check_firmware, command_line
from picosla.errors import BoardError, InputError
from picosla.runs.capture import record, setup_commands
from picosla.runs.controls import Controls
from picosla.runs.log import FORMAT
from picosla.runs.settings import Settings
from picosla.runs.wear import warn_of_wear
from picosla_fw.protocol import AUTOSTART, AUTOSTART_NOTES, DATA_FOLDER


def autostart_files(settings: Settings) -> dict[str, bytes]:
    """The files to put on the board, by path. It resumes whatever it has saved under these settings."""
    if settings.is_rehearsal:
        raise InputError("a board cannot store a simulated plant; leave out --simulate, and give --actions or --grid")
    warn_of_wear(settings)
    settings = dataclasses.replace(settings, resume="may")
    commands = [*setup_commands(settings), {"do": "start"}]
    return {
        f"{DATA_FOLDER}/{AUTOSTART_NOTES}": json.dumps({"format": FORMAT, "settings": settings.to_json()}).encode(),
        f"{DATA_FOLDER}/{AUTOSTART}": b"".join(command_line(*each) for each in enumerate(commands)),
    }


def attach(link: Link, path: Path, controls: Controls) -> dict[str, Any]:
    """Log the board's own run from now on. Whatever becomes of the host, the run goes on."""
    hello = link.greet(wake=False)
    check_firmware(hello, any_build=True)  # a run of months outlives upgrades of the host
    if not hello["standalone"]:
        if hello["autostart"] and hello["last"] and "fault" in hello["last"]:
            raise BoardError(f"the board's own run has ended: {explain_fault(hello['last'])}")
        raise FaultError({"fault": "not-standalone", "detail": ""})
    notes = b""
    while piece := base64.b64decode(link.request({"do": "notes", "offset": len(notes)})["data"]):
        notes += piece
    settings = Settings.from_json(json.loads(notes)["settings"])
    return record(link, settings, path, controls, hello, {"do": "attach"})
