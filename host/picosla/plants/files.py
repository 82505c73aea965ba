"""The one reader of plant files. It turns a file into the options of `resolve` and of `BoardEnv`."""

import functools
import math
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from picosla.errors import InputError
from picosla.plants import formulas
from picosla.plants.code import is_identifier
from picosla.plants.inputs import INPUT_KEYS
from picosla.plants.outputs import STEPPER_KEYS, WIRING_KEYS
from picosla.readers import units
from picosla.readers.documents import Document, Kinds, read_toml
from picosla.schemes import OPTIONS
from picosla_fw.axes import MOST_VALUES, Even

Options = dict[str, Any]
P = ParamSpec("P")
T = TypeVar("T")

ENVIRONMENT_KEYS = ("observe", "bins", "reward", "episode_length")
LEARNING_KEYS = ("scheme", "iterations", "prior", "save_every", "good_enough", "trigger", "context", *OPTIONS)

_FILE_KEYS = ("table", "plant", "simulate", "model", "image", "prior")
_OLDER_KEYS: dict[str, Kinds] = {  # those of 0.2.0, whose files may have an input called any of the others
    **dict.fromkeys(("table", "plant", "simulate", "image", "port", "reward"), str),
    **dict.fromkeys(("actions", "banks", "stride", "bank", "switch_every", "noise_bits", "seed", "average"), int),
    **dict.fromkeys(("latch_pin", "strobe_pin", "response_pin", "enable_pin", "adc_pin"), int),
    **dict.fromkeys(("safe_action", "episode_length"), int),
    **dict.fromkeys(("maximise", "invert", "drive_pins"), bool),
    **dict.fromkeys(("rate", "settle"), (float, str)),
    **dict.fromkeys(("grid", "range", "observe"), (str, list)),
    **dict.fromkeys(("exclude", "switch_at"), (int, str, list)),
    "simulate_noise": float,
    "bins": (int, list),
    "inputs": dict,
}
_KEYS: dict[str, Kinds] = {
    **_OLDER_KEYS,
    **dict.fromkeys((*formulas.KEYS, "model", "prior", "scheme"), str),
    **dict.fromkeys(("good_enough", "backlash"), float),
    **{name: option.kind for name, option in OPTIONS.items()},
    "axes": dict,
    "iterations": int,
    "maximize": bool,
    "save_every": (float, str),
}
_LIKELY_INPUTS = ("average", "bank", "grid", "plant", "port", "range", "rate", "reward", "table")
_AXIS_KEYS: dict[str, Kinds] = {
    **dict.fromkeys(("values", "range", "parts"), list),
    **dict.fromkeys(("start", "safe", "max_step", "backlash"), float),
    **dict.fromkeys(("unit", "scale"), str),
    "steps": int,
    "relays": bool,
}
_BY_AXIS = {
    "start": "start",
    "safe": "safe",
    "max_step": "max_step",
    "backlash": "backlash",
    "unit": "units",
    "scale": "scales",
}
_MOST_PARTS = 16


def is_plant_file(plant: Any) -> bool:
    return isinstance(plant, str | Path) and Path(plant).suffix.lower() == ".toml"


def taking_plant_files(*, without: Collection[str] = ()) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Lets a function's `plant` be a plant file, whose keys become its options, but for those it does `without`."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def reading_the_file(*arguments: Any, **given: Any) -> T:
            if not is_plant_file(given.get("plant")):
                return function(*arguments, **given)
            document = read_toml(given.pop("plant"))
            return call_with(document, functools.partial(function, *arguments), given, without=without)

        return reading_the_file

    return decorate


def call_with(document: Document, function: Callable[..., T], given: Options, *, without: Collection[str] = ()) -> T:
    """The options that were `given` override the file's. Every mistake names the file."""
    if given.get("policy"):  # the file may also say how to search, which a policy has no use for
        without = {*without, *LEARNING_KEYS} - {"iterations"}
    options = {key: value for key, value in options_of(document).items() if key not in without}
    for key, value in given.items():
        by_axis = key in _BY_AXIS.values() and isinstance(value, Mapping) and isinstance(options.get(key), Mapping)
        if value is not None and (key, value) != ("port", "auto"):
            options[key] = options[key] | dict(value) if by_axis else value
    if isinstance(function, functools.partial) and function.args[-1:] == (None,) and "table" in options:
        function = functools.partial(function.func, *function.args[:-1])  # the table was left out by position
    try:
        return function(**options)
    except InputError as error:
        raise InputError(f"{document.path}: {error}") from None


def options_of(document: Document) -> Options:
    options = document.values(_KEYS)
    if not options:
        raise InputError(f"{document.path} describes nothing; `picosla plant --new KIND` writes a file to start from")
    options |= {key: document.file(key) for key in _FILE_KEYS if key in options}
    if is_plant_file(options.get("plant")):
        document.refuse("plant", "must be a FILE.py, not another plant file")
    if "maximize" in options:
        options.setdefault("maximise", options.pop("maximize"))
    if "inputs" in options:
        inputs = document.section("inputs")
        options["inputs"] = {name: _input_in(inputs, name) for name in inputs}
    if "axes" in options:
        options |= _axes_in(document.section("axes"))
    return options | {"plant_file": document.path.name}


def _input_in(inputs: Document, name: str) -> Any:
    """`exclude = 20` on a line below [inputs] must not become an input on GP20."""
    given = inputs.get(name, (int, str, dict, list, float, bool))
    if isinstance(given, dict):
        return inputs.section(name).values(INPUT_KEYS)
    is_pin = re.fullmatch(r"(?i)\s*(gp(io)?)?\s*\d+\s*", str(given))
    if name in _KEYS and name not in _LIKELY_INPUTS and (name in _OLDER_KEYS or not is_pin):
        inputs.refuse(name, "is an option; move it above [inputs], or for an input of that name write { pin = … }")
    return given


def _axes_in(axes: Document) -> Options:
    options: Options = {"axes": {}, "wiring": {}, "relays": []}
    for key in axes:
        name = axes.spelling(key)
        if key in _KEYS and not isinstance(axes.get(key, (int, str, dict, list, float, bool)), dict):
            axes.refuse(key, "is an option; move it above [axes]")
        if not is_identifier(name):
            axes.refuse(key, "cannot name an axis; use one word of letters, digits and _ that is no keyword of Python")
        values = axes.get(key, (dict, list))
        axis = (
            axes.section(key) if isinstance(values, dict) else Document({"values": values}, axes.path, f"axes.{name}.")
        )
        kinds = [kind for kind in WIRING_KEYS if kind in axis]
        if len(kinds) > 1:
            axes.refuse(key, f"has both {kinds[0]} and {kinds[1]}; keep one")
        wiring_keys = WIRING_KEYS[kinds[0]] if kinds else {}
        given = axis.values(_AXIS_KEYS | (wiring_keys or dict.fromkeys(WIRING_KEYS, dict)))
        wiring = {each: given[each] for each in wiring_keys if each in given}
        if "stepper" in wiring:
            wiring["stepper"] = axis.section("stepper").values(STEPPER_KEYS)
        if "pins" in wiring and not isinstance(wiring["pins"], list):
            wiring["pins"] = [wiring["pins"]]
        options["axes"][name] = _values_of(axis, given, wiring)
        if wiring:
            options["wiring"][name] = wiring
        if given.get("relays", "parts" in given or ("pins" in given and "range" not in given)):
            options["relays"].append(name)
        for each, option in _BY_AXIS.items():
            if each in given:
                options.setdefault(option, {})[name] = given[each].lower() if each == "scale" else given[each]
    return options


def _values_of(axis: Document, given: Options, wiring: Options) -> Any:
    sources = [key for key in ("values", "range", "parts") if key in given]
    codes = 1 << min(len(wiring["pins"]), 17) if "pins" in wiring else None
    if len(sources) > 1:
        axis.refuse(sources[1], f"cannot go with {sources[0]}; keep one")
    if "steps" in given and "range" not in given:
        axis.refuse("steps", "goes with a range, like range = [0, 0.9]")
    if "values" in given:
        return given["values"]
    if "parts" in given:
        return _sums_of_parts(axis, given["parts"], wiring)
    if "range" not in given:
        if codes is None:
            axis.refuse("range", "is missing; give a range and steps, or a list of values")
        return range(codes)
    if len(given["range"]) != 2 or not all(type(end) in (int, float) for end in given["range"]):
        axis.refuse("range", "must be two numbers, like [0, 0.9]")
    units.interval(given["range"], axis.place("range"))
    low, high = given["range"]
    is_whole = isinstance(high - low, int)
    steps = given.get("steps", codes or (high - low + 1 if is_whole and high - low > 1 else None))
    if steps is None:
        axis.refuse("steps", "is missing; add the number of values in the range")
    gaps = units.whole(axis.place("steps"), steps, 2, MOST_VALUES) - 1
    return Even(low, (high - low) // gaps if is_whole and (high - low) % gaps == 0 else (high - low) / gaps, steps)


def _sums_of_parts(axis: Document, parts: list[Any], wiring: Options) -> list[float]:
    """In rising order. If that is not the order of their patterns of bits, the wiring is given the patterns."""
    if not 0 < len(parts) <= _MOST_PARTS or not all(
        type(each) in (int, float) and 0 < each < math.inf for each in parts
    ):
        axis.refuse("parts", f"must be 1 to {_MOST_PARTS} numbers above 0")
    if "pins" in wiring and len(parts) != len(wiring["pins"]):
        axis.refuse("parts", f"has {len(parts)} values for {len(wiring['pins'])} pins; give one for each")
    sums = [0]
    for part in parts:
        sums += [total + part for total in sums]
    patterns: dict[float, int] = {}
    for pattern, total in enumerate(sums):
        patterns.setdefault(total if isinstance(total, int) else float(f"{total:.12g}"), pattern)
    values = sorted(patterns)
    if "pins" in wiring and [patterns[value] for value in values] != list(range(len(values))):
        wiring["patterns"] = [patterns[value] for value in values]
    return values
