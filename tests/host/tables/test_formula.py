import contextlib
import math
import random

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.tables.formula import evaluate

X = {"x": np.array([1.0, 2.0])}


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        ("1 + 2*X^2", [3, 9]),
        ("−x^2 + 2^-1", [-0.5, -3.5]),
        ("where(x < 2, pi, max(x, 0, 5))", [math.pi, 5]),
        ("(x > 0) + (x > 1)", [1, 2]),
        ("3", [3, 3]),
        ("9**9**9**9", [math.inf, math.inf]),
        ("9" * 400, [math.inf, math.inf]),
    ],
)
def test_values(formula, values):
    assert evaluate(formula, X).tolist() == values


@pytest.mark.parametrize(
    "formula",
    [
        *("x.size", "x[0]", "'a' * 9", "open(1)", "sin(x, x)", "sin(x, out=x)", "y", "sin", "8x", "1j", ""),
        *("1 << 99", "0 < x < 1", "x if x else 1", "x = 1", "0,5*x"),
        *("(" * 500 + "x" + ")" * 500, "-" * 3000 + "x", "x+" * 1500 + "x", "x" * 5000),
    ],
    ids=lambda formula: formula[:16],
)
def test_all_but_arithmetic_is_refused(formula):
    with pytest.raises(InputError):
        evaluate(formula, X)


def test_noise_gives_values_or_an_input_error():
    rng = random.Random(0)
    words = [*"xx20.-+*/^%<(),", "sin(", "clip(", "where(", "round(", "1e308"]
    for _ in range(3000):
        with contextlib.suppress(InputError):
            assert evaluate("".join(rng.choices(words, k=rng.randint(1, 7))), X).shape == (2,)
