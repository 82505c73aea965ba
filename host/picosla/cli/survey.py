"""`picosla survey`."""

from pathlib import Path
from typing import Any

import click

from picosla.cli.common import force_option, json_option, notice, output_option, progress_bar, report
from picosla.cli.run_options import given, group, plant_options, port_options, size_options

_METHODS = (
    *("blackboard", "active-selection", "committee", "dynamic", "genetic"),
    *("boundary", "boundary-online", "mimic", "random"),
)

team_options = group(
    click.option(
        "--method",
        type=click.Choice(_METHODS, case_sensitive=False),
        default="blackboard",
        help="The whole team, or one agent alone.",
    ),
    click.option("--seed", type=int, help="[default: a new one, which is reported]"),
    click.option("--trace", is_flag=True, help="Show the agents' KQML on stderr."),
)


def show_message(message: object) -> None:
    notice(str(message))


@click.command()
@click.argument("table", required=False)
@output_option("The map, a .csv table. Its figure and the log of probes go beside it.")
@click.option("--budget", type=int, required=True, metavar="N", help="How many probes to make in all.")
@team_options
@click.option(
    "--model",
    type=click.Choice(["process", "experts"], case_sensitive=False),
    default="process",
    help="What draws the map: Gaussian processes that allow for a cliff, or mixtures of experts.",
)
@click.option(
    "--gate",
    type=click.Choice(["softmax", "multilayer", "gaussian"], case_sensitive=False),
    default="softmax",
    help="Of the experts.",
)
@click.option("--plot", type=click.Path(path_type=Path), help="The figure: .png, .svg or .pdf.  [default: MAP.png]")
@click.option("--resume", is_flag=True, help="Go on from the log, even to a larger budget, and replace the map.")
@port_options()
@click.option("--rate", help="Probes a second, in Hz or like 40kHz.  [default for a table: 2kHz]")
@size_options
@click.option("--bank", type=int, help="The bank to map.  [default: 0]")
@click.option("--noise-bits", type=int, help="Bits of noise added to the table's 8.  [default: 0]")
@plant_options
@force_option
@json_option
def command(output: Path, plot: Path | None, budget: int, trace: bool, as_json: bool, **options: Any) -> None:
    """Map a plant with few probes, as a table for `run`, `sweep` or `run --prior`.

    TABLE is a rehearsal: the surveyor sees only its responses. If a survey is interrupted, the same command resumes it.
    """
    from picosla.agents.surveyor.figure import plot_survey
    from picosla.agents.surveyor.surveying import log_path, survey
    from picosla.files import check_output
    from picosla.plots.style import FIGURE_SUFFIXES

    replace = options["force"] or options["resume"]
    check_output(output, force=replace, suffixes=[".csv"])
    plot = check_output(plot or output.with_suffix(".png"), force=replace, suffixes=FIGURE_SUFFIXES)
    try:
        with progress_bar(budget, "probe") as bar:
            result = survey(
                budget=budget,
                output=output,
                trace=show_message if trace else None,
                progress=lambda done: bar.update(done - bar.n),
                **given(options),
            )
    except KeyboardInterrupt:
        notice(f"Stopped. The probes so far are in {log_path(output)}; to go on, repeat the command with --resume.")
        raise click.exceptions.Exit(130) from None
    plot_survey(result, plot)
    summary = result.summary | {"output": str(output), "figure": str(plot), "log": str(log_path(output))}
    text = (
        "{probes:,} probes of {actions_probed:,} of the {actions:,} actions, on the {target} with seed {seed}.\n"
        "The best is action {best_action}, with a penalty of {best_penalty:.3f} ± {best_uncertainty:.3f}. "
        "The map's RMS uncertainty is {rms_uncertainty:.3f}.\n"
        "Wrote {output}, {figure} and {log}."
    )
    report(summary, text.format_map(summary), as_json=as_json)
