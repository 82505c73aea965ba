"""`picosla advise --cases`: advice on the user's own methods."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import report
from picosla.cli.rules import split_names
from picosla.cli.run_options import group
from picosla.errors import InputError
from picosla.labels import labelled, tabulated

if TYPE_CHECKING:
    from picosla.agents.advisor.own_cases import Cases
    from picosla.agents.advisor.peers import Peers
    from picosla.readers.sheets import Sheet

DEFAULT_DOMAIN = "default"
READING_OPTIONS = ("cost", "method", "methods", "ignore", "maximise")

_FEWEST_TO_HOLD_OUT = 10  # problems

cases_options = group(
    click.option("--cases", type=click.Path(path_type=Path), help="A CSV of your own problems, methods and costs."),
    click.option("--problem", "problems", metavar="A=1,B=x", multiple=True, help="A new problem, by its features."),
    click.option("--limit", "limits", metavar="FORMULA", multiple=True, help="To keep to, like 'error < 1e-6'."),
    click.option("--cost", metavar="COLUMN", help="What to minimise.  [default: cost, time, runtime or seconds]"),
    click.option("--maximise", is_flag=True, help="The cost is a score, so more is better."),
    click.option("--method", metavar="COLUMN", help="The methods' names.  [default: method, solver or algorithm]"),
    click.option("--methods", metavar="A,B", multiple=True, help="For a table with a column of costs for each method."),
    click.option("--ignore", metavar="A,B", multiple=True, help="Columns that are not features."),
    click.option("--domain", metavar="NAME", help="Peers answer only within one domain.  [default: default]"),
    heading="Your own methods",
)


def open_cases(path: Path, *, methods: tuple[str, ...], ignore: tuple[str, ...], **options: Any) -> "Cases":
    from picosla.agents.advisor.own_cases import Cases

    return Cases(path, methods=split_names(methods), ignore=split_names(ignore), **options)


def advise_on_cases(
    cases: "Cases | None",
    source: str | None,
    typed: tuple[str, ...],
    limits: tuple[str, ...],
    *,
    peers: "Peers | None",
    domain: str,
    min_confidence: float,
    as_json: bool,
) -> None:
    from picosla.agents.advisor.own_cases import problem_column
    from picosla.agents.advisor.own_peers import consult
    from picosla.readers.sheets import read_sheet

    if source and typed:
        raise click.UsageError("give the new problems in a file or with --problem, not both")
    limit = " and ".join(f"({each})" for each in limits)
    result: dict[str, Any] = {"limit": " and ".join(limits) or None, "advice": [], "silent_peers": {}}
    if cases:
        advisor = cases.advisor(limit)
        result |= {"problems": len(cases), "methods": cases.methods, "features": list(cases.features)}
        result["too_few_runs"] = [name for name, used in zip(cases.methods, advisor.tried_, strict=True) if not used]
        held_out = {"gap_closed": advisor.oob_score_, "near_best": advisor.oob_hit_rate_}
        result["held_out"] = held_out if len(cases) >= _FEWEST_TO_HOLD_OUT else None
    if source or typed:
        sheet = read_sheet(source) if source else _typed(typed)
        answers: list[Any] = cases.recommend(sheet, limit) if cases else [None] * len(sheet)
        label = problem_column(sheet)
        if peers:
            # With no cases to say which columns are features, all are but the problem's name.
            sent = [name for at, name in enumerate(sheet.names) if name and not (label and at == sheet.index(label))]
            if cases:
                sent = list(filter(None, (cases.column_for(sheet, name) for name in cases.features)))
            answers, result["silent_peers"] = consult(peers, domain, sheet, limit, sent, answers, min_confidence)
        if not any(answers):
            causes = "".join(f"; {name}: {why}" for name, why in result["silent_peers"].items())
            raise InputError(f"no peer has a confident answer in the domain {domain!r}{causes}")
        names = sheet.text(label) if label else typed or [f"line {line}" for line in sheet.lines]
        result["advice"] = [
            {"problem": name} | (dataclasses.asdict(answer) if answer else {"method": None})
            for name, answer in zip(names, answers, strict=True)
        ]
    report(result, _describe(result), as_json=as_json)


def _typed(texts: tuple[str, ...]) -> "Sheet":
    from picosla.readers.sheets import Sheet

    pairs = [[part.partition("=") for part in text.split(",")] for text in texts]
    if not all(name.strip() and equals for row in pairs for name, equals, _ in row):
        raise InputError("write --problem like size=1000,kind=sparse, with decimal points")
    rows = [{name.strip().lower(): value.strip() for name, _, value in row} for row in pairs]
    if any(row.keys() != rows[0].keys() for row in rows):
        raise InputError("each --problem must name the same features; write ? for an unknown number")
    columns = tuple([row[name] for row in rows] for name in rows[0])
    return Sheet(Path("--problem"), tuple(rows[0]), columns, range(1, len(rows) + 1))


def _describe(result: dict[str, Any]) -> str:
    rows = {"Limit": result["limit"]}
    if "problems" in result:
        rows = {
            "Cases": f"{result['problems']:,} problems, with the methods {', '.join(result['methods'])}",
            "Too few runs": ", ".join(result["too_few_runs"]),
            "Features": ", ".join(result["features"]),
            **rows,
            "Held out": _describe_held_out(**result["held_out"]) if result["held_out"] else "too few problems to tell",
        }
    rows["Silent peers"] = "\n".join(f"{name}: {why}" for name, why in result["silent_peers"].items())
    shown = {
        "problem": "{problem}",
        "method": "{method}",
        "confidence": "{confidence:.0%}",
        "typical cost": "{expected_cost:.3g}",
        "within limit": "{chance_within_limit:.0%}" * bool(result["limit"]),
    }
    advice = [each for each in result["advice"] if each["method"]]
    columns = {heading: [form.format_map(each) for each in advice] for heading, form in shown.items()}
    columns["note"] = [_note(each) for each in advice]
    unanswered = [f"No answer for {each['problem']}." for each in result["advice"] if not each["method"]]
    return "\n\n".join(filter(None, [labelled(rows), advice and tabulated(columns), *unanswered]))  # type: ignore[list-item]


def _describe_held_out(gap_closed: float, near_best: float) -> str:
    gain = f"closed {gap_closed:.0%} of the gap from the best single method to the best for each"
    if gap_closed <= 0:
        gain = "did no better than the best single method"
    return f"the advice was within 10% of the best for {near_best:.0%} of the problems,\nand {gain}"


def _note(advice: dict[str, Any]) -> str:
    notes = {
        f"from {advice['source']}": advice["source"] != "local",
        "a guess: unlike any known problem": not advice["experience"],
        "no method is likely to keep to the limit": advice["chance_within_limit"] < 0.5,
    }
    return "; ".join(note for note, applies in notes.items() if applies)
