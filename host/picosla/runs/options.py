"""From the options that a user gives to checked settings. The CLI and the Python API share this."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from picosla.errors import InputError
from picosla.files import PathLike, check_input
from picosla.readers import units
from picosla.runs import timing
from picosla.runs.hints import make_hints
from picosla.runs.pins import check_pins
from picosla.runs.recorded import load
from picosla.runs.settings import Pins, Settings
from picosla.schemes import AUTO, FALLBACK_SCHEME, OPTIONS, SCHEMES, flag_of, owners_of
from picosla.tables import MAX_ACTIONS, Table, load_table
from picosla.tables.table import check_grid
from picosla.targets.wiring import SUPPLY_VOLTS

TableSource = Table | PathLike | ArrayLike

MOST_ITERATIONS = 1 << 50
MOST_SWITCHES = 200
LONGEST_STAY = (1 << 32) - 1
MOST_SOURCE_BYTES = 16_000
_MOST_AVERAGE = 256


def resolve(
    table: TableSource | None = None,
    *,
    plant: PathLike | None = None,
    simulate: TableSource | None = None,
    scheme: str = AUTO,
    actions: int | None = None,
    grid: str | Sequence[int] | None = None,
    banks: int | None = None,
    stride: int = 1,
    iterations: int = 2000,
    first_iteration: int = 0,
    seed: int | None = None,
    rate: str | float | None = None,
    settle: str | float | None = None,
    bank: int = 0,
    switch_at: str | int | Iterable[int] | None = None,
    switch_every: int | None = None,
    noise_bits: int = 0,
    simulate_noise: float = 0.05,
    range: str | Sequence[float] | None = None,
    maximise: bool = False,
    average: int = 1,
    exclude: str | int | Iterable[int] | None = None,
    prior: Any = None,
    safe_action: int = 0,
    invert: bool = False,
    latch_pin: int = Pins.latch,
    strobe_pin: int = Pins.strobe,
    response_pin: int = Pins.response,
    enable_pin: int = Pins.enable,
    adc_pin: int = Pins.adc,
    drive_pins: bool | None = None,
    save_every: str | float | None = None,
    resume: bool = False,
    paced: bool = True,
    **scheme_options: Any,
) -> Settings:
    """Each keyword is the option of `picosla run` with that name: `rate` in Hz, `settle` in µs, or with units.

    Without `paced`, the settings are for the host alone: the board's pace, memory and safe action do not apply.
    """
    kind, source = _plant_kind(plant, has_table=table is not None, simulating=simulate is not None)
    table = _logged_table(table if kind == "table" else simulate)
    loaded = None if table is None else load_table(table, actions=actions, banks=banks, grid=grid, stride=stride)
    if loaded is None and (stride != 1 or banks):
        raise InputError("--stride and --banks describe a table, and this run has none")
    actions, grid = (loaded.actions, loaded.grid) if loaded else _size(actions, grid)
    if (kind in ("table", "gpio") and (range is not None or maximise)) or (kind != "adc" and average != 1):
        raise InputError("--range and --maximise are for an adc or FILE.py plant, and --average for an adc")
    if kind != "table" and noise_bits:
        raise InputError("--noise-bits is for a table; a real plant brings its own noise")

    scheme = FALLBACK_SCHEME if scheme.lower() == AUTO else scheme.lower()
    settings = Settings(
        scheme=scheme,
        options=check_scheme_options(scheme, scheme_options),
        actions=actions,
        grid=grid,
        seed=units.seed("--seed", seed),
        iterations=units.whole("--iterations", iterations, 0, MOST_ITERATIONS),
        first_iteration=units.whole("--first-iteration", first_iteration, 0, MOST_ITERATIONS),
        plant=kind,
        table=loaded,
        noise_bits=units.whole("--noise-bits", noise_bits, 0, 8),
        simulate_noise=units.number("--simulate-noise", simulate_noise, 0, 1) if loaded and kind != "table" else 0.0,
        source=source,
        source_name=Path(plant).name if plant and source else "",
        range=None if range is None else _reading_range(range, kind),
        maximise=bool(maximise),
        average=units.whole("--average", average, 1, _MOST_AVERAGE),
        hints=make_hints(actions, exclude, prior),
        safe_action=units.whole("--safe-action", safe_action, 0, actions - 1),
        pins=Pins(latch_pin, strobe_pin, response_pin, enable_pin, adc_pin, bool(invert)),
        drive_pins=True if kind == "user" and loaded else drive_pins,
        resume="must" if resume else "",
        **_schedule(loaded, bank, switch_at, switch_every),
    )
    if not paced:
        return settings
    check_pins(settings)
    if not settings.allowed[settings.safe_action]:
        raise InputError(f"the safe action, {safe_action}, is excluded; choose another with --safe-action")
    period, settling = timing.pace(
        settings,
        None if rate is None else units.hertz(rate),
        None if settle is None else units.seconds(settle, "the settling time", bare="us"),
    )
    settings = dataclasses.replace(settings, period=period, settle=settling)
    if save_every is None:
        return settings
    stretch = math.ceil(units.seconds(save_every, "--save-every") * settings.rate_hz)
    every = units.whole("--save-every, in iterations,", stretch, 1, MOST_ITERATIONS)
    return dataclasses.replace(settings, save_every=every)


def settings_to_repeat(log: PathLike, plant: PathLike | None = None, **others: Any) -> Settings:
    """A log may be anyone's, so the code of its plant runs only if the user names a file that has the same."""
    if others:
        raise InputError(f"--repeat takes every setting from the log, so not {next(iter(others)).replace('_', '-')}")
    settings = load(log).settings
    source = _plant_kind(plant, has_table=False, simulating=False)[1] if plant else ""
    if source != settings.source:
        raise InputError(
            f"{log} was run with the code of {settings.source_name or 'no FILE.py'}, and --plant must name a file "
            f"with the same; the log's copy is picosla.load({str(log)!r}).settings.source"
        )
    return settings


def _logged_table(source: TableSource | None) -> TableSource | None:
    """A run's log stands for the table that it holds."""
    if not isinstance(source, str | Path) or Path(source).suffix.lower() != ".sla":
        return source
    table = load(source).table
    if table is None:
        raise InputError(f"{source} is a log of a real plant, and holds no table")
    return table


def _plant_kind(plant: PathLike | None, *, has_table: bool, simulating: bool) -> tuple[str, str]:
    name = str(plant or ("gpio" if simulating else "table")).lower()
    if name == "table":
        if not has_table or simulating:
            raise InputError("name a table, such as neville, or a real plant with --plant")
        return name, ""
    if has_table:
        raise InputError("give a table or --plant, not both; --simulate TABLE wires a table to an emulator's pins")
    if name in ("gpio", "adc"):
        return name, ""
    if not name.endswith(".py"):
        raise InputError(f"--plant is gpio, adc or a FILE.py, not {plant}")
    path = check_input(
        Path(str(plant)),
        most_bytes=MOST_SOURCE_BYTES,
        too_large=f"{MOST_SOURCE_BYTES:,} bytes; put its drivers on the board and import them",
    )
    try:
        source = path.read_text(encoding="utf-8-sig")
        compile(source, path.name, "exec")
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not Python in UTF-8: {error}") from None
    return "user", source or "\n"


def _size(actions: int | None, grid: str | Sequence[int] | None) -> tuple[int, tuple[int, ...] | None]:
    if grid is None:
        if actions is None:
            raise InputError("a real plant needs --actions N, or --grid such as 16x8")
        return units.whole("--actions", actions, 2, MAX_ACTIONS), None
    sizes = check_grid(grid)
    if actions not in (None, math.prod(sizes)):
        raise InputError(f"--grid has {math.prod(sizes)} actions, but --actions is {actions}")
    return math.prod(sizes), sizes


def check_scheme_options(scheme: str, given: dict[str, Any]) -> dict[str, Any]:
    if scheme not in SCHEMES:
        raise InputError(f"there is no scheme {scheme!r}; there are {', '.join(SCHEMES)}")
    options = dict(SCHEMES[scheme].defaults)
    for name, value in given.items():
        if name not in OPTIONS:
            raise InputError(f"there is no option {name}")
        if value is None or value is False:
            continue
        option, flag = OPTIONS[name], flag_of(name)
        if name not in options:
            raise InputError(f"{flag} is an option of --scheme {' and '.join(owners_of(name))}, not of {scheme}")
        if option.kind is bool:
            options[name] = bool(value)
        elif option.kind is float:
            options[name] = round(units.number(flag, value, *option.bounds), 6)  # all that the board's floats carry
        else:
            options[name] = units.whole(flag, value, *option.bounds)
    return {name: value for name, value in options.items() if value is not None}


def _schedule(table: Table | None, bank: int, switch_at: Any, switch_every: int | None) -> dict[str, Any]:
    if switch_at is not None and switch_every:
        raise InputError("give --switch-at or --switch-every, not both")
    if (bank or switch_at is not None or switch_every) and (table is None or table.banks == 1):
        raise InputError("--bank and switching need a table with several banks; `picosla table --reflect` adds one")
    moments = (
        []
        if switch_at is None
        else units.whole_numbers(switch_at, "--switch-at", below=MOST_ITERATIONS, most=MOST_SWITCHES)
    )
    if any(not 0 < later - earlier <= LONGEST_STAY for earlier, later in zip([0, *moments], moments, strict=False)):
        raise InputError(f"--switch-at must rise from 1, in steps of at most {LONGEST_STAY:,}, not {switch_at}")
    return {
        "bank": units.whole("--bank", bank, 0, table.banks - 1 if table else 0),
        "switch_at": tuple(moments),
        "switch_every": 0 if switch_every is None else units.whole("--switch-every", switch_every, 1, LONGEST_STAY),
    }


def _reading_range(given: str | Sequence[float], kind: str) -> tuple[float, float]:
    low, high = units.interval(given, "--range")
    if kind == "adc" and not (low >= 0 and high <= SUPPLY_VOLTS and high - low >= 0.01):
        raise InputError(f"--range must span 0.01 V or more within 0:{SUPPLY_VOLTS}, not {low:g}:{high:g}")
    return low, high
