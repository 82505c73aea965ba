"""Whether the firmware keeps each top rate that picosla accepts, on an emulated board with a flash cache.

Times are the chip's own. It needs `npm install` in tests/rp2350js. The image decides which board is emulated.
"""

import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click
import numpy as np

from picosla.board.deploy import Repl
from picosla.board.image import find_image
from picosla.board.link import Link
from picosla.runs import speed, timing
from picosla.runs.capture import capture
from picosla.runs.controls import Controls
from picosla.runs.options import resolve
from picosla.runs.settings import Settings
from picosla.runs.simulation import simulated_wiring
from picosla.schemes import SCHEMES
from picosla.tables.generate import neville
from picosla.toolchain.board_files import board_files
from picosla_fw.protocol import STEP_HZ, STEPS_PER_US

sys.path.append(str(Path(__file__).parents[2] / "tests/rp2350js"))
import js_chip

_SETTLE_US = 3
_IDLE_PLANT = "def apply(action):\n    global at\n    at = action\ndef measure():\n    return abs(at - 77) / 200\n"

# What one would write first: floats and lists, with no pacing, pins or log.
_PLAIN_LRP = """
import random, time
def plain(table, iterations):
    actions, began = len(table), time.ticks_us()
    right, draw = [0.5] * actions, random.random
    for _ in range(iterations):
        node = 1
        while node < actions:
            node += node + (draw() < right[node])
        penalty = draw() < table[node - actions]
        gain = 0.00075 if penalty else 0.0528
        while node > 1:
            aim = (node & 1) ^ penalty
            node >>= 1
            right[node] += gain * (aim - right[node])
    return iterations * 1e6 / time.ticks_diff(time.ticks_us(), began)
"""


def _at_top_rate(scheme: str, actions: int, plant: str, board: timing.Board, seconds: float, folder: Path) -> Settings:
    rows = 1 << (actions.bit_length() - 2) // 2 + (actions.bit_length() & 1)
    table = neville(grid=(actions // rows, rows)).table
    (folder / "plant.py").write_text(_IDLE_PLANT, encoding="utf-8")
    plants: dict[str, dict[str, Any]] = {
        "table": {"table": table, "switch_every": 2000, "drive_pins": True},
        "file": {"plant": folder / "plant.py", "grid": table.grid, "settle": _SETTLE_US},
    }
    where = plants.get(plant, {"plant": plant, "simulate": table, "switch_every": 2000, "settle": _SETTLE_US})
    slow = resolve(board=board, rate=10, scheme=scheme, seed=0, **where)
    top = STEP_HZ / timing.shortest_period(slow, 5 if plant == "table" else _SETTLE_US * STEPS_PER_US, board)
    return resolve(board=board, rate=top, iterations=round(top * seconds), scheme=scheme, seed=0, **where)


def _run(chip: js_chip.JsChip, settings: Settings, folder: Path) -> str:
    """A run's ring hides a log that is too slow for seconds on end, so this also tells whether it fell behind."""
    lags: list[float] = []
    controls = Controls(lambda logged: lags.append(chip.now() - logged / settings.rate_hz))
    with ExitStack() as stack:
        if wiring := simulated_wiring(settings):
            stack.callback(chip.wire(wiring))
        summary = capture(Link(chip), settings, folder / "run.sla", controls)
    third = max(1, len(lags) // 3)
    behind_ms = 1000 * (np.mean(lags[-third:]) - np.mean(lags[:third]))
    return (
        f"{settings.rate_hz:8,.0f} Hz: {summary['missed_ticks']} of {summary['iterations']:,} ticks missed, "
        f"{summary['lost_records']} records lost, the log's lag grew by {behind_ms:.0f} ms, {summary['ending']}"
    )


@click.command(help=__doc__)
@click.option("--image", type=click.Path(path_type=Path), help="[default: the official one for a Pico]")
@click.option("--scheme", "schemes", multiple=True, default=["lrp"])
@click.option("--actions", "sizes", type=int, multiple=True, default=[128], help="Powers of two.")
@click.option("--plant", "plants", multiple=True, default=["table", "gpio", "adc", "file"])
@click.option("--seconds", default=1.0, help="Of chip time. A table run starts 62 ms ahead, so longer is surer.")
@click.option("--miss-cycles", default=js_chip.MISS_CYCLES, help="What a miss of the flash cache costs.")
@click.option("--peer", is_flag=True, help="Also time lrp written in plain MicroPython.")
def main(
    image: Path | None,
    schemes: list[str],
    sizes: list[int],
    plants: list[str],
    seconds: float,
    miss_cycles: int,
    peer: bool,
) -> None:
    if not js_chip.is_installed():
        raise SystemExit(f"Skipped: {js_chip.ABSENT}")
    with ExitStack() as stack:
        chip = stack.enter_context(
            closing(js_chip.JsChip(image or find_image(), board_files(), miss_cycles=miss_cycles))
        )
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        link = Link(chip)
        hello = link.connect()
        board = speed.measure(link, timing.Board.from_hello(hello))
        print(f"{hello['machine']}, MicroPython {hello['micropython']}: {board.arena_bytes:,} bytes for a run")
        print(f"measured: {board.slowness:.2f} times the costs in RAM, and {board.flash_slowness:.2f} in flash")
        for scheme in schemes:
            for actions in sizes:
                for plant in plants:
                    if SCHEMES[scheme].kernel or plant in ("adc", "file"):
                        settings = _at_top_rate(scheme, actions, plant, board, seconds, folder)
                        print(f"{scheme:9}{actions:6} {plant:6}{_run(chip, settings, folder)}", flush=True)
        if peer:
            repl = Repl(chip)
            repl.execute(_PLAIN_LRP)
            plain = repl.evaluate(f"plain({np.round(neville().table.penalties[0], 3).tolist()}, 1000)")
            print(f"plain MicroPython, lrp, 128 actions, unpaced and unlogged: {plain:,.0f} iterations/s")


if __name__ == "__main__":
    main()
