"""CRC-checked frames, the same on the wire and in a log."""

import struct
import zlib
from typing import NamedTuple

from picosla_fw.protocol import FRAME_HEAD, FRAME_TAIL, MAGIC, header_check

_HEAD = struct.Struct("<HBBI")
_MAGIC = MAGIC.to_bytes(2, "little")
_TEXT_KEPT = 4096


class Frame(NamedTuple):
    kind: int
    payload: bytes

    def encode(self) -> bytes:
        length = len(self.payload)
        body = _HEAD.pack(MAGIC, self.kind, header_check(self.kind, length), length) + self.payload
        return body + zlib.crc32(body).to_bytes(FRAME_TAIL, "little")


class FrameReader:
    """Finds every whole frame in a stream, however it is cut up and whatever lies between the frames."""

    def __init__(self, longest_payload: int) -> None:
        self._longest = longest_payload
        self._waiting = b""
        self.text = b""  # the latest bytes that were neither frames nor padding: a prompt, or a traceback

    def feed(self, data: bytes, *, last: bool = False) -> list[Frame]:
        """With `last`, a frame that has not ended never will, and the search goes on inside it."""
        data = self._waiting + data
        frames = []
        consumed = start = 0
        while (start := data.find(_MAGIC, start)) >= 0:
            end = start + FRAME_HEAD
            sound = end <= len(data)
            if sound:
                _, kind, check, length = _HEAD.unpack_from(data, start)
                sound = check == header_check(kind, length) and length <= self._longest
                end += length + FRAME_TAIL if sound else 0
            if end > len(data) and not last:
                break
            if sound and end <= len(data) and _crc_holds(data, start, end):
                self._skip(data[consumed:start])
                frames.append(Frame(kind, data[start + FRAME_HEAD : end - FRAME_TAIL]))
                consumed = start = end
            else:
                start += 1
        if start < 0:
            start = max(consumed, len(data) - data.endswith(_MAGIC[:1]))
        self._skip(data[consumed:start])
        self._waiting = data[start:]
        return frames

    def _skip(self, between: bytes) -> None:
        if between := between.strip(b"\0"):
            self.text = (self.text + between)[-_TEXT_KEPT:]


def _crc_holds(data: bytes, start: int, end: int) -> bool:
    body_end = end - FRAME_TAIL
    return zlib.crc32(memoryview(data)[start:body_end]) == int.from_bytes(data[body_end:end], "little")
