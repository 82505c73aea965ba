"""The MicroPython image: the user's own file, or the official one, downloaded once and checked by hash."""

import atexit
import hashlib
import http.client
import os
import re
import struct
import tempfile
import urllib.request
from pathlib import Path

import platformdirs

from picosla.errors import BoardError, InputError
from picosla.files import replacing

IMAGE_NAME = "RPI_PICO-20260406-v1.28.0.uf2"
IMAGE_URL = f"https://micropython.org/resources/firmware/{IMAGE_NAME}"
IMAGE_SHA256 = "00aedb8431ebea83b470ef909509f16432c5b1b43e8f6eaf015f6f9560bc8152"

_MAX_BYTES = 32 << 20  # an RP2040 addresses 16 MB of flash, and half of a UF2 block is payload
_DOWNLOAD_TIMEOUT_S = 20

# Two magic words, flags, address, payload size, block number, block count, family, payload, a last magic word.
_UF2_BLOCK = struct.Struct("<8I476sI")
_UF2_MAGIC = (0x0A324655, 0x9E5D5157, 0x0AB16F30)
_UF2_HAS_FAMILY = 0x2000
_RP2040_FAMILY = 0xE48BFF56

# The Pico SDK's "binary info" for a block device: its type (7), MicroPython's tag, then name, address and size.
_FILE_SYSTEM_ENTRY = re.compile(rb"\x07\x00MP...\x10...\x10(....)", re.DOTALL)


def cached_image_path() -> Path:
    """Where the official image is kept, whether or not it is there yet."""
    return Path(platformdirs.user_cache_dir("picosla")) / IMAGE_NAME


def find_image(image: Path | None = None) -> Path:
    """Return `image` if it is a whole RP2040 UF2 or, given none, the official image, checked by hash."""
    if image is not None:
        _check_uf2(image)
        return image
    cached = cached_image_path()
    if not (os.access(cached, os.R_OK) and cached.is_file() and _is_official(cached.read_bytes())):
        return _download(cached)
    return cached


def file_system_bytes(image: Path) -> int | None:
    """The size of the file system that the image's MicroPython expects, or None if the image does not say.

    MicroPython formats the flash when it finds no file system where it expects one.
    """
    blocks = _UF2_BLOCK.iter_unpack(image.read_bytes())
    entry = _FILE_SYSTEM_ENTRY.search(b"".join(payload[:size] for *_, size, _, _, _, payload, _ in blocks))
    return int.from_bytes(entry[1], "little") if entry else None


def _is_official(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == IMAGE_SHA256


def _check_uf2(image: Path) -> None:
    """The boot ROM ignores a wrong or short image without a word, so say here what is wrong with it."""
    if not image.is_file():
        raise InputError(f"there is no image file {image}")
    size = image.stat().st_size
    if size > _MAX_BYTES:
        raise InputError(f"{image} is too large to be an RP2040 image: {size:,} bytes")
    content = image.read_bytes()
    if not content.startswith(struct.pack("<II", *_UF2_MAGIC[:2])):
        raise InputError(f"{image} is not a UF2 image; the official one is {IMAGE_URL}")
    damaged = InputError(f"{image} is cut short or damaged; download it again")
    if len(content) % _UF2_BLOCK.size:
        raise damaged
    numbers, counts = set(), set()
    for first, second, flags, _, _, number, count, family, _, last in _UF2_BLOCK.iter_unpack(content):
        if (first, second, last) != _UF2_MAGIC:
            raise damaged
        if flags & _UF2_HAS_FAMILY and family == _RP2040_FAMILY:
            numbers.add(number)
            counts.add(count)
    if not numbers:
        raise InputError(f"{image} is for another chip than the RP2040; the Pico's image is {IMAGE_URL}")
    if counts != {len(numbers)} or max(numbers) >= len(numbers):
        raise damaged


def _download(cached: Path) -> Path:
    cure = f"Fetch it some other way, then pass it with --image or save it as {cached}"
    if os.access(cached, os.F_OK):
        cure += " (the copy there now is damaged)"
    try:
        with urllib.request.urlopen(IMAGE_URL, timeout=_DOWNLOAD_TIMEOUT_S) as response:
            content = response.read(_MAX_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise BoardError(f"cannot download {IMAGE_URL}: {error}. {cure}") from error
    if not _is_official(content):
        raise BoardError(f"the download of {IMAGE_URL} has the wrong SHA-256 and was discarded. {cure}")
    try:
        return _keep(content, cached)
    except OSError:  # the cache is full or read-only, so this copy lasts only as long as the process
        folder = tempfile.TemporaryDirectory(prefix="picosla-")
        atexit.register(folder.cleanup)
        return _keep(content, Path(folder.name, cached.name))


def _keep(content: bytes, path: Path) -> Path:
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path
