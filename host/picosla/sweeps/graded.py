"""Runs of a sweep in which a table is read as a noisy voltage, as `run --plant adc --simulate` does."""

import dataclasses
import functools
import json
from types import SimpleNamespace
from typing import Any

import numpy as np

from picosla.runs.loading import config_of, regions_of
from picosla.runs.offline import OfflineEngine
from picosla.runs.settings import Settings
from picosla.runs.simulation import simulated_wiring
from picosla.schemes import SCHEMES
from picosla.targets.wiring import adc_counts, is_high
from picosla.toolchain import modules
from picosla.toolchain.compiled import compiled_kernel
from picosla.toolchain.interpreted import Runtime
from picosla.toolchain.memory import Buffer
from picosla_fw import slots
from picosla_fw.axes import action_of, setting_of
from picosla_fw.protocol import STEP_HZ, VOLTS_PER_LEVEL

NO_ACTION = -1  # what a run names that found no signal

_WORTH_COMPILING = 50_000  # iterations
_USUAL_PERIOD = STEP_HZ // 100  # a sweep has no pace, but the rests of a search with no signal are limited in seconds
_searches: dict[str, Any] = {}


class GradedEngine:
    """Has what a sweep uses of an `OfflineEngine`, and writes records of the same form into `ring`."""

    def __init__(self, settings: Settings) -> None:
        prepare(settings, 0)
        self._settings = settings
        self._learner = _Kernel(settings) if SCHEMES[settings.scheme].kernel else _Search(settings)
        self.ring = np.zeros(1 << 12, np.uint16)

    def begin(self, seed: int) -> None:
        wiring = simulated_wiring(dataclasses.replace(self._settings, seed=seed))
        assert wiring
        self._respond = wiring.respond
        self._learner.begin(seed)

    def step(self, count: int) -> None:
        """A record's penalty is the bit that the table would have given, which the scheme does not see."""
        learner, pins, records = self._learner, self._settings.pins, []
        for _ in range(count):
            action = learner.action()
            volts = self._respond(action)
            learner.tell(adc_counts(volts[pins.adc]))
            records.append(action << 1 | is_high(volts[pins.response]))
        self.ring[:count] = records

    def best(self) -> int:
        return self._learner.best()


class _Kernel(OfflineEngine):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, compiled=True)

    def tell(self, counts: int) -> None:
        words = self.arena.words
        words[slots.SOURCE], words[slots.READING] = slots.FROM_CALLER, counts * words[slots.AVERAGE_SCALE] >> 12
        self.step(1)


class _Search:
    def __init__(self, settings: Settings) -> None:
        self._axes, self._begin = settings.space.axes, _searches[settings.scheme]
        self._config = config_of(settings) | {"period": settings.period or _USUAL_PERIOD}
        self._description = json.loads(regions_of(settings)["description"])
        self._hints = settings.hints if self._config["excluding"] else b""
        safe = settings.safe_action  # which a sweep need not name, so it may be excluded
        self._rest = setting_of(self._axes, safe if settings.allows(safe) else int(settings.allowed.argmax()))

    def begin(self, seed: int) -> None:
        config = self._config | {"seed": seed}
        self._search, _ = self._begin(config, self._description, self._axes, self._hints, self._rest)

    def action(self) -> int:
        return action_of(self._axes, self._search.setting)

    def tell(self, counts: int) -> None:
        self._search.tell(_VOLTS[counts])

    def best(self) -> int:
        return NO_ACTION if self._search.best is None else action_of(self._axes, self._search.best)


_VOLTS = (16 * np.arange(4096) * VOLTS_PER_LEVEL).astype(np.float32).tolist()  # as the board's floats have them


def prepare(settings: Settings, iterations: int) -> None:
    """Choose how this process runs a main-loop scheme. numba takes half a minute over one, so few are interpreted."""
    scheme = settings.scheme
    if not SCHEMES[scheme].kernel and (scheme not in _searches or iterations >= _WORTH_COMPILING):
        _searches[scheme] = _beginner(scheme, compiled=iterations >= _WORTH_COMPILING)


@functools.cache
def _beginner(scheme: str, *, compiled: bool) -> Any:
    """The firmware's own function that begins a search."""
    kernels = {modules.kernel_name(scheme): compiled_kernel(scheme)} if compiled else {}
    return Runtime(SimpleNamespace(Buffer=Buffer, FLOAT="f"), kernels).module("picosla_fw.searches").begin_search
