"""Evaluates a plant file's formulas. The host has checked them, and broken them into single steps on numbered values.

The steps become one function, which is made only of the text below and those numbers. Each is exact or is rounded as
IEEE 754 says, so every target gets the same result. An undefined one is NaN, and so is a condition that depends on it.
"""

import binascii
import math
import struct
from array import array
from typing import Any

from picosla_fw import hardware
from picosla_fw.dialect import Config, const
from picosla_fw.generated import generate

# A condition is always one of these three objects, so it can be tested with `is`.
TRUE, FALSE, UNKNOWN = 1.0, 0.0, float("nan")

_ROUNDED = {
    "+": "{0} + {1}",
    "-": "{0} - {1}",
    "*": "{0} * {1}",
    "/": "{0} / {1} if {1} else U",
    "sqrt": "math.sqrt({0}) if {0} >= 0 else U",
    "scale": "{0} * math.ldexp(1, int({1})) if -127 < {1} < 128 else U",  # by a power of two
}
_EXACT = {
    "abs": "abs({0})",
    "floor": "float(math.floor({0})) if -1e9 < {0} < 1e9 else {0}",
    "round": "float(round({0})) if -1e9 < {0} < 1e9 else {0}",
    "exponent": "float(math.frexp({0})[1]) if {0} > 0 and {0} - {0} == 0 else U",
    "min": "{0} if {0} <= {1} else {1} if {1} < {0} else U",
    "max": "{0} if {0} >= {1} else {1} if {1} > {0} else U",
    "where": "{1} if {0} is T else {2} if {0} is F else U",
    "<": "T if {0} < {1} else F if {0} >= {1} else U",
    "<=": "T if {0} <= {1} else F if {0} > {1} else U",
    "==": "T if {0} == {1} else F if {0} < {1} or {0} > {1} else U",
    "not": "F if {0} is T else T if {0} is F else U",
    "and": "{1} if {0} is T or {1} is F else {0}",
    "or": "{1} if {0} is F or {1} is T else {0}",
}
_MOST_NATIVE_LINES = const(40)  # machine code is twice as fast, but a long formula would fill the heap


def make_function(program: Config, places: list[int], results: list[Any]) -> Any:
    """The function takes a list that has the program's given values at those places, and fills `results`.

    The values are numbered in order: the given ones, the constants, and then the result of each step.
    """
    single: Any = array(hardware.FLOAT, [0.1])

    def rounded(value: float) -> float:
        single[0] = value
        return single[0]

    rounding = "%s" if single[0] == 0.1 else "rounded(%s)"  # an emulator's own floats are longer than a board's
    names = {"T": TRUE, "F": FALSE, "U": UNKNOWN, "math": math, "rounded": rounded, "results": results}
    lines = ["v%d = %s" % (number, rounding % ("given[%d]" % place)) for number, place in enumerate(places)]
    code = "f" if hardware.FLOAT == "f" and "singles" in program else "d"  # so that a board needs no 64-bit floats
    constants = binascii.a2b_base64(program["singles" if code == "f" else "constants"])
    number = len(places)
    for at in range(0, len(constants), struct.calcsize(code)):
        names["v%d" % number] = rounded(struct.unpack_from("<" + code, constants, at)[0])
        number += 1
    for step in program["steps"]:
        text = _EXACT.get(step[0]) or rounding % _ROUNDED[step[0]]
        lines.append("v%d = %s" % (number, text.format(*["v%d" % operand for operand in step[1:]])))
        number += 1
    lines += ["results[%d] = v%d" % (at, value) for at, value in enumerate(program["results"]) if value is not None]
    native = len(lines) <= _MOST_NATIVE_LINES
    if not native:  # as locals of bytecode, the values would make each call take its frame from the heap
        lines.insert(0, "global " + ", ".join("v%d" % each for each in range(number)))
    return generate(lines, names, native=native)
