"""`TheoryLearner`: the rule learner as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from picosla.agents.planner.attributes import Floats
from picosla.agents.planner.induction import Induction, Settings
from picosla.agents.planner.theory import Rule, Theory
from picosla.errors import InputError


class TheoryLearner(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns a uniquely predictive theory of the class. See docs/planner.md.

    X is an array, a frame, or a dict of columns. They may hold text, whole numbers, or measurements, which are cut
    into bands. `rules_` are the rules of the best theory, its default rule included, and they alone make each
    prediction. `theories_` are the best `keep`.

    `encoding` is the prior: "uniform", "rules", "features" or "terms". `memory` bounds the different rows kept,
    and `effort` the work of one `fit`, very roughly in ms; one `partial_fit` may use a twentieth of it.
    """

    classes_: NDArray[Any]
    theories_: list[Theory]
    _induction: Induction

    def __init__(
        self,
        *,
        encoding: str = Settings.encoding,
        keep: int = Settings.keep,
        max_rules: int = Settings.max_rules,
        memory: int = Settings.memory,
        effort: int = Settings.effort,
        random_state: int | None = Settings.random_state,
    ) -> None:
        self.encoding, self.keep, self.max_rules = encoding, keep, max_rules
        self.memory, self.effort, self.random_state = memory, effort, random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._take(X, y, None, first=True)
        self._induction.fit()
        self._induction.recount(X.T, y)
        return self._publish()

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """The theories are revised whenever the rows have grown by a twentieth. New values and classes may appear."""
        self._take(X, y, classes, first=not hasattr(self, "classes_"))
        self._induction.revise_if_due()
        return self._publish()

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, _tabular(X, self._induction.names), reset=False, dtype=None, ensure_all_finite=False)
        return self.theory_.chances(self._induction.slots(X.T))

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def rules_(self) -> list[Rule]:
        check_is_fitted(self)
        return self.theory_.rules

    @property
    def feature_importances_(self) -> Floats:
        """Permutation importance: the rise in log-loss, in bits per row, when each column is shuffled."""
        check_is_fitted(self)
        return self._induction.importances()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _take(self, X: Any, y: Any, classes: Any, *, first: bool) -> tuple[Any, Any]:
        settings = Settings(*(getattr(self, name) for name in Settings.__dataclass_fields__))
        outcome, keys = getattr(y, "name", None), list(X) if _is_columns(X) else None
        X = _tabular(X, keys if first else self._induction.names)
        X, y = validate_data(self, X, y, reset=first, dtype=None, ensure_all_finite=False)
        check_classification_targets(y)
        labels = np.unique(y if classes is None else np.append(y, classes))
        if first:
            names = keys or list(getattr(self, "feature_names_in_", (f"x{at}" for at in range(X.shape[1]))))
            self._induction = Induction(names, outcome if isinstance(outcome, str) else "y", settings)
        self._induction.settings = settings
        self._induction.take(X.T, y, labels if first else np.union1d(self.classes_, labels))
        return X, y

    def _publish(self) -> Self:
        self.classes_, self.theories_ = self._induction.classes, self._induction.theories
        self.theory_ = self.theories_[0]
        return self


def _is_columns(X: Any) -> bool:
    return isinstance(X, Mapping) and all(isinstance(name, str) for name in X)


def _tabular(X: Any, names: Sequence[str] | None) -> Any:
    """Keep numbers beside text from becoming text, and a frame's own kinds of column from being cast."""
    if names and _is_columns(X):
        if absent := [name for name in names if name not in X]:
            raise InputError(f"the column {absent[0]} is missing")
        columns = [np.asarray(_tabular(X[name], None)) for name in names]
        if len({column.shape for column in columns}) > 1:
            raise InputError("the columns are not all of one length")
        return np.array(columns, np.float64 if all(each.dtype.kind in "biuf" for each in columns) else object).T
    if hasattr(X, "iloc") and any(not isinstance(kind, np.dtype) for kind in np.ravel(X.dtypes)):
        return X.astype(object).where(X.notna(), None)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        return np.array(X, dtype=object)
    return X
