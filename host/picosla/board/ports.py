"""Finding a Pico's serial port, and opening it."""

import errno
import os
import sys
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import serial
from serial.tools import list_ports

from picosla.errors import BoardError

MICROPYTHON_USB_ID = (0x2E8A, 0x0005)

_BAUD = 115_200  # USB ignores it
_WINDOWS_RECEIVE_BYTES = 1 << 20  # pyserial's 4 kB overflows whenever the host is busy
_WRITE_TIMEOUT_S = 5.0
_POLL_S = 0.1


@dataclass(frozen=True)
class Pico:
    """An attached board that runs MicroPython. A reset may change its device, but not its serial number."""

    device: str
    serial_number: str | None

    def __str__(self) -> str:
        return f"{self.device} (serial number {self.serial_number})" if self.serial_number else self.device


def attached_picos() -> list[Pico]:
    """List the boards from their USB descriptors, opening none."""
    ports = sorted(port for port in list_ports.comports() if (port.vid, port.pid) == MICROPYTHON_USB_ID)
    return [Pico(port.device, port.serial_number) for port in ports]


def choose_pico() -> str | None:
    """Return the device of the one attached Pico, or None if there is none. Never guess among several."""
    return _only_device(attached_picos())


def wait_for_pico(*, before: Collection[Pico] = (), timeout: float = 20.0) -> str:
    """Return the device of a Pico that is not in `before`."""
    deadline = time.monotonic() + timeout
    while True:
        device = _only_device(pico for pico in attached_picos() if pico not in before)
        late = time.monotonic() >= deadline
        # udev grants access a moment after the port appears. If it never does, opening it says why.
        if device and (late or sys.platform == "win32" or os.access(device, os.R_OK | os.W_OK)):
            return device
        if late:
            raise BoardError(
                f"the Pico did not appear on USB within {timeout:g} s; "
                "unplug it, plug it in without holding BOOTSEL, and try again"
            )
        time.sleep(_POLL_S)


def wait_for_port(port: str, *, timeout: float = 20.0) -> None:
    """Return once the named port can be opened. A Windows port or a URL has no file to look for."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return open_serial(port).close()
        except BoardError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_POLL_S)


def open_serial(port: str, *, timeout: float | None = 0.1) -> serial.Serial:
    """Open a device path or pyserial URL for this process alone. A read waits up to `timeout` seconds."""
    try:
        link = serial.serial_for_url(port, _BAUD, timeout=timeout, exclusive=True, do_not_open=True)
        if "://" not in port:  # some URL handlers refuse a write timeout
            link.write_timeout = _WRITE_TIMEOUT_S
        link.open()
    except (OSError, ValueError) as error:
        raise BoardError(_explain(port, error)) from error
    if hasattr(link, "set_buffer_size"):  # only on Windows
        link.set_buffer_size(rx_size=_WINDOWS_RECEIVE_BYTES)
    return link


def _only_device(picos: Iterable[Pico]) -> str | None:
    picos = list(picos)
    if len(picos) > 1:
        raise BoardError(f"several Picos are attached; choose one with --port: {', '.join(map(str, picos))}")
    return picos[0].device if picos else None


def _explain(port: str, error: Exception) -> str:
    code = getattr(error, "errno", None)
    # On Windows pyserial keeps only the text of the cause, and "access denied" means that the port is in use.
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO) or "FileNotFoundError(" in str(error):
        attached = ", ".join(map(str, attached_picos()))
        cure = f"attached: {attached}" if attached else "plug the Pico in with a cable that carries data"
        return f"there is no serial port {port}; {cure}"
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError(" in str(error):
        return (
            f"{port} is busy; close the program that has it open (Thonny, mpremote, another run). "
            "ModemManager also holds a new port for some seconds"
        )
    if code in (errno.EACCES, errno.EPERM):
        return f"you are not permitted to open {port}; {_permission_cure(port)}"
    return f"cannot open {port} as a serial port: {error}"


def _permission_cure(port: str) -> str:
    try:
        group = Path(port).group()
    except (OSError, KeyError):
        return "check its owner and mode with `ls -l`"
    if group == "root":  # nobody should be told to join that one
        return f"it belongs to the group {group}, so add a udev rule that gives you access to USB 2e8a:0005"
    return f"it belongs to the group {group}: run `sudo usermod -aG {group} $USER`, then log in again"
