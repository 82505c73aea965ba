"""`TheoryLearner`: the rule learner as a scikit-learn classifier."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from picosla.agents.planner.attributes import FEW_VALUES, MOST_VALUES, Attribute, Floats, Ints, Language
from picosla.agents.planner.memory import Memory
from picosla.agents.planner.scoring import ENCODINGS
from picosla.agents.planner.search import best_theories
from picosla.agents.planner.theory import MOST_RULES, Rule, Theory
from picosla.errors import InputError

MOST_CLASSES = 256
MOST_COLUMNS = 1000

_REVISE_AFTER = 0.05  # new rows, as a share of those remembered
_STEP_EFFORT = 0.05  # of a whole fit's


class TheoryLearner(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns a uniquely predictive theory of the class. See docs/planner.md.

    X is an array, a frame, or a dict of columns. They may hold text, whole numbers, or measurements, which are cut
    into bands. `rules_` are the rules of the best theory, its default rule included, and they alone make each
    prediction. `theories_` are the best `keep`.

    `encoding` is the prior: "uniform", "rules", "features" or "terms". `memory` bounds the different rows kept,
    and `effort` the work of one `fit`, very roughly in ms; one `partial_fit` may use a twentieth of it.
    """

    classes_: NDArray[Any]
    _names: list[str]
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "encoding": [StrOptions(set(ENCODINGS))],
        "max_rules": [Interval(numbers.Integral, 1, MOST_RULES, closed="both")],
        **{name: [Interval(numbers.Integral, 1, None, closed="left")] for name in ("keep", "effort")},
        "memory": [Interval(numbers.Integral, 100, None, closed="left")],
        "random_state": [Interval(numbers.Integral, 0, None, closed="left"), None],
    }

    def __init__(
        self,
        *,
        encoding: str = "terms",
        keep: int = 3,
        max_rules: int = 100,
        memory: int = 100_000,
        effort: int = 4000,
        random_state: int | None = 0,
    ) -> None:
        self.encoding, self.keep, self.max_rules = encoding, keep, max_rules
        self.memory, self.effort, self.random_state = memory, effort, random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._take(X, y, None, first=True)
        return self._revise(self.effort * max(1, self._pending_rows / 30_000) ** 0.5)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """The theories are revised whenever the rows have grown by a twentieth. New values and classes may appear."""
        known = len(getattr(self, "classes_", ()))
        self._take(X, y, classes, first=not known)
        due = min(self._memory.shown, self.memory) * _REVISE_AFTER
        if self._pending_rows >= due or len(self.classes_) > known:
            self._revise(self.effort * _STEP_EFFORT)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.theory_.chances(self._slots_of(X))

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def rules_(self) -> list[Rule]:
        check_is_fitted(self)
        return self.theory_.rules

    @property
    def feature_importances_(self) -> Floats:
        """The bits a row that the predictions lose, on the rows remembered, when a column is shuffled."""
        check_is_fitted(self)
        slots, outcomes = self._remembered(self.theory_.language)
        chance = np.random.default_rng(0)
        picks = np.repeat(np.arange(len(outcomes)), self._memory.counts)
        picks = chance.choice(picks, min(len(picks), 20_000), replace=False)
        slots, outcomes = slots[:, picks], outcomes[picks]

        def bits(slots: Ints) -> float:
            return -np.log2(np.maximum(self.theory_.chances(slots)[np.arange(len(picks)), outcomes], 1e-3)).mean()

        losses, tested, usual = np.zeros(len(slots)), self.theory_.features, bits(slots)
        for feature, attribute in enumerate(self.theory_.language.attributes):
            if attribute.name in tested:
                shuffled = slots.copy()
                shuffled[feature] = chance.permutation(slots[feature])
                losses[feature] = max(0.0, bits(shuffled) - usual)
        return losses

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _take(self, X: Any, y: Any, classes: Any, *, first: bool) -> None:
        self._validate_params()
        outcome, keys = getattr(y, "name", None), list(X) if _is_columns(X) else None
        X, y = validate_data(
            self, _tabular(X, keys if first else self._names), y, reset=first, dtype=None, ensure_all_finite=False
        )
        check_classification_targets(y)
        labels = np.unique(y if classes is None else np.append(y, classes))
        if not first:
            labels = np.union1d(self.classes_, labels)
        if len(labels) > MOST_CLASSES or X.shape[1] > MOST_COLUMNS:
            raise InputError(f"the limits are {MOST_CLASSES} classes and {MOST_COLUMNS:,} columns")
        if first:
            self._outcome = outcome if isinstance(outcome, str) else "y"
            self._names = keys or list(getattr(self, "feature_names_in_", (f"x{at}" for at in range(X.shape[1]))))
            self._memory = Memory(X.shape[1] + 1, self.memory, self.random_state)
            self._pending: list[Floats] = []
            self._pending_rows = 0
            self._class_numbers: dict[Any, int] = {}
            self._words: dict[int, dict[str, int]] = {}  # for each column of text, the number that stands for a word
            self.theories_: list[Theory] = []
        for label in labels.tolist():
            self._class_numbers.setdefault(label, len(self._class_numbers))
        columns = [self._stored(at, column, first=first) for at, column in enumerate(X.T)]
        class_numbers = np.array([self._class_numbers[label] for label in labels.tolist()])
        self._pending.append(np.column_stack([*columns, class_numbers[np.searchsorted(labels, y)]]))
        self._pending_rows += len(y)
        self.classes_ = labels

    def _stored(self, at: int, column: NDArray[Any], *, first: bool) -> Floats:
        if at not in self._words:
            if (found := _numbers(column)) is not None:
                return found
            earlier = [self._memory.rows, *self._pending]
            if not first and not all(np.isnan(rows[:, at]).all() for rows in earlier):
                raise InputError(f"{self._names[at]} has held numbers, and now holds text")
        words = self._words.setdefault(at, {})
        texts = _texts(column)
        for text in dict.fromkeys(texts):
            if text is not None and len(words) < MOST_VALUES:
                words.setdefault(text, len(words))
        return np.array([np.nan if text is None else words.get(text, np.nan) for text in texts], np.float64)

    def _revise(self, effort: float) -> Self:
        self._memory.add(np.vstack(self._pending))
        self._pending, self._pending_rows = [], 0
        language = Language([self._attribute(at) for at in range(len(self._names))])
        labels = tuple(self.classes_.tolist())
        self.theories_ = best_theories(
            language,
            Attribute(self._outcome, labels, "numbers" if self.classes_.dtype.kind in "iu" else "names"),
            *self._remembered(language),
            self._memory.counts.astype(np.float64),
            earlier=self.theories_,
            encoding=self.encoding,
            keep=self.keep,
            most_rules=self.max_rules,
            effort=effort,
        )
        self.theory_ = self.theories_[0]
        return self

    def _attribute(self, at: int) -> Attribute:
        name, column = self._names[at], self._memory.rows[:, at]
        if at in self._words:
            return Attribute(name, tuple(self._words[at]))
        known = ~np.isnan(column)
        values, counts = np.unique(column[known]), self._memory.counts[known]
        # Whole numbers that recur are taken for labels; those that hardly do, for measurements.
        recurring = len(values) <= min(MOST_VALUES, counts.sum() / 8) and (values == np.round(values)).all()
        if recurring or len(values) <= FEW_VALUES:
            return Attribute.of_numbers(name, values, bands=MOST_VALUES)
        ranks = np.searchsorted(values, column[known])
        stump = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=4, min_weight_fraction_leaf=0.002)
        tree = stump.fit(ranks[:, None], self._memory.rows[known, -1], sample_weight=counts).tree_
        cuts = values[np.ceil(tree.threshold[tree.feature == 0]).astype(np.intp)]
        return Attribute.of_numbers(name, np.repeat(column[known], counts), cuts=cuts)

    def _remembered(self, language: Language) -> tuple[Ints, Ints]:
        *columns, labels = self._memory.rows.T
        slots = [
            np.nan_to_num(column, nan=len(each.values)) if each.kind == "names" else each.slots_of(column)
            for each, column in zip(language.attributes, columns, strict=True)
        ]
        places = np.argsort([self._class_numbers[label] for label in self.classes_.tolist()])
        return np.array(slots, np.intp), places[labels.astype(np.intp)]

    def _slots_of(self, X: Any) -> Ints:
        X = validate_data(self, _tabular(X, self._names), reset=False, dtype=None, ensure_all_finite=False)
        slots, tested = np.zeros(X.T.shape, np.intp), self.theory_.features
        for at, attribute in enumerate(self.theory_.language.attributes):
            if attribute.name in tested:
                column = _texts(X[:, at]) if attribute.kind == "names" else _numbers(X[:, at])
                if column is None:
                    raise InputError(f"{attribute.name} held numbers in training, and now holds text")
                slots[at] = attribute.slots_of(column)
        return slots


def _is_columns(X: Any) -> bool:
    return isinstance(X, Mapping) and all(isinstance(name, str) for name in X)


def _tabular(X: Any, names: Sequence[str] | None) -> Any:
    """Keep numbers beside text from becoming text, and a frame's own kinds of column from being cast."""
    if names and _is_columns(X):
        if absent := [name for name in names if name not in X]:
            raise InputError(f"the column {absent[0]} is missing")
        columns = [np.asarray(X[name]) for name in names]
        return np.array(columns, np.float64 if all(each.dtype.kind in "biuf" for each in columns) else object).T
    if hasattr(X, "iloc") and any(not isinstance(kind, np.dtype) for kind in np.ravel(X.dtypes)):
        return X.astype(object).where(X.notna(), None)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        return np.array(X, dtype=object)
    return X


def _numbers(column: NDArray[Any]) -> Floats | None:
    """None if the column holds anything but numbers and gaps."""
    if column.dtype.kind == "O":
        if not all(issubclass(kind, numbers.Real | np.bool_ | None) for kind in set(map(type, column))):
            return None
    elif column.dtype.kind not in "biuf":
        return None
    found = column.astype(np.float64)
    return np.where(np.isfinite(found), found, np.nan)


def _texts(column: NDArray[Any]) -> Sequence[str | None]:
    return [None if cell is None or cell != cell else str(cell) for cell in column.tolist()]
