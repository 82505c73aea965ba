"""picosla export."""

from pathlib import Path

import click

from picosla.cli.common import force_option, json_option, output_option
from picosla.cli.plot import log_argument, report_written


@click.command("export")
@log_argument
@output_option("The file to write: .csv or .npz.")
@force_option
@json_option
def command(log: Path, output: Path, force: bool, as_json: bool) -> None:
    """Write a run's records as CSV or NPZ."""
    from picosla.runs.export import export_run
    from picosla.runs.recorded import load

    run = load(log)
    export_run(run, output, force=force)
    report_written(run, output, as_json=as_json)
