"""Commands from the host. They are lines of text, because a byte 3 in binary data would act as Ctrl-C."""

import binascii
import json

from picosla_fw import hardware
from picosla_fw.dialect import Config, const
from picosla_fw.protocol import KEEP_ALIVE, LINE_BYTES

_NEWLINE = const(10)
_IDLE_WAIT_MS = const(50)
_BYTES_PER_POLL = const(64)

ALIVE: Config = {"do": "alive"}
DAMAGED: Config = {"do": "damaged"}


def parse(line: bytes) -> Config:
    try:
        view, tab = memoryview(line), line.find(b"\t")
        if int(line[:8], 16) == binascii.crc32(view[8:]):
            command: Config = json.loads(line[8:tab] if tab > 0 else line[8:])
            if isinstance(command, dict) and "do" in command and "id" in command:
                command["data"] = view[tab + 1 :]
                return command
    except ValueError:
        pass
    return DAMAGED


class Inbox:
    def __init__(self) -> None:
        self._line = bytearray(LINE_BYTES)
        self._length = 0

    def poll(self, may_block: bool) -> Config | None:
        """The next command, if one is complete. A keep-alive allocates nothing.

        Keep-alives that piled up during a slow call of the plant count as one. Taken one at a time, they would
        make a host that has gone seem to be still there.
        """
        command = None
        for _ in range(_BYTES_PER_POLL):
            byte = hardware.receive_byte(_IDLE_WAIT_MS if may_block else 0)
            if byte < 0:
                break
            if byte == _NEWLINE:
                command = self._take_line() or command
                if may_block or (command and command is not ALIVE):
                    break
                continue
            if self._length < LINE_BYTES:  # a longer line fails its CRC
                self._line[self._length] = byte
                self._length += 1
            if may_block and self._length < LINE_BYTES:
                rest = hardware.receive_line(LINE_BYTES - self._length)
                self._line[self._length : self._length + len(rest)] = rest
                self._length += len(rest)
                if rest.endswith(b"\n"):
                    self._length -= 1
                    return self._take_line()
        return command

    def _take_line(self) -> Config | None:
        length, self._length = self._length, 0
        if length == 1 and self._line[0] == KEEP_ALIVE:
            return ALIVE
        return parse(bytes(memoryview(self._line)[:length])) if length else None
