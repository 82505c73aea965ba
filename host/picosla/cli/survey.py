"""`picosla survey`."""

from pathlib import Path
from typing import Any

import click

from picosla.agents.surveyor.choices import GATES, METHODS, MODELS
from picosla.cli.common import force_option, json_option, notice, output_option, plot_option, progress_bar, report
from picosla.cli.run_options import given, group, plant_options, port_options, size_options
from picosla.labels import TARGET_PHRASES, labelled

team_options = group(
    click.option(
        "--method",
        type=click.Choice(METHODS, case_sensitive=False),
        default="blackboard",
        help="How to choose: `blackboard` lets all the agents compete, and each other name is one agent alone.",
    ),
    click.option("--seed", type=int, help="[default: a new one, which is reported]"),
    click.option("--trace", is_flag=True, help="Print the agents' messages, in KQML, on stderr."),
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
    type=click.Choice(MODELS, case_sensitive=False),
    default="process",
    help="The model that is fitted to the probes: Gaussian processes that allow for a step, or a mixture of experts.",
)
@click.option(
    "--gate",
    type=click.Choice(GATES, case_sensitive=False),
    default="softmax",
    help="With --model experts, the network that assigns each region to an expert.",
)
@plot_option("beside the map")
@click.option("--resume", is_flag=True, help="Continue from the log of probes, up to --budget, and replace the map.")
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

    A TABLE stands in for the plant, and only its responses are used. Repeat the command to resume a survey.
    """
    from picosla.agents.surveyor.figure import plot_survey
    from picosla.agents.surveyor.surveying import log_path, survey
    from picosla.files import check_output
    from picosla.plots.style import FIGURE_SUFFIXES
    from picosla.runs.summary import BROKEN_STATUS, INTERRUPTED_STATUS

    replace, inputs = options["force"] or options["resume"], [options["table"], options["simulate"]]
    check_output(output, force=replace, suffixes=[".csv"], inputs=inputs)
    plot = check_output(plot or output.with_suffix(".png"), force=replace, suffixes=FIGURE_SUFFIXES)
    log = log_path(output)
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
        kept = f" The probes so far are in {log}; to go on, repeat the command with --resume." if log.exists() else ""
        notice(f"Stopped.{kept}")
        raise click.exceptions.Exit(INTERRUPTED_STATUS) from None
    plot_survey(result, plot)
    failed = result.summary["ending"] == "no-signal"
    wrote = {"output": None if failed else output, "figure": plot, "log": log}
    report(result.summary, _describe(result.summary), as_json=as_json, wrote=wrote)
    if result.summary["error"]:
        raise click.exceptions.Exit(BROKEN_STATUS)


def _describe(summary: dict[str, Any]) -> str:
    best = "{best_action}, with a penalty of {best_penalty:.3f} ± {best_uncertainty:.3f}"
    rows = {
        "Target": TARGET_PHRASES[summary["target"]],
        "Plant": "{plant}, {actions:,} actions".format_map(summary),
        "Survey": "{method}, mapped by {model}, seed {seed}".format_map(summary),
        "Probes": "{probes:,}, on {actions_probed:,} actions".format_map(summary),
        "Best action": f"unknown: {summary['error']}" if summary["error"] else best.format_map(summary),
        "Best setting": ", ".join(f"{name} = {value:.10g}" for name, value in (summary["best_setting"] or {}).items()),
        "Range": summary["range"] and "the map's scale covers readings from {:.6g} to {:.6g}".format(*summary["range"]),
        "Saturated": f"{summary['saturated_readings']:,} readings" if summary["saturated_readings"] else None,
        "Uncertainty": f"{summary['rms_uncertainty']:.3f} RMS",
    }
    return labelled(rows)
