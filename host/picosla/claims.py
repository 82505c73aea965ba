"""Keeps two commands from writing one file.

A claim is the system's lock on a hidden file beside the output. The output itself is not touched, so a command that
fails leaves nothing under its name. The system drops the lock if the process is killed.
"""

import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_HELD: ContextVar[tuple[ExitStack, set[Path]] | None] = ContextVar("claims", default=None)


@contextmanager
def claiming() -> Iterator[None]:
    """Claims made inside this last until its end, or that of an outer one. It also serves as a decorator."""
    with ExitStack() as releases:
        if _HELD.get() is None:
            releases.callback(_HELD.reset, _HELD.set((releases, set())))
        yield


@claiming()
def claim(path: Path) -> bool:
    """Returns False if another process or thread holds `path`."""
    held = _HELD.get()
    assert held
    releases, locks = held
    lock = path.parent.resolve() / f".{path.name}.lock"
    if lock not in locks:
        new_folders = list(itertools.takewhile(lambda folder: not folder.exists(), lock.parents))
        releases.callback(_remove_if_empty, new_folders)
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            releases.enter_context(_locked(lock))
        except (BlockingIOError, FileExistsError):
            return False
        locks.add(lock)
    return True


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


@contextmanager
def _locked(lock: Path) -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform == "win32":  # it deletes a temporary file when its process ends, however that happens
            stack.callback(os.close, os.open(lock, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY))
        else:
            import fcntl

            while True:
                file = stack.enter_context(lock.open("ab"))
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise
                except OSError:  # some network drives have no locks, and must still take outputs
                    break
                with suppress(FileNotFoundError):  # the last holder may have removed it since it was opened
                    if os.path.samestat(os.fstat(file.fileno()), lock.stat()):
                        break
            stack.callback(lock.unlink, missing_ok=True)
        yield
