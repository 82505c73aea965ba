"""Puts files on a board through MicroPython's raw REPL. All use of mpremote is here."""

import base64
import hashlib
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

from mpremote.transport import TransportError, TransportExecError
from mpremote.transport_serial import SerialTransport

from picosla.board.link import LONG_WORK_S, PATIENCE_S, STOP_PWM, Port
from picosla.board.models import chip_of
from picosla.errors import BoardError
from picosla.toolchain.board_files import MPY_VERSION, STAMP
from picosla.toolchain.source import PACKAGE

_PIECE_BYTES = 3072
_DRAFT = "picosla.draft"

_HELPERS = """
import binascii, hashlib, os, sys
def digest(path):
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(512):
            hasher.update(piece)
    return binascii.hexlify(hasher.digest()).decode()
def walk(folder):
    for name, kind, *_ in os.ilistdir(folder):
        if kind & 0x4000:
            yield from walk(folder + "/" + name)
        else:
            yield folder + "/" + name
def make_folders(path):
    for end in range(len(path)):
        if path[end] == "/":
            try:
                os.mkdir(path[:end])
            except OSError:
                pass
os.chdir("/")
"""


@dataclass
class Deployment:
    copied: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    backup: str | None = None  # where a main.py that differed from ours went


class Repl:
    """The board at its raw REPL, with nothing running. Names and contents are quoted with `repr`, never run."""

    def __init__(self, port: Port) -> None:
        self._transport = _Transport(port)
        with self._explaining("MicroPython does not answer"):
            self._transport.enter_raw_repl(soft_reset=False, timeout_overall=PATIENCE_S)
            self._transport.exec(STOP_PWM)
            self._transport.enter_raw_repl(timeout_overall=PATIENCE_S)
        self.execute(_HELPERS)
        self.version, self.machine, self.mpy_version = self.evaluate(
            "(tuple(sys.implementation.version)[:3], getattr(sys.implementation, '_machine', sys.platform), "
            "getattr(sys.implementation, '_mpy', 0))"
        )

    def check_supported(self) -> None:
        oldest = chip_of(self.machine).oldest_micropython
        if "RISCV" in self.machine:
            raise BoardError(
                "the board has a RISC-V build of MicroPython, which cannot run picosla's Arm code; "
                "`picosla flash --reinstall` installs the Arm build"
            )
        if self.version < oldest or self.mpy_version & 0x3FF != MPY_VERSION:
            raise BoardError(
                f"the board has MicroPython {_dotted(self.version)}, and picosla needs {_dotted(oldest)} or a later "
                "one that loads .mpy version 6.3; `picosla flash --reinstall` installs one"
            )

    def execute(self, code: str) -> None:
        with self._explaining("the board stopped answering"):
            self._transport.exec(code)

    def evaluate(self, expression: str) -> Any:
        with self._explaining("the board stopped answering"):
            return self._transport.eval(expression)

    def file_system_bytes(self) -> int:
        block_bytes, blocks = self.evaluate("os.statvfs('/')[1:3]")
        return int(block_bytes * blocks)

    def restart(self) -> None:
        """Leave the raw REPL with a soft reset, so that the board's main.py runs again."""
        self._transport.serial.write(b"\x02\x04")

    def start(self, code: str) -> None:
        """Soft-reset, for a clean heap, and run code that does not return. This object is of no use afterwards."""
        with self._explaining("the board stopped answering"):
            self._transport.enter_raw_repl(timeout_overall=PATIENCE_S)
            self._transport.exec_raw_no_follow(code)

    def enter_bootloader(self) -> None:
        self.start("import machine, time; time.sleep_ms(100); machine.bootloader()")

    def deploy(
        self, files: Mapping[str, bytes], *, remove: list[str], on_copied: Callable[[int, int], object]
    ) -> Deployment:
        """Make the firmware's folder hold just `files`, copying only what differs, and check each by its hash."""
        present = self.digests([*files, *remove])
        outcome = Deployment(removed=[path for path in present if path not in files])
        for path, content in files.items():
            same = present.get(path) == hashlib.sha256(content).hexdigest()
            (outcome.unchanged if same else outcome.copied).append(path)
        if "main.py" in present and "main.py" in outcome.copied:
            outcome.backup = self._back_up_main()
        # Half-updated firmware must not start. It cannot without the stamp, so that is removed first and copied last.
        if STAMP in outcome.copied:
            outcome.copied.sort(key=lambda path: path == STAMP)
            if STAMP in present:
                self.execute(f"os.remove({STAMP!r})")
        for path in outcome.removed:
            self.execute(f"os.remove({path!r})")
        done, total = 0, sum(len(files[path]) for path in outcome.copied)
        for path in outcome.copied:
            self.copy(path, files[path])
            done += len(files[path])
            on_copied(done, total)
        return outcome

    def digests(self, paths: list[str]) -> dict[str, str]:
        """The SHA-256 of each of the paths that exists, and of every file in the firmware's folder."""
        folders = {PACKAGE} | {path.split("/")[0] for path in paths if "/" in path}
        top = self.evaluate("os.listdir()")
        found = [path for path in paths if path in top]
        for folder in sorted(folders.intersection(top)):
            found += [path for path in self.evaluate(f"list(walk({folder!r}))") if folder == PACKAGE or path in paths]
        return {path: self.evaluate(f"digest({path!r})") for path in found}

    def _back_up_main(self) -> str:
        taken = self.evaluate("os.listdir()")
        names = (f"main.py.bak{number or ''}" for number in range(len(taken) + 1))
        backup = next(name for name in names if name not in taken)
        self.execute(f"os.rename('main.py', {backup!r})")
        return backup

    def copy(self, path: str, content: bytes) -> None:
        self.execute(f"make_folders({path!r}); file = open({_DRAFT!r}, 'wb')")
        for offset in range(0, len(content), _PIECE_BYTES):
            self.execute(
                f"file.write(binascii.a2b_base64({base64.b64encode(content[offset : offset + _PIECE_BYTES])!r}))"
            )
        if self.evaluate(f"file.close() or digest({_DRAFT!r})") != hashlib.sha256(content).hexdigest():
            raise BoardError(f"{path} arrived damaged; try again, or another cable")
        self.execute(f"os.rename({_DRAFT!r}, {path!r})")

    @contextmanager
    def _explaining(self, silence: str) -> Iterator[None]:
        try:
            with redirect_stdout(io.StringIO()):  # mpremote prints what it did not expect
                yield
        except TransportExecError as error:
            complaint = error.error_output.strip().splitlines()[-1]
            full = "; its file system is full" if "28" in complaint or "ENOSPC" in complaint else ""
            raise BoardError(f"the board answered {complaint}{full}") from None
        except (TransportError, UnicodeError) as error:
            raise BoardError(f"{silence}; replug the board, or hold BOOTSEL as you do to reinstall") from error


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


class _Transport(SerialTransport):  # type: ignore[misc]
    """mpremote's protocol over a port that is already open, of any target."""

    def __init__(self, port: Port) -> None:
        self.serial = _AsPyserial(port)
        self.in_raw_repl = self.mounted = False
        self.use_raw_paste = self.is_pty = True  # `is_pty` makes mpremote wait in `read` rather than sleep

    def exec_raw(self, command: str, timeout: float = LONG_WORK_S, data_consumer: None = None) -> Any:
        self.serial.patience = timeout  # MicroPython has answered by now, so it is only slow
        return super().exec_raw(command, timeout, data_consumer)


class _AsPyserial:
    def __init__(self, port: Port) -> None:
        self._port, self._waiting = port, bytearray()
        self.write, self.patience = port.write, PATIENCE_S / 3

    def inWaiting(self) -> int:
        return len(self._waiting)

    def read(self, count: int) -> bytes:
        deadline = self._port.now() + self.patience
        while len(self._waiting) < count:
            if self._port.now() > deadline:
                raise TransportError("no answer")
            self._waiting += self._port.read()
        data = bytes(self._waiting[:count])
        del self._waiting[:count]
        return data
