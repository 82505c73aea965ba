"""Which known problems resemble a new one, as judged by a forest of extremely randomised trees.

Two problems are alike if they share leaves (Meinshausen's forest weights). The weights can then average anything
known of the problems: their costs on any scale, whether a method was the best, or whether it kept to a limit.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from picosla.tables.table import Floats

_TREES = 150
_ROWS_PER_TREE = 0.7
_FEATURES_PER_SPLIT = 0.4  # as a share of all
_MOST_TARGETS = 12  # principal components, so that time and memory do not grow with the methods
_MOST_LEAVES = 3000


class Forest:
    def __init__(self, points: Floats, targets: Floats, seed: int | None) -> None:
        targets = targets - targets.mean(axis=0)
        targets = targets @ np.linalg.svd(targets, full_matrices=False)[2][:_MOST_TARGETS].T / (targets.std() or 1)
        points, rng = np.ascontiguousarray(points, np.float32), np.random.default_rng(seed)
        order = rng.permuted(np.tile(np.arange(len(points)), (_TREES, 1)), axis=1)
        self._drawn = math.ceil(_ROWS_PER_TREE * len(points)) > order.T
        shape = {
            "max_features": max(min(points.shape[1], 4), int(_FEATURES_PER_SPLIT * points.shape[1])),
            "min_samples_leaf": 1 + len(points) // _MOST_LEAVES,
            "random_state": np.random.RandomState(rng.integers(1 << 31)),
        }
        # scikit-learn's own forest spends longer on cloning and checking than on growing trees of this size.
        with config_context(skip_parameter_validation=True):
            self._trees = [
                ExtraTreeRegressor(**shape).fit(points[rows], targets[rows], check_input=False).tree_
                for rows in self._drawn.T
            ]
        self._starts = np.cumsum([0, *(tree.node_count for tree in self._trees)])
        self._leaves = self._leaves_of(points)
        self._members = _normalised(self._marks(self._leaves, self._drawn).T)  # (leaves, known problems)

    @property
    def importances(self) -> Floats:
        return np.mean([tree.compute_feature_importances() for tree in self._trees], axis=0)

    def weights(self, points: Floats) -> sparse.csr_array:
        """(points, known problems). Each row adds up to 1."""
        leaves = self._leaves_of(points)
        return _normalised(self._marks(leaves, np.ones(leaves.shape, bool))) @ self._members

    def out_of_bag_weights(self, rows: Any) -> sparse.csr_array:
        """The same for these known problems, each judged only by the trees that were grown without it."""
        return _normalised(self._marks(self._leaves[rows], ~self._drawn[rows])) @ self._members

    def _leaves_of(self, points: Floats) -> Any:
        points = np.ascontiguousarray(points, np.float32)
        return np.array([tree.apply(points) for tree in self._trees]).T + self._starts[:-1]

    def _marks(self, leaves: Any, counted: Any) -> sparse.csr_array:
        places = np.nonzero(counted)
        return sparse.csr_array((np.ones(len(places[0])), (places[0], leaves[places])), (len(leaves), self._starts[-1]))


def _normalised(rows: sparse.csr_array) -> sparse.csr_array:
    return (sparse.diags_array(1 / np.maximum(rows.sum(axis=1), 1)) @ rows).tocsr()
