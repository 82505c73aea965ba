import importlib.util
import sys

import pytest

from picosla.agents.environments import open_environment
from picosla.errors import InputError, MissingExtraError


@pytest.mark.parametrize(("name", "found"), [(" RALPH", "picosla/Ralph-v0"), ("frozenlake", "FrozenLake-v1")])
def test_a_name_is_found_in_any_case_and_without_its_version(name, found):
    assert open_environment(name).spec.id == found


def test_options_reach_the_environment():
    assert open_environment("FrozenLake-v1", map_name="8x8").observation_space.n == 64


def test_an_mo_gymnasium_id():
    pytest.importorskip("mo_gymnasium")
    assert open_environment("fishwood-v0").unwrapped.reward_space.shape == (2,)


def test_without_mo_gymnasium_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match='"mo" extra'):
        open_environment("no-such-world-v0")


def test_a_board_file_takes_the_port(tmp_path):
    (tmp_path / "board.toml").write_text("table = 'needle'\nport = 'chip'")
    with open_environment(tmp_path / "board.toml", port="emulator") as env:
        assert (env.target, env.action_space.n) == ("emulator", 128)


def test_a_module_in_an_id_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "my_worlds.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="names a module"):
        open_environment("my_worlds:World-v0")
    assert "my_worlds" not in sys.modules


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Pendulum-v1", {}, "need a Discrete action space"),
        ("FrozenLak", {}, "did you mean FrozenLake-v1"),
        ("ralph", {"port": "emulator"}, "takes no port"),
        ("ralph", {"image": "a.uf2"}, "takes no image"),
        ("ralph", {"sise": 4}, "sise"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(InputError, match=message):
        open_environment(name, **options)
