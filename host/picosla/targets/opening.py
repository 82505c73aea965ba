"""From the value of `--port` to an open port."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from picosla import extras
from picosla.board.link import Port
from picosla.board.ports import choose_pico
from picosla.errors import BoardError, InputError
from picosla.files import PathLike
from picosla.targets.wiring import Wiring


@contextmanager
def open_port(
    port: PathLike | Port,
    *,
    may_emulate: bool,
    wiring: Wiring | None = None,
    image: PathLike | None = None,
    long_table: bool = False,
) -> Iterator[Port]:
    """`may_emulate` lets "auto" fall back on the emulator. A port that is already open is left open.

    `long_table` says that the run is long enough to repay compiling the emulator's kernel, if numba is installed.
    """
    if not isinstance(port, str | Path):
        yield port  # type: ignore[misc]
        return
    name = resolve_port(str(port), may_emulate=may_emulate, simulating=wiring is not None)
    with closing(_open(name, wiring, image, long_table)) as opened:
        yield opened


def resolve_port(name: str, *, may_emulate: bool, simulating: bool = False) -> str:
    if name.lower() in ("auto", "emulator", "chip", "host"):
        name = name.lower()
    elif simulating:
        raise InputError(f"a simulated plant can be wired to --port emulator or chip, not to {name}")
    if name != "auto":
        return name
    if not simulating and (device := choose_pico()):
        return device
    if may_emulate or simulating:
        return "emulator"
    raise BoardError("no Pico is attached; plug one in, or name its port with --port")


def _open(name: str, wiring: Wiring | None, image: PathLike | None, long_table: bool) -> Port:
    if name == "emulator" and long_table and extras.installed("sweep"):
        from picosla.targets.quick_emulator import QuickEmulator

        return QuickEmulator(wiring)
    if name == "emulator":
        from picosla.targets.emulator import Emulator

        return Emulator(wiring)
    if name == "host":
        from picosla.targets.host import Host

        return Host()
    if name == "chip":
        from picosla.board.image import find_image
        from picosla.targets.chip import Chip
        from picosla.toolchain.board_files import board_files

        return Chip(find_image(Path(image) if image else None), board_files(), wiring)
    from picosla.targets.serial_port import SerialPort

    return SerialPort(name)
