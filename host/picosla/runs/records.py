"""A log's records, one for each iteration, from their bytes. docs/formats.md has the layouts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from picosla.runs.settings import Settings
from picosla.targets.wiring import SUPPLY_VOLTS
from picosla_fw.protocol import FULL_SCALE, LATE, LIMIT_BROKEN, NOT_VALID, STATE_SHIFT, USER_LOW, USER_SPAN

_WIDEST_SHORT_RECORD = 4


class Records(NamedTuple):
    """Only a stepped run has the fields after `readings`."""

    actions: NDArray[Any]
    penalties: NDArray[np.uint8]
    readings: NDArray[np.float64] | None = None  # in the user's units; NaN where there was none
    indices: NDArray[np.uint16] | None = None  # a column for each axis
    inputs: Mapping[str, NDArray[np.float64]] = {}
    idle_ticks: NDArray[np.uint32] | None = None  # before this iteration, wrapping as the board's counters do
    states: NDArray[np.uint8] | None = None  # indices of protocol.STATE_NAMES
    within_limits: NDArray[np.bool_] | None = None
    valid: NDArray[np.bool_] | None = None
    late: NDArray[np.bool_] | None = None


class RecordFormat:
    def __init__(self, settings: Settings, header: Mapping[str, Any]) -> None:
        self._settings, self.size = settings, int(header["record_bytes"])
        self._inputs: list[str] = header.get("inputs", [])
        self._float = f"<f{header.get('float_bytes', 4)}"

    def decode(self, data: bytes | bytearray | memoryview) -> Records:
        return self._decode_wide(data) if self.size > _WIDEST_SHORT_RECORD else self._decode_short(data)

    def _decode_short(self, data: bytes | bytearray | memoryview) -> Records:
        words = np.frombuffer(data, "u1" if self.size == 1 else "<u2")
        words, readings = (words[::2], self.in_units(words[1::2])) if self.size == 4 else (words, None)
        actions = np.right_shift(words, 1, dtype=np.int32)
        if actions.max(initial=0) >= self._settings.actions:  # a replay would write outside the tree
            raise ValueError("an action is out of range")
        return Records(actions, (words & 1).astype(np.uint8, copy=False), readings)

    def in_units(self, readings: NDArray[Any]) -> NDArray[np.float64]:
        if self._settings.plant == "adc":
            return readings.astype(np.float64) * (SUPPLY_VOLTS / FULL_SCALE)
        low, high = self._settings.range or (0, 1)  # format 1 logged a user's plant so
        return low + (readings.astype(np.float64) - USER_LOW) * ((high - low) / USER_SPAN)

    def _decode_wide(self, data: bytes | bytearray | memoryview) -> Records:
        space = self._settings.space
        formats = [(self._float, (1 + len(self._inputs),)), "<u4", "<u2", ("<u2", (len(space.axes),))]
        layout: Any = {"names": ["numbers", "idle", "flags", "indices"], "formats": formats, "itemsize": self.size}
        rows = np.frombuffer(data, np.dtype(layout))
        if (rows["indices"] >= space.sizes).any():
            raise ValueError("a setting is out of range")
        readings, *inputs = rows["numbers"].T.astype(np.float64)
        flags: NDArray[Any] = rows["flags"].astype(np.uint8)
        return Records(
            actions=space.actions_of(rows["indices"]),
            penalties=flags & 1,
            readings=np.where(np.isfinite(readings), readings, np.nan),
            indices=rows["indices"],
            inputs=dict(zip(self._inputs, inputs, strict=True)),
            idle_ticks=rows["idle"],
            states=flags >> STATE_SHIFT & 3,
            within_limits=flags & LIMIT_BROKEN == 0,
            valid=flags & NOT_VALID == 0,
            late=flags & LATE != 0,
        )
