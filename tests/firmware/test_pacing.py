"""The clock, the latch and the strobe, seen on the pins of the emulated chip."""

import dataclasses

import numpy as np
import pytest

import picosla
from bench import ENABLE, STROBE, Analyser
from picosla.board.deploy import Repl
from picosla.board.link import Link
from picosla.runs.controls import Controls
from picosla.runs.loading import config_of
from picosla.runs.options import resolve
from picosla.runs.running import run_to_log
from picosla_fw import slots

REHEARSAL = {"table": "neville", "scheme": "lrp", "seed": 5, "drive_pins": True}


@pytest.mark.parametrize(("rate", "iterations"), [(50_000, 12_000), (30_000, 300), (333, 20)])
def test_each_strobe_shows_the_logged_action_on_time(chip, rate, iterations):
    with Analyser(chip, 7) as pins:
        run = picosla.run(port=chip, rate=rate, iterations=iterations, **REHEARSAL)
    assert pins.actions == run.actions.tolist()
    assert len(pins.actions) == iterations
    # rp2040py's PIO slips a little behind long instructions of the processor.
    assert np.diff(pins.times) == pytest.approx(1 / run.summary["rate_hz"], rel=0.003, abs=1e-6)
    assert np.diff(pins.times).mean() == pytest.approx(1 / run.summary["rate_hz"], rel=0.003)
    assert run.summary["rate_hz"] == pytest.approx(rate, rel=0.002)
    assert (run.summary["missed_ticks"], run.summary["lost_records"]) == (0, 0)
    assert (pins.latch(), pins.is_high(STROBE), pins.is_high(ENABLE)) == (run.best_action, False, True)


def test_a_late_tick_is_counted_and_gives_no_strobe(chip, tmp_path):
    settings = resolve(np.zeros(32768), iterations=9000, scheme="lrp", drive_pins=True)
    too_fast = dataclasses.replace(settings, period=25, settle=5)
    with Analyser(chip, 15) as pins:
        summary = run_to_log(too_fast, tmp_path / "run.sla", port=chip)
    ticks = round((pins.times[-1] - pins.times[0]) * summary["rate_hz"]) + 1
    assert summary["missed_ticks"] == pytest.approx(ticks - 9000, abs=0.003 * ticks)
    assert summary["missed_ticks"] > 1000
    assert pins.actions == picosla.load(tmp_path / "run.sla").actions.tolist()


def test_a_pulled_cable_costs_no_strobe_and_the_log_goes_on_when_it_is_back(chip, tmp_path):
    pulls = [0.1]  # seconds: longer than the kernel works ahead, and than USB's FIFO lasts

    def pull(_done):
        if pulls:
            with chip.unplugged():
                chip.stall(pulls.pop())

    settings = resolve(rate=20_000, iterations=4000, **REHEARSAL)
    with Analyser(chip, 7) as pins:
        summary = run_to_log(settings, tmp_path / "run.sla", port=chip, controls=Controls(pull))
    assert (pulls, summary["missed_ticks"], max(np.diff(pins.times))) == ([], 0, pytest.approx(50e-6, abs=1e-6))
    assert pins.actions == picosla.load(tmp_path / "run.sla").actions.tolist()


def test_moved_and_inverted_pins(board):
    with Analyser(board, 7, latch_pin=8, strobe_pin=2, invert=True) as pins:
        moved = {"latch_pin": 8, "strobe_pin": 2, "enable_pin": 3, "invert": True}
        run = picosla.run(port=board, rate=20_000, iterations=200, **moved, **REHEARSAL)
    assert pins.actions == run.actions.tolist()
    assert (pins.latch(), pins.is_high(3), pins.is_high(ENABLE)) == (run.best_action, True, False)


def test_the_slowest_rate(emulator):
    run = picosla.run(port=emulator, rate=0.1, iterations=4, **REHEARSAL)
    assert (len(run.actions), run.summary["rate_hz"]) == (4, 0.1)
    assert 30 <= emulator.now() < 41


@pytest.fixture(scope="module")
def interrupted(chip):
    """The chip, for this file's last tests, which take it to its REPL. Its firmware is started again only once."""
    yield chip
    Link(chip).restart()


@pytest.mark.parametrize("plant", [REHEARSAL, {"plant": "gpio", "actions": 600}, {"plant": "adc", "actions": 900}])
def test_a_run_allocates_nothing(interrupted, plant):
    settings = resolve(rate=8000, iterations=0, first_iteration=(1 << 32) - 200, **plant)
    repl = Repl(interrupted)
    repl.execute(
        f"""
import micropython
from picosla_fw import hardware
from picosla_fw.server import Server
hardware.usb_write = lambda octets, offset, count: None  # frames would confuse the REPL
server = Server()
server._obey(dict(do="load", protocol=1, config={config_of(settings)!r}))
server._obey(dict(do="start"))
server._inbox.poll(False)  # as when the commands came and were answered: the first polls allocate
hardware.usb_room(0)
began = hardware.ticks_ms()
micropython.heap_lock()
try:
    while hardware.ticks_diff(hardware.ticks_ms(), began) < 130:  # long enough for a block
        server._inbox.poll(False)
        server._keep_going()
        server._outbox.pump()
finally:
    micropython.heap_unlock()
    sent = server._outbox._next.value()
    server.shut_down()
"""
    )
    assert repl.evaluate("sent") >= 1 << 32


def test_closing_the_clock_leaves_the_whole_count_of_missed_ticks(interrupted):
    repl = Repl(interrupted)
    repl.execute(
        """
from picosla_fw import hardware
arena = hardware.Buffer(128)
clock = hardware.Clock(arena, None, 17, 10_000, 9000)  # a tick every millisecond
clock.resume()
hardware.wait_us(9500)
clock.queue(0)
hardware.wait_us(700)  # past the strobe, but short of the sample that would report the count
clock.pause()
clock.close()
"""
    )
    assert repl.evaluate(f"arena.words[{slots.MISSED}]") == 10
