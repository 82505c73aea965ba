"""The harm that the fault campaign does to a link, a board or a disk."""

import errno
import random
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, TypeAlias

from picosla.errors import BoardError
from picosla.runs import log
from picosla.targets.emulator import Emulator

if TYPE_CHECKING:
    from picosla.targets.chip import Chip

Board: TypeAlias = "Emulator | Chip"

KINDS = (
    "cut",
    "short stall",
    "overflow",
    "long stall",
    "junk to host",
    "junk to board",
    "flip to host",
    "flip to board",
    "reset",
    "ctrl-c",
    "full disk",
    "pulled cable",
    "host asleep",
)
HARMLESS = ("short stall", "host asleep", "junk to board", "flip to board")  # must cost nothing
SURVIVABLE = (*HARMLESS, "overflow", "junk to host", "flip to host")  # may cost records, but not the run
_HANG_S = 150.0  # of the board's time. The host waits 90 s for a run to start.
_CTRL_C = 3


class Failure(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


class Saboteur:
    """A port that does one kind of harm, once, when `is_due` says."""

    def __init__(self, board: Board, kind: str, chance: random.Random, is_due: Callable[[int], bool]) -> None:
        self.target, self.now, self.close = board.target, board.now, board.close
        self._board, self._kind, self._chance, self._is_due = board, kind, chance, is_due
        self._began, self._unread = board.now(), b""
        self._dead = self._mute = False
        self.operations = 0
        self.struck_at: float | None = None

    def read(self) -> bytes:
        self._pass_a_moment()
        if self._mute:
            self._board.stall(0.1)
            return b""
        self._unread = self._unread or self._board.read()
        data, self._unread = self._unread[:500], self._unread[500:]  # so that a moment can lie inside a frame
        return self._spoil(data, "host")

    def write(self, data: bytes) -> None:
        self._pass_a_moment()
        if not self._mute:
            self._board.write(self._spoil(data, "board"))

    def append_to_log(self, append: Callable[[log.LogWriter, bytes], None]) -> Callable[[log.LogWriter, bytes], None]:
        def filling(writer: log.LogWriter, data: bytes) -> None:
            if not self._strikes():
                return append(writer, data)
            append(writer, data[: self._chance.randrange(len(data))])
            raise OSError(errno.ENOSPC, "No space left on device")

        return filling

    def _strikes(self) -> bool:
        if self.struck_at is not None or not self._is_due(self.operations):
            return False
        self.struck_at = self.now()
        return True

    def _pass_a_moment(self) -> None:
        self.operations += 1
        require(self.now() - self._began < _HANG_S and self.operations < 1_000_000, "hang")
        kind, board, chance = self._kind, self._board, self._chance
        stalls = {"short stall": (0.01, 0.25), "overflow": (1.45, 1.65), "long stall": (2.3, 2.6)}
        suspensions = {"host asleep": (0.7, 1.2), "pulled cable": (2.3, 2.6)}
        if kind in (*stalls, *suspensions, "cut", "reset", "ctrl-c") and self._strikes():
            if kind in stalls:
                board.stall(chance.uniform(*stalls[kind]))
            elif kind in suspensions:
                with nullcontext() if isinstance(board, Emulator) else board.unplugged():
                    board.stall(chance.uniform(*suspensions[kind]))
                self._dead = kind == "pulled cable"
            elif kind == "ctrl-c":
                board.write(bytes([_CTRL_C]))
            elif kind == "reset":
                board.power_cycle()
                self._dead = chance.random() < 0.5  # a USB port vanishes; a serial server's does not
            else:
                self._mute = board.target == "emulator" and chance.random() < 0.5  # a chip is too slow to wait out
                self._dead = not self._mute
        if self._dead:
            raise BoardError("lost the board")

    def _spoil(self, data: bytes, toward: str) -> bytes:
        if not (data and self._kind.endswith(f" to {toward}") and self._strikes()):
            return data
        chance = self._chance
        at = chance.randrange(len(data))
        if self._kind.startswith("flip"):
            spoiled = data[:at] + bytes([data[at] ^ chance.randrange(1, 256)]) + data[at + 1 :]
        else:
            lookalikes = [b"AT+GCAP\r", b"\n~\n", b"\xa5\x5a", b"Traceback (most recent call last):\r\n", data[:at]]
            junk = chance.choice([chance.choice(lookalikes), chance.randbytes(chance.randint(1, 300))])
            spoiled = data[:at] + junk + data[at:]
        return spoiled.replace(bytes([_CTRL_C]), b"?") if toward == "board" else spoiled  # that is a kind of its own
