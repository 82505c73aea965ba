"""The fault campaign, and what only a real process can suffer."""

import importlib
import json
import os
import pty
import resource
import signal
import termios
from collections import Counter
from pathlib import Path

import pytest

import picosla
from bench import Analyser, Cable
from picosla.errors import InputError

SAFE = 77
ENDLESS = ("run", "--plant", "gpio", "--actions", 128, "--scheme", "lrp", "--rate", 2000, "--safe-action", SAFE)


@pytest.fixture
def campaign(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return importlib.import_module("fault_campaign")


def test_a_thousand_faults_on_the_emulator(campaign):
    outcomes = list(campaign.on_emulator(1000))
    assert [each for each in outcomes if each.failure] == []
    assert len(Counter((each.kind, each.plant) for each in outcomes)) == len(campaign.KINDS) * len(campaign.PLANTS)
    assert {each.plant for each in outcomes if each.kind == "overflow" and each.lost} >= set(campaign.PLANTS[:4])


@pytest.mark.parametrize("kind", [pytest.param("reset", marks=pytest.mark.thorough), "ctrl-c"])
def test_a_fault_on_the_chip(campaign, chip, tmp_path, kind):
    outcome = campaign.inject(chip, campaign.KINDS.index(kind), tmp_path)
    assert (outcome.failure, outcome.kind) == (None, kind)
    assert outcome.ending != "too late"


@pytest.mark.parametrize(
    ("target", "harm", "words"),
    [
        ("picosla.targets.virtual_clock.VirtualLatch.hold", lambda latch, action: None, "latch holds"),
        ("picosla.runs.summary.LOST_RECORDS_STATUS", 0, "exit status 0"),
    ],
)
def test_the_campaign_notices_a_defect(campaign, monkeypatch, target, harm, words):
    monkeypatch.setattr(target, harm)
    assert any(words in (each.failure or "") for each in campaign.on_emulator(60))


@pytest.fixture
def bench(emulator, tmp_path):
    """Starts an endless run in a process, and returns once its log has some blocks."""
    log = tmp_path / "run.sla"
    with Cable(emulator) as cable, Analyser(emulator, 7, lambda action: {17: 3.3 * (action > 100)}) as pins:

        def start(iterations=0, **popen):
            process = cable.start(*ENDLESS, "--iterations", iterations, "-o", log, "--json", **popen)
            cable.carry(lambda: len(pins.actions) > 600 and log.exists() and log.stat().st_size > 2500, limit=60)
            return process

        yield cable, pins, log, start


def test_kill_9_parks_in_two_seconds_and_the_next_run_connects(bench, tmp_path):
    cable, pins, log, start = bench
    process = start()
    process.kill()
    killed_at = cable.board.now()
    cable.carry(lambda: cable.board.now() > killed_at + 2.3)
    assert pins.times[-1] - killed_at < 2.1
    assert pins.latch() == SAFE
    run = picosla.load(log)
    assert (run.summary["ending"], run.actions.tolist()) == ("unknown", pins.actions[: max(1, len(run.actions))])
    assert cable.finish(process).returncode == -signal.SIGKILL
    assert cable.picosla(*ENDLESS, "--iterations", 50, "-o", tmp_path / "next.sla").returncode == 0


@pytest.mark.parametrize(
    ("number", "iterations", "status"), [(signal.SIGINT, 10**6, 130), (signal.SIGTERM, 0, 0), (signal.SIGHUP, 0, 0)]
)
def test_a_signal_parks_and_loses_nothing(bench, number, iterations, status):
    cable, pins, log, start = bench
    process = start(iterations, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    process.send_signal(number)
    ended = cable.finish(process)
    assert (ended.returncode, json.loads(ended.stdout)["ending"], pins.latch()) == (status, "parked", SAFE)
    assert picosla.load(log).actions.tolist() in (pins.actions, pins.actions[:-1])


def test_the_stop_key_holds_the_best_action_and_restores_the_terminal(bench):
    cable, pins, log, start = bench
    keyboard, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    process = start(stdin=terminal)
    os.write(keyboard, b"q")
    ended = cable.finish(process)
    summary = json.loads(ended.stdout)
    assert (ended.returncode, summary["ending"], pins.latch()) == (0, "stopped", summary["best_action"])
    assert picosla.load(log).actions.tolist() == pins.actions
    assert termios.tcgetattr(terminal) == before
    os.close(keyboard)
    os.close(terminal)


def test_a_full_disk_parks_and_keeps_every_whole_block(bench):
    cable, pins, log, start = bench
    ended = cable.finish(start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))))
    assert (ended.returncode, pins.latch()) == (1, SAFE)
    assert ended.stderr.splitlines()[-1].startswith(f"Error: cannot write {log}")
    actions = picosla.load(log).actions.tolist()
    assert len(actions) > 1000
    assert actions == pins.actions[: len(actions)]


def test_a_log_never_replaces_a_device_or_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe"):
        picosla.run("needle", port="emulator", output=tmp_path / "pipe", force=True)
