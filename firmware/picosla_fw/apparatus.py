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


class Apparatus(SteppedPlant):
    """Its inputs are those that `measure` returns, and then those on pins."""

    def __init__(self, config: Config, latch: hardware.Latch | None, description: Config) -> None:
        super().__init__(config, latch, description)
        self._outputs: Any = None
        self._steppers: Any = None
        # A method that is bound already is called twice as fast.
        self._move_the_rest, self._read_code = super().move, super().read
        self._sample = self._sample  # type: ignore[method-assign]
        self._own_pins: list[int] = []  # the enable and the strobe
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

        program, on_pins = description["formulas"], [each["name"] for each in description["pin_inputs"]]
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
        self._results: list[Any] = [NAN, TRUE, TRUE, None, FALSE, NAN] + [NAN] * len(on_pins)
        self._evaluate = make_function(program, [names.index(name) for name in program["given"]], self._results)
        self._has_limit = program["results"][_LIMIT] is not None
        self._copies = [(len(self._keys) + at, _INPUTS + at) for at in range(len(on_pins))]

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
        """Only a `safe` that the user named is relied on, and not if it breaks a limit that has never held."""
        safe = self.parking()
        if self.setting == safe and not self._limit_has_held:
            self._trusts_safe = False
        if self._trusts_safe:
            self.move(self.toward(safe))
        return self._trusts_safe

    def may_move(self) -> bool:
        if self._measure:
            return True
        self._sample()
        return self._results[_VALID] is TRUE

    @micropython.native
    def move(self, setting: Sequence[int]) -> None:
        """The pins move even if `apply` fails, so that a dead bus cannot keep them from their safe values."""
        if self._outputs:
            self._move_outputs(setting)
            if self._steppers:
                self._steppers.aim(setting)
                self.travelling = True
        self._move_the_rest(setting)

    @micropython.native
    def read(self) -> float:
        failures, trouble, results = self._failures, 0, self._results
        if self._measure:
            given, first = self._given, len(self._readers)
            given[first] = self._read_code()
            for at in range(len(self._keys)):
                given[first + 1 + at] = self.inputs[at]
            trouble = self.trouble
        elif not self.moved:
            trouble = FAILED
        else:
            self._failures = 0
        self._sample()
        inputs = self.inputs
        for at, result in self._copies:
            inputs[at] = results[result]
        self.margin, self.triggered, self.context = results[_MARGIN], results[_TRIGGER] is TRUE, results[_CONTEXT]
        if results[_VALID] is not TRUE and not trouble:
            trouble = NOT_VALID
        if results[_LIMIT] is FALSE:
            trouble |= LIMIT_BROKEN
        elif self._has_limit and not trouble:
            if results[_LIMIT] is TRUE:
                last_good, setting = self._last_good, self.setting
                if not last_good:
                    self._last_good, self._limit_has_held = list(setting), True
                elif last_good != setting:
                    for at in self._positions:
                        last_good[at] = setting[at]
            else:
                trouble, self._failures = FAILED, failures
                self._note_failure("an input of the limit has no value")
        self.trouble = trouble
        return NAN if trouble & (NOT_VALID | FAILED) else results[_READING]

    @micropython.native
    def _sample(self) -> None:
        given = self._given
        for at, read, shift, more in self._readers:
            level = read() >> shift
            while more:
                level += read() >> shift
                more -= 1
            given[at] = level
        self._evaluate(given)

    def _reader(self, at: int, described: Config) -> tuple[int, Any, int, int]:
        """The formulas take the sum of an analog input's 12-bit conversions, and turn that into its units."""
        if described["analog"]:
            return at, hardware.analog_input(described["pin"]), 4, self._average - 1
        return at, hardware.digital_input(described["pin"]), 0, 0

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
        self._move_outputs = self._outputs.move
        if motors:
            from picosla_fw.steppers import Steppers

            self._steppers = Steppers(motors, setting, known)
            self._steppers.stay(setting, "start")
            self._steppers.stay(self.safe, "safe")
            self.lost_position = self._steppers.lost
            for output in motors:
                self.axes[output["axis"]].start = setting[output["axis"]]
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
