"""The fault campaign's plant, and the checks of a run against what that plant saw."""

import random
from typing import Any

import numpy as np
from fault_saboteur import HARMLESS, SURVIVABLE, Board, require

from picosla.board.link import Link
from picosla.runs.pin_reader import PinReader
from picosla.runs.recorded import Run
from picosla.runs.settings import Pins, Settings
from picosla.runs.summary import BROKEN_STATUS, exit_status
from picosla.targets.wiring import SUPPLY_VOLTS, Wiring

ACTIONS, _LEVELS, SAFE = 16, 4, 9
TABLE = np.arange(ACTIONS) % 3 > 0  # certain penalties, so that a response can be checked
USER_PLANT = """
def apply(action):
    global applied
    applied = action
def measure():
    return applied / 16
"""
# Its settings are numbered as the others' actions are.
PLANT_FILE = """
strobe_pin = 16
enable_pin = 18
[axes]
taps = {{ pins = [0, 1], invert = {invert} }}
duty = {{ pwm = 20, frequency = 100, values = [0.25, 0.5] }}
[axes.knob]
stepper = {{ step = 4, direction = 5, home = 6, backlash = 1, per_unit = 3, speed = 5000 }}
values = [0, 1]
safe = 1
[inputs]
volts = 26
"""
_PARKED_WITHIN_S = 2.2


class Witness:
    """The plant. It answers noisily, better for a low action, and keeps what it saw and said at each strobe."""

    def __init__(self, board: Board, seed: int, settings: Settings) -> None:
        self._board, self._chance = board, random.Random(seed)
        self._reader = PinReader(settings) if settings.apparatus else None
        self.wiring = Wiring(self._respond, _LEVELS, invert=settings.pins.invert, reader=self._reader)
        self.strobes: list[tuple[int, bool, float]] = []
        self.times: list[float] = []

    def _respond(self, action: int) -> dict[int, float]:
        badness = (action + self._chance.uniform(1, 4)) / (ACTIONS + 4)
        penalty, volts = self._chance.random() < badness * (action > 3), SUPPLY_VOLTS * badness
        self.strobes.append((action, penalty, volts))
        self.times.append(self._board.now())
        return {Pins.response: SUPPLY_VOLTS * penalty, Pins.adc: volts}

    def latch(self) -> int | None:
        """None while the enable pin is low."""
        high = self._board.high_pins((1 << 29) - 1)
        if not high >> Pins.enable & 1:
            return None
        return self._reader.action(self._board) if self._reader else self.wiring.action(high)


def check_records(run: Run, witness: Witness) -> None:
    require(not len(run.actions) or run.iterations[-1] < len(witness.strobes), "a record with no strobe")
    require(np.all(np.diff(run.iterations) > 0), "records out of order")
    actions, penalties, volts = np.array(witness.strobes).reshape(-1, 3)[run.iterations].T
    require(np.array_equal(run.actions, actions), "a wrong action")
    if run.readings is None:
        given = TABLE[run.actions] if run.settings.plant == "table" else penalties
        require(np.array_equal(run.penalties, given), "a wrong response")
    else:
        given = actions / ACTIONS if run.settings.source_sha256 else volts
        require(np.allclose(run.readings, given, rtol=0, atol=0.001), "a wrong reading")


def check_report(summary: dict[str, Any] | None, run: Run | None, witness: Witness, kind: str) -> None:
    status = exit_status(summary, endless=False) if summary else BROKEN_STATUS
    logged = len(run.actions) if run else 0
    require(status or logged == len(witness.strobes), "a loss with exit status 0")
    require(not status or kind not in HARMLESS, f"a harmless fault gave exit status {status}")
    require(kind not in SURVIVABLE or (summary and summary["ending"] == "finished"), "the run did not survive")
    if summary and run:
        differing = [key for key, value in summary.items() if not _same(value, run.summary[key])]
        require(not differing, f"the log tells another story than the summary about {differing}")
        require(summary["lost_records"] == sum(length for _, length in run.gaps), "gaps and lost records differ")
        if summary["ending"] == "link-lost":
            require("is lost" in summary["error"], "a lost end that is not named")
        else:  # parking may cut one iteration short, between its strobe and its sample
            unlogged = len(witness.strobes) - logged - summary["lost_records"]
            require(unlogged in ((0,) if summary["ending"] == "finished" else (0, 1)), "an uncounted loss")
            require(kind == "reset" or summary["held_action"] == witness.latch(), "the summary misstates the latch")


def _same(told: Any, logged: Any) -> bool:
    """A mean that is added up block by block can differ in its last bit."""
    return bool(told == logged or (isinstance(told, float) and logged and abs(told / logged - 1) < 1e-12))


def check_latch(board: Board, witness: Witness, settings: Settings, kind: str, struck_at: float) -> None:
    """With the host gone, the strobes must cease and leave the safe action, or the best after a whole run."""
    under_way = witness.times and witness.times[0] <= struck_at
    left_at = struck_at if under_way and kind in ("cut", "long stall", "pulled cable") else board.now()
    before = None
    while before != len(witness.strobes):
        before = len(witness.strobes)
        board.stall(5 / settings.rate_hz)
        require(max(witness.times, default=0) < left_at + _PARKED_WITHIN_S, "the board ran on without a host")
    latch = witness.latch()
    if kind == "reset" and latch is None:
        return
    safe = {SAFE} if witness.strobes else {SAFE, None}
    if len(witness.strobes) == settings.iterations and latch not in safe:
        last = Link(board).greet(wake=False)["last"]
        safe = {last["best"]} if last["reason"] == "finished" else safe
    require(latch in safe, f"the latch holds {latch}")
