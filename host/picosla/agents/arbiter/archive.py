"""The stored form of modules and agents: an .npz of plain arrays, one of which is a JSON header with the version."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from picosla.agents.arbiter.memory import Array
from picosla.errors import InputError
from picosla.files import PathLike, check_input, check_output, replacing

VERSION = 1
MOST_BYTES = 4 << 30


def write(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any], *, force: bool) -> None:
    text = json.dumps({"format": f"picosla {kind}", "version": VERSION, **header})
    with replacing(check_output(path, force=force, suffixes=(".npz",))) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def reading(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """The header and the arrays. What the caller then finds missing or misshapen is reported as damage."""
    check_input(path)
    try:
        with zipfile.ZipFile(path) as packed:
            if sum(entry.file_size for entry in packed.infolist()) > MOST_BYTES:
                raise InputError(f"{path} unpacks to over {MOST_BYTES:,} bytes")
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != f"picosla {kind}":
            raise InputError(f"{path} holds a {header['format']}, not a picosla {kind}")
        if header["version"] > VERSION:
            raise InputError(f"{path} is of version {header['version']}; upgrade picosla to open it")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError
        yield header, arrays
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, TypeError, ValueError, EOFError, RuntimeError, MemoryError):
        raise InputError(f"{path} is not a saved {kind}, or is damaged") from None
