"""The agents on plants whose readings are of any scale, saturated, or dead."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from picosla.agents.surveyor import survey
from picosla.cli import main

PLANT = """
import random
noise, setting, count = random.Random(1), 0, 0
def apply(action):
    global setting
    setting = action
def measure():
    global count
    count += 1
    peak, jitter = 1 - abs(setting - 40) / 64, noise.gauss(0, 0.002)
    return {}
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def surveyed(reading, budget=200, **options):
    Path("plant.py").write_text(PLANT.format(reading))
    return survey(plant="plant.py", grid="64", budget=budget, rate=200, seed=0, port="emulator", **options).summary


def invoke(line):
    return CliRunner().invoke(main, line.split())


@pytest.mark.parametrize(("scale", "offset"), [(3e-9, 0), (5e4, 0), (20, -90), (1, 1000), (2.4, 0), (-1e-12, 0)])
def test_a_survey_finds_the_best_action_at_any_scale(scale, offset):
    summary = surveyed(f"{scale} * (peak + jitter) + {offset}", maximise=scale > 0)
    assert (summary["best_action"], summary["ending"]) == (40, "finished")


def test_readings_that_are_penalties_keep_their_scale():
    summary = surveyed("1.2 - peak + jitter")
    assert (summary["range"], summary["best_penalty"]) == ((0, 1), pytest.approx(0.2, abs=0.02))


def test_one_wild_reading_does_not_flatten_the_map():
    assert surveyed("1e9 if setting == 3 else 5 - peak + jitter")["best_action"] == 40


def test_a_survey_of_nanoamps_resumes():
    surveyed("3e-9 * (peak + jitter)", budget=70, maximise=True, output="map.csv")
    summary = surveyed("3e-9 * (peak + jitter)", maximise=True, output="map.csv", resume=True)
    assert (summary["resumed_probes"], summary["best_action"]) == (70, 40)


def test_readings_past_the_good_end_of_the_range_name_no_best_action():
    summary = surveyed("2.4 * peak + jitter", maximise=True, range="0:2")
    assert (summary["ending"], summary["best_action"]) == ("saturated", None)
    assert summary["saturated_readings"] > 20
    summary = surveyed("2.4 * peak + jitter", maximise=True, range="1.5:2.5")
    assert (summary["ending"], summary["best_action"]) == ("finished", 40)
    assert summary["saturated_readings"] > 20


def test_an_adc_at_its_top_rail_is_saturated():
    plant = {"plant": "adc", "simulate": lambda action: {26: 4.5 - abs(action - 40) / 10}, "maximise": True}
    assert survey(actions=64, budget=100, seed=0, port="emulator", **plant).summary["ending"] == "saturated"


@pytest.mark.parametrize("reading", ["0.0", "7.5", "jitter", "noise.random() < 0.5", "0 if count > 120 else peak"])
def test_a_survey_notices_a_dead_sensor(reading):
    assert surveyed(reading, maximise=True)["ending"] == "no-signal"


def test_the_command_then_fails_and_writes_no_map():
    Path("plant.py").write_text(PLANT.format("jitter"))
    result = invoke(
        "survey --plant plant.py --grid 64 --maximise --rate 200 --port emulator --budget 200 --seed 0 -o m.csv --json"
    )
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["ending"], summary["best_action"]) == (1, "no-signal", None)
    assert not Path("m.csv").exists()


def test_a_link_that_delivers_every_packet_is_a_success():
    assert surveyed("1", maximise=True)["ending"] == "finished"


@pytest.mark.parametrize("command", ["plan plant.toml --steps 200 --episodes 1", "arbitrate agent.toml --steps 1000"])
@pytest.mark.parametrize(("reading", "status"), [("0.3", 1), ("0.5 + jitter", 1), ("setting / 4 + jitter", 0)])
def test_plan_and_arbitrate_fail_on_a_dead_sensor(command, reading, status):
    Path("plant.py").write_text(PLANT.format(reading))
    Path("plant.toml").write_text(
        "plant = 'plant.py'\nactions = 3\nbins = 4\nrange = '0:1'\nrate = 200\nepisode_length = 20"
    )
    Path("agent.toml").write_text("environment = 'plant.toml'\n[[module]]\nname = 'a'\nstate = []\nreward = 'reward'")
    result = invoke(f"{command} --port emulator")
    assert (result.exit_code, "no signal" in result.stderr) == (status, bool(status))


@pytest.mark.parametrize(("scale", "offset"), [(3e-9, 0), (1, -70)])
def test_plan_and_arbitrate_learn_at_any_scale(scale, offset):
    Path("plant.py").write_text(PLANT.format(f"{scale} * ((setting == 1) + 50 * jitter) + {offset}"))
    Path("plant.toml").write_text("plant = 'plant.py'\nactions = 3\nmaximise = true\nrate = 200\nepisode_length = 100")
    Path("agent.toml").write_text("environment = 'plant.toml'\n[[module]]\nname = 'a'\nstate = []\nreward = 'reward'")
    planned = json.loads(invoke("plan plant.toml --steps 200 --episodes 1 --port emulator --json").stdout)
    arbitrated = json.loads(invoke("arbitrate agent.toml --steps 1000 --port emulator --json").stdout)
    assert [planned["mean_utility"], arbitrated["score"]] == pytest.approx([scale + offset] * 2, abs=0.05 * scale)
