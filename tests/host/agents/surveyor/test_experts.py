import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from picosla.agents.surveyor import MixtureOfExperts, MixtureOfExpertsClassifier
from picosla.agents.surveyor.choices import GATES

X = np.random.default_rng(0).uniform(-1, 1, (300, 2))


@pytest.mark.parametrize(  # the two kinds share their gates
    ("kind", "gate", "depth"),
    [
        (MixtureOfExperts, "multilayer", 1),
        (MixtureOfExperts, "gaussian", 2),
        (MixtureOfExpertsClassifier, "softmax", 1),
    ],
)
def test_conformance(kind, gate, depth):
    check_estimator(kind(2, gate=gate, depth=depth, n_init=1, max_iter=2), on_skip=None)


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("depth", [1, 2])
def test_two_planes_are_told_apart(gate, depth):
    y = np.where(X[:, 0] > 0, 2 + X[:, 1], -2 * X[:, 1])
    model = MixtureOfExperts(2, gate=gate, depth=depth, max_iter=20, random_state=0).fit(X, y)
    assert model.predict([[0.7, 0.5], [-0.7, 0.5]]) == pytest.approx([2.5, -1], abs=0.15)
    assert model.gate_proba(X).shape == (300, 2**depth)


def test_linear_experts_solve_exclusive_or():
    y = X[:, 0] * X[:, 1] > 0
    assert MixtureOfExpertsClassifier(max_iter=15, random_state=0).fit(X, y).score(X, y) > 0.95
