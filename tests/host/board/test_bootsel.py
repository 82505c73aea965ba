import errno
import shutil
import subprocess
from pathlib import Path

import pytest

from picosla.board import bootsel
from picosla.errors import BoardError


@pytest.fixture(autouse=True)
def linux(tmp_path, monkeypatch):
    """A Linux machine with nothing mounted, so that no test can find a real board."""
    (tmp_path / "mounts").write_text("proc /proc proc rw 0 0\n")
    monkeypatch.setattr(bootsel.sys, "platform", "linux")
    monkeypatch.setattr(bootsel, "_LINUX_MOUNTS", tmp_path / "mounts")
    monkeypatch.setattr(bootsel, "_LINUX_LABELS", tmp_path / "by-label")
    (tmp_path / "by-label").mkdir()
    monkeypatch.setattr(bootsel, "_VANISH_TIMEOUT_S", 0.01)


@pytest.fixture
def mount(tmp_path):
    def mount(name="RPI-RP2", board="RPI-RP2", device="sda1"):
        drive = tmp_path / name
        drive.mkdir()
        if board:
            (drive / "INFO_UF2.TXT").write_text(f"UF2 Bootloader v3.0\nModel: any\nBoard-ID: {board}\n")
        (tmp_path / device).touch()
        point = str(drive).replace(" ", r"\040")
        with (tmp_path / "mounts").open("a") as mounts:
            mounts.write(f"{tmp_path / device} {point} vfat rw 0 0\n")
        return drive

    return mount


@pytest.fixture
def image(tmp_path):
    path = tmp_path / "image.uf2"
    path.write_bytes(bytes(range(256)) * 100)
    return path


def fail_sync(monkeypatch, first=lambda: None):
    def sync(descriptor):
        first()
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(bootsel.os, "fsync", sync)


def test_the_drive_is_found_by_its_info_file(mount):
    mount("camera", board=None, device="sdb1")
    assert bootsel.find_drive(None) is None
    drive = mount("my pico")
    mount("the same device again")
    assert bootsel.find_drive(None) == drive


def test_several_drives_need_a_choice(mount):
    mount("one")
    two = mount("two", device="sdb1")
    with pytest.raises(BoardError, match=r"--drive.*one.*two"):
        bootsel.find_drive(None)
    assert bootsel.find_drive(two) == two


@pytest.mark.parametrize(("board", "cause"), [("SAMD21G18A-Feather-v0", "unknown"), (None, "no INFO_UF2")])
def test_another_board_is_left_alone(mount, image, board, cause):
    drive = mount(board=board)
    with pytest.raises(BoardError, match=cause):
        bootsel.find_drive(drive)
    with pytest.raises(BoardError, match=cause):
        bootsel.install_micropython(drive, image)
    assert not list(drive.glob("*.uf2"))


@pytest.mark.parametrize("label", ["RPI-RP2", "RP2350"])
def test_an_unmounted_drive_is_mounted(tmp_path, monkeypatch, mount, label):
    def udisksctl(command, **options):
        assert command[:2] == ["udisksctl", "mount"]
        assert command[-1] == str(tmp_path / "by-label" / label)
        mount(board=label)
        return subprocess.CompletedProcess(command, 0, "", "")

    (tmp_path / "by-label" / label).touch()
    monkeypatch.setattr(bootsel.subprocess, "run", udisksctl)
    assert bootsel.find_drive(None) == tmp_path / "RPI-RP2"


def test_without_udisksctl_the_cure_is_given(tmp_path, monkeypatch):
    (tmp_path / "by-label/RPI-RP2").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BoardError, match=r"sudo mount.*--drive"):
        bootsel.find_drive(None)


def test_the_image_is_copied(mount, image):
    drive = mount()
    bootsel.install_micropython(drive, image)
    assert [path.read_bytes() for path in drive.glob("*.uf2")] == [image.read_bytes()]


@pytest.mark.parametrize("unmounted", [True, False])
def test_the_drive_may_vanish_once_it_has_the_image(tmp_path, monkeypatch, mount, image, unmounted):
    drive = mount()
    received = []

    def restart():
        received.extend(path.read_bytes() for path in drive.glob("*.uf2"))
        (tmp_path / "sda1").unlink()
        if unmounted:
            shutil.rmtree(drive)

    fail_sync(monkeypatch, restart)
    bootsel.install_micropython(drive, image)
    assert received == [image.read_bytes()]


def test_a_failure_on_a_drive_that_stays_is_an_error(monkeypatch, mount, image):
    fail_sync(monkeypatch)
    with pytest.raises(BoardError, match="Input/output error"):
        bootsel.install_micropython(mount(), image)


def test_a_drive_that_vanishes_before_it_has_the_image_is_an_error(monkeypatch, mount, image):
    drive = mount()
    real_open = Path.open

    def unplug_then_open(path, mode="r", *arguments, **options):
        if mode == "wb":
            shutil.rmtree(drive)
        return real_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", unplug_then_open)
    with pytest.raises(BoardError, match="cannot write"):
        bootsel.install_micropython(drive, image)
