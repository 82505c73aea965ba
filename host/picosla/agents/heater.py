"""A plant that overheats, simulated on the pins of the emulated board: full power pays now, and costs later."""

import random
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.probing.environment import BoardEnv
from picosla.targets.wiring import SUPPLY_VOLTS

POWERS = 4  # the actions, from off to full
TEMPERATURES = 8
TRIPPED = TEMPERATURES - 1  # here the thermal cut-out is open, and there is no output
OUTPUT_PIN, TEMPERATURE_PIN = 26, 27

_HEATING = (0.0, 0.5, 1.2, 2.0)  # bands of temperature that each power adds in a step
_KEPT = 0.8  # the share of its heat that the plant keeps for a step
_DRAUGHTS = {-1: 0.1, 0: 0.8, 1: 0.1}
_RECLOSING = 0.1  # the chance in each step that the cut-out closes again
_RECLOSED_AT = 4


def heater_model() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The exact model: chances[temperature, action, next temperature], and output[temperature, action] from 0 to 1."""
    chances = np.zeros((TEMPERATURES, POWERS, TEMPERATURES))
    for temperature in range(TRIPPED):
        for action, heating in enumerate(_HEATING):
            band, fraction = divmod(_KEPT * temperature + heating, 1)
            for draught, chance in _DRAUGHTS.items():
                for rise, share in enumerate((1 - fraction, fraction)):
                    chances[temperature, action, min(TRIPPED, max(0, int(band) + rise + draught))] += chance * share
    chances[TRIPPED, :, [_RECLOSED_AT, TRIPPED]] = [[_RECLOSING], [1 - _RECLOSING]]
    return chances, np.outer(np.arange(TEMPERATURES) != TRIPPED, np.linspace(0, 1, POWERS))


def best_mean_output(steps: int) -> float:
    """The best mean output that any controller can expect in an episode this long, by backward induction."""
    chances, output = heater_model()
    to_come = np.zeros(TEMPERATURES)
    for _ in range(steps):
        to_come = (output + chances @ to_come).max(axis=1)
    return float(chances[0, 0] @ to_come) / steps  # a reset leaves the cold plant off for one step


class Heater:
    """For `simulate=`. A step's output follows from its power at once; the temperature is that at its end."""

    def __init__(self) -> None:
        chances, output = heater_model()
        self._cumulative = [[list(accumulate(row)) for row in rows] for rows in chances.tolist()]
        self._volts = (output * SUPPLY_VOLTS).tolist()
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._chance, self.temperature = random.Random(seed), 0

    def __call__(self, action: int) -> dict[int, float]:
        output, cumulative = self._volts[self.temperature][action], self._cumulative[self.temperature][action]
        (self.temperature,) = self._chance.choices(range(TEMPERATURES), cum_weights=cumulative)
        return {OUTPUT_PIN: output, TEMPERATURE_PIN: (self.temperature + 0.5) / TEMPERATURES * SUPPLY_VOLTS}


def heater_world(**overrides: Any) -> BoardEnv:
    """The plant behind a board. It observes `output` and `temperature` in bands, and is paid its output, 0 to 1."""
    options: dict[str, Any] = {
        "actions": POWERS,
        "inputs": {
            "output": {"pin": OUTPUT_PIN, "bins": POWERS},
            "temperature": {"pin": TEMPERATURE_PIN, "bins": TEMPERATURES},
        },
        "maximise": True,
        "episode_length": 200,
        "simulate": Heater(),
        "port": "emulator",
    }
    if overrides.get("actions", POWERS) != POWERS:
        raise InputError(f"the heater has {POWERS} actions; leave some out with `exclude`")
    return BoardEnv(**options | overrides)
