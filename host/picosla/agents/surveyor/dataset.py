"""A data set to select rows from, and the model that learns them: the built-in network, or the user's estimator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import softmax

from picosla.agents.surveyor.algebra import Indices, gram_of, posterior_root, regress, squares
from picosla.agents.surveyor.network import WideNetwork
from picosla.agents.surveyor.situation import Situation
from picosla.errors import InputError
from picosla.tables.table import Floats

MOST_CLASSES = 256

_MOST_GUESSED_CLASSES = 30
_MOST_CANDIDATES = 1500
_MOST_JUDGED = 20_000  # rows, drawn at random; the agents would never see many more
_MARGIN = 0.55  # by which a row's own class should lead; its target is 1, and that of the others 0
_MISLABELLED = 0.25  # a row whose class trails another by more than this is taken to be mislabelled
_MOST_MISLABELLED = 0.5  # of a class, so that a rare or hard one is not lost
_SUBSAMPLE = 0.7  # of the chosen rows, for a member of the committee
_LARGEST = 1e150  # so that a square is finite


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


class Dataset:
    """Where an agent needs classes, a regression has two: the rows below and above its target's median."""

    def __init__(self, X: ArrayLike, y: Any, *, classify: bool, estimator: Any, seed: int) -> None:
        self._X, self._y = checked_numbers(X, "X"), y
        self._classify, self._estimator, self._seed = classify, estimator, seed
        if self._X.ndim != 2 or not self._X.size or not y.ndim or len(y) != len(self._X):
            raise InputError(
                f"X needs a row of inputs for each target; X has the shape {self._X.shape}, and y {y.shape}"
            )
        if classify:
            self._labels, self._classes = checked_classes(y)
        else:
            values = checked_numbers(y.reshape(len(y), -1), "a regression's target")
            self._centre, self._spread = values.mean(axis=0), np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
            self._values = (values - self._centre) / self._spread
            self._classes = (self._values[:, 0] > np.median(self._values[:, 0])).astype(np.int64)

    def __len__(self) -> int:
        return len(self._y)

    def credible(self, least: int, rng: Generator) -> Indices:
        """At least `least` rows, without those that seem mislabelled. Their large errors would attract the agents."""
        if not self._classify or self._estimator is not None:
            return np.arange(len(self))
        rows = np.arange(len(self))
        if len(rows) > (most := max(_MOST_JUDGED, 4 * least)):
            rows = np.sort(self.opening(rows, most, rng))
        classes = self._classes[rows]
        trails = self._network.contradictions(rows, classes, rng)
        usual = [
            np.quantile(trails[classes == each], 1 - _MOST_MISLABELLED, method="higher")
            for each in range(len(self._labels))
        ]
        excess = trails - np.maximum(usual, _MISLABELLED)[classes]
        return np.sort(rows[np.argsort(excess, kind="stable")[: max(least, np.count_nonzero(excess <= 0))]])

    def opening(self, rows: Indices, count: int, rng: Generator) -> Indices:
        """A random choice of these rows that starts with one from each class."""
        order = rng.permutation(rows)
        firsts = self._one_of_each(order)
        return np.r_[firsts, order[~np.isin(order, firsts)][: max(count - len(firsts), 0)]]

    def situation(self, chosen: Indices, others: Indices, count: int, rng: Generator) -> Situation:
        names = np.sort(rng.permutation(others)[:_MOST_CANDIDATES])
        network, taught = self._network, self._targets(chosen)
        known, features = network.features(chosen), network.features(names)
        precision = 1 / (network.ridge + network.unexplained(chosen, known))
        root = posterior_root(gram_of(known, precision))
        if self._estimator is None:
            weights = root @ (root.T @ (known.T @ (precision[:, None] * taught)))
            fitted, outputs = known @ weights, features @ weights
        else:
            fitted, outputs = np.split(self._estimated(chosen, np.r_[chosen, names]), [len(chosen)])
        training, validation = self._validation(chosen, fitted), self._validation(names, outputs)

        def member(rng: Generator) -> Floats:
            part = rng.permutation(len(chosen))[: math.ceil(_SUBSAMPLE * len(chosen))]
            if self._estimator is not None:
                return self._estimated(np.union1d(chosen[part], self._one_of_each(chosen)), names)
            outputs = features @ regress(known[part], precision[part], taught[part])
            return softmax(8 * outputs, axis=1) if self._classify else outputs

        factor = np.matmul(features, root, dtype=np.float32)
        covariance = factor @ factor.T
        covariance[np.diag_indices(len(names))] += network.unexplained(names, features)
        return Situation(
            names=names,
            count=count,
            points=network.inputs[names],
            classes=self._classes[names],
            errors=validation.losses(validation.residuals),
            training_error=float(training.losses(training.residuals).mean()),
            covariance=covariance,
            noise=np.full(len(names), network.ridge),
            member=member,
            validation=validation,
        )

    def judge(self, chosen: Indices, names: Indices) -> Callable[[Indices], float]:
        """The error of the user's estimator on `names`, once it has learned some of them too."""

        def error_after(picks: Indices) -> float:
            validation = self._validation(names, self._estimated(np.r_[chosen, names[picks]], names))
            return float(validation.losses(validation.residuals).mean())

        return error_after

    @cached_property
    def _network(self) -> WideNetwork:
        return WideNetwork(self._X, np.random.default_rng(self._seed))

    def _one_of_each(self, rows: Indices) -> Indices:
        return rows[np.unique(self._classes[rows], return_index=True)[1]]

    def _targets(self, rows: Indices) -> Floats:
        return np.eye(len(self._labels))[self._classes[rows]] if self._classify else self._values[rows]

    def _validation(self, rows: Indices, outputs: Floats) -> _Targets:
        targets = self._targets(rows)
        return _Targets(targets - outputs, targets, self._classes[rows] if self._classify else None)

    def _estimated(self, taught: Indices, rows: Indices) -> Floats:
        """The predictions for `rows` of the user's estimator, fitted to `taught`, on the scale of the targets."""
        from sklearn.base import clone  # slow to import, and needed only here

        model = clone(self._estimator)
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, self._seed % (1 << 32))).fit(self._X[taught], self._y[taught])
        if not self._classify:
            return (model.predict(self._X[rows]).reshape(len(rows), -1) - self._centre) / self._spread
        if hasattr(model, "predict_proba"):
            return model.predict_proba(self._X[rows])
        return (model.predict(self._X[rows])[:, None] == self._labels).astype(float)


def is_classification(y: ArrayLike) -> bool:
    """True for text, and for numbers that take few values, each many times."""
    y = np.asarray(y)
    if y.dtype.kind not in "iuf":
        return True
    values = len(np.unique(y))
    most = _MOST_GUESSED_CLASSES if (y == np.round(y)).all() else 2
    return y.ndim == 1 and values <= min(most, max(2, len(y) // 3))


def checked_numbers(values: ArrayLike, what: str) -> Floats:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as cause:
        raise InputError(f"{what} must be a dense array of numbers: {cause}") from None
    for value in numbers[~(np.abs(numbers) < _LARGEST)]:
        raise InputError(f"{what} holds {value:g}; numbers must be present, and under {_LARGEST:g} in size")
    return numbers


def checked_classes(y: Any) -> tuple[Any, Indices]:
    """The labels, and each row's place among them."""
    try:
        if y.ndim != 1 or (y != y).any():
            raise TypeError
        labels, classes = np.unique(y, return_inverse=True)
    except TypeError:
        raise InputError("y must hold one class for each row, all of one type, and none may be missing") from None
    if len(labels) > MOST_CLASSES:
        raise InputError(f"the target has {len(labels):,} classes, and the limit is {MOST_CLASSES}")
    return labels, classes
