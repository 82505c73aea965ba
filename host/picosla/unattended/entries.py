"""A history's entries, from their bytes. docs/formats.md has the layout."""

import json
import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from picosla.errors import BoardError
from picosla_fw import history_format as kinds
from picosla_fw.history_format import ENTRY_CHECK_BYTES, ENTRY_HEAD, ENTRY_HEAD_BYTES, HISTORY_FORMAT
from picosla_fw.protocol import STATE_NAMES

DAMAGED = -1  # stands for bytes that are no entry
STATES = (*STATE_NAMES[: kinds.WAITING], "not-valid")
EVENTS = dict(enumerate(STATES)) | {
    kinds.LIMIT: "limit",
    kinds.NO_READING: "no-reading",
    kinds.SAMPLE: "sample",
    kinds.RUN: "run",
    kinds.RESET: "reset",
    kinds.DATE: "date",
    kinds.START: "start",
    kinds.RETRY: "retry",
    kinds.FAULT: "fault",
    kinds.END: "end",
    kinds.POSITION_LOST: "position-lost",
    DAMAGED: "damaged",
}
_FIELDS: dict[int, dict[str, type]] = {
    kinds.RUN: {"format": int},
    kinds.RESET: {"cause": str},
    kinds.DATE: {"time": int},
    kinds.START: {"resumed": bool},
    kinds.RETRY: {"detail": str},
    kinds.FAULT: {"fault": str, "detail": object, "parked": bool},
    kinds.END: {"reason": str},
}
_LONGEST_PAYLOAD = 4096


@dataclass
class Entry:
    kind: int
    uptime: int  # seconds
    count: int = 1
    fields: dict[str, Any] = field(default_factory=dict)  # of a JSON payload
    state: str | None = None  # this and the rest are of a measurement
    numbers: tuple[float | None, ...] = ()  # the reading, then each input
    action: int | None = None


def parse(data: bytes) -> Iterator[Entry]:
    """The entries of one file. Each stretch of damage becomes one entry, and reading goes on after it."""
    at, uptime, in_damage = 0, 0, False
    while at < len(data):
        try:
            entry, at = _entry_at(data, at)
        except (ValueError, IndexError, struct.error):
            if not in_damage:
                yield Entry(DAMAGED, uptime)
            at, in_damage = at + 1, True
            continue
        if entry.kind == kinds.RUN and entry.fields["format"] > HISTORY_FORMAT:
            raise BoardError(f"the board's history has format {entry.fields['format']}; upgrade picosla to read it")
        uptime, in_damage = entry.uptime, False
        yield entry


def _entry_at(data: bytes, at: int) -> tuple[Entry, int]:
    kind, size, count, uptime = struct.unpack_from(ENTRY_HEAD, data, at)
    end = at + ENTRY_HEAD_BYTES + size
    if kind not in EVENTS or size > _LONGEST_PAYLOAD:
        raise ValueError("not an entry")
    if struct.unpack_from("<H", data, end)[0] != zlib.crc32(data[at:end]) & 0xFFFF:
        raise ValueError("the check fails")
    entry, payload = Entry(kind, uptime, count), data[at + ENTRY_HEAD_BYTES : end]
    if kind > kinds.SAMPLE:
        entry.fields = fields = json.loads(payload)
        wanted = _FIELDS.get(kind, {}).items()
        if not isinstance(fields, dict) or not all(key in fields and isinstance(fields[key], of) for key, of in wanted):
            raise ValueError("a field is missing")
    elif payload:
        numbers = struct.unpack_from(f"<{payload[1]}f", payload, 2)
        # Seven digits are all that a board's floats have, and so 0.1 is not shown as 0.10000000149.
        entry.numbers = tuple(float(f"{number:.7g}") if math.isfinite(number) else None for number in numbers)
        entry.state, entry.action = STATES[payload[0]], int.from_bytes(payload[2 + 4 * len(numbers) :], "little")
    return entry, end + ENTRY_CHECK_BYTES
