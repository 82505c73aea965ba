"""`picosla sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import (
    force_option,
    json_option,
    knowledge_option,
    output_option,
    plot_option,
    progress_bar,
    report,
)
from picosla.cli.run_options import Sectioned, given, group, prior_option, scheme_option, size_options, table_options
from picosla.labels import labelled, tabulated
from picosla.schemes import AUTO, LEARNING_SCHEMES, OPTIONS

if TYPE_CHECKING:
    from picosla.sweeps.results import SweepResult


@click.command(cls=Sectioned)
@click.argument("table")
@output_option("A CSV with a row for each scheme and combination of options.", required=False)
@plot_option("beside the CSV")
@click.option(
    "--scheme",
    "schemes",
    type=click.Choice([AUTO, *LEARNING_SCHEMES], case_sensitive=False),
    multiple=True,
    default=[AUTO],
    help="A scheme to run. Repeat the option to compare several.",
)
@click.option("--runs", type=int, default=100, help="How many runs of each scheme and combination of options.")
@click.option("--iterations", type=int, help="The length of each run.  [default: 2000]")
@click.option("--seed", type=int, default=0, help="The first run's seed. Each later run adds 1.")
@group(*(scheme_option(option, ranges=True) for option in OPTIONS.values()), heading="Options of the schemes")
@click.option("--graded", is_flag=True, help="Read each penalty as a noisy number, not as a bit. track implies it.")
@click.option("--simulate-noise", type=float, help="The noise of that number, which runs from 0 to 1.  [default: 0.05]")
@click.option(
    "--good-enough", type=float, help="For track: hold still at this many volts, where a penalty of 1 is 3.3."
)
@prior_option
@size_options
@table_options
@click.option(
    "--platform",
    type=click.Choice(["threads", "dask", "auto"], case_sensitive=False),
    help="Where to run; auto picks the faster.  [default: dask with --scheduler, else threads]",
)
@click.option("--workers", type=int, help="How many threads to use.  [default: as many as are predicted to help]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@knowledge_option
@force_option
@json_option
def command(
    table: str,
    output: Path | None,
    plot: Path | None,
    schemes: tuple[str, ...],
    runs: int,
    platform: str | None,
    workers: int | None,
    scheduler: str | None,
    knowledge: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare schemes and their options over many runs.

    TABLE is a built-in name (neville, needle), a table file or the log of a run on a table. Each run takes the same
    actions as `picosla run` does with its seed. VALUES is a number, a list like 0.25,0.5, or FIRST:LAST:COUNT like
    0.1:0.9:5. Every combination of a scheme's values is run.
    """
    from picosla.agents.advisor.knowledge import KnowledgeBase
    from picosla.agents.advisor.recording import record_sweep
    from picosla.sweeps.cases import expand
    from picosla.sweeps.sweeping import check_outputs, run_cases, write_outputs

    paths = check_outputs(output, plot, force=force, inputs=[table, options["prior"]])
    cases = expand(table, schemes, **given(options))
    with progress_bar(runs * len(cases) * cases[0].iterations, "it") as bar:
        results = run_cases(cases, runs, platform=platform, workers=workers, scheduler=scheduler, progress=bar.update)
    write_outputs(results, paths)
    record_sweep(results, KnowledgeBase(knowledge))
    summary = {
        "table": cases[0].plant_name,
        "target": "host",
        "seed": cases[0].seed,
        "platform": results[0].platform,
        "workers": results[0].workers,
        "predicted_seconds": results[0].predicted_seconds,
        "seconds": sum(result.seconds for result in results),
        "results": [result.to_json() for result in results],
    }
    report(summary, _describe(results), as_json=as_json, wrote={"output": None, "figure": None} | paths)


def _describe(results: "list[SweepResult]") -> str:
    from picosla.sweeps.results import label

    first = results[0]
    heading = {
        "Target": f"host ({first.platform}: {first.workers})",
        "Plant": first.settings.plant_name,
        "Runs": f"{first.runs:,} of {first.settings.iterations:,} iterations, from seed {first.settings.seed}",
        "Time": f"{sum(result.seconds for result in results):.3g} s; predicted {first.predicted_seconds:.3g} s",
    }
    columns = {
        "scheme": [label(each.settings) for each in results],
        "mean regret ± 95%": [
            f"{each.mean_regret:,.1f}" + f" ± {each.regret_margin:,.1f}" * (each.runs > 1) for each in results
        ],
        "found best": [f"{each.found_best:.1%}" for each in results],
        "iterations/s": [f"{each.iterations_per_second / 1e6:.3g} M" for each in results],
    }
    return f"{labelled(heading)}\n\n{tabulated(columns)}"
