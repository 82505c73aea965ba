"""What stands in for a plant's hardware in a rehearsal: the user's own model, or inputs that suit its formulas."""

import math
import random
from bisect import bisect_left
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from picosla.errors import InputError
from picosla.plants.apparatus import Apparatus
from picosla.plants.formulas import RESULTS
from picosla.runs.pin_reader import PinReader
from picosla.runs.settings import Settings
from picosla.targets.plant_code import micropython_time, run_plant
from picosla.targets.virtual_hardware import VirtualHardware
from picosla.targets.wiring import SUPPLY_VOLTS
from picosla.toolchain.interpreted import Runtime
from picosla_fw.axes import setting_of
from picosla_fw.protocol import STEP_HZ

Volts = dict[int, float]

_HILL_WIDTH = 0.25  # of each axis
_TRIES = 3000
_TOP_COUNT = 4095


class UsersModel:
    """A FILE.py outside the board. Its `apply` gets what the pins show, and its `measure` gives the inputs."""

    def __init__(self, settings: Settings, pins: PinReader) -> None:
        self._settings, self._pins, self._settled_s = settings, pins, 0.0
        clock = SimpleNamespace(
            ticks_ms=lambda: VirtualHardware.ticks_add(int(self._now() * 1e3), 0),
            ticks_us=lambda: VirtualHardware.ticks_add(int(self._now() * 1e6), 0),
            ticks_add=VirtualHardware.ticks_add,
            ticks_diff=VirtualHardware.ticks_diff,
            seconds=lambda: int(self._now()),
            wait_us=lambda _duration: None,
        )
        self._names: dict[str, Any] = {"__name__": "model"}
        time = micropython_time(clock)
        self._call(lambda: run_plant(settings.model.encode(), self._names, time, modules=settings.modules))
        if not all(callable(self._names.get(name)) for name in ("apply", "measure")):
            raise InputError(f"the model {settings.model_name} must define apply and measure")

    def apply(self, action: int) -> None:
        space, self._settled_s = self._settings.space, 0.0
        apply = self._names["apply"]
        self._call(lambda: apply(**space.setting(action) or {}) if space.by_name else apply(action))

    def respond(self, action: int) -> Volts:
        settings = self._settings
        self.apply(action)
        self._settled_s = (settings.settle or 0) / STEP_HZ or settings.wishes.settle or 0
        returned = self._call(self._names["measure"])
        return self._call(lambda: _volts(settings, returned))

    def _now(self) -> float:
        return self._pins.seconds + self._settled_s

    def _call(self, function: Callable[[], Any]) -> Any:
        try:
            return function()
        except Exception as error:
            cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            raise InputError(f"the model {self._settings.model_name} failed: {cause}") from error


def hill(settings: Settings) -> Callable[[int], float]:
    """The penalty of each action, from 0 at a place that the seed chooses."""
    axes, chance = settings.space.axes, random.Random(settings.seed)
    top = [round(chance.uniform(0.25, 0.75) * (axis.size - 1)) for axis in axes]

    def penalty(action: int) -> float:
        setting = setting_of(axes, action)
        away = math.hypot(*((index - at) / axis.size for index, at, axis in zip(setting, top, axes, strict=True)))
        return away**2 / (away**2 + _HILL_WIDTH**2)

    return penalty


def inputs_for_penalties(settings: Settings, apparatus: Apparatus) -> Callable[[float], Volts]:
    """Volts that give a reading as poor as the penalty, and that are valid, within the limit and of one context.

    Formulas cannot be solved for their inputs, so random inputs are tried and put in the order of their readings.
    """
    inputs, program, chance = apparatus.pin_inputs, apparatus.formulas, random.Random(0)
    names, varied = [each.name.lower() for each in inputs], apparatus.inputs_of_reading()
    results: list[Any] = [0, 1, 1, None, 0, 0] + [0] * len(inputs)
    formulas = Runtime(SimpleNamespace(FLOAT="f")).module("picosla_fw.formulas")
    evaluate = formulas.make_function(program, [names.index(name) for name in program["given"]], results)
    ladder: list[tuple[float, list[int]]] = []
    context = 0.0
    for _ in range(_TRIES):
        counts = [chance.randint(0, _TOP_COUNT - 40 if each.analog else 1) for each in inputs]
        if ladder:
            counts = [
                new if each in varied else old for each, new, old in zip(inputs, counts, ladder[0][1], strict=True)
            ]
        evaluate([count * (settings.average if each.analog else 1) for each, count in zip(inputs, counts, strict=True)])
        found = dict(zip(RESULTS, results, strict=False))
        context = context if ladder else found["context"]
        if (found["valid"], found["limit"], found["trigger"], found["context"]) == (1, 1, 0, context):
            ladder += [(found["reading"] * (-1 if settings.maximise else 1), counts)] * math.isfinite(found["reading"])
    ladder.sort()
    if not ladder or ladder[0][0] == ladder[-1][0]:
        raise InputError("no voltages were found that are valid and within the limit; give --simulate a model, FILE.py")
    best, worst = ladder[len(ladder) // 500][0], ladder[len(ladder) * 4 // 5][0]

    def volts(penalty: float) -> Volts:
        counts = ladder[min(bisect_left(ladder, (best + penalty * (worst - best),)), len(ladder) - 1)][1]
        tops = [_TOP_COUNT if each.analog else 1 for each in inputs]
        return {each.pin or 0: SUPPLY_VOLTS * n / top for each, n, top in zip(inputs, counts, tops, strict=True)}

    return volts


def _volts(settings: Settings, returned: Any) -> Volts:
    if not settings.apparatus:
        value = float(returned["reading"] if isinstance(returned, dict) else returned)
        return {settings.pins.adc: value} if settings.plant == "adc" else {settings.pins.response: SUPPLY_VOLTS * value}
    inputs = settings.apparatus.pin_inputs
    if not isinstance(returned, dict):
        returned = {inputs[0].name if len(inputs) == 1 else "reading": returned}
    values = {str(name).lower(): value for name, value in returned.items()}
    if missing := [each.name for each in inputs if each.name.lower() not in values]:
        raise InputError(f"its measure() must return a dict that has {', '.join(missing)}")
    return {each.pin or 0: each.volts(float(values[each.name.lower()])) for each in inputs}
