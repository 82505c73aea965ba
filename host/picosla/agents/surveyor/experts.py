"""Mixtures of experts (Jacobs, Jordan, Nowlan and Hinton), flat or as a tree, fitted by EM."""

import numbers
from typing import Any, Self

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from picosla.agents.surveyor.choices import GATES, check_choice
from picosla.agents.surveyor.gates import GateTree, Softmax
from picosla.errors import InputError
from picosla.tables.table import Floats

MOST_LEAVES = 1024

_LEAST_VARIANCE = 1e-4  # of an expert's noise, as a share of the target's variance


class _Mixture(BaseEstimator):  # type: ignore[misc]
    """
    `n_experts` is the branches of each gate and `depth` the levels of gates, so there are n_experts^depth experts.
    `gate` is "softmax", "multilayer" (with `hidden` units) or "gaussian". An expert is a polynomial of `degree`,
    with the ridge `alpha`. EM starts `n_init` times, and the likeliest result is kept.
    """

    def __init__(
        self,
        n_experts: int = 4,
        *,
        gate: str = "softmax",
        depth: int = 1,
        degree: int = 1,
        hidden: int = 16,
        alpha: float = 0.01,
        n_init: int = 2,
        max_iter: int = 50,
        tol: float = 1e-3,
        random_state: int | RandomState | None = None,
    ) -> None:
        self.n_experts = n_experts
        self.gate = gate
        self.depth = depth
        self.degree = degree
        self.hidden = hidden
        self.alpha = alpha
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def gate_proba(self, X: ArrayLike) -> Floats:
        """(rows, experts): the share of each row that the gates give to each expert."""
        return self._read(X)[0]

    def _read(self, X: ArrayLike) -> tuple[Floats, Floats]:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return softmax(self.gates_.log_weights(self.terms_[0].transform(X)), axis=1), self.terms_.transform(X)

    def _fit(self, X: Floats, targets: Floats) -> Self:
        self._check_parameters()
        rng = check_random_state(self.random_state)
        self.terms_ = make_pipeline(StandardScaler(), PolynomialFeatures(self.degree, include_bias=False)).fit(X)
        inputs, terms = self.terms_[0].transform(X), self.terms_.transform(X)
        fits = [self._climb(inputs, terms, targets, rng) for _ in range(self.n_init)]
        self.log_likelihood_, self.n_iter_, self.gates_, self.experts_ = max(fits, key=lambda fit: fit[0])
        return self

    def _climb(self, inputs: Floats, terms: Floats, targets: Floats, rng: RandomState) -> tuple[float, int, Any, Any]:
        leaves = self.n_experts**self.depth
        gates = GateTree(self.gate, self.n_experts, self.depth, self.hidden, self.alpha, rng)
        experts = [self._expert(rng) for _ in range(leaves)]
        shares = 0.98 * np.eye(leaves)[self._regions(inputs, self.depth, rng)] + 0.02 / leaves
        likelihood, steps, gain = -np.inf, 0, np.inf
        while steps < self.max_iter and gain > self.tol:
            gates.fit(inputs, shares)
            fits = [expert.learn(terms, targets, share) for expert, share in zip(experts, shares.T, strict=True)]
            joint = gates.log_weights(inputs) + np.column_stack(fits)
            total = logsumexp(joint, axis=1, keepdims=True)
            shares = np.exp(joint - total)
            likelihood, steps, gain = total.mean(), steps + 1, abs(total.mean() - likelihood)
        return likelihood, steps, gates, experts

    def _regions(self, inputs: Floats, depth: int, rng: RandomState) -> NDArray[np.int64]:
        """A first leaf for each row, so that the experts under one gate start as neighbours."""
        if not depth or len(inputs) < self.n_experts:
            return np.zeros(len(inputs), np.int64)
        branches = pairwise_distances_argmin(inputs, kmeans_plusplus(inputs, self.n_experts, random_state=rng)[0])
        leaves = branches * self.n_experts ** (depth - 1)
        for branch in range(self.n_experts):
            leaves[branches == branch] += self._regions(inputs[branches == branch], depth - 1, rng)
        return leaves

    def _check_parameters(self) -> None:
        check_choice("gate", self.gate, GATES)
        for name in ("n_experts", "depth", "degree", "hidden", "n_init", "max_iter"):
            if not isinstance(getattr(self, name), numbers.Integral) or getattr(self, name) < 1:
                raise InputError(f"{name} must be a whole number from 1, not {getattr(self, name)!r}")
        if self.depth > 10 or self.n_experts**self.depth > MOST_LEAVES:
            raise InputError(f"n_experts^depth may be {MOST_LEAVES:,} at most")
        if not isinstance(self.alpha, numbers.Real) or not 0 < self.alpha < np.inf:
            raise InputError(f"alpha must be above 0, not {self.alpha!r}")

    def _expert(self, rng: RandomState) -> "_Line | _Vote":
        raise NotImplementedError


class MixtureOfExperts(RegressorMixin, _Mixture):  # type: ignore[misc]
    __doc__ = f"A regressor whose gates share each input among experts with Gaussian noise.\n{_Mixture.__doc__}"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, values = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self.centre_, self.spread_ = float(values.mean()), float(values.std()) or 1.0
        return self._fit(inputs, (values - self.centre_) / self.spread_)

    def predict(self, X: ArrayLike) -> Floats:
        shares, terms = self._read(X)
        outputs = np.column_stack([expert.predict(terms) for expert in self.experts_])
        return self.centre_ + self.spread_ * (shares * outputs).sum(axis=1)

    def _expert(self, rng: RandomState) -> "_Line":
        return _Line(self.alpha)


class MixtureOfExpertsClassifier(ClassifierMixin, _Mixture):  # type: ignore[misc]
    __doc__ = f"A classifier whose gates share each input among logistic experts.\n{_Mixture.__doc__}"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        return self._fit(inputs, np.eye(len(self.classes_))[classes])

    def predict_proba(self, X: ArrayLike) -> Floats:
        shares, terms = self._read(X)
        return np.einsum("re,erc->rc", shares, np.exp([expert.log_weights(terms) for expert in self.experts_]))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _expert(self, rng: RandomState) -> "_Vote":
        return _Vote(0, self.alpha, rng)


class _Line:
    def __init__(self, alpha: float) -> None:
        self._alpha = alpha

    def learn(self, terms: Floats, targets: Floats, shares: Floats) -> Floats:
        """Fit to these shares of the rows, and return each row's log-likelihood."""
        columns = np.column_stack([terms, np.ones(len(terms))])
        weighted = columns.T * shares
        self._weights = np.linalg.solve(weighted @ columns + self._alpha * np.eye(len(weighted)), weighted @ targets)
        squared = (targets - self.predict(terms)) ** 2
        variance = (shares @ squared + 0.1) / (shares.sum() + 0.1) + _LEAST_VARIANCE  # an idle expert stays vague
        return -(squared / variance + np.log(2 * np.pi * variance)) / 2

    def predict(self, terms: Floats) -> Floats:
        return terms @ self._weights[:-1] + self._weights[-1]


class _Vote(Softmax):
    def learn(self, terms: Floats, targets: Floats, shares: Floats) -> Floats:
        self.fit(terms, targets * shares[:, None])
        return (self.log_weights(terms) * targets).sum(axis=1)
