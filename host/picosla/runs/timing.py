"""What a 125 MHz Pico can pace and log, and the period and settling time that follow from a user's wishes."""

import math

from picosla.errors import InputError
from picosla.readers.units import format_hertz, format_seconds
from picosla.runs.settings import Settings
from picosla.schemes import KERNEL_SCHEMES, SCHEMES
from picosla_fw.layout import Layout
from picosla_fw.protocol import ARENA_BYTES, CLOCK_OVERHEAD, MIN_SETTLE, STEP_HZ, STEPS_PER_US, Fault

SLOWEST_HZ = 0.1
TABLE_HZ = 2000.0
LINK_BYTES_PER_S = 200_000  # reports of real boards run from 106 to 875 kB/s
STALL_COVERED_S = 0.25


# Fitted, with a little to spare, to what scripts/benchmarks/chip.py measures on the emulated chip.
_EXCLUSION_US = 0.25  # for each level
_READING_US = 1.5
_CONVERSION_US = 2.5
_INTERRUPT_US = 7.5
_LOG_BYTE_US = 2.0
_USER_PLANT_US = 2500.0  # the main loop's share; the user's own code comes on top
_FLASH_CACHE_US = 40.0  # left after the sample where there is room: a real board's interrupt can be this late


def layout_of(settings: Settings) -> Layout:
    """Refuses a run that the board cannot hold."""
    try:
        return Layout(settings.config(), ARENA_BYTES)
    except ValueError as error:
        raise InputError(str(error)) from None
    except Fault as fault:
        sizes = {name: Layout(settings.config() | {"scheme": name, "options": {}}).size for name in KERNEL_SCHEMES}
        fitting = " or ".join(name for name, size in sizes.items() if size <= ARENA_BYTES)
        raise InputError(
            f"{settings.scheme} with {settings.actions:,} actions on this plant needs {fault.args[1]:,} bytes, "
            f"and the board has {ARENA_BYTES:,}; use {f'--scheme {fitting}' if fitting else 'fewer banks or actions'}"
        ) from None


def shortest_period(settings: Settings, settle: int = MIN_SETTLE) -> int:
    """In steps, with this settling time."""
    layout = layout_of(settings)
    record_bytes = 1 << layout.width
    usual_us, worst_us = _learning_us(settings, layout)
    latency_us = worst_us if settings.plant != "table" else 0
    return math.ceil(
        max(
            settle + CLOCK_OVERHEAD + latency_us * STEPS_PER_US,
            (usual_us + record_bytes * _LOG_BYTE_US) * STEPS_PER_US,
            STEP_HZ * record_bytes / LINK_BYTES_PER_S,
            STEP_HZ * (STALL_COVERED_S + 0.07) / layout.capacity,  # a table run also works ahead in the ring
        )
    )


def top_rate(settings: Settings) -> float:
    """The most iterations a second that these settings allow, whatever rate they name."""
    return STEP_HZ / shortest_period(settings)


def pace(settings: Settings, rate_hz: float | None, settle_s: float | None) -> tuple[int, int | None]:
    """The period and the settling time, in steps. The time is None if the board is to find it as it goes."""
    if rate_hz is None and settle_s is None and settings.plant != "table":
        raise InputError("a real plant needs --rate or --settle, since only you know how fast it may be driven")
    settle = MIN_SETTLE if settle_s is None else max(MIN_SETTLE, math.ceil(round(settle_s * STEP_HZ, 6)))
    shortest, longest = shortest_period(settings, settle), round(STEP_HZ / SLOWEST_HZ)
    if shortest > longest:
        raise InputError(f"the settling time must be under {1 / SLOWEST_HZ:g} s, the longest period")
    if rate_hz is None:
        spare = _FLASH_CACHE_US * STEPS_PER_US if settings.plant != "user" else shortest / 10
        slowed = min(longest, shortest + round(spare))
        period = max(slowed, round(STEP_HZ / TABLE_HZ)) if settings.plant == "table" else slowed
    elif rate_hz < SLOWEST_HZ:
        raise InputError(f"{format_hertz(rate_hz)} is too slow; the slowest rate is {format_hertz(SLOWEST_HZ)}")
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
    if settle_s is not None:
        return period, settle
    if settings.plant == "user":
        return period, None
    if settings.plant == "table":
        return period, max(MIN_SETTLE, min(period // 2, period - CLOCK_OVERHEAD))
    room = period - CLOCK_OVERHEAD - _learning_us(settings, layout_of(settings))[1] * STEPS_PER_US
    return period, max(MIN_SETTLE, math.floor(room - min(room / 4, _FLASH_CACHE_US * STEPS_PER_US)))


def _learning_us(settings: Settings, layout: Layout) -> tuple[float, float]:
    """From the sample to the next action being ready: usually, and at worst."""
    usual, worst = SCHEMES[settings.scheme].cost(settings.levels, len(settings.grid or [0]), settings.options)
    extra = settings.levels * _EXCLUSION_US * (not settings.allowed.all())
    extra += {
        "table": 0.0,
        "gpio": _INTERRUPT_US,
        "adc": _INTERRUPT_US + _READING_US + settings.average * _CONVERSION_US,
        "user": _USER_PLANT_US,
    }[settings.plant]
    return usual + extra, worst + extra
