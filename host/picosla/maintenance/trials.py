"""The doctor's measurements: short, real runs on the board."""

import tempfile
from pathlib import Path

from picosla.board.link import Link, Message
from picosla.errors import BoardError
from picosla.runs.capture import record
from picosla.runs.controls import Controls
from picosla.runs.options import resolve
from picosla.runs.recorded import Run, load
from picosla.runs.settings import Pins
from picosla.runs.setup import setup_commands
from picosla.runs.summary import describe_ending
from picosla.targets.wiring import SUPPLY_VOLTS, Wiring
from picosla_fw.protocol import FILLER, FRAME_BYTES

JUMPER = Wiring(lambda action: {Pins.response: SUPPLY_VOLTS * action}, levels=1)

_FLOOD_FRAMES = 48
_LOOP_ITERATIONS = 2000


def link_speed(link: Link) -> tuple[float, int]:
    """Bytes a second by the board's clock, and the frames that did not arrive whole."""
    link.overheard()
    flood = link.request({"do": "flood", "frames": _FLOOD_FRAMES})
    arrived = sum(frame.kind == FILLER for frame in link.overheard())
    return flood["bytes"] * 1e6 / max(1, flood["microseconds"]), max(0, flood["bytes"] // FRAME_BYTES - arrived)


def closed_loop(link: Link, hello: Message) -> Run:
    """Random bits on GP0, read back on GP17, at the 1979 hardware's best rate. It ends parked, with GP0 low."""
    settings = resolve(plant="gpio", actions=2, scheme="lri", alpha=1, seed=0, iterations=0, rate=20_000, settle=3)

    def on_progress(iterations: int) -> None:
        if iterations >= _LOOP_ITERATIONS:
            controls.request = "park"

    controls = Controls(on_progress)
    link.set_up(setup_commands(settings, self_test=True))
    with tempfile.TemporaryDirectory(prefix="picosla-") as folder:
        path = Path(folder, "trial.sla")
        summary = record(link, settings, path, controls, hello, {"do": "start"})
        if summary["ending"] != "parked":
            raise BoardError(f"a trial run failed: {describe_ending(summary)}")
        return load(path)
