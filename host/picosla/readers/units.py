"""Quantities and lists as people type them."""

import math
import re
import secrets
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from picosla.errors import InputError

_HERTZ = {"hz": 1.0, "k": 1e3, "khz": 1e3}
_LONG_UNITS = (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*([^\W\d]*)\s*")


def hertz(value: str | float, what: str = "the rate") -> float:
    """2000, "2000", "2kHz" and "2 kHz" are the same."""
    if isinstance(value, str) and value.strip().endswith(("MHz", "mHz")):  # here the case matters
        return hertz(value.strip()[:-3], what) * (1e6 if "M" in value else 1e-3)
    return _quantity(value, _HERTZ, 1.0, f"{what} like 2000, 0.5Hz or 40kHz")


def seconds(value: str | float, what: str, *, bare: str = "s") -> float:
    """`bare` is the unit of a number given without one."""
    return _quantity(value, _SECONDS, _SECONDS[bare], f"{what} like 3us, 15ms, 2s or 10min")


def interval(value: str | Iterable[float], what: str = "the range") -> tuple[float, float]:
    """Read a range given as "0:3.3" or (0, 3.3)."""
    try:
        low, high = (float(end) for end in (value.split(":") if isinstance(value, str) else value))
    except (TypeError, ValueError):
        raise InputError(f"cannot read {value!r}; write {what} like 0:3.3") from None
    if not (low < high and math.isfinite(high - low)):
        raise InputError(f"{what} must run from low to high, not {low:g}:{high:g}")
    return low, high


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """Check that an option is a whole number in range. A float such as 1e6 is accepted."""
    if not (isinstance(value, Real) and least <= value <= most and value % 1 == 0):  # type: ignore[operator]
        limit = f" to {most:,}" if most < math.inf else ""
        raise InputError(f"{name} must be a whole number from {least:,}{limit}, not {value!r}")
    return int(value)  # type: ignore[call-overload]


def seed(name: str, value: Any) -> int:
    """Check the seed given or, for None, draw one that is short enough to type again."""
    return secrets.randbelow(1_000_000) if value is None else whole(name, value, 0, (1 << 64) - 1)


def number(name: str, value: Any, least: float, most: float) -> float:
    if not (isinstance(value, Real) and least <= float(value) <= most):
        raise InputError(f"{name} must be from {least:g} to {most:g}, not {value!r}")
    return float(value)


def whole_numbers(value: str | int | Iterable[int], what: str, *, below: int, most: int) -> list[int]:
    """Read "3,8-10" as [3, 8, 9, 10]. Refuses a number of `below` or more, and a list longer than `most`."""
    items = value.replace(";", ",").split(",") if isinstance(value, str) else value
    numbers: list[int] = []
    for item in items if isinstance(items, Iterable) else [items]:
        span = re.fullmatch(r"\s*(\d{1,18})\s*(?:[-–]\s*(\d{1,18})\s*)?", str(item))
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise InputError(f"cannot read {str(item)!r} in {what}; write whole numbers like 3,8-10")
        first, last = int(span[1]), int(span[2] or span[1])
        if last >= below:
            raise InputError(f"{what} must be from 0 to {below - 1:,}, not {last:,}")
        if len(numbers) + last - first >= most:
            raise InputError(f"{what} can list {most:,} numbers at most")
        numbers += range(first, last + 1)
    return numbers


def grid_sizes(text: str) -> list[int]:
    sizes = re.split(r"[xX×*,]", text)
    if not all(re.fullmatch(r"[0-9]{1,9}", size.strip()) for size in sizes):
        raise InputError(f"cannot read the grid {text!r}; write it like 128, 16x8 or 8x4x4")
    return [int(size) for size in sizes]


def format_hertz(rate: float) -> str:
    return f"{rate / 1000:.6g} kHz" if rate >= 1000 else f"{rate:.6g} Hz"


def format_seconds(duration: float) -> str:
    unit = "s" if duration >= 1 else "ms" if duration >= 1e-3 else "µs"
    return f"{duration / _SECONDS[unit]:.5g} {unit}"


def time_unit(longest_s: float) -> tuple[str, int]:
    """The name and the seconds of the unit that suits times up to this one."""
    return next((unit for unit in _LONG_UNITS if longest_s > 3 * unit[1]), _LONG_UNITS[-1])


def format_duration(seconds: float) -> str:
    name, size = time_unit(seconds)
    return f"{seconds / size:.3g} {name}"


def _quantity(value: str | float, units: Mapping[str, float], bare: float, hint: str) -> float:
    match = _QUANTITY.fullmatch(str(value))
    if match and (not match[2] or match[2].lower() in units):
        amount = float(match[1]) * units.get(match[2].lower(), bare)
        if 0 <= amount < math.inf:
            return amount
    raise InputError(f"cannot read {value!r}; write {hint}")
