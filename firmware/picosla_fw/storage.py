"""The board's files. A flash write stops interrupts, so nothing is written while the clock runs."""

import binascii
import hashlib
import json
import os

from picosla_fw import hardware
from picosla_fw.dialect import const
from picosla_fw.engine import Engine
from picosla_fw.protocol import AUTOSTART_NOTES, DATA_FOLDER, Fault

STATE_FORMAT = const(1)
_SECTOR_BYTES = const(4096)
_REAL_PLANT = "real-plant"


def path(name: str) -> str:
    return hardware.ROOT + DATA_FOLDER + "/" + name


def exists(name: str) -> bool:
    try:
        os.stat(path(name))
    except OSError:
        return False
    return True


def has_run_real_plant() -> bool:
    return exists(_REAL_PLANT)


def remember_real_plant() -> None:
    if not has_run_real_plant():
        _make_folder()
        open(path(_REAL_PLANT), "wb").close()


def read_notes(offset: int, size: int) -> bytes:
    with open(path(AUTOSTART_NOTES), "rb") as file:
        file.seek(offset)
        return file.read(size)


def digest(name: str) -> str | None:
    """The SHA-256 of a file anywhere on the board, or None if it cannot be read."""
    hasher = hashlib.sha256()
    try:
        with open(hardware.ROOT + name, "rb") as file:
            while piece := file.read(512):
                hasher.update(piece)
    except OSError:
        return None
    return binascii.hexlify(hasher.digest()).decode()


def save_learned(engine: Engine, iterations: int) -> None:
    """A line of JSON, then the automaton's memory. The rename is atomic, so a power cut leaves the old file."""
    learned, name = engine.region("learned"), _state_name(engine)
    header = {
        "format": [STATE_FORMAT, engine.layout.format],
        "identity": engine.config["identity"],
        "iterations": iterations,
        "crc": binascii.crc32(learned),
    }
    try:
        _make_folder()
        with open(path("draft"), "wb") as file:
            file.write(json.dumps(header).encode() + b"\n")
            for at in range(0, len(learned), _SECTOR_BYTES):  # erasing one sector can take 400 ms
                hardware.feed_watchdog()
                file.write(learned[at : at + _SECTOR_BYTES])
        hardware.replace_file(path("draft"), path(name))
    except OSError as error:
        raise Fault("cannot-save", error.errno)


def load_learned(engine: Engine) -> int:
    """Read saved state over a begun engine, and return its iterations. After a Fault the engine is as it was."""
    name = _state_name(engine)
    if not exists(name):
        raise Fault("no-state", "")
    learned = engine.region("learned")
    with open(path(name), "rb") as file:
        try:
            header = json.loads(file.readline(256))
            formats, identity, crc = header["format"], header["identity"], header["crc"]
            iterations: int = header["iterations"]
        except (ValueError, KeyError, TypeError):
            raise Fault("state-damaged", "")
        if formats != [STATE_FORMAT, engine.layout.format] or identity != engine.config["identity"]:
            raise Fault("no-state", "")
        body, found, size = file.tell(), 0, 0
        while piece := file.read(512):
            found, size = binascii.crc32(piece, found), size + len(piece)
        if found != crc or size != len(learned):
            raise Fault("state-damaged", "")
        file.seek(body)
        file.readinto(learned)
    return iterations


def _state_name(engine: Engine) -> str:
    """Each configuration has its own file, so that trying another never costs what one has learned."""
    return "state-%s" % engine.config["identity"][:12]


def _make_folder() -> None:
    if not exists("."):
        os.mkdir(hardware.ROOT + DATA_FOLDER)
