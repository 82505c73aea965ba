import random

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from bench import Analyser
from picosla import BoardEnv
from picosla.errors import InputError


class Drifting:
    def reset(self, seed):
        self.chance, self.level = random.Random(seed), 1.0

    def __call__(self, action):
        self.level += self.chance.uniform(-0.5, 0.5)
        return {26: self.level, 27: action, 19: 3.3 * (action & 1)}


def drifting(**options):
    return {"simulate": Drifting(), "actions": 4, "inputs": {"level": 26, "Volts": "GP27", "odd": 19}} | options


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("options", "space"),
    [
        ({"table": "neville", "exclude": "1-100"}, spaces.Discrete(2)),
        ({"simulate": "neville"}, spaces.Discrete(2)),
        ({"simulate": "neville", "plant": "adc", "bins": 5}, spaces.Discrete(5)),
        (drifting(bins=3), spaces.MultiDiscrete([3, 3, 2])),
        (drifting(observe=["volts", "action"]), spaces.Box(0, np.float32([3.3, 3]))),
        (drifting(observe=[]), spaces.Discrete(1)),
    ],
)
def test_gymnasium_accepts_it_and_a_seed_repeats_it(options, space):
    with BoardEnv(port="emulator", **options) as env:
        assert env.observation_space == space
        check_env(env, skip_render_check=True)
        episodes = []
        for seed in (1, 1, 2):
            env.reset(seed=seed)
            episodes.append([env.step(step % 4)[1] for step in range(60)])
    assert episodes[0] == episodes[1] != episodes[2]


def test_steps_on_the_pins(board):
    inputs = {"power": {"pin": 26, "bins": [0.5, 1.5]}, "door": 19}
    options = {"actions": 4, "exclude": [2], "safe_action": 1, "settle": 5, "episode_length": 3, "inputs": inputs}
    with Analyser(board, 2, lambda action: {26: action, 19: 3.3 * (action == 3)}) as pins:
        with BoardEnv(port=board, reward="power - door - 0.25 * (action != last_action)", **options) as env:
            assert env.reset()[0].tolist() == [1, 0]
            observations, rewards, _, ends, infos = zip(*map(env.step, (2, 0, np.int64(3))), strict=True)
        assert (pins.actions, pins.latch()) == ([1, 1, 0, 3], 1)
    assert np.array(observations).tolist() == [[1, 0], [0, 0], [2, 1]]
    assert rewards == pytest.approx([1, -0.25, 1.75], abs=0.002)
    assert ends == (False, False, True)
    assert [(info["excluded"], info["action"]) for info in infos] == [(True, 1), (False, 0), (False, 3)]
    assert infos[0]["action_mask"].tolist() == [1, 1, 0, 1]


def test_a_file_plant_in_any_units_with_a_python_reward(tmp_path):
    (tmp_path / "p.py").write_text("def apply(a):\n    global w\n    w = 100 * a\ndef measure():\n    return w\n")
    options = {"plant": tmp_path / "p.py", "actions": 4, "settle": 1, "port": "emulator"}
    with BoardEnv(reward=lambda info: info["reading"] + info["last_action"], **options) as env:
        env.reset()
        assert [env.step(action)[1] for action in (3, 2)] == [300, 203]


def test_a_park_between_steps_ends_the_episode(emulator):
    with BoardEnv(port=emulator, **drifting()) as env:
        env.reset()
        env.step(3)
        emulator.stall(3)
        *_, truncated, info = env.step(2)
    assert (truncated, info["parked"], info["last_action"]) == (True, True, 0)
    assert info["Volts"] == pytest.approx(2, abs=0.002)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reward": "levle"}, "levle"),
        ({"reward": "level.real"}, "a formula has only"),
        ({"reward": "1 / odd"}, "reward is inf"),
        ({"observe": "heat"}, "cannot observe"),
        ({"bins": [2, 1]}, "rising"),
        ({"inputs": {"action": 26}}, "cannot name"),
        ({"inputs": {"x": 1}}, "GP1 would be both"),
        ({"inputs": {"x": {"pin": 19, "bins": 3}}}, "digital"),
        ({"inputs": {"x": {"pin": 19, "analog": True}}}, "no ADC"),
        ({"exclude": 0}, "safe action"),
        ({"episode_length": -1}, "episode_length"),
        ({"actions": 2}, "from 0 to 1"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(InputError, match=words), BoardEnv(**drifting(**options)) as env:
        env.reset()
        env.step(2)


def test_a_toml_file_finds_its_table_beside_it(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/t.csv").write_text("penalty\n0\n1\n")
    (tmp_path / "e.toml").write_text("Simulate = 'tables\\t.csv'\r\nEpisode-Length = 2\r\n", encoding="utf-8-sig")
    with BoardEnv.from_toml(tmp_path / "e.toml") as env:
        env.reset()
        assert [env.step(action)[1:4] for action in (0, 1)] == [(1, False, False), (0, False, True)]
