import re

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from picosla.agents.planner import Theory, TheoryLearner
from picosla.agents.planner.banding import attribute_of
from picosla.agents.planner.memory import Memory

PLANTED = Theory.from_rules(
    [({}, 0.1), ({"x0": 1}, 0.4), ({"x0": 1, "x1": 2}, 0.8), ({"x0": 1, "x2": 0}, 0.7), ({"x3": 0, "x4": 0}, 0.6)]
)


def sample(rows, seed=0):
    chance = np.random.default_rng(seed)
    X = chance.integers(3, size=(rows, 9))
    slots = [each.slots_of(X[:, int(each.name[1])]) for each in PLANTED.language.attributes]
    truth = PLANTED.chances(np.array(slots))[:, 0]
    return X, chance.random(rows) < truth, truth


def test_it_conforms_to_scikit_learn():
    check_estimator(TheoryLearner(effort=20), on_skip=None)


def test_it_finds_a_planted_theory_and_counts_its_cases():
    X, y, truth = sample(8000)
    learner = TheoryLearner().fit(X, y)
    found = {frozenset(rule.conditions.values()): rule for rule in learner.rules_}
    assert set(found) == {frozenset(rule.conditions.values()) for rule in PLANTED.rules}
    assert np.abs(learner.predict_proba(X)[:, 1] - truth).max() < 0.05
    assert np.flatnonzero(learner.feature_importances_).tolist() == [0, 1, 2, 3, 4]
    fits = (X[:, 0] == 1) & (X[:, 1] == 2)
    alone = fits & (X[:, 2] != 0) & (X[:, 3] + X[:, 4] > 0)
    rule = found[frozenset(["x0 is 1", "x1 is 2"])]
    assert (rule.counts[True], rule.matches[True]) == (y[alone].sum(), y[fits].sum())
    assert len(learner.theories_) == 3


def test_noise_gives_no_rules_unless_theories_cost_nothing():
    X, _, _ = sample(500)
    y = np.random.default_rng(1).random(500) < 0.5
    sizes = {
        encoding: len(TheoryLearner(encoding=encoding, effort=100).fit(X, y).rules_)
        for encoding in ("uniform", "rules", "features", "terms")
    }
    assert sizes.pop("uniform") > 3
    assert set(sizes.values()) == {1}


def test_features_that_matter_only_together():
    X = np.random.default_rng(0).integers(2, size=(2000, 10))
    y = X[:, 2] ^ X[:, 5] ^ X[:, 7]
    learner = TheoryLearner(effort=500).fit(X[:1500], y[:1500])
    assert learner.score(X[1500:], y[1500:]) == 1
    assert learner.theory_.features == ["x2", "x5", "x7"]


def test_every_theory_kept_is_uniquely_predictive_even_if_the_truth_is_a_ring():
    X, _, _ = sample(6000)
    a, b, c = (X[:, :3] == 1).T.astype(int)
    y = np.random.default_rng(1).logistic(size=len(X)) < 2.5 * (a * b + b * c - a * c) - 1
    for theory in TheoryLearner(effort=300).fit(X, y).theories_:
        assert len(theory.rules) >= 4
        assert str(Theory.from_json(theory.to_json())) == str(theory)


def test_a_frame_of_text_numbers_and_gaps():
    pd = pytest.importorskip("pandas")
    chance = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"mode": chance.choice(["eco", "full", "off", None], 3000), "heat": chance.uniform(0, 90, 3000)}
    )
    frame["fan"] = pd.Series(chance.choice([1, 2, None], 3000), dtype="Int64")
    fault = pd.Series(np.where((frame["mode"] == "full") & (frame["heat"] >= 63), "trip", "none"), name="fault")
    learner = TheoryLearner().fit(frame, fault)
    assert len(learner.rules_) == 2
    assert re.match(r"If mode is full and heat ≥ 63[.\d]*, then fault is trip with prob", str(learner.rules_[1]))
    new = pd.DataFrame({"mode": ["full", "unheard of", "full"], "heat": [500.0, 80, np.nan], "fan": [1, 7, 2]})
    assert learner.predict(new).tolist() == ["trip", "none", "none"]


def test_measurements_are_cut_where_a_small_tree_would_cut_them():
    chance = np.random.default_rng(0)
    heat, counts = chance.uniform(0, 90, 2000), chance.integers(1, 4, 2000)
    outcomes = np.where(chance.random(2000) < 0.2, chance.integers(3, size=2000), np.digitize(heat, [7, 40, 61]) % 3)
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=4).fit(heat[:, None], outcomes, counts).tree_
    edges = attribute_of("heat", heat, outcomes, counts).values
    assert {np.sum(heat < cut) for cut in tree.threshold[tree.feature == 0]} <= {np.sum(heat < edge) for edge in edges}


def test_a_dict_of_lists_may_have_gaps():
    learner = TheoryLearner().fit({"mode": ["eco", np.nan] * 20}, ["cool", "hot"] * 20)
    assert learner.theory_.language.attributes[0].values == ("eco",)


def test_partial_fit_learns_from_a_stream_in_bounded_memory():
    X, y, truth = sample(12_000)
    learner = TheoryLearner(memory=3000, effort=600)
    for rows in np.split(np.arange(len(X)), [1, 2, 3, *range(500, len(X), 500)]):
        learner.partial_fit(X[rows], y[rows])
    assert len(learner._induction.memory.rows) <= 3000
    assert np.abs(learner.predict_proba(X)[:, 1] - truth).mean() < 0.04


def test_partial_fit_meets_new_values_and_classes():
    learner = TheoryLearner().partial_fit([["b", 1]] * 30 + [["c", 1]] * 30, ["y"] * 30 + ["z"] * 30)
    learner.partial_fit([["a", 0]] * 30, ["x"] * 30)
    assert learner.predict([["a", 0], ["b", 1], ["c", 1]]).tolist() == ["x", "y", "z"]


def test_a_full_memory_is_a_fair_sample_of_old_and_new():
    memory = Memory(1, capacity=1000)
    for rows in np.arange(20_000.0).reshape(40, 500, 1):
        memory.add(rows)
    assert 800 < len(memory.rows) <= 1000
    assert np.mean(memory.rows < 10_000) == pytest.approx(0.5, abs=0.06)
