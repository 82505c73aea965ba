"""What a board keeps of its standalone runs, and what `picosla history` makes of it."""

import builtins
import csv
import json
import random
import runpy
import shutil
import struct
import zlib
from pathlib import Path

import pytest

import picosla
from bench import Analyser, Cable, power_up_with
from picosla.errors import BoardError, InputError
from picosla.unattended.dating import stretches_of
from picosla.unattended.entries import DAMAGED, parse
from picosla.unattended.rows import rows_of

FORMAT_1 = Path(__file__).with_name("format_1")


def segments(emulator):
    return sorted(emulator.files.glob("picosla/history/*"), key=lambda path: int(path.name))


def entry(kind, uptime, payload=b""):
    """As docs/formats.md has it."""
    body = struct.pack("<BHHI", kind, len(payload), 1, uptime) + payload
    return body + struct.pack("<H", zlib.crc32(body) & 0xFFFF)


def test_a_short_day_with_errors_and_power_cuts():
    week = runpy.run_path(str(Path(__file__).parents[3] / "scripts/benchmarks/week.py"))
    outcome = week["simulate"](1, cuts=10, errors=8, seed=1, day_s=30_000, period_s=10)
    assert min(outcome.mornings) > 0.85
    assert (len(outcome.raised), outcome.unrecorded(), outcome.history.counts["reset"]) == (8, set(), 11)


def test_a_brown_out_loop_is_counted_and_does_not_flood_the_history(emulator, rig):
    rig.store()
    sizes = []
    for _ in range(40):
        emulator.stall(3)
        sizes.append(sum(path.stat().st_size for path in segments(emulator)))
        emulator.power_cycle()
    emulator.stall(70)
    emulator.power_cycle()
    emulator.stall(1)
    resets = [row.count for row in picosla.history(emulator).events if row.event == "reset"]
    assert (len(set(sizes[16:])), resets) == (1, [1] * 16 + [25, 1])


def test_the_command_writes_names_units_and_dates(emulator, rig, tmp_path):
    rig.store()
    emulator.stall(600)
    table, figure = tmp_path / "week.csv", tmp_path / "week.svg"
    with Cable(emulator) as cable:
        done = cable.picosla("history", "-o", table, "--plot", figure, "--json")
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["units"]["duty"], summary["last_sample"]["setting"]) == ("A", {"duty": 0.6})
    last = [row for row in csv.DictReader(table.read_text().splitlines()) if row["event"] == "sample"][-1]
    assert (last["duty"], last["volts"], last["plant"], last["date"]) == (
        "0.6",
        "12.5",
        "charger.py",
        last["not_after"],
    )
    assert float(last["reading"]) == pytest.approx(5, abs=0.1)
    assert "duty (A)" in figure.read_text()
    assert len(rig.starts) == 1
    with pytest.raises(InputError, match="exists"):
        picosla.history(emulator, output=table)


def test_only_power_ups_that_met_a_host_are_dated_and_the_bounds_of_the_rest_hold(emulator, rig):
    rig.store()
    for number in range(4):
        emulator.stall(5)
        if number == 1:
            picosla.doctor(emulator)
        emulator.stall(400)
        emulator.power_cycle(1000)
    emulator.stall(5)
    history = picosla.history(emulator)
    for row in history.rows:
        truth = rig.epoch + rig.starts[row.power_up - 1] + row.uptime
        assert bool(row.date) == (row.power_up in (2, 5))
        assert bool(row.not_before) == (row.power_up > 1)
        assert (row.not_before.timestamp() if row.not_before else 0) - 2 <= truth <= row.not_after.timestamp() + 2
    assert "3 of 5 power-ups" in str(history)


def test_a_date_that_later_ones_contradict_is_dropped(emulator, rig):
    rig.store()
    emulator.stall(1)
    picosla.doctor(emulator)
    emulator.stall(400)
    emulator.power_cycle()
    rig.epoch -= 86_400
    assert [bool(row.date) for row in picosla.history(emulator).events if row.event == "reset"] == [False, True]


@pytest.mark.parametrize(
    ("options", "reading"),
    [
        ({"plant": "gpio", "actions": 16}, 0),
        ({"plant": "adc", "grid": "4x4"}, 0.5),
        ({"table": [1] * 11 + [0] + [1] * 4, "drive_pins": True}, 0),
    ],
)
def test_a_clocked_run_writes_only_while_its_clock_rests_and_keeps_its_actions(emulator, monkeypatch, options, reading):
    def plant(action):
        return {17: 3.3 * (action != 11), 26: 0.5 if action == 11 else 3}

    def watching_open(path, mode="r", *arguments, **keywords):
        if "history" in str(path) and mode != "rb":
            ticking.append(emulator.hardware.clock is not None and emulator.hardware.clock._tick_at is not None)
        return real_open(path, mode, *arguments, **keywords)

    options, ticking, real_open = options | {"scheme": "lrp", "rate": 2, "seed": 3}, [], open
    with Analyser(emulator, 4, plant) as pins:
        hosted = picosla.run(port=emulator, iterations=650, **options).actions.tolist()
        monkeypatch.setattr(builtins, "open", watching_open)
        power_up_with(emulator, **options)
        emulator.stall(330)
    assert pins.actions[650:1300] == hosted
    assert ticking == [False, False]
    history = picosla.history(emulator)
    assert history.samples[-1].setting == ({"x": 2, "y": 3} if "grid" in options else {"action": 11})
    assert history.samples[-1].reading == pytest.approx(reading, abs=0.3)


def test_a_brief_history_never_pauses_the_run(emulator):
    with Analyser(emulator, 4, lambda action: {17: 3.3 * (action != 11)}):
        power_up_with(emulator, plant="gpio", actions=16, rate=2, brief_history=True)
        written = segments(emulator)[0].read_bytes()
        emulator.stall(330)
    assert segments(emulator)[0].read_bytes() == written
    assert [row.event for row in picosla.history(emulator).rows] == ["reset", "start"]


def test_a_signal_that_is_lost_and_found_on_the_pins(emulator):
    with Analyser(emulator, 4, lambda action: {17: 3.3 * (action != 11 or 10 < emulator.now() < 40)}):
        power_up_with(emulator, plant="gpio", actions=16, scheme="lrp", rate=50, seed=3, safe_action=6)
        emulator.stall(100)
    emulator.power_cycle()
    history = picosla.history(emulator)
    lost, found = [row for row in history.events if row.event in ("no-signal", "tracking")]
    assert (lost.event, 10 < lost.uptime < 40 < found.uptime) == ("no-signal", True)


def test_a_flood_of_events_is_counted_and_costs_little_flash(emulator, rig):
    readings = iter(range(10**6))
    rig.measure = lambda: None if next(readings) % 2 else rig.duty
    rig.store()
    emulator.stall(3000)
    picosla.run("needle", port=emulator, iterations=1)
    history = picosla.history(emulator)
    assert history.counts["no-reading"] == (next(readings)) // 2
    assert sum(row.event == "no-reading" for row in history.rows) < 70


def test_the_oldest_files_go_and_each_of_the_rest_reads_alone(emulator, rig):
    (folder := emulator.files / "picosla/history").mkdir(parents=True)
    for number in range(3, 19):
        (folder / str(number)).write_bytes(entry(5, number) * (1363 if number == 18 else 1))
    rig.store()
    emulator.stall(320)
    assert [int(path.name) for path in segments(emulator)] == list(range(4, 20))
    for path in segments(emulator)[:-1]:
        path.unlink()
    emulator.power_cycle()
    assert picosla.history(emulator).samples[0].inputs == {"volts": 12.5}


def test_an_earlier_stored_run_keeps_its_own_axes(emulator, rig, tmp_path):
    rig.store()
    emulator.stall(320)
    power_up_with(emulator, plant="adc", grid="4x4", rate=10)
    emulator.stall(3)
    history = picosla.history(emulator, output=tmp_path / "h.csv")
    assert [list(row.setting) for row in (history.samples[0], history.samples[-1])] == [["duty"], ["x", "y"]]
    assert "duty,x,y,volts,plant" in (tmp_path / "h.csv").read_text()


def test_a_history_that_cannot_be_written_does_not_stop_the_run(emulator, rig, caplog):
    (emulator.files / "picosla").mkdir()
    (emulator.files / "picosla/history").write_bytes(b"")
    rig.store()
    emulator.stall(400)
    assert picosla.history(emulator).samples[-1].setting == {"duty": 0.6}
    assert (len(rig.starts), "cannot write its history" in caplog.text) == (1, True)


def test_a_board_with_no_history_or_a_newer_one_says_so(emulator):
    with pytest.raises(BoardError, match="--autostart"):
        picosla.history(emulator)
    with pytest.raises(BoardError, match="upgrade picosla"):
        list(parse(entry(8, 0, b'{"format":99}')))


def test_a_history_of_format_1_opens(emulator, rig):
    """These files are as a board left them. Never write them again."""
    rig.epoch += 1000
    shutil.copytree(FORMAT_1, emulator.files / "picosla")
    history = picosla.history(emulator)
    assert history.counts == {
        "reset": 2,
        "start": 3,
        "searching": 3,
        "tracking": 3,
        "no-reading": 1,
        "fault": 5,
        "end": 1,
    }
    assert (history.samples[-1].setting, history.samples[-1].inputs) == ({"duty": 0.6}, {"volts": 12.5})
    assert history.rows[0].date.isoformat() == "2027-01-15T08:00:00+00:00"


def test_damage_costs_only_the_entries_that_it_hits():
    data, chance = (FORMAT_1 / "history/0").read_bytes(), random.Random(0)
    whole = list(parse(data))
    for _ in range(200):
        at, size = chance.randrange(len(data)), chance.randrange(1, 12)
        damaged = data[:at] + chance.randbytes(chance.choice((0, size))) + data[at + size :]
        entries = [each for each in parse(damaged) if each.kind != DAMAGED]
        assert all(each in whole for each in entries)
        assert len(entries) >= len(whole) - 2
        rows = list(rows_of(stretches_of(parse(damaged), now=1.9e9, uptime=None), lambda identity: None))
        assert [row.time for row in rows] == sorted(row.time for row in rows)
