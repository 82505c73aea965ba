"""The `chip` target: the official MicroPython image on an emulated RP2040. It runs only while the host reads."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from picosla.board.image import read_image
from picosla.board.models import RP2040
from picosla.errors import InputError, MissingExtraError
from picosla.targets.wiring import ADC_PINS, Wiring, adc_counts, is_high

try:
    from littlefs import LittleFS, UserContext
    from rp2040py.boards import resolve_board_spec
    from rp2040py.device import MicroPythonDevice
    from rp2040py.execute_batch import execute_batch
    from rp2040py.gpio_pin import GPIOPinState
    from rp2040py.memory_map import FLASH_START_ADDRESS
    from rp2040py.peripherals.usb import SIE_RESUME, SIE_STATUS, SIE_SUSPENDED
    from rp2040py.utils.firmware_retrieve import MICROPYTHON
except ImportError as error:
    raise MissingExtraError("--port chip", "chip") from error

_MILLISECOND = 1e6  # the emulator counts nanoseconds
_SECTOR_BYTES = 4096
_LONGEST_READ = 20 * _MILLISECOND
_PACKET_TIME = _MILLISECOND / 8  # 512 kB/s, about what full-speed USB gives a serial port


class Chip:
    target = "chip"

    def __init__(self, image: Path, files: Mapping[str, bytes], wiring: Wiring | None = None) -> None:
        """`files` are on its file system at power-up."""
        space = read_image(image, RP2040).file_system
        if not space:
            raise InputError(f"{image} is not an image of MicroPython: it declares no file system")
        self._device = MicroPythonDevice(board=resolve_board_spec("pico", MICROPYTHON, str(image)))
        self.mcu, self._clock = self._device.mcu, self._device.simulator.clock
        self.mcu.flash[space.start : space.stop] = file_system(files, len(space))
        self._usb = _UsbHost(self._device)
        self._alarm = self._clock.create_alarm(self._device.simulator.stop)
        self.mcu.core.pc = FLASH_START_ADDRESS
        if wiring:
            self.wire(wiring)

    def read(self) -> bytes:
        self._run(_LONGEST_READ, until_output=True)
        data = bytes(self._usb.received)
        self._usb.received.clear()
        return data

    def write(self, data: bytes) -> None:
        self._usb.send(data)

    def now(self) -> float:
        return float(self._clock.nanos) / 1e9

    def close(self) -> None:
        self._device.stop()

    def stall(self, seconds: float) -> None:
        """Let the chip run while the host takes nothing from it."""
        self._usb.deaf_until = self._clock.nanos + seconds * 1e9
        self._run(seconds * 1e9, until_output=False)

    @contextmanager
    def unplugged(self) -> Iterator[None]:
        """Suspend USB, as a pulled cable or a sleeping host does. Use `stall` to let time pass meanwhile."""
        self._usb.suspend()
        try:
            yield
        finally:
            self._usb.resume()

    def power_cycle(self) -> None:
        """Cut the power and restore it. Only the files survive."""
        self._device.hard_reset()

    def high_pins(self, mask: int) -> int:
        """Those of the GPIOs in the mask that are driven high."""
        gpio = self.mcu.gpio
        return sum(1 << n for n in range(mask.bit_length()) if mask >> n & 1 and gpio[n].value == GPIOPinState.HIGH)

    def duty(self, pin: int) -> float:
        counter = self.mcu.pwm.channels[pin % 16 // 2]
        return float((counter.cc >> 16 * (pin & 1) & 0xFFFF) / (counter.top + 1))

    def wire(self, wiring: Wiring) -> Callable[[], None]:
        """Connect a plant. Returns the function that disconnects it."""

        def on_edge(pin: int, state: GPIOPinState, _before: GPIOPinState) -> None:
            if state == GPIOPinState.HIGH:
                for number, volts in wiring.rising(pin, self).items():
                    self.mcu.gpio[number].set_input_value(is_high(volts))
                    if number in ADC_PINS:
                        self.mcu.adc.channel_values[ADC_PINS.index(number)] = adc_counts(volts)

        listeners = ExitStack()
        for pin in wiring.watched_pins:
            listeners.callback(self.mcu.gpio[pin].add_listener(partial(on_edge, pin)))
        return listeners.close

    def _run(self, nanoseconds: float, *, until_output: bool) -> None:
        simulator = self._device.simulator
        end = self._clock.nanos + nanoseconds
        while self._clock.nanos < end and not (until_output and self._usb.received):
            simulator.stopped = False
            self._alarm.schedule(_MILLISECOND)  # a sleeping chip would otherwise leap far ahead
            execute_batch(simulator, 1)


def file_system(files: Mapping[str, bytes], size: int) -> bytes:
    """The flash of a littlefs volume that holds these files."""
    flash = UserContext(buffsize=size)
    volume = LittleFS(flash, block_size=_SECTOR_BYTES, block_count=size // _SECTOR_BYTES, prog_size=256)
    for path, content in files.items():
        volume.makedirs(str(PurePosixPath("/", path).parent), exist_ok=True)
        with volume.open(path, "wb") as file:
            file.write(content)
    volume.unmount()
    return bytes(flash.buffer)


class _UsbHost:
    """Makes rp2040py's USB host behave like a real one: packets take time, and empty ones are not sent."""

    def __init__(self, device: Any) -> None:
        self.received = bytearray()
        self.deaf_until = 0.0
        self._outgoing = bytearray()
        self._open_read: tuple[int, int] | None = None
        self._usb, self._clock = device.mcu.usb_ctrl, device.simulator.clock
        self._control_read, self._complete = self._usb.on_endpoint_read, self._usb._indicate_buffer_ready
        self._forget_device = self._usb.on_reset
        self._usb.on_endpoint_read, self._usb._indicate_buffer_ready = self._on_read, self._on_transfer
        self._usb.on_reset = self._on_reset
        self._write_register, self._usb.write_uint32 = self._usb.write_uint32, self._on_write
        self._held: list[int] | None = None  # while the bus is suspended, the endpoints with a packet to send
        device.cdc.on_serial_data = self.received.extend

    def send(self, data: bytes) -> None:
        self._outgoing += data
        if self._open_read and self._outgoing:
            (endpoint, size), self._open_read = self._open_read, None
            self._usb.endpoint_read_done(endpoint, self._outgoing[:size], round(_PACKET_TIME / 1000))
            del self._outgoing[:size]

    def suspend(self) -> None:
        self._held = []
        self._signal(SIE_SUSPENDED)

    def resume(self) -> None:
        held, self._held = self._held or [], None
        self._signal(SIE_RESUME)
        for endpoint in held:
            self._on_transfer(endpoint, False)

    def _signal(self, event: int) -> None:
        self._usb._sie_status |= event
        self._usb._sie_status_updated()

    def _on_write(self, offset: int, value: int) -> None:
        """On silicon, writing a 1 clears these two events. rp2040py leaves them set."""
        if offset == SIE_STATUS:
            self._usb._sie_status &= ~(self._usb.raw_write_value & (SIE_SUSPENDED | SIE_RESUME))
        self._write_register(offset, value)

    def _on_read(self, endpoint: int, size: int) -> None:
        if endpoint == 0:
            self._control_read(endpoint, size)
        else:
            self._open_read = endpoint, size
            self.send(b"")

    def _on_transfer(self, endpoint: int, to_device: bool) -> None:
        if endpoint == 0 or to_device:
            self._complete(endpoint, to_device)
        elif self._held is not None:
            self._held.append(endpoint)
        else:
            delay = max(_PACKET_TIME, self.deaf_until - self._clock.nanos)
            self._clock.create_alarm(lambda: self._complete(endpoint, to_device)).schedule(delay)

    def _on_reset(self) -> None:
        self._open_read = None
        self._outgoing.clear()
        self._forget_device()
