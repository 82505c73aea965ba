"""A board on a second emulator, npm's rp2350js. Unlike `--port chip`, it can be an RP2350 and have a flash cache."""

import base64
import json
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from picosla.board.image import read_image
from picosla.targets.chip import file_system
from picosla.targets.wiring import Wiring, adc_counts, is_high

MISS_CYCLES = 56  # of the processor, to fetch one line of 8 bytes from the flash
ABSENT = "rp2350js is not installed: run `npm install` in tests/rp2350js"
_FOLDER = Path(__file__).parent


def is_installed() -> bool:
    return bool(shutil.which("node")) and (_FOLDER / "node_modules/rp2350js").is_dir()


class JsChip:
    """It has the methods of `picosla.targets.chip.Chip`. The image decides which chip it is."""

    target = "board"  # so that picosla treats it as a real one, and times it

    def __init__(self, image: Path, files: Mapping[str, bytes], *, miss_cycles: int = MISS_CYCLES) -> None:
        facts = read_image(image)
        assert facts.file_system
        command = ["node", str(_FOLDER / "board.mjs"), facts.chip.name, str(image), str(miss_cycles)]
        self._node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._nanoseconds = 0.0
        self._wiring: Wiring | None = None
        self._ask("install", offset=facts.file_system.start, data=_text(file_system(files, len(facts.file_system))))

    def read(self) -> bytes:
        return base64.b64decode(self._ask("read", nanoseconds=20e6))

    def write(self, data: bytes) -> None:
        self._ask("write", data=_text(data))

    def now(self) -> float:
        return self._nanoseconds / 1e9

    def close(self) -> None:
        self._node.kill()
        self._node.communicate()

    def stall(self, seconds: float) -> None:
        self._ask("stall", nanoseconds=seconds * 1e9)

    def power_cycle(self) -> None:
        self._ask("power_cycle")

    def high_pins(self, mask: int) -> int:
        return int(self._ask("high_pins")) & mask

    def wire(self, wiring: Wiring) -> Callable[[], None]:
        self._wiring = wiring
        self._ask("wire", pin=wiring.strobe_pin)
        return lambda: self._ask("wire", pin=-1)

    def peek(self, address: int) -> int:
        return int(self._ask("peek", address=address))

    def machines_used(self) -> list[int]:
        """The PIO state machines that have run since power-up."""
        return list(self._ask("machines_used"))

    def watch(self, mask: int) -> list[tuple[float, int, str]]:
        """Record the changes of these pins from now on. Returns those recorded so far: ns, pin, new state."""
        return [tuple(edge) for edge in self._ask("watch", mask=mask)]

    def _ask(self, do: str, **arguments: Any) -> Any:
        answer = self._exchange({"do": do, **arguments})
        while "strobe" in answer:
            assert self._wiring
            inputs = self._wiring.respond(self._wiring.action(answer["strobe"]))
            answer = self._exchange([(pin, bool(is_high(volts)), adc_counts(volts)) for pin, volts in inputs.items()])
        return answer.get("result")

    def _exchange(self, message: object) -> dict[str, Any]:
        assert self._node.stdin and self._node.stdout
        print(json.dumps(message), file=self._node.stdin, flush=True)
        answer: dict[str, Any] = json.loads(self._node.stdout.readline())
        self._nanoseconds = answer["now"]
        return answer


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
