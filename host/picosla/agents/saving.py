"""The files of the planner and the arbiter: JSON, or an .npz of plain arrays of which one is a JSON header."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.claims import claiming
from picosla.errors import InputError
from picosla.files import PathLike, check_input, check_output, replacing

VERSION = 2  # which added a planner's `edges` and a `policy`; version 1 simply has neither
MOST_BYTES = 4 << 30  # more than any agent can write within its own limits

_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError, MemoryError, EOFError)


@claiming()
def write_json(path: PathLike, kind: str, content: Mapping[str, Any], *, force: bool) -> None:
    with replacing(check_output(path, force=force, suffixes=[".json"])) as draft:
        draft.write_bytes(_stamped(kind, content) + b"\n")


@claiming()
def write_arrays(
    path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any], *, force: bool
) -> None:
    with replacing(check_output(path, force=force, suffixes=[".npz"])) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(_stamped(kind, header), np.uint8), **arrays)


@contextmanager
def reading_json(path: PathLike, kind: str) -> Iterator[dict[str, Any]]:
    with _blaming(path, kind):
        yield _unstamped(kind, Path(path).read_bytes())


@contextmanager
def reading_arrays(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, NDArray[Any]]]]:
    with _blaming(path, kind):
        with zipfile.ZipFile(path) as packed:
            if sum(entry.file_size for entry in packed.infolist()) > MOST_BYTES:
                raise InputError(f"it unpacks to over {MOST_BYTES:,} bytes")
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        header = _unstamped(kind, arrays.pop("header").tobytes())
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("some of its numbers are not finite")
        yield header, arrays


@contextmanager
def _blaming(path: PathLike, kind: str) -> Iterator[None]:
    """Whatever is wrong with the file, or with what the caller makes of it, becomes an error that names the file."""
    check_input(path, most_bytes=MOST_BYTES, too_large=f"{MOST_BYTES:,} bytes")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a saved {kind}, or is damaged: {cause}") from None


def _stamped(kind: str, content: Mapping[str, Any]) -> bytes:
    stored = {"format": f"picosla {kind}", "version": VERSION, **content}
    return json.dumps(stored, ensure_ascii=False, allow_nan=False, default=np.generic.item).encode()


def _unstamped(kind: str, text: bytes) -> dict[str, Any]:
    stored = json.loads(text)
    if stored["format"] != f"picosla {kind}":
        raise InputError(f"it holds a {stored['format']}, not a picosla {kind}")
    if stored["version"] > VERSION:
        raise InputError(f"it is of version {stored['version']}; upgrade picosla to open it")
    return stored
