"""`picosla rules`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import force_option, json_option, output_option, report

if TYPE_CHECKING:
    from picosla.agents.planner import Theory

encoding_option = click.option(
    "--encoding",
    type=click.Choice(["uniform", "rules", "features", "terms"], case_sensitive=False),
    help="What a theory is charged for: nothing, each rule, each condition, or each value named.  [default: terms]",
)

LEGEND = "The most specific rules that fit a case decide it. Counts are of the cases that a rule decides alone."


@click.command()
@click.argument("log", type=click.Path(path_type=Path))
@click.option("--predict", metavar="COLUMN", required=True, help="What the rules are about.")
@click.option("--inputs", metavar="A,B", multiple=True, help="Predict from these columns.  [default: the others]")
@click.option("--ignore", metavar="A,B", multiple=True, help="Leave these columns out.")
@click.option("--next", "next_row", is_flag=True, help="Predict the column's value in the next row.")
@click.option("--bins", type=int, help="Bands to cut the predicted column into.  [default: 4, if it has over 8 values]")
@click.option("--max-rules", type=click.IntRange(1, 1000), default=100)
@encoding_option
@output_option("Save the theory as .json.", required=False)
@force_option
@json_option
def command(
    log: Path,
    predict: str,
    inputs: tuple[str, ...],
    ignore: tuple[str, ...],
    output: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find readable rules that predict a column of a CSV file or a run."""
    from picosla.agents.planner.logs import find_rules
    from picosla.cli.run_options import given
    from picosla.files import check_output

    if output:
        check_output(output, force=force, suffixes=[".json"])
    found = find_rules(log, predict, inputs=_names(inputs), ignore=_names(ignore), **given(options))
    theory = found.theory
    matter = {name: bits for name, bits in found.importances.items() if name in theory.features}
    others = [name for name in found.importances if name not in matter]
    rows = (
        f"{found.rows:,} row{'s' * (found.rows != 1)}"
        if found.sampled == found.rows
        else f"{found.sampled:,} of the {found.rows:,} rows"
    )
    count = len(theory.rules)
    lines = [
        f"{count} rule{'s' * (count != 1)} from {rows} of {log}{f' ({found.target})' if found.target else ''}",
        *(f"  {rule}" for rule in theory.rules),
        LEGEND,
    ]
    if matter:
        listed = ", ".join(f"{name} {bits:.3f}" for name, bits in matter.items())
        lines.append(f"Inputs that matter, in bits a row: {listed}")
    if others:
        lines.append(f"Inputs that add nothing{' to those' * bool(matter)}: {', '.join(others)}")
    result = {
        "predict": theory.outcome.name,
        "target": found.target,
        "rows": found.rows,
        "rows_used": found.sampled,
        "rules": rules_json(theory),
        "inputs_that_matter": matter,
        "other_inputs": others,
    }
    if output:
        theory.save(output, force=force)
        result["output"] = str(output)
        lines.append(f"Wrote {output}")
    report(result, "\n".join(lines), as_json=as_json)


def rules_json(theory: "Theory") -> list[dict[str, Any]]:
    return [
        {"sentence": rule.sentence, "conditions": rule.conditions}
        | {
            key: dict(zip(theory.outcome.labels, getattr(rule, key).values(), strict=True))
            for key in ("probabilities", "counts", "matches")
        }
        for rule in theory.rules
    ]


def _names(lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",") if name.strip()]
