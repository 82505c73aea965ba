"""Reads the best action out of saved state of format 1, whose header does not name it.

Only `adaptive` needs this. The other schemes of that format have not changed, so their memory is used as it is.
"""

import struct
from typing import Any

from picosla_fw.dialect import const

# The memory of its revision 1: the slots of four words, and the size of an entry in its list of actions.
_NEXT = const(6)
_LEADER = const(10)
_USED = const(11)
_ENTRIES = const(29)
_ENTRY_BYTES = const(20)


def best_of_adaptive(file: Any, start: int) -> int:
    """`start` is where the memory begins in the file."""
    file.seek(start)
    words = struct.unpack("<32I", file.read(128))
    if not words[_USED]:
        return words[_NEXT]
    file.seek(start + words[_ENTRIES] + _ENTRY_BYTES * words[_LEADER])
    return struct.unpack("<I", file.read(4))[0]
