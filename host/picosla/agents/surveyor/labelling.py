"""Active learning: which rows to label next, when labels are costly and most rows have none yet."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from picosla.agents.surveyor.algebra import Indices, gram_of, posterior_root, regress, squares
from picosla.agents.surveyor.blackboard import Team, Trace
from picosla.agents.surveyor.choices import AIMS, TASKS, check_choice
from picosla.agents.surveyor.dataset import checked_classes, checked_numbers, is_classification
from picosla.agents.surveyor.network import WideNetwork
from picosla.agents.surveyor.situation import Situation
from picosla.errors import InputError
from picosla.readers import units
from picosla.tables.table import Floats

_MOST_SCORED = 20_000  # unlabelled rows, drawn at random
_MOST_CANDIDATES = 1500
_MOST_PICKS = 256  # in one round
_LEAST_MARGIN = 0.05  # so that a well-known row on the boundary does not outrank an unexplored one near it
_SHORTLIST = 4  # candidates for each pick
_SUBSAMPLE = 0.7  # of the labelled rows, for a member of the committee


def rows_to_label(
    X: ArrayLike,
    y: ArrayLike,
    *,
    budget: int,
    aim: str = "accuracy",
    method: str = "blackboard",
    seed: int | None = None,
    task: str = "auto",
    trace: Trace | None = None,
) -> Indices:
    """The indices of `budget` rows that have no label, which is None or NaN in `y`. Label them, and call it again.

    The agents choose among the rows whose class is least clear. For a regression, or until two classes have been seen,
    they choose the rows that tell most about all the others. The aim "balanced" also seeks out the rarer classes.
    """
    seed = units.seed("the seed", seed)
    team, rng = Team(method, seed, trace), np.random.default_rng(seed)
    check_choice("task", task, TASKS)
    check_choice("aim", aim, AIMS)
    inputs, cells = checked_numbers(X, "X"), np.asarray(y, object)
    if inputs.ndim != 2 or not inputs.size or cells.shape != (len(inputs),):
        raise InputError(
            f"X needs a row of inputs for each target; X has the shape {inputs.shape}, and y {cells.shape}"
        )
    blank = np.array([cell is None or cell != cell for cell in cells])
    if not blank.any():
        raise InputError("every row has a label already")
    budget = units.whole(f"with {blank.sum():,} rows that have no label, the budget", budget, 1, blank.sum())
    unlabelled, labelled = rng.permutation(np.flatnonzero(blank)), np.flatnonzero(~blank)
    if method == "random" or budget == len(unlabelled):
        return unlabelled[:budget]
    labels = np.array(cells[labelled].tolist())
    classify = task == "classification" or (task == "auto" and could_be_classes(labels))
    if aim == "balanced" and not classify:
        raise InputError("--aim balanced is for classes, and this is a regression")
    classes = checked_classes(labels)[1] if classify else np.zeros(len(labels), np.int64)

    with threadpool_limits(1):
        pool = _Pool(WideNetwork(inputs, rng), labelled, classes, unlabelled[: max(_MOST_SCORED, 2 * budget)])
        if aim == "balanced":
            pool.seek_rare_classes(3 * budget // 4)
        while len(pool.picked) < budget:
            situation = pool.situation(min(budget - len(pool.picked), _MOST_PICKS), rng)
            pool.picked = np.r_[pool.picked, team.choose(situation, len(pool.picked))]
    return pool.picked


def could_be_classes(labels: Any) -> bool:
    """With few labels so far, any whole numbers that repeat are taken for classes."""
    if len(labels) < 3:
        return True
    repeats = len(np.unique(labels)) < 0.8 * len(labels)
    return is_classification(np.repeat(labels, 3) if repeats else labels)


class _Pool:
    """The unlabelled rows, and what the built-in network makes of them after learning the labelled ones."""

    def __init__(self, network: WideNetwork, labelled: Indices, classes: Indices, rows: Indices) -> None:
        self.picked = np.zeros(0, np.int64)
        self._network, self._labelled, self._rows = network, labelled, rows
        self._known, self._targets = network.features(labelled), np.eye(classes.max(initial=0) + 1)[classes]
        self._precision = 1 / (network.ridge + network.unexplained(labelled, self._known))
        self._features: Any = network.features(rows).astype(np.float32)
        self._unexplained = network.unexplained(rows, self._features)
        self._outputs = self._features @ regress(self._known, self._precision, self._targets)
        self._has_classes = self._targets.shape[1] > 1

    def seek_rare_classes(self, count: int) -> None:
        """Pick up to this many rows, each the likeliest member of whichever class then has the fewest."""
        sizes, outputs = self._targets.sum(axis=0), self._outputs.copy()
        for _ in range(count * self._has_classes):
            if sizes[rarest := sizes.argmin()] == sizes.max():
                break
            place = outputs[:, rarest].argmax()
            outputs[place], sizes[rarest] = -np.inf, sizes[rarest] + 1
            self.picked = np.append(self.picked, self._rows[place])

    def situation(self, count: int, rng: Generator) -> Situation:
        """Rows that are picked count as known, so that a round does not repeat the last one's."""
        network, places = self._network, np.flatnonzero(~np.isin(self._rows, self.picked))
        seen = np.vstack([self._known, network.features(self.picked)])
        root = posterior_root(gram_of(seen, np.r_[self._precision, np.full(len(self.picked), 1 / network.ridge)]))
        if self._has_classes:
            *_, second, first = np.sort(self._outputs[places], axis=1).T
            variances = squares(self._features[places] @ root.astype(np.float32)) + self._unexplained[places]
            places = places[np.argsort((first - second + _LEAST_MARGIN) / np.sqrt(variances))[: _SHORTLIST * count]]
        places = places[:_MOST_CANDIDATES]
        places = places[np.argsort(self._rows[places])]
        names, features = self._rows[places], self._features[places]
        factor = np.matmul(features, root, dtype=np.float32)
        covariance = factor @ factor.T
        covariance[np.diag_indices(len(names))] += self._unexplained[places]

        def member(rng: Generator) -> Floats:
            if not self._has_classes:  # a draw from the posterior
                return factor @ rng.normal(size=(len(root), 1))
            part = rng.permutation(len(self._known))[: math.ceil(_SUBSAMPLE * len(self._known))]
            return features @ regress(self._known[part], self._precision[part], self._targets[part])

        return Situation(
            names=names,
            count=count,
            points=network.inputs[names],
            classes=self._outputs[places].argmax(axis=1),
            errors=squares(factor).astype(float),
            training_error=0,
            covariance=covariance,
            noise=np.full(len(names), network.ridge),
            member=member,
        )
