import numpy as np
import pytest

from picosla.agents.surveyor import minimise
from picosla.agents.surveyor.optimisers import genetic, mimic
from picosla.errors import InputError


def test_mimic_keeps_the_dependencies_that_crossover_breaks():
    rng = np.random.default_rng(0)
    free = rng.random((200, 4)) < 0.5
    parents = np.hstack([free, ~free])
    kept = [
        np.mean((children := breed(parents, np.zeros(200), 500, rng))[:, :4] != children[:, 4:])
        for breed in (mimic, genetic)
    ]
    assert kept[0] > 0.97
    assert kept[1] < 0.8


@pytest.mark.parametrize("method", ["mimic", "genetic"])
def test_a_hidden_word_is_found_without_repeating_an_action(method):
    actions, costs = minimise(
        lambda batch: np.bitwise_count(batch ^ 0x5A3C), bits=16, budget=500, method=method, seed=0
    )
    assert len(set(actions)) == len(costs) == 500
    assert actions[costs.argmin()] == 0x5A3C


def test_the_budget_may_be_the_whole_space():
    assert sorted(minimise(lambda batch: batch, bits=3, budget=8, seed=0)[0]) == list(range(8))


@pytest.mark.parametrize("cost", [lambda batch: 1.0, lambda batch: batch * np.nan])
def test_each_action_needs_a_cost(cost):
    with pytest.raises(InputError, match="a number for each"):
        minimise(cost, bits=8, budget=60, seed=0)
