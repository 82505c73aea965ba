"""Lists a sweep's cases. A case is one scheme with one combination of values for its options."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from picosla.errors import InputError
from picosla.runs.options import TableSource, resolve
from picosla.runs.settings import Settings
from picosla.schemes import OPTIONS, SCHEMES, flag_of

MOST_CASES = 1000


def expand(table: TableSource, schemes: str | Iterable[str], **options: Any) -> list[Settings]:
    """Each scheme with every combination of the values of the options that it has.

    If one scheme needs a graded reading, all are given one, so that they can be compared.
    """
    names = [name.strip().lower() for name in (schemes.split(",") if isinstance(schemes, str) else schemes)]
    if not names:
        raise InputError(f"name a scheme; there are {', '.join(SCHEMES)}")
    owned = {name: SCHEMES[name].defaults if name in SCHEMES else {} for name in names}
    ranges = {
        option: parse_range(value, flag_of(option))
        for option, value in options.items()
        if value is not None and option in OPTIONS
    }
    shared = {option: value for option, value in options.items() if option not in ranges}
    # An option that none of these schemes has is passed on anyway, so that `resolve` refuses it with its message.
    strays = [option for option in ranges if not any(option in own for own in owned.values())]
    axes = {name: {key: ranges[key] for key in ranges if key in own or key in strays} for name, own in owned.items()}
    count = sum(math.prod(map(len, each.values())) for each in axes.values())
    if count > MOST_CASES:
        raise InputError(f"these ranges make {count:,} cases, and a sweep takes {MOST_CASES:,} at most")
    needs_readings = any(name in SCHEMES and not SCHEMES[name].kernel for name in names)
    graded = shared.pop("graded", False) or needs_readings or "simulate_noise" in shared
    shared |= {"plant": "adc", "simulate": table} if graded else {"table": table}
    return [
        resolve(scheme=name, paced=False, **shared, **dict(zip(each, values, strict=True)))
        for name, each in axes.items()
        for values in itertools.product(*each.values())
    ]


def parse_range(given: Any, flag: str) -> list[Any]:
    """ "0.1:0.9:5" is five even steps from 0.1 to 0.9, and "0.25,0.5" is a list. Repeats are dropped."""
    if not isinstance(given, str):
        values = list(given) if isinstance(given, Iterable) else [given]
    else:
        try:
            values = [value for item in given.split(",") for value in _steps(item)]
        except ValueError:
            raise InputError(
                f"cannot read {given!r} in {flag}; write a number, a list like 0.25,0.5, "
                f"or FIRST:LAST:COUNT like 0.1:0.9:5, with a count from 2 to {MOST_CASES:,}"
            ) from None
    if not values:
        raise InputError(f"{flag} has no values")
    return list(dict.fromkeys(values))


def _steps(item: str) -> list[float]:
    if ":" not in item:
        return [float(item)]
    first, last, count = item.split(":")
    if not 2 <= int(count) <= MOST_CASES or not math.isfinite(float(last) - float(first)):
        raise ValueError(item)
    return np.linspace(float(first), float(last), int(count)).round(9).tolist()
