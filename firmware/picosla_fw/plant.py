"""What the board drives. A plant outlives its run, holding an action."""

import json
from collections.abc import Sequence

from picosla_fw import hardware
from picosla_fw.dialect import Config, const

LONGEST_PASS_US = const(20_000)  # that the main loop waits for a plant before it looks after the host again


def clip(text: str) -> str:
    """Short enough for a frame, however JSON escapes it."""
    text = text[:150]
    while len(json.dumps(text).encode()) > 200:
        text = text[: len(text) // 2]
    return text


def describe(error: BaseException) -> str:
    return clip("%s: %s" % (type(error).__name__, error))


class Plant:
    """The latch alone, or nothing if the pins are to be left alone. stepped_plant.py adds the user's code."""

    retried = ""  # the text of the latest failure that was tried again
    input_names: Sequence[str] = ()
    travelling = False  # a stepper is on its way, and needs `advance`
    lost_position = False  # a stepper's position has nothing to do with that of an earlier run

    def __init__(self, config: Config, latch: hardware.Latch | None) -> None:
        self.latch, self._safe_action = latch, config["safe_action"]
        self._held: int | None = self._safe_action if latch else None

    def has_code(self) -> bool:
        return False

    def hangs(self) -> bool:
        return False

    def drives(self) -> bool:
        return bool(self.latch) or self.has_code()

    def held(self) -> int | None:
        """The action that the plant is known to be on."""
        return self._held

    def hold(self, action: int) -> None:
        if self.latch:
            self.latch.hold(action)
            self._held = action

    def positions(self) -> dict[str, int]:
        """Where its steppers are, for the next plant."""
        return {}

    def release(self) -> None:
        """Let go of any pins besides the latch's."""

    def park(self) -> None:
        self.hold(self._safe_action)

    def strobe(self, high: bool) -> None:
        if self.latch:
            self.latch.strobe(high)
