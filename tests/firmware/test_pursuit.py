"""The pursuit automaton against a float model, and at its limits."""

import numpy as np
import pytest

import picosla
from picosla.errors import InputError
from picosla.runs.offline import OfflineEngine
from picosla.runs.options import resolve
from picosla_fw import slots


def engine_for(table=None, *, seed=0, **options):
    engine = OfflineEngine(resolve(table, paced=False, scheme="pursuit", **options), compiled=True)
    engine.begin(seed)
    return engine


def answer(engine, reading):
    """Give an ADC reading. Returns the action that it answered, and the penalty that it became."""
    words, action = engine.arena.words, engine.action()
    words[slots.SOURCE], words[slots.READING] = slots.FROM_CALLER, reading
    engine.step(1)
    return action, engine.last_penalty()


def right_chances(engine):
    nodes = range(3, 2 * engine.config["actions"], 2)
    return np.array([engine.kernel.chance_of_node(engine.arena.address, node) / 32768 for node in nodes])


class FloatModel:
    """The rule as the docs write it."""

    def __init__(self, right, rate, discretised):
        self.right, self.rate, self.discretised = right, rate, discretised
        self.actions = len(right) + 1
        self.means, self.counts = np.full(self.actions, 0.5), np.full(self.actions, 2)
        self.leaves = self.under(1)

    def under(self, node):
        return [node] if node >= self.actions else self.under(2 * node) + self.under(2 * node + 1)

    def estimate(self, node):
        return max(self.means[self.leaves.index(leaf)] for leaf in self.under(node))

    def learn(self, action, penalty, reward):
        self.counts[action] = min(255, self.counts[action] + 1)
        self.means[action] += (reward - self.means[action]) / self.counts[action]
        node = self.leaves[action] // 2
        while node and not penalty:
            lead, right = np.sign(self.estimate(2 * node + 1) - self.estimate(2 * node)), self.right[node - 1]
            step = 0.5 if self.discretised else 1 - right if lead > 0 else right
            self.right[node - 1] = np.clip(right + lead * self.rate * step, 1 / 1024, 1 - 1 / 1024)
            node //= 2


@pytest.mark.parametrize("discretised", [False, True])
@pytest.mark.parametrize("actions", [2, 7, 16, 21])
def test_update_agrees_with_a_float_model(actions, discretised):
    rng = np.random.default_rng(actions)
    losses = rng.permutation(np.linspace(0.1, 0.9, actions))
    engine = engine_for(plant="adc", actions=actions, learning_rate=1 / 64, discretised=discretised)
    model = FloatModel(right_chances(engine), 1 / 64, discretised)
    for _ in range(600):
        reading = round(65535 * (losses[engine.action()] + rng.uniform(-0.1, 0.1)))
        model.learn(*answer(engine, reading), 1 - reading / 65535)
        assert right_chances(engine) == pytest.approx(model.right, abs=0.001)


def test_readings_separate_actions_that_penalties_could_not():
    for seed in range(10):
        engine = engine_for(plant="adc", actions=2, seed=seed)
        for _ in range(1000):
            answer(engine, 32768 + 300 * (1 - 2 * engine.action()))
        assert engine.best() == 1


@pytest.mark.parametrize("discretised", [False, True])
def test_finds_the_needle(discretised):
    engine, ends = engine_for("needle", discretised=discretised), []
    for seed in range(100):
        engine.begin(seed)
        engine.step(5000)
        ends.append(engine.best())
    assert np.mean(np.equal(ends, 40)) >= 0.95


@pytest.mark.parametrize("discretised", [False, True])
def test_follows_a_change_after_a_long_certainty(discretised):
    engine = engine_for([[0, 1, 1, 1], [1, 1, 1, 0]], switch_at=3_000_000, discretised=discretised)
    engine.step(3_000_000)
    assert engine.best() == 0
    assert right_chances(engine)[0] == 1 / 1024
    engine.step(200_000)
    assert engine.best() == 3


def test_excluded_actions_are_neither_taken_nor_pursued():
    table = [0, 0, 0.9, 0, 0.9, 0, 0.7, 0, 0, 0, 0.9]
    run = picosla.run(table, scheme="pursuit", exclude="0,1,3,5,7-9", safe_action=2, seed=1, port="emulator")
    assert set(run.actions.tolist()) == {2, 4, 6, 10}
    assert run.best_action == 6


def test_a_prior_shortens_the_search():
    runs = [
        picosla.run("needle", scheme="pursuit", prior=prior, iterations=300, seed=1, port="emulator")
        for prior in (None, "needle")
    ]
    assert runs[0].penalties.mean() > 0.8
    assert runs[1].penalties.mean() < 0.35


def test_limits():
    assert resolve(np.zeros(16384), scheme="pursuit").actions == 16384
    with pytest.raises(InputError, match="lrp"):
        resolve(np.zeros(32768), scheme="pursuit")
    for options in ({"learning_rate": 0}, {"learning_rate": 1e-5, "discretised": True}):
        with pytest.raises(InputError, match="learning_rate must be from"):
            resolve("needle", scheme="pursuit", **options)
