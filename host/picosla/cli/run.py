"""`picosla run`: SLOG."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from picosla.cli.common import force_option, json_option, knowledge_option, output_option
from picosla.cli.run_options import Sectioned, given, port_options, run_options


@click.command(cls=Sectioned)
@click.argument("table", required=False)
@output_option("The log to write.  [default: run-DATE-TIME.sla]", required=False)
@port_options()
@click.option("--iterations", type=int, help="0 runs until you stop it.  [default: 2000]")
@run_options
@click.option("--resume", is_flag=True, help="Go on from the state that --save-every left on the board.")
@click.option("--repeat", metavar="RUN.sla", help="Take every setting from an earlier log.")
@click.option("--check", is_flag=True, help="Check the run and describe it, with no board.")
@click.option("--live", is_flag=True, help="Plot as it runs: in a window, or with no display in RUN.live.png.")
@knowledge_option
@force_option
@json_option
def command(
    output: Path | None,
    port: str,
    image: Path | None,
    repeat: str | None,
    check: bool,
    live: bool,
    knowledge: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run the automaton and log every iteration.

    TABLE is a built-in name (neville, needle), a CSV, a PROM image or the log of a run on a table. The exit
    status is 3 if records were lost, and 1 if the run broke off; the log opens either way.
    """
    from picosla.cli.plant import show_check
    from picosla.cli.watching import conclude, watching
    from picosla.plots.following import live_plot
    from picosla.runs.log import check_log_path
    from picosla.runs.options import resolve, settings_to_repeat
    from picosla.runs.running import run_to_log

    settings = settings_to_repeat(repeat, **given(options)) if repeat else resolve(board=None, **given(options))
    if check:
        return show_check(settings, as_json=as_json)
    path = check_log_path(output, force=force, options=options)
    with live_plot(path, force=force) if live else nullcontext(), watching(settings.iterations) as controls:
        summary = run_to_log(settings, path, port=port, image=image, controls=controls)
    _record(path, knowledge)
    conclude(summary, path, as_json=as_json, endless=not settings.iterations)
    return None


def _record(path: Path, folder: Path | None) -> None:
    """Imported only now, so that the run starts no later for it."""
    from picosla.agents.advisor.knowledge import KnowledgeBase
    from picosla.agents.advisor.recording import record_run

    record_run(path, KnowledgeBase(folder))
