import json
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from picosla.agents.advisor import KnowledgeBase, advise
from picosla.agents.advisor.features import FEATURES
from picosla.agents.advisor.methods import PORTFOLIO, method_of, with_method
from picosla.agents.advisor.problem import pose
from picosla.agents.advisor.starter import STARTER_PATH, read_starter
from picosla.cli import main
from picosla.runs.options import resolve
from picosla.sweeps.sweeping import run_cases
from picosla.tables import Table, save_table


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*words):
    return CliRunner().invoke(main, list(words), catch_exceptions=False)


def result(*words):
    outcome = invoke(*words, "--json")
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)


def follow(advice):
    summary = result(*shlex.split(advice["command"])[1:], "--port", "emulator", "-o", "next.sla", "--force")
    assert (summary["scheme"], summary["iterations"]) == (advice["scheme"], advice["iterations"])
    assert summary["rate_hz"] == advice["rate_hz"]
    return picosla.load("next.sla").settings


def own_cases():
    return KnowledgeBase(starter=False).experience()


def test_the_starter_is_small_and_of_this_portfolio():
    assert STARTER_PATH.stat().st_size < 400_000
    assert read_starter().methods == PORTFOLIO
    assert [method_of(with_method(resolve("needle"), method)) for method in PORTFOLIO] == list(PORTFOLIO)


def test_features_of_a_plant_worked_by_hand():
    """The best action shares a branch with the worst, so the root prefers the other branch."""
    description = pose([[0.0, 1.0, 0.25, 0.35], [1.0, 0.0, 0.35, 0.25]], iterations=1024, switch_every=256).description
    features = dict(zip(FEATURES, description.features, strict=True))
    assert description.chance_regret == pytest.approx(0.4 * 1024)
    assert [features[name] for name in ("actions", "iterations", "stay", "stays")] == [2, 10, 8, 2]
    assert features["greedy_trap"] ** 2 == pytest.approx(0.25 / 0.4, abs=1e-5)
    assert (features["upset"], features["standing"]) == pytest.approx((1 / 0.4, 0.3 / 0.4))


def test_features_of_two_hills_worked_by_hand():
    """Five of the eight actions climb to the lesser hill, whose regret is half of the mean."""
    features = dict(zip(FEATURES, pose([0, 0.3, 0.6, 0.55, 0.3, 0.2, 0.5, 0.75]).description.features, strict=True))
    assert features["climbing_trap"] ** 2 == pytest.approx(5 / 8 * 0.5, abs=1e-5)
    assert 2 ** features["second_hill"] == pytest.approx(0.5 + 0.02, abs=1e-5)


def test_the_advice_holds_when_it_is_tried():
    """This also fails if the schemes have changed since the starter was made."""
    advice = advise("neville", iterations=5000, rate="70kHz", switch_every=1000)
    settings = resolve("neville", iterations=5000, switch_every=1000, seed=0, paced=False)
    cases = [with_method(settings, method) for method in PORTFOLIO if method.startswith("lr")]
    regrets = {method_of(each.settings): each.mean_regret for each in run_cases(cases, 100)}
    assert regrets[advice.method] < min(1.25 * min(regrets.values()), regrets["lrp"])
    assert advice.expected_regret == pytest.approx(regrets[advice.method], rel=0.35)


@pytest.mark.parametrize("name", ["my plant's $(table).csv", "-t.csv"])
def test_the_command_runs_as_printed(name):
    save_table(picosla.load_table("neville"), name)
    options = ["--iterations", "300", "--rate", "60kHz", "--switch-every", "100", "--exclude", "0-3"]
    advice = json.loads(invoke("advise", *options, "--json", "--", name).stdout)
    assert set(advice["ruled_out"]) == {"adaptive", "pursuit"}
    summary = invoke("advise", *options, "--", name).stdout
    assert advice["command"] in summary and re.search(r"could reach \d\d(\.\d)? kHz", summary)
    settings = follow(advice)  # last, since the run adds a case
    assert (settings.switch_every, settings.allowed.sum(), method_of(settings)) == (100, 124, advice["method"])


@pytest.mark.parametrize(
    "options",
    [
        "neville --stride 2 --switch-at 50,90 --exclude 5,7-9 --noise-bits 4 --rate 3kHz",
        "--plant adc --simulate neville --range 0.5:3 --maximise --average 4 --settle 2ms --invert --safe-action 9",
        "--plant gpio --simulate needle --rate 1kHz --scheme lrp --strobe-pin 20",
    ],
)
def test_advice_on_a_log_keeps_its_plant(options):
    result("run", *options.split(), "--iterations", "100", "--port", "emulator", "-o", "first.sla")
    before, after = (
        picosla.load("first.sla").settings,
        follow(result("advise", "first.sla", *["--iterations", "60"] * ("adc" in options))),
    )
    kept = "plant table switch_at hints noise_bits period range maximise average pins safe_action"
    assert all(getattr(before, name) == getattr(after, name) for name in kept.split())
    assert "--settle" not in options or before.settle == after.settle


def test_a_real_plant_is_estimated_from_its_log():
    with open("plant.py", "w") as file:  # noqa: PTH123
        file.write(
            "now = [0]\ndef apply(action):\n    now[0] = action\ndef measure():\n    return abs(now[0] - 9) / 32\n"
        )
    picosla.run(plant="plant.py", grid="32", rate=100, iterations=300, backlash=2, port="emulator", output="a.sla")
    assert pose("a.sla").penalties.argmin() == 9
    advice = result("advise", "a.sla", "--iterations", "20")
    assert any("estimated" in note for note in advice["notes"])
    settings = follow(advice)
    assert (settings.source_name, settings.apparatus.slack) == ("plant.py", [[0, 2]])
    assert "do not fit" in invoke("advise", "a.sla", "--iterations", "2000", "--deadline", "1s").stderr


def test_a_graded_table_is_rehearsed_and_the_advice_holds():
    advice = result("advise", "neville", "--graded", "--iterations", "80")
    assert {"track", "adaptive"} < set(advice["rehearsed"])
    assert advice["method"] == min(advice["rehearsed"], key=advice["rehearsed"].get)
    (fresh,) = picosla.sweep("neville", scheme=advice["scheme"], graded=True, iterations=80, runs=30, seed=500)
    assert advice["expected_regret"] == pytest.approx(fresh.mean_regret, rel=0.3)
    assert follow(advice).plant == "adc"
    assert "track" in advise("neville", graded=True, rate="20kHz", iterations=10).ruled_out


def test_a_log_on_a_huge_space_can_only_be_tracked():
    axes = {name: range(4096) for name in "abc"}
    picosla.run(plant=lambda a, b, c: abs(a - 9) + b + c, axes=axes, iterations=50, output="a.sla")
    advice = result("advise", "a.sla")
    assert (advice["scheme"], advice["platform"], advice["expected_regret"]) == ("track", "host", None)
    assert "32,768 actions at most" in advice["ruled_out"]["adaptive"]
    assert "Only track" in invoke("advise", "a.sla").stdout


def test_it_never_advises_what_the_board_cannot_hold_or_pace():
    rng = np.random.default_rng(0)
    for actions, rate in [(2, 90_000), (100, 25_000), (5000, 45_000), (32_768, 2000), (32_768, 24_000)]:
        table = Table(rng.random((2, actions)))
        advice = advise(table, rate=rate, iterations=10_000)
        assert resolve(table, scheme=advice.scheme, rate=rate, **advice.parameters).rate_hz == advice.rate_hz


def test_a_deadline_sets_what_was_left_open():
    assert advise("needle", deadline="3s", rate=1000).iterations == 3000
    hurried = advise("needle", deadline="1s", iterations=70_000)
    assert 0.99 < hurried.expected_seconds <= 1
    assert hurried.scheme in ("lrp", "lri")


def test_limits_of_regret_and_of_experience_are_reported():
    assert [advise("neville", max_regret=most).meets_max_regret for most in (1, 1000)] == [False, True]
    usual, remote = advise("neville"), advise("neville", iterations=10**13)
    assert usual.experience > remote.experience == 0
    assert remote.confidence < usual.confidence
    assert advise("neville", iterations=1).expected_regret == pytest.approx(usual.chance_regret / 2000, rel=0.1)
    assert advise([0, 1], iterations=10**13).regret_range[1] <= 10**13
    assert advise([0.5, 0.5]).expected_regret == 0
    assert advise("neville", knowledge=KnowledgeBase(starter=False)).confidence == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a table"),
        ("nothing.csv", "neither a file"),
        ("neville --rate 1MHz", "the top rate is"),
        ("neville --rate 0", "too slow"),
        ("neville --rate 1kHz --iterations 2000 --deadline 1s", "1,000 do"),
        ("neville --deadline 0", "long enough"),
        ("neville --timeout soon", "--timeout"),
        ("neville --max-regret nan", "--max-regret"),
        ("neville --trials -1", "--trials"),
        ("needle --switch-every 10", "several banks"),
        ("neville --broker", "address"),
        ("neville --peer nowhere", "HOST:PORT"),
    ],
)
def test_mistakes_are_explained(words, message):
    outcome = invoke("advise", *words.split())
    assert outcome.exit_code and message in outcome.stderr


def test_a_local_answer_loads_neither_numba_nor_scikit_learn():
    script = "import sys, picosla.cli as c; c.main(['advise', 'neville'], standalone_mode=False); "
    script += "assert not {'numba', 'sklearn', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_trials_replace_the_guess_with_a_measurement():
    options = {"rate": "70kHz", "iterations": 3000}
    before, after = advise("needle", **options), advise("needle", trials=300, **options)
    (truth,) = run_cases([with_method(resolve("needle", iterations=3000, seed=0), after.method)], 1000)
    assert after.expected_regret == pytest.approx(truth.mean_regret, rel=0.1)
    assert np.ptp(after.regret_range) < np.ptp(before.regret_range)
    assert after.similar_cases[0]["plant"] == "needle"


def test_sweeps_and_runs_become_cases():
    words = ["sweep", "neville", "--scheme", "lri", "--alpha", "0.3", "--runs", "20"]
    (swept,) = result(*words)["results"]
    once = own_cases()
    result(*words)
    result(*words, "--seed", "50", "--prior", "neville")
    assert np.array_equal(own_cases().errors, once.errors, equal_nan=True)
    advice = result("advise", "neville", "--no-starter")
    assert (advice["method"], advice["expected_regret"]) == (
        "lri --alpha 0.3",
        pytest.approx(swept["mean_regret"], 0.1),
    )
    assert advice["confidence"] < 0.1  # no other method has been tried

    result("run", "needle", "--iterations", "500", "--port", "emulator", "-o", "a.sla")
    regret = (picosla.load("a.sla").table_penalties - 0.25).sum()
    assert pose("a.sla").description.regret(own_cases().costs[0, 0]) == pytest.approx(regret, 1e-4)


def test_a_file_that_cannot_be_used_fails_no_sweep_or_run_and_is_left_alone(tmp_path):
    (tmp_path / "cases.sqlite").write_text("not a database" * 20)
    for words in (
        ["sweep", "needle", "--scheme", "lrp"],
        ["run", "needle", "--port", "emulator", "--iterations", "50"],
    ):
        outcome = invoke(*words, "--knowledge", ".")
        assert outcome.exit_code == 0 and "Not added" in outcome.stderr
    assert "move it" in invoke("advise", "needle", "--knowledge", ".").stderr
    assert "not a folder" in invoke("advise", "needle", "--knowledge", "cases.sqlite").stderr
    assert (tmp_path / "cases.sqlite").read_text() == "not a database" * 20
    with closing(sqlite3.connect(KnowledgeBase().path)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer picosla" in invoke("advise", "needle").stderr
