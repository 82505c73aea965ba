"""Epistemic utility: how reasonable it is to accept an answer."""

import math

from picosla.errors import InputError


def reasonableness(p: float, n: float) -> float:
    """p·f(n) − (1 − p)·f(n), with f(n) = 2/(1 + e⁻ⁿ) − 1, for confidence p from n exemplars of the problem's type."""
    if not (0 <= p <= 1 and n >= 0):
        raise InputError(f"a confidence is from 0 to 1 and a count from 0, not {p!r} and {n!r}")
    return (2 * p - 1) * math.tanh(n / 2)  # which is f(n)
