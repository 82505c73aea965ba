"""Counts and means of a run's records, added up in constant memory as they come."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.runs.records import Records
from picosla.runs.settings import Settings
from picosla.targets.wiring import SUPPLY_VOLTS

_LATELY = 256  # records
_TOP_RAIL_VOLTS = 0.996 * SUPPLY_VOLTS  # the kernel's mean of many conversions at the rail falls this far short
_MOSTLY = 0.9
_ENOUGH_BITS = 16


class Tally:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.records = self.penalties = self.latch_changes = self.pin_changes = self.late_ticks = 0
        self.saturated = self.missing_readings = self.limits_broken = self.invalid_readings = 0
        self._sum_of_readings = 0.0
        self._latest_pins: NDArray[Any] | None = None
        self._latest_actions: NDArray[Any] = np.empty(0, np.int32)
        self._latest_readings = np.empty(0)
        self._latest_clipped = np.empty(0, bool)
        self._analog = (
            [each for each in settings.apparatus.inputs_of_reading() if each.analog] if settings.apparatus else []
        )
        self.last_state: int | None = None
        self._bits_seen: set[float] | None = set()  # None once a reading has been neither 0 nor 1

    def add(self, records: Records) -> None:
        actions = records.actions
        if not len(actions):
            return
        self.records += len(actions)
        self.penalties += int(np.count_nonzero(records.penalties))
        self.latch_changes += int(np.count_nonzero(actions[1:] != actions[:-1]))
        self.latch_changes += self.last_action not in (None, int(actions[0]))
        self._count_pin_changes(records)
        self._latest_actions = np.concatenate([self._latest_actions, actions[-_LATELY:]])[-_LATELY:]
        if (readings := records.readings) is not None:
            self._latest_readings = np.concatenate([self._latest_readings, readings[-_LATELY:]])[-_LATELY:]
            self.missing_readings += int(np.count_nonzero(np.isnan(readings)))
            self._sum_of_readings += float(np.nansum(readings))
            if self._bits_seen is not None:
                self._bits_seen.update(bit for bit in (0, 1) if bit in readings)
                if not np.all((readings == 0) | (readings == 1) | np.isnan(readings)):
                    self._bits_seen = None
            if self._settings.plant == "adc":
                self.saturated += int(np.count_nonzero((readings == 0) | (readings >= _TOP_RAIL_VOLTS)))
        if self._analog:  # the reading is made of these inputs, so it is wrong where one of them is at the rail
            clipped = np.any(
                [each.volts(records.inputs[each.name]) >= _TOP_RAIL_VOLTS for each in self._analog], axis=0
            )
            self.saturated += int(np.count_nonzero(clipped))
            self._latest_clipped = np.concatenate([self._latest_clipped, clipped[-_LATELY:]])[-_LATELY:]
        if records.late is not None:
            self.late_ticks += int(np.count_nonzero(records.late))
        if records.valid is not None:
            self.invalid_readings += (invalid := int(np.count_nonzero(~records.valid)))
            self.missing_readings -= invalid
        if records.states is not None and records.within_limits is not None:
            self.last_state = int(records.states[-1])
            self.limits_broken += int(np.count_nonzero(~records.within_limits))

    @property
    def last_action(self) -> int | None:
        return int(self._latest_actions[-1]) if len(self._latest_actions) else None

    @property
    def reads_bits(self) -> bool:
        """Whether the readings are rewards and penalties: both 0 and 1, and nothing else."""
        return self._bits_seen == {0, 1} and self.records >= _ENOUGH_BITS

    @property
    def mean_reading(self) -> float | None:
        """To ten digits, since the last ones depend on how the records were cut into blocks."""
        readings = self.records - self.missing_readings - self.invalid_readings
        return float(f"{self._sum_of_readings / readings:.10g}") if readings and len(self._latest_readings) else None

    def reading_at(self, action: int) -> float | None:
        """The median of its latest readings, if it has any."""
        readings = self._readings_at(action)
        return float(np.median(readings)) if len(readings) else None

    def is_clipped_at(self, action: int, *, by_range: bool) -> bool:
        """Whether the ADC's readings there, or the latest of all, lie outside what the scheme can tell apart.

        No reading is better than 0 V where lower is better, so that rail hides nothing.
        """
        settings = self._settings
        if len(self._latest_clipped):
            there = self._latest_clipped[self._latest_actions == action]
            return bool(np.mean(there if len(there) else self._latest_clipped) >= _MOSTLY)
        if settings.plant != "adc" or not self.records:
            return False
        readings = self._readings_at(action)
        readings = readings if len(readings) else self._latest_readings
        low, high = (by_range and settings.range) or (0, SUPPLY_VOLTS)
        return bool(np.mean((readings >= min(high, _TOP_RAIL_VOLTS)) | (readings < low)) >= _MOSTLY)

    def _readings_at(self, action: int) -> NDArray[np.float64]:
        if not len(self._latest_readings):
            return self._latest_readings
        return self._latest_readings[(self._latest_actions == action) & ~np.isnan(self._latest_readings)]

    def _count_pin_changes(self, records: Records) -> None:
        """The latch shows the action. Without it, an axis of relays shows its own index."""
        pins = records.actions
        if not self._settings.uses_latch and self._settings.space.by_name and records.indices is not None:
            pins = records.indices.copy()
            for output in self._settings.apparatus.outputs if self._settings.apparatus else ():
                if output["kind"] == "pins" and "levels" in output:
                    pins[:, output["axis"]] = np.take(output["levels"], pins[:, output["axis"]])
            pins = pins[:, [axis.relays for axis in self._settings.space.axes]]
        elif not self._settings.space.is_small:
            return
        self.pin_changes += int(np.bitwise_count(pins[1:] ^ pins[:-1]).sum())
        if self._latest_pins is not None:
            self.pin_changes += int(np.bitwise_count(pins[0] ^ self._latest_pins).sum())
        self._latest_pins = pins[-1]
