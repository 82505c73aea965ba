"""Algorithm selection for any job, as a scikit-learn estimator."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import logit
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from picosla.agents.advisor.cases import forecast, learn_metric
from picosla.agents.advisor.forest import Forest
from picosla.errors import InputError
from picosla.tables.table import Floats

SELECTORS = ("trees", "cases", "blend", "fuzzy", "bayes", "neural")
_ENOUGH_TRIES = 10  # problems on which a method must have run, or else half as many as any other method
_LARGEST = 1e100  # of a cost, whose square must be a number
_FAILURE = 10  # times the worst finite cost, as in PAR10
_NEAR_BEST = 0.1
# A method is chosen by its mean of cost ** _ROOT. The plain mean would let one time-out among the neighbours decide,
# and the mean log would care as much for a millisecond as for an hour.
_ROOT = 0.25
_SAFE_ENOUGH = 0.95  # chance of keeping to the limit
_MOST_CALIBRATING = 5000  # problems
_GUESSES = 32  # at an unknown feature
_FOLDS = 4  # for calibrating a selector other than the trees
_MISSING = -0.25  # where the trees see an unknown feature; the known ones lie from 0 to 1

Columns = NDArray[np.intp]


class Choice(NamedTuple):
    """Arrays with an entry for each problem."""

    methods: Columns
    confidences: Floats
    chances_within_limit: Floats
    costs: Floats  # the typical cost of the method, on similar problems
    weights: sparse.csr_array  # (problems, known problems): how much each known problem counted


class Advisor(BaseEstimator):  # type: ignore[misc]
    """Chooses the method with the least cost. `costs` has a row for each problem and a column for each method.

    A feature or a cost may be NaN if it is unknown, and a cost infinite if the method failed. `selector` is "trees"
    (extremely randomised), "cases" (a Gaussian process), "blend" (the mean of those two), or one of PYTHIA's three:
    "fuzzy" (min-max boxes), "bayes" (a naive Bayesian net) or "neural" (a multilayer perceptron).
    """

    def __init__(self, selector: str = "trees", *, random_state: int | None = 0) -> None:
        self.selector = selector
        self.random_state = random_state

    def fit(self, features: ArrayLike, costs: ArrayLike, within_limit: ArrayLike | None = None) -> Self:
        """`within_limit` has the shape of `costs`. It is 1 where the method kept to a limit, and 0 where not."""
        if self.selector not in SELECTORS:
            raise InputError(f"selector is one of {', '.join(SELECTORS)}, not {self.selector!r}")
        raw = validate_data(self, features, ensure_all_finite="allow-nan", dtype=np.float64)
        table = _finite(costs)
        check_consistent_length(raw, table)
        within = np.ones(table.shape) if within_limit is None else np.asarray(within_limit, float)
        if within.shape != table.shape:
            raise InputError(f"within_limit needs the shape of the costs, {table.shape}, not {within.shape}")
        tries = (~np.isnan(table)).sum(axis=0)
        self.tried_ = tries >= min(_ENOUGH_TRIES, tries.max() / 2)  # one lucky run must not win everywhere
        table, within = table[:, self.tried_], within[:, self.tried_]
        within = np.where(np.isnan(table), np.nan, within)
        paid, table = table, np.where(within < 1, _failure(table) + table, table)
        self.within_ = np.nan_to_num(_filled(within)).clip(0, 1)

        # Costs that are never negative, like times, differ by factors. The offset gives a cost of 0 a logarithm.
        least = np.min(paid, where=paid > 0, initial=np.inf)
        self.offset_: float | None = None
        if np.nanmin(paid) >= 0 and least < np.inf:
            self.offset_ = least / 2 if np.nanmin(paid) == 0 else 0.0
        self.targets_ = self._targets(table)
        self.filled_, self.paid_ = _filled(self.targets_), _filled(self._targets(paid))
        self.costs_ = np.where(np.isnan(table), self._costs(self.filled_), table)
        best = self.costs_.min(axis=1, keepdims=True)
        self.hits_ = (self.costs_ <= best + _NEAR_BEST * np.abs(best)) * self.within_

        # Ranks, so that a feature's units and outliers do not matter.
        self.scaler_ = QuantileTransformer(n_quantiles=min(len(raw), 50), subsample=None)
        self.points_ = self.scaler_.fit(np.where(np.isnan(raw).all(axis=0), 0, raw)).transform(raw)
        self.known_: dict[bytes, list[int]] = {}
        for row, problem in enumerate(raw):
            self.known_.setdefault(problem.tobytes(), []).append(row)
        # Problems are alike if their costs are, and above all if the differences between their methods are.
        losses = self._losses(self.filled_)
        targets = [self.filled_, losses - losses.mean(axis=1, keepdims=True)]
        targets = [each / (each.std(axis=0).mean() or 1) for each in targets]
        self.forest_ = Forest(np.nan_to_num(self.points_, nan=_MISSING), np.hstack(targets), self.random_state)
        self.model_ = self._fit_model(np.arange(len(raw)))
        self._calibrate()
        return self

    def predict(self, features: ArrayLike) -> Columns:
        """The column of the method to use on each problem."""
        return self.choose(features).methods

    def confidence(self, features: ArrayLike) -> Floats:
        """The chance that each prediction keeps to any limit, and that its cost is within 10% of the least."""
        return self.choose(features).confidences

    def choose(self, features: ArrayLike) -> Choice:
        """`predict` and `confidence` at once, with what they rest on."""
        check_is_fitted(self)
        raw = validate_data(self, features, reset=False, ensure_all_finite="allow-nan", dtype=np.float64)
        points = self.scaler_.transform(raw)
        guesses, owners = self._guesses(points)
        by_guess, places = self.forest_.weights(guesses), np.arange(len(owners))
        mean = sparse.csr_array((1 / np.bincount(owners)[owners], (owners, places)))  # over each problem's guesses
        weights = mean @ by_guess
        losses, chances = self._expected_losses(self.model_, points, weights), weights @ self.within_
        for at, problem in enumerate(raw):
            if rows := self.known_.get(problem.tobytes()):  # this very problem was measured
                losses[at], chances[at] = self._losses(self.filled_[rows]).mean(axis=0), self.within_[rows].mean(axis=0)
        chosen, every = _cheapest_safe(losses, chances), np.arange(len(raw))
        shares, targets = (by_guess @ self.hits_)[places, chosen[owners]], (weights @ self.paid_)[every, chosen]
        confidences = mean @ self.calibration_.predict_proba(_evidence(shares))[:, 1]
        columns = np.flatnonzero(self.tried_)[chosen]
        return Choice(columns, confidences, chances[every, chosen].clip(0, 1), self._costs(targets), weights)

    def score(self, features: ArrayLike, costs: ArrayLike) -> float:
        """The share closed of the gap between the best single method on these problems and the best for each."""
        chosen, table = self.predict(features), _filled(_finite(costs))
        if table.shape != (len(chosen), self.tried_.size):
            raise InputError(f"the costs need {len(chosen):,} rows and {self.tried_.size} columns, not {table.shape}")
        return _gap_closed(table, chosen)

    def _guesses(self, points: Floats) -> tuple[Floats, Columns]:
        """Points for the trees, and the problem that each stands for.

        They have learned nothing of a gap in a feature that had none, so that takes several known problems' values.
        """
        gaps = np.isnan(points) & ~np.isnan(self.points_).any(axis=0)
        owners = np.repeat(np.arange(len(points)), np.where(gaps.any(axis=1), _GUESSES, 1))
        donors = np.random.default_rng(0).permutation(self.points_)[:_GUESSES]
        guesses = np.where(gaps[owners], donors[np.arange(len(owners)) % len(donors)], points[owners])
        return np.nan_to_num(guesses, nan=_MISSING), owners

    def _calibrate(self) -> None:
        """Learn how often a choice is right, given how often it is right for similar problems (Platt's scaling)."""
        every = np.random.default_rng(0).permutation(len(self.hits_))[:_MOST_CALIBRATING]
        weights, places = self.forest_.out_of_bag_weights(every), np.arange(len(every))
        losses = weights @ self._losses(self.filled_)
        if self.model_ is not None and len(every) > 10:
            for held in (places % _FOLDS == fold for fold in range(_FOLDS)):
                model = self._fit_model(every[~held])
                losses[held] = self._expected_losses(model, self.points_[every[held]], weights[held])
        chosen = _cheapest_safe(losses, weights @ self.within_)
        shares, hits = (weights @ self.hits_)[places, chosen], self.hits_[every, chosen]
        self.oob_score_, self.oob_hit_rate_ = _gap_closed(self.costs_[every], chosen), float(hits.mean())
        # A few pseudo-problems keep the confidence modest while there are few real ones.
        prior = np.linspace(0, 1, 4)
        shares, hits = np.r_[shares, prior], np.r_[hits, 0.25 + prior / 2]
        outcomes = np.repeat([1, 0], len(shares))
        self.calibration_ = LogisticRegression(C=10).fit(_evidence(np.tile(shares, 2)), outcomes, np.r_[hits, 1 - hits])

    def _fit_model(self, rows: Columns) -> Any:
        points, targets = np.nan_to_num(self.points_[rows], nan=0.5), self.filled_[rows]
        seed, best = self.random_state, targets.argmin(axis=1)
        if self.selector == "trees" or self.filled_.shape[1] == 1 or not np.ptp(points, axis=0).any():
            return None
        if self.selector in ("cases", "blend"):
            return points, self.targets_[rows], learn_metric(points, targets, seed=seed)
        if self.selector == "neural":
            excess = targets - targets.min(axis=1, keepdims=True)
            network = MLPRegressor(
                hidden_layer_sizes=(64, 64),
                alpha=0.05,
                batch_size=min(len(points), 32),
                max_iter=1000,
                random_state=seed,
            )
            return make_pipeline(StandardScaler(), network).fit(points, (excess - excess.mean()) / (excess.std() or 1))
        if self.selector == "bayes":
            return GaussianNB(var_smoothing=0.02).fit(points, best)
        from picosla.agents.advisor.fuzzy import FuzzyMinMax  # it loads numba

        return FuzzyMinMax().fit(points, best)

    def _expected_losses(self, model: Any, points: Floats, weights: sparse.csr_array) -> Floats:
        """(points, methods). Only their order within a row matters."""
        by_trees, points = weights @ self._losses(self.filled_), np.nan_to_num(points, nan=0.5)
        if model is None:
            return by_trees
        if self.selector in ("cases", "blend"):
            known, targets, metric = model
            forecasts = (forecast(known, targets, metric, point, enough=_ENOUGH_TRIES) for point in points)
            by_cases = np.array([self._losses(each.outcomes).mean(axis=0) for each in forecasts])
            return np.nan_to_num(by_cases, nan=np.inf) + by_trees * (self.selector == "blend")
        predicted = model.predict(points)
        return predicted if predicted.ndim == 2 else 1 - np.eye(by_trees.shape[1])[predicted]

    def _losses(self, targets: Floats) -> Floats:
        return targets if self.offset_ is None else np.exp(_ROOT * targets.clip(max=np.nanmax(self.targets_)))

    def _targets(self, costs: Floats) -> Floats:
        return costs if self.offset_ is None else np.log(costs + self.offset_)

    def _costs(self, targets: Floats) -> Floats:
        return targets if self.offset_ is None else np.exp(targets) - self.offset_


def _cheapest_safe(losses: Floats, chances: Floats) -> Columns:
    """The least loss among the methods that are likely to keep to the limit or, if none is, nearly the likeliest."""
    safe = chances >= _SAFE_ENOUGH * chances.max(axis=1, keepdims=True)
    return np.lexsort((losses, ~safe))[:, 0]


def _evidence(shares: Floats) -> Floats:
    return np.column_stack([4 * shares, logit(shares.clip(0.005, 0.995))])


def _gap_closed(costs: Floats, chosen: Columns) -> float:
    single, best = np.nanmin(costs.mean(axis=0)), np.nanmin(costs, axis=1).mean()
    ours = costs[np.arange(len(costs)), chosen].mean()
    return float((single - ours) / (single - best)) if single > best else float(ours <= best)


def _finite(given: ArrayLike) -> Floats:
    costs = check_array(given, ensure_all_finite=False, dtype=np.float64, input_name="costs")
    known = costs[np.isfinite(costs)]
    if not len(known) or np.isneginf(costs).any():
        raise InputError("the costs need at least one finite number, and none may be minus infinity")
    if np.abs(known).max() > _LARGEST:
        raise InputError(f"a cost may be {_LARGEST:g} in size at most; write infinity for a failure")
    return np.where(np.isposinf(costs), _failure(known), costs)


def _failure(costs: Floats) -> float:
    return float(np.nanmax(costs) + (_FAILURE - 1) * (np.nanmax(np.abs(costs)) or 1))


def _filled(costs: Floats) -> Floats:
    """An unknown cost is taken as its method's mean, moved by how hard the other methods found the problem."""
    unknown = np.ma.masked_invalid(costs)
    typical = unknown.mean(axis=0)
    hardness = (unknown - typical).mean(axis=1, keepdims=True).filled(0)
    return np.where(np.isnan(costs), typical.filled(np.nan) + hardness, costs)
