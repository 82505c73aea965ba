"""Choosing the few rows (the paper's patterns) from which a network learns about as well as from all of them."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from picosla.agents.surveyor.algebra import Indices
from picosla.agents.surveyor.blackboard import Team, Trace
from picosla.agents.surveyor.choices import AIMS, TASKS, check_choice
from picosla.agents.surveyor.dataset import Dataset, checked_classes, is_classification
from picosla.agents.surveyor.labelling import rows_to_label
from picosla.errors import InputError
from picosla.readers import units

_OPENING = 0.1  # of the budget, drawn at random
_LEAST_FOR_ESTIMATOR = 10  # some, such as nearest neighbours, refuse fewer rows
_GROWTH = 0.3  # of the selection, in each round after that
_MOST_PICKS = 256  # in one round


def select_patterns(
    X: ArrayLike,
    y: ArrayLike,
    *,
    budget: int,
    aim: str = "accuracy",
    method: str = "blackboard",
    seed: int | None = None,
    estimator: Any = None,
    task: str = "auto",
    trace: Trace | None = None,
    progress: Callable[[int], object] | None = None,
) -> Indices:
    """The indices of `budget` different rows, in the order chosen. Except by `random`, every class has one
    if the budget allows.

    A scikit-learn `estimator` replaces the built-in network in the committee, in the errors, and as the controller's
    judge. `task` is classification or regression; by default the estimator says, or else `is_classification`.

    The aim "balanced" serves balanced accuracy: each class gets an equal share of rows, which cover it evenly.
    """
    seed = units.seed("the seed", seed)
    team = Team(method, seed, trace)
    check_choice("task", task, TASKS)
    check_choice("aim", aim, AIMS)
    y = np.asarray(y)
    y = y[:, 0] if y.shape[1:] == (1,) else y
    classify = task == "classification" or (task == "auto" and _takes_classes(estimator, y))
    data, rng = Dataset(X, y, classify=classify, estimator=estimator, seed=seed), np.random.default_rng(seed)
    budget = units.whole(f"with {len(data):,} rows, the budget", budget, 1, len(data))
    if budget == len(data):
        return np.arange(budget)
    if aim == "balanced":
        if not classify:
            raise InputError("--aim balanced is for classes, and this is a regression")
        return _balanced(np.asarray(X), checked_classes(y)[1], budget, method=method, seed=seed, trace=trace)
    if method == "random":
        return rng.permutation(len(data))[:budget]
    least = 1 if estimator is None else _LEAST_FOR_ESTIMATOR
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")  # a few rows seldom satisfy an estimator
        rows = data.credible(budget, rng)
        chosen = data.opening(rows, max(math.ceil(_OPENING * budget), least), rng)[:budget]
        while len(chosen) < budget:
            count = min(budget - len(chosen), max(4, int(_GROWTH * len(chosen))), _MOST_PICKS)
            situation = data.situation(chosen, rows[~np.isin(rows, chosen)], count, rng)
            judge = None if estimator is None else data.judge(chosen, situation.names)
            chosen = np.r_[chosen, team.choose(situation, len(chosen), judge)]
            if progress:
                progress(len(chosen))
    return chosen


def _balanced(X: Any, classes: Indices, budget: int, **options: Any) -> Indices:
    """The rows that a small class cannot supply are shared among the others."""
    sizes, chosen = np.bincount(classes), list[int]()
    for done, kind in enumerate(np.argsort(sizes, kind="stable")):
        rows = np.flatnonzero(classes == kind)
        if share := min(len(rows), (budget - len(chosen)) // (len(sizes) - done)):
            chosen += rows[rows_to_label(X[rows], np.full(len(rows), np.nan), budget=share, **options)].tolist()
    return np.array(chosen)


def _takes_classes(estimator: Any, y: ArrayLike) -> bool:
    if estimator is None:
        return is_classification(y)
    from sklearn.base import is_classifier  # slow to import, and needed only here

    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(f"the estimator must be one of scikit-learn's kind, such as SVC(), not {estimator!r}")
    return bool(is_classifier(estimator))
