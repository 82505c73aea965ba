"""How fast this very board is. The costs in timing.py are from an emulator, and a real flash memory may differ."""

import dataclasses
import json
from contextlib import suppress

from picosla.board.link import PATIENCE_S, Link, Message
from picosla.errors import BoardError, InputError
from picosla.runs import timing
from picosla.runs.options import resolve
from picosla.runs.settings import Settings
from picosla.runs.setup import setup_commands
from picosla.runs.timing import Board
from picosla_fw.protocol import MESSAGE, MIN_SETTLE

_AS_GOOD = 1.05  # a plan for a slow board is taken if its period is at most this much longer
_TRIAL_PERIOD = 30  # steps: faster than any board can learn
_TRIAL_ITERATIONS = 20_000


def plan_on(link: Link, hello: Message, settings: Settings) -> Settings:
    """Plan the run for the board that said `hello`. A real board is timed first, if its speed could matter."""
    board = Board.from_hello(hello)
    if link.port.target == "board" and hello["micropython"] and not board.measured_ns:
        with suppress(InputError):
            cautious, hopeful = timing.plan(settings, board.with_slow_flash()), timing.plan(settings, board)
            if cautious.scheme == hopeful.scheme and cautious.period <= _AS_GOOD * hopeful.period:
                return cautious
        board = measure(link, board)
    return timing.plan(settings, board)


def reference_run() -> Settings:
    """The run that is measured: `lrp` on a table of 128 actions, logged, with no pin driven."""
    return resolve("neville", scheme="lrp", seed=0, drive_pins=False)


def measure(link: Link, board: Board, *, may_restart: bool = True) -> Board:
    """Time the reference run. The board remembers the result until it restarts.

    A held latch stays held, unless an earlier run has left the memory in pieces and the board has to restart.
    Without `may_restart` that raises FaultError instead.
    """
    trial = dataclasses.replace(reference_run(), period=_TRIAL_PERIOD, settle=MIN_SETTLE, iterations=_TRIAL_ITERATIONS)
    link.set_up(setup_commands(trial, timed=True), may_restart=may_restart)
    link.request({"do": "start"})
    return dataclasses.replace(board, measured_ns=_result(link)["measured_ns"])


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
