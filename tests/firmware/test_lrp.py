"""The 1979 rule against a float model, exact chances, and the report's behaviour."""

import numpy as np
import pytest

import picosla
from picosla.runs.offline import OfflineEngine
from picosla.runs.options import resolve
from picosla.runs.replay import path_probabilities, path_to


def engine_for(table, *, compiled=True, seed=0, **options):
    engine = OfflineEngine(resolve(table, paced=False, **{"scheme": "lrp"} | options), compiled=compiled)
    engine.begin(seed)
    return engine


def chance_of(engine, action):
    path = path_to(action, engine.config["actions"])
    return np.prod([engine.kernel.chance_of_node(engine.arena.address, node) / 32768 for node in path])


def float_model(run, alpha, beta, lag):
    """The rule as the docs write it, given the run's actions and responses. The chance of each node."""
    chance = np.full(2 * run.action_count, 0.5)
    for action, penalty in zip(run.actions, run.penalties, strict=True):
        node = action + run.action_count
        while node > 1:
            taken = chance[node]
            aim = beta * taken if penalty else 1 - alpha * (1 - taken)
            chance[node] = taken + lag * (aim - taken)
            chance[node ^ 1] = 1 - chance[node]
            node >>= 1
    return chance


@pytest.mark.parametrize(
    ("options", "alpha", "beta", "lag", "tolerance"),
    [
        ({"scheme": "lrp"}, 0.437, 0.992, 3 / 32, 0.004),
        ({"scheme": "lrp", "alpha": 0.25, "beta": 0.875, "addie_bits": 16}, 0.25, 0.875, 3 / 32, 0.0005),
        ({"scheme": "lri", "alpha": 0.125, "addie_clocks": 40}, 0.125, 1, 40 / 4096, 0.006),
        ({"scheme": "lrp", "alpha": 0, "beta": 0, "addie_bits": 16, "addie_clocks": 65536}, 0, 0, 1, 0.0001),
    ],
)
def test_update_agrees_with_a_float_model(options, alpha, beta, lag, tolerance):
    run = picosla.run("neville", iterations=300, seed=4, port="emulator", **options)
    expected = float_model(run, alpha, beta, lag)[path_to(run.best_action, 128)]
    assert path_probabilities(run).branches[-1] == pytest.approx(expected, abs=tolerance)


def test_steps_far_below_one_count_add_up():
    """Each is 0.008 counts, which truncation would lose."""
    ends = []
    for seed in range(200):
        engine = engine_for([0, 1], scheme="lri", alpha=0.99, addie_bits=8, addie_clocks=2, seed=seed)
        engine.step(10_000)
        ends.append(chance_of(engine, 0))
    logistic = 1 / (1 + np.exp(-10_000 * 0.01 * 2 / 256))
    assert np.mean(ends) == pytest.approx(logistic, abs=0.005)


@pytest.mark.parametrize("actions", [2, 3, 5, 6, 7, 129, 1000, 16385])
def test_any_count_starts_uniform(actions):
    engine = engine_for(np.zeros(actions))
    for action in {0, 1, actions // 3, actions // 2, actions - 2, actions - 1}:
        assert chance_of(engine, action) == pytest.approx(1 / actions, rel=0.005)


def test_choices_follow_the_chances_and_are_independent():
    run = picosla.run(np.zeros(21), scheme="lri", alpha=1, iterations=100_000, seed=2, port="emulator")
    pairs = np.bincount(run.actions[:-1] * 21 + run.actions[1:], minlength=441)
    chi_square = ((pairs - pairs.mean()) ** 2 / pairs.mean()).sum()
    assert 330 < chi_square < 560  # 440 degrees of freedom, ±4 standard deviations


def test_ends_on_the_right_hill_and_on_the_optimum_in_under_a_third_of_runs():
    engine, ends = engine_for("neville", noise_bits=4), []
    for seed in range(1000):
        engine.begin(seed)
        engine.step(2000)
        ends.append(engine.best())
    assert 0.23 < np.mean(np.equal(ends, 99)) < 0.33
    assert np.mean(np.greater(ends, 64)) > 0.99


def test_addie_noise_has_the_variance_of_its_clocks():
    engine, steps = engine_for([0, 0], alpha=1, addie_noise=True), []
    for seed in range(3000):
        engine.begin(seed)
        engine.step(1)
        steps.append(chance_of(engine, 1) * 4096 - 2048)
    assert np.mean(steps) == pytest.approx(0, abs=1)
    assert np.var(steps) == pytest.approx(2 * 0.25 * 384, rel=0.1)
