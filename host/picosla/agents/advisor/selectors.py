"""Algorithm selection for any job, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from picosla.agents.advisor.cases import Forecast, forecast, learn_metric
from picosla.errors import InputError
from picosla.tables.table import Floats

SELECTORS = ("blend", "cases", "trees", "fuzzy", "bayes", "neural")
_ENOUGH_TRIES = 10  # of a method, before it is chosen for problems that it has not met
_LARGEST = 1e100  # of a cost, whose square must be a number
_FAILURE = 10  # times the worst finite cost, as in PAR10


class Advisor(BaseEstimator):  # type: ignore[misc]
    """Chooses the method with the least cost. `costs` has a row for each problem and a column for each method.

    A feature or a cost may be NaN if it is unknown, and a cost infinite if the method failed. `selector` is "cases"
    (what `picosla advise` uses), "trees" (extremely randomised), "blend" (the mean of those two), or one of PYTHIA's
    three: "fuzzy" (min-max boxes), "bayes" (a naive Bayesian net) or "neural" (a multilayer perceptron).
    """

    def __init__(self, selector: str = "blend", *, random_state: int | None = 0) -> None:
        self.selector = selector
        self.random_state = random_state

    def fit(self, features: ArrayLike, costs: ArrayLike) -> Self:
        if self.selector not in SELECTORS:
            raise InputError(f"selector is one of {', '.join(SELECTORS)}, not {self.selector!r}")
        raw = validate_data(self, features, ensure_all_finite="allow-nan", dtype=np.float64)
        table = _finite(costs)
        check_consistent_length(raw, table)
        self.tried_ = ~np.isnan(table).all(axis=0)
        table = table[:, self.tried_]
        # Ranks, so that a feature's units and outliers do not matter.
        ranks = QuantileTransformer(n_quantiles=min(len(raw), 20), subsample=None)
        self.scaler_ = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), ranks)
        self.points_ = self.scaler_.fit_transform(raw)
        self.logged_ = bool(np.nanmin(table) > 0)  # such costs, like times, differ by factors
        self.targets_ = np.log(table) if self.logged_ else table
        self.slight_ = float(np.exp(np.nanmean(self.targets_))) if self.logged_ else 0.0  # a typical cost
        self.metric_ = learn_metric(self.points_, self.targets_, seed=self.random_state)
        self.model_ = self._fit_model(_filled(self.targets_))
        return self

    def predict(self, features: ArrayLike) -> NDArray[np.intp]:
        """The column of the method to use on each problem."""
        points = self._points(features)
        return np.flatnonzero(self.tried_)[self._choose(points)]

    def confidence(self, features: ArrayLike) -> Floats:
        """The chance that each prediction's cost is within 10% of the least."""
        points, chances = self._points(features), []
        for point, chosen in zip(points, self._choose(points), strict=True):
            outcomes = self._costs(self._forecast(point).outcomes)
            least = np.nanmin(outcomes, axis=1)
            chances.append(np.mean(outcomes[:, chosen] <= least + 0.1 * np.abs(least)))
        return np.array(chances)

    def score(self, features: ArrayLike, costs: ArrayLike) -> float:
        """The share closed of the gap between the best single method on these problems and the best for each."""
        chosen, table = self.predict(features), _filled(_finite(costs))
        if table.shape != (len(chosen), self.tried_.size):
            raise InputError(f"the costs need {len(chosen):,} rows and {self.tried_.size} columns, not {table.shape}")
        single, best = np.nanmin(table.mean(axis=0)), np.nanmin(table, axis=1).mean()
        ours = table[np.arange(len(table)), chosen].mean()
        return float((single - ours) / (single - best)) if single > best else float(ours <= best)

    def _fit_model(self, targets: Floats) -> Any:
        seed = self.random_state
        if self.selector == "cases" or targets.shape[1] == 1 or not np.ptp(self.points_, axis=0).any():
            return None
        if self.selector in ("blend", "trees"):
            trees = ExtraTreesRegressor(200, min_samples_leaf=2, random_state=seed)
            return trees.fit(self.points_, self._losses(targets))
        if self.selector == "neural":
            losses = self._losses(targets)
            network = MLPRegressor(
                hidden_layer_sizes=(64, 64),
                alpha=0.05,
                batch_size=min(len(targets), 32),
                max_iter=1000,
                random_state=seed,
            )
            return make_pipeline(StandardScaler(), network).fit(
                self.points_, (losses - losses.mean()) / (losses.std() or 1)
            )
        if self.selector == "bayes":
            return GaussianNB(var_smoothing=0.02).fit(self.points_, targets.argmin(axis=1))
        from picosla.agents.advisor.fuzzy import FuzzyMinMax  # it loads numba

        return FuzzyMinMax().fit(self.points_, targets.argmin(axis=1))

    def _choose(self, points: Floats) -> NDArray[np.intp]:
        if self.model_ is not None and self.selector != "blend":
            predicted = self.model_.predict(points)
            return predicted if predicted.ndim == 1 else predicted.argmin(axis=1)
        expected = np.array([self._losses(self._forecast(point).outcomes).mean(axis=0) for point in points])
        return np.nanargmin(expected if self.model_ is None else expected + self.model_.predict(points), axis=1)

    def _points(self, features: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.scaler_.transform(validate_data(self, features, reset=False, ensure_all_finite="allow-nan"))

    def _forecast(self, point: Floats) -> Forecast:
        return forecast(self.points_, self.targets_, self.metric_, point, enough=_ENOUGH_TRIES)

    def _losses(self, targets: Floats) -> Floats:
        """What each choice wastes. For positive costs it is a share, so that the dearest problems do not rule."""
        costs = self._costs(targets)
        waste = costs - np.nanmin(costs, axis=1, keepdims=True)
        return waste / (costs + self.slight_) if self.logged_ else waste

    def _costs(self, targets: Floats) -> Floats:
        targets = np.clip(targets, np.nanmin(self.targets_), np.nanmax(self.targets_))
        return np.exp(targets) if self.logged_ else targets


def _finite(given: ArrayLike) -> Floats:
    costs = check_array(given, ensure_all_finite=False, dtype=np.float64, input_name="costs")
    known = costs[np.isfinite(costs)]
    if not len(known) or np.isneginf(costs).any():
        raise InputError("the costs need at least one finite number, and none may be minus infinity")
    if np.abs(known).max() > _LARGEST:
        raise InputError(f"a cost may be {_LARGEST:g} in size at most; write infinity for a failure")
    return np.where(np.isposinf(costs), known.max() + (_FAILURE - 1) * (np.abs(known).max() or 1), costs)


def _filled(costs: Floats) -> Floats:
    """An unknown cost is taken as its method's mean, moved by how hard the other methods found the problem."""
    unknown = np.ma.masked_invalid(costs)
    typical = unknown.mean(axis=0)
    hardness = (unknown - typical).mean(axis=1, keepdims=True).filled(0)
    return np.where(np.isnan(costs), typical.filled(np.nan) + hardness, costs)
