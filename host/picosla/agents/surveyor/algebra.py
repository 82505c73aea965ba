"""Bayesian linear regression with a unit normal prior on each weight. All the surveyor's models are built on it."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from picosla.tables.table import Floats

Indices = NDArray[np.int64]
Singles = NDArray[np.float32]


def squares(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def gram_of(columns: Floats, precision: Floats) -> Floats:
    weighted = columns * np.sqrt(precision)[:, None]
    return weighted.T @ weighted


def posterior_root(gram: Floats) -> Floats:
    """The upper triangle R for which R Rᵀ = (gram + I)⁻¹, the weights' covariance."""
    return lapack.dtrtri(np.linalg.cholesky(gram + np.eye(len(gram))).T, overwrite_c=True)[0]


def regress(known: Floats, precision: Floats, targets: Floats) -> Floats:
    """The weights' posterior mean, as (columns, outputs). With fewer rows than columns it solves the dual problem."""
    weighted, scaled = known * np.sqrt(precision)[:, None], targets * np.sqrt(precision)[:, None]
    if 0 < len(known) < known.shape[1]:
        root = posterior_root(weighted @ weighted.T)
        return weighted.T @ (root @ (root.T @ scaled))
    root = posterior_root(weighted.T @ weighted)
    return root @ (root.T @ (weighted.T @ scaled))
