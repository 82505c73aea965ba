"""A plant that the main loop moves and reads: through the user's own code, or through the latch and the ADC."""

from typing import Any

from picosla_fw import hardware
from picosla_fw.axes import Axis, action_of, named, setting_of
from picosla_fw.dialect import Config, micropython
from picosla_fw.hardware import convert
from picosla_fw.plant import Plant, clip, describe
from picosla_fw.protocol import LONGEST_CALL_S, MOST_INPUTS, VOLTS_PER_LEVEL, Fault

_NAN = float("nan")


class SteppedPlant(Plant):
    """`apply` takes a keyword for each axis if the user named them, and otherwise an action."""

    def __init__(self, config: Config, latch: hardware.Latch | None, description: Config) -> None:
        super().__init__(config, latch)
        self.description = description
        self.axes = [Axis.from_json(stored) for stored in description.get("axes", ())]
        self.axes = self.axes or [Axis("action", range(config["actions"]))]
        self.safe = setting_of(self.axes, config["safe_action"])
        self._initial = setting_of(self.axes, config["start_action" if "start_action" in config else "safe_action"])
        self.setting: Any = self._initial if latch else None  # None while it is unknown
        self.input_names: list[str] = []
        self.inputs: list[float] = []  # as they were at the latest reading
        self.within_limits = True
        self._average, self._by_name = config["average"], description.get("by_name")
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
        hardware.allow_ctrl_c(True)  # the user's code may hang
        self.move(self._initial)
        # The size of a record depends on the inputs, and only a reading tells which there are.
        if self._by_name and isinstance(first := self._call(names["measure"]), dict):
            self.input_names = sorted(str(name) for name in first if name != "reading")
            if len(self.input_names) > MOST_INPUTS:
                raise Fault("plant-inputs", MOST_INPUTS)

    def has_code(self) -> bool:
        return bool(self._names)

    def held(self) -> int | None:
        return None if self.setting is None else action_of(self.axes, self.setting)

    def hold(self, action: int) -> None:
        if self._names:
            hardware.allow_ctrl_c(True)  # the user's code may hang
        if self.drives():
            self.move(setting_of(self.axes, action))

    @micropython.native
    def move(self, setting: Any, strobing: bool = False) -> None:
        self.setting, axes = None, self.axes  # unknown, should `apply` raise
        action = action_of(axes, setting) if self.latch or not self._by_name else 0
        if self.latch:
            self.latch.hold(action)
            if strobing:
                self.latch.strobe(True)
        if self._by_name:
            self._call(self._apply_by_name, named(axes, setting))
        elif self._names:
            self._call(self._names["apply"], action)
        self.setting = [setting[at] for at in range(len(axes))]

    @micropython.native
    def read(self) -> float:
        """What `measure` returns, or else the ADC's volts. It is NaN if there was no reading."""
        if not self._names:
            value = _adc_level(self._average) * VOLTS_PER_LEVEL
        else:
            value = self._call(self._names["measure"])
        self.strobe(False)
        return value if type(value) is float and not self.input_names else self._unpack(value)

    def _unpack(self, value: Any) -> float:
        given = value if isinstance(value, dict) else {"reading": value}
        if "reading" not in given:
            raise Fault("plant-value", clip(repr(value)))
        self.inputs = [_number(given.get(name)) for name in self.input_names]
        return _number(given["reading"])

    def _apply_by_name(self, values: Config) -> None:
        self._names["apply"](**values)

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


def _number(value: Any) -> float:
    try:
        return _NAN if value is None else float(value + 0)
    except (TypeError, ValueError):
        raise Fault("plant-value", clip(repr(value)))


@micropython.viper
def _adc_level(conversions: int) -> int:
    """Their mean, from 0 to 65520."""
    total = convert(conversions)
    return (total << 4) // conversions
