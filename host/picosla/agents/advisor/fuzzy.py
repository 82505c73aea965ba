"""Simpson's fuzzy min-max classifier, as a scikit-learn estimator."""

from contextlib import suppress
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from picosla.agents.advisor.cells import SHAPES, Cells
from picosla.errors import InputError
from picosla.tables.table import Floats

_BATCH = 1024  # points, so that memory does not grow with points × cells


class FuzzyMinMax(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Covers each class with cells no larger than `theta`, in one pass. Membership falls outside them by `gamma`.

    `shape` is "box", "sphere" or "ellipsoid". Classes may overlap in two ways: `y` may have a column of flags for each
    class, and then `predict` has too; or `overlap=True` never contracts a cell. `bounds` is the (low, high) that maps
    to the unit cube. By default data within that cube is left alone, and other data is scaled by the first batch.
    """

    cells_: Cells
    classes_: NDArray[Any]
    multilabel_: bool

    def __init__(
        self, theta: float = 0.1, gamma: float = 1.0, *, shape: str = "box", overlap: bool = False, bounds: Any = None
    ) -> None:
        self.theta = theta
        self.gamma = gamma
        self.shape = shape
        self.overlap = overlap
        self.bounds = bounds

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.__dict__.pop("cells_", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Go on learning. A class may first appear in any batch, so `classes` is optional."""
        first = not hasattr(self, "cells_")
        points, targets = validate_data(self, X, y, reset=first, multi_output=True, dtype=np.float64)
        check_classification_targets(targets)
        multilabel = type_of_target(targets) == "multilabel-indicator"
        if multilabel:
            flags = (targets.toarray() if hasattr(targets, "toarray") else targets).astype(bool)
            names = np.arange(flags.shape[1])
        else:
            targets = column_or_1d(targets, warn=True)
            names = unique_labels(targets, *(each for each in [classes] if each is not None))
        if first:
            self._start(points, names, multilabel)
        if multilabel != self.multilabel_ or (multilabel and len(names) != len(self.classes_)):
            raise InputError("y must have the same columns in every batch")
        if not multilabel:
            names = unique_labels(self.classes_, names)
            self.cells_.renumber(np.searchsorted(names, self.classes_), len(names))
            self.classes_, flags = names, targets[:, None] == names
        self.cells_.learn((points - self.origin_) / self.span_, flags)
        return self

    def memberships(self, X: ArrayLike) -> Floats:
        """(samples, classes), each from 0 to 1. They need not add up to 1."""
        return np.vstack([self.cells_.memberships(batch) for batch in self._batches(X)])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        batches = self._batches(X)
        if self.multilabel_:
            return np.vstack([self.cells_.classify(batch) for batch in batches]).astype(int)
        cells = np.concatenate([self.cells_.nearest(batch) for batch in batches])
        return self.classes_[self.cells_.labels.argmax(axis=1)[cells]]

    def _start(self, points: Floats, names: NDArray[Any], multilabel: bool) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"shape is one of {', '.join(SHAPES)}, not {self.shape!r}")
        numeric = isinstance(self.theta, Real) and isinstance(self.gamma, Real)
        if not (numeric and self.theta >= 0 and 0 < self.gamma < np.inf):
            raise InputError(f"theta must be 0 or more and gamma positive, not {self.theta!r} and {self.gamma!r}")
        low, high = self._bounds(points)
        self.origin_, self.span_ = low, np.where(high > low, high - low, 1)
        self.classes_, self.multilabel_ = names, multilabel
        self.cells_ = Cells(
            points.shape[1], len(names), theta=self.theta, gamma=self.gamma, shape=self.shape, overlap=self.overlap
        )

    def _bounds(self, points: Floats) -> tuple[Floats, Floats]:
        inside = points.min() >= -1e-9 and points.max() <= 1 + 1e-9
        found = (0, 1) if inside else (points.min(axis=0), points.max(axis=0))
        ends = found if self.bounds is None else self.bounds
        with suppress(TypeError, ValueError), np.errstate(all="ignore"):
            low, high = (np.broadcast_to(np.asarray(end, float), points.shape[1]) for end in ends)
            if np.all(np.isfinite(high - low) & (low <= high)):
                return low, high
        raise InputError(f"bounds must be a finite range (low, high), for all features or for each, not {ends!r:.200}")

    def _batches(self, X: ArrayLike) -> list[Floats]:
        check_is_fitted(self, "cells_")
        points = (validate_data(self, X, reset=False, dtype=np.float64) - self.origin_) / self.span_
        return [points[at : at + _BATCH] for at in range(0, len(points), _BATCH)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
