import itertools

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from picosla.agents.advisor import FuzzyMinMax
from picosla.errors import InputError

SHAPES = ["box", "sphere", "ellipsoid"]


@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_a_scikit_learn_classifier(shape):
    check_estimator(FuzzyMinMax(shape=shape), on_skip=None)
    assert cross_val_score(FuzzyMinMax(shape=shape), *load_wine(return_X_y=True)).mean() > 0.9


def test_membership_is_simpsons_formula():
    low, high, gamma = np.array([0.2, 0.3]), np.array([0.4, 0.6]), 4
    model = FuzzyMinMax(1, gamma).fit([low, high], [0, 0])
    points = np.random.default_rng(0).random((50, 2))
    sides = [np.maximum(0, 1 - np.maximum(0, gamma * np.minimum(1, gap))) for gap in (points - high, low - points)]
    assert model.memberships(points)[:, 0] == pytest.approx(sum(sides).sum(axis=1) / 4)


def test_overlapping_boxes_meet_halfway_on_the_axis_of_least_overlap():
    model = FuzzyMinMax(1).fit([[0.1, 0.1], [0.5, 0.6], [0.8, 0.9], [0.4, 0.2]], [0, 0, 1, 1])
    assert model.cells_.vectors == pytest.approx(np.array([[[0.1, 0.1], [0.45, 0.6]], [[0.45, 0.2], [0.8, 0.9]]]))


def test_the_best_box_that_can_expand_does():
    """The last point is nearest the first box, which is full."""
    model = FuzzyMinMax(0.3).fit([[0.0], [0.3], [0.6], [0.35]], [0] * 4)
    assert model.cells_.vectors[..., 0].tolist() == [[0, 0.3], [0.35, 0.6]]


@pytest.mark.parametrize("shape", SHAPES)
def test_no_point_lies_within_two_classes_unless_they_may_overlap(shape):
    rng = np.random.default_rng(1)
    points, classes, probes = rng.random((200, 2)), rng.integers(3, size=200), rng.random((5000, 2))
    for overlap in (False, True):
        model = FuzzyMinMax(0.3, shape=shape, overlap=overlap).fit(points, classes)
        assert ((model.memberships(probes) == 1).sum(axis=1) > 1).any() == overlap
    assert model.memberships(points)[-1, classes[-1]] == pytest.approx(1)


@pytest.mark.parametrize("shape", SHAPES)
def test_one_point_at_a_time_is_the_same_as_all_at_once(shape):
    rng = np.random.default_rng(2)
    points, classes = rng.random((60, 3)), rng.choice(["c", "b", "a"], 60)
    whole, pieces = FuzzyMinMax(0.3, shape=shape).fit(points, classes), FuzzyMinMax(0.3, shape=shape)
    for point, name in zip(points, classes, strict=True):
        pieces.partial_fit([point], [name])
    assert np.array_equal(whole.memberships(points), pieces.memberships(points))


@pytest.mark.parametrize("bounds", [3, (1, 0), (0, np.nan), ([0, 0], [1, 1])])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(InputError, match="bounds"):
        FuzzyMinMax(bounds=bounds).fit([[0], [1]], [0, 1])


def test_a_point_may_have_several_classes():
    points = np.array(list(itertools.product(np.linspace(0, 1, 11), repeat=2)))
    model = FuzzyMinMax(0.2).fit(points, np.column_stack([points[:, 0] < 0.65, points[:, 0] > 0.35]))
    assert model.predict([[0.12, 0.33], [0.52, 0.77], [0.93, 0.05]]).tolist() == [[1, 0], [1, 1], [0, 1]]
