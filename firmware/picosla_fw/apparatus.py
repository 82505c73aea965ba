"""A plant as its file describes it: axes on pins of their own, named inputs, and formulas of those inputs."""

from collections.abc import Sequence
from typing import Any

from picosla_fw import hardware
from picosla_fw.axes import setting_of
from picosla_fw.dialect import Config, const, micropython
from picosla_fw.formulas import FALSE, TRUE, make_function
from picosla_fw.protocol import FAILED, LIMIT_BROKEN, NOT_VALID, Fault
from picosla_fw.stepped_plant import NAN, SteppedPlant

# The results of the formulas, in the order that the host gives them. The inputs on pins follow, in their own units.
_READING = const(0)
_VALID = const(1)
_LIMIT = const(2)
_MARGIN = const(3)
_TRIGGER = const(4)
_CONTEXT = const(5)
_INPUTS = const(6)

_FURTHER = 1.25


class Apparatus(SteppedPlant):
    """Its inputs are those that `measure` returns, and then those on pins."""

    def __init__(self, config: Config, latch: hardware.Latch | None, description: Config) -> None:
        super().__init__(config, latch, description)
        self._outputs: Any = None
        self._steppers: Any = None
        # A method that is bound already is called twice as fast.
        self._movers: Any = None, None, super().move
        self._measure_alone, self._read_code = super().read, self._read_code  # type: ignore[method-assign]
        self._own_pins: list[int] = []  # the enable and the strobe
        self._first_margin: float | None = None  # of the first reading that broke the limit
        self._limit_has_held, self._trusts_safe = False, any(axis.safe is not None for axis in self.axes)
        self._last_good: list[int] = []  # empty unless the latest valid reading was within a limit

    def load(self, source: bytes, print_to_host: Any, positions: dict[str, int]) -> None:
        description, self._print = self.description, print_to_host
        self._readers = [self._reader(at, each) for at, each in enumerate(description["pin_inputs"])]
        if source:
            self._load_code(source, print_to_host)
        if description["outputs"]:
            self._wire(positions)
        self._settle_on(self.setting)

        program, description["formulas"] = description["formulas"], None  # so that its memory is freed
        on_pins = [each["name"] for each in description["pin_inputs"]]
        returned = self._first_inputs() if self._measure else []
        spelled = {name.lower(): name for name in (program["given"] if returned is None else returned)}
        self._keys = sorted(key for name, key in spelled.items() if name != "reading" and name not in on_pins)
        self.input_names = self._keys + on_pins
        self._count_inputs()
        names = on_pins + ["reading"] + [key.lower() for key in self._keys]
        for name in program["given"]:
            if name not in on_pins and name not in spelled:
                raise Fault("plant-input", name)
        self._given: list[float] = [NAN] * len(names)
        results = [NAN, TRUE, TRUE, None, FALSE, NAN] + [NAN] * len(on_pins)
        self._has_limit = program["results"][_LIMIT] is not None
        self._at_hand: Any = (  # one tuple is found as fast as one attribute
            self._measure,
            self._readers,
            self._given,
            make_function(program, [names.index(name) for name in program["given"]], results),
            results,
            [(len(self._keys) + at, _INPUTS + at) for at in range(len(on_pins))],
            self.inputs,
            self._has_limit,
            description.get("has_cues"),
            TRUE,
            FALSE,
        )

    def drives(self) -> bool:
        return bool(self._outputs) or SteppedPlant.drives(self)

    def positions(self) -> dict[str, int]:
        return self._steppers.positions() if self._steppers else {}

    def hold(self, action: int) -> None:
        self._arrive_at(setting_of(self.axes, action))

    def parking(self) -> list[int]:
        """A stepper with no `safe` of its own stays where it is."""
        safe = list(self.safe)
        if self._steppers:
            self._steppers.stay(safe, "safe")
        return safe

    def park(self) -> None:
        if self._steppers:
            self._steppers.give_up_homing()
        self._arrive_at(self.parking())

    def release(self) -> None:
        if self._outputs:
            from picosla_fw import drivers

            for pin in self._own_pins:
                drivers.release(pin, False)
            self._outputs.release()
            if self._steppers:
                self._steppers.release()

    def advance(self) -> None:
        self.travelling = self._steppers.advance()

    def retreat(self) -> bool:
        last_good, self._last_good = self._last_good, []  # until it has been read again, it is good no longer
        if not last_good or last_good == self.setting:
            return False
        self.move(last_good)
        return True

    def back_off(self) -> bool:
        """Only a `safe` that the user named is relied on, and not if it is well past a limit that has never held."""
        safe = self.parking()
        if self._is_further_past_the_limit() and self.setting == safe and not self._limit_has_held:
            self._trusts_safe = False
        if self._trusts_safe:
            self.move(self.toward(safe))
        return self._trusts_safe

    def may_move(self, is_stale: bool) -> bool:
        if is_stale and not self._measure and self.description["has_valid"]:
            self.read()
        return not self.trouble & NOT_VALID

    def may_go_on(self) -> bool:
        if not self._has_limit:
            return True
        self.read()
        return not (self.trouble & LIMIT_BROKEN and (self._limit_has_held or self._is_further_past_the_limit()))

    def _is_further_past_the_limit(self) -> bool:
        """Than at the first reading that broke it, and by more than noise would explain."""
        if self._first_margin is None:
            self._first_margin = self.margin
        return self.margin is not None and self.margin < _FURTHER * self._first_margin  # type: ignore[operator]

    @micropython.native
    def move(self, setting: Sequence[int]) -> None:
        """The pins move even if `apply` fails, so that a dead bus cannot keep them from their safe values."""
        move_outputs, steppers, move_the_rest = self._movers
        if move_outputs:
            move_outputs(setting)
            if steppers:
                steppers.aim(setting)
                self.travelling = True
        move_the_rest(setting)

    @micropython.viper
    def read(self) -> float:
        measures, readers, given, evaluate, results, copies, inputs, has_limit, has_cues, true, false = self._at_hand
        failures, trouble = self._failures, 0
        if measures:
            trouble = int(self._read_code())
        elif not self.moved:
            trouble = FAILED
        elif failures:
            self._failures = 0
        for at, read, shift, readings in readers:
            level, spare_bits = 0, int(shift)
            for _ in range(int(readings)):
                level += int(read()) >> spare_bits
            given[at] = level
        evaluate(given)
        for at, result in copies:
            inputs[at] = results[result]
        if has_cues:
            self.triggered, self.context = results[_TRIGGER] is true, results[_CONTEXT]
        if results[_VALID] is not true and not trouble:
            trouble = NOT_VALID
        if has_limit:
            self.margin, limit = results[_MARGIN], results[_LIMIT]
            if limit is false:
                trouble |= LIMIT_BROKEN
            elif not trouble and limit is true:
                last_good = self._last_good
                if last_good:
                    setting = self.setting
                    for at in self._positions:
                        last_good[at] = setting[at]
                else:
                    self._last_good, self._limit_has_held = list(self.setting), True
            elif not trouble:
                trouble = FAILED
                self._failures = failures
                self._note_failure("an input of the limit has no value")
        self.trouble = trouble
        if trouble & (NOT_VALID | FAILED):
            return NAN
        return results[_READING]

    @micropython.native
    def _read_code(self) -> int:
        """Gives the formulas what `measure` returns. Returns the trouble."""
        given, first = self._given, len(self._readers)
        given[first] = self._measure_alone()
        for at in range(len(self._keys)):
            given[first + 1 + at] = self.inputs[at]
        return self.trouble

    def _reader(self, at: int, described: Config) -> tuple[int, Any, int, int]:
        """The formulas take the sum of an analog input's 12-bit conversions, and turn that into its units."""
        if described["analog"]:
            return at, hardware.analog_input(described["pin"]), 4, self._average
        return at, hardware.digital_input(described["pin"]), 0, 1

    def _wire(self, known: dict[str, int]) -> None:
        from picosla_fw import drivers
        from picosla_fw.outputs import Outputs

        description, setting = self.description, self.setting
        motors = [output for output in description["outputs"] if output["kind"] == "stepper"]
        for output in description["outputs"]:
            axis = self.axes[output["axis"]]
            if output["kind"] != "stepper" and axis.max_step is not None and axis.safe is not None:
                setting[output["axis"]] = self.safe[output["axis"]]  # until now it was off, so it must not leap
        enable, strobe = description["enable"], description["strobe"]
        self._own_pins = [pin for pin in (enable, strobe) if pin is not None]
        for pin in self._own_pins:
            drivers.claim(pin, False)
        self._outputs = Outputs(description, setting)
        if motors:
            from picosla_fw.steppers import Steppers

            self._steppers = Steppers(motors, setting, known)
            self._steppers.stay(setting, "start")
            self._steppers.stay(self.safe, "safe")
            self.lost_position = self._steppers.lost
            for output in motors:
                self.axes[output["axis"]].start = setting[output["axis"]]
        self._movers = self._outputs.move, self._steppers, self._movers[2]
        if strobe is not None:
            drive, bit, self.strobes = drivers.drive, 1 << strobe, True
            self.strobe = lambda high: drive(bit, -high)  # type: ignore[method-assign]
        if enable is not None:
            drivers.drive(1 << enable, -1)

    def _arrive_at(self, setting: Sequence[int]) -> None:
        if self.drives():
            try:
                self._settle_on(setting)
            finally:
                while self.travelling:
                    hardware.feed_watchdog()
                    self.advance()
