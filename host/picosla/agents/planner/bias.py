"""Probabilistic bias evaluation: which features to learn a goal from.

A *bias* is a set of features. More features can predict better in the end, but take longer to learn. So a bias is
scored by its accuracy along its learning curve, with the future discounted.
"""

import math
from collections.abc import Callable, Collection, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from picosla.agents.planner.attributes import Floats, Ints, group_rows

LearningCurve = Callable[[Floats, int], Floats]

_TRUST_IN_GIVEN = 200  # the examples that a user's uniformity counts for
_MOST_FEATURES_FOR_PAIRS = 12
_BEYOND_CHANCE = 3  # standard deviations
_QUANTILES = (np.arange(32) + 0.5) / 32


class Bias(NamedTuple):
    features: tuple[str, ...]
    uniformity: float  # the chance that two cases which agree on the features have the same outcome
    value: float  # the expected discounted accuracy


class _Partition(NamedTuple):
    bias: Bias
    cells: Ints  # of each case; those in a cell agree on the bias's features
    agreements: Floats  # the share of the other cases in each one's cell that have its outcome


def hyperbolic(examples: Floats, cells: int) -> Floats:
    """The default learning curve: the share of its final gain in accuracy that a bias of so many cells has reached.

    A table would need an example for each cell to get half way. Rules span cells, so they need far fewer.
    """
    return examples / (examples + math.sqrt(cells))


def accuracy(uniformity: float, outcomes: int) -> float:
    """The accuracy p of the best guess, if the other outcomes are equally likely: U = p² + (1 − p)²/(n − 1)."""
    return (1 + math.sqrt(max(0.0, (outcomes - 1) * (outcomes * uniformity - 1)))) / outcomes


def discounted_accuracy(
    first: float, final: float, *, cells: int, examples: float, discount: float, curve: LearningCurve = hyperbolic
) -> float:
    """The mean accuracy from now on, with step t weighted by discount^t."""
    future = np.log1p(-_QUANTILES) / math.log(discount)
    return first + (final - first) * float(np.mean(curve(examples + future, cells)))


def choose_bias(
    columns: Mapping[str, Ints],
    outcomes: Ints,
    counts: Ints,
    *,
    required: Collection[str] = (),
    given: Mapping[frozenset[str], float] | None = None,
    discount: float,
    curve: LearningCurve = hyperbolic,
    strict: bool = False,
) -> Bias:
    """The best of the biases that the user gave uniformities for, and of those that the data suggest step by step.

    If `strict`, each of those steps must also raise the uniformity by more than chance could.
    """
    examples, kinds = int(counts.sum()), max(2, len(np.unique(outcomes)))
    beliefs = {names.union(required): uniformity for names, uniformity in (given or {}).items()}

    def refine(coarse: _Partition, names: Collection[str]) -> _Partition:
        _, cells = group_rows([coarse.cells, *(columns[name] for name in names)], len(counts))
        _, alike = group_rows([cells, outcomes], len(counts))
        others, agreeing = (np.bincount(groups, counts)[groups] - 1 for groups in (cells, alike))
        agreements = np.divide(agreeing, others, out=coarse.agreements.copy(), where=others > 0)
        size = int(cells.max()) + 1
        uniformity = float(counts @ agreements) / examples
        # What chance alone might have added to the uniformity.
        doubt = 2 * (1 - uniformity) * math.sqrt(2 * (size - 1) / (kinds - 1)) / examples
        features = tuple(name for name in columns if name in names or name in coarse.bias.features)
        if (belief := beliefs.get(frozenset(features))) is not None:
            trust = _TRUST_IN_GIVEN / (_TRUST_IN_GIVEN + examples)
            uniformity, doubt = trust * belief + (1 - trust) * uniformity, (1 - trust) * doubt
        final = accuracy(uniformity - doubt, kinds)
        value = discounted_accuracy(blind, final, cells=size, examples=examples, discount=discount, curve=curve)
        return _Partition(Bias(features, uniformity, value), cells, agreements)

    shares = np.bincount(outcomes, counts) / examples
    blind = accuracy(float(shares @ shares), kinds)
    nothing = refine(_Partition(Bias((), 0, 0), np.zeros(len(counts), np.intp), np.ones(len(counts))), ())
    starts = [refine(nothing, names) for names in (required, *beliefs)]
    best = max(starts, key=lambda each: each.bias.value)
    while True:
        unused = [name for name in columns if name not in best.bias.features]
        for size in (1, 2) if len(unused) <= _MOST_FEATURES_FOR_PAIRS else (1,):
            finer = (refine(best, names) for names in combinations(unused, size))
            finer = (each for each in finer if not strict or _is_beyond_chance(best, each, outcomes, counts))
            better = max(finer, key=lambda each: each.bias.value, default=best)
            if better.bias.value > best.bias.value + 1e-12 and better.bias.uniformity > best.bias.uniformity + 1e-12:
                best = better
                break
        else:
            return best.bias


def _is_beyond_chance(coarse: _Partition, fine: _Partition, outcomes: Ints, counts: Ints) -> bool:
    """A significance test. If a cell of n cases with outcome shares p is cut at random into cells of m, the gain in
    agreements has the variance 2 (Σp² − 2Σp³ + (Σp²)²) (1/(m − 1) − 1/(n − 1)) for each case that is not left alone.
    """

    def totals(groups: Ints, values: Floats | float = 1.0) -> Floats:
        return np.bincount(groups, counts * values).astype(np.float64)[groups]

    n, m = totals(coarse.cells), totals(fine.cells)
    shares = totals(group_rows([coarse.cells, outcomes], len(counts))[1]) / n
    squares, cubes = totals(coarse.cells, shares) / n, totals(coarse.cells, shares**2) / n
    thinning = (m > 1) * (1 / np.maximum(m - 1, 1) - 1 / np.maximum(n - 1, 1))
    variance = 2 * float(counts @ ((squares - 2 * cubes + squares**2) * thinning))
    return float(counts @ (fine.agreements - coarse.agreements)) > _BEYOND_CHANCE * math.sqrt(max(variance, 0))
