import random
from operator import itemgetter
from pathlib import Path

import numpy as np
import pytest

from picosla.agents import saving
from picosla.agents.arbiter import Agent, BunnyWorld, Module, Tiles
from picosla.errors import InputError

FOOD = {"state": lambda obs: (np.int64(obs["bunny"]), str(obs["food"])), "reward": lambda obs, info: info["fed"]}
WOLF = Module("wolf", itemgetter("bunny", "wolf"), lambda obs, info: -info["caught"], tiles=Tiles(2, tilings=2))
SIGHTS = [BunnyWorld(3).reset(seed=seed)[0] for seed in range(100)]


@pytest.fixture(scope="module")
def agent():
    agent = Agent([Module("food", **FOOD), WOLF], lambda obs, info: info["fed"] - 0.1 * info["caught"])
    agent.learn(BunnyWorld(3), 20_000)
    return agent


def test_a_restored_agent_decides_as_the_saved_one_did(agent, tmp_path):
    agent.save(tmp_path / "a.npz")
    twin = Agent(agent.modules, agent.reward, seed=5)
    twin.restore(tmp_path / "a.npz")
    assert [twin.explain(obs) for obs in SIGHTS] == [agent.explain(obs) for obs in SIGHTS]
    twin.learn(BunnyWorld(3), 100)
    assert (twin.steps, twin.states) == (20_100, agent.states)
    with pytest.raises(InputError, match="holds food, wolf under hydra-q"):
        Agent([WOLF]).restore(tmp_path / "a.npz")
    with pytest.raises(InputError, match="exists"):
        agent.save(tmp_path / "a.npz")


def test_a_saved_module_serves_another_agent_at_once(agent, tmp_path):
    agent.module("food").save(tmp_path / "food.npz")
    food = Module.load(tmp_path / "food.npz", frozen=True, **FOOD)
    alone = Agent([food], arbitration="gm-q")
    assert [alone.act(obs) for obs in SIGHTS] == [agent.explain(obs).wanted["food"] for obs in SIGHTS]

    def fed(module):
        other = Agent([module], FOOD["reward"])
        other.learn(BunnyWorld(3), 100)
        return other.evaluate(BunnyWorld(3), 2000, seed=1).score, other

    (reused, other), (fresh, _) = fed(food), fed(Module("food", **FOOD))
    assert reused > 2 * fresh
    assert [other.explain(obs).wanted["food"] for obs in SIGHTS] == [alone.act(obs) for obs in SIGHTS]


def test_damaged_files_are_refused_or_harmless(agent, tmp_path):
    path, chance = tmp_path / "food.npz", random.Random(0)
    agent.module("food").save(path)
    whole, refused = path.read_bytes(), 0
    for _ in range(100):
        at = chance.randrange(len(whole))
        path.write_bytes(whole[:at] + chance.randbytes(2) + whole[at + 2 :] * chance.randrange(2))
        try:
            loaded = Module.load(path, **FOOD)
        except InputError:
            refused += 1
        else:
            assert (loaded.knowledge.tables["values"] == agent.module("food").knowledge.tables["values"]).all()
    assert refused > 80


def test_pickles_and_later_versions_are_refused(agent, tmp_path, monkeypatch):
    np.savez(tmp_path / "pickle.npz", header=np.array([{}]))
    with pytest.raises(InputError, match="not a saved module"):
        Module.load(tmp_path / "pickle.npz", **FOOD)
    with monkeypatch.context() as later:
        later.setattr(saving, "VERSION", saving.VERSION + 1)
        agent.module("food").save(tmp_path / "later.npz")
    with pytest.raises(InputError, match="upgrade"):
        Module.load(tmp_path / "later.npz", **FOOD)


def test_files_of_the_first_release_open():
    stored, obs = Path(__file__).parent / "format_1", {"bunny": 0, "wolf": 3, "food": 1, "phase": 0}
    agent = Agent([Module("food", **FOOD), WOLF])
    agent.restore(stored / "agent.npz")
    assert (agent.steps, agent.states) == (3000, {"food": 16, "wolf": 13})
    assert agent.explain(obs).scores == pytest.approx([0.2787, 0.0497, -0.0365, -0.2919], abs=1e-4)
    alone = Agent([Module.load(stored / "food.npz", **FOOD)], arbitration="gm-q")
    assert alone.explain(obs).scores == pytest.approx([4.5827, 3.9766, 3.9083, 4.0468], abs=1e-4)
