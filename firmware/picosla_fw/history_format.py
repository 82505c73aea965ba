"""The entries of the history that a board keeps of its standalone runs. docs/formats.md describes them."""

from picosla_fw.dialect import const

HISTORY_FORMAT = const(1)
HISTORY_FOLDER = "history"
RUN_NOTES = "run-%s"  # the host's description of a stored run, named by the start of its identity

# An entry is a head, a payload, and the low half of the CRC-32 of both.
ENTRY_HEAD = "<BHHI"  # kind, bytes in the payload, how many times it happened, seconds since power-up
ENTRY_HEAD_BYTES = const(9)
ENTRY_CHECK_BYTES = const(2)

# Kinds 0 to 3 are the states of protocol.py, entered. Up to SAMPLE, the payload is a measurement.
WAITING = const(4)  # a state too: the plant's `valid` is false
LIMIT = const(5)
NO_READING = const(6)
SAMPLE = const(7)
# From here the payload is JSON.
RUN = const(8)  # the format, the run and its inputs' names, for the entries that follow
RESET = const(9)
DATE = const(10)
START = const(11)
RETRY = const(12)
FAULT = const(13)
END = const(14)
POSITION_LOST = const(15)

SEGMENT_BYTES = const(15_000)  # a file is closed once it has this many, so that it fits four sectors
MOST_SEGMENTS = const(16)
WRITE_EVERY_S = const(300)  # if nothing happens
STATE_WITHIN_S = const(10)  # after a change of state; trouble is written at once
LEAST_WRITE_GAP_S = const(150)  # on average, however much happens
