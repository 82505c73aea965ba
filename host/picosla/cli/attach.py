"""`picosla attach`."""

from pathlib import Path

import click

from picosla.cli.common import force_option, json_option, output_option


@click.command()
@output_option("The log to write.  [default: run-DATE-TIME.sla]", required=False)
@click.option("--port", default="auto", help="A serial port, a pyserial URL or auto.")
@click.option("--iterations", type=click.IntRange(min=0), default=0, help="Detach after this many; 0 is never.")
@click.option("--duration", metavar="TIME", help="Detach after this long, in seconds or like 10min.")
@force_option
@json_option
def command(output: Path | None, port: str, iterations: int, duration: str | None, force: bool, as_json: bool) -> None:
    """Log a board that is running by itself, without disturbing it.

    `picosla flash --autostart` makes a board do that. Press q or Ctrl-C to detach; the board runs on. The exit
    status is 3 if records were lost, and 1 if the board was.
    """
    from picosla.board.link import Link
    from picosla.cli.watching import conclude, watching
    from picosla.readers import units
    from picosla.runs.log import check_log_path
    from picosla.runs.standalone import attach
    from picosla.targets.opening import open_port

    seconds = None if duration is None else units.seconds(duration, "--duration")
    path = check_log_path(output, force=force)
    with open_port(port, may_emulate=False) as opened, watching(iterations, key_does="detach") as controls:
        controls.most_iterations, controls.most_seconds = iterations, seconds
        summary = attach(Link(opened), path, controls)
    conclude(summary, path, as_json=as_json, endless=True)
