"""Real plants: a response bit, a voltage, and the user's own code, each seen from the pins."""

import itertools
import random

import numpy as np
import pytest

import picosla
from bench import ENABLE, RESPONSE, Analyser, Oscilloscope
from picosla.board.link import Link
from picosla.errors import BoardError
from picosla.runs.controls import Controls
from picosla.runs.options import resolve
from picosla.runs.running import run_to_log
from picosla.runs.summary import describe

GPIO = {"plant": "gpio", "actions": 128, "scheme": "lrp", "seed": 2}


def without_repeats(values):
    return [value for value, _ in itertools.groupby(values)]


def ending_with(request, after):
    controls = Controls(lambda done: setattr(controls, "request", request if done >= after else None))
    return controls


@pytest.fixture
def run_file(tmp_path):
    def run(board, source, **options):
        (tmp_path / "plant.py").write_text(source)
        options = {"actions": 4, "scheme": "lrp", "rate": 100, "iterations": 12, "safe_action": 2} | options
        options.setdefault("range", "0:1")
        controls = options.pop("controls", None)
        settings = resolve(plant=tmp_path / "plant.py", seed=1, **options)
        return run_to_log(settings, tmp_path / "run.sla", port=board, controls=controls)

    return run


def test_closed_loop_at_40_khz_with_a_plant_that_answers_late(chip):
    chances, chance, given = picosla.load_table("neville").penalties[0], random.Random(0), []

    def plant(action):
        given.append(chance.random() < chances[action])
        scope.answer_late(given[-1], 2000)
        return {}

    with Oscilloscope(chip, 7) as scope, Analyser(chip, 7, plant) as pins:
        run = picosla.run(port=chip, rate=40_000, settle=3, iterations=4000, **GPIO)
    assert (run.actions.tolist(), run.penalties.tolist()) == (pins.actions, given)
    assert run.summary["missed_ticks"] < 4
    assert (len(pins.times) - 1) / (pins.times[-1] - pins.times[0]) == pytest.approx(40_000, rel=0.004)
    expected = without_repeats([0, *pins.actions, run.best_action])
    assert scope.shown()[-len(expected) :] == expected
    assert run.summary["latch_changes"] == len(without_repeats(pins.actions)) - 1


@pytest.mark.parametrize("invert", [pytest.param(False, marks=pytest.mark.thorough), True])
def test_the_latch_shows_nothing_between_actions_or_between_runs(chip, tmp_path, invert):
    common = {"rate": 1000, "safe_action": 85, "invert": invert, "scheme": "lrp", "drive_pins": True}
    runs = [
        (resolve("needle", iterations=0, **common), "park"),
        (resolve(plant="gpio", actions=128, iterations=0, **common), "park"),
        (resolve(plant="adc", actions=128, iterations=9, **common), None),
        (resolve("needle", iterations=9, **common), None),
    ]
    picosla.run("needle", port=chip, iterations=1, latch_pin=8, enable_pin=19, **common)  # lets go of ours
    expected = []
    with Oscilloscope(chip, 7) as scope:
        for settings, request in runs:
            with Analyser(chip, 7, invert=invert) as pins:
                summary = run_to_log(settings, tmp_path / "r.sla", port=chip, controls=ending_with(request, 1))
            logged = picosla.load(tmp_path / "r.sla").actions.tolist()
            assert logged in (pins.actions, pins.actions[:-1])  # parking can come between a strobe and its sample
            expected += [85, *pins.actions, 85 if request else summary["best_action"]]
    assert scope.shown() == without_repeats(action ^ 127 * invert for action in expected)


def test_a_broken_response_wire_is_a_penalty(board):
    if board.target == "chip":
        board.mcu.gpio[RESPONSE].set_input_value(False)
        board.mcu.gpio[RESPONSE].release_input()
    assert picosla.run(port=board, rate=20_000, iterations=10, **GPIO).penalties.all()


def test_the_adc_is_logged_in_volts_and_compared_within_its_range(board, tmp_path):
    with Analyser(board, 2, lambda action: {27: 0.5 + 0.6 * action}) as pins:
        options = {"adc_pin": 27, "range": "1.15:1.65", "maximise": True, "average": 4, "scheme": "lrp"}
        settings = resolve(plant="adc", actions=4, rate=10_000, iterations=60, seed=1, **options)
        run_to_log(settings, tmp_path / "run.sla", port=board)
    run = picosla.load(tmp_path / "run.sla")
    assert run.readings == pytest.approx(0.5 + 0.6 * np.array(pins.actions), abs=0.001)
    assert run.penalties.tolist() == [action < 2 for action in pins.actions]
    assert (run.summary["ending"], run.summary["held_action"] >= 2) == ("saturated", True)


@pytest.mark.parametrize("plant", ["gpio", "adc"])
def test_a_simulated_plant_is_learned_and_exclusions_never_reach_it(plant):
    table = np.where(np.arange(8) == 5, 0.1, 0.9)
    table[[0, 6]] = 0
    options = {"exclude": "0,6", "safe_action": 1, "scheme": "lrp", "rate": 1000, "seed": 0}
    run = picosla.run(plant=plant, simulate=table, port="emulator", **options)
    assert (run.best_action, {0, 6} & set(run.actions.tolist())) == (5, set())


@pytest.mark.parametrize("rate", [1, 2000])
@pytest.mark.parametrize("plant", [{"table": "needle"}, {"plant": "gpio", "actions": 128}])
def test_stopping_holds_the_best_action(emulator, tmp_path, plant, rate):
    settings = resolve(iterations=0, rate=rate, scheme="lrp", **plant)
    with Analyser(emulator, 7, lambda action: {RESPONSE: 3.3 * (action > 99)}) as pins:
        summary = run_to_log(settings, tmp_path / "r.sla", port=emulator, controls=ending_with("stop", 20))
    assert (summary["ending"], summary["lost_records"], pins.latch()) == ("stopped", 0, summary["best_action"])


def test_after_a_real_plant_a_table_leaves_the_pins_alone(emulator, caplog):
    held = picosla.run(port=emulator, rate=1000, iterations=10, **GPIO).best_action
    with Analyser(emulator, 7) as pins:
        assert not picosla.run("needle", port=emulator).summary["driving_pins"]
        assert (pins.actions, pins.latch()) == ([], held)
        emulator.power_cycle()
        picosla.run("needle", port=emulator)
        assert (pins.actions, pins.is_high(ENABLE)) == ([], False)
        picosla.run("needle", port=emulator, iterations=9, drive_pins=True)
    assert len(pins.actions) == 9
    assert "--drive-pins" in caplog.text


PWM_PLANT = """
import math, time
from machine import ADC, PWM, Pin
duty, busy = PWM(Pin(0), freq=1000, duty_u16=0), Pin(1, Pin.OUT)
kept = [bytearray(10_000) for _ in range(8)]  # more than there is beside a whole arena
def apply(action):
    global level
    level = action / 4
    duty.duty_u16(int(level * 65535))
    busy(action & 1)
def measure():
    time.sleep_ms(1)
    print("level", level)
    return sum([math.sqrt(level)] * 100) / 100
"""


def test_a_users_plant_keeps_up_at_its_top_rate(chip, run_file, tmp_path):
    source = "def apply(action):\n    global at\n    at = action\ndef measure(): return at / 4"
    run_file(chip, source, rate=2000, iterations=200)
    times = picosla.load(tmp_path / "run.sla").times  # the first few iterations take longer
    assert 100 / (times[-1] - times[-101]) > 1900


@pytest.mark.thorough
def test_a_users_plant_has_gp0_and_gp1_floats_and_memory_and_gives_them_back(chip, run_file, tmp_path, caplog):
    picosla.run(port=chip, rate=20_000, iterations=5, **GPIO)
    summary = run_file(chip, PWM_PLANT)
    run = picosla.load(tmp_path / "run.sla")
    assert (summary["ending"], summary["lost_records"]) == ("finished", 0)
    assert run.readings == pytest.approx(np.sqrt(run.actions / 4), abs=1e-4)
    assert f"plant: level {run.actions[0] / 4}" in caplog.text
    duty = (chip.mcu.pwm.channels[0].cc & 0xFFFF) / (chip.mcu.pwm.channels[0].top + 1)
    assert duty == pytest.approx(summary["best_action"] / 4, abs=0.001)
    assert chip.high_pins(2 | 1 << ENABLE) == (summary["best_action"] & 1) << 1

    with Analyser(chip, 15) as pins:
        largest = picosla.run(port=chip, rate=5000, iterations=10, **GPIO | {"actions": 32768})
    assert largest.actions.tolist() == pins.actions


FAILING_PLANT = """
import time
calls = 0
def fail():
    {}
def apply(action):
    global calls
    calls += 1
    if calls == 5 and {!r} == "apply":
        fail()
    print("apply", action)
def measure():
    if calls == 5:
        return fail()
    return 0.5
"""
SLEEP_FOR_EVER = "while True: time.sleep(1)"


@pytest.mark.parametrize(
    ("port", "where", "failure", "words"),
    [
        pytest.param("chip", "apply", "1 / 0", "ZeroDivisionError", marks=pytest.mark.thorough),
        ("emulator", "measure", "raise SystemExit", "SystemExit"),
        ("chip", "measure", SLEEP_FOR_EVER, "did not return within 6 s"),
        ("emulator", "apply", "raise ValueError('☃' * 500)", "ValueError: ☃"),
        ("emulator", "measure", "return '0.5'", "must return a number"),
        ("emulator", "measure", "return {'volts': 1}", "not {'volts': 1}"),
        ("emulator", "apply", SLEEP_FOR_EVER, "did not return"),
        ("emulator", "measure", "while True: pass", "did not return"),
    ],
)
def test_a_plant_that_fails_or_hangs_is_parked(request, run_file, caplog, port, where, failure, words):
    board = request.getfixturevalue(port)
    summary = run_file(board, FAILING_PLANT.format(failure, where))
    assert (summary["ending"], summary["iterations"], summary["lost_records"]) == ("fault", 3, 0)
    assert words in summary["error"]
    assert (summary["held_action"], caplog.messages[-1]) == (2, "plant: apply 2")
    assert picosla.run("needle", port=board, iterations=5).summary["ending"] == "finished"


STUCK_BUS = """
import time
calls = 0
def apply(action):
    global calls
    calls += 1
    if calls > 3:
        {}
def measure():
    return 0.5
"""


def test_a_plant_that_cannot_be_parked_says_so(emulator, run_file):
    assert "could not be parked" in describe(run_file(emulator, STUCK_BUS.format("raise OSError(5)")))


def test_a_plant_that_hangs_again_as_it_is_parked_resets_the_board(emulator, run_file):
    summary = run_file(emulator, STUCK_BUS.format(SLEEP_FOR_EVER), drive_pins=True)
    assert "did not return" in summary["error"]
    assert not emulator.high_pins(1 << ENABLE)
    assert picosla.run("needle", port=emulator, iterations=5).summary["ending"] == "finished"


@pytest.mark.parametrize(
    ("source", "words"),
    [("import nothing", "nothing"), ("def apply(a): pass", "measure"), (f"import time\n{SLEEP_FOR_EVER}", "6 s")],
)
def test_a_plant_that_cannot_start_leaves_no_log(emulator, run_file, tmp_path, source, words):
    with pytest.raises(BoardError, match=words):
        run_file(emulator, source)
    assert not (tmp_path / "run.sla").exists()
    assert picosla.run("needle", port=emulator, iterations=5).summary["ending"] == "finished"


def test_a_slow_plant_is_no_lost_host_and_does_not_outlive_one(emulator, run_file):
    slow = "import time\ndef apply(action): pass\ndef measure():\n    time.sleep(3)\n    return 0.5"
    write = emulator.write

    def keep_time(data):
        """A real host goes on speaking while `measure` sleeps; the emulator's has no turn until it wakes."""
        write(data * 12 if data == b"~\n" else data)

    def vanish(done):
        if done == 20:
            emulator.stall(9)
            assert not Link(emulator).greet(wake=False)["busy"]
            raise KeyboardInterrupt

    emulator.write = keep_time
    with pytest.raises(KeyboardInterrupt):
        run_file(emulator, slow, iterations=0, controls=Controls(vanish))
