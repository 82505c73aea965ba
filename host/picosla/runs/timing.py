"""What a board can hold, pace and log, and the scheme, period and settling time that follow from a user's wishes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from picosla.errors import InputError
from picosla.readers import units
from picosla.readers.units import format_hertz, format_seconds
from picosla.runs.loading import config_of, is_stepped
from picosla.runs.settings import Settings
from picosla.runs.space import MOST_LISTED_VALUES
from picosla.schemes import FALLBACK_SCHEME, KERNEL_SCHEMES, SCHEMES
from picosla_fw.layout import Layout
from picosla_fw.protocol import (
    ARENA_BYTES,
    CLOCK_OVERHEAD,
    MAX_ACTIONS,
    MIN_SETTLE,
    STEP_HZ,
    STEPPED_RING_BYTES,
    STEPS_PER_US,
    Fault,
    record_width,
)
from picosla_fw.slots import EXCLUDED

SLOWEST_HZ = 0.1  # of the PIO's clock
SLOWEST_STEPPED_HZ = 1 / 3600
TABLE_HZ = 2000.0
MOST_ITERATIONS = 1 << 50
LINK_BYTES_PER_S = 200_000  # reports of real boards run from 106 to 875 kB/s
STALL_COVERED_S = 0.25

# Microseconds on an emulated RP2040 at _COSTS_HZ whose flash is as fast as its RAM. They are fitted, with a little to
# spare, to what scripts/benchmarks/chip.py measures. `Board` scales them to a real board.
_COSTS_HZ = 125_000_000
_REFERENCE_NS = 7450, 1830, 217_000  # what the firmware's timed_run.py measures: learning, logging and plain code
_EXCLUSION_US = 0.25  # for each level
_READING_US = 1.5
_CONVERSION_US = 2.5  # of the ADC, which has a clock of its own
_INTERRUPT_US = 1.5
_MASKED_US = 3.3  # MicroPython holds interrupts off for this long now and then,
_LEAST_MASKED_US = 4.6  # and with a flash cache for this long, even on a faster processor
_LOG_BYTE_US = 2.0
_MAIN_LOOP_SHARE = 0.13  # of a closed loop's time, spent on watching the host and the signal
# The parts of a stepped run's iteration. What the user's own code takes comes on top.
_STEP_US = 270.0
_STEP_AXIS_US = 10.0
_KEYWORD_US = 30.0  # for each axis that `apply` is given by name
_KERNEL_CHOOSER_US = 80.0
_LATCH_US = 70.0
_CODE_AND_FORMULAS_US = 450.0
_CUES_US = 200.0
_FORMULA_STEP_US = 20.0
_LONG_FORMULA_STEP_US = 30.0  # a long formula is not compiled to machine code
_SHORT_FORMULA_STEPS = 25
_PIN_INPUT_US = 15.0
_PIN_READING_US = 10.0
_OUTPUT_US = 15.0
_CATCHING_UP = 1.1  # a stepped run needs time to spare, to make up for each garbage collection
_SPARE_US = 40.0  # left after the sample where there is room, in case a real board's interrupt is later still


@dataclass(frozen=True)
class Board:
    """What a board says of itself when it shakes hands. The defaults are a Pico's."""

    arena_bytes: int = ARENA_BYTES
    max_actions: int = MAX_ACTIONS  # for a kernel scheme
    cpu_hz: int | None = _COSTS_HZ  # None for this computer, which has no pins and is taken to be fast enough
    schemes: Mapping[str, int] = field(default_factory=lambda: {name: SCHEMES[name].revision for name in SCHEMES})
    measured_ns: Sequence[int] | None = None  # its own `_REFERENCE_NS`, once it has been timed

    @property
    def slowness(self) -> float:
        """How many times longer than the costs say this board takes over a kernel, which runs from RAM."""
        by_clock = _COSTS_HZ / self.cpu_hz if self.cpu_hz else 0
        # A Pico 2's processor gains more on some kernels than on others, so only part of a gain is trusted.
        return max(self.measured_ns[0] / _REFERENCE_NS[0], 0.8 * by_clock) if self.measured_ns else by_clock

    @property
    def flash_slowness(self) -> float:
        """The same for MicroPython itself and its USB code, which run from flash through a small cache."""
        return self.measured_ns[1] / _REFERENCE_NS[1] if self.measured_ns else self.slowness

    @property
    def stepping_slowness(self) -> float:
        """The same for a stepped run. A faster processor gains little, since that run's time goes on the flash."""
        return max(self.measured_ns[2] / _REFERENCE_NS[2], 0.95) if self.measured_ns else self.slowness

    def with_slow_flash(self) -> "Board":
        """As it would be if its flash were far slower than a real board's is likely to be."""
        kernel_ns, log_ns, plain_ns = (round(each * self.slowness) for each in _REFERENCE_NS)
        return dataclasses.replace(self, measured_ns=(kernel_ns, 2 * log_ns, 4 * plain_ns))

    @classmethod
    def from_hello(cls, hello: Mapping[str, Any]) -> "Board":
        return cls(*(hello[each.name] for each in dataclasses.fields(cls)))


PICO = Board()


def plan(settings: Settings, board: Board = PICO) -> Settings:
    """Meet the wishes on this board, or say why it cannot. Settings that have a period already keep it."""
    has_pins = settings.apparatus and settings.apparatus.has_pins
    if not board.cpu_hz and (settings.plant != "user" or settings.drive_pins or has_pins):
        raise InputError(
            "--port host has no pins, so its plant must be a FILE.py; --port emulator rehearses the others"
        )
    if settings.period:
        layout_of(settings, board)
        return settings
    wishes = settings.wishes
    try:
        period, settle = pace(settings, wishes.rate_hz, wishes.settle, board)
    except InputError:
        if not wishes.any_scheme or SCHEMES[settings.scheme].kernel or not settings.space.is_small:
            raise
        return plan(settings.with_scheme(FALLBACK_SCHEME, {}), board)
    every = 0 if wishes.save_every is None else math.ceil(wishes.save_every * STEP_HZ / period)
    if wishes.save_every is not None:
        units.whole("--save-every, in iterations,", every, 1, MOST_ITERATIONS)
    return dataclasses.replace(settings, period=period, settle=settle, save_every=every)


def layout_of(settings: Settings, board: Board = PICO) -> Layout:
    """Refuses a run that the board cannot hold."""
    if settings.scheme not in board.schemes:
        raise InputError(f"the board has no scheme {settings.scheme}; it has {', '.join(board.schemes)}")
    if SCHEMES[settings.scheme].kernel and settings.actions > board.max_actions:
        raise InputError(f"{settings.scheme} takes {board.max_actions:,} actions at most, not {settings.actions:,}")
    listed = sum(axis.size for axis in settings.space.axes if isinstance(axis.values, list))
    if is_stepped(settings) and listed > MOST_LISTED_VALUES * board.arena_bytes / ARENA_BYTES:
        raise InputError(f"a board holds {MOST_LISTED_VALUES:,} unevenly spaced values, and the axes have {listed:,}")
    config = config_of(settings)
    try:
        return Layout(config, board.arena_bytes)
    except ValueError as error:
        raise InputError(str(error)) from None
    except Fault as fault:
        sizes = {name: Layout(config | {"scheme": name, "options": {}}).size for name in KERNEL_SCHEMES}
        fitting = " or ".join(name for name, size in sizes.items() if size <= board.arena_bytes)
        cure = f"--scheme {fitting}" if fitting else "fewer banks or actions"
        raise InputError(
            f"{settings.scheme} with {settings.actions:,} actions on this plant needs {fault.args[1]:,} bytes, "
            f"and the board has {board.arena_bytes:,}; use {cure}"
        ) from None


def shortest_period(settings: Settings, settle: int = MIN_SETTLE, board: Board = PICO) -> int:
    """In steps, with this settling time."""
    layout = layout_of(settings, board)
    record_bytes, capacity = 1 << layout.width, layout.capacity
    if layout.stepped:
        record_bytes = 1 << record_width(10 + 2 * len(settings.space.axes) + 4 * _inputs_of(settings))
        capacity = STEPPED_RING_BYTES // record_bytes
    usual_us, worst_us = learning_us(settings, board)
    latency_us = 0 if settings.plant == "table" else worst_us
    busy_us = usual_us + record_bytes * _LOG_BYTE_US * board.flash_slowness
    if layout.stepped:
        busy_us = latency_us = (usual_us + record_bytes * _LOG_BYTE_US * board.stepping_slowness) * _CATCHING_UP
    elif settings.plant != "table":
        busy_us /= 1 - _MAIN_LOOP_SHARE
    return math.ceil(
        max(
            settle + CLOCK_OVERHEAD + latency_us * STEPS_PER_US,
            busy_us * STEPS_PER_US,
            STEP_HZ * record_bytes / LINK_BYTES_PER_S,
            STEP_HZ * (STALL_COVERED_S + 0.07) / capacity,  # a table run also works ahead in the ring
        )
    )


def _stepping_us(settings: Settings) -> float:
    axes, apparatus = len(settings.space.axes), settings.apparatus
    total = _STEP_US + axes * _STEP_AXIS_US + _KERNEL_CHOOSER_US * bool(SCHEMES[settings.scheme].kernel)
    total += _LATCH_US * settings.uses_latch
    if settings.source and settings.space.by_name:
        total += axes * _KEYWORD_US
    if apparatus:
        readings = sum(settings.average if each.analog else 1 for each in apparatus.pin_inputs)
        steps = len(apparatus.formulas["steps"])
        total += steps * (_FORMULA_STEP_US if steps <= _SHORT_FORMULA_STEPS else _LONG_FORMULA_STEP_US)
        total += len(apparatus.pin_inputs) * _PIN_INPUT_US + readings * _PIN_READING_US
        total += len(apparatus.outputs) * _OUTPUT_US + _CODE_AND_FORMULAS_US * bool(settings.source)
        total += _CUES_US * (apparatus.has("trigger") or apparatus.has("context"))
    return total


def _inputs_of(settings: Settings) -> int:
    """Those that are known before the plant is read."""
    return len(settings.apparatus.formulas["given"]) if settings.apparatus else 0


def top_rate(settings: Settings, board: Board = PICO) -> float:
    """The most iterations a second that these settings allow, whatever rate they name."""
    return STEP_HZ / shortest_period(settings, board=board)


def pace(
    settings: Settings, rate_hz: float | None, settle_s: float | None, board: Board = PICO
) -> tuple[int, int | None]:
    """The period and the settling time, in steps. The time is None if the board is to find it as it goes."""
    stepped = is_stepped(settings)
    slowest_hz = SLOWEST_STEPPED_HZ if stepped else SLOWEST_HZ
    settle = MIN_SETTLE if settle_s is None else max(MIN_SETTLE, math.ceil(round(settle_s * STEP_HZ, 6)))
    shortest, longest = shortest_period(settings, settle, board), round(STEP_HZ / slowest_hz)
    if shortest > longest:
        raise InputError(f"the settling time must be under {1 / slowest_hz:g} s, the longest period")
    if rate_hz is None:
        spare = shortest / 10 if stepped else _SPARE_US * STEPS_PER_US
        slowed = min(longest, shortest + round(spare))
        period = max(slowed, round(STEP_HZ / TABLE_HZ)) if settings.plant == "table" else slowed
    elif rate_hz < slowest_hz:
        raise InputError(f"{format_hertz(rate_hz)} is too slow; the slowest rate is {format_hertz(slowest_hz)}")
    else:
        period = round(STEP_HZ / rate_hz)
    if period < shortest:
        settling = "" if settle_s is None else f" and a settling time of {format_seconds(settle_s)}"
        top = STEP_HZ / shortest
        possible = math.floor(top) if top >= 100 else math.floor(top * 100) / 100
        raise InputError(
            f"{format_hertz(rate_hz or 0)} is too fast for {settings.scheme} with {settings.actions:,} actions"
            f"{settling}; the top rate is {possible} Hz"
        )
    if stepped:  # it counts whole microseconds
        return -(-period // STEPS_PER_US) * STEPS_PER_US, None if settle_s is None else settle
    if settle_s is not None:
        return period, settle
    if settings.plant == "table":
        return period, max(MIN_SETTLE, min(period // 2, period - CLOCK_OVERHEAD))
    room = period - CLOCK_OVERHEAD - learning_us(settings, board)[1] * STEPS_PER_US
    return period, max(MIN_SETTLE, math.floor(room - min(room / 4, _SPARE_US * STEPS_PER_US)))


def learning_us(settings: Settings, board: Board = PICO) -> tuple[float, float]:
    """From the sample to the next action being ready: usually, and at worst."""
    axes = len(settings.space.axes)
    usual, worst = SCHEMES[settings.scheme].cost(settings.levels, axes, settings.options)
    extra = settings.levels * _EXCLUSION_US * (EXCLUDED in settings.hints)
    fixed = masked = 0.0
    if settings.plant == "adc":
        extra += _READING_US
        fixed = settings.average * _CONVERSION_US
    if is_stepped(settings):
        usual, worst = ((each + extra + _stepping_us(settings)) * board.stepping_slowness for each in (usual, worst))
        return usual + fixed, worst + fixed
    if settings.plant != "table":
        extra += _INTERRUPT_US
        masked = max(_MASKED_US * board.flash_slowness, _LEAST_MASKED_US)
    return (usual + extra) * board.slowness + fixed, (worst + extra) * board.slowness + fixed + masked
