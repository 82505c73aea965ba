"""A plant's own pins, inputs and formulas, checked. A log holds this, and the board is sent it."""

import base64
import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from picosla.errors import InputError
from picosla.plants.code import names_returned
from picosla.plants.formulas import RESULTS, compile_formulas
from picosla.plants.inputs import Input, read_inputs
from picosla.plants.outputs import Output, describe_outputs, pins_used, slack_of
from picosla.targets.wiring import FREE_PINS
from picosla_fw.axes import Axis
from picosla_fw.protocol import MOST_INPUTS


@dataclass(frozen=True)
class Apparatus:
    outputs: list[Output]
    pin_inputs: list[Input]
    formulas: dict[str, Any]
    slack: list[list[int]]
    functions: list[str]  # that a FILE.py must define
    context_sha256: str
    enable: int | None
    strobe: int | None

    def has(self, formula: str) -> bool:
        return self.formulas["results"][RESULTS.index(formula)] is not None

    @property
    def needs_track(self) -> list[str]:
        return [key for key in ("limit", "trigger", "context") if self.has(key)]

    @property
    def has_pins(self) -> bool:
        return bool(self.outputs or self.pin_inputs)

    @property
    def steppers(self) -> list[Output]:
        return [each for each in self.outputs if each["kind"] == "stepper"]

    @property
    def longest_journey_s(self) -> float:
        """Of its steppers: home, and then from one end to the other."""
        steps = max((each["most_steps"] * (1 + (each["home"] is not None)) for each in self.steppers), default=0)
        return 1.5 * steps / min((each["speed"] for each in self.steppers), default=1)

    def unhomed(self, axes: Sequence[Axis]) -> list[str]:
        """The names of the steppers whose position is lost in a power cut."""
        return [axes[each["axis"]].name for each in self.steppers if each["home"] is None]

    def inputs_of_reading(self) -> list[Input]:
        names = self.names_in_reading()
        return [each for each in self.pin_inputs if each.name.lower() in names]

    def names_in_reading(self) -> list[str]:
        given, steps = self.formulas["given"], self.formulas["steps"]
        waiting = {self.formulas["results"][0]}
        first_step = len(given) + len(base64.b64decode(self.formulas["constants"])) // 8
        for number in range(len(steps) - 1, -1, -1):
            if first_step + number in waiting:
                waiting.update(steps[number][1:])
        return [name for number, name in enumerate(given) if number in waiting]

    def pins(self, axes: Sequence[Axis]) -> list[tuple[str, int]]:
        """Each use, in words, and its pin."""
        uses = [*pins_used(axes, self.outputs), *((f"the input {each.name}", each.pin) for each in self.pin_inputs)]
        uses += [("the enable", self.enable), ("the strobe", self.strobe)]
        return [(use, pin) for use, pin in uses if pin is not None]

    def with_strobe(self, axes: Sequence[Axis]) -> "Apparatus":
        """A simulated plant answers at each strobe, so a rehearsal needs one, on any pin that is free."""
        free = set(FREE_PINS) - {pin for _, pin in self.pins(axes)}
        if self.strobe is not None or not self.outputs:
            return self
        if not free:
            raise InputError("a rehearsal needs one free pin, for a strobe")
        return dataclasses.replace(self, strobe=min(free))

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Apparatus":
        known = {each.name: stored[each.name] for each in dataclasses.fields(cls)}
        known["pin_inputs"] = [Input(**each) for each in stored["pin_inputs"]]
        return cls(**known)


def make_apparatus(
    axes: Sequence[Axis],
    source: str,
    wiring: Mapping[str, Any],
    inputs: Mapping[str, Any],
    *,
    formulas: Mapping[str, str | None],
    backlash: float | Mapping[str, float] | None,
    average: int,
    enable: int | None = None,
    strobe: int | None = None,
) -> Apparatus:
    """`source` is that of a FILE.py, or empty."""
    outputs, named = describe_outputs(axes, wiring), read_inputs(inputs)
    on_pins = [each for each in named if each.pin is not None]
    unwired = [axis.name for axis in axes if axis.name not in wiring]
    if outputs and unwired and not source:
        raise InputError(f'{unwired[0]} is not wired; give it pins, pwm or a stepper, or name a plant = "FILE.py"')
    if len(on_pins) < len(named) and not source:
        raise InputError(f"the input {next(each for each in named if each.pin is None).name} needs a pin, like 26")
    if len(on_pins) > MOST_INPUTS:
        raise InputError(f"a plant has {MOST_INPUTS} inputs at most, not {len(on_pins)}")
    if any(each.name.lower() == "reading" for each in on_pins):
        raise InputError('an input on a pin cannot be called reading; rename it, and write reading = "NAME"')
    slack = slack_of(axes, backlash)
    for at, _ in slack:
        if not source or axes[at].name in wiring:
            raise InputError(f"the backlash of {axes[at].name} goes inside its stepper = {{ … }}, or with a FILE.py")

    returned = names_returned(source) if source else set()
    if formulas.get("reading") is None and (not source or "reading" not in (returned or ["reading"])):
        candidates = [each.name for each in on_pins if each.analog] or [each.name for each in on_pins]
        candidates = [*(returned or ()), *candidates]
        if len(candidates) != 1:
            cure = (
                f"of {', '.join(sorted(candidates))}" if candidates else "of the inputs, and name those under [inputs]"
            )
            raise InputError(f"say what to make best: give a reading, as a formula {cure}")
        formulas = {**formulas, "reading": candidates[0]}
    program = compile_formulas(formulas, on_pins, returned, average)
    measures = not set(program["given"]) <= {each.name.lower() for each in on_pins}
    functions = ["apply"] * bool(unwired) + ["measure"] * measures
    context = hashlib.sha256("".join((formulas.get("context") or "").lower().split()).encode()).hexdigest()[:16]
    own_pins = (enable, strobe) if outputs else (None, None)
    return Apparatus(outputs, on_pins, program, slack, functions, context, *own_pins)
