"""Frames to the host. Nothing here blocks, and sending records allocates nothing."""

import json
from typing import Any

from picosla_fw import hardware, slots
from picosla_fw.count import FAR, Count
from picosla_fw.dialect import Config, Memory, const, inline, micropython, ptr8, ptr32, uint
from picosla_fw.protocol import (
    BLOCK,
    BLOCK_HEAD,
    FILLER,
    FRAME_BYTES,
    FRAME_HEAD,
    FRAME_TAIL,
    MAGIC,
    MESSAGE,
    PACKET,
    header_check,
)

MESSAGE_BYTES = const(FRAME_BYTES - FRAME_HEAD - FRAME_TAIL)
_RECORDS_AT = const(FRAME_HEAD + BLOCK_HEAD)
_RECORD_BYTES = const(MESSAGE_BYTES - BLOCK_HEAD)
_MOST_MESSAGES = const(8)
_FLUSH_MS = const(100)
_FAREWELL_MS = const(300)


class Outbox:
    """Sends messages, and the records of the run that it follows. Messages go first."""

    def __init__(self) -> None:
        hardware.ignore_usb_suspend()
        self._frame = hardware.Buffer(FRAME_BYTES + 1024)  # then the CRC's table
        _fill_crc_table(self._frame.address + FRAME_BYTES)
        self._octets = self._frame.octets
        self._sent = self._size = 0
        self._messages: list[bytes] = []
        self._arena: Memory | None = None
        self._closing: Config | None = None
        self._done = self._next = self._missed = Count(0)

    def post(self, message: Config, optional: bool = False) -> None:
        """Queue a message. If the queue is full because nobody reads, the oldest is dropped.

        An optional message is dropped instead if the queue is half full, or if records are waiting to go.
        """
        if optional and (len(self._messages) >= _MOST_MESSAGES // 2 or self._records_wait()):
            return
        if len(self._messages) == _MOST_MESSAGES:
            self._messages.pop(0)
        self._messages.append(json.dumps(message).encode())

    def follow(self, arena: Memory, done: Count, missed: Count) -> None:
        """From now on, send each record of the ring as soon as the count `done` includes it."""
        self._arena, self._done, self._missed = arena, done, missed
        self._next = Count(done.value())
        self._sequence = 0
        self._flushed_ms = hardware.ticks_ms()
        self._closing = None

    def unfollow(self) -> None:
        self._arena = None

    def close_with(self, message: Config) -> None:
        """Send the records that are done by now, then this message, and then no more records."""
        self._closing, self._done = message, Count(self._done.value())
        if not self._arena:
            self.post(message)

    def flood(self, frames: int) -> int:
        """Send filler frames to time the link, for a second at most. Returns the bytes sent."""
        began = hardware.ticks_ms()
        while self._sent < self._size and hardware.ticks_diff(hardware.ticks_ms(), began) < 1000:
            self.pump()
        if self._sent < self._size:
            return 0
        self._seal(FILLER, MESSAGE_BYTES)
        sent = 0
        while sent < frames * FRAME_BYTES and hardware.ticks_diff(hardware.ticks_ms(), began) < 1000:
            for _ in hardware.usb_room(0):
                hardware.usb_write(self._octets, sent % FRAME_BYTES, PACKET)
                sent += PACKET
        self._sent = sent % FRAME_BYTES or FRAME_BYTES
        return sent

    def drain(self) -> None:
        """Send all that waits, giving up if the host stops reading. It blocks, so do not call it during a run."""
        moved_ms = hardware.ticks_ms()
        while not self.idle() and hardware.ticks_diff(hardware.ticks_ms(), moved_ms) < _FAREWELL_MS:
            sent = self._sent
            self.pump()
            if self._sent != sent:
                moved_ms = hardware.ticks_ms()
            else:
                hardware.wait_us(100)

    def idle(self) -> bool:
        return self._sent == self._size and not self._messages and not self._arena

    @micropython.native
    def pump(self) -> None:
        """Send one packet, if there is one and USB has room."""
        if self._sent < self._size or self._fill_frame():
            for _ in hardware.usb_room(0):
                hardware.usb_write(self._octets, self._sent, PACKET)
                self._sent += PACKET

    @micropython.native
    def go_on(self, packets: int) -> None:
        """Send messages, or more of the frame under way. If there are none, this costs far less than `pump`."""
        while packets and (self._sent < self._size or self._messages):
            self.pump()
            packets -= 1

    @micropython.native
    def pump_between(self, work: Any, argument: int, calls: int) -> None:
        """Call `work(argument)` that many times, and send a packet after each. It is quicker than calling `pump`."""
        room, write, octets, sent, size = hardware.usb_room, hardware.usb_write, self._octets, self._sent, self._size
        for _ in range(calls):
            work(argument)
            if sent == size and self._fill_frame():
                sent, size = 0, self._size
            if sent < size:
                for _ in room(0):
                    write(octets, sent, PACKET)
                    self._sent = sent = sent + PACKET

    def _records_wait(self) -> bool:
        return bool(self._arena) and self._next.until(self._done) > _RECORD_BYTES >> 2

    # Bytecode with many locals takes its frame from the heap at each call, and the search for that room can pass the
    # whole arena. Native code keeps its frame on the stack.
    @micropython.native
    def _fill_frame(self) -> bool:
        if self._messages:
            text = self._messages.pop(0)
            self._octets[FRAME_HEAD : FRAME_HEAD + len(text)] = text
            self._seal(MESSAGE, len(text))
            return True
        arena = self._arena
        if not arena:
            return False
        ready = (self._done.low - self._next.low) & slots.COUNT_MASK
        if self._closing and not 0 < ready < FAR:
            self.post(self._closing)
            self._arena = None
            return self._fill_frame()
        most = _RECORD_BYTES >> arena.words[slots.WIDTH]
        now = hardware.ticks_ms()
        # A slow run sends short blocks, even empty ones: they tell the host that the board is alive.
        if ready < most and not self._closing and hardware.ticks_diff(now, self._flushed_ms) < _FLUSH_MS:
            return False
        self._flushed_ms = now
        return self._fill_block(arena, ready if ready < most else most)

    @micropython.native
    def _fill_block(self, arena: Memory, count: int) -> bool:
        first, words = self._next, arena.words
        capacity, width = words[slots.RING_MASK] + 1, words[slots.WIDTH]
        index = first.low & capacity - 1
        count = min(count, capacity - index)
        _copy(
            count << width,
            arena.address + words[slots.RING] + (index << width),
            self._frame.address + _RECORDS_AT,
        )
        # Checked after the copy, since an interrupt may have lapped the ring during it.
        if (words[slots.COUNT] - first.low) & slots.COUNT_MASK > capacity:
            first.follow((words[slots.COUNT] - capacity + (capacity >> 3)) & slots.COUNT_MASK)
            return False
        self._frame.words[FRAME_HEAD // 4] = self._sequence
        _store_count(self._frame.address + FRAME_HEAD + 4, first.high, first.low)
        _store_count(self._frame.address + FRAME_HEAD + 12, self._missed.high, self._missed.low)
        self._sequence = (self._sequence + 1) & slots.COUNT_MASK
        first.follow((first.low + count) & slots.COUNT_MASK)
        self._seal(BLOCK, BLOCK_HEAD + (count << width))
        return True

    def _seal(self, kind: int, length: int) -> None:
        self._octets[2], self._octets[3] = kind, header_check(kind, length)
        self._frame.words[1] = length
        self._sent, self._size = 0, _finish_frame(self._frame.address)


@micropython.viper
def _store_count(address: int, high: int, low: int) -> None:
    words = ptr32(address)
    words[0] = uint(high << slots.COUNT_BITS | low)
    words[1] = high >> 32 - slots.COUNT_BITS


@micropython.viper
def _copy(length: int, source: int, destination: int) -> None:
    """Copy without a slice, which would allocate. The destination must be aligned to a word."""
    if not source & 3:
        node = length >> 2
        while node:
            node -= 1
            ptr32(destination)[node] = ptr32(source)[node]
        source += length & -4
        destination += length & -4
        length &= 3
    while length:
        length -= 1
        ptr8(destination)[length] = ptr8(source)[length]


@micropython.viper
def _finish_frame(address: int) -> int:
    """Add the magic, the CRC and padding, and return the size. binascii.crc32 would allocate its result."""
    frame = ptr8(address)
    frame[0] = MAGIC & 255
    frame[1] = MAGIC >> 8
    table = ptr32(address + FRAME_BYTES)
    end = FRAME_HEAD + ptr32(address)[1]
    bits = uint(-1)
    node = 0
    whole_words = end & -4
    while node != whole_words:  # a word at a time, which is twice as fast
        bits ^= ptr32(address)[node >> 2]
        bits = _crc_step(table, bits)
        bits = _crc_step(table, bits)
        bits = _crc_step(table, bits)
        bits = _crc_step(table, bits)
        node += 4
    while node != end:
        bits ^= frame[node]
        bits = _crc_step(table, bits)
        node += 1
    bits ^= uint(-1)
    end = (end + FRAME_TAIL + PACKET - 1) & -PACKET
    while node != end:
        frame[node] = bits & 255  # the CRC's four bytes, and then zeros as padding
        bits >>= 8
        node += 1
    return end


@inline
def _crc_step(table: ptr32, crc: uint) -> uint:
    return uint(table[crc & 255]) ^ crc >> 8


@micropython.viper
def _fill_crc_table(address: int) -> None:
    upper = uint(0xEDB8)
    polynomial = uint(upper << 16 | 0x8320)
    for byte in range(256):
        crc = uint(byte)
        for _ in range(8):
            crc = crc >> 1 ^ polynomial * (crc & 1)
        ptr32(address)[byte] = crc
