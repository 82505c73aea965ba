"""The scheme `track` for a program that has its own loop: ask for a setting, apply it, and tell the reading."""

import binascii
import json
import os
import struct
from collections.abc import Sequence
from typing import Any

from picosla_fw import hardware
from picosla_fw.dialect import Config, const
from picosla_fw.make_axes import finite, index_of, make_axes
from picosla_fw.protocol import STATE_NAMES
from picosla_fw.schemes.track import SCHEME
from picosla_fw.schemes.track.search import Search

# A saved state is these fields, a header in JSON of the length given, and the scheme's memory.
_FIELDS = "<4sHII"  # the mark, the format, the CRC-32 of all that follows the fields, and the header's length
_MARK = b"pstn"
_FORMAT = const(1)


class Tuner:
    """Finds the setting with the best reading, and follows it as it moves.

    A setting is a dict with a value for each axis. Everything but `axes` is optional.

    axes          the rising values of each axis, by name: a list or a range of 2 to 65,536, for 1 to 16 axes
    maximise      whether a higher reading is better
    start         where the hardware is. It is read first, and the search climbs from it
    max_step      by name, the most that an axis may change between two probes
    good_enough   hold still while the reading is this good
    scales        "log" for each axis whose values matter by ratio
    relays        the names of axes on which each bit of a value's index switches a relay
    safe          where to wait while there is no signal, if not at the start
    exclude       up to 8 dicts of settings never to ask for, each with a value or a (low, high) for some axes
    prior         up to 8 settings that were good before, which are read early
    seed          the same seed and readings give the same settings, on the board and on a computer
    """

    def __init__(
        self,
        axes: Config,
        *,
        maximise: bool = False,
        start: Config | None = None,
        max_step: Config | None = None,
        good_enough: float | None = None,
        scales: Config | None = None,
        relays: Sequence[str] = (),
        safe: Config | None = None,
        exclude: Sequence[Config] = (),
        prior: Sequence[Config] = (),
        seed: int | None = None,
    ) -> None:
        given = make_axes(axes, start=start, safe=safe, max_step=max_step, scales=scales, relays=relays)
        # A dict has no order in MicroPython, so the search takes the axes by name, to choose alike on every target.
        self._axes = sorted(given, key=lambda axis: axis.name)
        self._places = [(axis, self._axes.index(axis)) for axis in given]
        if maximise not in (True, False):
            raise ValueError("maximise must be True or False, not %r" % (maximise,))
        self._options: Config = {
            "maximise": bool(maximise),
            "good_enough": None if good_enough is None else finite(good_enough, "good_enough"),
            "boxes": [self._box(ranges) for ranges in exclude],
        }
        starts = [axis.size // 2 if axis.start is None else axis.start for axis in self._axes]
        for box in self._options["boxes"]:
            if start and all(low <= index <= high for (low, high), index in zip(box, starts)):
                raise ValueError("the start is excluded")
        self._rest = None
        if safe:
            self._rest = [index if axis.safe is None else axis.safe for index, axis in zip(starts, self._axes)]
        self._seed = int.from_bytes(os.urandom(4), "little") if seed is None else int(finite(seed, "seed"))
        self._memory = hardware.Buffer(Search.memory_bytes(self._axes))
        self._begin([self._indices(setting) for setting in prior])

    def ask(self) -> Config:
        """The setting to apply now. It changes only when the tuner is told something."""
        return self._named(self._search.setting)

    def tell(self, reading: float | None, within_limits: bool = True, margin: float | None = None) -> None:
        """The reading at the setting that `ask` gave, in any unit, or None or NaN if there was none.

        `margin` is how far the plant is from its limit, in any unit, and is negative beyond it.
        """
        margin = None if margin is None else float(margin)
        within_limits = within_limits and not (margin is not None and margin < 0)
        self._search.tell(None if reading is None else float(reading), within_limits, margin)

    @property
    def best(self) -> Config | None:
        """The best setting known, or None while no peak has been seen."""
        best = self._search.best
        return None if best is None else self._named(best)

    @property
    def best_reading(self) -> float | None:
        return self._search.best_reading

    @property
    def state(self) -> str:
        """One of "searching", "tracking", "holding" and "no-signal"."""
        return STATE_NAMES[self._search.state]

    def search_again(self, setting: Config | None = None) -> None:
        """The plant has changed. Forget the landscape and search, starting from `setting` if it is a good guess."""
        self._search.search_again(None if setting is None else self._indices(setting))

    def moved_to(self, setting: Config) -> None:
        """Something else has put the hardware there, so `max_step` counts from it."""
        self._search.moved_to(self._indices(setting))

    def save(self) -> bytes:
        """All that the tuner has learned, for `restore`."""
        header = json.dumps({"revision": SCHEME.revision, "identity": self._identity(), "best": self.best}).encode()
        body = header + bytes(self._memory.octets)
        return struct.pack(_FIELDS, _MARK, _FORMAT, binascii.crc32(body), len(header)) + body

    def restore(self, saved: bytes) -> bool:
        """Carry on exactly where `save` left off, and return True.

        If it was saved with other axes or options, or by another revision of the scheme, search again with its best
        setting as a prior, and return False. Raises ValueError if it is damaged.
        """
        fields = struct.calcsize(_FIELDS)
        if len(saved) < fields or bytes(saved[:4]) != _MARK:
            raise ValueError("this is not a state that Tuner.save returned")
        _, version, crc, length = struct.unpack_from(_FIELDS, saved)
        if version > _FORMAT:
            raise ValueError("the saved state has format %d, which needs a newer picosla" % version)
        body = memoryview(saved)[fields:]
        try:
            header = json.loads(bytes(body[:length])) if binascii.crc32(body) == crc else None
        except ValueError:
            header = None
        if not isinstance(header, dict):
            raise ValueError("the saved state is damaged")
        if (header["revision"], header["identity"]) == (SCHEME.revision, self._identity()):
            self._memory.octets[:] = body[length:]
            self._search.refresh()
            return True
        best = header["best"] or {}
        if all(axis.name in best for axis in self._axes):
            self._begin([[axis.index(best[axis.name]) for axis in self._axes]])
        return False

    def _begin(self, suggestions: list[list[int]]) -> None:
        self._search = Search(self._axes, self._memory, suggestions=suggestions, rest=self._rest, **self._options)
        self._search.begin(self._seed)

    def _identity(self) -> int:
        """A checksum of what the memory means. Floats count by their 32 bits, which every target agrees on."""
        good_enough = self._options["good_enough"]
        crc = binascii.crc32(struct.pack("<Bf", self._options["maximise"], 0 if good_enough is None else good_enough))
        crc = binascii.crc32(json.dumps([good_enough is None, self._options["boxes"], self._rest]).encode(), crc)
        for axis in self._axes:
            ends = (axis.values[0], axis.values[axis.size // 2], axis.values[-1], axis.max_step or 0)
            crc = binascii.crc32(struct.pack("<IBB4f", axis.size, axis.log, axis.relays, *ends), crc)
            crc = binascii.crc32(axis.name.encode(), crc)
        return crc

    def _named(self, setting: Any) -> Config:
        return {axis.name: axis.values[setting[at]] for axis, at in self._places}

    def _indices(self, setting: Config) -> list[int]:
        if not isinstance(setting, dict) or set(setting) != {axis.name for axis in self._axes}:
            names = ", ".join(axis.name for axis, _ in self._places)
            raise ValueError("a setting is a dict with a value for each of %s, not %r" % (names, setting))
        return [index_of(axis, setting[axis.name], "the value of %s" % axis.name) for axis in self._axes]

    def _box(self, ranges: Config) -> list[list[int]]:
        if not isinstance(ranges, dict) or not ranges or set(ranges) - {axis.name for axis in self._axes}:
            raise ValueError("each entry of exclude is a dict by the names of some axes, not %r" % (ranges,))
        box = []
        for axis in self._axes:
            given: Any = ranges.get(axis.name, (axis.values[0], axis.values[-1]))
            what = "the excluded value of %s" % axis.name
            if not isinstance(given, (list, tuple)):
                given = [axis.values[index_of(axis, given, what)]] * 2
            if len(given) != 2:
                raise ValueError("an excluded range of %s is (low, high), not %r" % (axis.name, given))
            low, high = finite(given[0], what), finite(given[1], what)
            slack = (axis.values[-1] - axis.values[0]) / 1e6
            first, last = axis.index(low), axis.index(high)
            first, last = first + (axis.values[first] < low - slack), last - (axis.values[last] > high + slack)
            if first > last:
                raise ValueError("%s has no value from %s to %s to exclude" % (axis.name, low, high))
            box.append([first, last])
        return box
