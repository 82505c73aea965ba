"""How fast this very board is. The costs in timing.py are from an emulator, and a real flash memory may differ."""

import dataclasses
import json

from picosla.board.faults import FaultError
from picosla.board.link import PATIENCE_S, Link, Message
from picosla.errors import BoardError
from picosla.runs import timing
from picosla.runs.options import resolve
from picosla.runs.settings import Settings
from picosla.runs.setup import setup_commands
from picosla.runs.timing import Board
from picosla_fw.protocol import MESSAGE, MIN_SETTLE, STEP_HZ

MEASURED_ABOVE_HZ = 5000  # a slower run does not depend on the flash memory's speed
_TIMED_ITERATIONS = 30_000
_MARGIN = 1.01  # the trial's start and end count as work, which adds 1 to 5% more


def plan_on(link: Link, hello: Message, settings: Settings) -> Settings:
    """Plan the run for the board that said `hello`. A real board is measured before its first fast run."""
    board = Board.from_hello(hello)
    is_real = link.port.target == "board" and hello["micropython"]
    if is_real and not board.measured_ns and (settings.wishes.rate_hz or 0) > MEASURED_ABOVE_HZ:
        board = measure(link, board)
    return timing.plan(settings, board)


def reference_run() -> Settings:
    """The run that is measured: `lrp` on a table of 128 actions, logged, with no pin driven."""
    return resolve("neville", scheme="lrp", seed=0, drive_pins=False)


def measure(link: Link, board: Board) -> Board:
    """Time the reference run, and have the board remember the result until it restarts. A held latch stays held.

    The clock is set three times too fast, so the ticks that are missed tell how long the work took.
    The board is returned as it was if an earlier plant's code has left too little memory for the run.
    """
    settings = reference_run()
    period = timing.shortest_period(settings, board=dataclasses.replace(board, measured_ns=None)) // 3
    head_start = timing.layout_of(settings, board).lookahead(period)  # made before the first tick
    trial = dataclasses.replace(settings, period=period, settle=MIN_SETTLE, iterations=head_start + _TIMED_ITERATIONS)
    try:
        for command in [*setup_commands(trial), {"do": "start"}]:
            link.request(command)
    except FaultError as fault:
        if fault.code != "no-memory":
            raise
        return board
    result = _result(link)
    measured_ns = round(_MARGIN * (result["end"] + result["missed"]) * period * 1e9 / STEP_HZ / _TIMED_ITERATIONS)
    link.request({"do": "remember", "measured_ns": measured_ns})
    return dataclasses.replace(board, measured_ns=measured_ns)


def _result(link: Link) -> Message:
    deadline = link.port.now() + PATIENCE_S
    while link.port.now() < deadline:
        for message in (json.loads(frame.payload) for frame in link.receive() if frame.kind == MESSAGE):
            if "result" in message:
                result: Message = message["result"] or {"reason": "the board restarted"}
                if result["reason"] != "finished":
                    raise BoardError(f"the run that measures the board's speed broke off: {result['reason']}")
                return result
    raise BoardError(link.silence())
