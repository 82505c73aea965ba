import numpy as np
import pytest
from sklearn.base import clone

from picosla.agents.advisor import Advisor
from picosla.agents.advisor.selectors import SELECTORS
from picosla.errors import InputError


def solvers(count, seed, noise=0.05):
    """Times of a direct, an iterative and a multigrid solver, by unknowns, singularity and two idle features."""
    rng = np.random.default_rng(seed)
    unknowns, singular = 10 ** rng.uniform(1, 6, count), rng.random(count)
    times = np.column_stack([unknowns**2 / 1e3, unknowns**1.5 / 30, 3 * unknowns * 30**singular])
    return np.column_stack([unknowns, singular, rng.random((count, 2))]), times * rng.lognormal(0, noise, times.shape)


@pytest.mark.parametrize("selector", SELECTORS)
def test_each_selector_learns_which_solver_is_fastest(selector):
    features, times = solvers(100, 1)
    chosen = clone(Advisor(selector)).fit(*solvers(80, 0)).predict(features)
    assert np.mean(chosen == times.argmin(axis=1)) > 0.7  # the commonest winner has 0.45


@pytest.mark.parametrize("selector", ["trees", "bayes"])
def test_confidence_is_the_hit_rate_in_every_fifth(selector):
    features, times = solvers(2000, 1, noise=0.7)
    chosen, confidence, *_ = Advisor(selector).fit(*solvers(800, 0, noise=0.7)).choose(features)
    hits = times[np.arange(2000), chosen] <= 1.1 * times.min(axis=1)
    fifths = confidence.argsort().reshape(5, -1)
    assert confidence[fifths].mean(axis=1) == pytest.approx(hits[fifths].mean(axis=1), abs=0.1)
    assert hits[fifths[0]].mean() < hits[fifths[-1]].mean() - 0.2


def test_the_manuals_example_is_right_on_every_row_and_between_them():
    def times(unknowns):
        return np.hstack([unknowns**2, 2000 * unknowns])

    known, fresh = np.geomspace(10, 1e6, 60)[:, None], np.geomspace(3, 3e6, 300)[:, None]
    advisor = Advisor().fit(known, times(known))
    assert (advisor.predict(known) == times(known).argmin(axis=1)).all()
    assert (times(fresh)[np.arange(300), advisor.predict(fresh)] < 1.2 * times(fresh).min(axis=1)).all()


def test_one_cost_of_0_changes_little():
    (features, times), fresh = solvers(200, 0), solvers(300, 1)[0]
    usual = Advisor().fit(features, times).predict(fresh)
    times[times.argmin() // 3, 0] = 0
    assert np.mean(Advisor().fit(features, times).predict(fresh) == usual) > 0.95


def test_gaps_failures_and_negative_costs():
    features = np.column_stack([np.linspace(-1, 1, 60), np.ones(60)])
    costs = np.column_stack([np.full(60, np.nan), features[:, 0], -features[:, 0], np.full(60, np.inf)])
    costs[::7, 1] = features[::9, 1] = np.nan
    assert Advisor().fit(features, costs).predict([[-0.7, 1], [0.7, np.nan]]).tolist() == [1, 2]
    assert Advisor().fit([[1]], [[3, 2]]).predict([[5]]).tolist() == [1]
    with pytest.raises(InputError, match="finite"):
        Advisor().fit([[1]], [[np.nan]])


def test_an_unknown_feature_that_decides_leaves_it_unsure():
    sizes = np.arange(1.0, 61)[:, None]
    advisor = Advisor().fit(sizes, np.hstack([sizes**2, np.full((60, 1), 900)]))
    assert advisor.confidence([[np.nan], [5.5]]) == pytest.approx([0.5, 1], abs=0.2)


def test_if_nothing_keeps_to_the_limit_it_gives_the_cheapest_and_its_true_cost():
    sizes = np.arange(1.0, 61)[:, None]
    choice = Advisor().fit(sizes, np.tile([300, 200], (60, 1)), np.zeros((60, 2))).choose([[5.5]])
    assert (choice.methods[0], choice.costs[0], choice.chances_within_limit[0]) == (1, pytest.approx(200), 0)


def test_a_method_that_was_tried_on_few_problems_can_be_chosen():
    features, times = solvers(60, 0)
    times[:, 2] = np.where(np.arange(60) < 15, times.min(axis=1) / 100, np.nan)
    assert (Advisor("cases").fit(features, times).predict(solvers(10, 1)[0]) == 2).all()
