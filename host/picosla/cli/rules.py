"""`picosla rules`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import force_option, json_option, output_option, report
from picosla.cli.run_options import given
from picosla.files import check_output
from picosla.labels import TARGET_PHRASES, labelled

if TYPE_CHECKING:
    from picosla.agents.planner import Theory
    from picosla.agents.planner.logs import Findings

encoding_option = click.option(
    "--encoding",
    type=click.Choice(["uniform", "rules", "features", "terms"], case_sensitive=False),
    help="The complexity penalty: none, or per rule, per condition or per value named.  [default: terms]",
)

LEGEND = (
    "A probability is the frequency among all the rows that meet the conditions. An odds ratio is the rule's own\n"
    "effect, fitted together with the other rules: above 1 it makes the outcome likelier."
)


@click.command()
@click.argument("log", type=click.Path(path_type=Path))
@click.option("--predict", metavar="COLUMN", required=True, help="The column that the rules predict.")
@click.option("--inputs", metavar="A,B", multiple=True, help="Predict from these columns.  [default: the others]")
@click.option("--ignore", metavar="A,B", multiple=True, help="Leave these columns out.")
@click.option("--next", "next_row", is_flag=True, help="Predict the column's value in the next row.")
@click.option("--bins", type=int, help="Bands to cut the predicted column into.  [default: 4, if it has over 8 values]")
@click.option("--max-rules", type=click.IntRange(1, 1000), default=100, help="The most rules to learn.")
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

    if output:
        check_output(output, force=force, suffixes=[".json"])
    found = find_rules(log, predict, inputs=split_names(inputs), ignore=split_names(ignore), **given(options))
    theory = found.theory
    matter = {name: bits for name, bits in found.importances.items() if name in theory.features}
    others = [name for name in found.importances if name not in matter]
    result = {
        "predict": theory.outcome.name,
        "target": found.target,
        "rows": found.rows,
        "rows_used": found.sampled,
        "held_out": found.held_out and found.held_out._asdict(),
        "rules": rules_json(theory),
        "inputs_that_matter": matter,
        "other_inputs": others,
    }
    if output:
        theory.save(output, force=force)
    report(result, _describe(found, log, matter, others), as_json=as_json, wrote={"output": output})


def _describe(found: "Findings", log: Path, matter: dict[str, float], others: list[str]) -> str:
    rows = {
        "Target": found.target and TARGET_PHRASES[found.target],
        "Log": log,
        "Rows": f"{found.rows:,}" + f", sampled down to {found.sampled:,}" * (found.sampled < found.rows),
        "Predicts": found.theory.outcome.name,
        "From": ", ".join(matter) or "no input",
        "Importance": ", ".join(f"{name} {bits:.3f}" for name, bits in matter.items() if bits >= 0.0005),
        "Not needed": ", ".join(others),
        "Held out": found.held_out and f"on {found.held_out.rows:,} rows, {found.held_out}",
    }
    return f"{labelled(rows)}\n\n{found.theory}\n\n{LEGEND}"


def rules_json(theory: "Theory") -> list[dict[str, Any]]:
    return [
        {"sentence": rule.sentence, "conditions": rule.conditions}
        | {
            key: dict(zip(theory.outcome.labels, getattr(rule, key).values(), strict=True))
            for key in ("probabilities", "matches", "odds_ratios", "fitted", "counts")
        }
        for rule in theory.rules
    ]


def split_names(lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",") if name.strip()]
