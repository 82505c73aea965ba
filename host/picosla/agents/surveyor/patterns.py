"""The paper's own job: choose the few patterns from which a network learns what it would from all of them."""

import math
import secrets
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from threadpoolctl import threadpool_limits

from picosla.agents.surveyor.blackboard import MOST_PICKS, Team, Trace
from picosla.agents.surveyor.maps.field import squares
from picosla.agents.surveyor.maps.tally import Indices
from picosla.agents.surveyor.network import WideNetwork
from picosla.agents.surveyor.situation import Situation, posterior_factor, subsample_fit
from picosla.errors import InputError
from picosla.tables.table import Floats, check_count

TASKS = ("auto", "classification", "regression")
MOST_CLASSES = 256

_MOST_CANDIDATES = 1500
_MOST_GUESSED_CLASSES = 30
_OPENING = 0.1  # of the budget, drawn at random
_LEAST_FOR_ESTIMATOR = 10  # some, such as nearest neighbours, refuse fewer rows
_GROWTH = 0.3  # of the selection, in each round after that
_MARGIN = 0.55  # where 1 is the gap between a class's target and the others'.


@dataclass(frozen=True)
class _Targets:
    """Squared error for numbers. For classes, the squared shortfall of each margin over another class."""

    residuals: Floats
    targets: Floats
    classes: Indices | None

    def _shortfalls(self, residuals: Floats) -> Floats:
        outputs, own = self.targets - residuals, np.arange(len(residuals))
        shortfalls = np.maximum(_MARGIN - (outputs[own, self.classes][:, None] - outputs), 0)
        shortfalls[own, self.classes] = 0
        return shortfalls

    def losses(self, residuals: Floats) -> Floats:
        return squares(residuals if self.classes is None else self._shortfalls(residuals))

    def slopes(self, residuals: Floats) -> Floats:
        if self.classes is None:
            return residuals
        slopes = -self._shortfalls(residuals)
        slopes[np.arange(len(slopes)), self.classes] = -slopes.sum(axis=1)
        return slopes


def select_patterns(
    X: ArrayLike,
    y: ArrayLike,
    *,
    budget: int,
    method: str = "blackboard",
    seed: int | None = None,
    estimator: Any = None,
    task: str = "auto",
    trace: Trace | None = None,
    progress: Callable[[int], object] | None = None,
) -> Indices:
    """The indices of `budget` different rows, in the order chosen. Every class has one, if the budget allows.

    A scikit-learn `estimator` replaces the built-in network in the committee, in the errors, and as the controller's
    judge. `task` is classification or regression; by default the estimator says, or else `is_classification`.
    """
    seed = checked_seed(seed)
    team = Team(method, seed, trace)
    data = _Data(X, y, task, estimator, seed)
    check_count("the budget, which cannot exceed the rows,", budget, len(data.y))
    if budget == len(data.y):
        return np.arange(budget)
    rng = np.random.default_rng(seed)
    if method == "random":
        return rng.permutation(len(data.y))[:budget]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        least = 1 if estimator is None else _LEAST_FOR_ESTIMATOR
        chosen = data.opening(max(math.ceil(_OPENING * budget), least), rng)[:budget]
        while len(chosen) < budget:
            count = min(budget - len(chosen), max(4, int(_GROWTH * len(chosen))), MOST_PICKS)
            situation = data.situation(chosen, count, rng)
            judge = None if estimator is None else data.judge(chosen, situation.names)
            chosen = np.r_[chosen, team.choose(situation, len(chosen), judge)]
            if progress:
                progress(len(chosen))
    return chosen


def is_classification(y: ArrayLike) -> bool:
    """True for text, and for numbers that take few values, each many times."""
    y = np.asarray(y)
    if y.dtype.kind not in "iuf":
        return True
    values = len(np.unique(y))
    most = _MOST_GUESSED_CLASSES if (y == np.round(y)).all() else 2
    return y.ndim == 1 and values <= min(most, max(2, len(y) // 3))


def checked_seed(seed: int | None) -> int:
    if seed is None:
        return secrets.randbelow(1_000_000)
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < 1 << 64:
        raise InputError(f"the seed must be a whole number from 0, not {seed!r}")
    return int(seed)


class _Data:
    def __init__(self, X: ArrayLike, y: ArrayLike, task: str, estimator: Any, seed: int) -> None:
        if task not in TASKS:
            raise InputError(f"the task is {', '.join(TASKS)}, not {task!r}")
        self.y, self._estimator, self._seed = np.asarray(y), estimator, seed
        if self.y.ndim == 2 and self.y.shape[1] == 1:
            self.y = self.y[:, 0]
        if task == "auto":
            classify = is_classification(self.y) if estimator is None else is_classifier(estimator)
        else:
            classify = task == "classification"
        try:
            self._X = check_array(X, dtype=np.float64, input_name="X")
            if not self.y.ndim or len(self.y) != len(self._X):
                raise ValueError(f"X has {len(self._X):,} rows, and y has the shape {self.y.shape}")
            self._read_targets(classify)
        except (ValueError, TypeError) as cause:
            raise InputError(f"cannot select from this data: {str(cause).splitlines()[0]}") from None
        self._classify = classify
        with threadpool_limits(1):
            self._network = WideNetwork(self._X, np.random.default_rng(seed))

    def _read_targets(self, classify: bool) -> None:
        if classify:
            if self.y.ndim != 1 or (self.y != self.y).any():
                raise ValueError("y must hold one class for each row, and none may be missing")
            self._labels, self._classes = np.unique(self.y, return_inverse=True)
            if len(self._labels) > MOST_CLASSES:
                raise ValueError(f"y has {len(self._labels):,} classes, and the limit is {MOST_CLASSES}")
            return
        values = check_array(self.y.reshape(len(self.y), -1), dtype=np.float64, input_name="y")
        self._centre, self._spread = values.mean(axis=0), np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
        self._values = (values - self._centre) / self._spread
        self._classes = (self._values[:, 0] > np.median(self._values[:, 0])).astype(np.int64)

    def _targets(self, rows: Indices) -> Floats:
        return np.eye(len(self._labels))[self._classes[rows]] if self._classify else self._values[rows]

    def opening(self, count: int, rng: Generator) -> Indices:
        """Random rows, the first of them one from each class."""
        order = rng.permutation(len(self.y))
        firsts = np.unique(self._classes[order], return_index=True)[1]
        return np.r_[order[firsts], np.delete(order, firsts)[: max(count - len(firsts), 0)]]

    def situation(self, chosen: Indices, count: int, rng: Generator) -> Situation:
        names = np.sort(rng.permutation(np.setdiff1d(np.arange(len(self.y)), chosen))[:_MOST_CANDIDATES])
        known, features, taught = self._network.features(chosen), self._network.features(names), self._targets(chosen)
        precision = 1 / (self._network.ridge + self._network.unexplained(chosen, known))
        factor, root = posterior_factor(known, precision, features)
        weights = root @ (root.T @ (known.T @ (precision[:, None] * taught)))
        if self._estimator is None:
            fitted, outputs = known @ weights, features @ weights
        else:
            fitted, outputs = np.split(self._outputs(chosen, np.r_[chosen, names]), [len(chosen)])
        training, validation = self._validation(chosen, fitted), self._validation(names, outputs)

        def member(rng: Generator) -> Floats:
            part = rng.permutation(len(chosen))[: math.ceil(0.7 * len(chosen))]
            if self._estimator is not None:
                return self._outputs(np.union1d(chosen[part], self._one_of_each(chosen)), names)
            outputs = subsample_fit(known[part], precision[part], taught[part], features)
            return (
                np.exp(8 * outputs - np.logaddexp.reduce(8 * outputs, axis=1)[:, None]) if self._classify else outputs
            )

        own, factor = self._network.unexplained(names, features).astype(np.float32), factor.astype(np.float32)
        return Situation(
            names=names,
            count=count,
            points=self._network.inputs[names],
            classes=self._classes[names],
            errors=validation.losses(validation.residuals),
            training_error=float(training.losses(training.residuals).mean()),
            covariance=np.asarray(factor @ factor.T + np.diag(own), np.float32),
            noise=np.full(len(names), self._network.ridge),
            member=member,
            validation=validation,
        )

    def judge(self, chosen: Indices, names: Indices) -> Callable[[Indices], float]:
        def error_after(picks: Indices) -> float:
            validation = self._validation(names, self._outputs(np.r_[chosen, names[picks]], names))
            return float(validation.losses(validation.residuals).mean())

        return error_after

    def _one_of_each(self, rows: Indices) -> Indices:
        return rows[np.unique(self._classes[rows], return_index=True)[1]]

    def _validation(self, rows: Indices, outputs: Floats) -> _Targets:
        targets = self._targets(rows)
        return _Targets(targets - outputs, targets, self._classes[rows] if self._classify else None)

    def _outputs(self, taught: Indices, rows: Indices) -> Floats:
        """Of the user's estimator, on the scale of the targets."""
        model = clone(self._estimator)
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, self._seed % (1 << 32))).fit(self._X[taught], self.y[taught])
        if not self._classify:
            return (model.predict(self._X[rows]).reshape(len(rows), -1) - self._centre) / self._spread
        if hasattr(model, "predict_proba"):
            return model.predict_proba(self._X[rows])
        return (model.predict(self._X[rows])[:, None] == self._labels).astype(float)
