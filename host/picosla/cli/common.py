"""Options and output that every command has in the same form."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

if TYPE_CHECKING:
    from tqdm import tqdm

F = TypeVar("F", bound=Callable[..., Any])

force_option = click.option("--force", is_flag=True, help="Overwrite outputs that exist.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
knowledge_option = click.option(
    "--knowledge",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Where the advisor keeps your sweeps and runs.  [default: $PICOSLA_KNOWLEDGE, or your data folder]",
)


def output_option(description: str, *, required: bool = True) -> Callable[[F], F]:
    return click.option("-o", "--output", type=click.Path(path_type=Path), required=required, help=description)


def list_option(*names: str, **attributes: Any) -> Callable[[F], F]:
    """An option whose value is a list with commas. Repeats add up: the command gets one string, or None."""
    return click.option(
        *names,
        multiple=True,
        callback=lambda _context, _option, lists: ",".join(lists) if lists else None,
        **attributes,
    )


def plot_option(default: str = "") -> Callable[[F], F]:
    description = "The figure: .png, .svg or .pdf." + (f"  [default: {default}]" if default else "")
    return click.option("--plot", type=click.Path(path_type=Path), help=description)


def notice(message: str) -> None:
    """Print a message on stderr, so that stdout holds only the result."""
    click.echo(message, err=True)


def progress_bar(total: int | None, unit: str) -> "tqdm[NoReturn]":
    """A bar on stderr, shown only on a terminal and erased when it closes."""
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, unit_scale=True, leave=False, disable=None)


def report(result: Mapping[str, Any], text: str, *, as_json: bool, wrote: Mapping[str, Any] | None = None) -> None:
    """Print `result` as JSON, or else `text`. `wrote` maps JSON keys to the files written; None means not written."""
    wrote = wrote or {}
    if as_json:
        click.echo(json.dumps({**result, **wrote}, default=str, allow_nan=False))
    else:
        click.echo("\n".join([text, *(f"Wrote {path}" for path in wrote.values() if path)]))
