import errno
import os
from pathlib import Path

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

from picosla.board import ports
from picosla.board.ports import Pico
from picosla.errors import BoardError


def usb(device, serial_number, vid=0x2E8A, pid=0x0005):
    port = ListPortInfo(device, skip_link_detection=True)
    port.vid, port.pid, port.serial_number = vid, pid, serial_number
    return port


@pytest.fixture(autouse=True)
def bus(monkeypatch):
    """What each look at the USB bus finds; the last entry stays."""
    looks = [[]]
    monkeypatch.setattr(ports.list_ports, "comports", lambda: looks.pop(0) if looks[1:] else looks[0])
    monkeypatch.setattr(ports, "_POLL_S", 0.001)
    return looks


@pytest.fixture
def pty():
    if not hasattr(os, "openpty"):
        pytest.skip("needs a pty")
    board, host = os.openpty()
    yield board, os.ttyname(host)
    os.close(board)
    os.close(host)


def fail_to_open(monkeypatch, *arguments):
    def refuse(self):
        raise serial.SerialException(*arguments)

    monkeypatch.setattr(serial.Serial, "open", refuse)


def test_only_micropython_picos_are_chosen(bus):
    bus[0] = [usb("probe", "p", pid=0x000C), usb("uart", None, vid=None, pid=None)]
    assert ports.choose_pico() is None
    bus[0].append(usb("COM7", "e661"))
    assert ports.attached_picos() == [Pico("COM7", "e661")]
    assert ports.choose_pico() == "COM7"


def test_several_picos_are_listed(bus):
    bus[0] = [usb("COM10", "bb"), usb("COM9", "aa")]
    with pytest.raises(BoardError, match=r"--port.*COM9.*aa.*COM10.*bb"):
        ports.choose_pico()


def test_waiting_passes_over_a_pico_that_was_there(bus, pty):
    old = usb("old", "aa")
    bus[:] = [[old], [old], [old], [old, usb(pty[1], "bb")]]
    assert ports.wait_for_pico(before=ports.attached_picos()) == pty[1]
    with pytest.raises(BoardError, match="did not appear"):
        ports.wait_for_pico(before=ports.attached_picos(), timeout=0.01)


def test_a_pty_carries_every_byte_both_ways(pty):
    board, device = pty
    with ports.open_serial(device, timeout=5) as link:
        os.write(board, bytes(range(256)))
        assert link.read(256) == bytes(range(256))
        link.write(b"\x03\n")
        assert os.read(board, 9) == b"\x03\n"


def test_a_url_opens():
    with ports.open_serial("loop://") as link:
        link.write(b"hello")
        assert link.read(5) == b"hello"


def test_a_port_is_busy_until_it_is_closed(pty):
    with ports.open_serial(pty[1]), pytest.raises(BoardError, match="is busy; close"):
        ports.open_serial(pty[1])
    ports.open_serial(pty[1]).close()


def test_an_absent_port_names_the_attached_ones(bus, tmp_path):
    bus[0] = [usb("COM7", "e661")]
    with pytest.raises(BoardError, match=r"no serial port.*attached: COM7"):
        ports.open_serial(str(tmp_path / "ttyACM0"))


def test_what_is_not_a_port_is_refused(tmp_path):
    (tmp_path / "notes").write_text("keep")
    for port in (str(tmp_path / "notes"), str(tmp_path), "nonsense://"):
        with pytest.raises(BoardError, match="as a serial port"):
            ports.open_serial(port)
    assert (tmp_path / "notes").read_text() == "keep"


@pytest.mark.parametrize(("group", "cure"), [("uucp", "usermod -aG uucp"), ("root", "udev rule")])
def test_a_forbidden_port_names_its_group(monkeypatch, group, cure):
    fail_to_open(monkeypatch, errno.EACCES, "could not open port")
    monkeypatch.setattr(Path, "group", lambda path: {"ttyACM0": group}[path.name])
    with pytest.raises(BoardError, match=f"not permitted.*{cure}"):
        ports.open_serial("ttyACM0")


@pytest.mark.parametrize(
    ("cause", "message"),
    [(PermissionError(13, "Zugriff verweigert"), "is busy"), (FileNotFoundError(2, "?"), "no serial port")],
)
def test_windows_errors_are_told_apart_in_any_language(monkeypatch, cause, message):
    fail_to_open(monkeypatch, f"could not open port 'COM7': {cause!r}")
    with pytest.raises(BoardError, match=message):
        ports.open_serial("COM7")


def test_the_receive_buffer_is_enlarged_where_it_can_be(monkeypatch, pty):
    sizes = []
    monkeypatch.setattr(serial.Serial, "set_buffer_size", lambda _, rx_size: sizes.append(rx_size), False)
    ports.open_serial(pty[1]).close()
    assert sizes[0] >= 875_000  # a second at the fastest rate reported for a Pico
