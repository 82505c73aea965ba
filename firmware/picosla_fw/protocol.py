"""What the board and the host agree on. docs/formats.md describes it."""

from picosla_fw.dialect import const

PROTOCOL = const(2)

# Board to host, a frame: magic u16, kind u8, check u8, payload length u32, payload, CRC-32 of all before it.
MAGIC = const(0x5AA5)
FRAME_HEAD = const(8)
FRAME_TAIL = const(4)
FRAME_BYTES = const(1024)  # the longest frame on the wire
PACKET = const(64)  # of USB. Frames are padded to whole packets, so any room in the FIFO is room enough.
MESSAGE = const(ord("M"))  # a JSON object
BLOCK = const(ord("B"))  # 4 unused bytes, first iteration u64, ticks missed so far u64, records
FILLER = const(ord("F"))  # nothing; for timing the link
BLOCK_HEAD = const(20)

# Host to board, a line: the CRC-32 of the rest in eight hex digits, a JSON object, and perhaps a tab and base64.
LINE_BYTES = const(2048)
KEEP_ALIVE = const(ord("~"))  # alone on a line
HOST_TIMEOUT_MS = const(2000)
WATCHDOG_S = const(8)
LONGEST_CALL_S = const(6)  # of a user's plant

# The clock counts steps of a tenth of a microsecond.
STEP_HZ = const(10_000_000)
STEPS_PER_US = const(STEP_HZ // 1_000_000)
MIN_SETTLE = const(5)
CLOCK_OVERHEAD = const(12)  # steps of a period that can be neither settling nor learning
TABLE_LOOKAHEAD = const(STEP_HZ // 16)  # 62 ms: two long passes of the main loop and a garbage collection

MAX_ACTIONS = const(32768)
ARENA_BYTES = const(149_504)  # the largest tree, two banks and a 16 kB ring

# A kernel's reading is 16 bits. The range of a user's plant is mapped to the quarter that starts at USER_LOW.
FULL_SCALE = const(65535)
USER_LOW = const(24576)
USER_SPAN = const(16384)

# A stepped run's record: the reading and each input as floats, idle ticks u32, flags u16, and a u16 for each axis.
STEPPED_RING_BYTES = const(16384)
VOLTS_PER_LEVEL = 13_844_583 / (1 << 38)  # of the ADC: 3.3 / 65520, as a number that a 32-bit float holds exactly
MOST_INPUTS = const(16)
STATE_SHIFT = const(1)  # the flags are the penalty bit, two bits of the chooser's state, and the next four
LIMIT_BROKEN = const(8)
NOT_VALID = const(16)
FAILED = const(32)  # the plant's code raised an error, and is tried again
LATE = const(64)  # the setting was applied over half a period after its tick
MOST_FAILURES = const(10)  # in a row
LONGEST_INVALID_S = const(20)  # that a probe waits for `valid`
SEARCHING = const(0)
TRACKING = const(1)
HOLDING = const(2)
NO_SIGNAL = const(3)
STATE_NAMES = ("searching", "tracking", "holding", "no-signal")
LONGEST_REST_S = const(600)  # between two looks for a lost signal


# On the board's file system.
DATA_FOLDER = "picosla"
AUTOSTART = "autostart"  # the lines that a host would send to start the run
FILE_PIECE_BYTES = const(600)  # in one reply, as base64
AUTOSTART_NOTES = "autostart.json"  # its settings and table, kept for the host


class Fault(Exception):
    """A short code and a detail. The host has the words for each code."""


def record_width(size: int) -> int:
    """A record is padded to a power of two, so that the ring holds a whole number. Returns the power."""
    width = 0
    while 1 << width < size:
        width += 1
    return width


def header_check(kind: int, length: int) -> int:
    """Lets a reader reject a damaged length without waiting for that many bytes."""
    return (kind ^ length ^ length >> 8 ^ length >> 16 ^ length >> 24 ^ 0xFF) & 0xFF
