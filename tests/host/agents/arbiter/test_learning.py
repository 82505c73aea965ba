from operator import itemgetter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from picosla.agents.arbiter import ARBITRATIONS, Agent, BunnyWorld, FoodAndPredator, Module, Tiles
from picosla.errors import InputError


class Menu(gymnasium.Env):
    """One state. Each action pays each goal what its column says, and ends the episode."""

    def __init__(self, payoffs, start=0):
        self.payoffs = np.array(payoffs, float)
        self.action_space = gymnasium.spaces.Discrete(self.payoffs.shape[1], start=start)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.payoffs[:, action - self.action_space.start], True, False, {}


def by_objective(count):
    return [Module(f"goal {at}", lambda obs: obs, lambda obs, info, at=at: info["reward"][at]) for at in range(count)]


def bunny(arbitration="hydra-q", food=1, wolf=1, reward=None, form=tuple):
    modules = [
        Module("food", lambda o: form([o["bunny"], o["food"]]), lambda o, info: food * (1 if info["fed"] else -0.1)),
        Module("wolf", itemgetter("bunny", "wolf", "phase"), lambda o, info: wolf * (-1 if info["caught"] else 0.1)),
    ]
    return Agent(modules, reward, arbitration)


def sights(count=200):
    return [BunnyWorld().reset(seed=seed)[0] | {"phase": seed % 2} for seed in range(count)]


def test_the_bunny_world_has_the_known_random_and_optimal_scores():
    x, y = np.divmod(np.arange(25), 5)
    moves = np.stack(
        [np.clip(x + dx, 0, 4) * 5 + np.clip(y + dy, 0, 4) for dx, dy in ((0, 1), (0, -1), (-1, 0), (1, 0))], 1
    )
    b, w, f = np.indices((25, 25, 25))
    chased = w + np.where(x[b] != x[w], 5 * np.sign(x[b] - x[w]), np.sign(y[b] - y[w]))
    values, q = np.zeros((2, 25, 25, 25)), np.zeros((2, 25, 4, 25, 25))
    for _ in range(150):
        for phase, wolf in enumerate((w, chased)):
            after = values[1 - phase]
            free = np.where(b == f, 1 + after.mean(2)[b, wolf], 0.5 + after[b, wolf, f])
            q[phase] = np.where(wolf == b, after.mean(0)[wolf, f], free)[moves]
        gain = 0.9 * q.max(2) + 0.1 * q.mean(2) - values
        values += gain / 2
    assert gain.mean() == pytest.approx(0.594, abs=0.001)

    best, chance = q.argmax(2), np.random.default_rng(0)
    policies = {
        0.594: lambda o: best[o["phase"], o["bunny"], o["wolf"], o["food"]],
        0.439: lambda o: chance.integers(4),
    }
    for expected, policy in policies.items():
        env, total = BunnyWorld(), 0
        obs = env.reset(seed=1)[0]
        for _ in range(40_000):
            obs, reward, *_ = env.step(policy(obs))
            total += reward
        assert total / 40_000 == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("world", [BunnyWorld, FoodAndPredator])
def test_the_worlds_conform(world):
    check_env(world(), skip_render_check=True)


def test_hydra_q_beats_a_plain_sum_in_the_bunny_world():
    scores = {}
    for method in ("hydra-q", "gm-sarsa"):
        agent = bunny(method)
        agent.learn(BunnyWorld(), steps=150_000)
        scores[method] = agent.evaluate(BunnyWorld(), 30_000, seed=1).score
    assert scores["hydra-q"] > max(0.55, scores["gm-sarsa"] + 0.01)


@pytest.mark.parametrize("method", ARBITRATIONS)
def test_only_hydra_q_is_blind_to_units(method):
    def policy(**scales):
        agent = bunny(method, **scales)
        agent.learn(BunnyWorld(), 5000)
        agent.learn(BunnyWorld(), 5000)
        return [agent.act(obs) for obs in sights()]

    assert (policy() == policy(food=1000) == policy(food=0.37, wolf=10)) == (method == "hydra-q")


@pytest.mark.parametrize(
    ("method", "action"), [("gm-q", 2), ("gm-sarsa", 2), ("top-q", 0), ("negotiated-w", 1), ("hydra-q", 3)]
)
def test_each_method_follows_its_definition(method, action):
    # The sums are 10, 17, 18 and 16. The first goal has the top value, and the second the most to lose.
    env = Menu([[10, 7, 9, 6], [0, 8, 7, 6], [0, 2, 2, 4]], start=5)
    agent = Agent(by_objective(3), lambda obs, info: info["reward"][2], method)
    agent.learn(env, 500)
    assert agent.act(0) == 5 + action


def test_the_referee_serves_a_greater_good_that_is_no_weighted_sum():
    agent = Agent(by_objective(2), lambda obs, info: min(info["reward"]))
    agent.learn(Menu([[10, 0, 3], [0, 10, 3]]), 3000)
    assert agent.act(0) == 2


def test_weights_follow_the_greater_good():
    agent = bunny(reward=lambda obs, info: info["fed"])
    agent.learn(BunnyWorld(), 50_000)
    weights = np.mean([list(agent.explain(obs).weights.values()) for obs in sights()], axis=0)
    assert weights[0] > 3 * abs(weights[1])


@pytest.mark.parametrize("method", ARBITRATIONS)
def test_an_explanation_accounts_for_the_action(method):
    agent = bunny(method)
    agent.learn(BunnyWorld(), 10_000)
    for obs in sights(50):
        why = agent.explain(obs)
        scores = sum(why.weights[name] * np.array(why.preferences[name]) for name in why.weights) + why.own_vote
        assert why.action == agent.act(obs)
        assert scores == pytest.approx(why.scores)
        assert why.winner in str(why)
    agent = Agent(by_objective(2), arbitration=method)
    agent.learn(Menu([[5, 0, 1], [0, 2, 1]]), 500)
    why = agent.explain(0)
    assert (why.wanted, why.winner, why.action) == ({"goal 0": 0, "goal 1": 1}, "goal 0", np.argmax(why.scores))


def test_a_state_may_be_an_array_a_list_or_a_dict():
    policies = []
    for form in (tuple, list, np.array, lambda parts: dict(enumerate(parts)), lambda parts: (np.array(parts), None)):
        agent = bunny(form=form)
        agent.learn(BunnyWorld(), 3000)
        states = agent.states
        policies.append([agent.act(obs) for obs in sights()])
        assert agent.states == states
    assert all(policy == policies[0] for policy in policies)


@pytest.mark.parametrize("state", [lambda obs: float("nan"), lambda obs: np.array([1, np.nan], np.float32)])
def test_a_missing_reading_is_one_state(state):
    agent = Agent([Module("blind", state, lambda obs, info: info["reward"][0])])
    agent.learn(Menu([[0, 1]]), 100)
    assert (agent.states, agent.act(0)) == ({"blind": 1}, 1)


def test_memory_is_the_sum_of_the_state_spaces():
    modules = [
        Module(f"food {n}", itemgetter("agent", f"food_{n}"), lambda obs, info, n=n: info[f"ate_{n}"])
        for n in range(1, 6)
    ]
    agent = Agent(modules)
    agent.learn(FoodAndPredator(3, 5), 20_000)
    assert list(agent.states.values()) == [81] * 5
    assert agent.memory_bytes < 200_000


def test_it_finds_the_shortest_walk_along_the_cliff():
    env = gymnasium.make("CliffWalking-v1", max_episode_steps=200)
    agent = Agent([Module("walk", lambda obs: obs, lambda obs, info: info["reward"])])
    agent.learn(env, 20_000)
    assert agent.evaluate(env, 200).per_episode["walk"] == -13


@pytest.mark.filterwarnings("ignore:.*precision lowered")
def test_it_reaches_the_farthest_treasure():
    env = pytest.importorskip("mo_gymnasium").make("deep-sea-treasure-v0")
    agent = Agent(by_objective(2), lambda obs, info: info["reward"] @ [0.95, 0.05])
    agent.learn(env, 30_000)
    returns = agent.evaluate(env, 100).per_episode
    assert (returns["goal 0"], returns["goal 1"]) == pytest.approx((23.7, -19))


class Dial(gymnasium.Env):
    """Pays for saying which half a number is in. No number comes twice."""

    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number = self.np_random.random(1)
        return self.number, {}

    def step(self, action):
        reward = float(action == (self.number[0] > 0.5))
        return self.reset()[0], reward, False, False, {}


@pytest.mark.parametrize("tiles", [Tiles(0.1), None])
def test_a_continuous_state_is_tile_coded(tiles):
    agent = Agent([Module("dial", lambda obs: obs, lambda obs, info: info["reward"], tiles=tiles)], discount=0.5)
    agent.learn(Dial(), 5000)
    assert agent.evaluate(Dial(), 1000, seed=1).score > 0.95
    assert agent.states["dial"] < 100


def test_rewards_may_span_many_orders_of_magnitude():
    agent = Agent(by_objective(1), exploration=1)
    env = Menu([[1e-39, 1e-39]])
    agent.learn(env, 10)
    env.payoffs[0, 1] = 1e20
    agent.learn(env, 200)
    assert agent.act(0) == 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Agent([]), "list of 1 to 64"),
        (lambda: Agent(by_objective(1) * 2), "'goal 0' is taken"),
        (lambda: Agent(by_objective(1), arbitration="hydra"), "use hydra-q"),
        (lambda: Agent(by_objective(1), discount=1), "discount"),
        (lambda: Module("a", "x", len), "state of a must be a function"),
        (lambda: Tiles([1, 0]), "above 0"),
        (lambda: bunny().act({}), "learned nothing"),
        (lambda: bunny().learn(BunnyWorld(), 0), "steps"),
        (lambda: bunny().learn(gymnasium.make("Pendulum-v1"), 1), "Discrete"),
        (lambda: bunny(food=np.nan).learn(BunnyWorld(), 5), "reward of 'food'"),
        (lambda: bunny(reward=lambda obs, info: None).learn(BunnyWorld(), 5), "reward of 'greater good'"),
        (lambda: bunny(reward=lambda obs, info: np.ones(2)).learn(BunnyWorld(), 5), "one number"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_guessed_tiles_widen_when_the_states_outgrow_them():
    env = Dial()
    span = [0.01]
    agent = Agent([Module("dial", lambda obs: obs * span[0], lambda obs, info: info["reward"])], discount=0.5)
    agent.learn(env, 1000)
    span[0] = 1
    agent.learn(env, 6000)
    assert agent.evaluate(env, 1000, seed=1).score > 0.95
    assert agent.states["dial"] < 100
