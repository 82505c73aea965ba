"""Watching a board's inputs while an agent learns, so that a dead or saturated sensor is reported."""

import logging
from collections import deque
from typing import Any

import gymnasium
import numpy as np

from picosla.agents.statistics import depends_on
from picosla.errors import BoardError
from picosla.targets.wiring import SUPPLY_VOLTS

_LOG = logging.getLogger(__name__)
_LATEST_STEPS, _FEWEST_STEPS = 2000, 200
_MOST_SATURATED = 0.5  # of the steps; an input may rightly reach full scale in some
_RAIL_VOLTS = 0.999 * SUPPLY_VOLTS


class Monitor(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Remembers the latest steps of a `BoardEnv`."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._settings, signals = env.unwrapped.prober.settings, env.unwrapped.signals
        self._inputs = {name: each for name, each in signals.items() if name not in ("action", "last_action")}
        self._binned = [name for name in env.unwrapped.observed if signals[name].edges is not None]
        self._steps: deque[list[float]] = deque(maxlen=_LATEST_STEPS)

    def step(self, action: Any) -> Any:
        *_, info = result = self.env.step(action)
        self._steps.append([info["action"], *map(info.__getitem__, self._inputs)])
        return result

    def check_signal(self) -> None:
        """Raise `BoardError` if every input is dead. Call it before the agent stops exploring.

        An input is alive if it depends on one of the last two actions, or on its own last value.
        """
        if len(self._steps) < _FEWEST_STEPS:
            return
        actions, *columns = np.array(self._steps).T
        alive = False
        for (name, signal), values in zip(self._inputs.items(), columns, strict=True):
            was_high = values[:-1] > values.mean()
            alive |= any(depends_on(values[1:], cause) for cause in (actions[1:], actions[:-1], was_high))
            low, high = (name == "reading" and self._settings.range) or (-np.inf, np.inf)
            beyond = (values < low) | (values > high) | (signal.analog & (values > _RAIL_VOLTS))
            if (share := beyond.mean()) > _MOST_SATURATED:
                _LOG.warning("%s was saturated in %.0f%% of the last %d steps.", name, 100 * share, len(values))
            if name in self._binned and np.ptp(values) and not np.ptp(np.searchsorted(signal.edges, values, "right")):
                _LOG.warning(
                    "%s varied only within one of its bins; give it a `range` that fits, or other `bins`.", name
                )
        perfect = self._settings.plant != "adc" and len(columns) == 1 and (columns[0] == self._settings.maximise).all()
        if not (alive or perfect):
            raise BoardError(f"no signal: no input followed the last {len(actions):,} actions; check the sensors")


def monitored(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    """The environment, in a `Monitor` if it is a board with sensors."""
    prober = getattr(env.unwrapped, "prober", None)
    return Monitor(env) if prober and prober.settings.plant != "table" else env


def check_signal(env: gymnasium.Env[Any, Any]) -> None:
    if env.has_wrapper_attr("check_signal"):
        env.get_wrapper_attr("check_signal")()
