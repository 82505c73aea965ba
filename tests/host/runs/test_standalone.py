"""A board by itself: power-up, the watchdog, saved state, and `attach`."""

import io
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import picosla
from bench import ENABLE, Analyser, Cable, power_up_with
from picosla.board.deploy import Repl
from picosla.board.link import Link
from picosla.errors import BoardError, InputError
from picosla.runs.controls import Controls
from picosla.runs.options import resolve
from picosla.runs.standalone import attach, autostart_files, reads_bits
from picosla.toolchain.board_files import board_files

GPIO = {"plant": "gpio", "actions": 16, "scheme": "lrp", "rate": 1000, "seed": 3, "safe_action": 6}
WATCHDOG_CTRL, WATCHDOG_ENABLED = 0x40058000, 1 << 30


def likes_eleven(action):
    return {17: 3.3 * (action != 11)}


def attached(board, path, iterations, on_progress=lambda done: None):
    controls = Controls(on_progress)
    controls.most_iterations = iterations
    return attach(Link(board), path, controls), picosla.load(path)


def seen(pins, run):
    return [pins.actions[iteration - run.header["origin"]] for iteration in run.iterations]


def new_chip(image, files):
    from picosla.targets.chip import Chip

    return Chip(image, board_files() | files)


def test_flash_autostart_attach_and_flash_again(image, tmp_path, caplog):
    chip = new_chip(image, {"picosla/real-plant": b""})
    stored = ("--plant", "gpio", "--actions", 128, "--scheme", "lrp", "--rate", "40kHz", "--settle", 3)
    with Analyser(chip, 7, likes_eleven) as pins:
        with Cable(chip) as cable:
            flashed = cable.picosla("flash", "--autostart", *stored)
        assert flashed.returncode == 0, flashed.stderr
        assert chip.mcu.read_uint32(WATCHDOG_CTRL) & WATCHDOG_ENABLED
        # From here in this process, since a running chip is dear to emulate while another starts up.
        summary, run = attached(chip, tmp_path / "a.sla", 1500)
        assert (summary["ending"], summary["iterations"], summary["lost_records"]) == ("detached", 1500, 0)
        assert run.actions.tolist() == seen(pins, run)
        strobes = len(pins.actions)
        chip.stall(0.005)
        assert len(pins.actions) > strobes
        assert (len(pins.times) - 1) / (pins.times[-1] - pins.times[0]) == pytest.approx(40_000, rel=0.004)
        picosla.flash(chip, autostart=resolve("needle", iterations=0))
    assert "leaves its pins alone" in caplog.text
    assert pins.latch() == 0

    Repl(chip).execute("alive = True")  # Ctrl-C, as from any other tool
    chip.stall(9)
    assert not chip.mcu.read_uint32(WATCHDOG_CTRL) & WATCHDOG_ENABLED
    chip.write(b"print(alive)\x04")
    assert b"True" in b"".join(chip.read() for _ in range(20))


@pytest.mark.parametrize(("reading", "is_bit"), [("now % 2 == 0", True), ("now % 3", False)])
def test_flash_can_tell_that_a_stored_plant_answers_in_bits(emulator, tmp_path, reading, is_bit):
    plant = tmp_path / "link.py"
    plant.write_text(f"def apply(action):\n    global now\n    now = action\ndef measure():\n    return {reading}")
    options = {"plant": plant, "grid": "16x5", "rate": 100, "iterations": 0, "seed": 1}
    power_up_with(emulator, **options)
    assert reads_bits(Link(emulator), resolve(**options)) == is_bit


@pytest.mark.thorough
def test_a_power_cut_during_a_save_leaves_the_old_state(image, tmp_path):
    settings = resolve(iterations=0, save_every="10ms", **GPIO | {"actions": 4096, "rate": 10_000})
    chip = new_chip(image, autostart_files(settings))
    with Analyser(chip, 12) as pins:
        while len(pins.actions) < 200:
            chip.stall(0.001)
        flash = bytes(chip.mcu.flash[: 2 << 20])
        while bytes(chip.mcu.flash[: 2 << 20]) == flash:
            chip.stall(0.001)
        assert (len(pins.actions), pins.latch()) == (200, pins.actions[-1])  # the clock rests, and the latch holds
        chip.power_cycle()
        assert not pins.is_high(ENABLE)
        while len(pins.actions) < 250:
            chip.stall(0.001)
    assert pins.actions[200:250] == pins.actions[100:150]


@pytest.mark.parametrize("board", ["emulator", pytest.param("chip", marks=pytest.mark.thorough)], indirect=True)
def test_the_watchdog_restarts_a_run_whose_plant_hangs(board, request, tmp_path):
    source = "import time\ndef apply(action): pass\ndef measure():\n    while True: time.sleep(1)"
    plant = tmp_path / "plant.py"
    plant.write_text(source)
    options = GPIO | {"plant": plant, "rate": 100, "drive_pins": True, "iterations": 0}
    if board.target == "chip":
        board = new_chip(request.getfixturevalue("image"), autostart_files(resolve(**options)))
    with Analyser(board, 4) as pins:
        if board.target == "emulator":
            power_up_with(board, **options)
        board.stall(9)
        assert (len(pins.actions), pins.latch(), pins.is_high(ENABLE)) == (1, 6, True)
        board.stall(10)
    assert len(pins.actions) == 2


@pytest.mark.parametrize("plant", [GPIO, {"table": "needle", "scheme": "lrp", "seed": 3}])
def test_saving_and_resuming_change_no_action(emulator, plant):
    with Analyser(emulator, 4, likes_eleven):
        whole = picosla.run(port=emulator, iterations=900, **plant)
        first = picosla.run(port=emulator, iterations=500, save_every="70ms", **plant)
        emulator.power_cycle()
        second = picosla.run(port=emulator, iterations=400, resume=True, **plant)
    assert [*first.actions, *second.actions] == whole.actions.tolist()
    assert (second.iterations[0], second.summary["resumed"], first.summary["missed_ticks"]) == (500, True, 0)


@pytest.mark.parametrize("change", [{"actions": 15}, {"scheme": "lri"}, {"exclude": 2}, {"invert": True}, {}])
def test_other_or_damaged_state_is_refused(emulator, change):
    picosla.run(port=emulator, iterations=10, save_every=60, **GPIO)
    (state,) = emulator.files.glob("picosla/state-*")
    if not change:
        state.write_bytes(state.read_bytes()[:-1] + b"?")
    with Analyser(emulator, 4) as pins, pytest.raises(BoardError, match="another" if change else "damaged"):
        picosla.run(port=emulator, resume=True, **GPIO | change)
    assert pins.actions == []


def test_a_save_that_fails_parks(emulator):
    (emulator.files / "picosla/draft").mkdir(parents=True)
    with Analyser(emulator, 4) as pins, pytest.raises(BoardError, match="cannot save"):
        picosla.run(port=emulator, save_every="50ms", **GPIO)
    assert (len(pins.actions), pins.latch()) == (50, 6)


def test_a_standalone_run_resumes_at_power_up(emulator, tmp_path):
    with Analyser(emulator, 4, likes_eleven):
        power_up_with(emulator, save_every=1, **GPIO)
        emulator.stall(20.5)  # far beyond the host's time-out and the watchdog's
    emulator.power_cycle()
    summary, run = attached(emulator, tmp_path / "a.sla", 10)
    assert (summary["resumed"], run.header["origin"]) == (True, 20_000)


def test_a_host_that_stalls_while_attached_loses_records_but_not_the_run(emulator, tmp_path):
    stalls = [60]
    with Analyser(emulator, 4, likes_eleven) as pins:
        power_up_with(emulator, **GPIO | {"rate": 100})
        summary, run = attached(emulator, tmp_path / "a.sla", 7000, lambda _: stalls and emulator.stall(stalls.pop()))
    assert (summary["ending"], summary["iterations"], len(run.gaps)) == ("detached", 7000, 1)
    assert summary["lost_records"] == pytest.approx(6000, abs=100)
    assert run.actions.tolist() == seen(pins, run)
    assert pins.times[-1] - pins.times[0] == pytest.approx((len(pins.times) - 1) / 100, abs=0.025)


def test_a_large_save_to_slow_flash_feeds_the_watchdog(emulator, monkeypatch):
    class SlowFlash(io.FileIO):
        def write(self, data):
            emulator.hardware.wait_us(400_000 * len(data) / 4096)
            return super().write(data)

    with monkeypatch.context() as patch:
        patch.setattr("builtins.open", lambda path, mode: (SlowFlash if "w" in mode else io.FileIO)(path, mode))
        power_up_with(emulator, save_every=1, **GPIO | {"actions": 16384, "scheme": "pursuit"})
    emulator.stall(5)
    (state,) = emulator.files.glob("picosla/state-*")
    assert state.stat().st_size * 0.4 / 4096 > 8  # seconds, which is all that the watchdog allows


def test_a_restart_while_attached_is_reported_and_the_new_run_left_alone(emulator, tmp_path):
    power_up_with(emulator, **GPIO)
    summary, _ = attached(emulator, tmp_path / "a.sla", 5000, lambda _: emulator.power_cycle())
    assert (summary["ending"], "restarted" in summary["error"]) == ("link-lost", True)
    assert Link(emulator).greet(wake=False)["standalone"]


@pytest.mark.parametrize("leaving", [("--duration", "300ms"), ()])
def test_attach_leaves_by_the_clock_or_by_ctrl_c(emulator, tmp_path, leaving):
    power_up_with(emulator, **GPIO)
    log = tmp_path / "a.sla"
    with Cable(emulator) as cable:
        process = cable.start("attach", "-o", log, "--json", *leaving)
        if not leaving:
            cable.carry(lambda: log.exists() and len(picosla.load(log).actions))
            process.send_signal(signal.SIGINT)
        ended = cable.finish(process)
    assert (ended.returncode, json.loads(ended.stdout)["ending"]) == (0, "detached")
    assert Link(emulator).greet(wake=False)["standalone"]


def test_attach_names_the_cure_on_an_idle_board(emulator, tmp_path):
    with pytest.raises(BoardError, match="--autostart"):
        attached(emulator, tmp_path / "a.sla", 1)


def test_a_simulated_plant_cannot_be_stored():
    with pytest.raises(InputError, match="--simulate"):
        autostart_files(resolve(simulate="needle", rate=100))


@pytest.mark.parametrize(("every", "iterations", "told"), [("1s", 0, True), ("10min", 0, False), ("1s", 5000, False)])
def test_saving_often_enough_to_wear_the_flash_out_gets_a_notice(caplog, every, iterations, told):
    autostart_files(resolve(iterations=iterations, save_every=every, **GPIO))
    assert ("wear" in caplog.text) == told


@pytest.mark.parametrize("scheme", ["adaptive", "lrp", "pursuit"])
def test_a_stored_run_and_state_of_format_1_resume(emulator, scheme, tmp_path, monkeypatch):
    """These files are as the first release left them on a board, after 100 iterations. Never write them again."""
    shutil.copytree(Path(__file__).with_name("format_1") / f"board-{scheme}", emulator.files / "picosla")
    emulator.power_cycle()
    unbroken = picosla.run([0.9, 0.6, 0.5, 0.55, 0.45, 0.8], scheme=scheme, seed=4, exclude=5, port="emulator")
    monkeypatch.setattr("picosla.board.link.build_id", lambda: "a later one")
    _, run = attached(emulator, tmp_path / "a.sla", 300)
    assert (run.header["resumed"], run.header["origin"], len(run.actions)) == (True, 100, 300)
    if scheme == "adaptive":  # which has been revised, and so goes on only from the best action
        assert (np.bincount(run.actions).argmax() in (2, 4), 5 in run.actions) == (True, False)
    else:
        assert run.actions.tolist() == unbroken.actions[run.iterations].tolist()
    with pytest.raises(BoardError, match="--autostart and its options again"):
        picosla.run("needle", port=emulator)
