"""From the options that a user gives to checked settings. The CLI and the Python API share this."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.plants.apparatus import make_apparatus
from picosla.plants.files import ENVIRONMENT_KEYS, is_plant_file, options_of, taking_plant_files
from picosla.plants.inputs import read_inputs
from picosla.readers import units as quantities
from picosla.readers.documents import read_toml
from picosla.runs import timing
from picosla.runs.hints import make_hints
from picosla.runs.pins import check_pins
from picosla.runs.plant_source import HILL, code_in, model_named, plant_source
from picosla.runs.policies import Policy, pack_policy
from picosla.runs.recorded import load
from picosla.runs.settings import Pins, Settings, Wishes, hash_of
from picosla.runs.space import Space
from picosla.runs.timing import MOST_ITERATIONS as MOST_ITERATIONS
from picosla.schemes import (
    AUTO,
    FALLBACK_SCHEME,
    GRADED_SCHEME,
    KERNEL_SCHEMES,
    OPTIONS,
    POLICY_SCHEME,
    SCHEMES,
    flag_of,
    owners_of,
)
from picosla.tables import MAX_ACTIONS, Table, load_table
from picosla.targets.wiring import SUPPLY_VOLTS

TableSource = Table | PathLike | ArrayLike

_LOG = logging.getLogger(__name__)
MOST_SWITCHES = 200
LONGEST_STAY = (1 << 32) - 1
_MOST_AVERAGE = 256


@taking_plant_files(without=ENVIRONMENT_KEYS)
def resolve(
    table: TableSource | None = None,
    *,
    plant: PathLike | Callable[..., Any] | None = None,
    simulate: TableSource | bool | None = None,
    model: PathLike | None = None,
    scheme: str = AUTO,
    actions: int | None = None,
    grid: str | Sequence[int] | None = None,
    axes: Mapping[str, Any] | None = None,
    start: Mapping[str, float] | None = None,
    safe: Mapping[str, float] | None = None,
    max_step: Mapping[str, float] | None = None,
    scales: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    relays: Sequence[str] | None = None,
    backlash: float | Mapping[str, float] | None = None,
    wiring: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    reading: str | None = None,
    valid: str | None = None,
    limit: str | None = None,
    trigger: str | None = None,
    context: str | None = None,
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
    good_enough: float | None = None,
    average: int = 1,
    exclude: str | int | Iterable[int] | None = None,
    prior: Any = None,
    policy: Policy | None = None,
    safe_action: int | None = None,
    invert: bool = False,
    latch_pin: int = Pins.latch,
    strobe_pin: int | None = None,
    response_pin: int | None = None,
    enable_pin: int | None = None,
    adc_pin: int | None = None,
    drive_pins: bool | None = None,
    save_every: str | float | None = None,
    resume: bool = False,
    plant_file: str = "",
    port: str | None = None,
    image: str | None = None,
    paced: bool = True,
    board: timing.Board | None = timing.PICO,
    **scheme_options: Any,
) -> Settings:
    """Each keyword is the option of `picosla run` with that name: `rate` in Hz, `settle` in µs, or with units.

    `axes`, `start`, `safe`, `max_step`, `scales` and `units` go by the names of the axes, as for `picosla.Tuner`.
    `policy` is from `picosla.agents.policy.Policy.load`.
    `plant` may be a plant file, whose keys become options. `wiring`, `plant_file`, `port` and `image` come only so.
    The pace is planned for `board`; with None, that is left until a board has said what it can do.
    Without `paced`, the settings are for the host alone, and a board's pace, pins and safe action do not apply.
    """
    if policy:
        learning = {"scheme": None if scheme.lower() == AUTO else scheme, "prior": prior, "good_enough": good_enough}
        learning |= {"trigger": trigger, "context": context, "save_every": save_every, "resume": resume}
        for name, value in (learning | scheme_options).items():
            if value is not None and value is not False:
                raise InputError(f"--policy learns nothing, so leave out {flag_of(name)}")
        scheme = POLICY_SCHEME
    elif scheme.lower() == POLICY_SCHEME:
        raise InputError("to follow a policy, give its file as --policy")
    formulas = {"reading": reading, "valid": valid, "limit": limit, "trigger": trigger, "context": context}
    named = read_inputs(inputs or {})
    described = bool(wiring or backlash or (named and axes)) or any(each is not None for each in formulas.values())
    described |= any(each.is_scaled or each.pin is None for each in named)
    if axes and not wiring and not plant:
        raise InputError('the axes are not wired; give each its pins, pwm or stepper, or name a plant = "FILE.py"')
    if named and not (described or plant or table is not None):  # an input stands as the plant's own
        own = next((each for each in named if each.analog), named[0])
        plant = "adc" if own.analog else "gpio"
        adc_pin = own.pin if own.analog and adc_pin is None else adc_pin
        response_pin = own.pin if not own.analog and response_pin is None else response_pin
    pin_options = {"strobe": strobe_pin, "response": response_pin, "enable": enable_pin, "adc": adc_pin}
    pins = Pins(latch_pin, invert=bool(invert), **{name: pin for name, pin in pin_options.items() if pin is not None})
    if policy and table is not None:
        raise InputError("a policy runs on a real plant, and not on a table")
    if policy and not described and str(plant).lower() in ("adc", "gpio"):
        # Only a described plant's inputs are all read at each step. Its reading stays the one that the agent saw.
        name, pin = ("volts", pins.adc) if str(plant).lower() == "adc" else ("response", pins.response)
        formulas["reading"] = next((each.name for each in named if each.pin == pin), name)
        inputs, described = {formulas["reading"] or name: pin} | dict(inputs or {}), True
    described |= bool(policy and named)
    simulating, stand_in = simulate is not None and simulate is not False, model_named(simulate, model)
    code = plant_source(plant, has_table=table is not None, simulating=simulating, described=described)
    if described and not named and not code.source:
        inputs = {"response": pins.response} if plant == "gpio" else {"volts": pins.adc}
    modelled = code_in(stand_in.path) if stand_in and stand_in.path else None
    kind = code.kind
    table = _logged_table(table if kind == "table" else simulate if simulating and not stand_in else None)
    loaded = None if table is None else load_table(table, actions=actions, banks=banks, grid=grid, stride=stride)
    if loaded is None and (stride != 1 or banks):
        raise InputError("--stride and --banks describe a table, and this run has none")
    if callable(plant) and rate is None and settle is None:  # it does its own waiting
        settle = 0
    by_axis = {"start": start, "safe": safe, "max_step": max_step, "scales": scales, "units": units}
    space = _space(loaded, actions, grid, axes, by_axis | ({"relays": relays} if relays else {}))
    average = quantities.whole("--average", average, 1, _MOST_AVERAGE)
    apparatus = None
    if described:
        if wiring and (invert or latch_pin or drive_pins):
            raise InputError("wired axes use no latch, so leave out its options; an axis can have its own `invert`")
        parts: Any = {"formulas": formulas, "backlash": backlash, "average": average}
        own_pins: Any = {"enable": enable_pin, "strobe": strobe_pin}
        apparatus = make_apparatus(space.axes, code.source, wiring or {}, inputs or {}, **parts, **own_pins)
        drive_pins = drive_pins or not (wiring or code.source)
    if stand_in and code.source:  # the model takes the place of the code, and with it of the pins
        if not modelled:
            raise InputError(f"nothing can stand in for {code.name}; give --simulate a model, FILE.py")
        code, modelled = modelled._replace(name=code.name), None
        apparatus = apparatus and make_apparatus(space.axes, code.source, {}, {}, **parts)
    graded = kind in ("adc", "user")
    if (not graded and (range is not None or maximise)) or (kind != "adc" and average != 1 and not described):
        raise InputError("--range and --maximise are for an adc or FILE.py plant, and --average for an adc")
    if kind != "table" and noise_bits:
        raise InputError("--noise-bits is for a table; a real plant brings its own noise")
    if space.by_name and not graded:
        raise InputError("named axes need a graded reading: an adc plant, a FILE.py or a function")
    manners = ["--good-enough"] * (good_enough is not None) + (apparatus.needs_track if apparatus else [])
    named_scheme = _choose_scheme(scheme.lower(), graded=graded, ordered=space.ordered, manners=manners)
    hints, suggestions = make_hints(space, exclude, prior)
    if safe_action is None:
        safe_action = next(each for each in (space.action_at("safe"), space.action_at("start"), 0) if each is not None)

    settings = Settings(
        scheme=named_scheme,
        options=check_scheme_options(named_scheme, scheme_options),
        revision=SCHEMES[named_scheme].revision,
        space=space,
        seed=quantities.seed("--seed", seed),
        iterations=quantities.whole("--iterations", iterations, 0, MOST_ITERATIONS),
        first_iteration=quantities.whole("--first-iteration", first_iteration, 0, MOST_ITERATIONS),
        wishes=Wishes(
            rate_hz=None if rate is None else quantities.hertz(rate),
            settle=None if settle is None else quantities.seconds(settle, "the settling time", bare="us"),
            save_every=None if save_every is None else quantities.seconds(save_every, "--save-every"),
            any_scheme=scheme.lower() == AUTO and not manners,
            port=port,
            image=image,
        ),
        plant=kind,
        table=loaded,
        noise_bits=quantities.whole("--noise-bits", noise_bits, 0, 8),
        simulate_noise=quantities.number("--simulate-noise", simulate_noise, 0, 1) * bool(loaded and kind != "table"),
        source=code.source,
        modules=(modelled or code).modules,
        source_name=plant_file if kind == "user" and plant_file else code.name,
        source_sha256=hash_of(code.source, code.modules),
        apparatus=apparatus.with_strobe(space.axes) if apparatus and simulating else apparatus,
        model=modelled.source if modelled else "",
        model_name=stand_in.name if stand_in else "",
        range=None if range is None else _reading_range(range, kind),
        maximise=bool(maximise),
        good_enough=None if good_enough is None else quantities.number("--good-enough", good_enough, -1e38, 1e38),
        average=average,
        hints=hints,
        suggestions=suggestions,
        safe_action=quantities.whole("--safe-action", safe_action, 0, space.actions - 1),
        pins=pins,
        drive_pins=True if kind == "user" and loaded and not wiring else drive_pins,
        resume="must" if resume else "",
        **_schedule(loaded, bank, switch_at, switch_every),
    )
    if policy:
        settings = dataclasses.replace(settings, policy=pack_policy(policy, settings, inputs or ()))
    if not paced:
        return settings
    check_pins(settings)
    if not settings.allows(settings.safe_action):
        raise InputError(f"the safe action, {safe_action}, is excluded; choose another with --safe-action")
    if (first := space.action_at("start")) is not None and not settings.allows(first):
        raise InputError(f"the start, which is action {first}, is excluded")
    if rate is None and settle is None and kind != "table":
        raise InputError("a real plant needs --rate or --settle, since only you know how fast it may be driven")
    if resume and apparatus and (unhomed := apparatus.unhomed(space.axes)):
        raise InputError(f"--resume needs a home switch for {unhomed[0]}, or its saved positions could mean anything")
    return timing.plan(settings, board) if board else settings


def settings_to_repeat(log: PathLike, plant: PathLike | None = None, **others: Any) -> Settings:
    """A log holds only the name and the hash of a plant's code, so the user must name the file."""
    if others:
        raise InputError(f"--repeat takes every setting from the log, so not {next(iter(others)).replace('_', '-')}")
    settings = load(log).settings
    if settings.unknown:
        raise InputError(f"{log} is from a newer picosla, which has {min(settings.unknown)}; upgrade to repeat it")
    if settings.model_name not in ("", HILL):
        raise InputError(f"{log} was a rehearsal on {settings.model_name}; rehearse again with --seed {settings.seed}")
    if plant and is_plant_file(plant):
        plant = options_of(read_toml(plant)).get("plant")
    code = plant_source(plant or "adc", has_table=False, simulating=False)
    if settings.source_sha256 not in (hash_of(code.source, code.modules), hash_of(code.source)):
        raise InputError(
            f"{log} was run with the code of {settings.source_name or 'no FILE.py'}, and --plant must name a file "
            "with the same"
        )
    options = check_scheme_options(settings.scheme, settings.options)
    if not settings.is_current:
        _LOG.warning(
            "%s was run with revision %d of %s, and this picosla has revision %d, so the actions will differ.",
            *(log, settings.revision, settings.scheme, SCHEMES[settings.scheme].revision),
        )
    return dataclasses.replace(settings.with_scheme(settings.scheme, options), source=code.source, modules=code.modules)


def _choose_scheme(asked: str, *, graded: bool, ordered: bool, manners: Sequence[str]) -> str:
    scheme = asked
    if asked == AUTO:
        scheme = GRADED_SCHEME if graded and (ordered or manners) else FALLBACK_SCHEME
    if scheme in SCHEMES and not SCHEMES[scheme].kernel and not graded:
        raise InputError(f"{scheme} needs a graded reading; to rehearse on a table, give --plant adc --simulate TABLE")
    if manners and scheme in KERNEL_SCHEMES:
        raise InputError(f"{manners[0]} needs a graded reading and the scheme {GRADED_SCHEME}, not {scheme}")
    return scheme


def _logged_table(source: TableSource | None) -> TableSource | None:
    """A run's log stands for the table that it holds."""
    if not isinstance(source, str | Path) or Path(source).suffix.lower() != ".sla":
        return source
    table = load(source).table
    if table is None:
        raise InputError(f"{source} is a log of a real plant, and holds no table")
    return table


def _space(
    table: Table | None, actions: int | None, grid: str | Sequence[int] | None, axes: Any, by_axis: dict[str, Any]
) -> Space:
    if axes is not None:
        if grid is not None:
            raise InputError("give axes or a grid, not both")
        space = Space.of_named(axes, **by_axis)
    elif unused := [option for option, given in by_axis.items() if given is not None]:
        raise InputError(f"{unused[0]} goes by the names of axes, so give axes too")
    elif table:
        return Space.of_table(table)
    elif grid is not None:
        space = Space.of_grid(grid)
    elif actions is not None:
        return Space.of_actions(quantities.whole("--actions", actions, 2, MAX_ACTIONS))
    else:
        raise InputError("a real plant needs --actions N, or --grid such as 16x8")
    if (expected := table.actions if table else actions) not in (None, space.actions):
        raise InputError(f"the axes make {space.actions:,} actions, not {expected:,}")
    return space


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
            options[name] = round(quantities.number(flag, value, *option.bounds), 6)  # as a board's floats have it
        else:
            options[name] = quantities.whole(flag, value, *option.bounds)
    return {name: value for name, value in options.items() if value is not None}


def _schedule(table: Table | None, bank: int, switch_at: Any, switch_every: int | None) -> dict[str, Any]:
    if switch_at is not None and switch_every:
        raise InputError("give --switch-at or --switch-every, not both")
    if (bank or switch_at is not None or switch_every) and (table is None or table.banks == 1):
        raise InputError("--bank and switching need a table with several banks; `picosla table --reflect` adds one")
    moments = (
        []
        if switch_at is None
        else quantities.whole_numbers(switch_at, "--switch-at", below=MOST_ITERATIONS, most=MOST_SWITCHES)
    )
    if any(not 0 < later - earlier <= LONGEST_STAY for earlier, later in zip([0, *moments], moments, strict=False)):
        raise InputError(f"--switch-at must rise from 1, in steps of at most {LONGEST_STAY:,}, not {switch_at}")
    return {
        "bank": quantities.whole("--bank", bank, 0, table.banks - 1 if table else 0),
        "switch_at": tuple(moments),
        "switch_every": 0
        if switch_every is None
        else quantities.whole("--switch-every", switch_every, 1, LONGEST_STAY),
    }


def _reading_range(given: str | Sequence[float], kind: str) -> tuple[float, float]:
    low, high = quantities.interval(given, "--range")
    if kind == "adc" and not (low >= 0 and high <= SUPPLY_VOLTS and high - low >= 0.01):
        raise InputError(f"--range must span 0.01 V or more within 0:{SUPPLY_VOLTS}, not {low:g}:{high:g}")
    return low, high
