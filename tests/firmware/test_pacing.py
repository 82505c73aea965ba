"""The clock, the latch and the strobe, seen on the pins of the emulated chip."""

import dataclasses

import numpy as np
import pytest

import picosla
from bench import ENABLE, STROBE, Analyser
from picosla.board.deploy import Repl
from picosla.board.link import Link
from picosla.runs.options import resolve
from picosla.runs.running import run_to_log

REHEARSAL = {"table": "neville", "scheme": "lrp", "seed": 5, "drive_pins": True}


@pytest.mark.parametrize(("rate", "iterations"), [(50_000, 12_000), (30_000, 300), (333, 20)])
def test_each_strobe_shows_the_logged_action_on_time(chip, rate, iterations):
    with Analyser(chip, 7) as pins:
        run = picosla.run(port=chip, rate=rate, iterations=iterations, **REHEARSAL)
    assert pins.actions == run.actions.tolist()
    assert len(pins.actions) == iterations
    assert np.diff(pins.times) == pytest.approx(1 / run.summary["rate_hz"], abs=2e-7)
    assert run.summary["rate_hz"] == pytest.approx(rate, rel=0.002)
    assert (run.summary["missed_ticks"], run.summary["lost_records"]) == (0, 0)
    assert (pins.latch(), pins.is_high(STROBE), pins.is_high(ENABLE)) == (run.best_action, False, True)


def test_a_late_tick_is_counted_and_gives_no_strobe(chip, tmp_path):
    too_fast = dataclasses.replace(resolve(iterations=14_000, **REHEARSAL), period=25, settle=5)
    with Analyser(chip, 7) as pins:
        summary = run_to_log(too_fast, tmp_path / "run.sla", port=chip)
    ticks = round((pins.times[-1] - pins.times[0]) * summary["rate_hz"]) + 1
    assert summary["missed_ticks"] == pytest.approx(ticks - 14_000, abs=1)
    assert summary["missed_ticks"] > 1000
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


@pytest.mark.parametrize("plant", [REHEARSAL, {"plant": "gpio", "actions": 200}, {"plant": "adc", "grid": "4x4"}])
def test_a_run_allocates_nothing(chip, plant):
    settings = resolve(rate=8000, iterations=0, first_iteration=(1 << 32) - 200, **plant)
    repl = Repl(chip)
    repl.execute(
        f"""
import micropython
from picosla_fw import hardware
from picosla_fw.server import Server
hardware.send_packet = lambda octets, offset: 64  # frames would confuse the REPL
server = Server()
_ = None  # a new global would allocate
server._obey(dict(do="load", protocol=1, config={settings.config()!r}))
server._controller.engine.region("stays")[:] = bytes(4)
server._obey(dict(do="start"))
micropython.heap_lock()
try:
    for _ in range(400):
        server.poll()
finally:
    micropython.heap_unlock()
done, sent = server._controller.run.done.value(), server._outbox._next.value()
fault = server._controller.result
server.shut_down()
"""
    )
    done, sent, fault = repl.evaluate("(done, sent, fault)")
    Link(chip).restart()
    assert fault is None
    assert done >= sent > 1 << 32
