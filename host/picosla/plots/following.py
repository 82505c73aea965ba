"""Starts and ends the process behind `run --live`. Nothing here loads matplotlib, or waits while the run is on."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from picosla.files import check_output

_LAST_PICTURE_S = 20.0
if sys.platform == "win32":
    _DEAF_TO_CTRL_C: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _DEAF_TO_CTRL_C: dict[str, Any] = {"start_new_session": True}


def picture_of(log: Path) -> Path:
    return log.with_name(f"{log.stem}.live.png")


@contextmanager
def live_plot(log: Path, *, force: bool) -> Iterator[None]:
    """Enter this before the run replaces `log`. The plotter stops when its stdin closes, so it never outlives us."""
    check_output(picture_of(log), force=force)
    earlier = log.stat().st_ino if log.exists() else -1
    command = [sys.executable, "-P", "-m", "picosla.plots.live", str(log), str(earlier)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, **_DEAF_TO_CTRL_C) as plotter:
        try:
            yield
        finally:
            try:
                with suppress(subprocess.TimeoutExpired):
                    plotter.communicate(timeout=_LAST_PICTURE_S)
            finally:
                plotter.kill()
