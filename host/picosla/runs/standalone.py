"""A run that a board starts by itself at power-up, and logging it from a host later."""

import base64
import dataclasses
import json
import logging
import tempfile
from pathlib import Path
from typing import Any

from picosla.board.faults import FaultError, explain_fault
from picosla.board.link import Link, Message, check_firmware, command_line
from picosla.errors import BoardError, InputError
from picosla.readers.units import format_duration
from picosla.runs.capture import record
from picosla.runs.controls import Controls
from picosla.runs.log import FORMAT
from picosla.runs.recorded import load
from picosla.runs.settings import Settings
from picosla.runs.setup import setup_commands
from picosla.runs.space import Space
from picosla.runs.tally import Tally
from picosla.runs.wear import warn_of_wear
from picosla_fw.history_format import HISTORY_FORMAT, RUN_NOTES
from picosla_fw.protocol import AUTOSTART, AUTOSTART_NOTES, DATA_FOLDER

_LOG = logging.getLogger(__name__)
_SAMPLE_ITERATIONS, _SAMPLE_S = 20, 20.0


@dataclasses.dataclass(frozen=True)
class StoredRun:
    """What a history needs to know of a run. The board keeps it, even after another run has been stored."""

    plant: str
    caption: str
    space: Space
    reading: str  # or "penalty"
    reading_unit: str

    @property
    def units(self) -> dict[str, str]:
        return {axis.name: axis.unit for axis in self.space.axes} | {"reading": self.reading_unit}

    @classmethod
    def of(cls, settings: Settings) -> "StoredRun":
        reading = "reading" if settings.is_graded else "penalty"
        return cls(settings.plant_name, settings.caption, settings.space, reading, settings.reading_unit)

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self) | {"format": HISTORY_FORMAT, "space": self.space.to_json()}).encode()

    @classmethod
    def read(cls, link: Link, identity: str) -> "StoredRun | None":
        """None if the board's file is missing or damaged."""
        try:
            stored = json.loads(_read_file(link, RUN_NOTES % identity))
            stored["space"] = Space.from_json(stored["space"])
            return cls(*(stored[each.name] for each in dataclasses.fields(cls)))
        except (ValueError, KeyError, TypeError):
            return None


def check_storable(settings: Settings) -> None:
    if settings.is_rehearsal:
        raise InputError("a board cannot store a simulated plant; leave out --simulate, and give --actions or --grid")


def autostart_files(settings: Settings, *, brief_history: bool = False) -> dict[str, bytes]:
    """The files to put on the board, by path, for a planned run. It resumes what it has saved under these settings.

    A brief history has only resets, starts and faults, for which the run never has to pause.
    """
    check_storable(settings)
    if settings.apparatus and (unhomed := settings.apparatus.unhomed(settings.space.axes)):
        _LOG.warning(
            "With no home switch for %s, each power-up searches afresh, and takes the shaft's place as its start. "
            "The range moves with it, so the shaft may reach its end stop.",
            " and ".join(unhomed),
        )
    warn_of_wear(settings)
    settings = dataclasses.replace(settings, resume="may")
    commands = [*setup_commands(settings), {"do": "start", "brief_history": brief_history}]
    files = {
        RUN_NOTES % commands[0]["config"]["identity"][:12]: StoredRun.of(settings).to_bytes(),
        AUTOSTART_NOTES: json.dumps({"format": FORMAT, "settings": settings.to_json()}).encode(),
        AUTOSTART: b"".join(command_line(*each) for each in enumerate(commands)),
    }
    return {f"{DATA_FOLDER}/{name}": content for name, content in files.items()}


def latest_fault(hello: Message) -> str | None:
    """Of the stored run, if it has had one since the board was powered up."""
    last = hello["last"] or {}
    return explain_fault(last) if hello["autostart"] and "fault" in last else None


def waits_to_restart(hello: Message) -> bool:
    return hello.get("restart_in") is not None


def state_in_words(hello: Message) -> str:
    """What a board is doing."""
    fault = latest_fault(hello)
    if waits_to_restart(hello):
        return f"waiting to start its run again in {format_duration(hello['restart_in'])}, because {fault}"
    if "retrying" in hello:
        return f"running by itself, but its plant's code has just failed with {hello['retrying']}"
    if hello["standalone"]:
        return "running by itself" + (f", and last started again because {fault}" if fault else "")
    return "running for another host" if hello["busy"] else "idle"


def attach(link: Link, path: Path, controls: Controls) -> dict[str, Any]:
    """Log the board's own run from now on. Whatever becomes of the host, the run goes on."""
    hello = link.greet(wake=False)
    check_firmware(hello, any_build=True)  # a run of months outlives upgrades of the host
    if waits_to_restart(hello):
        raise BoardError(f"the board is {state_in_words(hello)}. `picosla history` has more")
    if not hello["standalone"]:
        if fault := latest_fault(hello):
            raise BoardError(f"the board's own run has ended: {fault}")
        raise FaultError({"fault": "not-standalone", "detail": ""})
    settings = Settings.from_json(json.loads(_read_file(link, AUTOSTART_NOTES))["settings"])
    return record(link, settings, path, controls, hello, {"do": "attach"})


def reads_bits(link: Link, stored: Settings) -> bool:
    """Whether the next few readings of the board's own run are bits. A very slow run is not waited for."""
    if not stored.may_read_bits or stored.rate_hz * _SAMPLE_S < _SAMPLE_ITERATIONS:
        return False
    controls, tally = Controls(), Tally(stored)
    controls.most_iterations, controls.most_seconds = _SAMPLE_ITERATIONS, 2 * _SAMPLE_S
    with tempfile.TemporaryDirectory(prefix="picosla-") as folder:
        attach(link, path := Path(folder, "sample.sla"), controls)
        tally.add(load(path).records)
    return tally.reads_bits


def _read_file(link: Link, name: str) -> bytes:
    content = b""
    while piece := base64.b64decode(link.request({"do": "notes", "name": name, "offset": len(content)})["data"]):
        content += piece
    return content
