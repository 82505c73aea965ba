"""What `plan` and `arbitrate` learned, as a table for a board."""

import shutil
from bisect import bisect_right
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from picosla.agents.arbiter.description import open_agent
from picosla.agents.environments import open_environment
from picosla.agents.planner import Planner
from picosla.agents.policy import Policy
from picosla.cli import main
from picosla.errors import InputError
from picosla.runs.options import resolve

AGENT = """
environment = "heater"
[[module]]
name = "output"
state = ["temperature"]
reward = "output"
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr


def looked_up(policy, values, excluded=(), safe=0):
    cell = 0
    for name, edges in policy.edges.items():
        cell = cell * (len(edges) + 1) + bisect_right(edges, values[name])
    return policy.table([action not in excluded for action in range(policy.actions)], safe)[cell]


def arbitrated(more="", steps=1):
    Path("agent.toml").write_text(AGENT + more)
    invoke(f"arbitrate agent.toml --steps {steps} --test-steps 0 -o agent.npz")
    return Policy.load("agent.npz")


@pytest.mark.parametrize("bins", [{"bins": 8}, {}])
def test_the_table_acts_as_the_planner_does(bins):
    inputs = {"output": {"pin": 26, "bins": 4}, "temperature": {"pin": 27} | bins}
    with open_environment("heater", inputs=inputs, exclude=[1]) as env:
        planner = Planner(env, seed=0)
        planner.learn(1200)
        planner.save("heater.json")
        policy, (observation, info), agreed = Policy.load("heater.json"), env.reset(seed=1), []
        for _ in range(150):
            action = looked_up(policy, info)
            agreed.append(planner.expected_utilities(observation)[[action, planner.act(observation, info)]])
            observation, *_, info = env.step(action)
    assert np.equal(*np.transpose(agreed)).all()
    assert 1 not in policy.table([True] * 4, 0)


def test_the_table_acts_as_the_arbiter_does():
    invoke("arbitrate heater --steps 3000 --test-steps 0 -o heater.npz")
    policy = Policy.load("heater.npz")
    with open_agent("heater") as described:
        described.agent.restore("heater.npz")
        named, info = described.env.reset(seed=1)
        for step in range(200):
            assert looked_up(policy, info) == described.agent.act(named, info)
            named, *_, info = described.env.step(step * step // 7 % 4)


def test_vetoes_and_rules_hold_at_their_exact_thresholds_even_in_states_never_met():
    policy = arbitrated(
        '[[veto]]\nname = "v"\nactions = [0]\nwhen = "temperature * 2 > 5 and action != 3"\n'
        '[[rule]]\nname = "r"\naction = "1 + (output >= 1)"\nwhen = "1.9 <= temperature < 2"'
    )

    def action(temperature, output=0, action=0, **options):
        return looked_up(policy, {"temperature": temperature, "output": output, "action": action}, **options)

    assert [action(volts) for volts in (1.8999, 1.9, 1.9999, 2, 2.5)] == [0, 1, 1, 0, 0]
    assert (action(1.95, output=1), action(2.2, safe=2), action(2.6, action=3)) == (2, 2, 0)
    assert action(2.5001) != 0 and action(1.95, excluded=[1]) != 1
    with pytest.raises(InputError, match=r"no action where .*temperature ≥ 2\.5"):
        action(0, excluded=[1, 2, 3])


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('[[sequence]]\nname = "warm up"\nsteps = [1, 2]', "sequence 'warm up' needs a memory"),
        ('[[veto]]\nname = "v"\nactions = [3]\nwhen = "temperature * output > 2"', "when of 'v' varies smoothly"),
        ('[[rule]]\nname = "r"\naction = 1\nwhen = "reward < 0"', "uses reward"),
        ("tile_width = 0.5", "uses tiles"),
    ],
)
def test_what_a_table_cannot_hold_is_refused_with_the_cause(more, cause):
    with pytest.raises(InputError, match=cause):
        arbitrated(more)


def test_a_simulated_world_is_refused_and_an_old_file_is_saved_again():
    invoke("plan frozenlake --steps 50 --episodes 0 -o lake.json")
    with pytest.raises(InputError, match="simulated world"):
        Policy.load("lake.json")
    shutil.copy(Path(__file__).parent / "planner/format_1/heater.json", "old.json")
    with pytest.raises(InputError, match="save it again"):
        Policy.load("old.json")
    invoke("plan heater --load old.json --steps 0 --episodes 0 -o new.json")
    assert any(Policy.load("new.json").met)


def test_a_way_to_learn_is_refused_beside_a_policy_but_passed_over_in_its_plant_file(tmp_path):
    policy = Policy(2, {"heat": [1.0]}, [True, True], [[1], [0]])
    (plant := tmp_path / "p.toml").write_text("scheme = 'lrp'\nactions = 2\nrate = 5\n[inputs]\nheat = 26")
    assert resolve(plant=plant, policy=policy).scheme == "policy"
    for option, value in (("scheme", "lrp"), ("save_every", "1h")):
        with pytest.raises(InputError, match=f"leave out --{option[:4]}"):
            resolve(plant=plant, policy=policy, **{option: value})
