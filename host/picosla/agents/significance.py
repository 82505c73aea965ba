"""Whether readings carry any information, or are only the noise of a dead sensor or a broken wire."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

BY_CHANCE = 0.003  # an effect is believed if noise alone would show it less often than this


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
