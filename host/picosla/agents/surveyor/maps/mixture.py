"""A map by mixtures of experts, averaged over resamples of the probed actions."""

import numpy as np

from picosla.agents.surveyor.experts import MixtureOfExperts
from picosla.agents.surveyor.maps.tally import Tally, positions
from picosla.tables.table import Floats

_RESAMPLES = 12
_MOST_ROWS = 4096


def experts_map(tally: Tally, gate: str, seed: int) -> tuple[Floats, Floats]:
    """Every action's penalty, and its standard deviation among the resamples, plus that of all probes' mean."""
    rng, maps = np.random.default_rng(seed), []
    points = positions(tally.grid, np.arange(np.prod(tally.grid)))
    size = min(int(tally.counts.sum()), _MOST_ROWS)
    for member in range(_RESAMPLES):
        counts = tally.counts * rng.exponential(size=len(tally.counts))
        rows = rng.choice(len(counts), size, p=counts / counts.sum())
        model = MixtureOfExperts(6, gate=gate, degree=2, alpha=0.1, n_init=1, max_iter=12, random_state=member)
        maps.append(model.fit(points[tally.actions[rows]], tally.means[rows]).predict(points).clip(0, 1))
    mean = np.mean(maps, axis=0)
    return mean, np.sqrt(np.var(maps, axis=0, ddof=1) + tally.noise(mean) / tally.counts.sum())
