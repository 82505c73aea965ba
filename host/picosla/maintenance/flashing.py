"""`picosla flash`: installs MicroPython if need be, then the firmware, and checks that it answers."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from picosla.board import bootsel, ports
from picosla.board.deploy import Repl
from picosla.board.image import find_image, read_image
from picosla.board.link import LONG_WORK_S, Link, Message, Port, check_firmware
from picosla.board.models import Microcontroller, chip_of, image_source
from picosla.errors import BoardError, InputError, PicoslaError
from picosla.files import PathLike
from picosla.runs.settings import Settings
from picosla.runs.speed import plan_on
from picosla.runs.standalone import autostart_files, check_storable, latest_fault, reads_bits
from picosla.schemes import FALLBACK_SCHEME
from picosla.targets.opening import open_port
from picosla.toolchain.board_files import board_files
from picosla.toolchain.source import PACKAGE
from picosla_fw.protocol import AUTOSTART, AUTOSTART_NOTES, DATA_FOLDER

_LOG = logging.getLogger(__name__)
_AUTOSTART_PATHS = [f"{DATA_FOLDER}/{name}" for name in (AUTOSTART, AUTOSTART_NOTES)]
_DRIVE_WAIT_S = 20.0
_FIRST_ITERATION_S = 15.0


def flash(
    port: PathLike | Port = "auto",
    *,
    image: PathLike | None = None,
    drive: PathLike | None = None,
    reinstall: bool = False,
    erase_files: bool = False,
    autostart: Settings | None = None,
    brief_history: bool = False,
    before_blind_install: Callable[[Microcontroller], object] = lambda chip: None,
    on_copied: Callable[[int, int], object] = lambda done, total: None,
) -> dict[str, Any]:
    """Install the firmware, and MicroPython first if the board is in BOOTSEL mode. Returns what was done.

    `autostart` is a run from `picosla.runs.options.resolve`, to start at power-up; without it, the board boots idle.
    A named port needs nothing but MicroPython on the board: no USB descriptors and no download.

    `reinstall` refuses an image that would format the board's files, unless `erase_files` is set. A board in
    BOOTSEL mode does not say what it is, so `before_blind_install` is called before it gets the default image.
    """
    if str(port).lower() in ("emulator", "host"):
        raise InputError(f"the {port} needs no flashing: it always runs this picosla's firmware")
    if autostart:
        check_storable(autostart)
    if reinstall:
        port = _reinstall(port, image, drive, erase_files=erase_files)
    elif str(port).lower() == "auto" or drive:
        port = _find_or_install(port, image, drive, None if image or erase_files else before_blind_install)
    with open_port(port, may_emulate=False, image=image) as opened:
        repl = Repl(opened)
        repl.check_supported()
        deployment = repl.deploy(board_files(), remove=[] if autostart else _AUTOSTART_PATHS, on_copied=on_copied)
        if autostart:
            stored, paths = _store(autostart, repl, opened, brief_history=brief_history)
            deployment.copied += paths
        hello = _start(link := Link(opened))
        if autostart and hello["iterations"] and not latest_fault(hello) and reads_bits(link, stored):
            _LOG.warning("%s answers only 0 or 1, so the board will run %s.", stored.plant_name, FALLBACK_SCHEME)
            _store(autostart.with_scheme(FALLBACK_SCHEME, {}), Repl(opened), opened, brief_history=brief_history)
            hello = _start(Link(opened))
    if fault := latest_fault(hello):
        raise BoardError(f"the stored run does not start: {fault}. The board keeps trying")
    if autostart and not hello["driving"]:
        _LOG.warning("This board has run a real plant, so the stored table leaves its pins alone; see --drive-pins.")
    if _AUTOSTART_PATHS[0] in deployment.removed:
        _LOG.warning("The board no longer starts a run at power-up; --autostart stores one. Its saved state is kept.")
    identity = {key: hello[key] for key in ("machine", "micropython", "protocol", "build", "autostart")}
    return {"target": opened.target, "port": str(port), **identity, **asdict(deployment)}


def _store(settings: Settings, repl: Repl, port: Port, *, brief_history: bool) -> tuple[Settings, list[str]]:
    """Plan the run for this board, and copy its files. If the board cannot do it, the old stored run starts again."""
    repl.start(f"from {PACKAGE}.server import serve; serve(autostart=False)")
    link = Link(port)
    try:
        hello = link.request({"do": "hello"}, patience=LONG_WORK_S)  # the firmware is still loading
        settings = plan_on(link, hello, settings)
        files = autostart_files(settings, brief_history=brief_history)
    except InputError:
        link.restart()
        raise
    repl = Repl(port)
    for path, content in files.items():
        repl.copy(path, content)
    return settings, list(files)


def _start(link: Link) -> Message:
    """Restart, and wait for a stored run's first good iteration, where a plant is likeliest to fail."""
    hello = link.restart()
    check_firmware(hello)
    deadline = link.port.now() + _FIRST_ITERATION_S
    while hello["standalone"] and (not hello["iterations"] or "retrying" in hello) and not latest_fault(hello):
        if link.port.now() > deadline:
            if "retrying" in hello:  # a slow run takes longer than this to give up
                return hello | {"last": {"fault": "plant-error", "detail": hello["retrying"]}}
            _LOG.warning("The stored run has not finished an iteration yet; its plant's code may hang.")
            break
        link.port.read()
        hello = link.request({"do": "hello"})
    return hello


def _find_or_install(
    port: PathLike | Port,
    image: PathLike | None,
    drive: PathLike | None,
    confirm: Callable[[Microcontroller], object] | None,
) -> PathLike | Port:
    boot_drive = bootsel.find_drive(Path(drive) if drive else None)
    if boot_drive:
        chip = bootsel.chip_at(boot_drive)
        if confirm:
            confirm(chip)
        return _install(port, boot_drive, find_image(Path(image) if image else None, chip))
    if device := ports.choose_pico():
        return device
    raise BoardError("no Pico is attached. For a new one, hold its BOOTSEL button while you plug it in")


def _reinstall(
    port: PathLike | Port, image: PathLike | None, drive: PathLike | None, *, erase_files: bool
) -> PathLike | Port:
    if image:
        read_image(Path(image))  # a bad file is no reason to interrupt the board
    with open_port(port, may_emulate=False, image=image) as opened:
        repl = Repl(opened)
        try:
            uf2 = _image_for(repl, Path(image) if image else None, erase_files=erase_files)
        except PicoslaError:
            repl.restart()
            raise
        repl.enter_bootloader()
    deadline = time.monotonic() + _DRIVE_WAIT_S
    while time.monotonic() < deadline:
        time.sleep(0.5)
        if (not drive or Path(drive, "INFO_UF2.TXT").exists()) and (
            found := bootsel.find_drive(Path(drive) if drive else None)
        ):
            return _install("auto", found, find_image(uf2, bootsel.chip_at(found)))
    raise BoardError("the board's drive did not appear; mount it, and run `picosla flash --drive FOLDER`")


def _image_for(repl: Repl, given: Path | None, *, erase_files: bool) -> Path:
    chip = chip_of(repl.machine)
    image = read_image(find_image(given, chip), chip)
    present = repl.file_system_bytes()
    if not erase_files and present != len(image.file_system or ()):
        expected = f"one of {len(image.file_system) // 1024:,} kB" if image.file_system else "none"
        raise BoardError(
            f"{image.path.name} would erase the files on this {repl.machine}: the board has a file system of "
            f"{present // 1024:,} kB, and the image declares {expected}. Get this board's own image from "
            f"{image_source(repl.machine)} and give it with --image, or give --erase-files"
        )
    return image.path


def _install(port: PathLike | Port, drive: Path, image: Path) -> PathLike | Port:
    before = ports.attached_picos()
    _LOG.info("Installing %s on %s", image.name, drive)
    bootsel.install_micropython(drive, image)
    if str(port).lower() == "auto":
        return ports.wait_for_pico(before=before)
    if isinstance(port, str | Path) and str(port).lower() != "chip":
        ports.wait_for_port(str(port))
    return port
