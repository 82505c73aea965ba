"""`--simulate`: a table or a function as a plant outside the board, answering on its pins."""

import dataclasses
import itertools
import random
from collections.abc import Mapping

import numpy as np

from picosla.errors import InputError
from picosla.runs.settings import Settings
from picosla.targets.wiring import SUPPLY_VOLTS, Respond, Wiring

_BANKS_AT_ONCE = 4096
_GPIOS = frozenset(range(29))


def simulated_wiring(settings: Settings) -> Wiring | None:
    """The response pin is high with the table's chance. The ADC pin shows the penalty across the range, with noise."""
    if settings.plant == "table" or settings.table is None:
        return None
    penalties, pins = settings.table.penalties.tolist(), settings.pins
    low, high = (settings.plant == "adc" and settings.range) or (0.0, SUPPLY_VOLTS)
    chance = random.Random(settings.seed)
    banks = itertools.chain.from_iterable(
        settings.banks_at(np.arange(first, first + _BANKS_AT_ONCE)).tolist()
        for first in itertools.count(0, _BANKS_AT_ONCE)
    )

    def respond(action: int) -> dict[int, float]:
        penalty = penalties[next(banks)][action]
        if settings.plant == "gpio":
            return {pins.response: SUPPLY_VOLTS * (chance.random() < penalty)}
        level = (1 - penalty if settings.maximise else penalty) + chance.gauss(0, settings.simulate_noise)
        return {
            pins.response: SUPPLY_VOLTS * (chance.random() < penalty),
            pins.adc: low + (high - low) * level,
        }

    return Wiring(respond, settings.levels, pins.latch, pins.strobe, pins.invert)


class Simulation:
    """What answers a host's probes. Its errors are kept for the caller, not thrown into the firmware."""

    def __init__(self, settings: Settings, respond: Respond | None) -> None:
        self._settings, self._respond = settings, respond
        self._is_table = respond is None
        self._error: Exception | None = None
        self._volts: dict[int, float] = {}  # a pin that an answer leaves out keeps its voltage
        self.reseed(settings.seed)

    def wiring(self) -> Wiring | None:
        pins = self._settings.pins
        return self._respond and Wiring(self._answer, self._settings.levels, pins.latch, pins.strobe, pins.invert)

    def reseed(self, seed: int) -> None:
        if self._is_table and (wiring := simulated_wiring(dataclasses.replace(self._settings, seed=seed))):
            self._respond = wiring.respond

    def raise_any_error(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def _answer(self, action: int) -> Mapping[int, float]:
        assert self._respond
        try:
            volts = self._respond(action)
            if not hasattr(volts, "keys") or not _GPIOS.issuperset(volts) or not abs(sum(volts.values())) < np.inf:
                raise InputError(f"a simulated plant must return volts by pin, like {{26: 1.5}}, not {volts!r}")
        except Exception as error:
            self._error = self._error or error
        else:
            self._volts.update(volts)
        return self._volts
