"""`picosla plot`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from picosla.cli.common import force_option, json_option, list_option, notice, output_option, report
from picosla.labels import labelled

if TYPE_CHECKING:
    from picosla.runs.recorded import Run

log_argument = click.argument("log", metavar="RUN.sla", type=click.Path(exists=True, dir_okay=False, path_type=Path))


def _split(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _parse_stages(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(stage) for stage in _split(text)]
    except ValueError:
        raise click.BadParameter(f"cannot read {text!r}; write it like 100,500,2000", param_hint="--stages") from None


@click.command("plot")
@log_argument
@output_option("The figure to write: .png, .svg or .pdf.")
@list_option(
    "--panel",
    "panels",
    metavar="NAME[,…]",
    help="Draw only these: reading, setting, inputs, map, penalty, learning, distribution, surface.",
)
@list_option("--stages", metavar="N[,N…]", help="Count visits to each action after these numbers of iterations.")
@click.option("--from-one", is_flag=True, help="Number actions from 1, as the 1979 report does.")
@force_option
@json_option
def command(
    log: Path,
    output: Path,
    panels: str | None,
    stages: str | None,
    from_one: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Draw the actions, penalties and learning curve of a logged run."""
    from picosla.plots.report import plot_run
    from picosla.runs.recorded import load

    run, moments = load(log), _parse_stages(stages)
    plot_run(run, output, panels=_split(panels or ""), stages=moments, first_action=int(from_one), force=force)
    report_written(run, output, as_json=as_json)


def report_written(run: "Run", output: Path, *, as_json: bool) -> None:
    """Name the file written, and warn if the log lacks records or an ending."""
    from picosla.runs.export import has_ending, missing_records

    records, missing = len(run.actions), missing_records(run)
    if missing:
        notice(f"Warning: records missing from this run: {missing:,} of {records + missing:,}.")
    if not has_ending(run):
        notice("Warning: the log has no ending. It was cut short or is still being written, and may lack records.")
    result = {key: run.summary[key] for key in ("target", "ending")} | {"records": records, "lost_records": missing}
    text = labelled({"Target": run.target, "Records": f"{records:,}"})
    report(result, text, as_json=as_json, wrote={"output": output})
