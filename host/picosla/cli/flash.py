"""`picosla flash`."""

import sys
from pathlib import Path
from typing import Any

import click

from picosla.board.models import Microcontroller
from picosla.cli.common import json_option, notice, progress_bar, report
from picosla.cli.run_options import Sectioned, given, port_options, run_options
from picosla.labels import labelled


@click.command(cls=Sectioned)
@click.argument("table", required=False)
@port_options()
@click.option("--drive", type=click.Path(path_type=Path), help="The BOOTSEL drive, if it is not found.")
@click.option("--reinstall", is_flag=True, help="Install MicroPython again on a board that has it.")
@click.option("--erase-files", is_flag=True, help="Install an image even if it formats the board's files.")
@click.option("--autostart", is_flag=True, help="Store the run that the options below describe, to start at power-up.")
@click.option(
    "--brief-history", is_flag=True, help="Keep only resets and faults, so that the run never pauses to write."
)
@click.option("--iterations", type=int, help="[default: 0, which is for ever]")
@run_options
@json_option
def command(
    port: str,
    image: Path | None,
    drive: Path | None,
    reinstall: bool,
    erase_files: bool,
    autostart: bool,
    brief_history: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Install the firmware on a Pico.

    For a new board, hold BOOTSEL while you plug it in, and MicroPython is installed first. Only changed
    files are copied. Any other main.py is kept on the board as main.py.bak.
    """
    from picosla.maintenance.flashing import flash
    from picosla.runs.options import resolve

    if (given(options) or brief_history) and not autostart:
        raise click.UsageError("a table and the options of a run go with --autostart")
    stored = resolve(board=None, **given(options | {"iterations": options["iterations"] or 0})) if autostart else None
    if stored and port == "auto":
        port = stored.wishes.port or port
    with progress_bar(None, "B") as bar:

        def on_copied(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        result = flash(
            port,
            image=image,
            drive=drive,
            reinstall=reinstall,
            erase_files=erase_files,
            autostart=stored,
            brief_history=brief_history,
            before_blind_install=_confirm_plain_board,
            on_copied=on_copied,
        )
    rows = {
        "Board": f"{result['machine']} on {result['port']}",
        "Firmware": f"MicroPython {result['micropython']}, picosla {result['build']}",
        "Files": f"{len(result['copied'])} copied and verified, {len(result['unchanged'])} unchanged",
        "Backup": result["backup"] and f"the board's own main.py is kept as {result['backup']}",
        "Autostart": "it is running by itself, and will at every power-up" if result["autostart"] else None,
    }
    report(result, labelled(rows), as_json=as_json)


def _confirm_plain_board(chip: Microcontroller) -> None:
    notice(
        f"In BOOTSEL mode all {chip.name} boards look alike, and the image for a plain one erases a Pico W's or "
        f"Pico 2 W's files. For a W, get its image from {chip.download_page(wireless=True)} and give it with --image."
    )
    if sys.stdin.isatty():
        click.confirm("Is this a plain Pico or Pico 2, or a board with no files to keep?", abort=True, err=True)
