"""What the board drives: the latch, the user's own code, or neither. It outlives a run, holding an action."""

import json
from typing import Any

from picosla_fw import hardware
from picosla_fw.dialect import Config, const
from picosla_fw.protocol import FULL_SCALE, LONGEST_CALL_S, USER_LOW, USER_SPAN, Fault

LONGEST_PASS_US = const(20_000)


def waited(since_us: int, duration_us: int) -> bool:
    """Wait for the plant, but for one pass of the main loop at most. Returns whether the time is up."""
    elapsed = hardware.ticks_diff(hardware.ticks_us(), since_us)
    if not 0 <= elapsed < duration_us:  # negative once the ticks have wrapped
        return True
    hardware.wait_us(min(duration_us - elapsed, LONGEST_PASS_US))
    return duration_us - elapsed <= LONGEST_PASS_US


def clip(text: str) -> str:
    """Short enough for a frame, however JSON escapes it."""
    text = text[:150]
    while len(json.dumps(text).encode()) > 200:
        text = text[: len(text) // 2]
    return text


def describe(error: BaseException) -> str:
    return clip("%s: %s" % (type(error).__name__, error))


class Plant:
    def __init__(self, config: Config, latch: hardware.Latch | None) -> None:
        self.latch = latch
        self.held: int | None = config["safe_action"] if latch else None
        self._config = config
        self._names: Config = {}
        self._seconds_left = 0  # for the call under way; 0 if there is none, or if it was given up

    def load(self, source: bytes, print_to_host: Any) -> None:
        """Run the user's file. Its `print` must not write into the middle of a frame."""
        names = {"__name__": "plant", "print": print_to_host}
        self._call(hardware.run_source, source, names)
        for name in ("apply", "measure"):
            if not callable(names.get(name)):
                raise Fault("plant-lacks", name)
        self._names = names
        self.park()

    def has_code(self) -> bool:
        return bool(self._names)

    def drives(self) -> bool:
        return bool(self.latch or self._names)

    def hold(self, action: int) -> None:
        if self.latch:
            self.latch.hold(action)
        if self._names:
            hardware.allow_ctrl_c(True)  # the user's code may hang
            self.apply(action)
        if self.drives():
            self.held = action

    def park(self) -> None:
        self.hold(self._config["safe_action"])

    def apply(self, action: int) -> None:
        self.held = None  # unknown, should it raise
        self._call(self._names["apply"], action)

    def measure(self) -> float:
        value = self._call(self._names["measure"])
        if not isinstance(value, (int, float)) or value - value != 0:  # NaN and infinity too
            raise Fault("plant-value", clip(repr(value)))
        return value + 0.0

    def reading(self) -> int:
        """`measure()` in 16 bits, with room beyond both ends of the range."""
        value = self.measure()
        low, high = self._config["user_range"] or (0, 1)
        reading = USER_LOW + USER_SPAN * (value - low) / (high - low)
        if not self._config["user_range"] and not 0 <= reading <= FULL_SCALE:
            raise Fault("plant-range", str(value))
        return round(min(max(reading, 0), FULL_SCALE))

    def hangs(self) -> bool:
        """Ask once a second. It is true once for a call that outstays its time."""
        left = self._seconds_left
        self._seconds_left = max(0, left - 1)
        return left == 1

    def _call(self, function: Any, *arguments: Any) -> Any:
        self._seconds_left = LONGEST_CALL_S + 1
        try:
            value = function(*arguments)
        except (Exception, SystemExit) as error:
            raise Fault("plant-error", describe(error))
        finally:
            in_time, self._seconds_left = self._seconds_left, 0
        if not in_time:  # it may have moved the plant since that was parked
            raise Fault("plant-hung", LONGEST_CALL_S)
        return value
