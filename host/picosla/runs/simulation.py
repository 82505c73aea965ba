"""`--simulate`: a table, a model or a function as a plant outside the board, answering on its pins."""

import dataclasses
import itertools
import random
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import cast

import numpy as np

from picosla.board.link import Port
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.runs.models import UsersModel, hill, inputs_for_penalties
from picosla.runs.pin_reader import PinReader
from picosla.runs.settings import Settings
from picosla.tables import Table
from picosla.targets.opening import resolve_port
from picosla.targets.wiring import SUPPLY_VOLTS, Respond, Wiring

_BANKS_AT_ONCE = 4096
_HILL_NOISE = 0.01
_GPIOS = frozenset(range(29))


def simulated_wiring(settings: Settings) -> Wiring | None:
    """The response pin is high with the penalty's chance. The ADC pin shows the penalty across the range, with noise.

    For a plant with formulas, the inputs are such that its reading shows the penalty.
    """
    if not settings.is_rehearsal or (settings.source and not settings.table):  # a model can run as the plant's code
        return None
    reader = PinReader(settings)
    if settings.model:
        first = settings.space.action_at("start") or 0
        UsersModel(settings, reader).respond(first)  # so that a mistake in it is named now
        model = UsersModel(settings, reader)
        reader.on_turn = model.apply
        return wiring_for(settings, model.respond, reader)
    penalty_of = _table_penalties(settings, settings.table) if settings.table else hill(settings)
    noise = settings.simulate_noise if settings.table else _HILL_NOISE
    low, high = (settings.plant == "adc" and settings.range) or (0.0, SUPPLY_VOLTS)
    chance, pins, apparatus = random.Random(settings.seed), settings.pins, settings.apparatus
    inputs_for = inputs_for_penalties(settings, apparatus) if apparatus and not settings.source else None

    def respond(action: int) -> dict[int, float]:
        penalty = penalty_of(action)
        if inputs_for:
            return inputs_for(penalty + chance.gauss(0, noise))
        if settings.plant == "gpio":
            return {pins.response: SUPPLY_VOLTS * (chance.random() < penalty)}
        level = (1 - penalty if settings.maximise else penalty) + chance.gauss(0, noise)
        return {
            pins.response: SUPPLY_VOLTS * (chance.random() < penalty),
            pins.adc: low + (high - low) * level,
        }

    return wiring_for(settings, respond, reader if apparatus else None)


def port_for(settings: Settings, port: PathLike | Port) -> PathLike | Port:
    """A rehearsal never goes to a real board, even if its model could run there."""
    if settings.model_name and isinstance(port, str | Path):
        return resolve_port(str(port), may_emulate=True, simulating=True)
    return port


def wiring_for(settings: Settings, respond: Respond, reader: PinReader | None) -> Wiring:
    pins, apparatus = settings.pins, settings.apparatus
    strobe = apparatus.strobe if apparatus and apparatus.strobe is not None else pins.strobe
    return Wiring(respond, settings.levels, pins.latch, strobe, pins.invert, reader)


def _table_penalties(settings: Settings, table: Table) -> Callable[[int], float]:
    """Each call is the next iteration, which may be on another bank."""
    penalties = table.penalties.tolist()
    banks = itertools.chain.from_iterable(
        settings.banks_at(np.arange(first, first + _BANKS_AT_ONCE)).tolist()
        for first in itertools.count(0, _BANKS_AT_ONCE)
    )
    return lambda action: penalties[next(banks)][action]


class Simulation:
    """What answers a host's probes. Its errors are kept for the caller, not thrown into the firmware."""

    def __init__(self, settings: Settings, respond: Respond | None) -> None:
        self._settings, self._respond = settings, respond
        self._is_table = respond is None and settings.table is not None
        self._reader = PinReader(settings) if settings.apparatus else None
        self._error: Exception | None = None
        self._volts: dict[int, float] = {}  # a pin that an answer leaves out keeps its voltage
        if not respond and (wiring := simulated_wiring(settings)):
            self._respond, self._reader = wiring.respond, cast(PinReader | None, wiring.reader)

    def wiring(self) -> Wiring | None:
        return self._respond and wiring_for(self._settings, self._answer, self._reader)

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
