"""How fast the firmware runs on the emulated RP2040 at 125 MHz, beside the same rule in plain MicroPython.

Times are the chip's own. Usage: python scripts/benchmarks/chip.py [--scheme S ...] [--actions N ...]
"""

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from picosla.board.deploy import Repl
from picosla.board.image import find_image
from picosla.maintenance.flashing import flash
from picosla.runs import timing
from picosla.runs.options import resolve
from picosla.runs.running import run_to_log
from picosla.runs.settings import Settings
from picosla.runs.simulation import simulated_wiring
from picosla.tables.generate import neville
from picosla.targets.chip import Chip
from picosla.toolchain.board_files import board_files
from picosla_fw.protocol import STEP_HZ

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


def _run(settings: Settings, image: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        chip = Chip(image, board_files(), simulated_wiring(settings))
        return run_to_log(settings, Path(folder, "run.sla"), port=chip)


@click.command()
@click.option("--scheme", "schemes", multiple=True, default=["lrp"])
@click.option("--actions", "sizes", type=int, multiple=True, default=[128], help="Powers of two.")
@click.option("--plant", "plants", multiple=True, default=["table", "gpio", "adc"])
@click.option("--seconds", default=1.0, help="Of chip time. A table run starts 62 ms ahead, so longer is surer.")
@click.option("--image", type=click.Path(path_type=Path))
def main(schemes: list[str], sizes: list[int], plants: list[str], seconds: float, image: Path | None) -> None:
    image = find_image(image)
    repl = Repl(Chip(image, {}))
    repl.execute(_PLAIN_LRP)
    plain = repl.evaluate(f"plain({np.round(neville().table.penalties[0], 3).tolist()}, 1000)")
    print(f"plain MicroPython, lrp, 128 actions, unpaced and unlogged: {plain:,.0f} iterations/s")
    blank = Chip(image, {})
    for state in ("blank", "up to date"):
        began = blank.now()
        flash(blank)
        print(f"flash, on a board that is {state}: {blank.now() - began:.1f} s")
    for scheme in schemes:
        for actions in sizes:
            rows = 1 << (actions.bit_length() - 2) // 2 + (actions.bit_length() & 1)
            table = neville(grid=(actions // rows, rows)).table
            for plant in plants:
                where: Any = {"table": table} if plant == "table" else {"plant": plant, "simulate": table, "settle": 3}
                options: Any = {"scheme": scheme, "seed": 0, "switch_every": 2000, **where}
                slow = resolve(rate=100, **options)
                top = STEP_HZ / timing.shortest_period(slow, 30 if plant != "table" else 5)
                settings = resolve(rate=top, iterations=round(top * seconds), **options)
                summary = _run(settings, image)
                print(
                    f"{scheme:9}{actions:6} {plant:6} top rate {top:7,.0f} Hz for {seconds:g} s: "
                    f"{summary['missed_ticks']} missed, {summary['lost_records']} lost",
                    flush=True,
                )


if __name__ == "__main__":
    main()
