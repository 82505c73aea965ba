"""The MicroPython image: the user's own file, or the official one, downloaded once and checked by hash."""

import atexit
import hashlib
import http.client
import os
import re
import struct
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from picosla.board.models import CHIPS, RISC_V_FAMILY, RP2040, RP2350, Microcontroller
from picosla.errors import BoardError, InputError
from picosla.files import replacing

_MAX_BYTES = 32 << 20  # a chip addresses 16 MB of flash, and half of a UF2 block is payload
_DOWNLOAD_TIMEOUT_S = 20

# Two magic words, flags, address, payload size, block number, block count, family, payload, a last magic word.
_UF2_BLOCK = struct.Struct("<8I476sI")
_UF2_MAGIC = (0x0A324655, 0x9E5D5157, 0x0AB16F30)
_UF2_HAS_FAMILY = 0x2000

# The Pico SDK's "binary info" for a block device: its type (7), MicroPython's tag, then name, address and size.
_FILE_SYSTEM_ENTRY = re.compile(rb"\x07\x00MP...\x10(...)\x10(....)", re.DOTALL)


@dataclass(frozen=True)
class Image:
    """`file_system` is the bytes of flash where its MicroPython keeps files, or None if the image does not say.

    MicroPython formats that space when it finds no file system there.
    """

    path: Path
    chip: Microcontroller
    file_system: range | None


def cached_image_path(chip: Microcontroller = RP2040) -> Path:
    """Where the official image is kept, whether or not it is there yet."""
    return Path(platformdirs.user_cache_dir("picosla")) / chip.image_name


def find_image(image: Path | None = None, chip: Microcontroller = RP2040) -> Path:
    """Return `image` if it is a whole UF2 for the chip or, given none, the official image, checked by hash."""
    if image is not None:
        return read_image(image, chip).path
    cached = cached_image_path(chip)
    if not (os.access(cached, os.R_OK) and cached.is_file() and _is_official(cached.read_bytes(), chip)):
        return _download(cached, chip)
    return cached


def read_image(image: Path, chip: Microcontroller | None = None) -> Image:
    """Check that it is whole, and for that chip if one is named. The boot ROM ignores a bad image without a word."""
    families = _read_families(image)
    found = [each for each in CHIPS if each.uf2_family in families]
    if not found and RISC_V_FAMILY in families and chip is not RP2040:
        raise InputError(
            f"{image} is a RISC-V build, which cannot run picosla's Arm code; "
            f"take the image without RISCV in its name from {RP2350.download_page()}"
        )
    chip = chip or next(iter(found), RP2040)
    if chip not in found:
        other = f"the {found[0].name}" if found else "another chip"
        raise InputError(f"{image} is for {other}, not the {chip.name}; get one from {chip.download_page()}")
    blocks = families[chip.uf2_family]
    numbers = {number for number, _, _ in blocks}
    if {count for _, count, _ in blocks} != {len(numbers)} or max(numbers) >= len(numbers):
        raise _damaged(image)
    entry = _FILE_SYSTEM_ENTRY.search(b"".join(payload for _, _, payload in blocks))
    if not entry:
        return Image(image, chip, None)
    start, size = (int.from_bytes(field, "little") for field in entry.groups())
    return Image(image, chip, range(start, start + size))


def _read_families(image: Path) -> dict[int, list[tuple[int, int, bytes]]]:
    """For each family of chips, its blocks: the block's number, the count of blocks, and the payload."""
    if not image.is_file():
        raise InputError(f"there is no image file {image}")
    size = image.stat().st_size
    if size > _MAX_BYTES:
        raise InputError(f"{image} is too large to be a Pico's image: {size:,} bytes")
    content = image.read_bytes()
    if not content.startswith(struct.pack("<II", *_UF2_MAGIC[:2])):
        raise InputError(f"{image} is not a UF2 image; the official ones are at https://micropython.org/download")
    if len(content) % _UF2_BLOCK.size:
        raise _damaged(image)
    families: dict[int, list[tuple[int, int, bytes]]] = {}
    for first, second, flags, _, used, number, count, family, payload, last in _UF2_BLOCK.iter_unpack(content):
        if (first, second, last) != _UF2_MAGIC:
            raise _damaged(image)
        if flags & _UF2_HAS_FAMILY:
            families.setdefault(family, []).append((number, count, payload[:used]))
    return families


def _damaged(image: Path) -> InputError:
    return InputError(f"{image} is cut short or damaged; download it again")


def _is_official(content: bytes, chip: Microcontroller) -> bool:
    return hashlib.sha256(content).hexdigest() == chip.image_sha256


def _download(cached: Path, chip: Microcontroller) -> Path:
    cure = f"Fetch it some other way, then pass it with --image or save it as {cached}"
    if os.access(cached, os.F_OK):
        cure += " (the copy there now is damaged)"
    try:
        with urllib.request.urlopen(chip.image_url, timeout=_DOWNLOAD_TIMEOUT_S) as response:
            content = response.read(_MAX_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise BoardError(f"cannot download {chip.image_url}: {error}. {cure}") from error
    if not _is_official(content, chip):
        raise BoardError(f"the download of {chip.image_url} has the wrong SHA-256 and was discarded. {cure}")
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
