"""`picosla history`."""

from pathlib import Path

import click

from picosla.cli.common import force_option, json_option, output_option, plot_option, progress_bar, report


@click.command()
@output_option("A CSV file, with a row for each sample and event.", required=False)
@plot_option()
@click.option("--port", default="auto", help="A serial port, a pyserial URL or auto.")
@force_option
@json_option
def command(output: Path | None, plot: Path | None, port: str, force: bool, as_json: bool) -> None:
    """Show what a board did while it ran by itself.

    The board keeps about two weeks of its setting and reading, and each search, fault, limit, lost signal and
    reset. Reading them does not stop the run.
    """
    from picosla.unattended.reading import history

    with progress_bar(None, "B") as bar:
        found = history(port, output=output, plot=plot, force=force, on_read=bar.update)
    report(found.to_json(), str(found), as_json=as_json, wrote={"output": output, "plot": plot})
