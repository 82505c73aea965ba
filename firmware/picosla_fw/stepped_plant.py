"""A plant that the main loop moves and reads: through the user's own code, or through the latch and the ADC.

apparatus.py adds what a plant file describes: pins of its own, named inputs and formulas.
"""

from collections.abc import Sequence
from typing import Any

from picosla_fw import hardware
from picosla_fw.axes import Axis, Even, action_of, setting_of
from picosla_fw.dialect import Config, const, micropython
from picosla_fw.generated import generate
from picosla_fw.hardware import convert
from picosla_fw.plant import Plant, clip, describe
from picosla_fw.protocol import FAILED, LONGEST_CALL_S, MOST_FAILURES, MOST_INPUTS, VOLTS_PER_LEVEL, Fault

NAN = float("nan")
_QUICK_TRIES = const(3)  # where there is no next tick to wait for: to start, to hold and to park
_RETRY_US = const(20_000)
_SHORTEST_OUTAGE_MS = const(1000)  # a fast run makes MOST_FAILURES in less time than a bus takes to recover
_TYPE, _FLOAT, _INT = type, float, int  # built-in names are slower to find

# What is known of the call of the user's code that is under way.
_SECONDS_LEFT = const(0)  # 0 if there is none, or if it was given up
_FAILURE = const(1)


class SteppedPlant(Plant):
    """`apply` takes a keyword for each axis if the user named them, and otherwise an action."""

    def __init__(self, config: Config, latch: hardware.Latch | None, description: Config) -> None:
        super().__init__(config, latch)
        self.description = description
        self.axes = [Axis.from_json(stored) for stored in description.pop("axes", ())]
        self.axes = axes = self.axes or [Axis("action", range(config["actions"]))]
        self.safe = setting_of(axes, config["safe_action"])
        first = config["start_action" if "start_action" in config else "safe_action"]
        self.setting = setting_of(axes, first)  # the latest to be applied
        self.allows: Any = None  # says whether an action may be applied, if some may not

        # What the latest reading found.
        self.inputs: list[float] = []
        self.trouble = 0  # the sum of LIMIT_BROKEN, NOT_VALID and FAILED, if so
        self.margin: float | None = None  # to the limit
        self.triggered = False
        self.context = NAN

        self.travelling = False
        self.stepwise = [(at, _sure_step(axis)) for at, axis in enumerate(axes) if axis.max_step is not None]
        self.strobes = bool(latch)
        if latch:
            self.strobe = latch.strobe  # type: ignore[method-assign]  # which saves a call
        self._positions, self._sizes = list(range(len(axes))), [(at, axis.size) for at, axis in enumerate(axes)]
        self._average, self._by_name = config["average"], description.get("by_name")
        self._slack: list[list[int]] = description.get("slack", [])  # pairs of an axis and its backlash, in values
        self._apply: Any = None
        self._measure: Any = None
        self._takes_index = len(axes) == 1 and not self._by_name  # the action is the one axis's index
        self._keys: list[str] = []  # of the inputs that `measure` returns
        self._returned: Any = None  # by the latest `measure`
        self._failures = self._failing_since_ms = 0
        self.moved = bool(latch)  # False while the plant may not be on `setting`
        self._call: list[Any] = [0, None]

    def load(self, source: bytes, print_to_host: Any, _positions: dict[str, int]) -> None:
        """Run the user's file, and go to the first setting. Its `print` must not write into the middle of a frame."""
        self._load_code(source, print_to_host)
        self._settle_on(self.setting)
        if self._by_name:
            self.input_names = self._keys = sorted(name for name in self._first_inputs() or () if name != "reading")
        self._count_inputs()

    def has_code(self) -> bool:
        return bool(self._apply or self._measure)

    def held(self) -> int | None:
        return action_of(self.axes, self.setting) if self.moved else None

    def hold(self, action: int) -> None:
        if self.drives():
            self._settle_on(setting_of(self.axes, action))

    def advance(self) -> None:
        """Go on travelling, for one pass of the main loop at most."""

    def retreat(self) -> bool:
        """Set out for the last setting that was within the limit. Returns False if there is none but this one."""
        return False

    def back_off(self) -> bool:
        """Step toward the safe setting, as far as `max_step` allows. Returns False if that cannot be relied on."""
        return False

    def parking(self) -> list[int]:
        return self.safe

    def may_move(self, _is_stale: bool) -> bool:
        """Whether `valid` holds. If the latest reading is stale, the pins are read again, but not the user's code."""
        return True

    def may_go_on(self) -> bool:
        """On the way to the first setting: whether the limit allows another step."""
        return True

    def reads_whole_numbers(self) -> bool:
        """Whether the latest reading is made only of counts and of answers of yes or no, as a dead sensor's is not."""
        uses, returned = self.description.get("reading_uses", ("reading",)), self._returned
        given = returned if isinstance(returned, dict) else {"reading": returned}
        whole = [str(key).lower() for key, value in given.items() if isinstance(value, (int, bool))]
        whole += [each["name"].lower() for each in self.description.get("pin_inputs", ()) if not each["analog"]]
        return all(name in whole for name in uses)

    @micropython.viper
    def toward(self, target: Sequence[int]) -> Sequence[int]:
        """The target itself if it is within `max_step`, and otherwise the next allowed setting on the way."""
        setting = self.setting
        for at, most in self.stepwise:
            step = int(target[at]) - int(setting[at])
            if step > int(most) or step + int(most) < 0:
                return self._first_step(target)
        return target

    @micropython.viper
    def move(self, setting: Sequence[int]) -> None:
        """If `apply` fails in a way that may pass, the plant stays where it was and the next reading is FAILED."""
        if self.latch:
            action = 0
            for at, size in self._sizes:
                action = action * int(size) + int(setting[at])
            self.latch.hold(action)
        if self._apply:
            if self._slack:
                self._overshoot(setting)
            self.moved = False
            given: Any = setting
            if self._takes_index:
                given = setting[0]
            if self._try_apply(given) is ...:
                self._weigh_failure(OSError)
                return
        self.moved, mine = True, self.setting
        for at in self._positions:
            mine[at] = setting[at]

    @micropython.native
    def read(self) -> float:
        """What `measure` returns, or else the ADC's volts. It is NaN if there was no reading."""
        if not self._measure:
            return _adc_level(self._average) * VOLTS_PER_LEVEL
        value = self._try_measure(None) if self.moved else ...
        if value is ...:
            if self.moved:
                self._weigh_failure(Exception)
            self.trouble = FAILED
            self._unpack(None)
            return NAN
        self.trouble = self._failures = 0
        self._returned, kind = value, _TYPE(value)
        if self._keys or not (kind is _FLOAT or kind is _INT):
            return self._unpack(value)
        return value if kind is _FLOAT else _FLOAT(value)

    def check_not_failing(self) -> None:
        """A run must not end well in the middle of an outage."""
        if self._failures >= _QUICK_TRIES:
            raise Fault("plant-error", self.retried)

    def hangs(self) -> bool:
        """Ask once a second. It is true once for a call that outstays its time."""
        left = self._call[_SECONDS_LEFT]
        self._call[_SECONDS_LEFT] = max(0, left - 1)
        return left == 1

    def _load_code(self, source: bytes, print_to_host: Any) -> None:
        self._print, folder = print_to_host, None
        if "modules" in self.description:
            from picosla_fw.plant_modules import install

            source, folder = install(source, self.description["modules"])
        names = {"__name__": "plant", "print": print_to_host}
        if _guarded(lambda: hardware.run_source(source, names, folder), self._call)(None) is ...:
            self._weigh_failure(())
        for name in self.description.get("functions", ("apply", "measure")):
            if not callable(names.get(name)):
                raise Fault("plant-lacks", name)
        apply: Any = names.get("apply")
        self._measure, self._apply, self.moved = names.get("measure"), apply, False
        if apply and self._by_name:
            self._apply = _by_keywords(apply, self.axes, are_identifiers=self.description.get("are_identifiers", False))
        elif apply and not self._takes_index:
            self._apply = lambda setting: apply(action_of(self.axes, setting))

    def _first_inputs(self) -> list[str] | None:
        """The size of a record depends on the inputs, and only a reading tells which there are."""
        for _ in range(_QUICK_TRIES):
            first = self._try_measure(None)
            if first is not ...:
                return (
                    None if first is None else [str(key) for key in first] if isinstance(first, dict) else ["reading"]
                )
            self._weigh_failure(Exception)
            hardware.wait_us(_RETRY_US)
        raise Fault("plant-error", self.retried)

    def _count_inputs(self) -> None:
        if len(self.input_names) > MOST_INPUTS:
            raise Fault("plant-inputs", MOST_INPUTS)
        self.inputs += [NAN] * len(self.input_names)

    def _settle_on(self, setting: Sequence[int]) -> None:
        if self._apply:
            hardware.allow_ctrl_c(True)  # the user's code may hang
        self._failures = 0
        self._prepare_calls()
        for _ in range(_QUICK_TRIES):
            self.move(setting)
            if self.moved:
                return
            hardware.wait_us(_RETRY_US)
        raise Fault("plant-error", self.retried)

    def _first_step(self, target: Sequence[int]) -> Sequence[int]:
        axes, setting = self.axes, self.setting
        while True:
            setting = [axes[at].reach(setting[at], target[at]) for at in self._positions]
            if all(setting[at] == target[at] for at in self._positions):
                return target
            if not self.allows or self.allows(action_of(axes, setting)):
                return setting

    def _overshoot(self, setting: Sequence[int]) -> None:
        """An axis with backlash always arrives from below, so that its slack lies on the same side."""
        below = list(setting)
        for at, slack in self._slack:
            if setting[at] < self.setting[at] or not self.moved:
                below[at] = max(0, setting[at] - slack)
        if below != list(setting) and (not self.allows or self.allows(action_of(self.axes, below))):
            if self._try_apply(below[0] if self._takes_index else below) is ...:
                self._weigh_failure(OSError)

    def _unpack(self, value: Any) -> float:
        """Fills the first of `inputs` from what `measure` returned, and returns the reading in it."""
        given = value if isinstance(value, dict) else {"reading": value}
        if "reading" not in given and "formulas" not in self.description:
            raise Fault("plant-value", clip(repr(value)))
        for at, key in enumerate(self._keys):
            self.inputs[at] = _number(given.get(key))
        return _number(given.get("reading"))

    def _prepare_calls(self) -> None:
        """Afresh, since parking may come in the middle of a call that hangs."""
        self._try_apply, self._try_measure = _guarded(self._apply, self._call), _guarded(self._measure, self._call)

    def _weigh_failure(self, passing: Any) -> None:
        """After a call that failed. Raises Fault unless its error is one of those that may be `passing`."""
        failure, self._call[_FAILURE] = self._call[_FAILURE], None
        if failure is None:  # it may have moved the plant since that was parked
            raise Fault("plant-hung", LONGEST_CALL_S)
        if not isinstance(failure, (Exception, SystemExit)):
            raise failure
        if not isinstance(failure, passing):
            raise Fault("plant-error", describe(failure))
        self._note_failure(describe(failure))

    def _note_failure(self, text: str) -> None:
        """Raises Fault once the failures have persisted."""
        now = hardware.ticks_ms()
        if not self._failures:
            self._failing_since_ms = now
            if text != self.retried:
                self._print("trying again after", text)
        self._failures += 1
        self.retried = text
        if self._failures >= MOST_FAILURES and hardware.ticks_diff(now, self._failing_since_ms) >= _SHORTEST_OUTAGE_MS:
            raise Fault("plant-error", text)


def _guarded(function: Any, call: list[Any]) -> Any:
    """Makes a function of one argument, or of None for none, that returns `...` if the call failed or was given up.

    It is a generator's, since a function with a `try` would take its frame from the heap at each call. As native
    code it would not, but the RP2350's only emulator cannot run that.
    """

    def calls() -> Any:
        result = None
        while True:
            argument = yield result
            call[_SECONDS_LEFT] = LONGEST_CALL_S + 1
            try:
                result = function() if argument is None else function(argument)
            except BaseException as error:
                result, call[_FAILURE] = ..., error
            if not call[_SECONDS_LEFT]:
                result = ...
            call[_SECONDS_LEFT] = 0

    generator = calls()
    next(generator)
    return generator.send


def _by_keywords(apply: Any, axes: Sequence[Axis], *, are_identifiers: bool) -> Any:
    """Keywords that are written out cost no memory. The host has checked whether the axes' names can be."""
    names, arguments = {"apply": apply}, []
    for at, axis in enumerate(axes):
        names["n%d" % at], values = axis.name, axis.values
        if isinstance(values, Even):
            names["f%d" % at], names["s%d" % at] = values.first, values.step
            is_index = (repr(values.first), repr(values.step)) == ("0", "1")
            value = "given[{0}]" if is_index else "f{0} + s{0} * given[{0}]"
        else:
            names["v%d" % at], value = values, "v{0}[given[{0}]]"
        arguments.append(((axis.name + "=" if are_identifiers else "n{0}: ") + value).format(at))
    call = "apply(%s)" if are_identifiers else "apply(**{%s})"
    return generate([call % ", ".join(arguments)], names, native=True)


def _sure_step(axis: Axis) -> int:
    """A number of values that can be crossed within `max_step` anywhere on the axis."""
    return axis.reach(0, axis.size - 1) if isinstance(axis.values, Even) else 1


def _number(value: Any) -> float:
    try:
        return NAN if value is None else float(value + 0)
    except (TypeError, ValueError):
        raise Fault("plant-value", clip(repr(value)))


@micropython.viper
def _adc_level(conversions: int) -> int:
    """Their mean, from 0 to 65520."""
    total = convert(conversions)
    return (total << 4) // conversions
