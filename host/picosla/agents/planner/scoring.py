"""How good a theory is: the likelihood of the data under its best probabilities, and the length of its description."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from picosla.agents.planner.attributes import Attribute, Bools, Context, Floats, Ints, Language
from picosla.errors import InputError

_MOST_ITERATIONS = 40
_CLOSE_ENOUGH = 0.01  # nats


class Fit(NamedTuple):
    weights: Floats  # for each rule and outcome
    chances: Floats  # for each cell and outcome
    evidence: float  # the log probability of the data, with the weights integrated out by Laplace's method
    worth: Floats  # roughly what each rule adds to that
    iterations: int


class Score(NamedTuple):
    """On rows that were not learned from. The baseline always predicts the overall frequencies."""

    rows: int
    log_loss: float  # in nats per row
    baseline_log_loss: float
    accuracy: float
    baseline_accuracy: float

    @classmethod
    def of(cls, chances: Floats, baseline: Floats, *, outcomes: Ints) -> "Score":
        both, rows = (chances, baseline), np.arange(len(outcomes))
        losses = [abs(float(np.log(np.maximum(each[rows, outcomes], 1e-6)).mean())) for each in both]
        return cls(len(outcomes), *losses, *(float(np.mean(each.argmax(axis=1) == outcomes)) for each in both))

    def __str__(self) -> str:
        return (
            f"log-loss {self.log_loss:.3f} and accuracy {self.accuracy:.1%}; "
            f"with no rules, {self.baseline_log_loss:.3f} and {self.baseline_accuracy:.1%}"
        )


def fit_weights(design: Floats, counts: Floats, start: Floats, spread: float) -> Fit:
    """The most probable weights, given a normal prior of this spread.

    A cell is the cases that fit the same rules: `design` marks those rules, and `counts` has the outcomes.
    Conjugate gradients, preconditioned by each outcome's own curvature; for two outcomes that is Newton's method.
    """
    # With cells along the contiguous axis, numpy sums over the few outcomes many times as fast.
    design, counts = np.asfortranarray(design), np.asfortranarray(counts)
    totals, precision, outcomes = counts.sum(axis=1, keepdims=True), spread**-2, counts.shape[1]
    ridge = precision * np.eye(design.shape[1])

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        scores = (weights.T @ design.T).T
        scores -= scores.max(axis=1, keepdims=True)
        chances = np.exp(scores)
        sums = chances.sum(axis=1, keepdims=True)
        value = np.vdot(counts.T, scores.T) - np.vdot(totals, np.log(sums)) - precision / 2 * np.vdot(weights, weights)
        return float(value), chances / sums

    def curvature(chances: Floats) -> Floats:
        variances = (2 * totals * chances * (1 - chances)).T[: 1 if outcomes == 2 else None]
        return np.array([(design.T * variance) @ design for variance in variances]) + ridge

    weights, direction, last_gradient, last_gain = start, np.zeros_like(start), np.zeros_like(start), math.inf
    value, chances = evaluate(weights)
    for iteration in range(_MOST_ITERATIONS):
        if outcomes == 2 or iteration % 3 == 0:
            inverse = np.linalg.inv(curvature(chances))
        gradient = design.T @ (counts - totals * chances) - precision * weights
        step = (inverse @ gradient.T[:, :, None])[:, :, 0].T
        step -= step.mean(axis=1, keepdims=True)
        gain = float(np.vdot(gradient, step))
        if gain < _CLOSE_ENOUGH:
            break
        kept = 0 if outcomes == 2 else max(0.0, (gain - float(np.vdot(last_gradient, step))) / last_gain)
        direction, last_gradient, last_gain = step + kept * direction, gradient, gain
        if np.vdot(gradient, direction) <= 0:
            direction = step
        change = (direction.T @ design.T).T
        change -= (chances * change).sum(axis=1, keepdims=True)
        bend = np.vdot((totals * chances).T, change.T**2) + precision * np.vdot(direction, direction)
        length = min(np.vdot(gradient, direction) / bend, 6 / np.abs(direction).max())
        while (tried := evaluate(weights + length * direction))[0] < value and length > 1e-9:
            length /= 3
        weights, (value, chances) = weights + length * direction, tried

    share = (outcomes - 1) / outcomes
    copies = outcomes // len(inverse)
    occam = -share * copies * np.linalg.slogdet(inverse * precision)[1].sum() / 2
    variances = np.diagonal(inverse, axis1=1, axis2=2).T
    worth = (weights**2 / variances).sum(axis=1) / 2 + share * copies * np.log(variances * precision).sum(axis=1) / 2
    return Fit(weights, np.ascontiguousarray(chances), value - occam, worth, iteration + 1)


def naming_length(attribute: Attribute, allowed: Bools) -> float:
    """The nats that say which values a condition allows: one by one, all but some, or by the ends of their runs."""
    values = max(len(attribute.values), 2)
    named = max(int(np.count_nonzero(allowed != allowed[-1])), 1)
    length = _log_choices(values, named) + (named - 1 + allowed[-1]) * math.log(3)
    if attribute.kind == "names":
        return length
    ends = max(int(np.count_nonzero(allowed[1:-1] != allowed[:-2])), 1)
    return min(length, _log_choices(values - 1, ends) + (ends + allowed[-1]) * math.log(3))


def _log_choices(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)


def _per_condition(language: Language) -> float:
    return math.log(2 + sum(len(attribute.values) for attribute in language.attributes))


@lru_cache(maxsize=4096)
def _condition_length(language: Language, condition: Context) -> float:
    ((feature, allowed),) = language.conditions(condition)
    return naming_length(language.attributes[feature], allowed)


def _by_terms(language: Language, context: Context) -> float:
    names = [_condition_length(language, context & field) for field in language.fields if context & field]
    return sum(names) + _log_choices(len(language.attributes), len(names)) + (1 + len(names)) * math.log(2)


# The nats that describe one rule, at four levels of detail.
ENCODINGS: dict[str, Callable[[Language, Context], float]] = {
    "uniform": lambda language, context: 0.0,
    "rules": lambda language, context: sum(math.log(2 * each.slots) for each in language.attributes),
    "features": lambda language, context: (1 + len(language.features(context))) * _per_condition(language),
    "terms": _by_terms,
}


def check_encoding(encoding: str) -> None:
    if not isinstance(encoding, str) or encoding not in ENCODINGS:
        raise InputError(f"there is no encoding {encoding!r}; there are {', '.join(ENCODINGS)}")
