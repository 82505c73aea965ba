"""SLOG: starts a run on a board and writes what comes back to a log, in constant memory."""

import json
import logging
import math
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from picosla.board.faults import explain_fault
from picosla.board.frames import Frame
from picosla.board.link import LONG_WORK_S, PARKING_S, PATIENCE_S, Link, Message, relay_print
from picosla.errors import BoardError
from picosla.files import replacing
from picosla.runs import log
from picosla.runs.controls import Controls, parking_on_signals
from picosla.runs.records import RecordFormat
from picosla.runs.settings import Settings
from picosla.runs.setup import setup_commands
from picosla.runs.speed import plan_on
from picosla.runs.summary import summarise
from picosla.runs.tally import Tally
from picosla.runs.wear import warn_of_wear
from picosla.schemes import FALLBACK_SCHEME
from picosla_fw.protocol import BLOCK, BLOCK_HEAD, MESSAGE

_LOG = logging.getLogger(__name__)


class _ReadsBitsError(Exception):
    """`auto` took a user's code for a plant with a graded reading. Only its readings can show that it is not one."""


def warn_of_idle_pins(settings: Settings, *, driving: bool) -> None:
    if settings.plant == "table" and not driving and settings.drive_pins is None:
        _LOG.warning("This board has run a real plant, so its pins are left alone; --drive-pins drives them.")


def capture(link: Link, settings: Settings, path: Path, controls: Controls) -> dict[str, Any]:
    """Run, log, and return the summary. A log already at `path` stays until the board has really started."""
    hello = link.connect()
    planned = plan_on(link, hello, settings)
    warn_of_wear(planned)
    try:
        return link.begin(
            setup_commands(planned), lambda: record(link, planned, path, controls, hello, {"do": "start"})
        )
    except _ReadsBitsError:
        _LOG.warning("%s answers only 0 or 1, so the run starts again with %s.", planned.plant_name, FALLBACK_SCHEME)
        return capture(link, settings.with_scheme(FALLBACK_SCHEME, {}), path, controls)


def record(
    link: Link, settings: Settings, path: Path, controls: Controls, hello: Message, begin: Message
) -> dict[str, Any]:
    """Log the stream that the command `begin` opens, until it ends."""
    attached = begin["do"] == "attach"
    try:
        with replacing(path) as draft:
            draft.touch()  # finds a folder that cannot be written before any pin moves
            started = link.request(begin, patience=LONG_WORK_S + settings.longest_journey_s)
            header = _header(link, settings, hello, started)
            draft.write_bytes(log.opening(header))
        warn_of_idle_pins(settings, driving=header["driving"])
        with closing(log.LogWriter(path)) as writer, parking_on_signals(controls):
            stream = _Stream(link, settings, header, writer, controls, attached)
            ending = stream.follow()
            writer.end(ending)
    except BaseException as error:
        if not attached:
            link.park()
        if isinstance(error, OSError):
            raise BoardError(f"cannot write {path}: {error.strerror}. What was written before still opens") from error
        raise
    return summarise(settings, header, ending, stream.tally)


def _header(link: Link, settings: Settings, hello: Message, started: Message) -> dict[str, Any]:
    # A board that has run by itself since firmware 0.2.0 does not say how long its records are.
    record_bytes = started.get("record_bytes") or (4 if settings.is_graded else 1 + (settings.actions > 128))
    return {
        "format": log.FORMAT,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "target": link.port.target,
        "board": {key: hello[key] for key in ("machine", "micropython", "cpu_hz", "build")},
        "record_bytes": record_bytes,
        **{key: started[key] for key in ("inputs", "float_bytes") if key in started},
        **{key: started[key] for key in ("first", "origin", "missed", "driving", "resumed")},
        "settings": settings.to_json(),
    }


class _Stream:
    def __init__(
        self,
        link: Link,
        settings: Settings,
        header: dict[str, Any],
        writer: log.LogWriter,
        controls: Controls,
        attached: bool,
    ) -> None:
        self._link, self._writer, self._controls, self._attached = link, writer, controls, attached
        self._first, self._format = header["first"], RecordFormat(settings, header)
        self._next, self._missed = header["first"], header["missed"]
        self._limit: int = self._first + (controls.most_iterations or 1 << 60)
        self._fault: Message | None = None  # told before the board tries to park, which it may not survive
        self._journey_s = settings.longest_journey_s
        self._may_read_bits = settings.may_read_bits and not attached
        self.tally = Tally(settings)

    def follow(self) -> dict[str, Any]:
        """Returns the ending. Trouble with the board is an ending too, so that the log is closed properly."""
        try:
            ending = self._listen(PATIENCE_S, obeying=True)
        except BoardError as error:
            ending = self._break_off(str(error))
        if self._fault and self._fault["fault"] == "plant-hung" and not self._attached:
            self._link.interrupt()  # the board has parked, but only Ctrl-C gets it out of the plant's code
        return ending | {"end": min(ending["end"], self._limit)}

    def _break_off(self, cause: str) -> dict[str, Any]:
        """Make the board park, and take what it still holds if it can be heard."""
        if not self._attached:
            self._link.interrupt()
        try:
            ending = self._listen(PARKING_S, obeying=False)
        except BoardError:
            return self._broken(cause)
        return ending | {"error": cause} if ending["reason"] == "interrupted" else ending

    def _listen(self, patience: float, *, obeying: bool) -> dict[str, Any]:
        link, asked, silence = self._link, None, 0.0
        began = link.port.now()
        while True:
            if obeying and (wish := self._wish(link.port.now() - began)) != asked:
                asked = wish
                link.request({"do": wish}, patience=PATIENCE_S / 3 + self._journey_s)
            before = link.port.now()
            frames = link.receive()
            self._log_blocks([frame for frame in frames if frame.kind == BLOCK])
            for message in (json.loads(frame.payload) for frame in frames if frame.kind == MESSAGE):
                relay_print(message)
                if "fault" in message:
                    self._fault = message
                elif "pause" in message:
                    self._log_pause(message["pause"])
                elif "result" in message:
                    return self._ending(message["result"])
            # Time in which this process was suspended is no silence of the board's.
            silence = 0.0 if frames else silence + min(link.port.now() - before, 1.0)
            if not frames and (link.at_repl() or silence > patience + self._journey_s):
                raise BoardError(link.silence())

    def _wish(self, elapsed_s: float) -> str | None:
        """The command that ends the stream, once it is time."""
        controls = self._controls
        if not self._attached:
            return controls.request
        enough = self._next >= self._limit or elapsed_s >= (controls.most_seconds or math.inf)
        return "detach" if controls.request or enough else None

    def _log_blocks(self, frames: list[Frame]) -> None:
        fresh, records, size = [], [], self._format.size
        for frame in frames:
            block = log.Block.decode(frame.payload)
            if self._next <= block.first and self._next < self._limit:  # an interrupted board can send one twice
                wanted = block.records[: max(0, self._limit - block.first) * size]
                self._next, self._missed = block.first + len(wanted) // size, block.missed
                if wanted:
                    fresh.append(Frame(BLOCK, frame.payload[:BLOCK_HEAD] + wanted).encode())
                    records.append(wanted)
        if fresh:
            self._writer.append(b"".join(fresh))
            self.tally.add(self._format.decode(b"".join(records)))
            self._controls.on_progress(self._next - self._first)
            if self._may_read_bits and self.tally.reads_bits and not self._controls.request:
                raise _ReadsBitsError

    def _log_pause(self, pause: Message) -> None:
        self._writer.append(Frame(log.PAUSE, json.dumps(pause).encode()).encode())
        if pause["cause"] == "no-signal":
            _LOG.warning("There is no signal, so the plant is parked. Looking again in %g s.", pause["seconds"])

    def _ending(self, result: Message | None) -> dict[str, Any]:
        if result is None or "end" not in result:
            failed = result and "fault" in result and not self._fault
            return self._broken(explain_fault(result) if result and failed else "the board restarted or gave up")
        return result | ({"error": explain_fault(result)} if "fault" in result else {})

    def _broken(self, cause: str) -> dict[str, Any]:
        cause = f"{explain_fault(self._fault)}; then {cause}" if self._fault else cause
        error = f"{cause}; anything after iteration {self._next:,} is lost"
        return {"reason": "link-lost", "error": error, "end": self._next, "missed": self._missed}
