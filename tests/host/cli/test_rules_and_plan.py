import json
import re
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from picosla.agents.planner import RalphWorld, Theory
from picosla.cli import main


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def result(line):
    return json.loads(invoke(line + " --json").stdout)


def write_log(path, *, untidy=False):
    chance = np.random.default_rng(0)
    lines = ["time,mode,heat,fan,loss"]
    for row in range(800):
        mode, heat, fan = chance.choice(["eco", "full"]), chance.integers(200, 900) / 10, chance.integers(3)
        loss = chance.uniform(0, 1) + 5 * (mode == "full" and heat >= 55)
        lines.append(f"t{row},{mode.upper() if untidy and row % 9 == 0 else mode},{heat},{fan},{loss:.4f}")
    text = "\n".join(lines)
    path.write_text("Oven 2\n\n" + text.replace(",", ";").replace(".", ",") if untidy else text)


def test_rules_of_a_csv_however_it_was_saved(tmp_path):
    write_log(tmp_path / "clean.csv")
    write_log(tmp_path / "untidy.csv", untidy=True)
    found = result("rules clean.csv --predict LOSS -o theory.json")
    assert (set(found["inputs_that_matter"]), found["other_inputs"]) == ({"mode", "heat"}, ["fan"])
    assert list(found["rules"][1]["conditions"].values()) == ["mode is full", "heat ≥ 55"]
    assert result("rules untidy.csv --predict loss")["rules"] == found["rules"]
    assert found["rules"][1]["sentence"] in invoke("rules clean.csv --predict loss").stdout
    assert list(Theory.load("theory.json").predict({"mode": "full", "heat": 70}).values())[-1] > 0.8


def test_every_printed_probability_is_the_frequency_among_the_rows_that_fit(tmp_path):
    chance = np.random.default_rng(0)
    columns = dict(zip("abcd", chance.integers(2, size=(4, 3000)), strict=True))
    a, b, c, _ = columns.values()
    y = chance.random(3000) < 1 / (1 + np.exp(3 - 1.5 * a - 2 * b - c))
    np.savetxt("log.csv", np.column_stack([*columns.values(), y]), "%d", ",", header="a,b,c,d,y", comments="")
    found = result("rules log.csv --predict y")
    assert len(found["rules"]) == 4
    for rule in found["rules"]:
        tests = [columns[name] == int(words[-1]) for name, words in rule["conditions"].items()]
        fits = np.all([np.ones(3000), *tests], axis=0)
        assert f"probability {y[fits].mean():.2f} ({y[fits].sum():,} of {fits.sum():,})" in rule["sentence"]
        assert rule["probabilities"]["1"] == pytest.approx(y[fits].mean())
        for name in rule["conditions"]:
            assert abs(np.log(rule["odds_ratios"]["1"])) == pytest.approx({"a": 1.5, "b": 2, "c": 1}[name], abs=0.25)
    assert found["held_out"]["log_loss"] < found["held_out"]["baseline_log_loss"] - 0.05
    noise = result("rules log.csv --predict d")["held_out"]
    assert noise["log_loss"] == pytest.approx(noise["baseline_log_loss"], abs=0.002)


def test_the_rules_of_a_plan_count_every_step_that_they_describe():
    found = result("plan frozenlake --steps 510 --episodes 30")
    ended = next(goal for goal in found["goals"] if goal["name"] == "ended")
    assert sum(ended["rules"][0]["matches"].values()) == 510
    assert ended["held_out"]["rows"] > 30
    for rule in ended["rules"]:
        assert rule["probabilities"]["over"] == pytest.approx(rule["matches"]["over"] / sum(rule["matches"].values()))


def test_plan_bins_continuous_observations_and_keeps_the_bins():
    found = result("plan CartPole-v1 --steps 800 --episodes 10 -o pole.json")
    assert found["mean_return"] - found["return_margin"] > 40  # random actions last 22 steps
    loaded = result("plan CartPole-v1 --steps 0 --episodes 10 --load pole.json")
    assert loaded["mean_return"] > 40
    assert [goal["rules"] for goal in loaded["goals"]] == [goal["rules"] for goal in found["goals"]]


def test_rules_about_the_next_row(tmp_path):
    (tmp_path / "log.csv").write_text("lamp\n" + "red\ngreen\namber\n" * 50)
    text = invoke("rules log.csv --predict lamp --next -o theory.json").stdout
    assert re.search(r"^Rows +149$", text, re.M)
    assert Theory.load("theory.json").predict({"lamp": "red"})["green"] > 0.95


def test_a_number_may_be_missing_in_words(tmp_path):
    (tmp_path / "log.csv").write_text("heat,fault\n" + "NaN,open\n#N/A,open\n?,open\n1.5,no\n2.5,no\n" * 20)
    assert result("rules log.csv --predict heat")["rows"] == 40
    (tmp_path / "log.csv").write_text("id,heat,fault\n" + "1,1,open\n2,1,?\n3,2,no\n" * 20)
    found = result("rules log.csv --predict fault")
    assert (found["rows"], list(found["inputs_that_matter"]), found["other_inputs"]) == (40, ["heat"], [])


def test_the_commands_import_only_what_they_need(tmp_path):
    write_log(tmp_path / "log.csv")
    lines = ["rules log.csv --predict loss", "plan bunny --steps 1 --episodes 0", "arbitrate heater --check"]
    script = f"""
import sys
from picosla.cli import main
for line in {lines}:
    main(line.split(), standalone_mode=False)
assert not sys.modules.keys() & ["sklearn", "numba", "matplotlib"]"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_rules_of_a_run_find_the_good_action():
    picosla.run(np.where(np.arange(8) == 5, 0.2, 0.9), port="emulator", iterations=1500, seed=1, output="run.sla")
    found = result("rules run.sla --predict penalty -o theory.json")
    assert (found["target"], next(iter(found["inputs_that_matter"]))) == ("emulator", "action")
    assert Theory.load("theory.json").predict({"action": 5, "last_action": 5, "last_penalty": 0})[1] == pytest.approx(
        0.2, abs=0.04
    )


def test_rules_of_a_run_speak_of_its_axes_by_name():
    axes = {"Bias": np.arange(4096) / 100} | {name: range(4096) for name in "bcdef"}  # more settings than 2⁶⁴
    picosla.run(plant=lambda **setting: abs(setting["Bias"] - 9), axes=axes, iterations=150, seed=1, output="run.sla")
    found = result("rules run.sla --predict reading --inputs bias,b")
    assert next(iter(found["inputs_that_matter"])) == "Bias"


def test_plan_learns_saves_draws_and_loads(tmp_path):
    world = "plan frozenlake --option is_slippery=False --episodes 3"
    found = result(f"{world} --steps 800 -o lake.json")
    assert (found["mean_return"], found["curve"][-1]["step"]) == (1, 800)
    assert [goal["name"] for goal in found["goals"]] == ["utility", "ended", "state"]
    assert (tmp_path / "lake.png").read_bytes().startswith(b"\x89PNG")
    assert "a return of 1 ± 0, or 0.1667 ± 0 per step" in invoke(f"{world} --steps 0 --load lake.json").stdout


def test_plan_on_a_board_maximises_the_goal_named():
    found = result("plan heater --goal=-output --steps 200 --episodes 1")
    assert (found["target"], found["mean_return"]) == ("emulator", 0)


def test_what_was_learned_survives_ctrl_c(tmp_path, monkeypatch):
    step, fuse = RalphWorld.step, iter(range(50))

    def interrupted(world, action):
        if next(fuse, None) is None:
            raise KeyboardInterrupt
        return step(world, action)

    monkeypatch.setattr(RalphWorld, "step", interrupted)
    assert invoke("plan ralph -o ralph.json").exit_code == 130
    assert sum(json.loads((tmp_path / "ralph.json").read_text())["memory"]["counts"]) == 50


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rules log.csv --predict colour", "no column 'colour'"),
        ("rules log.csv --predict loss --inputs loss", "no column left"),
        ("rules log.csv --predict time", "different texts"),
        ("rules log.csv --predict loss --bins 1", "--bins must be"),
        ("rules absent.csv --predict loss", "absent.csv"),
        ("plan CartPole-v1 --bins 1", "bins must be"),
        ("plan ralph --goal lunch", "it has only"),
        ("plan ralph --goal 1e300*(reward+1)", "the goal is"),
        ("plan ralph -o log.csv/a.json", "not a folder"),
        ("plan ralph --depth 0", "depth must be"),
        ("plan ralph --uniformity utility:smell=0.9", "names 'smell'"),
        ("plan ralph --uniformity 0.9", "write --uniformity"),
        ("plan ralph --load log.csv", "not a saved planner"),
    ],
)
def test_mistakes(line, message, tmp_path):
    write_log(tmp_path / "log.csv")
    outcome = invoke(line)
    assert outcome.exit_code == 1
    assert message in outcome.stderr
