import json

import pytest
from click.testing import CliRunner

import picosla
from bench import Analyser, Cable
from picosla.board import ports
from picosla.board.link import Link
from picosla.cli import main
from picosla.maintenance import doctor
from picosla.runs.options import resolve
from picosla.runs.standalone import autostart_files
from picosla.toolchain.board_files import STAMP, board_files


def faults(diagnosis):
    found = {finding.check: finding for finding in diagnosis.findings if finding.status == "fault"}
    assert all(finding.cure for finding in found.values())
    assert diagnosis.ok == (not found)
    return found


def test_it_measures_the_chip_and_leaves_a_held_latch_alone(chip, monkeypatch):
    few_files = {path: board_files()[path] for path in ("main.py", STAMP)}  # hashing is slow on an emulated chip
    monkeypatch.setattr(doctor, "board_files", lambda: few_files)
    monkeypatch.setattr("picosla.maintenance.trials._FLOOD_FRAMES", 12)
    with Analyser(chip, 1) as pins:
        picosla.run([1, 0], port=chip, scheme="lrp", drive_pins=True, iterations=50, rate="20kHz", seed=1)
        assert pins.latch() == 1
        held, strobes = chip.high_pins((1 << 29) - 1), len(pins.actions)
        diagnosis = picosla.doctor(chip)
        assert (chip.high_pins((1 << 29) - 1), len(pins.actions)) == (held, strobes)
    assert not faults(diagnosis)
    assert "files" in [finding.check for finding in diagnosis.findings]
    assert 250_000 < diagnosis.link_bytes_per_s <= 512_000  # the emulated USB host's own rate
    assert 80_000 < diagnosis.top_rate_hz < 130_000


def test_a_changed_or_missing_file_is_named(emulator):
    for path, content in (board_files() | {"main.py": b"pass"}).items():
        if path != STAMP:
            (emulator.files / path).parent.mkdir(parents=True, exist_ok=True)
            (emulator.files / path).write_bytes(content)
    assert doctor._files(Link(emulator)).detail == f"missing or changed: main.py, {STAMP}"


def test_bare_micropython_needs_flashing(image):
    from picosla.targets.chip import Chip

    assert "picosla flash" in faults(picosla.doctor(Chip(image, {})))["firmware"].cure


def test_other_firmware_needs_flashing(emulator, monkeypatch):
    monkeypatch.setattr("picosla.board.link.build_id", lambda: "newer")
    assert "picosla flash" in faults(picosla.doctor(emulator))["firmware"].cure


@pytest.mark.parametrize(
    ("wire", "words"),
    [(lambda bit: {17: 3.3 * bit}, None), (lambda bit: {}, "always high"), (lambda bit: {17: 3.3 - 3.3 * bit}, "not")],
)
def test_the_self_test_passes_only_with_the_jumper(emulator, wire, words):
    with Analyser(emulator, 1, wire) as pins:
        found = faults(picosla.doctor(emulator, self_test=True))
        assert pins.latch() == 0
    assert 0.4 < sum(pins.actions) / len(pins.actions) < 0.6
    assert words in found["self-test"].detail if words else not found
    assert not Link(emulator).greet(wake=False)["real_plant"]


def test_a_standalone_run_goes_on_even_if_the_self_test_is_asked_for(emulator):
    (emulator.files / "picosla").mkdir()
    for path, content in autostart_files(resolve("neville", iterations=0)).items():
        (emulator.files / path).write_bytes(content)
    emulator.power_cycle()
    assert not faults(picosla.doctor(emulator))
    assert list(faults(picosla.doctor(emulator, self_test=True))) == ["self-test"]
    assert Link(emulator).greet(wake=False)["standalone"]


def test_ports_that_are_absent_or_busy(emulator, monkeypatch, tmp_path):
    monkeypatch.setattr(ports, "attached_picos", list)
    monkeypatch.setattr("picosla.board.bootsel.find_drive", lambda: None)
    assert "cable" in faults(picosla.doctor())["port"].cure
    monkeypatch.setattr("picosla.board.bootsel.find_drive", lambda: tmp_path)
    assert "BOOTSEL" in faults(picosla.doctor())["port"].detail
    with Cable(emulator) as cable, ports.open_serial(cable.port):
        assert "busy" in faults(picosla.doctor(cable.port))["port"].detail


def test_the_command(tmp_path):
    good = CliRunner().invoke(main, ["doctor", "--port", "emulator", "--self-test", "--json"])
    assert (good.exit_code, json.loads(good.stdout)["ok"]) == (0, True)
    assert "will drive" in good.stderr
    bad = CliRunner().invoke(main, ["doctor", "--port", str(tmp_path / "absent")])
    assert (bad.exit_code, bad.stdout.split()[:2]) == (1, ["FAULT", "port"])
