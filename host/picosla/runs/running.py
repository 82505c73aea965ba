"""A whole run on any target, for the CLI and for Python."""

import tempfile
from pathlib import Path
from typing import Any

from picosla.board.link import Link, Port
from picosla.claims import claiming
from picosla.errors import BoardError
from picosla.files import PathLike
from picosla.runs.capture import capture
from picosla.runs.controls import Controls
from picosla.runs.log import check_log_path
from picosla.runs.options import TableSource, resolve
from picosla.runs.recorded import Run, load
from picosla.runs.settings import Settings
from picosla.runs.simulation import simulated_wiring
from picosla.runs.summary import ORDERLY, describe_ending
from picosla.targets.opening import open_port


def run(
    table: TableSource | None = None,
    *,
    port: PathLike | Port = "auto",
    output: PathLike | None = None,
    force: bool = False,
    image: PathLike | None = None,
    **options: Any,
) -> Run:
    """Run on a board or an emulator, and return what was logged.

    `table` is a path, a built-in name or an array. The other options are those of `picosla run`; see
    `picosla.runs.options.resolve`. The log is kept if `output` names a file. Ctrl-C parks the plant and
    returns the run so far if it was endless (`iterations=0`); otherwise it is raised again.

    Raises BoardError if the run broke off. Lost records are not an error: see `Run.gaps`.
    """
    settings = resolve(table, board=None, **options)
    with tempfile.TemporaryDirectory(prefix="picosla-") as folder, claiming():
        path = check_log_path(output or Path(folder, "run.sla"), force=force, options=options | {"table": table})
        summary = run_to_log(settings, path, port=port, image=image)
        if summary["ending"] == "parked":
            if settings.iterations:
                raise KeyboardInterrupt
        elif summary["ending"] not in ORDERLY:
            raise BoardError(describe_ending(summary) or summary["ending"])
        return load(path)


def run_to_log(
    settings: Settings,
    path: Path,
    *,
    port: PathLike | Port,
    image: PathLike | None = None,
    controls: Controls | None = None,
) -> dict[str, Any]:
    """The same in constant memory. Returns the summary, however the run ended."""
    controls = controls or Controls()
    wiring = simulated_wiring(settings)
    with open_port(port, may_emulate=settings.plant == "table", wiring=wiring, image=image) as opened:
        return capture(Link(opened), settings, path, controls)
