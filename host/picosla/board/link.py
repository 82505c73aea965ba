"""The conversation with the firmware: checked commands out, frames in."""

import base64
import json
import logging
import secrets
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from picosla.board.faults import FaultError
from picosla.board.frames import Frame, FrameReader
from picosla.errors import BoardError
from picosla.toolchain.source import build_id
from picosla_fw.protocol import FRAME_BYTES, KEEP_ALIVE, MESSAGE, PROTOCOL

Message = dict[str, Any]
T = TypeVar("T")

PATIENCE_S = 30.0  # long, since a board may be an emulated chip on a busy machine
LONG_WORK_S = 3 * PATIENCE_S  # for such a board to hash or load its largest file
PARKING_S = 3.0
STOP_PWM = "import sys; d = sys.modules.get('picosla_fw.drivers'); d and d.stop_pwm()"  # before each soft reset
_RETRY_S = 1.0
_QUICK_RETRIES = 3  # later ones are slower, since Ctrl-C cannot reach a stuck board once its 512-byte input is full
_GREETING_S = 3.0
_KEEP_ALIVE_S = 0.25
_PIECE_BYTES = 1440
_PROMPT = b">>> "
_SETTING_UP = ("load", "put", "start")
_LOG = logging.getLogger(__name__)


class Port(Protocol):
    """A connection to a board, real or emulated. Its methods raise BoardError once the board is gone."""

    target: str  # "board", "emulator" or "chip"

    def read(self) -> bytes:
        """What has arrived, waiting a tenth of a second at most."""

    def write(self, data: bytes) -> None: ...

    def now(self) -> float:
        """Seconds, on the clock that the board's time-outs run by."""

    def close(self) -> None: ...


class NoFirmwareError(BoardError):
    """MicroPython may be there, but picosla is not answering."""


def command_line(number: int, command: Mapping[str, Any]) -> bytes:
    fields = {"id": number, **command}
    data = b"\t" + base64.b64encode(fields.pop("data")) if "data" in fields else b""
    text = json.dumps(fields, separators=(",", ":")).encode() + data
    return b"%08x%s\n" % (zlib.crc32(text), text)


def upload_commands(regions: Mapping[str, bytes]) -> Iterator[Message]:
    for region, content in regions.items():
        for offset in range(0, len(content), _PIECE_BYTES):
            yield {"do": "put", "region": region, "offset": offset, "data": content[offset : offset + _PIECE_BYTES]}


class Link:
    def __init__(self, port: Port) -> None:
        self.port = port
        self._reader = FrameReader(FRAME_BYTES)
        self._backlog: deque[Frame] = deque()  # what came while a reply was awaited
        self._number = secrets.randbelow(1 << 28)  # so that an earlier host's replies are not taken for ours
        self._written_at = port.now()

    def greet(self, *, wake: bool) -> Message:
        """Shake hands. With `wake`, a board that is at the REPL or in another program is restarted."""
        self.port.write(b"\n")  # ends any half line that an earlier host left
        try:
            return self.request(_greeting(), patience=_GREETING_S if wake else PATIENCE_S / 3)
        except NoFirmwareError:
            if not wake:
                raise
        return self.restart()

    def restart(self) -> Message:
        """Interrupt whatever runs, soft-reset, and shake hands."""
        for _ in range(2):  # the first Ctrl-C parks the plant, and the plant's code may hang while it does
            if self._press(b"\r\x03\x02", b">"):  # the raw REPL answers only the Ctrl-B
                break
        self._press(b"\r\x02", _PROMPT)
        self._press(STOP_PWM.encode() + b"\r", _PROMPT)
        self._press(b"\x04", b"soft reboot")
        self._reader.text = self._reader.text.partition(b"soft reboot")[2]
        try:
            return self.request(_greeting(), patience=LONG_WORK_S)  # a stored run starts first
        except NoFirmwareError as error:
            raise NoFirmwareError(f"{error}; install it with `picosla flash`") from None

    def connect(self) -> Message:
        """Greet firmware that matches this host, and end whatever it was doing."""
        hello = self._take_over(self.greet(wake=True))
        if hello["standalone"]:
            _LOG.warning("The board was running by itself. It will again at its next power-up.")
        return hello

    def park(self) -> None:
        """Put the plant on its safe action. If nothing gets through, the board does so by itself after 2 s."""
        try:
            self.request({"do": "park"}, patience=PARKING_S)
        except BoardError:
            self.interrupt()

    def interrupt(self) -> None:
        """Ctrl-C parks too, and gets through to a plant that hangs."""
        with suppress(BoardError):
            self.port.write(b"\x03")

    def set_up(self, commands: Sequence[Message], *, may_restart: bool = True) -> None:
        """Load a run. If earlier runs have fragmented the heap, the board is restarted first."""
        try:
            self.request(commands[0])
        except FaultError as fault:
            if fault.code != "no-memory" or not may_restart:
                raise
            self._take_over(self.restart())
            self.request(commands[0])
        for command in commands[1:]:
            self.request(command)

    def begin(self, commands: Sequence[Message], start: Callable[[], T]) -> T:
        """Load a run and start it. A stepped run takes most of its memory only then, so that may need a restart too."""
        self.set_up(commands)
        try:
            return start()
        except FaultError as fault:
            if fault.code != "no-memory":
                raise
        self._take_over(self.restart())
        self.set_up(commands)
        return start()

    def request(self, command: Mapping[str, Any], *, patience: float = PATIENCE_S, slow: bool = False) -> Message:
        """Send a command, again if need be, until it is answered. The board obeys it once."""
        self._number += 1
        line = command_line(self._number, command)
        deadline, retry_at, tries = self.port.now() + patience, 0.0, 0
        while self.port.now() < deadline and not self.at_repl():
            if self.port.now() >= retry_at:
                self._write(b"\n" + line if tries else line)
                tries += 1
                retry_at = self.port.now() + _RETRY_S * (1 if tries <= _QUICK_RETRIES else 5)
            elif slow:  # without this, a long command would make the board think that the host had gone
                self.keep_alive()
            reply = None
            for frame in self._reader.feed(self.port.read()):
                message = json.loads(frame.payload) if frame.kind == MESSAGE else {}
                if message.get("id") == self._number and reply is None:
                    reply = message
                elif "damaged" in message:
                    retry_at = min(retry_at, self.port.now() + _RETRY_S / 10)
                elif "result" in message and command["do"] in _SETTING_UP and not (reply and command["do"] == "start"):
                    continue  # perhaps an earlier run's; the board repeats one that was missed
                elif message.get("id", self._number) == self._number:  # a plant that hangs says so after the reply
                    self._backlog.append(frame)
                if reply is message and command["do"] in ("load", "attach"):
                    self._backlog.clear()  # all before this belongs to an earlier run
            if reply is not None:
                if "fault" in reply:
                    raise FaultError(reply)
                return reply
        raise NoFirmwareError(self.silence())

    def receive(self) -> list[Frame]:
        """The frames that have come. Call it often: it also tells the board that the host is alive."""
        self.keep_alive()
        frames = [*self._backlog, *self._reader.feed(self.port.read())]
        self._backlog.clear()
        return frames

    def overheard(self) -> list[Frame]:
        """The frames that came while replies were awaited. Unlike `receive`, this never waits."""
        frames = list(self._backlog)
        self._backlog.clear()
        return frames

    def keep_alive(self) -> None:
        if self.port.now() - self._written_at >= _KEEP_ALIVE_S:
            self._write(bytes([KEEP_ALIVE, 10]))

    def at_repl(self) -> bool:
        """Whether MicroPython has just prompted, or echoed a command, so that the firmware is not running."""
        text = self._reader.text
        return text.rstrip(b"~").endswith(_PROMPT) or b'"do":' in text

    def silence(self) -> str:
        """Why the firmware does not answer, judging by the text that the board printed last."""
        lines = self._reader.text.decode(errors="replace").splitlines()
        errors = [line for line in lines if "Error" in line and line.isprintable() and "Syntax" not in line]
        cause = "is not running" if self.at_repl() else "does not answer"
        return f"the picosla firmware {cause}" + (f" ({errors[0].strip()})" if errors else "")

    def _take_over(self, hello: Message) -> Message:
        check_firmware(hello)
        if hello["busy"]:
            self.request({"do": "park"})
        return hello

    def _write(self, data: bytes) -> None:
        self.port.write(data)
        self._written_at = self.port.now()

    def _press(self, keys: bytes, answer: bytes) -> bool:
        self._reader = FrameReader(FRAME_BYTES)  # half a frame would swallow the answer
        self.port.write(keys)
        deadline = self.port.now() + PATIENCE_S / 6
        while answer not in self._reader.text and self.port.now() < deadline:
            self._reader.feed(self.port.read())
        return answer in self._reader.text


def _greeting() -> Message:
    """It tells the time, by which a standalone board dates its history."""
    return {"do": "hello", "time": round(time.time())}


def relay_print(message: Message) -> None:
    """Show what a user's plant printed, if the message is that."""
    if "print" in message:
        _LOG.warning("plant: %s", message["print"])


def check_firmware(hello: Message, *, any_build: bool = False) -> None:
    if hello["protocol"] > PROTOCOL or (hello["build"] != build_id() and not any_build):
        keeping = ", giving --autostart and its options again to keep the stored run" if hello.get("autostart") else ""
        raise BoardError(
            f"the board has firmware {hello['build']} and this picosla has {build_id()}; "
            f"update the board with `picosla flash`{keeping}"
        )
