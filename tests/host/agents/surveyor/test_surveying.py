import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from picosla.agents.kqml import parse
from picosla.agents.surveyor import METHODS, survey
from picosla.agents.surveyor.maps.blend import Blend
from picosla.agents.surveyor.maps.tally import Tally
from picosla.cli import main
from picosla.errors import InputError
from picosla.readers.sheets import read_sheet
from picosla.tables import Table, load_table, save_table

RAMP = Table(np.linspace(0.1, 0.9, 24), (24,))


def rms(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


def stop_after(count):
    def progress(done):
        if done >= count:
            raise KeyboardInterrupt

    return progress


def test_a_cliff_draws_probes_and_is_mapped_sharply():
    x, y = np.indices((16, 16)).reshape(2, -1)
    truth = np.where(x + 2 * y > 24, 0.9, 0.1 + 0.015 * x)
    result = survey(Table(truth, (16, 16)), budget=1200, seed=0, port="emulator")
    assert rms(result.table.penalties[0], truth) < 0.05  # a scan gives 0.16
    edge = np.abs(x + 2 * y - 24.5) < 2
    assert result.counts[edge].mean() > 1.3 * result.counts[~edge].mean()


def test_a_product_of_two_stages_is_mapped_better_than_by_a_field_alone():
    x, y = np.indices((24, 20)).reshape(2, -1)
    truth = 0.95 - 0.9 * (0.55 + 0.45 * np.sin(x / 2.5)) * (0.55 + 0.45 * np.cos(y / 2))
    actions = np.tile(np.arange(480), 5)
    responses = (np.random.default_rng(0).random(len(actions)) < truth[actions]).astype(float)
    blend = Blend(Tally.of((24, 20), actions, responses))
    assert rms(blend.everywhere()[0], truth) < 0.9 * rms(blend.plain.mean(np.arange(480)), truth)


def test_a_needle_is_not_smoothed_away():
    truth = load_table("needle").penalties[0]
    actions = np.tile(np.arange(128), 30)
    responses = (np.random.default_rng(0).random(len(actions)) < truth[actions]).astype(float)
    mean, _ = Blend(Tally.of((128,), actions, responses)).everywhere()
    assert mean.argmin() == truth.argmin()
    assert mean.min() < 0.45
    assert rms(mean, truth) < 0.03


def test_readings_are_mapped_from_fewer_probes_than_actions_and_exclusions_never_reach_the_pins():
    latched, rng = [], np.random.default_rng(0)
    truth = 0.5 + 0.3 * np.sin(np.arange(128) / 12)

    def plant(action):
        latched.append(action)
        return {26: 3.3 * (truth[action] + rng.normal(0, 0.02))}

    result = survey(plant="adc", simulate=plant, actions=128, exclude="40-59", budget=60, seed=1, port="emulator")
    assert len(result.actions) == 60
    assert not set(latched) & set(range(40, 60))
    assert (result.table.penalties[0, 40:60] == 1).all()
    errors = (result.table.penalties[0] - truth)[result.allowed]
    assert rms(errors, 0) < 0.02
    assert np.mean(np.abs(errors) < 3 * result.uncertainty[result.allowed]) > 0.9


@pytest.mark.parametrize("method", METHODS[1:])
def test_each_method_spends_the_budget_on_allowed_actions(method):
    result = survey(RAMP, budget=201, method=method, exclude=[3], seed=2, port="emulator")
    assert (len(result.actions), result.counts[3]) == (201, 0)
    assert rms(result.table.penalties[0][result.allowed], RAMP.penalties[0][result.allowed]) < 0.15


@pytest.mark.parametrize(("grid", "budget"), [((2,), 1), ((2,), 40), ((1, 5), 17), ((3, 2, 4), 3)])
def test_tiny_plants_and_budgets(grid, budget):
    result = survey(Table(np.zeros(np.prod(grid)), grid), budget=budget, seed=0, port="emulator")
    assert len(result.actions) == budget
    assert result.table.penalties.max() < 0.6
    assert (result.uncertainty > 0).all()


def test_experts_can_draw_the_map():
    assert survey(RAMP, budget=1, model="experts", gate="gaussian", seed=0, port="emulator").uncertainty.min() > 0.2
    result = survey(RAMP, budget=480, method="random", model="experts", gate="gaussian", seed=0, port="emulator")
    assert rms(result.table.penalties, RAMP.penalties) < 0.13


def test_an_interrupted_survey_ends_as_an_unbroken_one_does(tmp_path):
    options = {"budget": 200, "port": "emulator", "output": tmp_path / "map.csv"}
    whole = survey(RAMP, budget=200, port="emulator", seed=5)
    with pytest.raises(KeyboardInterrupt):
        survey(RAMP, seed=5, progress=stop_after(112), **options)
    with (tmp_path / "map.probes.csv").open("a") as log:
        log.write("17,0.")
    with pytest.raises(InputError, match="another table"):
        survey(Table(np.full(24, 0.5), (24,)), **options)
    resumed = survey(RAMP, **options)
    assert 112 <= resumed.summary["resumed_probes"] < 200
    assert resumed.table == whole.table == load_table(options["output"])
    assert np.array_equal(read_sheet(tmp_path / "map.probes.csv", expect=["action"]).numbers("action"), whole.actions)
    with pytest.raises(InputError, match="exists"):
        survey(RAMP, **options)
    longer = survey(RAMP, resume=True, **options | {"budget": 230})
    assert np.array_equal(longer.actions[:200], whole.actions)
    assert len(longer.actions) == 230


def test_a_strange_file_in_the_logs_place_is_left_alone(tmp_path):
    (tmp_path / "map.probes.csv").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        survey(RAMP, budget=10, port="emulator", output=tmp_path / "map.csv")
    assert (tmp_path / "map.probes.csv").read_text() == "mine"


def test_the_command_writes_a_prior_and_traces_kqml(tmp_path):
    path = tmp_path / "map.csv"
    arguments = ["survey", "neville", "--port", "emulator", "--budget", "300", "--seed", "1", "--trace", "--json"]
    result = CliRunner().invoke(main, [*arguments, "-o", str(path)])
    assert json.loads(result.stdout)["probes"] == 300
    messages = [parse(line) for line in result.stderr.splitlines()]
    assert {each.get("sender") for each in messages if each.performative == "tell"} > {"committee", "genetic", "mimic"}
    assert {"untell", "achieve", "ask-all"} < {each.performative for each in messages}
    assert load_table(path).axes[0].tolist() == load_table("neville").axes[0].tolist()
    assert (read_sheet(path).numbers("uncertainty") > 0).all()
    assert path.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert len(picosla.run("neville", prior=path, iterations=5, seed=0, port="emulator").actions) == 5


@pytest.mark.parametrize("line_end", [b"\n", b"\r"])
def test_a_log_of_format_1_resumes(tmp_path, line_end):
    stored = (Path(__file__).with_name("format_1") / "map.probes.csv").read_bytes()
    (tmp_path / "map.probes.csv").write_bytes(stored.replace(b"\n", line_end))
    plant = {"plant": "adc", "simulate": "neville", "range": "0.5:3", "port": "emulator"}
    result = survey(budget=14, output=tmp_path / "map.csv", **plant)
    assert (result.summary["seed"], result.summary["resumed_probes"], len(result.actions)) == (3, 12, 14)
    assert (result.actions[11], result.penalties[11]) == (121, 0.604891)
    assert (tmp_path / "map.probes.csv").read_bytes().splitlines()[1:14] == stored.splitlines()[1:]


def test_the_map_never_replaces_the_plants_own_table(tmp_path):
    save_table(RAMP, path := tmp_path / "ramp.csv")
    for plant in ({"table": path}, {"simulate": path}):
        with pytest.raises(InputError, match="the input itself"):
            survey(budget=10, port="emulator", output=path, force=True, **plant)
    assert load_table(path).penalties == pytest.approx(RAMP.penalties)


def test_the_defaults_need_no_slow_import():
    script = (
        "import sys; from picosla.agents.surveyor import select_patterns, survey;"
        "survey('neville', budget=20, port='emulator'); select_patterns([[0], [1], [2], [3]], [0, 0, 1, 1], budget=3);"
        "print(*{'sklearn', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


@pytest.mark.parametrize("others", ["", "abc"])
def test_a_live_plant_keeps_its_axes_and_rests_between_rounds(others, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "applied", applied := [], raising=False)
    (plant := tmp_path / "plant.py").write_text(
        "import sys\ndef apply(bias, **_): sys.applied.append(bias)\ndef measure(): return abs(sys.applied[-1] - 1.5)"
    )
    axes, rested = {"bias": [0.5, 1, 1.5, 2, 2.5]} | {name: [0, 1] for name in others}, set()
    options = {"units": {"bias": "V"}, "safe": {"bias": 2.5}, "trace": lambda _: rested.add(applied[-1])}
    result = survey(plant=plant, axes=axes, budget=60, settle=0, seed=0, port="host", **options)
    assert (result.summary["best_setting"]["bias"], rested) == (1.5, {2.5})
    assert [label.heading for label in result.table.labels] == ["bias (V)"] * (not others)
