"""`picosla demo`."""

from pathlib import Path

import click

from picosla.cli.common import force_option, json_option, report
from picosla.cli.run_options import port_options

_FILES = {"table": "neville.csv", "surface": "surface.png", "log": "run.sla", "figure": "run.png"}


@click.command()
@click.option("-o", "--output", type=click.Path(path_type=Path), default="demo", help="The folder to fill.")
@port_options("emulator")
@click.option("--seed", type=int, default=1979, help="The same seed gives the same run.")
@force_option
@json_option
def command(output: Path, port: str, image: Path | None, seed: int, force: bool, as_json: bool) -> None:
    """Make a table, run on it and plot the run.

    The table is the 1979 report's surface with two hills. Halfway through the run it is turned around, so the best
    action moves and must be found again.
    """
    from picosla.cli.watching import watching
    from picosla.files import check_output
    from picosla.plots.report import plot_run
    from picosla.plots.style import save_figure
    from picosla.plots.surface import surface_figure
    from picosla.runs.options import resolve
    from picosla.runs.running import run_to_log
    from picosla.runs.summary import describe
    from picosla.tables import save_table
    from picosla.tables.generate import neville

    paths = {name: check_output(output / file, force=force) for name, file in _FILES.items()}
    surface = neville()
    table = surface.table
    settings = resolve(table, iterations=5000, switch_at=2500, noise_bits=4, seed=seed)
    with watching(settings.iterations) as controls:
        summary = run_to_log(settings, paths["log"], port=port, image=image, controls=controls)
    save_table(table, paths["table"], force=force)
    save_figure(surface_figure(table, fine=surface.fine), paths["surface"])
    plot_run(paths["log"], paths["figure"], force=force)
    report(summary | {"output": output}, describe(summary), as_json=as_json, wrote=paths)
