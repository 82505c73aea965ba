"""What the user sees and can do while a board is logged: progress, the stop key, and the summary."""

import os
import select
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from picosla.cli.common import notice, progress_bar, report
from picosla.runs.controls import Controls
from picosla.runs.summary import BROKEN_STATUS, describe, describe_ending, exit_status

_STOP_KEYS = set(b"qQsS\r\n")
_KEY_POLL_S = 0.05


@contextmanager
def watching(iterations: int, *, key_does: str = "stop") -> Iterator[Controls]:
    """`iterations` is 0 for a run with no end."""
    with ExitStack() as stack:
        bar = stack.enter_context(progress_bar(iterations or None, "it"))
        controls = Controls(lambda done: bar.update(done - bar.n))
        if (not iterations or key_does != "stop") and (read_key := stack.enter_context(_keyboard())):
            notice(f"Press q to {key_does}.")
            finished = threading.Event()
            listener = threading.Thread(target=_listen, args=(read_key, controls, finished), daemon=True)
            listener.start()
            stack.callback(listener.join)
            stack.callback(finished.set)
        yield controls


def conclude(summary: dict[str, Any], log: Path | None, *, as_json: bool, endless: bool) -> None:
    """Print the summary, and exit with the status that it calls for."""
    report(summary, describe(summary), as_json=as_json, wrote={"output": log})
    status = exit_status(summary, endless=endless)
    if summary["lost_records"]:
        notice(f"{summary['lost_records']:,} records were lost on the way; the log shows where.")
    if status == BROKEN_STATUS:
        raise click.ClickException(str(describe_ending(summary)))
    if status:
        sys.exit(status)


def _listen(read_key: Callable[[], bytes | None], controls: Controls, finished: threading.Event) -> None:
    while not finished.wait(_KEY_POLL_S) and (keys := read_key()) is not None:
        if _STOP_KEYS.intersection(keys):
            controls.request = controls.request or "stop"


@contextmanager
def _keyboard() -> Iterator[Callable[[], bytes | None] | None]:
    """Yields a function that returns the keys pressed, or None once there can be no more."""
    if sys.platform == "win32":
        import msvcrt

        yield lambda: msvcrt.getch() if msvcrt.kbhit() else b""
        return
    import termios
    import tty

    with ExitStack() as stack:
        if os.isatty(0):
            if _in_background():  # touching the terminal would suspend us
                yield None
                return
            stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setcbreak(0, termios.TCSANOW)
        yield _read_keys


def _read_keys() -> bytes | None:
    try:
        return (os.read(0, 64) or None) if select.select([0], [], [], 0)[0] else b""
    except OSError:  # nohup leaves an input that cannot be read
        return None


def _in_background() -> bool:
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # not our controlling terminal, so it has no say over us
        return False
