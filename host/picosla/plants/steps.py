"""Arithmetic that records itself as the single steps that picosla_fw/formulas.py takes.

A maths library's logarithm differs from chip to chip in its last bit, so such functions are built here from the steps.
"""

import base64
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from picosla.errors import InputError

MOST_STEPS = 300

_CONDITIONS = ("<", "<=", "==", "not", "and", "or")
_LN_2_HIGH = 0.693359375  # so short that any whole multiple of it is exact
_MOST_MULTIPLIED_POWER = 16


@dataclass(frozen=True, eq=False)
class Term:
    """A step and its operands; or "given" and a name; or "constant" and a number."""

    step: str
    operands: tuple[Any, ...]

    def __add__(self, other: "Operand") -> "Term":
        return take("+", self, other)

    def __sub__(self, other: "Operand") -> "Term":
        return take("-", self, other)

    def __mul__(self, other: "Operand") -> "Term":
        return take("*", self, other)

    def __truediv__(self, other: "Operand") -> "Term":
        return take("/", self, other)

    def __neg__(self) -> "Term":
        return self * -1

    @property
    def is_condition(self) -> bool:
        return self.step in _CONDITIONS

    @property
    def constant(self) -> float | None:
        return self.operands[0] if self.step == "constant" else None


Operand = Term | float


def given(name: str) -> Term:
    return Term("given", (name,))


def term(value: Operand) -> Term:
    return value if isinstance(value, Term) else Term("constant", (float(value),))


def take(step: str, *operands: Operand) -> Term:
    return Term(step, tuple(map(term, operands)))


def condition(value: Term) -> Term:
    return value if value.is_condition else take("not", take("==", value, 0))


def program(results: Sequence[Term | None]) -> dict[str, Any]:
    """As JSON. A step that comes twice is taken once."""
    places: dict[str, dict[Any, int]] = {"given": {}, "constant": {}, "step": {}}
    known: dict[Term, tuple[str, int]] = {}

    def place(each: Term) -> tuple[str, int]:
        if each not in known:
            kind = each.step if each.step in ("given", "constant") else "step"
            key = (each.step, *map(place, each.operands)) if kind == "step" else each.operands[0]
            known[each] = kind, places[kind].setdefault(key, len(places[kind]))
            if len(places["step"]) > MOST_STEPS:
                raise InputError(f"the formulas take over {MOST_STEPS} steps together; do such work in a FILE.py")
        return known[each]

    def number(where: tuple[str, int]) -> int:
        earlier = {"given": 0, "constant": len(places["given"]), "step": len(places["given"]) + len(places["constant"])}
        return earlier[where[0]] + where[1]

    ends = [None if each is None else place(each) for each in results]
    return {
        "given": list(places["given"]),
        "constants": base64.b64encode(b"".join(struct.pack("<d", each) for each in places["constant"])).decode(),
        "steps": [[step, *map(number, operands)] for step, *operands in places["step"]],
        "results": [end and number(end) for end in ends],
    }


def _series(x: Term, coefficients: Sequence[float]) -> Term:
    """The lowest power comes first."""
    return reduce(lambda total, each: total * x + each, coefficients[-2::-1], term(coefficients[-1]))


def _where(test: Term, if_so: Operand, otherwise: Operand) -> Term:
    return take("where", condition(test), if_so, otherwise)


def _exp(x: Term) -> Term:
    x = take("max", x, -87)  # about the least that a 32-bit float holds
    power = take("round", x * (1 / math.log(2)))
    rest = x - power * _LN_2_HIGH - power * (math.log(2) - _LN_2_HIGH)
    return take("scale", _series(rest, [1 / math.factorial(n) for n in range(8)]), power)


def _log(x: Term) -> Term:
    power = take("exponent", x * math.sqrt(0.5))
    near_one = take("scale", x, -power)
    ratio = (near_one - 1) / (near_one + 1)
    return _series(ratio * ratio, [2 / (2 * n + 1) for n in range(5)]) * ratio + power * math.log(2)


def _power(x: Term, y: Term) -> Term:
    if y.constant == 0.5:
        return take("sqrt", x)
    if y.constant and y.constant % 1 == 0 and abs(y.constant) <= _MOST_MULTIPLIED_POWER:
        product = reduce(Term.__mul__, [x] * abs(int(y.constant)))
        return product if y.constant > 0 else term(1) / product
    if x.constant is not None and x.constant > 0:
        return _exp(y * math.log(x.constant))
    return _where(take("and", take("==", x, 0), take("<", 0, y)), 0, _exp(y * _log(x)))


def _sine_of_turns(turns: Term) -> Term:
    turns = turns - take("round", turns)
    angle = take("max", take("min", turns, term(0.5) - turns), term(-0.5) - turns) * math.tau
    return _series(angle * angle, [(-1) ** n / math.factorial(2 * n + 1) for n in range(6)]) * angle


def _atan2(y: Term, x: Term) -> Term:
    """Halving the angle twice brings its tangent within the reach of a short series."""
    across, up = take("abs", x), take("abs", y)
    tangent = _where(take("==", up, 0), 0, take("min", across, up) / take("max", across, up))
    for _ in range(2):
        tangent = tangent / (take("sqrt", tangent * tangent + 1) + 1)
    angle = _series(tangent * tangent, [4 * (-1) ** n / (2 * n + 1) for n in range(5)]) * tangent
    angle = _where(take("<", across, up), term(math.pi / 2) - angle, angle)
    angle = _where(take("<", x, 0), term(math.pi) - angle, angle)
    return _where(take("<", y, 0), -angle, angle)


FUNCTIONS: dict[str, Any] = {
    "abs": lambda x: take("abs", x),
    "sign": lambda x: take("<", 0, x) - take("<", x, 0),
    "floor": lambda x: take("floor", x),
    "ceil": lambda x: -take("floor", -x),
    "round": lambda x: take("round", x),
    "min": lambda *values: reduce(lambda a, b: take("min", a, b), values),
    "max": lambda *values: reduce(lambda a, b: take("max", a, b), values),
    "clip": lambda x, low, high: take("min", take("max", x, low), high),
    "where": _where,
    "sqrt": lambda x: take("sqrt", x),
    "hypot": lambda x, y: take("sqrt", x * x + y * y),
    "pow": _power,
    "exp": _exp,
    "log": _log,
    "ln": _log,
    "log2": lambda x: _log(x) / math.log(2),
    "log10": lambda x: _log(x) / math.log(10),
    "sin": lambda x: _sine_of_turns(x / math.tau),
    "cos": lambda x: _sine_of_turns(x / math.tau + 0.25),
    "atan": lambda x: _atan2(x, term(1)),
    "atan2": _atan2,
}
