"""Keeps linked firmware in the user's cache, since linking takes longer than a short run."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from picosla.files import replacing
from picosla.toolchain import source


def cached_text(name: str, make: Callable[[], str]) -> str:
    """What `make` returns. It is called again only if the firmware or toolchain changes, or the copy is damaged."""
    path = Path(platformdirs.user_cache_dir("picosla"), "linked", _version(), f"{name}.txt")
    with suppress(OSError, ValueError):
        checksum, text = path.read_text(encoding="utf-8").split("\n", 1)
        if checksum == digest(text):
            return text
    text = make()
    with suppress(OSError), replacing(path) as draft:  # a full or read-only cache only costs time
        draft.write_text(f"{digest(text)}\n{text}", encoding="utf-8")
    return text


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@functools.cache
def _version() -> str:
    toolchain = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(source.build_id().encode() + toolchain).hexdigest()[:16]
