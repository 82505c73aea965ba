"""The board's files. A flash write stops interrupts, so nothing is written while the clock runs."""

import binascii
import hashlib
import json
import os

from picosla_fw import hardware
from picosla_fw.dialect import Config, const
from picosla_fw.protocol import DATA_FOLDER, Fault

STATE_FORMAT = const(2)
FULL = const(28)  # the error of a file system that has no room
_SECTOR_BYTES = const(4096)
_LONGEST_HEADER = const(4096)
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
        make_folder()
        open(path(_REAL_PLANT), "wb").close()


def read(name: str, offset: int, size: int) -> bytes:
    """A file that is not there is empty."""
    try:
        with open(path(name), "rb") as file:
            file.seek(offset)
            return file.read(size)
    except OSError:
        return b""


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


def save_learned(identity: str, revision: int, learned: memoryview, notes: Config) -> None:
    """A line of JSON, then the scheme's memory."""
    header = dict(notes, format=[STATE_FORMAT, revision], identity=identity, crc=binascii.crc32(learned))
    replace(_state_name(identity), json.dumps(header).encode() + b"\n", learned)


def replace(name: str, head: bytes, body: bytes | memoryview) -> None:
    """The rename is atomic, so a power cut leaves the old file."""
    try:
        make_folder()
        with open(path("draft"), "wb") as file:
            file.write(head)
            for at in range(0, len(body), _SECTOR_BYTES):  # erasing one sector can take 400 ms
                hardware.feed_watchdog()
                file.write(body[at : at + _SECTOR_BYTES])
        hardware.replace_file(path("draft"), path(name))
    except OSError as error:
        raise Fault("cannot-save", error.errno)


class Saved:
    """A state file that has been checked. If its memory does not fit the scheme, `best` still says where to start."""

    def __init__(self, identity: str, scheme: str, revision: int | None) -> None:
        self._path = path(_state_name(identity))
        with open(self._path, "rb") as file:
            try:
                self.notes: Config = json.loads(file.readline(_LONGEST_HEADER))
                (version, its_revision), crc = self.notes["format"], self.notes["crc"]
                self.iterations: int = self.notes["iterations"]
                if version > STATE_FORMAT or self.notes["identity"] != identity:
                    raise Fault("no-state", "")
            except (ValueError, KeyError, TypeError):
                raise Fault("state-damaged", "")
            self._start, found = file.tell(), 0
            while piece := file.read(512):
                found = binascii.crc32(piece, found)
            if found != crc:
                raise Fault("state-damaged", "")
            self.fits = its_revision == revision
            self.best: int | None = self.notes.get("best")
            if version == 1 and scheme == "adaptive":
                from picosla_fw.old_state import best_of_adaptive

                self.best = best_of_adaptive(file, self._start)

    def read_into(self, learned: memoryview) -> None:
        with open(self._path, "rb") as file:
            file.seek(self._start)
            file.readinto(learned)


def find_saved(config: Config, revision: int) -> Saved:
    """The run's own state, or else what `adaptive`, which was once the default, learned about the same plant."""
    for identity, scheme, fitting in (
        (config["identity"], config["scheme"], revision),
        (config.get("adaptive_identity"), "adaptive", None),
    ):
        if identity and exists(_state_name(identity)):
            return Saved(identity, scheme, fitting)
    raise Fault("no-state", "")


def _state_name(identity: str) -> str:
    """Each configuration has its own file, so that trying another never costs what one has learned."""
    return "state-%s" % identity[:12]


def make_folder(name: str = "") -> None:
    if not exists(name or "."):
        os.mkdir(path(name).rstrip("/"))
