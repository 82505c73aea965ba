"""The rules that turn a measurement into a verdict. Every statement is judged by one of them."""

from typing import NamedTuple

AGREES, PLAUSIBLE, PARTLY, DISAGREES = VERDICTS = ("agrees", "plausible", "partly", "disagrees")

_ABOUT = 1.5
_RARE = 0.01


class Judgement(NamedTuple):
    verdict: str
    value: float
    rule: str


def within(value: float, stated: float, tolerance: float = 0) -> Judgement:
    rule = f"within {tolerance:g} of {stated:g}" if tolerance else f"equal to {stated:g}"
    return Judgement(AGREES if abs(value - stated) <= tolerance else DISAGREES, value, rule)


def about(value: float, stated: float) -> Judgement:
    close = stated / _ABOUT <= value <= stated * _ABOUT
    return Judgement(AGREES if close else DISAGREES, value, f"within a factor of {_ABOUT} of {stated:g}")


def usually(share: float) -> Judgement:
    """Judge a general claim by the share of runs that bear it out."""
    verdict = AGREES if share >= 0.9 else PARTLY if share >= 0.5 else DISAGREES
    return Judgement(verdict, share, "90% or more agrees; 50% partly")


def could_happen(share: float) -> Judgement:
    """Judge the ending of the report's single run by the share of runs that end the same way."""
    verdict = AGREES if share >= 0.5 else PLAUSIBLE if share >= _RARE else DISAGREES
    return Judgement(verdict, share, f"50% of runs agrees; {_RARE:.0%} is plausible")


def never(share: float) -> Judgement:
    verdict = AGREES if share == 0 else PARTLY if share < _RARE else DISAGREES
    return Judgement(verdict, share, f"no run agrees; under {_RARE:.0%} partly")
