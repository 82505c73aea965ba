"""Runs that learn nothing are no success, and readings may have any scale."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from bench import Analyser
from picosla.cli import main
from picosla.runs.controls import Controls
from picosla.runs.options import resolve
from picosla.runs.running import run_to_log
from picosla.schemes import KERNEL_SCHEMES, LEARNING_SCHEMES, SCHEMES

CASES = Path(__file__).parents[1] / "cases"
GRADED = [name for name in SCHEMES if name in ("adaptive", "track")]
HILL = """
import random
noise = random.Random(1)
def apply(action):
    global at
    at = action
def measure():
    return {offset} + {scale} * (1 - abs(at - 40) / 64 + noise.gauss(0, 0.002))
"""


@pytest.fixture
def summary_of(tmp_path):
    def run(*arguments):
        words = ["run", "--port", "emulator", "--rate", 100, "--seed", 1, "-o", tmp_path / "run.sla", *arguments]
        result = CliRunner().invoke(main, [*map(str, words), "--json", "--force"], catch_exceptions=False)
        return json.loads(result.stdout) | {"status": result.exit_code}

    return run


def logged(board, tmp_path, controls=None, **options):
    return run_to_log(resolve(seed=1, safe_action=5, **options), tmp_path / "run.sla", port=board, controls=controls)


@pytest.mark.parametrize("scheme", GRADED)
@pytest.mark.parametrize(("offset", "scale"), [(0, 3e-9), (0, 5e4), (-70, 10), (1000, 1), (0, 2.4)])
def test_any_scale_and_offset_needs_no_range(summary_of, tmp_path, scheme, offset, scale):
    (tmp_path / "p.py").write_text(HILL.format(offset=offset, scale=scale))
    summary = summary_of("--plant", tmp_path / "p.py", "--grid", 64, "--maximise", "--scheme", scheme)
    assert (summary["status"], summary["best_action"], summary["mean_penalty"]) == (0, 40, None)
    assert summary["best_reading"] == pytest.approx(offset + scale, abs=0.01 * scale)
    assert summary["mean_reading"] == pytest.approx(picosla.load(tmp_path / "run.sla").readings.mean())


@pytest.mark.parametrize("scheme", GRADED)
@pytest.mark.parametrize(
    ("arguments", "best"),
    [("microamps.py --maximise", 40), ("over_range.py --maximise --range 0:1", 40), ("nan_reading.py", 20)],
)
def test_plants_that_once_gave_a_wrong_action(summary_of, scheme, arguments, best):
    name, *options = arguments.split()
    summary = summary_of("--plant", CASES / name, "--grid", 64, "--scheme", scheme, *options)
    assert (summary["status"], summary["missing_readings"]) == (0, name == "nan_reading.py")
    assert summary["best_action"] == pytest.approx(best, abs=name == "over_range.py")  # its top is flat


@pytest.mark.parametrize("scheme", GRADED)
def test_a_sensor_that_dies_parks_the_plant(summary_of, scheme):
    options = ("--grid", 64, "--maximise", "--iterations", 3000, "--safe-action", 7, "--scheme", scheme)
    summary = summary_of("--plant", CASES / "dying_sensor.py", *options)
    assert (summary["status"], summary["ending"], summary["best_action"]) == (1, "no-signal", None)
    assert (summary["held_action"], summary["iterations"] < 1500) == (7, True)


@pytest.mark.parametrize("scheme", LEARNING_SCHEMES)
@pytest.mark.parametrize("volts", [0, 1.2, 3.3, "noise"])
def test_a_dead_stuck_or_saturated_voltage_is_no_signal(emulator, tmp_path, scheme, volts):
    chance = random.Random(0)
    with Analyser(emulator, 6, lambda _: {26: chance.gauss(1, 0.02) if volts == "noise" else volts}) as pins:
        summary = logged(emulator, tmp_path, plant="adc", grid="8x8", rate=200, scheme=scheme, maximise=True)
    assert (summary["ending"], summary["best_action"], pins.latch()) == ("no-signal", None, 5)
    assert summary["saturated_readings"] == summary["iterations"] * (volts in (0, 3.3))
    assert volts == "noise" or summary["latch_changes"] < 350


def test_a_broken_wire_is_no_signal_but_a_perfect_link_is_a_success(board, tmp_path):
    options = {"plant": "gpio", "actions": 16, "rate": 5000, "iterations": 400}
    with Analyser(board, 4, lambda _: {17: 3.3}) as pins:
        summary = logged(board, tmp_path, **options)
    assert (summary["ending"], pins.latch(), summary["iterations"]) == ("no-signal", 5, len(pins.actions))
    with Analyser(board, 4, lambda _: {17: 0}):
        assert logged(board, tmp_path, **options)["ending"] == "finished"


def test_a_file_plant_that_seldom_penalises_is_a_success(summary_of, tmp_path):
    (tmp_path / "p.py").write_text(
        "import random\nr = random.Random(1)\napply = id\nmeasure = lambda: r.random() < 0.05"
    )
    restless = ("--scheme", "lrp", "--alpha", 0.99, "--beta", 0.9, "--iterations", 3000)
    summary = summary_of("--plant", tmp_path / "p.py", "--actions", 4, *restless)
    assert (summary["status"], summary["latch_changes"] > 1200) == (0, True)


def test_a_flat_table_is_only_a_rehearsal():
    assert picosla.run(np.ones(8), port="emulator").summary["ending"] == "finished"


@pytest.mark.parametrize("scheme", GRADED)
def test_an_endless_run_rests_through_the_night_and_goes_on_at_dawn(emulator, tmp_path, scheme):
    def panel(action):
        return {26: 0 if 10 < emulator.now() < 100 else 3 - abs(action - (40 if emulator.now() < 50 else 20)) / 32}

    controls = Controls(lambda _: setattr(controls, "request", "stop" if emulator.now() > 200 else None))
    options = {"plant": "adc", "grid": "64", "rate": 100, "iterations": 0, "maximise": True, "scheme": scheme}
    with Analyser(emulator, 6, panel) as pins:
        summary = logged(emulator, tmp_path, controls, **options)
    assert (summary["ending"], summary["best_action"]) == ("stopped", 20)
    run, times = picosla.load(tmp_path / "run.sla"), np.array(pins.times)
    assert run.actions.tolist() == pins.actions[: len(run.actions)]
    assert run.times == pytest.approx(times[: len(run.times)] - times[0], abs=0.2)
    moves = times[1:][np.diff(pins.actions) != 0]
    assert np.count_nonzero((moves > 40) & (moves < 100)) < 500  # of 6,000 ticks


def test_the_chip_rests_parked_and_then_strobes_again(chip, tmp_path):
    parked = []
    controls = Controls(
        lambda done: setattr(controls, "request", "stop" if parked and done > parked[0] + 600 else None)
    )

    def plant(action):
        if len(pins.times) > 1 and pins.times[-1] - pins.times[-2] > 0.9:
            parked.append(len(pins.times))
        return {17: 3.3 * (not parked or action != 11)}

    with Analyser(chip, 4, plant) as pins:
        summary = logged(chip, tmp_path, controls, plant="gpio", actions=16, rate=5000, iterations=0)
    assert (summary["ending"], summary["best_action"], summary["missed_ticks"]) == ("stopped", 11, 0)
    assert picosla.load(tmp_path / "run.sla").actions.tolist() == pins.actions


@pytest.mark.parametrize("scheme", GRADED)
def test_best_readings_on_the_rail_name_no_best_action(emulator, tmp_path, scheme):
    with Analyser(emulator, 6, lambda action: {26: 4 - abs(action - 40) / 12}):
        summary = logged(emulator, tmp_path, plant="adc", grid="64", rate=200, scheme=scheme, maximise=True)
    assert (summary["ending"], summary["best_action"], "3.3 V" in summary["error"]) == ("saturated", None, True)


def test_best_readings_beyond_the_range_name_no_best_action(emulator, tmp_path):
    with Analyser(emulator, 6, lambda action: {26: 0.2 + abs(action - 40) / 20}):
        summary = logged(emulator, tmp_path, plant="adc", actions=64, rate=200, range="0.5:3")
    assert (summary["ending"], summary["best_action"], "--range" in summary["error"]) == ("saturated", None, True)


@pytest.mark.parametrize("scheme", KERNEL_SCHEMES)
def test_the_best_action_is_one_that_was_tried(scheme):
    for seed in range(5):
        run = picosla.run(np.linspace(0, 1, 4000), scheme=scheme, iterations=40, seed=seed, port="emulator")
        assert run.best_action in run.actions


@pytest.mark.parametrize(
    ("answer", "maximise", "ending"),
    [
        ("False", False, "finished"),
        ("0", False, "finished"),
        ("True", True, "finished"),
        ("True", False, "no-signal"),
        ("0", True, "no-signal"),
        ("0.0", False, "no-signal"),
    ],
)
def test_a_link_that_delivers_every_packet_is_a_success_but_a_stuck_sensor_is_not(
    emulator, tmp_path, answer, maximise, ending
):
    (tmp_path / "link.py").write_text(f"def apply(action): pass\ndef measure(): return {answer}")
    settings = resolve(plant=tmp_path / "link.py", actions=16, maximise=maximise, rate=100, iterations=200)
    assert run_to_log(settings, tmp_path / "run.sla", port=emulator)["ending"] == ending
