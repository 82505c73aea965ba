"""What sends `track` searching again: a plant file's `trigger`, and a change of its `context`.

The best setting of each context is kept in a file of its own, whether or not the run saves its state.
"""

import json
from typing import Any

from picosla_fw import storage
from picosla_fw.dialect import Config, const
from picosla_fw.protocol import HOLDING, LIMIT_BROKEN, STEP_HZ, TRACKING
from picosla_fw.stepped_plant import SteppedPlant

_FORMAT = const(1)
_MOST_CONTEXTS = const(64)  # then the one that was met longest ago is forgotten
_STEADY = const(4)  # readings, after which a context is no flicker and a held setting no luck
_REFRESH_S = const(300)  # the file is written once in this time on average,
_BURST = const(32)  # but so many changes may come at once


class Cues:
    def __init__(self, plant: SteppedPlant, search: Any, config: Config) -> None:
        self._plant, self._search, self._first = plant, search, list(search.setting)
        self._good, self._sign = plant.description["good_enough"], 1 if config["maximise"] else -1
        self._name = None if plant.lost_position else "contexts-" + plant.description["identity"][:12]
        self._settings = (
            self._read(self._name) if self._name else []
        )  # pairs of a context and its setting, the latest last
        self._context: Any = None
        self._candidate, self._key = None, ""
        self._since_change, self._settled = _STEADY, 0
        self._was_triggered, self._search_wanted = True, False  # a button that is stuck is no press
        self._cost = max(1, _REFRESH_S * STEP_HZ // config["period"])  # of a write, in readings
        self._credit, self._until_refresh = _BURST, self._cost
        self._changed = self.unsaved = False

    def intervene(self, reading: float) -> bool:
        """Call this for each reading. It is true if the reading is not for the search, which may have a new setting."""
        plant = self._plant
        if plant.triggered and not self._was_triggered:
            self._search_wanted = True
        self._was_triggered = plant.triggered
        if plant.trouble & ~LIMIT_BROKEN:
            return False
        if plant.context == plant.context:  # it is not NaN
            if plant.context != self._context:
                if self._change(plant.context, reading):
                    return True
            else:
                self._candidate = None
                self._stay()
        if self._search_wanted and not plant.trouble:
            self._search_wanted, self._settled = False, 0
            # A search that began on a setting that is good enough would end at once.
            self._search.search_again(self._first if self._search.state == HOLDING else None)
            return True
        return False

    def save(self) -> None:
        self.unsaved = False
        if self._name:
            storage.replace(self._name, json.dumps({"format": _FORMAT, "settings": self._settings}).encode(), b"")

    def _change(self, context: Any, reading: float) -> bool:
        """A new context is believed at once if it is known and the last one was steady, and otherwise if it repeats."""
        key, search = "%.6g" % (context + 0.0), self._search
        known = self._recall(key)
        if self._context is not None and context != self._candidate and not (known and self._since_change >= _STEADY):
            self._candidate = context
            return True
        first = self._context is None
        if self._settled >= 2:
            self._remember()
        self._context, self._key, self._candidate, self._since_change, self._settled = context, key, None, 0, 0
        is_good = self._good is not None and self._sign * (reading - self._good) >= 0 and not self._plant.trouble
        if is_good or (first and not known):
            return False
        search.search_again(known)
        return True

    def _stay(self) -> None:
        if self._since_change < _STEADY:
            self._since_change += 1
        self._until_refresh -= 1
        if not self._until_refresh:
            self._until_refresh, self._credit = self._cost, min(self._credit + 1, _BURST)
        if self._search.state not in (HOLDING, TRACKING):
            self._settled = 0
        elif self._settled < _STEADY or self._until_refresh == self._cost:
            self._settled = min(self._settled + 1, _STEADY)
            if self._settled == _STEADY:
                self._remember()

    def _recall(self, key: str) -> list[int] | None:
        for each, setting in self._settings:
            if each == key:
                return setting
        return None

    def _remember(self) -> None:
        best = self._search.best
        if best is None:
            return
        self._changed = self._changed or best != self._recall(self._key)
        others = [entry for entry in self._settings if entry[0] != self._key]
        self._settings = others[1 - _MOST_CONTEXTS :] + [[self._key, best]]  # noqa: RUF005
        if self._changed and self._credit:
            self._changed, self.unsaved = False, True
            self._credit -= 1

    def _read(self, name: str) -> list[Any]:
        """A file that is missing or damaged only costs a search for each context."""
        axes = self._plant.axes
        try:
            with open(storage.path(name)) as file:
                stored = json.load(file)
            fits = all(0 <= each[at] < axis.size for _, each in stored["settings"] for at, axis in enumerate(axes))
            return stored["settings"] if fits and stored["format"] == _FORMAT else []
        except (OSError, ValueError, KeyError, TypeError, IndexError):
            return []
