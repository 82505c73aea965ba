import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from picosla import BoardEnv
from picosla.agents.features import features_of
from picosla.agents.naming import NamedEnv
from picosla.errors import InputError


def observing(space):
    env = gymnasium.Env()
    env.observation_space = space
    return env


def test_every_space_of_numbers_becomes_named_features():
    pair = spaces.Tuple([spaces.MultiDiscrete([4]), spaces.Box(2, 5, (2,), np.int8)])
    parts = {"dial": spaces.Discrete(3, start=-1), "lamps": spaces.MultiBinary(2), "pair": pair}
    observation = {"pair": ([3], np.array([2, 5])), "dial": -1, "lamps": np.array([1, 0]), "volts": [0.5]}
    expected = {"dial": -1, "lamps_0": 1, "lamps_1": 0, "pair_0": 3, "pair_1_0": 2, "pair_1_1": 5}
    names, read, continuous = features_of(observing(spaces.Dict(parts)))
    assert (dict(zip(names, read(observation), strict=True)), any(continuous)) == (expected, False)
    names, read, continuous = features_of(observing(spaces.Dict(parts | {"volts": spaces.Box(0, 1)})))
    assert (names[-1], read(observation)[-1], continuous[-1]) == ("volts", 0.5, True)


@pytest.mark.parametrize(("space", "message"), [(spaces.Text(5), "a Text"), (spaces.MultiBinary(257), "limit of 256")])
def test_other_spaces_are_refused(space, message):
    with pytest.raises(InputError, match=message):
        features_of(observing(space))


def test_a_board_is_not_driven_to_find_its_names_and_they_are_all_that_info_has():
    latched = []
    inputs = {"Power": {"pin": 26, "bins": 2}}
    with NamedEnv(BoardEnv(actions=4, inputs=inputs, simulate=lambda a: latched.append(a) or {26: a})) as env:
        assert not any(latched)
        env.reset()
        named, *_, info = env.step(3)
    assert {key.lower() for key in info} - set(env.namer.names) == {"action_mask"}
    assert named[env.namer.observed["power"]] == 1
    assert env.namer.formula("power + penalty", "it")(named) == pytest.approx(3 + 3 / 3.3, abs=0.01)
