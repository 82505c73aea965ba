"""The options that describe a run, in groups that other commands share. Their defaults are the library's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from picosla.cli.common import F, list_option
from picosla.schemes import AUTO, LEARNING_SCHEMES, OPTIONS, SCHEMES, flag_of, owners_of
from picosla_fw.schemes import Option


class Sectioned(click.Command):
    """A command whose help lists its options under the headings that `group` gave them."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections.setdefault(vars(parameter).get("heading", "Options"), []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def group(*options: Callable[[F], F], heading: str = "") -> Callable[[F], F]:
    def decorate(function: F) -> F:
        parameters = vars(function).setdefault("__click_params__", [])
        earlier = len(parameters)
        for option in reversed(options):
            function = option(function)
        for parameter in parameters[earlier:] if heading else ():
            vars(parameter).setdefault("heading", heading)
        return function

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that the user gave."""
    return {name: value for name, value in options.items() if value is not None and value is not False}


def port_options(default: str | None = "auto") -> Callable[[F], F]:
    where = "Where to run: a serial port or pyserial URL; emulator or chip, which emulate a Pico; host, for a plant "
    where += "that this computer drives itself; or auto."
    return group(
        click.option("--port", default=default, help=where),
        click.option("--image", type=click.Path(path_type=Path), help="The MicroPython .uf2 to use for a chip."),
    )


def scheme_option(option: Option, *, ranges: bool = False) -> Callable[[F], F]:
    """As the scheme declares it. With `ranges` it takes several values, for a sweep."""
    flags = [flag_of(name) for name in (option.name, option.alias) if name]
    description = f"For {' and '.join(owners_of(option.name))}. {option.help}"
    if option.kind is bool:
        return click.option(*flags, is_flag=True, help=description)
    description += " From {} to {}.".format(*option.bounds) + f"  [default: {option.default}]" * bool(option.default)
    if ranges:
        return list_option(*flags, metavar="VALUES", help=description)
    return click.option(*flags, type=option.kind, help=description)


size_options = group(
    click.option("--actions", type=int, help="How many actions a real plant or a PROM image has, in no order."),
    click.option("--grid", metavar="16x8", help="The number of values on each axis. The last varies fastest."),
    list_option("--exclude", metavar="3,8-10", help="Actions that must never reach the plant."),
    click.option("--banks", type=int, help="How many banks (whole tables of penalties) a PROM image has."),
    click.option("--stride", type=int, metavar="K", help="Take every K-th entry of the table."),
    heading="The actions to choose from",
)

table_options = group(
    click.option("--bank", type=int, help="The bank to start on.  [default: 0]"),
    list_option("--switch-at", metavar="N[,N…]", help="Move to the next bank after these numbers of iterations."),
    click.option("--switch-every", type=int, metavar="N", help="Move to the next bank every N iterations."),
    click.option("--noise-bits", type=int, help="Bits of noise added to the table's 8-bit values.  [default: 0]"),
    heading="A table as the plant",
)

prior_option = click.option("--prior", metavar="FILE", help="A table or an earlier run that says where to look first.")


def _load_policy(_context: click.Context, _option: click.Parameter, path: str | None) -> Any:
    if path is None:
        return None
    from picosla.agents.policy import Policy

    return Policy.load(path)


scheme_options = group(
    click.option(
        "--scheme",
        type=click.Choice([AUTO, *LEARNING_SCHEMES], case_sensitive=False),
        metavar="NAME",
        help="The rule that chooses actions. "
        + "".join(f"{name}: {SCHEMES[name].summary}. " for name in LEARNING_SCHEMES)
        + f"{AUTO}: whichever suits the plant and the rate.  [default: {AUTO}]",
    ),
    prior_option,
    click.option(
        "--policy",
        metavar="FILE",
        callback=_load_policy,
        help="Learn nothing, and follow what `plan` or `arbitrate` saved for this plant.",
    ),
    click.option("--seed", type=int, help="Fixes the random choices.  [default: a new one, which the log keeps]"),
    *map(scheme_option, OPTIONS.values()),
    heading="Learning",
)

plant_options = group(
    group(
        click.option(
            "--plant",
            metavar="FILE.toml|FILE.py|adc|gpio",
            help="Real hardware: as a plant file describes it, through your own code, or answering with a voltage "
            "or a bit.",
        ),
        click.option("--settle", metavar="TIME", help="The wait before each reading, in µs or like 15ms."),
        click.option("--maximise", "--maximize", is_flag=True, help="A higher reading is better."),
        click.option(
            "--range",
            metavar="LO:HI",
            help="The span of the readings.  [default: 0:3.3 V for adc; found as it goes for FILE.py]",
        ),
        click.option("--good-enough", type=float, help="Hold still while the reading is this good, in its own units."),
        click.option("--average", type=int, metavar="N", help="ADC conversions in a reading, 1 to 256.  [default: 1]"),
        click.option("--safe-action", type=int, help="Where the plant is left after any fault.  [default: 0]"),
        click.option("--backlash", type=float, help="For FILE.py: the slack of each axis, which is then taken up."),
        click.option(
            "--simulate",
            metavar="[TABLE|MODEL.py]",
            is_flag=False,
            flag_value="model",
            help="Rehearse on an emulated board, wired to a table or a model. Alone, it takes the plant file's model.",
        ),
        click.option(
            "--simulate-noise", type=float, help="That table's noise, as a share of the range.  [default: 0.05]"
        ),
        heading="A real plant",
    ),
    group(
        click.option("--latch-pin", type=int, help="The GPIO of the action's least significant bit.  [default: 0]"),
        click.option("--invert", is_flag=True, help="The action's pins are active low."),
        click.option("--strobe-pin", type=int, help="Rises when a new action is on the pins.  [default: 16]"),
        click.option("--response-pin", type=int, help="For gpio: low is a reward, high a penalty.  [default: 17]"),
        click.option("--enable-pin", type=int, help="High while the action's pins are driven.  [default: 18]"),
        click.option("--adc-pin", type=int, help="For adc: the voltage, on 26, 27 or 28.  [default: 26]"),
        click.option(
            "--drive-pins", is_flag=True, help="Drive the pins for FILE.py too, or for a table after a real plant."
        ),
        heading="Pins",
    ),
)

run_options = group(
    click.option("--rate", help="Iterations a second, in Hz or like 40kHz.  [default for a table: 2kHz]"),
    click.option("--save-every", metavar="TIME", help="Save what is learned on the board this often, like 10min."),
    click.option("--first-iteration", type=int, help="The number of the first iteration.  [default: 0]"),
    size_options,
    plant_options,
    table_options,
    scheme_options,
)
