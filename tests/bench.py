"""A logic analyser and a serial cable for the tests, which see a board only from outside."""

import contextlib
import itertools
import os
import pty
import subprocess
import sys
import tempfile
import time
import tty

from picosla.runs.options import resolve
from picosla.runs.standalone import autostart_files
from picosla.targets.wiring import Wiring

STROBE, RESPONSE, ENABLE = 16, 17, 18


def power_up_with(emulator, brief_history=False, **options):
    """Store a run as `flash --autostart` would."""
    for path, content in autostart_files(resolve(**{"iterations": 0} | options), brief_history=brief_history).items():
        (emulator.files / path).parent.mkdir(exist_ok=True)
        (emulator.files / path).write_bytes(content)
    emulator.power_cycle()


class Analyser:
    """Records the time and the latch at each strobe, and answers as `plant(action)` says: volts by pin."""

    def __init__(self, board, levels, plant=lambda action: {}, **where):
        self.times, self.actions = [], []
        self._board, self._plant = board, plant
        self._wiring = Wiring(self._on_strobe, levels, **where)

    def __enter__(self):
        self._disconnect = self._board.wire(self._wiring)
        return self

    def __exit__(self, *_):
        self._disconnect()

    def latch(self):
        return self._wiring.action(self._board.high_pins((1 << 29) - 1))

    def is_high(self, pin):
        return bool(self._board.high_pins(1 << pin))

    def _on_strobe(self, action):
        self.times.append(self._board.now())
        self.actions.append(action)
        return self._plant(action)


class Oscilloscope:
    """On the chip only: every edge of the latch and the enable pin, and a plant whose answer takes time."""

    def __init__(self, chip, levels):
        self._chip, self._mask = chip, (1 << levels) - 1
        self._pins = [chip.mcu.gpio[number] for number in (*range(levels), ENABLE)]
        self._edges = {}  # the last word for each instant

    def __enter__(self):
        self._disconnect = [pin.add_listener(self._on_edge) for pin in self._pins]
        self._on_edge()
        return self

    def __exit__(self, *_):
        for disconnect in self._disconnect:
            disconnect()

    def shown(self):
        """Each value that the latch had, however briefly, while the enable pin was high."""
        values = (high & self._mask for high in self._edges.values() if high >> ENABLE)
        return [value for value, _ in itertools.groupby(values)]

    def answer_late(self, high, nanoseconds):
        response = self._chip.mcu.gpio[RESPONSE]
        self._chip.mcu.clock.create_alarm(lambda: response.set_input_value(high)).schedule(nanoseconds)

    def _on_edge(self, *_):
        self._edges[self._chip.now()] = self._chip.high_pins(self._mask | 1 << ENABLE)


class Cable:
    """Puts a board on a pty, for real `picosla` processes to open. Its time never outruns the wall clock's."""

    def __init__(self, board):
        self.board = board
        self._near, self._far = pty.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)
        self._waiting = bytearray()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._near)
        os.close(self._far)

    def start(self, *arguments, **popen):
        streams = {name: tempfile.TemporaryFile("w+") for name in ("stdout", "stderr")}  # noqa: SIM115
        command = [sys.executable, "-m", "picosla", *map(str, arguments), "--port", self.port]
        process = subprocess.Popen(command, **{"stdin": subprocess.DEVNULL, **streams, **popen})
        process.streams = streams
        return process

    def finish(self, process):
        try:
            self.carry(lambda: process.poll() is not None)
        finally:
            process.kill()
        texts = []
        for stream in process.streams.values():
            with stream:
                stream.seek(0)
                texts.append(stream.read())
        return subprocess.CompletedProcess(process.args, process.wait(), *texts)

    def picosla(self, *arguments):
        return self.finish(self.start(*arguments))

    def carry(self, until, limit=180):
        deadline = time.monotonic() + limit
        while not until():
            assert time.monotonic() < deadline, "hung"
            began, board_began = time.monotonic(), self.board.now()
            with contextlib.suppress(BlockingIOError):
                self.board.write(os.read(self._near, 4096))
            self._waiting += self.board.read()
            with contextlib.suppress(BlockingIOError):
                del self._waiting[: os.write(self._near, self._waiting)]
            time.sleep(max(0, self.board.now() - board_began - (time.monotonic() - began)))
