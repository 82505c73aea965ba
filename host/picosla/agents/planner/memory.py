"""The examples that a learner keeps, in bounded space."""

import numpy as np

from picosla.agents.planner.attributes import Floats, Ints, group_rows


class Memory:
    """Each different row once, with its count. Past `capacity` different rows, it keeps a uniform random sample."""

    def __init__(self, width: int, capacity: int, seed: int | None = 0) -> None:
        self.capacity, self.share, self.shown = capacity, 1.0, 0
        self.rows: Floats = np.empty((0, width))
        self.counts: Ints = np.empty(0, np.intp)
        self._chance = np.random.default_rng(seed)

    def add(self, rows: Floats, counts: Ints | None = None) -> None:
        counts = np.ones(len(rows), np.intp) if counts is None else counts
        self.shown += int(counts.sum())
        rows = np.vstack([self.rows, rows])
        counts = np.append(self.counts, self._chance.binomial(counts, self.share) if self.share < 1 else counts)
        examples, groups = group_rows(rows.T, len(rows))
        counts = np.bincount(groups, counts).astype(np.intp)
        while (held := np.count_nonzero(counts)) > self.capacity:
            kept = min(0.9, self.capacity / held)
            counts, self.share = self._chance.binomial(counts, kept), self.share * kept
        self.rows, self.counts = rows[examples[counts > 0]], counts[counts > 0]
