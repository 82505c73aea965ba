"""`picosla plant`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import force_option, json_option, output_option, report
from picosla.cli.run_options import given
from picosla.plants.kinds import KINDS

if TYPE_CHECKING:
    from picosla.runs.settings import Settings


@click.command()
@click.argument("file", metavar="[FILE.toml]", required=False, type=click.Path(path_type=Path))
@click.option("--new", "kind", metavar="KIND", help=f"Write a commented plant file and its model: {', '.join(KINDS)}.")
@output_option("The file that --new writes.  [default: KIND.toml]", required=False)
@click.option("--check", is_flag=True, help="Check the file, and list its axes and pins. This is the default.")
@click.option(
    "--simulate",
    metavar="[TABLE|MODEL.py]",
    is_flag=False,
    flag_value="model",
    help="Rehearse it on the emulator, and keep no log. Alone, this takes the file's own model.",
)
@click.option("--iterations", type=int, help="Of a rehearsal.  [default: 2000]")
@click.option("--seed", type=int, help="Of a rehearsal.  [default: a new one]")
@force_option
@json_option
def command(
    file: Path | None, kind: str | None, output: Path | None, check: bool, force: bool, as_json: bool, **options: Any
) -> None:
    """Write, check or rehearse a plant file, with no hardware."""
    from picosla.cli.watching import conclude, watching
    from picosla.plants.files import is_plant_file
    from picosla.plants.kinds import write_kind
    from picosla.runs.options import resolve
    from picosla.runs.running import run_to_log

    if kind:
        written, model = write_kind(kind, output or file, force=force)
        hint = f"Edit it, and then try `picosla plant {written} --simulate`."
        report({"kind": kind}, hint, as_json=as_json, wrote={"output": written, "model": model})
    elif not is_plant_file(file) or output:
        raise click.UsageError("name a plant file, FILE.toml, or write one with --new KIND")
    elif check or not options["simulate"]:
        show_check(resolve(plant=file, board=None, **given(options)), as_json=as_json)
    else:
        settings = resolve(plant=file, board=None, **given(options))
        with tempfile.TemporaryDirectory() as folder, watching(settings.iterations) as controls:
            summary = run_to_log(settings, Path(folder, "run.sla"), port="emulator", controls=controls)
        conclude(summary, None, as_json=as_json, endless=not settings.iterations)


def show_check(settings: "Settings", *, as_json: bool) -> None:
    from picosla.runs.checking import check, describe_check

    checked = check(settings)
    report(checked, describe_check(checked), as_json=as_json)
