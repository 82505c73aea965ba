"""A stored run that fails is parked and started again, and a host can see that and take over."""

import itertools

import pytest

import picosla
from bench import power_up_with
from picosla.board.link import Link
from picosla.errors import BoardError
from picosla.maintenance.flashing import _start
from picosla.runs.controls import Controls
from picosla.runs.standalone import attach, latest_fault


def fail():
    raise OSError("no sensor")


def gaps(times):
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def test_a_sensor_that_is_absent_at_power_up_is_tried_at_growing_intervals(emulator, rig):
    rig.on_start = fail
    rig.store()
    emulator.stall(2000)
    assert gaps(rig.starts) == pytest.approx([1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600], abs=0.3)
    rig.on_start = lambda: None
    emulator.stall(600)
    history = picosla.history(emulator)
    assert (history.counts["fault"], history.counts["start"], history.samples[-1].setting) == (12, 1, {"duty": 0.6})
    assert "last started again because the plant's code failed with OSError: no sensor" in history.state


def test_a_fault_parks_the_plant_and_healthy_running_shortens_the_next_wait(emulator, rig):
    rig.store()
    working = rig.measure
    for healthy_s in (100, 2000):
        emulator.stall(healthy_s)
        assert not picosla.history(emulator).state.startswith("waiting")
        rig.measure, before = fail, len(rig.starts)
        emulator.stall(200)
        assert (rig.duty, picosla.history(emulator).state.startswith("waiting")) == (0.2, True)
        rig.measure = working
        fault = next(
            row for row in picosla.history(emulator).events if row.event == "fault" and row.uptime >= healthy_s
        )
        assert rig.starts[before] - fault.uptime < 2.5


def test_the_intervals_grow_and_time_is_kept_through_resets_by_the_watchdog(emulator, rig):
    rig.store()
    emulator.stall(20)
    rig.hangs = True
    while len(rig.starts) < 7:
        emulator.stall(1)
    rig.hangs = False
    emulator.stall(100)
    assert gaps(gaps(rig.starts[1:7])) == pytest.approx([2, 4, 8, 16], abs=1.1)
    history = picosla.history(emulator)
    assert {row.detail for row in history.events[1:] if row.event == "reset"} == {"watchdog"}
    assert history.counts["fault"] == history.counts["reset"] - 1 >= 6
    assert history.rows[0].date.timestamp() == pytest.approx(rig.epoch, abs=10)


def test_a_waiting_board_says_so_and_a_host_can_take_it_over(emulator, rig, tmp_path):
    rig.on_start = fail
    rig.store()
    emulator.stall(70)
    with pytest.raises(BoardError, match=r"waiting to start its run again in 5\d s, because .* no sensor"):
        attach(Link(emulator), tmp_path / "a.sla", Controls())
    (finding,) = [each for each in picosla.doctor(emulator).findings if each.status == "fault"]
    assert "waiting to start" in finding.detail
    assert picosla.run("needle", port=emulator, iterations=20).summary["ending"] == "finished"
    starts = len(rig.starts)
    emulator.stall(100)
    history = picosla.history(emulator)
    assert (len(rig.starts), history.state, history.events[-1].event) == (starts, "idle", "end")
    assert history.events[-1].date.timestamp() == pytest.approx(rig.epoch + 70, abs=3)


@pytest.mark.parametrize("rate", [50, 0.5])
def test_flash_does_not_take_failed_readings_for_a_run_that_works(emulator, tmp_path, rate):
    (plant := tmp_path / "plant.py").write_text("def apply(action): pass\ndef measure(): raise OSError('no sensor')")
    power_up_with(emulator, plant=plant, actions=4, rate=rate)
    assert "no sensor" in latest_fault(_start(Link(emulator)))


def test_a_run_that_finishes_is_not_started_again(emulator, rig):
    rig.store(iterations=60)
    emulator.stall(200)
    history = picosla.history(emulator)
    assert (len(rig.starts), rig.duty, history.events[-1].detail) == (1, 0.6, "finished")
    assert history.events[-1].date.timestamp() == pytest.approx(rig.epoch + 120, abs=5)


def test_a_damaged_stored_run_is_a_fault(emulator, rig):
    rig.store()
    stored = emulator.files / "picosla/autostart"
    stored.write_bytes(stored.read_bytes()[:-5])
    emulator.stall(2)
    assert "store it again" in picosla.history(emulator).events[-1].detail


SHAFT = """
plant = "sensor.py"
settle = "200ms"
maximise = true
[axes]
shaft = { stepper = { step = 2, direction = 3 %s }, range = [0, 40], steps = 41, start = 20, safe = 5 }
"""


@pytest.mark.parametrize("home", ["", ", home = 4"])
def test_a_steppers_position_is_counted_through_restarts_and_never_assumed_after_a_power_cut(
    emulator, rig, tmp_path, monkeypatch, caplog, home
):
    def drive(mask, levels):
        if levels & mask & ~emulator.pins.high & 1 << 2:
            rig.shaft += 1 if emulator.pins.high & 1 << 3 else -1
        real_drive(mask, levels)

    def working():
        return -abs(rig.shaft - 28)

    real_drive, rig.shaft, rig.measure = emulator.pins.drive, 20, working
    monkeypatch.setattr(emulator.pins, "drive", drive)
    monkeypatch.setattr(emulator.pins, "volts", lambda number, undriven: 3.3 * (rig.shaft > 0))
    source = "import sys\nrig = sys.modules['test_rig']\nrig.on_start()\nmeasure = lambda: rig.measure()"
    (tmp_path / "sensor.py").write_text(source)
    (tmp_path / "shaft.toml").write_text(SHAFT % home)
    power_up_with(emulator, plant=tmp_path / "shaft.toml", save_every=20, seed=1)
    assert ("no home switch for shaft" in caplog.text) == (not home)
    emulator.stall(25)
    rig.shaft = 23  # it is knocked while the power is off
    emulator.power_cycle()
    emulator.stall(2)
    rig.measure = rig.on_start = fail
    emulator.stall(6)
    rig.measure, rig.on_start = working, lambda: None
    emulator.stall(40)
    history = picosla.history(emulator)
    assert [row.detail for row in history.events if row.event == "start"][1:] == [
        "from saved state" if home else "afresh"
    ] * 2
    assert history.counts["position-lost"] == (0 if home else 2)
    assert history.samples[-1].setting["shaft"] == pytest.approx(28 if home else 25, abs=1)


def test_a_plant_files_limits_and_lulls_are_in_the_history(emulator, rig, tmp_path):
    rig.measure = lambda: {"power": rig.duty, "heat": rig.duty, "on": not 40 < emulator.now() < 50}
    plant = tmp_path / "charger.toml"
    plant.write_text(
        'plant = "charger.py"\nsettle = "200ms"\nreading = "power"\nmaximise = true\nlimit = "heat < 0.7"\n'
        'valid = "on > 0"\n[axes]\nduty = { values = [0.1, 0.2, 0.4, 0.6, 0.8] }'
    )
    power_up_with(emulator, plant=plant, seed=1)
    emulator.stall(70)
    emulator.power_cycle()
    events = {row.event: row for row in picosla.history(emulator).events}
    assert (events["limit"].setting, events["limit"].inputs["heat"]) == ({"duty": 0.8}, 0.8)
    assert events["not-valid"].uptime == pytest.approx(40, abs=1)
    assert "no-reading" not in events
