"""Telling an effect from noise, and the confidence interval of a sampled score."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, stdtrit

BY_CHANCE = 0.003  # an effect is believed if noise alone would show it less often than this

_BATCHES = 30


def depends_on(values: ArrayLike, groups: ArrayLike) -> bool:
    """Whether the mean of the values differs between the groups by more than chance (one-way ANOVA)."""
    values = np.asarray(values, float)
    _, places, counts = np.unique(groups, return_inverse=True, return_counts=True)
    if not 1 < len(counts) < len(values) or not np.ptp(values):
        return False
    values = (values - values.mean()) / np.ptp(values)
    means = (np.bincount(places, values) / counts)[places]
    between, within = len(counts) - 1, len(values) - len(counts)
    ratio = (np.square(means).sum() / between) / (np.square(values - means).sum() / within + 1e-30)
    return bool(fdtrc(between, within, ratio) < BY_CHANCE)


def margin(sums: ArrayLike, counts: ArrayLike = 1) -> float | None:
    """Half the width of the 95% interval of Σ sums / Σ counts, or None if there are not two terms to compare.

    The terms are in order of time. Neighbours may be correlated, so they are first added up in batches.
    """
    sums, counts = np.broadcast_arrays(np.asarray(sums, float), np.asarray(counts, float))
    if np.count_nonzero(counts) < 2:
        return None
    starts = np.unique(np.linspace(0, len(sums), _BATCHES, endpoint=False).astype(int))
    sums, counts, batches = np.add.reduceat(sums, starts), np.add.reduceat(counts, starts), len(starts)
    mean = sums.sum() / counts.sum()
    error = np.sqrt(np.square(sums - mean * counts).sum() * batches / (batches - 1)) / counts.sum()
    return float(stdtrit(batches - 1, 0.975) * error) if error > 1e-12 * abs(mean) else 0.0
