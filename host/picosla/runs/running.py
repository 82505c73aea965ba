"""A whole run on any target, for the CLI and for Python."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from picosla.board.link import Link, Port
from picosla.claims import claiming
from picosla.errors import BoardError, InputError
from picosla.files import PathLike
from picosla.runs.capture import capture
from picosla.runs.controls import Controls
from picosla.runs.log import check_log_path
from picosla.runs.options import TableSource, resolve
from picosla.runs.recorded import Run, load
from picosla.runs.settings import Settings
from picosla.runs.simulation import port_for, simulated_wiring
from picosla.runs.summary import ORDERLY, describe_ending
from picosla.schemes import SCHEMES
from picosla.targets.host import FunctionPlant, Host
from picosla.targets.opening import open_port

_WORTH_COMPILING = 1_000_000  # iterations. CPython takes as long over them as numba takes to compile a kernel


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
    `picosla.runs.options.resolve`. `plant` may be a function of the setting that returns its reading, which is
    then called on this computer in real time. The log is kept if `output` names a file. Ctrl-C parks the plant and
    returns the run so far if it was endless (`iterations=0`); otherwise it is raised again.

    Raises BoardError if the run broke off. Lost records are not an error: see `Run.gaps`.
    """
    function = FunctionPlant(options["plant"]) if callable(options.get("plant")) else None
    if function and str(port).lower() not in ("auto", "host"):
        raise InputError(f"a function runs only on this computer, with port='host', not on {port}")
    settings = resolve(table, board=None, **options)
    with tempfile.TemporaryDirectory(prefix="picosla-") as folder, claiming():
        path = check_log_path(output or Path(folder, "run.sla"), force=force, options=options | {"table": table})
        summary = run_to_log(settings, path, port="host" if function else port, image=image, function=function)
        if summary["ending"] == "parked":
            if settings.iterations:
                raise KeyboardInterrupt
        elif summary["ending"] not in ORDERLY:
            raise BoardError(describe_ending(summary) or summary["ending"]) from (function.error if function else None)
        return load(path)


def run_to_log(
    settings: Settings,
    path: Path,
    *,
    port: PathLike | Port,
    image: PathLike | None = None,
    controls: Controls | None = None,
    function: FunctionPlant | None = None,
) -> dict[str, Any]:
    """The same in constant memory. Returns the summary, however the run ended."""
    controls = controls or Controls()
    port, image = (port == "auto" and settings.wishes.port) or port, image or settings.wishes.image
    if str(port).lower() == "host":
        with closing(Host(function, keeps_state=bool(settings.resume or settings.wishes.save_every))) as host:
            return capture(Link(host), settings, path, controls)
    wiring, port = simulated_wiring(settings), port_for(settings, port)
    is_table = settings.plant == "table"
    long_table = is_table and settings.iterations >= _WORTH_COMPILING and bool(SCHEMES[settings.scheme].kernel)
    with open_port(port, may_emulate=is_table, wiring=wiring, image=image, long_table=long_table) as opened:
        return capture(Link(opened), settings, path, controls)
