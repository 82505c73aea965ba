"""The `.sla` log: the settings, the board's blocks as they came, and how the run ended, each as a frame.

The first and last are written twice, so that no one damaged byte costs more than a block.
"""

import json
import os
import struct
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from picosla.board.frames import Frame, FrameReader
from picosla.errors import InputError
from picosla.files import PathLike, check_output, free_name
from picosla_fw.protocol import BLOCK_HEAD

FORMAT = 2
HEADER, PAUSE, ENDING = b"HPE"
_SIGNATURE = b"picosla run log\n"  # for `file` and for people; a reader needs only the frames
_BLOCK_HEAD = struct.Struct("<4xQQ")
_LONGEST_PAYLOAD = 1 << 24
_READ_BYTES = 1 << 22


class Block(NamedTuple):
    first: int
    missed: int
    records: bytes

    @classmethod
    def decode(cls, payload: bytes) -> "Block":
        return cls(*_BLOCK_HEAD.unpack_from(payload), payload[BLOCK_HEAD:])  # type: ignore[call-arg]


def check_log_path(output: PathLike | None, *, force: bool, options: Mapping[str, Any] | None = None) -> Path:
    """The log to write: the one named, or else one named for the time. Of a run's inputs, it may replace only a log."""
    path = Path(output or free_name(f"run-{datetime.now():%Y%m%d-%H%M%S}", ".sla"))
    inputs = map((options or {}).get, ("table", "simulate", "prior", "plant"))
    return check_output(path, force=force, inputs=() if path.suffix.lower() == ".sla" else inputs)


def opening(header: dict[str, Any]) -> bytes:
    return _SIGNATURE + _twice(HEADER, header)


class LogWriter:
    """Appends with no buffer of its own, so that what was received outlives the process."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)

    def append(self, data: bytes) -> None:
        while data:  # a filling disk takes part, and then refuses
            data = data[self._file.write(data) :]

    def end(self, ending: dict[str, Any]) -> None:
        self.append(_twice(ENDING, ending))
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def read_frames(path: Path, *, piece: int = _READ_BYTES) -> Iterator[Frame]:
    """Every whole frame, whatever else has become of the file."""
    if not path.is_file():
        raise InputError(f"there is no run log {path}")
    reader = log_reader()
    with path.open("rb") as file:
        while data := file.read(piece):
            yield from reader.feed(data)
    yield from reader.feed(b"", last=True)


def log_reader() -> FrameReader:
    return FrameReader(_LONGEST_PAYLOAD)


def _twice(kind: int, content: dict[str, Any]) -> bytes:
    return 2 * Frame(kind, json.dumps(content).encode()).encode()
