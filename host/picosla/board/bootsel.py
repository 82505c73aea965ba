"""Installing MicroPython through the drive that a Pico shows when it starts with BOOTSEL held."""

import os
import re
import string
import subprocess
import sys
import time
from pathlib import Path

from picosla.board.models import CHIPS, UNKNOWN, Microcontroller
from picosla.errors import BoardError

_INFO_FILE = "INFO_UF2.TXT"
_LINUX_MOUNTS = Path("/proc/mounts")
_LINUX_LABELS = Path("/dev/disk/by-label")
_MOUNT_TIMEOUT_S = 15
_VANISH_TIMEOUT_S = 3.0


def find_drive(drive: Path | None = None) -> Path | None:
    """Return `drive`, or else the one boot drive attached, or None. What is returned belongs to a known chip."""
    if drive is None:
        drives = _boot_drives()
        for device in (_LINUX_LABELS / chip.boot_drive for chip in CHIPS):
            if not drives and device.exists():
                drives = _mount_boot_device(device.resolve())
        if not drives:
            return None
        if len(drives) > 1:
            names = ", ".join(map(str, drives))
            raise BoardError(f"several boards are in BOOTSEL mode; choose one with --drive: {names}")
        drive = drives[0]
    chip_at(drive)
    return drive


def install_micropython(drive: Path, image: Path) -> None:
    """Copy the image to the drive. The board then restarts; only its port proves that all went well."""
    chip_at(drive)
    content = image.read_bytes()  # plain bytes: the drive cannot hold the extended attributes of a copy
    was_mounted = drive in _mount_points()
    written = False
    try:
        with (drive / "micropython.uf2").open("wb") as file:
            file.write(content)
            file.flush()
            written = True
            os.fsync(file.fileno())
    except OSError as error:
        # The board restarts on the last block, which can be before the host has finished with the file.
        if not (written and _vanishes(drive, was_mounted=was_mounted)):
            raise BoardError(
                f"cannot write MicroPython to {drive}: {error.strerror or error}. "
                "Plug the Pico in again with BOOTSEL held, and check that you may write to its drive"
            ) from error


def chip_at(drive: Path) -> Microcontroller:
    """The boot drive names its chip, but not its board: a Pico and a Pico W look alike."""
    if not _has_info(drive):
        raise BoardError(
            f"{drive} is not a Pico's boot drive, since it has no {_INFO_FILE}; "
            "hold BOOTSEL while you plug the Pico in, and name the drive called "
            + " or ".join(chip.boot_drive for chip in CHIPS)
        )
    match = re.search(r"^Board-ID:[ \t]*(\S+)", (drive / _INFO_FILE).read_text("latin-1"), re.MULTILINE)
    board = match[1] if match else "none"
    for chip in CHIPS:
        if board == chip.boot_drive:
            return chip
    raise BoardError(f"{drive} is an unknown board (Board-ID: {board}); {UNKNOWN}")


def _has_info(drive: Path) -> bool:
    # Unlike Path.is_file, this is false for a drive that is unreadable or half gone.
    return os.path.isfile(drive / _INFO_FILE)  # noqa: PTH113


def _boot_drives() -> list[Path]:
    return [point for point in _mount_points() if _has_info(point)]


def _mount_points() -> list[Path]:
    system = sys.platform
    if system == "win32":
        return [Path(f"{letter}:\\") for letter in string.ascii_uppercase[2:]]
    if system == "darwin":
        return sorted(Path("/Volumes").iterdir())
    if not _LINUX_MOUNTS.exists():
        return []
    points: dict[str, Path] = {}  # by device, which may be mounted twice
    for line in os.fsdecode(_LINUX_MOUNTS.read_bytes()).splitlines():
        device, point, kind = line.split(" ")[:3]
        if kind in ("vfat", "msdos") and Path(device).exists():  # a mount made by hand outlives its device
            points.setdefault(device, Path(re.sub(r"\\([0-7]{3})", lambda m: chr(int(m[1], 8)), point)))
    return list(points.values())


def _mount_boot_device(device: Path) -> list[Path]:
    """Mount the drive where no desktop has done so."""
    command = ["udisksctl", "mount", "--no-user-interaction", "--block-device", str(device)]
    try:
        reason = subprocess.run(command, capture_output=True, text=True, timeout=_MOUNT_TIMEOUT_S).stderr
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = str(error)
    if drives := _boot_drives():  # even if udisksctl failed: a desktop may have been quicker
        return drives
    raise BoardError(
        f"a Pico in BOOTSEL mode is at {device}, but udisksctl could not mount it ({reason.strip()}); "
        f"run `sudo mount -o uid=$(id -u) {device} /mnt`, then pass --drive /mnt"
    )


def _vanishes(drive: Path, *, was_mounted: bool) -> bool:
    deadline = time.monotonic() + _VANISH_TIMEOUT_S
    while _has_info(drive) and (not was_mounted or drive in _mount_points()):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True
