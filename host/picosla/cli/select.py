"""`picosla select`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from picosla.agents.surveyor.choices import AIMS, TASKS
from picosla.cli.common import force_option, json_option, output_option, progress_bar, report
from picosla.cli.rules import split_names
from picosla.cli.survey import show_message, team_options
from picosla.labels import labelled

_RARE = 0.2  # of an equal share of the rows
_LINES_SHOWN = 200


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@output_option("A CSV of the chosen rows.")
@click.option("--target", required=True, metavar="COLUMN", help="What is to be predicted from the other columns.")
@click.option("--budget", type=int, required=True, metavar="N", help="How many rows to choose.")
@click.option("--ignore", multiple=True, metavar="A,B", help="Copy these columns, but take no input from them.")
@click.option(
    "--task",
    type=click.Choice(TASKS, case_sensitive=False),
    default="auto",
    help="With auto, a target of text or of a few whole numbers is a class.",
)
@click.option(
    "--aim",
    type=click.Choice(AIMS, case_sensitive=False),
    default="accuracy",
    help="What the rows should serve: accuracy over all rows, or balanced accuracy, in which all classes count alike.",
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
    aim: str,
    method: str,
    seed: int | None,
    trace: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Choose the rows of a data set that teach a model most.

    If some rows have no target yet, it chooses among those: they are the ones to label next.
    """
    import numpy as np

    from picosla.agents.columns import is_missing
    from picosla.agents.surveyor.dataset import is_classification
    from picosla.agents.surveyor.labelling import could_be_classes, rows_to_label
    from picosla.agents.surveyor.patterns import select_patterns
    from picosla.agents.surveyor.subsets import read_patterns, write_subset
    from picosla.files import check_output
    from picosla.readers import units
    from picosla.readers.sheets import read_sheet

    check_output(output, force=force, suffixes=(".csv", ".tsv", ".txt"), inputs=[data])
    sheet, seed = read_sheet(data, expect=[target]), units.seed("the seed", seed)
    ignored = [name for each in ignore for name in ([each] if each in sheet else split_names((each,)))]
    X, y = read_patterns(sheet, target, ignored, task)
    blank = is_missing(y)
    if 0 < (unlabelled := int(blank.sum())) < budget:
        cause = f"{target} is missing, so rows are chosen for labelling, but only {unlabelled:,} have no label"
        raise sheet.error(int(blank.argmax()), cause)
    if task == "auto":
        task = "classification" if (could_be_classes if unlabelled else is_classification)(y[~blank]) else "regression"
    options: dict[str, Any] = {"aim": aim, "method": method, "task": task, "seed": seed}
    with progress_bar(budget, "row") as bar:
        more: dict[str, Any] = {"budget": budget, "trace": show_message if trace else None}
        if unlabelled:
            rows = np.sort(rows_to_label(X, y, **options, **more))
        else:
            rows = np.sort(select_patterns(X, y, progress=lambda done: bar.update(done - bar.n), **options, **more))
    write_subset(sheet, rows, output)

    def counted(labels: Any) -> dict[str, int]:
        names = (label if isinstance(label, str) else f"{label:.15g}" for label in labels)
        return dict(Counter(names).most_common()) if task == "classification" else {}

    lines, known, chosen = [sheet.lines[row] for row in rows], counted(y[~blank]), counted(y[rows[~blank[rows]]])
    result = options | {"patterns": len(sheet), "unlabelled": unlabelled, "selected": len(rows), "classes": chosen}
    is_rare = known and aim == "accuracy" and min(known.values()) < _RARE * sum(known.values()) / len(known)
    described = {
        "Data": f"{data}, {len(sheet):,} rows, {X.shape[1]:,} inputs",
        "Task": f"{task} of {target}",
        "Aim": {"accuracy": "accuracy over all rows", "balanced": "balanced accuracy: all classes count alike"}[aim],
        "Selection": f"{len(rows):,} rows by {method}, seed {seed}",
        "Classes": ", ".join(f"{count:,} of {name}" for name, count in chosen.items()),
        "Label next": f"of {unlabelled:,} rows with no label, lines {', '.join(map(str, lines[:_LINES_SHOWN]))}"
        + " …" * (len(lines) > _LINES_SHOWN)
        if unlabelled
        else None,
        "Note": f"{list(known)[-1]} is rare; if it matters as much as the others, use --aim balanced"
        if is_rare
        else None,
    }
    report(
        result | {"rows": rows.tolist(), "lines": lines}, labelled(described), as_json=as_json, wrote={"output": output}
    )
