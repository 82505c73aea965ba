"""`--simulate`: a table as a plant outside the board, answering on its pins."""

import itertools
import random

import numpy as np

from picosla.runs.settings import Settings
from picosla.targets.wiring import SUPPLY_VOLTS, Wiring

_BANKS_AT_ONCE = 4096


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
