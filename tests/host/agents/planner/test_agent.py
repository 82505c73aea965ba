import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from picosla import BoardEnv
from picosla.agents.environments import open_environment
from picosla.agents.heater import TEMPERATURES, best_mean_output, heater_model, heater_world
from picosla.agents.planner import Planner, RalphWorld, goals
from picosla.agents.planner.bias import accuracy, choose_bias, discounted_accuracy
from picosla.errors import InputError


class Orchard(gymnasium.Env):
    """Action 0 picks up a pebble. Action 1 costs a little, and its third use in a row brings fruit. Wind is noise."""

    observed = ("height", "wind")
    action_space = gymnasium.spaces.Discrete(2, start=5)
    observation_space = gymnasium.spaces.MultiDiscrete([3, 4])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.height = 0
        return np.array([0, 0]), {}

    def step(self, action):
        reward = 0.1 if action == 5 else 2.0 if self.height == 2 else -0.1
        self.height = 0 if action == 5 else (self.height + 1) % 3
        return np.array([self.height, self.np_random.integers(4)]), reward, False, False, {}


def trained(env, steps, **options):
    planner = Planner(env, seed=0, **options)
    planner.learn(steps)
    return planner


def test_it_adopts_the_feature_that_matters_and_explores_a_quarter_of_the_time():
    planner = trained(Orchard(), 500)
    assert list(planner.goals) == ["utility", "height"]
    assert planner.goals["utility"].bias.features == ("height", "action")
    assert planner.evaluate(1).mean_utility == pytest.approx(0.6, abs=0.01)
    assert np.mean(np.array(planner.learn(3000).utilities) == 0.1) == pytest.approx(0.25 / 2, abs=0.02)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"depth": 3}, [0.3, 1.8]),
        ({"depth": 2}, [0.2, 0.0]),
        ({"depth": 1}, [0.1, -0.1]),
    ],
)
def test_expected_utility_to_a_fixed_depth(options, expected):
    planner = trained(Orchard(), 300, long_run=False, discount=1, **options)
    assert planner.expected_utilities([0, 0]) == pytest.approx(expected, abs=0.03)


def test_without_new_goals_it_is_short_sighted():
    planner = trained(Orchard(), 200, adopt_goals=False)
    assert (list(planner.goals), planner.act([0, 0])) == (["utility"], 5)


def test_accuracy_from_a_uniformity_and_along_a_learning_curve():
    assert accuracy(0.7**2 + 3 * 0.1**2, 4) == pytest.approx(0.7)
    steps = np.arange(5000)
    exact = np.average(0.5 + 0.4 * (steps + 10) / (steps + 30), weights=0.99**steps)
    assert discounted_accuracy(0.5, 0.9, cells=400, examples=10, discount=0.99) == pytest.approx(exact, abs=0.002)


def test_a_slow_learner_in_a_hurry_takes_the_smaller_bias():
    chance = np.random.default_rng(0)
    columns = {name: chance.integers(size, size=3000) for name, size in (("main", 2), ("detail", 20), ("noise", 3))}
    outcomes = columns["main"] ^ (columns["detail"] == 0)

    def chosen(discount):
        curve = lambda examples, cells: examples / (examples + 100 * cells)  # noqa: E731
        return choose_bias(columns, outcomes, np.ones(3000, int), discount=discount, curve=curve).features

    assert (chosen(0.99), chosen(0.999999)) == (("main",), ("main", "detail"))


def test_a_strict_bias_seldom_takes_in_noise_and_keeps_what_matters():
    chance, wide, strict = np.random.default_rng(0), [], []
    for _ in range(20):
        columns = {name: chance.integers(3, size=500) for name in ("main", "rest", *"abcde")}
        outcomes = (columns["main"] + 3 * columns["rest"] + chance.integers(3, size=500)) % 9
        wide += choose_bias(columns, outcomes, np.ones(500, int), discount=0.9995).features[2:]
        strict += choose_bias(columns, outcomes, np.ones(500, int), discount=0.9995, strict=True).features
    assert strict.count("main") == strict.count("rest") == 20
    assert len(strict) - 40 <= 2 < len(wide)


def test_a_given_uniformity_leads_until_the_data_outweigh_it():
    planner = trained(Orchard(), 10, uniformities={"utility": {("wind", "height"): 1.0}})
    assert planner.goals["utility"].bias.features == ("height", "wind", "action")
    planner = trained(Orchard(), 1000, uniformities={"utility": {"wind": 1.0}})
    assert "height" in planner.goals["utility"].bias.features


def test_on_the_overheating_plant_its_policy_is_near_the_exact_optimum():
    with heater_world() as env:
        planner = trained(env, 1500)
    states = np.arange(TEMPERATURES)
    policy = [planner.act([2, temperature]) for temperature in states]
    chances, output = (each[states, policy] for each in heater_model())
    earned = sum(np.linalg.matrix_power(chances, step)[0] @ output for step in range(200)) / 200
    assert earned > 0.95 * best_mean_output(200)


def test_it_finds_the_shortest_way_along_the_cliff():
    assert trained(open_environment("CliffWalking"), 800).evaluate(2).returns == [-13, -13]


def test_in_ralph_it_adopts_being_at_food_and_learns_to_munch_there():
    planner = trained(RalphWorld(size=5, pursuers=0), 400)
    assert planner.goals["at_food"].adopted_at > 0
    assert planner.theories["utility"].predict({"at_food": "yes", "action": "munch"})[1] > 0.9
    assert planner.evaluate(3).mean_return > 0  # acting at random earns about -5


def test_ralph_conforms_to_gymnasium():
    check_env(open_environment("ralph").unwrapped)


def test_it_never_asks_for_an_excluded_action_and_maximises_the_goal_named():
    asked = []

    class Board(BoardEnv):
        def step(self, action):
            asked.append(action)
            return super().step(action)

    inputs = {"power": {"pin": 26, "bins": 2}}
    with Board(actions=4, exclude=[3], inputs=inputs, simulate=lambda action: {26: action}, port="emulator") as env:
        assert trained(env, 200, goal="Power").evaluate(1).mean_utility == pytest.approx(2, abs=0.01)
        planner = trained(env, 100, goal="1")
    assert set(asked) == {planner.act(0) for _ in range(50)} == {0, 1, 2}


def test_a_live_plant_is_on_its_safe_action_while_the_theories_are_revised(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "applied", applied := [], raising=False)
    (plant := tmp_path / "plant.py").write_text("from sys import applied\napply = applied.append\nmeasure = lambda: 0")
    held, search = set(), goals.best_theories
    monkeypatch.setattr(goals, "best_theories", lambda *a, **k: held.add(applied[-1]) or search(*a, **k))
    with BoardEnv(plant=plant, actions=3, safe_action=2, range="0:1", settle=0, port="host") as env:
        trained(env, 100)
    assert (set(applied), held) == ({0, 1, 2}, {2})


def test_a_goal_may_name_what_only_a_step_tells():
    assert 0 < np.mean(Planner(open_environment("bunny"), goal="fed or caught", seed=0).learn(39).utilities) < 0.5


@pytest.mark.parametrize("revisions", range(4))
def test_it_can_be_saved_when_a_revision_is_interrupted(revisions, tmp_path, monkeypatch):
    search, fuse, planner = goals.best_theories, iter(range(revisions)), Planner(Orchard(), seed=0)

    def interrupted(*arguments, **options):
        if next(fuse, None) is None:
            raise KeyboardInterrupt
        return search(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(goals, "best_theories", interrupted)
        planner.learn(500)
    planner.save(tmp_path / "planner.json")
    assert Planner.load(tmp_path / "planner.json", Orchard()).steps == planner.steps > 0


def test_a_loaded_planner_expects_the_same_and_goes_on(tmp_path):
    planner, path = trained(Orchard(), 300), tmp_path / "planner.json"
    planner.save(path)
    loaded = Planner.load(path, Orchard())
    assert loaded.expected_utilities([1, 3]) == pytest.approx(planner.expected_utilities([1, 3]))
    loaded.learn(50)
    assert sum(loaded.theories["utility"].rules[0].matches.values()) == 350
    with pytest.raises(InputError, match="learned with 2 actions"):
        Planner.load(path, RalphWorld())
    with pytest.raises(InputError, match="goal cannot change"):
        Planner.load(path, Orchard(), goal="height")
