"""`picosla select`."""

from pathlib import Path

import click

from picosla.agents.surveyor.choices import TASKS
from picosla.cli.common import force_option, json_option, output_option, progress_bar, report
from picosla.cli.survey import show_message, team_options
from picosla.labels import labelled


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@output_option("A CSV of the chosen rows.")
@click.option("--target", required=True, metavar="COLUMN", help="What is to be predicted from the other columns.")
@click.option("--budget", type=int, required=True, metavar="N", help="How many rows to choose.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Copy this column, but take no input from it.")
@click.option(
    "--task",
    type=click.Choice(TASKS, case_sensitive=False),
    default="auto",
    help="With auto, a target of text or of a few whole numbers is a class.",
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
    from picosla.agents.surveyor.patterns import is_classification, select_patterns
    from picosla.agents.surveyor.subsets import read_patterns, write_subset
    from picosla.files import check_output
    from picosla.readers import units
    from picosla.readers.sheets import read_sheet

    check_output(output, force=force, suffixes=(".csv", ".tsv", ".txt"), inputs=[data])
    sheet, seed = read_sheet(data, expect=[target]), units.seed("the seed", seed)
    X, y = read_patterns(sheet, target, ignore, task)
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
    described = {
        "Data": f"{data}, {len(sheet):,} rows, {X.shape[1]:,} inputs",
        "Task": f"{task} of {target}",
        "Selection": f"{len(rows):,} rows by {method}, seed {seed}",
    }
    report(result | {"rows": sorted(rows.tolist())}, labelled(described), as_json=as_json, wrote={"output": output})
