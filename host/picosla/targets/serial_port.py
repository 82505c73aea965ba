"""A real board, over USB serial."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from picosla.board.ports import open_serial
from picosla.errors import BoardError


class SerialPort:
    target = "board"

    def __init__(self, name: str) -> None:
        self.name = name
        self._serial = open_serial(name, timeout=0.05)

    def read(self) -> bytes:
        with self._unplugging():
            first = self._serial.read(1)
            # Some URL handlers count at most one waiting byte.
            while first and (waiting := self._serial.in_waiting) and len(first) < 1 << 16:
                first += self._serial.read(waiting)
            return first

    def write(self, data: bytes) -> None:
        with self._unplugging():
            self._serial.write(data)

    def now(self) -> float:
        return time.monotonic()

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _unplugging(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # pyserial's errors too
            raise BoardError(f"lost the board on {self.name} ({error})") from error
