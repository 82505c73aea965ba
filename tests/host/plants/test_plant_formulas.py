"""A plant file's formulas, as the firmware evaluates them, against numpy."""

import math
import random
from types import SimpleNamespace

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.plants.formulas import RESULTS, compile_formulas
from picosla.tables.formula import Formula
from picosla.toolchain.interpreted import Runtime

NAN = math.nan


def function_of(floats="f", **texts):
    program, results = compile_formulas({"reading": "x"} | texts, [], {"x", "y"}, 1), [None] * len(RESULTS)
    formulas = Runtime(SimpleNamespace(FLOAT=floats)).module("picosla_fw.formulas")
    evaluate = formulas.make_function(program, ["xy".index(name) for name in program["given"]], results)
    return lambda x, y=0.0: evaluate([x, y]) or dict(zip(RESULTS, results, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        *("exp(x)", "log(abs(x))", "log10(y^2)", "log2(1e-9 * y^2)", "10^(x / 10)", "abs(x)^y", "x^-3", "sqrt(abs(x))"),
        *("sin(x)", "cos(x)", "atan(x)", "atan2(y, x)", "hypot(x, y)", "sign(x) * ceil(y)", "x % 3 + y // 2"),
        *("clip(x, -1, y^2)", "where(x < y, round(x), -y)", "min(x, y, 1) - max(x, 2 * pi)", "-1 < x < y or not y > 2"),
    ],
)
def test_each_function_agrees_with_numpy(text):
    function, chance = function_of(reading=text), np.random.default_rng(0)
    for x, y in chance.uniform(-6, 6, (60, 2)).astype("f4").tolist():
        expected = Formula(text, "xy", logic=True)({"x": x, "y": y})
        assert function(x, y)["reading"] == pytest.approx(expected, rel=3e-6, abs=2e-6)


def random_formula(chance, depth):
    if not depth:
        return chance.choice(["x", "y", "x", f"{chance.uniform(-9, 9):.3f}"])
    return f"({random_formula(chance, depth - 1)} {chance.choice('+-*/')} {random_formula(chance, depth - 1)} * y)"


def test_arithmetic_is_rounded_to_32_bits_at_every_step():
    chance = random.Random(1)
    for _ in range(30):
        text, x, y = random_formula(chance, 3), np.float32(chance.random()), np.float32(chance.random())
        with np.errstate(all="ignore"):
            expected = eval(text, {"x": x, "y": y})  # numpy keeps 32 bits beside Python's own numbers
        assert function_of(reading=text)(float(x), float(y))["reading"] == expected or not np.isfinite(expected)


def test_what_is_undefined_is_no_reading_and_no_verdict():
    function = function_of(reading="x / y + sqrt(x) + log(x)", limit="x < 2 and y < 20", valid="y")
    assert all(math.isnan(function(x, y)["reading"]) for x, y in [(1, 0), (-1, 1), (0, 1), (NAN, 1), (math.inf, 1)])
    assert math.isnan(function(NAN, 1)["limit"])
    assert (function(NAN, 30)["limit"], function(1, 0)["valid"], function(1, 5)["valid"]) == (0, 0, 1)
    assert (function(1, 15)["margin"], function(3, 15)["margin"]) == pytest.approx((0.25, -0.5))


def test_any_text_is_a_formula_or_a_named_mistake():
    chance, words = random.Random(2), ["x", "y", "1e40", "0", "(", ")", ",", "^", "/", "<", "and", "not", "-", ".", "'"]
    words += ["exp(", "min(", "tan(", "__import__(", "[", "lambda", "if", "==", "\n", "\\", "reading"]
    accepted = 0
    for _ in range(1500):
        text = " ".join(chance.choices(words, [6, 6, *[1] * (len(words) - 2)], k=chance.randint(1, 5)))
        try:
            function = function_of(reading=text)
        except InputError as error:
            assert str(error).startswith("reading: ")
        else:
            accepted += isinstance(function(chance.choice([0.0, -1.0, NAN, 1e38]), 2.0)["reading"], float)
    assert accepted > 100
    for long in ("x" + "+x" * 1500, "+".join(f"sin({n}*x)" for n in range(40)), "exp(" * 90 + "x" + ")" * 90):
        with pytest.raises(InputError):
            function_of(reading=long)
