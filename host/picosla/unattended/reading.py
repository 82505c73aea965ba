"""`picosla history`: fetches the history from a board, without disturbing its run."""

import base64
import functools
import logging
import time
from collections.abc import Callable

from picosla.board.link import Link, Message, Port, check_firmware
from picosla.claims import claiming
from picosla.errors import BoardError
from picosla.files import PathLike
from picosla.runs.standalone import StoredRun, state_in_words
from picosla.targets.opening import open_port
from picosla.unattended.dating import stretches_of
from picosla.unattended.entries import parse
from picosla.unattended.report import History, check_outputs
from picosla.unattended.rows import rows_of

_LOG = logging.getLogger(__name__)


@claiming()
def history(
    port: PathLike | Port = "auto",
    *,
    output: PathLike | None = None,
    plot: PathLike | None = None,
    force: bool = False,
    on_read: Callable[[int], object] = lambda count: None,
) -> History:
    """Read what a board has kept of its standalone runs, and write it as CSV to `output` and as a figure to `plot`.

    `on_read` is told the number of bytes in each piece that arrives.
    """
    check_outputs(output, plot, force=force)
    with open_port(port, may_emulate=False) as opened:
        link = Link(opened)
        hello = link.greet(wake=False)
        check_firmware(hello, any_build=True)
        if hello["protocol"] < 2:
            raise BoardError("the board's firmware keeps no history; `picosla flash --autostart` updates it")
        segments, last = _fetch(link, on_read)
        entries = (entry for segment in segments for entry in parse(segment))
        stretches = stretches_of(entries, now=time.time(), uptime=last["seconds"])
        rows = list(rows_of(stretches, functools.cache(functools.partial(StoredRun.read, link))))
    if not rows:
        raise BoardError("the board has no history; it keeps one once `picosla flash --autostart` has stored a run")
    if last["error"]:
        _LOG.warning("The board cannot write its history (error %s), so some may be missing.", last["error"])
    found = History(opened.target, state_in_words(hello), rows)
    found.write(output, plot, force=force)
    return found


def _fetch(link: Link, on_read: Callable[[int], object]) -> tuple[list[bytes], Message]:
    """The bytes of each file, oldest first, and the last reply."""
    segments, number, data = [], 0, b""
    while True:
        reply = link.request({"do": "history", "segment": number, "offset": len(data)})
        piece = base64.b64decode(reply["data"])
        data += piece
        on_read(len(piece))
        if not piece:
            segments.append(data)
            if number >= reply["last"]:
                return segments, reply
            number, data = max(number + 1, reply["first"]), b""
