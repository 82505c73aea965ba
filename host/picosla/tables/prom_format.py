"""Tables as PROM images, raw or in Intel HEX: a byte for each action, bank after bank from address 0."""

import io
from pathlib import Path

import numpy as np

from picosla.errors import InputError
from picosla.tables.table import MAX_ACTIONS, MAX_BANKS, Table

_2708_BYTES = 1024
_ERASED = b"\xff"
_MAX_IMAGE_BYTES = MAX_ACTIONS * MAX_BANKS
_MAX_FILE_BYTES = 4 * _MAX_IMAGE_BYTES  # HEX records take under four characters a byte


def read_prom(path: Path, *, entries: int, banks: int) -> Table:
    """Read `banks` banks of `entries` bytes. Whatever follows them must be erased."""
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is too large to be a PROM image of a table")
    image = _read_hex(path) if path.suffix.lower() == ".hex" else path.read_bytes()
    size, programmed = entries * banks, len(image.rstrip(_ERASED))
    asked = f"{banks} bank(s) of {entries} entries take {size}; check --actions, --banks and --stride"
    if len(image) < size:
        raise InputError(f"{path} holds {len(image)} bytes, but {asked}")
    # A last bank of erased bytes is probably padding, so it is accepted only if the file ends exactly there.
    if programmed > size or (programmed <= size - entries and len(image) > size):
        raise InputError(f"{path} holds {programmed} programmed bytes, but {asked}")
    return Table(np.frombuffer(image, np.uint8, size).reshape(banks, entries) / 255, name=path.stem)


def write_prom(table: Table, path: Path) -> None:
    """A raw image is padded to fill a 2708, the 1 kB EPROM of 1979. HEX has addresses, so it needs no padding."""
    image = table.prom.tobytes()
    if path.suffix.lower() == ".hex":
        from intelhex import IntelHex

        records = IntelHex()
        records.frombytes(image)
        records.write_hex_file(str(path))
    else:
        path.write_bytes(image.ljust(_2708_BYTES, _ERASED))


def _read_hex(path: Path) -> bytes:
    from intelhex import IntelHex, IntelHexError

    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        records = IntelHex(io.StringIO("\n".join(line.strip() for line in text.split("\n"))))
    except (IntelHexError, ValueError) as cause:
        raise InputError(f"{path} is not Intel HEX: {cause}") from None
    for expected, address in enumerate(records.addresses()):
        if address != expected:
            raise InputError(f"{path} has no byte at address {expected:#06x}; a table runs unbroken from 0")
    return bytes(records.tobinstr())
