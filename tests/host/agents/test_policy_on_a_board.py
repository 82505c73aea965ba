"""A saved policy, run by the firmware, beside the same agent acting from the host."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from bench import Analyser
from picosla.agents.arbiter.description import open_agent
from picosla.agents.heater import Heater
from picosla.agents.policy import Policy
from picosla.board.link import Link
from picosla.cli import main
from picosla.runs.controls import Controls
from picosla.runs.options import resolve
from picosla.runs.standalone import attach, autostart_files

CASES = Path(__file__).parents[2] / "cases"
HEATER = """
actions = 4
maximise = true
rate = 200
[inputs]
output = { pin = 26, bins = 4 }
temperature = { pin = 27, bins = 8 }
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heater.toml").write_text(HEATER)


def invoke(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def heater_agent(tmp_path_factory):
    path = tmp_path_factory.mktemp("agent") / "heater.npz"
    assert invoke(f"arbitrate heater --steps 3000 --test-steps 0 -o {path}").exit_code == 0
    return path


def test_a_board_by_itself_acts_exactly_as_the_agent_does_from_the_host(emulator, heater_agent):
    with open_agent("heater") as described:
        described.agent.restore(heater_agent)
        described.env.unwrapped.simulate = None  # so that a reset leaves the heater's seed at 0
        (named, info), expected = described.env.reset(), [0]
        for _ in range(400):
            expected.append(described.agent.act(named, info))
            named, *_, info = described.env.step(expected[-1])

    settings = resolve(plant="heater.toml", policy=Policy.load(heater_agent), iterations=0)
    for path, content in autostart_files(settings).items():
        (emulator.files / path).parent.mkdir(exist_ok=True)
        (emulator.files / path).write_bytes(content)
    with Analyser(emulator, 2, Heater()) as pins:
        emulator.power_cycle()
        controls = Controls()
        controls.most_iterations = 400
        summary = attach(Link(emulator), Path("a.sla"), controls)
    assert pins.actions[:401] == expected and len(set(expected)) > 2
    assert (summary["scheme"], summary["ending"], summary["best_action"]) == ("policy", "detached", None)
    assert set(picosla.load("a.sla").inputs) == {"output", "temperature"}


def test_an_exclusion_holds_and_a_run_ends_on_the_safe_action(emulator, heater_agent):
    with Analyser(emulator, 2, Heater()) as pins:
        policy = Policy.load(heater_agent)
        run = picosla.run(plant="heater.toml", policy=policy, exclude=2, safe_action=1, iterations=200, port=emulator)
        assert (run.summary["ending"], run.summary["held_action"], pins.latch()) == ("finished", 1, 1)
    assert 2 in policy.table([True] * 4, 0) and 2 not in pins.actions


def test_a_planned_tank_earns_on_the_board_what_it_earned_from_the_host():
    tank = CASES / "tank.toml"
    planned = json.loads(invoke(f"plan {tank} --steps 1500 --episodes 10 -o tank.json --json").stdout)
    assert invoke(f"run --plant {tank} --policy tank.json -o tank.sla").exit_code == 0
    run = picosla.load("tank.sla")
    earned = np.mean(((run.readings > 4) & (run.readings < 7)) - 0.3 * (run.actions == 1))
    assert earned == pytest.approx(planned["mean_utility"], abs=0.03) and earned > 0.45
    assert invoke("plot tank.sla -o run.png").exit_code == invoke("export tank.sla -o tank.csv").exit_code == 0


def test_a_missing_reading_takes_the_safe_action_and_edges_are_exact():
    Path("plant.py").write_text(
        "readings = iter([0.69, 0.7, 5, 5.001, float('nan'), 9] + [0] * 9)\n"
        "def apply(action):\n    pass\ndef measure():\n    return next(readings)"
    )
    policy = Policy(4, {"reading": [0.7, np.nextafter(5, 6)]}, [True] * 3, [[1], [2], [3]])
    run = picosla.run(plant="plant.py", actions=4, rate=100, policy=policy, iterations=7, port="emulator")
    assert run.actions.tolist() == [0, 1, 2, 2, 3, 0, 3]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("actions = 4", "actions = 8"), "learned with 4 actions"),
        (("temperature", "heat"), "needs the input temperature"),
    ],
)
def test_another_plant_is_refused(heater_agent, change, cause):
    Path("heater.toml").write_text(HEATER.replace(*change))
    assert cause in invoke(f"flash --autostart --plant heater.toml --policy {heater_agent} --port emulator").stderr
