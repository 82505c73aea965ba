"""What the agents know in one round about the candidates, which are a plant's actions or a data set's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_factor, cho_solve

from picosla.agents.surveyor.algebra import Indices, Singles
from picosla.tables.table import Floats


class Validation(Protocol):
    """The true targets of a data set's candidates. Without them, errors are the model's own variances."""

    @property
    def residuals(self) -> Floats:
        """(candidates, outputs): target less prediction."""

    def losses(self, residuals: Floats) -> Floats:
        """The loss of each candidate."""

    def slopes(self, residuals: Floats) -> Floats:
        """Half the gradient of the losses."""


@dataclass(frozen=True)
class Situation:
    """Agents name candidates by their place in these arrays, and each proposes `count` of them."""

    names: Indices  # the action or row of each candidate
    count: int
    points: Floats
    classes: Indices
    errors: Floats  # of the present model, at each candidate
    training_error: float
    covariance: Singles  # of the model's predictions: how much one candidate teaches about another
    noise: Floats
    member: Callable[[Generator], Floats]  # (candidates, outputs), from a model fitted to a random subsample
    validation: Validation | None = None
    repeatable: bool = False  # an action can be probed again, but a row is selected only once

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _squared(self) -> Singles:
        return self.covariance @ self.covariance.T

    def error_after(self, picks: Indices) -> float:
        """The mean error over the candidates, once the model has learned these."""
        block = np.ix_(picks, picks)
        factor = cho_factor(self.covariance[block] + np.diag(self.noise[picks]), check_finite=False)
        if self.validation is None:
            removed = np.trace(cho_solve(factor, self._squared[block], check_finite=False))
            return float(np.trace(self.covariance) - removed) / len(self)
        residuals = self.validation.residuals
        weights = cho_solve(factor, residuals[picks], check_finite=False).astype(np.float32)
        return float(self.validation.losses(residuals - self.covariance[picks].T @ weights).mean())

    def one_by_one(self, merit: Literal["gain", "error"], among: Indices | None = None) -> Indices:
        """Pick the best by `merit`, learn it, and repeat. With C the covariance, r the residuals and σ² the noise,

        learning j takes u uᵀ from C and u r_j / √d from r, where d = C_jj + σ²_j and u = C_j / √d.
        """
        among = np.arange(len(self)) if among is None else among
        rows, noise = self.covariance[among], self.noise[among]
        variance, reach = np.diag(self.covariance)[among].astype(float), np.einsum("ij,ij->i", rows, rows).astype(float)
        updates = np.zeros((self.count, len(self)), np.float32)
        local = np.zeros((self.count, len(among)), np.float32)  # the same, at the candidates in `among`
        residuals = np.zeros(0) if self.validation is None else self.validation.residuals.copy()
        barred, picks = np.zeros(len(among), bool), []
        for step in range(self.count):
            past, near, spread = updates[:step], local[:step], np.maximum(variance, 0) + noise
            if self.validation is None:
                merits = variance if merit == "error" else reach / spread
            elif merit == "error":
                merits = self.validation.losses(residuals)[among]
            else:
                slopes, own = self.validation.slopes(residuals).astype(np.float32), residuals[among] / spread[:, None]
                pull = rows @ slopes - near.T @ (past @ slopes)
                merits = 2 * (pull * own).sum(axis=1) - (slopes != 0).mean() * reach * (own**2).sum(axis=1)
            best = int(np.where(barred, -np.inf, merits).argmax())
            update = (rows[best] - near[:, best] @ past) / np.float32(np.sqrt(spread[best]))
            if merit == "gain":
                reach += update[among] * (
                    update[among] * (update @ update) - 2 * (rows @ update - (past @ update) @ near)
                )
            if self.validation is not None:
                residuals -= np.outer(update, residuals[among[best]] / np.sqrt(spread[best]))
            variance -= update[among] ** 2
            updates[step], local[step], barred[best] = update, update[among], not self.repeatable
            picks.append(among[best])
        return np.array(picks)
