"""`picosla reproduce`."""

from pathlib import Path
from typing import Any

import click

from picosla.cli.common import force_option, json_option, progress_bar, report
from picosla.cli.run_options import port_options


@click.command()
@click.option("-o", "--output", type=click.Path(path_type=Path), default="1979", help="The folder to fill.")
@port_options("emulator")
@click.option("--runs", type=int, default=1000, help="How many runs of each experiment give the statistics.")
@click.option("--seed", type=int, default=1979, help="The seed of the first run, which is the one drawn.")
@click.option(
    "--format", "figure_format", type=click.Choice(["png", "svg", "pdf"]), default="png", help="The figures' file type."
)
@force_option
@json_option
def command(output: Path, as_json: bool, **options: Any) -> None:
    """Repeat the 1979 report's experiments.

    Each experiment runs once on --port, for its figure, and many times on this computer, for statistics. report.md
    compares each statement of the report with the result. It numbers actions from 1, as the report does.
    """
    from picosla.reproduction.reproducing import STEPS, reproduce

    with progress_bar(STEPS, "step") as bar:
        found = reproduce(output, progress=bar.update, **options)
    lines = [
        f"{each.verdict:<10} {each.section:<13} {each.reported}\n{'':<27}{each.measured}" for each in found.statements
    ]
    lines.append(f"\nTarget: {found.runs['needle'].target}; statistics of {options['runs']:,} runs on the host")
    lines.append(f"Report and figures: {found.files['report']}")
    report(found.to_json(), "\n".join(lines), as_json=as_json)
