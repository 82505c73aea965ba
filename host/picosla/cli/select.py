"""`picosla select`."""

from pathlib import Path

import click

from picosla.cli.common import force_option, json_option, output_option, progress_bar, report
from picosla.cli.survey import show_message, team_options


@click.command()
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@output_option("A CSV of the chosen rows.")
@click.option("--target", required=True, metavar="COLUMN", help="What is to be predicted from the other columns.")
@click.option("--budget", type=int, required=True, metavar="N", help="How many rows to choose.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Copy this column, but take no input from it.")
@click.option(
    "--task",
    type=click.Choice(["auto", "classification", "regression"], case_sensitive=False),
    default="auto",
    help="auto takes text, or a few whole numbers, for classes.",
)
@team_options
@force_option
@json_option
def command(
    data: Path,
    output: Path,
    target: str,
    budget: int,
    ignore: tuple[str, ...],
    task: str,
    method: str,
    seed: int | None,
    trace: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Choose the rows of a data set that teach a network most."""
    from picosla.agents.surveyor.patterns import checked_seed, is_classification, select_patterns
    from picosla.agents.surveyor.subsets import read_patterns, write_subset
    from picosla.files import check_output
    from picosla.sheets import read_sheet

    if output.exists() and output.samefile(data):
        raise click.UsageError(f"{output} is the data itself; choose another name")
    check_output(output, force=force, suffixes=(".csv", ".tsv", ".txt"))
    sheet, seed = read_sheet(data, expect=[target]), checked_seed(seed)
    X, y = read_patterns(sheet, target, ignore)
    if task == "auto":
        task = "classification" if is_classification(y) else "regression"
    with progress_bar(budget, "row") as bar:
        rows = select_patterns(
            X,
            y,
            budget=budget,
            method=method,
            seed=seed,
            task=task,
            trace=show_message if trace else None,
            progress=lambda done: bar.update(done - bar.n),
        )
    write_subset(sheet, rows, output)
    result = {"method": method, "task": task, "seed": seed, "patterns": len(sheet), "selected": len(rows)}
    text = f"Chose {len(rows):,} of {len(sheet):,} rows for {task}, by {method} with seed {seed}. Wrote {output}."
    report(result | {"rows": sorted(rows.tolist()), "output": str(output)}, text, as_json=as_json)
