"""The options that describe a run, in groups that other commands share. Their defaults are the library's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from picosla.cli.common import F, list_option
from picosla_fw.schemes import DEFAULT_SCHEME, SCHEMES


def group(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that the user gave."""
    return {name: value for name, value in options.items() if value is not None and value is not False}


def port_options(default: str | None = "auto") -> Callable[[F], F]:
    return group(
        click.option("--port", default=default, help="A serial port or pyserial URL, emulator, chip or auto."),
        click.option("--image", type=click.Path(path_type=Path), help="The MicroPython .uf2 to use for a chip."),
    )


size_options = group(
    click.option("--actions", type=int, help="How many actions a real plant or a PROM image has."),
    click.option("--grid", metavar="16x8", help="The axes that the actions lie on, the last varying fastest."),
    click.option("--banks", type=int, help="How many banks a PROM image has."),
    click.option("--stride", type=int, metavar="K", help="Take every K-th entry of the table."),
    list_option("--exclude", metavar="3,8-10", help="Actions that must never reach the pins."),
)

table_options = group(
    click.option("--bank", type=int, help="The bank to start on.  [default: 0]"),
    list_option("--switch-at", metavar="N[,N…]", help="Move to the next bank after these numbers of iterations."),
    click.option("--switch-every", type=int, metavar="N", help="Move to the next bank every N iterations."),
    click.option("--noise-bits", type=int, help="Bits of noise added to the table's 8.  [default: 0]"),
)

prior_option = click.option("--prior", metavar="FILE", help="A table or an earlier run to start from.")

scheme_options = group(
    click.option(
        "--scheme",
        type=click.Choice(list(SCHEMES), case_sensitive=False),
        help=f"[default: {DEFAULT_SCHEME}]",
    ),
    click.option("--alpha", type=float, help="lrp, lri: what a reward keeps of the other branch.  [default: 0.437]"),
    click.option("--beta", type=float, help="lrp: what a penalty keeps of the branch taken.  [default: 0.992]"),
    click.option("--addie-bits", type=int, help="lrp, lri: the counter's width, 4 to 16.  [default: 12]"),
    click.option("--addie-clocks", type=int, help="lrp, lri: clocks an update.  [default: 3/32 of 2^bits]"),
    click.option("--addie-noise", is_flag=True, help="lrp, lri: give the ADDIE its own variance."),
    click.option("--learning-rate", type=float, help="pursuit: the share that a reward moves.  [default: 0.02]"),
    click.option("--discretised", "--discretized", is_flag=True, help="pursuit: equal steps, of half that rate."),
    prior_option,
)

plant_options = group(
    click.option("--plant", metavar="gpio|adc|FILE.py", help="A real plant, in place of a table."),
    click.option("--simulate", metavar="TABLE", help="Wire a table to the pins of the emulator or chip."),
    click.option(
        "--simulate-noise", type=float, help="Its noise on the ADC, as a share of the range.  [default: 0.05]"
    ),
    click.option("--range", metavar="LO:HI", help="Of the reading.  [default: 0:3.3 V; 0:1 for FILE.py]"),
    click.option("--maximise", "--maximize", is_flag=True, help="A higher reading is better."),
    click.option("--average", type=int, metavar="N", help="ADC conversions in a reading, 1 to 256.  [default: 1]"),
    click.option("--settle", help="From the strobe to the sample, in µs or like 15ms."),
    click.option("--safe-action", type=int, help="Where the plant is parked after any fault.  [default: 0]"),
    click.option("--invert", is_flag=True, help="The latch is active low."),
    click.option("--latch-pin", type=int, help="The GPIO of its least significant bit.  [default: 0]"),
    click.option("--strobe-pin", type=int, help="[default: 16]"),
    click.option("--response-pin", type=int, help="[default: 17]"),
    click.option("--enable-pin", type=int, help="[default: 18]"),
    click.option("--adc-pin", type=int, help="[default: 26]"),
    click.option("--drive-pins", is_flag=True, help="Drive them for FILE.py, or for a table after a real plant."),
)

run_options = group(
    click.option("--seed", type=int, help="[default: a new one, which the log keeps]"),
    click.option("--rate", help="Iterations a second, in Hz or like 40kHz.  [default for a table: 2kHz]"),
    scheme_options,
    size_options,
    table_options,
    plant_options,
    click.option("--save-every", metavar="TIME", help="Save what is learned on the board this often, like 10min."),
    click.option("--first-iteration", type=int, help="The number of the first iteration.  [default: 0]"),
)
