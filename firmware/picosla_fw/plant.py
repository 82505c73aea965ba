"""What the board drives: the latch, the user's own code, or neither. It outlives a run, holding an action."""

from typing import Any

from picosla_fw import hardware
from picosla_fw.dialect import Config
from picosla_fw.protocol import FULL_SCALE, USER_LOW, USER_SPAN, Fault


def describe(error: BaseException) -> str:
    return ("%s: %s" % (type(error).__name__, error))[:150]


class Plant:
    def __init__(self, config: Config, latch: hardware.Latch | None) -> None:
        self.latch = latch
        self.held: int | None = config["safe_action"] if latch else None
        self._config = config
        self._names: Config = {}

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
            raise Fault("plant-value", repr(value)[:60])
        return value + 0.0

    def reading(self) -> int:
        """`measure()` in 16 bits, with room beyond both ends of the range."""
        value = self.measure()
        low, high = self._config["user_range"] or (0, 1)
        reading = USER_LOW + USER_SPAN * (value - low) / (high - low)
        if not self._config["user_range"] and not 0 <= reading <= FULL_SCALE:
            raise Fault("plant-range", str(value))
        return round(min(max(reading, 0), FULL_SCALE))

    @staticmethod
    def _call(function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise Fault("plant-error", describe(error))
