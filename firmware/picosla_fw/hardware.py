"""All that touches `machine`, `rp2` or a register. The host emulator replaces this module.

The registers' addresses are in registers.py. On a chip that is not there, `identify` says so and no run is loaded.
"""

# mypy: disable-error-code="name-defined"
# ruff: noqa: F821

import binascii
import gc
import os
import struct
import sys
from typing import Any

import machine
import rp2
import uctypes
import uselect
import utime
from machine import Pin, mem32
from micropython import kbd_intr

from picosla_fw import registers, slots
from picosla_fw.dialect import Config, Memory, const, inline, micropython, ptr32
from picosla_fw.protocol import DATA_FOLDER, STEP_HZ, TABLE_LOOKAHEAD, WATCHDOG_S

ROOT = "/"
FLOAT = "f"  # the format of a float, as `struct` names it
LOOKAHEAD = TABLE_LOOKAHEAD  # how far a table run works ahead of its clock

# MicroPython describes the board as, for example, "Raspberry Pi Pico2 with RP2350". None is an unknown chip.
_chip: Any = registers.CHIPS.get(sys.implementation._machine.rpartition(" ")[2])

_SIO_FUNCTION = const(5)
_PAD_INPUT_ENABLED = const(1 << 6)
_USB_SUSPEND = const(1 << 14)
_WATCHDOG_ENABLED = const(1 << 30)
_WATCHDOG_ARMED = const(0x6AB73121)  # the Pico SDK leaves this in a scratch register, and clears it for a reboot
_MARK = const(0x51A)
_ABOVE_USB = const(0x40)  # an interrupt's priority. MicroPython leaves USB's at 0x80, and lower comes first.

# The clock uses PIO1's last two state machines. That leaves PIO0 to a user's plant, and room for a W's radio.
_CLOCK_MACHINE, _LATCH_MACHINE = 6, 7
_TRANSMIT_FIFO = const(7)  # the latch machine's, among the PIO's words
_RECEIVE_FIFO = const(11)
_LATCH_DREQ = const(11)  # tells DMA that the latch machine's transmit FIFO has room
_SAMPLE_WAITS = const(1 << 3)  # the source of an interrupt: the latch machine's receive FIFO is not empty

# ldr r0, first word; ldr r3, second word; movs r1, 0; movs r2, 0; bx r3; nop. The two words follow.
_CALL_WITH_NO_ARGUMENTS = struct.pack("<6H", 0x4802, 0x4B03, 0x2100, 0x2200, 0x4718, 0x46C0)
_THUMB = const(1)  # the low bit of an address that the processor jumps to

# PIO instructions, ready assembled, for the processor to give to a state machine.
_PULL, _PUSH, _OSR_TO_ISR, _NOT_ISR_TO_Y = 0x80A0, 0x8000, 0xA0C7, 0xA04E
_SHIFT_ISR = const(0x4061)  # in_(null, 1)
_SET_FLAG = const(0xC000)
_CLEAR_FLAG = const(0xC040)

ticks_ms, ticks_us, ticks_add, ticks_diff = utime.ticks_ms, utime.ticks_us, utime.ticks_add, utime.ticks_diff


def wait_us(duration: int) -> None:
    """Wait without sleeping, because an emulated chip's PIO loses time while the processor sleeps."""
    began = ticks_us()
    while ticks_diff(ticks_us(), began) < duration:
        pass


@micropython.native
def sleep_us(duration: int) -> None:
    """Asleep but for the last millisecond or two. Only for a run that does not use the PIO."""
    began = ticks_us()
    if duration >= 2000:
        utime.sleep_ms(duration // 1000 - 1)
    while ticks_diff(ticks_us(), began) < duration:
        pass


def doze(longest_us: int) -> None:
    """Sleep for one pass of the main loop, when there is nothing to do for 20 ms or more."""
    utime.sleep_ms(18)


def identify() -> Config:
    return {
        "machine": sys.implementation._machine,
        "supported": _chip is not None,
        "micropython": ".".join(str(part) for part in sys.implementation.version[:3]),
        "cpu_hz": machine.freq(),
        "serial": binascii.hexlify(machine.unique_id()).decode(),
    }


def run_source(source: bytes, names: Config, folder: str | None) -> None:
    """Execute a user's plant, which may import the modules in that folder.

    The emulator replaces this too, since the plant may import `machine`.
    """
    sys.path[:] = [each for each in sys.path if not each.startswith(ROOT + DATA_FOLDER)]
    for name, module in list(sys.modules.items()):  # an earlier plant's
        if getattr(module, "__file__", "").startswith(ROOT + DATA_FOLDER + "/"):
            del sys.modules[name]
    if folder:
        sys.path.insert(0, folder)
    exec(compile(source, "plant.py", "exec"), names)


def loaded_modules() -> list[str]:
    return [name for name in sys.modules if name.startswith("picosla_fw.")]


def unload_all_but(kept: list[str]) -> None:
    for module in sorted(loaded_modules(), reverse=True):  # a package goes after its modules
        if module not in kept:
            package, name = module.rsplit(".", 1)
            del sys.modules[module]
            delattr(sys.modules[package], name)


collect_garbage = gc.collect
collect_after = gc.threshold  # type: ignore[attr-defined]  # so many bytes, or -1 for only when the heap is full
free_bytes = gc.mem_free  # type: ignore[attr-defined]
replace_file = os.rename  # littlefs replaces a file in one step, so a power cut leaves the old one


class Buffer:
    def __init__(self, size: int) -> None:
        self._owner = bytearray(size)
        self.octets = memoryview(self._owner)
        self.address: int = uctypes.addressof(self._owner)
        self.words = uctypes.struct(self.address, {"all": (uctypes.ARRAY, uctypes.UINT32 | size // 4)}).all

    def view(self, code: str) -> Any:
        """As floats or half-words, by `struct`'s code for them."""
        kind, size = (uctypes.FLOAT32, 4) if code == FLOAT else (uctypes.UINT16, 2)
        return uctypes.struct(self.address, {"all": (uctypes.ARRAY, kind | len(self._owner) // size)}).all


# ---- USB serial

_input, _output = uselect.poll(), uselect.poll()
_input.register(sys.stdin, uselect.POLLIN)
_output.register(sys.stdout, uselect.POLLOUT)
_poll_input = _input.ipoll
_stdin: Any = sys.stdin.buffer
_byte = bytearray(1)

# `for _ in usb_room(0): usb_write(octets, offset, count)` sends bytes if USB has room, and never blocks.
# They are MicroPython's own methods, because a function around them would slow the fastest runs by a tenth.
usb_room: Any = _output.ipoll
usb_write: Any = sys.stdout.buffer.write


def ignore_usb_suspend() -> None:
    """Make a pulled cable or a sleeping host look like a host that is not reading, which never blocks a write.

    To the chip both are a suspended bus. A USB stack that hears of one says that it has room when it has none, so
    that each write waits for 500 ms or for ever, and it does not send what it holds once the host is back.
    """
    if _chip:
        mem32[registers.USB_INTERRUPT_ENABLES + registers.CLEAR] = _USB_SUSPEND


def receive_byte(wait_ms: int) -> int:
    """The next byte, or -1. Waiting sleeps the processor."""
    for _ in _poll_input(wait_ms):
        _stdin.readinto(_byte)
        return _byte[0]
    return -1


def input_waits() -> bool:
    for _ in _poll_input(0):
        return True
    return False


def receive_line(limit: int) -> bytes:
    """The rest of a line, much faster than byte by byte. It blocks."""
    return _stdin.readline(limit)


def allow_ctrl_c(allowed: bool) -> None:
    kbd_intr(3 if allowed else -1)
    for _ in (0,):  # a Ctrl-C that has just come is raised at the next jump, so make one here
        pass


# ---- Watchdog


def each_second(callback: Any) -> Any:
    """Call `callback` once a second, even from inside code that hangs. Returns the function that stops the calls."""
    return machine.Timer(period=1000, callback=callback).deinit


_watchdog: Any = None


def start_watchdog() -> None:
    global _watchdog
    _watchdog = machine.WDT(timeout=1000 * WATCHDOG_S)


def feed_watchdog() -> None:
    """Does nothing unless the watchdog is running."""
    if _watchdog:
        _watchdog.feed()


def stop_watchdog() -> None:
    global _watchdog
    _watchdog = None
    if _chip:  # MicroPython cannot stop it, so do what the Pico SDK's watchdog_disable does
        mem32[_chip.WATCHDOG_CTRL + registers.CLEAR] = _WATCHDOG_ENABLED


# ---- Resets

_was_soft = False
if _chip:  # every reset but a soft one clears the mark
    _was_soft = mem32[registers.RESET_MARK] == _MARK
    mem32[registers.RESET_MARK] = _MARK


def reset_cause() -> str:
    if _was_soft or not _chip:
        return "soft"
    if mem32[_chip.WATCHDOG_CTRL + registers.REASON]:
        return "watchdog" if kept(4) == _WATCHDOG_ARMED else "reboot"
    for bit, cause in _chip.RESET_CAUSES:
        if mem32[_chip.CHIP_RESET] >> bit & 1:
            return cause
    return "unknown"


def keep(slot: int, value: int) -> None:
    """Slots 0 and 1 keep a number through a soft reset, or one by the watchdog."""
    if _chip:
        mem32[_chip.WATCHDOG_CTRL + registers.SCRATCH + 4 * slot] = value


def kept(slot: int) -> int:
    return mem32[_chip.WATCHDOG_CTRL + registers.SCRATCH + 4 * slot] if _chip else 0


# ---- Pins


class Latch:
    """The latch, strobe and enable pins. All bits of the latch change together, or not at all."""

    def __init__(self, pins: Config, levels: int, action: int) -> None:
        self.pins, self.levels = pins, levels
        self._numbers = [pins["latch"] + bit for bit in range(levels)] + [pins["strobe"]]
        self._latch_mask = ((1 << levels) - 1) << pins["latch"]
        self._mask = self._latch_mask | 1 << pins["strobe"]
        self._enable = Pin(pins["enable"], Pin.OUT, value=0)
        self._give_to_processor()  # pins that were inputs stay so, until one write makes them all outputs
        self.hold(action)
        mem32[_chip.GPIO_OE_SET] = self._mask
        for number in self._numbers:
            Pin(number, Pin.OUT)
        self._enable(1)

    def hold(self, action: int) -> None:
        self.shown = ~action if self.pins["invert"] else action
        drive(self._mask, self.shown << self.pins["latch"] & self._latch_mask)

    def strobe(self, high: bool) -> None:
        drive(1 << self.pins["strobe"], -high)

    def take_back(self) -> None:
        """Take the pins from the PIO as they stand, with the strobe low."""
        drive(self._mask, mem32[registers.PIO_PADOUT] & self._latch_mask)
        self._give_to_processor()

    def release(self) -> None:
        """Stop driving the pins. Each is pulled to the level that leaves its driver stage off."""
        release_pin(self.pins["enable"], False)
        self.hold(0)
        for number in self._numbers:
            release_pin(number, self.pins["invert"] and number != self.pins["strobe"])

    def _give_to_processor(self) -> None:
        for number in self._numbers:
            mem32[_chip.GPIO_CTRL + 8 * number] = _SIO_FUNCTION
            mem32[_chip.PADS + 4 * number + registers.CLEAR] = _chip.PAD_ISOLATED


def release_pin(number: int, high: bool) -> None:
    """Stop driving a pin, and leave it to its pull-up or pull-down.

    An RP2350's input leaks enough to hold a pin near 2.2 V against its pull-down (erratum RP2350-E9).
    So the pin is first driven to its resting level, and its input is left switched off.
    """
    pull = Pin.PULL_UP if high else Pin.PULL_DOWN
    Pin(number, Pin.OUT, pull, value=high)
    Pin(number, Pin.IN, pull)
    mem32[_chip.PADS + 4 * number + registers.CLEAR] = _PAD_INPUT_ENABLED


@micropython.native
def drive(mask: int, levels: int) -> None:
    mem32[_chip.GPIO_OUT_XOR] = (mem32[registers.GPIO_OUT] ^ levels) & mask


def digital_input(number: int) -> Any:
    """Returns the function that reads it. A broken wire reads 1, a penalty."""
    return Pin(number, Pin.IN, Pin.PULL_UP).value


def analog_input(number: int) -> Any:
    """Returns the function that reads it, to 16 bits. `convert` reads the input set up last."""
    read = machine.ADC(Pin(number)).read_u16
    read()  # selects the channel
    mem32[(registers.SCRATCH_ROW << 4) + 4] = _chip.ADC
    return read


# ---- Pasted into the interrupt handlers


@inline
def find_arena() -> int:
    """An interrupt handler is not told where the arena is, so `Clock` leaves that in a scratch register."""
    row = registers.SCRATCH_ROW
    return ptr32(row << 4)[0]


@inline
def take_sample() -> int:
    """Returns the ticks missed << 1 | the response pin."""
    row = registers.PIO_ROW
    return ptr32(row << 4)[_RECEIVE_FIFO]


@inline
def queue_action(action: int) -> None:
    row = registers.PIO_ROW
    ptr32(row << 4)[_TRANSMIT_FIFO] = action << 1


@inline
def convert(conversions: int) -> int:
    """The sum of that many 12-bit conversions, 2 µs each."""
    row = registers.SCRATCH_ROW
    adc = ptr32(ptr32(row << 4)[1])  # `analog_input` leaves the ADC's address there
    total = 0
    while conversions:
        adc[0] |= 4  # start one
        while not adc[0] & 256:  # ready
            pass
        total += adc[1]
        conversions -= 1
    return total


# ---- The clock


@micropython.viper
def _feed(_channel: object) -> None:
    """Hand DMA the records made since the last call, as far as the ring's end."""
    arena = find_arena()
    loop = ptr32(arena)
    index = loop[slots.QUEUED] & loop[slots.RING_MASK]
    span = (loop[slots.COUNT] - loop[slots.QUEUED]) & slots.COUNT_MASK
    if index + span > loop[slots.RING_MASK]:
        span = loop[slots.RING_MASK] + 1 - index
    loop[slots.QUEUED] = (loop[slots.QUEUED] + span) & slots.COUNT_MASK
    loop[slots.STARVED] = int(span == 0)
    if span:
        row = registers.DMA_ROW
        dma = ptr32(row << 4 | loop[slots.CHANNEL] << 6)
        dma[0] = arena + loop[slots.RING] + (index << loop[slots.WIDTH])  # read address
        dma[7] = span  # count, and start


@micropython.viper
def _played(arena: int) -> int:
    loop = ptr32(arena)
    row = registers.DMA_ROW
    fetched = ptr32(row << 4 | loop[slots.CHANNEL] << 6)[0] - arena - loop[slots.RING]
    waiting = (loop[slots.COUNT] - (fetched >> loop[slots.WIDTH])) & loop[slots.RING_MASK]
    # Add the records in the FIFO. It is read after DMA, so one that moves meanwhile is never taken as played.
    row = registers.PIO_ROW
    waiting += ptr32(row << 4)[3] >> 24 & 15
    return (loop[slots.COUNT] - waiting) & slots.COUNT_MASK


@micropython.viper
def _collect_samples(arena: int) -> None:
    row = registers.PIO_ROW
    pio = ptr32(row << 4)
    while not pio[1] & 0x800:  # the latch machine's receive FIFO is not empty
        ptr32(arena)[slots.MISSED] = pio[_RECEIVE_FIFO] >> 1 & slots.COUNT_MASK


def _clock_program() -> None:
    """Raises flag 4 at each tick and flag 5 when it is time to sample. ISR and OSR hold the two waits."""
    irq(4)
    mov(x, isr)
    label("settling")
    jmp(x_dec, "settling")
    irq(5)
    mov(x, osr)
    label("resting")
    jmp(x_dec, "resting")


def _latch_program(inverted: bool) -> Any:
    def program() -> None:
        """Latches a waiting record at each tick, or counts the tick as missed in ~Y."""
        label("missed")
        wait(1, irq, 5)
        wrap_target()
        wait(1, irq, 4)
        mov(x, status)
        jmp(not_x, "ready")
        jmp(y_dec, "missed")
        jmp("missed")
        label("ready")
        pull()
        out(null, 1)
        mov(pins, invert(osr) if inverted else osr)
        mov(isr, invert(y))
        set(pins, 1)  # type: ignore[call-overload]
        wait(1, irq, 5)
        in_(pins, 1)
        push(noblock)
        set(pins, 0)  # type: ignore[call-overload]
        mov(isr, invert(y))  # between iterations too, ISR holds the ticks missed before the latest strobe

    return program


class Clock:
    """Paces a run from two PIO machines, so that the processor's lateness never moves an edge.

    Actions reach it by DMA from the ring (`stream_ring`), or one at a time (`queue`, `queue_action`).
    With no latch it keeps time and drives nothing.
    """

    def __init__(self, arena: Memory, latch: Latch | None, response: int, period: int, settle: int) -> None:
        self._arena, self._latch, self._dma = arena, latch, None
        mem32[registers.SCRATCH_ROW << 4] = arena.address
        outputs: Config = {}
        bases: Config = {}
        if latch:
            levels = rp2.PIO.OUT_LOW, rp2.PIO.OUT_HIGH
            shown = tuple(levels[latch.shown >> bit & 1] for bit in range(latch.levels))
            outputs = {"out_init": shown, "set_init": levels[0]}
            bases = {"out_base": Pin(latch.pins["latch"]), "set_base": Pin(latch.pins["strobe"])}
        program = _latch_program(bool(latch and latch.pins["invert"]))
        self._programs = (
            rp2.asm_pio()(_clock_program),
            rp2.asm_pio(out_shiftdir=rp2.PIO.SHIFT_RIGHT, **outputs)(program),
        )
        self._ticker = rp2.StateMachine(_CLOCK_MACHINE, self._programs[0], STEP_HZ)
        self._latcher = rp2.StateMachine(_LATCH_MACHINE, self._programs[1], STEP_HZ, in_base=Pin(response), **bases)
        mem32[registers.LATCH_EXECCTRL] |= 1  # `status` says whether the transmit FIFO is empty

        while self._latcher.tx_fifo():  # an emulated chip keeps the actions that a parked run left there
            self._latcher.exec(_PULL)

        # The strobe rises 7 steps after flag 4, the sample is 1 step after flag 5, and a wait adds 3 steps.
        # One step more covers the phase between the two machines.
        settling = settle + 4
        self._load(self._ticker, settling)
        self._ticker.exec(_OSR_TO_ISR)
        self._ticker.put(period - settling - 6)
        self._ticker.exec(_PULL)
        self._load(self._latcher, 0)
        self._latcher.exec(_OSR_TO_ISR)
        self._latcher.exec(_NOT_ISR_TO_Y)
        for flag in (3, 4):
            self._ticker.exec(_CLEAR_FLAG | flag)
        self._ticker.exec(_SET_FLAG | 5)  # the latch program starts by waiting for it
        self._latcher.active(1)
        for interrupt in (_chip.PIO_INTERRUPT, _chip.DMA_INTERRUPT):  # or USB's would cost a tick now and then
            word, shift = registers.INTERRUPT_PRIORITIES + (interrupt & ~3), 8 * (interrupt & 3)
            mem32[word] = mem32[word] & ~(255 << shift) | _ABOVE_USB << shift

    @staticmethod
    def _load(state_machine: Any, value: int) -> None:
        state_machine.put(value)
        state_machine.exec(_PULL)

    def on_sample(self, handler: Any) -> None:
        """Make each sample interrupt the processor straight into `handler`.

        That is a viper function of no arguments, or the address of Thumb code.
        MicroPython's own way to a hard handler takes 7 µs, and several times that when its code has dropped out of
        the flash cache. This way runs wholly from RAM. Nothing guards it, so the handler must not allocate or raise.
        """
        if not isinstance(handler, int):
            handler = self._entry_to(handler)
        mem32[mem32[registers.VECTOR_TABLE] + 4 * (16 + _chip.PIO_INTERRUPT)] = handler
        mem32[_chip.PIO_INTERRUPT_SOURCES] = _SAMPLE_WAITS
        mem32[registers.INTERRUPT_FORGET] = 1 << _chip.PIO_INTERRUPT
        mem32[registers.INTERRUPT_ENABLE] = 1 << _chip.PIO_INTERRUPT

    def _entry_to(self, handler: Any) -> int:
        # A viper function's machine code takes the function's object and its counts of arguments, and the object's
        # fourth word is the code's address. Native .mpy files depend on both, so their version fixes them.
        self._handler, self._entry = handler, bytearray(_CALL_WITH_NO_ARGUMENTS)
        self._entry.extend(struct.pack("<II", id(handler), mem32[id(handler) + 12] | _THUMB))
        return uctypes.addressof(self._entry) | _THUMB

    def queue(self, action: int) -> None:
        self._latcher.put(action << 1)

    def stream_ring(self) -> None:
        words = self._arena.words
        self._dma = dma = rp2.DMA()
        dma.active(0)  # an emulated chip's reset leaves a transfer waiting
        words[slots.CHANNEL], words[slots.QUEUED], words[slots.STARVED] = dma.channel, words[slots.COUNT], 1
        first = words[slots.RING] + ((words[slots.COUNT] & words[slots.RING_MASK]) << words[slots.WIDTH])
        control = dma.pack_ctrl(size=words[slots.WIDTH], inc_write=False, treq_sel=_LATCH_DREQ, irq_quiet=False)
        dma.config(read=self._arena.address + first, write=self._latcher, count=0, ctrl=control)
        dma.irq(_feed, hard=True)

    def played(self) -> int:
        """Keep the ring streaming, and return the wrapping count of its records that were strobed."""
        if self._arena.words[slots.STARVED]:
            _feed(None)
        _collect_samples(self._arena.address)
        return _played(self._arena.address)

    def resume(self) -> None:
        self._latcher.exec(_NOT_ISR_TO_Y)  # nobody wanted the ticks since the last strobe, so forget them
        self._ticker.active(1)

    def pause(self) -> None:
        self._ticker.active(0)
        utime.sleep_us(5)  # for a tick under way to reach its strobe

    def close(self) -> None:
        """After `pause`: give the pins back to the latch, and leave the final count in MISSED."""
        mem32[registers.INTERRUPT_DISABLE] = 1 << _chip.PIO_INTERRUPT
        mem32[_chip.PIO_INTERRUPT_SOURCES] = 0
        self._latcher.active(0)
        if self._latch:
            self._latch.take_back()
        if self._dma:
            self._dma.irq(None)  # first, because aborting a transfer can interrupt, and `_feed` would start another
            self._dma.active(0)
            self._dma.close()
        _collect_samples(self._arena.address)
        self._latcher.exec(_SHIFT_ISR)  # a sample has the count above its response bit
        self._latcher.exec(_PUSH)
        _collect_samples(self._arena.address)
        for program in self._programs:
            rp2.PIO(1).remove_program(program)
