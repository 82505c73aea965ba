"""The doctor's measurements: short, real runs on the board."""

import dataclasses
import tempfile
from pathlib import Path

from picosla.board.link import Link, Message
from picosla.errors import BoardError
from picosla.runs import timing
from picosla.runs.capture import record, setup_commands
from picosla.runs.controls import Controls
from picosla.runs.options import resolve
from picosla.runs.recorded import Run, load
from picosla.runs.settings import Pins, Settings
from picosla.runs.summary import describe_ending
from picosla.targets.wiring import SUPPLY_VOLTS, Wiring
from picosla_fw.protocol import FILLER, FRAME_BYTES, LOOKAHEAD, MIN_SETTLE, STEP_HZ

JUMPER = Wiring(lambda action: {Pins.response: SUPPLY_VOLTS * action}, levels=1)

_FLOOD_FRAMES = 48
_HEAD_STARTS = 3  # the length of the overloaded run; by 2 the clock has caught up with the kernel
_LOOP_ITERATIONS = 2000


def link_speed(link: Link) -> tuple[float, int]:
    """Bytes a second by the board's clock, and the frames that did not arrive whole."""
    link.overheard()
    flood = link.request({"do": "flood", "frames": _FLOOD_FRAMES})
    arrived = sum(frame.kind == FILLER for frame in link.overheard())
    return flood["bytes"] * 1e6 / max(1, flood["microseconds"]), max(0, flood["bytes"] // FRAME_BYTES - arrived)


def top_rate(link: Link, hello: Message) -> tuple[float, float]:
    """The iterations a second that the board makes and logs, and the most that picosla would ask of it.

    The clock is set to twice that, with no pin driven, and the ticks missed tell how long the work took.
    """
    settings = resolve("neville", scheme="lrp", seed=0, drive_pins=False)
    period = timing.shortest_period(settings) // 2
    head_start = LOOKAHEAD // period  # made before the first tick
    iterations = round(_HEAD_STARTS * head_start)
    overloaded = dataclasses.replace(settings, period=period, settle=MIN_SETTLE, iterations=iterations)
    summary = _trial(link, hello, overloaded, Controls(), "finished").summary
    seconds = (summary["iterations"] + summary["missed_ticks"]) * period / STEP_HZ
    return (summary["iterations"] - head_start) / seconds, timing.top_rate(settings)


def closed_loop(link: Link, hello: Message) -> Run:
    """Random bits on GP0, read back on GP17, at the 1979 hardware's best rate. It ends parked, with GP0 low."""
    settings = resolve(plant="gpio", actions=2, scheme="lri", alpha=1, seed=0, iterations=0, rate=20_000, settle=3)

    def on_progress(iterations: int) -> None:
        if iterations >= _LOOP_ITERATIONS:
            controls.request = "park"

    controls = Controls(on_progress)
    return _trial(link, hello, settings, controls, "parked")


def _trial(link: Link, hello: Message, settings: Settings, controls: Controls, ending: str) -> Run:
    # Not `Link.set_up`, which may restart the board and so park a latch that it holds.
    for command in setup_commands(settings, self_test=True):
        link.request(command)
    with tempfile.TemporaryDirectory(prefix="picosla-") as folder:
        path = Path(folder, "trial.sla")
        summary = record(link, settings, path, controls, hello, {"do": "start"})
        if summary["ending"] == "parked" != ending:
            raise KeyboardInterrupt
        if summary["ending"] != ending:
            raise BoardError(f"a trial run failed: {describe_ending(summary)}")
        return load(path)
