"""Checks inputs, and writes outputs so that no existing file is lost and none is left half written."""

import itertools
import math
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from picosla.claims import claim
from picosla.errors import InputError

PathLike = str | os.PathLike[str]


def check_input(path: PathLike, *, most_bytes: float = math.inf, too_large: str = "") -> Path:
    """Refuse an input that is absent or too large. `too_large` is the limit in words, such as "2 MB"."""
    if not Path(path).is_file():
        raise InputError(f"there is no file {path}")
    if Path(path).stat().st_size > most_bytes:
        raise InputError(f"{path} is over {too_large}")
    return Path(path)


def check_output(path: PathLike, *, force: bool, suffixes: Collection[str] = (), inputs: Iterable[object] = ()) -> Path:
    """Claim an output before any work is done. Call this inside `claims.claiming()`, which keeps the claim.

    It is refused if it exists, cannot be written, is among the paths in `inputs`, or is claimed by another command.
    """
    path = Path(path)
    for source in (Path(each) for each in inputs if isinstance(each, str | os.PathLike)):
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{path} is the input itself; choose another name")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.exists() and not path.is_file():  # replacing /dev/null would break the machine
        raise InputError(f"{path} is a device or a pipe; name a file")
    folder = next(each for each in path.parents if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: {folder} is not a folder that you may write in")
    with naming(path):
        if not claim(path):
            raise InputError(f"another picosla command is writing {path}; choose another name")
    if path.exists() and not force:  # checked under the claim, since its last holder may just have written it
        raise InputError(f"{path} exists; choose another name, or overwrite it with --force")
    return path


def free_name(stem: str, suffix: str) -> Path:
    """Claim a name for an output that the user did not name: the first free one of STEM, STEM-2, STEM-3 …"""
    names = (Path(f"{stem}-{number}{suffix}" if number > 1 else stem + suffix) for number in itertools.count(1))
    with naming(Path(stem + suffix)):
        return next(name for name in names if claim(name) and not name.exists())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft with the same suffix, which becomes `path` only once it is written whole."""
    draft = path.with_name(f".{os.urandom(4).hex()}.{path.name}")
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put `path` in the system's errors. A full disk's names no file, and others would name a hidden one."""
    try:
        yield
    except OSError as error:
        if not error.errno:
            raise
        raise type(error)(error.errno, error.strerror, str(path)) from error
