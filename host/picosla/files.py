"""Checking inputs, and writing outputs so that nothing that exists is lost."""

import itertools
import math
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from picosla.errors import InputError

PathLike = str | os.PathLike[str]


def check_input(path: PathLike, *, most_bytes: float = math.inf, too_large: str = "") -> Path:
    """Refuse an input that is absent or too large. `too_large` ends the sentence "PATH is over …"."""
    if not Path(path).is_file():
        raise InputError(f"there is no file {path}")
    if Path(path).stat().st_size > most_bytes:
        raise InputError(f"{path} is over {too_large}")
    return Path(path)


def check_output(path: PathLike, *, force: bool, suffixes: Collection[str] = (), inputs: Iterable[object] = ()) -> Path:
    """Refuse, before any work is done, an output that exists, cannot be written, or is among the paths in `inputs`."""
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
    if path.exists() and not force:
        raise InputError(f"{path} exists; choose another name, or overwrite it with --force")
    folder = next(each for each in path.parents if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: {folder} is not a folder that you may write in")
    return path


def free_name(stem: str, suffix: str) -> Path:
    """For an output that the user did not name: the first of STEM, STEM-2, STEM-3 … that is not taken."""
    names = (Path(f"{stem}-{number}{suffix}" if number > 1 else stem + suffix) for number in itertools.count(1))
    return next(name for name in names if not name.exists())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft with the same suffix, which becomes `path` only once it is written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
