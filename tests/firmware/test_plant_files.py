"""Plant files on a board, judged by what the pins and the plant's own code saw."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import picosla
from bench import power_up_with
from picosla.board.link import Link, command_line
from picosla.errors import BoardError, InputError
from picosla.probing import probing
from picosla.runs.options import resolve
from picosla.runs.running import run_to_log
from picosla.targets.emulator import Emulator
from picosla.targets.wiring import Wiring

CASES = Path(__file__).parents[1] / "cases"
STROBE, PWM_FUNCTION = 22, 4


class Rig:
    """At each strobe, keeps what `look` sees of the pins, and answers with `plant` of it. It counts a motor's steps."""

    def __init__(self, board, look, plant, step=None, home=None):
        self.seen, self.position, self.shaft, self.step_pins = [], 0, 0, (step,) if step else ()
        self._look, self._home = look, home
        wiring = Wiring(lambda _: plant(self.seen[-1]), 1, strobe_pin=STROBE, reader=self)
        self.disconnect = board.wire(wiring)

    def action(self, board):
        self.seen.append(self._look(board))

    def stepped(self, pin, board):
        self.position += 1 if board.high_pins(2 << pin) else -1
        self.shaft = min(max(self.shaft, self.position - 3), self.position + 3)
        return {} if self._home is None else {5: 3.3 * (self.position > self._home)}


@pytest.fixture
def run(tmp_path):
    def run(board, text, code=None, **options):
        if code:
            (tmp_path / "code.py").write_text(code)
            text = f"plant = 'code.py'\n{text}"
        (tmp_path / "p.toml").write_text(f"settle = '1ms'\nstrobe_pin = {STROBE}\n{text}")
        run_to_log(resolve(plant=tmp_path / "p.toml", **{"seed": 1} | options), tmp_path / "run.sla", port=board)
        return picosla.load(tmp_path / "run.sla")

    return run


MIXED = """
reading = "10 * log10(light / gain) + atan2(light, 0.3)^2 - sqrt(exp(light)) / 7 + round(light * 3)"
average = 2
enable_pin = 18
scheme = "lrp"
[axes]
taps = { pins = [9, 4, 6], parts = [2, 3, 4], invert = true, safe = 4 }
servo = { pwm = 21, frequency = 50, pulse = ["1ms", "2ms"], range = [0, 180], steps = 5 }
knob = { stepper = { step = 2, direction = 3, backlash = 2, speed = 5000 }, range = [-4, 4] }
[inputs]
light = { pin = 27, scale = 1.7, offset = 0.1 }
"""


def test_the_chip_drives_each_kind_of_output_and_computes_what_the_emulator_does(chip, emulator, run, tmp_path):
    (tmp_path / "driver/parts").mkdir(parents=True)
    (tmp_path / "driver/__init__.py").write_text("from .parts import amplifier\ngain = amplifier.gain\n")
    (tmp_path / "driver/parts/amplifier.py").write_text("from table import *\ndef gain():\n    return GAIN\n")
    (tmp_path / "table.py").write_text("GAIN = 0.7\n")
    runs = []
    for board in (emulator, chip):

        def look(board):
            low = ~board.high_pins(0x3FF)
            taps = 2 * (low >> 9 & 1) + 3 * (low >> 4 & 1) + 4 * (low >> 6 & 1)
            return [taps, round((board.duty(21) * 20 - 1) * 180), rig.position]  # noqa: B023

        rig = Rig(board, look, lambda seen: {27: 0.11 * seen[0] + seen[1] / 170 + abs(seen[2]) / 9}, step=2)
        code = "import driver\ndef measure():\n    return {'Gain': driver.gain()}\n"
        runs.append(run(board, MIXED, code, iterations=8))
        rig.disconnect()
        assert rig.seen == np.transpose(list(runs[-1].values.values())).tolist()
        assert (look(board), board.high_pins(1 << 18) > 0) == (list(runs[-1].summary["held_setting"].values()), True)
    assert runs[0].readings.tolist() == runs[1].readings.tolist()
    assert len(set(runs[0].readings)) > 4
    while not chip.high_pins(1 << 21):
        chip.stall(0.001)
    Link(chip).restart()
    assert chip.mcu.gpio[21].function_select != PWM_FUNCTION and not chip.high_pins(1 << 21)


TUNER = """
reading = "reflected / forward"
valid = "forward > 0.2"
good_enough = 0.03
context = "round(band)"
trigger = "button == 0"
[axes]
coil = { pins = [0, 1, 2, 3, 4, 5] }
[inputs]
forward = 26
reflected = 27
band = 28
button = 17
"""


def tuner(board, run, bands, presses=()):
    """The match is at 20 times the band. In band 0 the transmitter is off."""

    def plant(coil):
        probe = len(rig.seen) - 1
        band = bands[probe]
        reflected = min(1, abs(coil - 20 * band) / 25) * bool(band)
        return {26: 1.0 * bool(band), 27: reflected, 28: band, 17: 3.3 * (probe not in presses)}

    rig = Rig(board, lambda board: board.high_pins(63), plant)
    return run(board, TUNER, iterations=len(bands)), rig.seen


def test_a_tuner_rests_when_matched_or_off_and_remembers_bands_through_a_power_cut(emulator, run):
    log, coils = tuner(emulator, run, [0] * 10 + [1] * 4 + [0] * 20 + [1] * 66 + [2] * 70 + [0] * 10 + [1] * 10)
    assert len(set(coils[:11])) == len(set(coils[14:35])) == 1
    assert (set(coils[80:101]), set(coils[150:181]), set(coils[181:])) == ({20}, {40}, {20})
    assert (log.summary["invalid_readings"], log.summary["missing_readings"]) == (40, 0)
    emulator.power_cycle()
    assert tuner(emulator, run, [0, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1])[1] == [0, 0] + [40] * 7 + [20] * 2


def test_a_trigger_searches_again_once_however_long_it_is_held(emulator, run):
    _, coils = tuner(emulator, run, [1] * 160, presses=range(70, 160))
    assert (set(coils[55:71]), len(set(coils[71:90])) > 2, set(coils[140:])) == ({20}, True, {20})


def test_a_run_that_was_never_valid_is_no_success(emulator, run):
    summary = tuner(emulator, run, [0] * 20)[0].summary
    assert (summary["ending"], summary["best_action"], "`valid`" in summary["error"]) == ("no-signal", None, True)


CHARGER = """
reading = "volts"
maximise = true
limit = "volts < 2"
[axes]
duty = { pwm = 20, frequency = "50kHz", range = [0, 0.9], steps = 91, max_step = 0.05, start = 0.2, safe = 0 }
[inputs]
volts = 26
"""


def test_a_limit_that_moves_is_left_at_once_and_no_step_is_too_long(emulator, run, monkeypatch):
    steps = []

    class Duties(dict):
        def __setitem__(self, pin, duty):
            steps.append((duty, emulator.now()))
            super().__setitem__(pin, duty)

    monkeypatch.setattr(emulator.pins, "duties", Duties())
    rig = Rig(emulator, lambda board: board.duty(20), lambda duty: {26: duty * (4 if len(rig.seen) < 120 else 4.3)})
    log = run(emulator, CHARGER, iterations=240, rate=10)
    duties, broken = np.array([duty for duty, _ in steps]), np.flatnonzero(~log.records.within_limits)
    assert (duties[0], np.abs(np.diff(duties)).max() < 0.0501, log.values["duty"][0]) == (0, True, 0.2)
    assert 119 in broken
    assert len(broken) <= 4
    assert 1 not in np.diff(broken)
    assert any(0 < later - time < 0.01 and lower < duty for (duty, time), (lower, later) in itertools.pairwise(steps))
    assert 0.42 <= log.best_setting["duty"] <= 0.46


def test_a_plant_waits_at_safe_while_its_limit_is_broken_but_leaves_a_safe_that_never_held(emulator, run):
    rig = Rig(emulator, lambda board: board.duty(20), lambda duty: {26: 3 if 40 < len(rig.seen) < 90 else duty})
    assert run(emulator, CHARGER, iterations=170).best_setting["duty"] > 0.8
    assert set(rig.seen[65:89]) == {0}
    Rig(emulator, lambda board: board.duty(20), lambda duty: {26: 2.7 - 2 * duty})
    assert 0.35 <= run(emulator, CHARGER.replace("max_step = 0.05, ", ""), iterations=170).best_setting["duty"] < 0.5


def test_the_climb_to_the_start_stops_at_the_limit(emulator, run, monkeypatch):
    monkeypatch.setattr(
        emulator.pins, "volts", lambda pin, undriven: duties.append(emulator.duty(20)) or 5 * duties[-1]
    )
    duties = []
    log = run(emulator, CHARGER.replace("start = 0.2", "start = 0.8"), iterations=80)
    assert (max(duties) < 0.451, log.summary["limits_broken"] <= 2) == (True, True)
    assert 0.36 <= log.best_setting["duty"] < 0.4


def test_a_battery_that_is_over_its_limit_from_the_outset_is_not_charged(emulator, run):
    rig = Rig(emulator, lambda board: board.duty(20), lambda duty: {26: 2.1 + duty})
    summary = run(emulator, CHARGER, iterations=60).summary
    assert (set(rig.seen[6:]), "`limit` was broken" in summary["error"]) == ({0}, True)


def test_a_walk_within_max_step_halts_while_the_reading_is_not_valid(emulator, run):
    text = "scheme = 'lrp'\nvalid = 'on == 1'\nreading = 'volts'\n[axes]\nx = { pins = [0, 1, 2, 3, 4], max_step = 1 }"
    rig = Rig(emulator, lambda board: board.high_pins(31), lambda x: {26: x / 10, 17: 3.3 * (len(rig.seen) % 20 < 10)})
    run(emulator, text + "\n[inputs]\nvolts = 26\non = 17", iterations=60)
    assert [len(set(rig.seen[first : first + 11])) for first in (9, 29, 49)] == [1, 1, 1]
    assert len(set(rig.seen)) > 5


SLOW_AT_TIMES = """
import time
calls = 0
def apply(x):
    global at
    at = x
def measure():
    global calls
    calls += 1
    time.sleep_ms({10: 30, 60: 200}.get(calls, 0))
    return abs(at - 5.0)
"""


def test_a_short_delay_is_made_up_gently_and_a_long_one_is_missed(emulator, run):
    rig = Rig(emulator, lambda board: board.now(), lambda _: {})
    text = "[axes]\nx = { pins = [0, 1, 2], range = [0, 7] }"
    log = run(emulator, text, SLOW_AT_TIMES, rate=100, iterations=80)
    delays = np.array(rig.seen) - rig.seen[0] - log.times
    assert (np.ptp(rig.seen), log.summary["missed_ticks"]) == (pytest.approx(0.98, abs=1e-3), 19)
    assert (log.records.late.tolist(), log.summary["late_ticks"] > 5) == ((delays > 0.005).tolist(), True)
    assert (np.diff(rig.seen) < 0.0087).sum() == 1


def test_a_fast_stored_run_answers_the_host_promptly(emulator):
    power_up_with(emulator, plant="adc", grid="8", rate=1000)
    emulator.stall(0.1)
    began = emulator.now()
    emulator.write(3 * (b"\n" + command_line(1, {"do": "hello"})))
    while emulator.hardware.from_host:
        emulator.stall(0.001)
    assert emulator.now() - began < 0.1  # two passes of 10 ms, and a whole one of 60 ms after the last line


def test_a_plant_may_settle_for_most_of_an_hour(emulator):
    rig = Rig(emulator, lambda board: board.now(), lambda _: {26: 1})
    power_up_with(emulator, plant="adc", grid="8", strobe_pin=STROBE, settle="50min")
    emulator.stall(7000)
    assert np.diff(rig.seen) == pytest.approx([3300, 3300], abs=1)


def test_best_inputs_on_the_rail_name_no_best_setting(emulator, run):
    Rig(emulator, lambda board: board.duty(20), lambda duty: {26: 5 - 12 * abs(duty - 0.4)})
    assert run(emulator, CHARGER.replace("limit", "#"), iterations=80).summary["ending"] == "saturated"


SHAFT = """
[axes]
x = { stepper = { step = 2, direction = 3, backlash = 8, speed = 5000 }, range = [0, 80], start = 0 }
[inputs]
dip = 26
"""


@pytest.mark.parametrize("home", [None, -13])
def test_a_stepper_takes_up_its_slack_and_finds_its_home(emulator, run, home):
    rig = Rig(emulator, lambda _: rig.shaft, lambda shaft: {26: abs(shaft - 41) / 30}, step=2, home=home)
    log = run(emulator, SHAFT.replace("step = 2", "step = 2" + ", home = 5" * bool(home)), iterations=70)
    assert (rig.shaft, log.summary["missed_ticks"]) == (41, 0)
    assert {shaft - x for shaft, x in zip(rig.seen, log.values["x"], strict=True) if x > 8} == {(home or 0) - 3}


def test_a_home_switch_that_never_closes_is_a_fault(emulator, run):
    rig = Rig(emulator, lambda _: 0, lambda _: {26: 1}, step=2, home=-1000)
    summary = run(emulator, SHAFT.replace("step = 2", "step = 2, home = 5")).summary
    assert ("home switch on GP5" in summary["error"], -110 < rig.position < -80) == (True, True)


def test_declared_backlash_is_taken_up_for_a_users_code(tmp_path, caplog):
    (tmp_path / "b.py").write_text(
        (CASES / "backlash.py").read_text().replace("SLACK / 2)\n", "SLACK / 2)\n    print(shaft)\n")
    )
    picosla.run(plant=tmp_path / "b.py", grid="256", backlash=6, iterations=120, rate=100, seed=1, port="emulator")
    assert caplog.messages[-1] == "plant: 171.0"


FLAKY = """
calls = x = 0
def apply(bias):
    global x
    if calls in {applying}:
        raise OSError(5)
    x = bias
def measure():
    global calls
    calls += 1
    if calls in {measuring}:
        raise OSError(110)
    return {{"loss": abs(x - 20), "heat": None if calls in {blind} else 1}}
"""
FLAKY_FILE = "reading = 'loss'\nlimit = 'heat < 2'\n[axes]\nbias = { range = [0, 31], safe = 3 }"


def test_a_failed_reading_is_taken_again(emulator, run):
    log = run(
        emulator, FLAKY_FILE, FLAKY.format(applying=(), measuring=(1, 9, *range(30, 50)), blind=(60,)), iterations=120
    )
    assert (log.summary["ending"], log.best_setting, log.summary["missing_readings"]) == ("finished", {"bias": 20}, 22)
    assert np.array_equal(
        np.abs(log.values["bias"] - 20)[~np.isnan(log.readings)], log.readings[~np.isnan(log.readings)]
    )


@pytest.mark.parametrize(
    ("broken", "words", "held"), [("measuring", "110", 3), ("blind", "limit", 3), ("applying", "5", None)]
)
def test_a_fault_that_persists_parks(emulator, run, broken, words, held):
    code = FLAKY.format(**{"applying": (), "measuring": (), "blind": (), broken: range(9, 9999)})
    summary = run(emulator, FLAKY_FILE, code, rate=20).summary
    assert (summary["ending"], words in summary["error"], summary["held_action"]) == ("fault", True, held)
    assert summary["iterations"] < 35


def test_a_run_whose_readings_cease_is_no_success(emulator, run):
    code = FLAKY.format(applying=(), measuring=(), blind=range(50, 999))
    summary = run(
        emulator, FLAKY_FILE.replace("'loss'", "'loss * heat'").replace("limit", "#"), code, iterations=130
    ).summary
    assert (summary["ending"], summary["held_action"]) == ("no-signal", 3)


def test_a_module_takes_the_place_of_an_earlier_plants_package(emulator, run, tmp_path):
    code = "import sensor\ndef apply(bias): pass\ndef measure(): return {'loss': sensor.LOSS, 'heat': 0}"
    for loss, file in enumerate((tmp_path / "sensor/__init__.py", tmp_path / "sensor.py")):
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"LOSS = {loss}")
        assert run(emulator, FLAKY_FILE, code, iterations=1).readings.tolist() == [loss]
        file.unlink()


def test_an_input_that_the_code_lacks_is_named(emulator, run):
    with pytest.raises(InputError, match="uses 'temperature'"):
        run(emulator, FLAKY_FILE.replace("heat", "temperature"), FLAKY.format(applying=(), measuring=(), blind=()))
    with pytest.raises(BoardError, match="use `heat`"):
        run(emulator, FLAKY_FILE, "found = {'loss': 1}\ndef apply(bias): pass\ndef measure(): return found")


def test_the_hosts_probes_keep_the_same_manners(tmp_path):
    (tmp_path / "p.toml").write_text(f"reward = 'volts * within_limits'\nsettle = 5\nstrobe_pin = {STROBE}\n{CHARGER}")
    board = Emulator()
    rig = Rig(board, lambda board: round(board.duty(20), 2), lambda duty: {26: duty * 4 - 0.01})
    with probing(plant=tmp_path / "p.toml", port=board) as prober:
        probes = prober.probe([10, 30, 80, 40])
    assert (probes.within_limits.tolist(), max(rig.seen)) == ([True, True, False, True], 0.55)
    assert probes.readings == pytest.approx([0.39, 1.19, 0.39, 1.59], abs=0.002)
    assert (np.abs(np.diff(rig.seen)).max() < 0.101, board.duty(20)) == (True, 0)
    with picosla.BoardEnv.from_toml(tmp_path / "p.toml", port=board) as env:
        env.reset()
        assert [env.step(action)[1] for action in (25, 70)] == pytest.approx([0.99, 0], abs=0.002)
