"""SLOG: starts a run on a board and writes what comes back to a log, in constant memory."""

import json
import logging
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from picosla.board.faults import explain_fault
from picosla.board.frames import Frame
from picosla.board.link import PATIENCE_S, Link, Message, upload_commands
from picosla.errors import BoardError
from picosla.files import replacing
from picosla.runs import log
from picosla.runs.controls import Controls, parking_on_signals
from picosla.runs.settings import Settings
from picosla.runs.summary import Tally, summarise
from picosla.runs.timing import layout_of
from picosla_fw.protocol import BLOCK, MESSAGE, PROTOCOL

_LOG = logging.getLogger(__name__)
_PARKING_S = 3.0


def setup_commands(settings: Settings, **extra_config: Any) -> list[Message]:
    """All that precedes `start`."""
    load = {"do": "load", "protocol": PROTOCOL, "config": settings.config() | extra_config}
    return [load, *upload_commands(settings.regions())]


def capture(link: Link, settings: Settings, path: Path, controls: Controls) -> dict[str, Any]:
    """Run, log, and return the summary. A log already at `path` stays until the board has really started."""
    hello = link.connect()
    if hello["standalone"]:
        _LOG.warning("The board was running by itself. It will again at its next power-up.")
    link.set_up(setup_commands(settings))
    return record(link, settings, path, controls, hello, {"do": "start"})


def record(
    link: Link, settings: Settings, path: Path, controls: Controls, hello: Message, begin: Message
) -> dict[str, Any]:
    """Log the stream that the command `begin` opens, until it ends."""
    attached = begin["do"] == "attach"
    try:
        with replacing(path) as draft:
            draft.touch()  # finds a folder that cannot be written before any pin moves
            header = _header(link, settings, hello, link.request(begin))
            draft.write_bytes(log.opening(header))
        if settings.plant == "table" and not header["driving"] and settings.drive_pins is None:
            _LOG.warning("This board has run a real plant, so its pins are left alone; --drive-pins drives them.")
        with closing(log.LogWriter(path)) as writer, parking_on_signals(controls):
            stream = _Stream(link, header, writer, controls, attached)
            ending = stream.follow()
            writer.end(ending)
    except BaseException as error:
        if not attached:
            _park(link)
        if isinstance(error, OSError):
            raise BoardError(f"cannot write {path}: {error.strerror}. What was written before still opens") from error
        raise
    return summarise(settings, header, ending, stream.tally)


def _header(link: Link, settings: Settings, hello: Message, started: Message) -> dict[str, Any]:
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "target": link.port.target,
        "board": {key: hello[key] for key in ("machine", "micropython", "cpu_hz", "build")},
        "record_bytes": 1 << layout_of(settings).width,
        **{key: started[key] for key in ("first", "origin", "missed", "driving", "resumed")},
        "settings": settings.to_json(),
    }


def _park(link: Link) -> None:
    """If this does not get through, the board parks by itself when it misses the host."""
    with suppress(BoardError):
        link.request({"do": "park"}, patience=_PARKING_S)


class _Stream:
    def __init__(
        self, link: Link, header: dict[str, Any], writer: log.LogWriter, controls: Controls, attached: bool
    ) -> None:
        self._link, self._writer, self._controls, self._attached = link, writer, controls, attached
        self._first, self._record_bytes = header["first"], header["record_bytes"]
        self._next, self._missed = header["first"], header["missed"]
        self.tally = Tally()

    def follow(self) -> dict[str, Any]:
        """Returns the ending. Trouble with the board is an ending too, so that the log is closed properly."""
        try:
            return self._follow()
        except BoardError as error:
            if not self._attached:
                with suppress(BoardError):
                    self._link.port.write(b"\x03")  # gets through even to a plant that hangs
            return self._broken(str(error))

    def _follow(self) -> dict[str, Any]:
        link, asked = self._link, None
        heard_at = link.port.now()
        while True:
            if self._controls.request != asked:
                asked = self._controls.request
                link.request({"do": "detach" if self._attached else asked}, patience=PATIENCE_S / 3)
            frames = link.receive()
            self._log_blocks([frame for frame in frames if frame.kind == BLOCK])
            for message in (json.loads(frame.payload) for frame in frames if frame.kind == MESSAGE):
                if "print" in message:
                    _LOG.warning("plant: %s", message["print"])
                elif "result" in message:
                    return self._ending(message["result"])
            if frames:
                heard_at = link.port.now()
            elif link.at_repl() or link.port.now() - heard_at > PATIENCE_S:
                raise BoardError(link.silence())

    def _log_blocks(self, frames: list[Frame]) -> None:
        fresh, records = [], []
        for frame in frames:
            block = log.Block.decode(frame.payload)
            if block.first >= self._next:  # an interrupt on the board can make it send one twice
                self._next = block.first + len(block.records) // self._record_bytes
                self._missed = block.missed
                if block.records:
                    fresh.append(frame.encode())
                    records.append(block.records)
        if fresh:
            self._writer.append(b"".join(fresh))
            self.tally.add(log.Records.decode(b"".join(records), self._record_bytes))
            self._controls.on_progress(self._next - self._first)

    def _ending(self, result: Message | None) -> dict[str, Any]:
        if result is None or "end" not in result:
            return self._broken(explain_fault(result) if result and "fault" in result else "the board restarted")
        return result | ({"error": explain_fault(result)} if "fault" in result else {})

    def _broken(self, cause: str) -> dict[str, Any]:
        error = f"{cause}; anything after iteration {self._next:,} is lost"
        return {"reason": "link-lost", "error": error, "end": self._next, "missed": self._missed}
