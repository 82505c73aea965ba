"""`flash`, against the official image on the emulated chip."""

import json
import os
import pty
import struct
import subprocess
import sys
from unittest import mock

import pytest

import picosla
from bench import Cable
from picosla.board import ports
from picosla.board.deploy import Repl
from picosla.board.link import Link
from picosla.errors import BoardError
from picosla.toolchain.board_files import STAMP, board_files
from picosla.toolchain.source import main_py

# It began as a copy of ours.
THEIR_MAIN = main_py().splitlines()[0].encode() + b"\nimport time\nwhile True:\n    time.sleep_ms(5)\n"


def chip_with(image, files):
    from picosla.targets.chip import Chip

    return Chip(image, files)


def test_flash_and_run_over_a_pty_keep_what_was_there(image, tmp_path):
    theirs = {"main.py": THEIR_MAIN, "main.py.bak": b"older", "picosla_fw/stale.py": b"", "data.txt": b"mine"}
    # Most of the firmware is there already, since copying is slow on an emulated chip.
    ours = {path: content for path, content in board_files().items() if len(content) > 1500}
    chip = chip_with(image, ours | theirs | {"picosla_fw/outbox.mpy": b"damaged"})
    with Cable(chip) as cable:
        first = cable.picosla("flash", "--json")
        ran = cable.picosla("run", "needle", "--rate", "5kHz", "--iterations", 99, "-o", tmp_path / "r.sla", "--json")
    assert first.returncode == 0, first.stderr
    first = json.loads(first.stdout)
    assert set(first["copied"]) == set(board_files()) - set(ours) | {"picosla_fw/outbox.mpy"}
    assert (first["backup"], first["removed"], first["copied"][-1]) == ("main.py.bak1", ["picosla_fw/stale.py"], STAMP)
    assert json.loads(ran.stdout)["iterations"] == 99
    kept = Repl(chip).evaluate("[open(name, 'rb').read() for name in ('main.py.bak1', 'main.py.bak', 'data.txt')]")
    assert kept == [THEIR_MAIN, b"older", b"mine"]


@pytest.mark.thorough
def test_bootsel_installs_micropython_and_waits_for_the_port(image, tmp_path, monkeypatch):
    (tmp_path / "INFO_UF2.TXT").write_text("UF2 Bootloader v3.0\nModel: Raspberry Pi RP2\nBoard-ID: RPI-RP2\n")
    files = board_files()
    del files[STAMP]
    # The board that appears boots from the very file that was copied to the drive.
    monkeypatch.setattr(ports, "wait_for_pico", lambda before: chip_with(next(tmp_path.glob("*.uf2")), files))
    result = picosla.flash(drive=tmp_path, image=image)
    assert (result["copied"], result["backup"]) == ([STAMP], None)
    assert "RP2040" in result["machine"]


def test_reinstall_refuses_an_image_that_would_format_the_files(image, tmp_path, monkeypatch):
    pico, pico_w = (struct.pack("<II", 0x10200000 - size, size) for size in (1408 << 10, 848 << 10))
    (tmp_path / "w.uf2").write_bytes(image.read_bytes().replace(pico, pico_w))
    monkeypatch.setattr(Repl, "enter_bootloader", mock.Mock(side_effect=InterruptedError))
    chip = chip_with(image, {})
    with pytest.raises(BoardError, match=r"erase.*1,408 kB.*848 kB.*--image.*--erase-files"):
        picosla.flash(chip, reinstall=True, image=tmp_path / "w.uf2")
    for allowed in ({"image": image}, {"image": tmp_path / "w.uf2", "erase_files": True}):
        with pytest.raises(InterruptedError):
            picosla.flash(chip, reinstall=True, **allowed)


def test_at_a_terminal_an_unknown_board_gets_no_image_without_a_yes(tmp_path):
    (tmp_path / "INFO_UF2.TXT").write_text("Board-ID: RPI-RP2\n")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n")
    command = [sys.executable, "-m", "picosla", "flash", "--drive", tmp_path]
    ended = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert (bool(ended.returncode), "Pico W" in ended.stderr, list(tmp_path.glob("*.uf2"))) == (True, True, [])


def test_a_named_port_is_awaited_whatever_its_form(image, tmp_path, monkeypatch):
    (tmp_path / "INFO_UF2.TXT").write_text("Board-ID: RPI-RP2\n")
    absent = BoardError("there is no serial port COM5")
    monkeypatch.setattr(ports, "open_serial", mock.Mock(side_effect=[absent, absent, mock.Mock()]))
    monkeypatch.setattr("picosla.maintenance.flashing.open_port", mock.Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        picosla.flash("COM5", drive=tmp_path, image=image)
    assert ports.open_serial.call_count == 3


def test_leaving_the_raw_repl_waits_for_no_time_out(chip):
    Repl(chip)
    began = chip.now()
    assert Link(chip).restart()["supported"]
    assert chip.now() - began < 1  # of the chip's time


def test_run_names_the_cure_for_missing_or_old_firmware(image):
    with pytest.raises(BoardError, match="picosla flash"):
        picosla.run("needle", port=chip_with(image, {}))
    older = board_files() | {STAMP: board_files()[STAMP] + b"\nBUILD = 'older'"}
    with pytest.raises(BoardError, match=r"firmware older.*picosla flash"):
        picosla.run("needle", port=chip_with(image, older))


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"machine": "Generic ESP32 module with ESP32"}, "RP2040 and the RP2350"),
        ({"machine": "Raspberry Pi Pico2 with RP2350-RISCV"}, "RISC-V.*--reinstall"),
        ({"version": (1, 24, 1)}, "1.24.1"),
        ({"mpy_version": 7}, "6.3"),
    ],
)
def test_a_board_that_could_not_run_the_firmware_is_refused(image, facts, words):
    repl = Repl(chip_with(image, {}))
    repl.check_supported()
    vars(repl).update(facts)
    with pytest.raises(BoardError, match=words):
        repl.check_supported()


def test_no_board_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(ports, "attached_picos", list)
    monkeypatch.setattr("picosla.board.bootsel.find_drive", lambda drive: None)
    with pytest.raises(BoardError, match="BOOTSEL"):
        picosla.flash()
