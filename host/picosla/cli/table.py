"""`picosla table`: make, convert and draw penalty tables."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import F, force_option, json_option, list_option, notice, output_option, plot_option, report
from picosla.errors import InputError
from picosla.labels import labelled

if TYPE_CHECKING:
    from picosla.tables import Table

_BANKS_LISTED = 8


def _range(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        first, last = map(float, text.split(":"))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not FIRST:LAST, such as 0.3:4.8") from None
    return first, last


def _range_option(axis: str) -> Callable[[F], F]:
    description = f"A formula's range of {axis}, ends included.  [default: 0:1]"
    return click.option(f"--{axis}-range", axis, callback=_range, metavar="FIRST:LAST", help=description)


@click.command()
@click.argument("source")
@output_option("The table to write: .csv, or a PROM image, .bin or .hex.", required=False)
@plot_option()
@click.option("--grid", metavar="16x8", help="The number of points on each axis; the last varies fastest.")
@_range_option("x")
@_range_option("y")
@_range_option("z")
@click.option("--value", metavar="COLUMN", help="The column of a scan that holds the reading, or a formula of columns.")
@list_option("--axes", metavar="COLUMNS", help="The 1 to 3 columns that hold the setting, with commas between.")
@click.option("--matrix", is_flag=True, help="The scan is a grid of readings, with its two axes along the edges.")
@click.option("--maximise", "--maximize", is_flag=True, help="High values are good; otherwise low ones are.")
@click.option(
    "--scale",
    type=click.Choice(["auto", "ratio", "range", "none"]),
    default="auto",
    help="Which values become the two extreme penalties: 0 and the highest (ratio), the lowest and the highest "
    "(range), or 0 and 1 (none). auto is ratio when maximising values of 0 or more, and otherwise range.",
)
@click.option(
    "--compression",
    type=float,
    help="Shrink penalties toward 0.5 by this factor.  [default: 0.95 when values are scaled]",
)
@click.option("--reflect", is_flag=True, help="Add a second bank (a plant to switch to), with every axis reversed.")
@click.option("--stride", type=int, default=1, metavar="K", help="Keep every K-th entry.")
@click.option("--actions", type=int, help="The number of actions after the stride; a PROM image needs it.")
@click.option("--banks", type=int, help="How many banks a PROM image has, or how many time slices to make.")
@click.option("--link", metavar="0:18", help="The source and destination of a link in a .k7 radio trace.")
@click.option("--frequency", metavar="7.1MHz", help="Where to tune the antenna of an .s1p or .s2p file.")
@click.option("--seed", type=int, help="For solar: chooses the shadows.  [default: 0]")
@force_option
@json_option
def command(
    source: str,
    output: Path | None,
    plot: Path | None,
    axes: str | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Make, convert or draw a penalty table.

    A table gives each action's probability of a penalty, and stands in for real hardware.

    SOURCE is a built-in (neville, needle, solar), a formula in x, y and z, a table file, a scan (text or .xlsx),
    a radio trace (.k7, .k7.gz) or an antenna's sweep (.s1p, .s2p).

    \b
      picosla table neville -o neville.hex --plot neville.png
      picosla table "sin(9*x) * y" --grid 32x8 --maximise -o ridge.csv
      picosla table scan.csv --value power --axes L,C --maximise -o tuner.csv
      picosla table trace.k7.gz --link 0:18 --banks 24 -o link.csv
      picosla table antenna.s1p --frequency 7.1MHz -o tuner.csv
    """
    from picosla.cli.table_source import make_surface
    from picosla.files import check_output
    from picosla.readers.matrices import looks_like_matrix
    from picosla.readers.rows import NoHeaderError
    from picosla.tables import TABLE_SUFFIXES, save_table

    is_scan = options["value"] or options["matrix"]
    if output:
        check_output(output, force=force, suffixes=TABLE_SUFFIXES, inputs=[source] if is_scan else [])
    if plot:
        from picosla.plots.style import FIGURE_SUFFIXES, save_figure
        from picosla.plots.surface import surface_figure

        check_output(plot, force=force, suffixes=FIGURE_SUFFIXES)

    ranges = {axis: ends for axis in "xyz" if (ends := options.pop(axis))}
    columns = [name.strip() for name in axes.split(",")] if axes else []
    try:
        surface = make_surface(source, ranges=ranges, axes=columns, **options)
    except NoHeaderError as error:
        if not options["matrix"] and looks_like_matrix(source):
            raise InputError(f"{error}. It looks like a grid with its axes along the edges: try --matrix") from None
        raise
    for note in surface.notes:
        notice(note)
    if output:
        save_table(surface.table, output, force=force)
    if plot:
        save_figure(surface_figure(surface.table, fine=surface.fine), plot)
    result, text = _summary(surface.table)
    report(result | {"notes": surface.notes}, text, as_json=as_json, wrote={"output": output, "figure": plot})


def _summary(table: "Table") -> tuple[dict[str, Any], str]:
    from picosla.tables import format_grid

    best = table.penalties.argmin(axis=1).tolist()
    low, high = table.penalties.min(axis=1).tolist(), table.penalties.max(axis=1).tolist()
    shape = f"grid {format_grid(table.grid)}" if table.grid else "no grid"
    rows = {"Table": f"{table.name}: {table.actions:,} actions, {shape}"}
    columns = list(zip(table.labels, table.coordinates.values(), strict=True))
    for bank, action in enumerate(best[:_BANKS_LISTED]):
        place = ", ".join(f"{label.heading} = {column[action]:.7g}" for label, column in columns)
        where = f" ({place})" if place else ""
        rows[f"Bank {bank}"] = f"penalties {low[bank]:.3f} to {high[bank]:.3f}, best action {action}{where}"
        if ties := int((table.penalties[bank] == low[bank]).sum()) - 1:
            rows[f"Bank {bank}"] += f", tied with {ties:,} more"
    if table.banks > _BANKS_LISTED:
        rows["…"] = f"of {table.banks} banks; --json has the best action of each"
    result = {
        "name": table.name,
        "actions": table.actions,
        "banks": table.banks,
        "grid": table.grid,
        "best_action": best[0],
        "best_setting": {label.name: float(column[best[0]]) for label, column in columns} or None,
        "units": {label.name: label.unit for label in table.labels},
        "best_actions": best,
        "min_penalty": min(low),
        "max_penalty": max(high),
    }
    return result, labelled(rows)
