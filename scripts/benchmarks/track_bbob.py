"""BBOB's 24 functions for track.py: 4,097 values on each axis, 1% noise and 200 probes.

An optimiser is scored by the true excess over the optimum at the setting that it ends on. For a peer that is the one
with its lowest reading, and for picosla it is `Tuner.best`. The peers keep their defaults, except that Py-BOBYQA is
told of the noise.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import cmaes
import ioh
import numpy as np
import optuna
import pybobyqa

import picosla

PROBES, TOP, NOISE = 200, 4096, 0.01


class Case:
    def __init__(self, function: int, axes: int, seed: int) -> None:
        self.axes, self.seed = axes, seed
        self._problem: Any = ioh.get_problem(function, seed + 1, axes)
        self._chance = np.random.default_rng([function, axes, seed])
        self.readings: list[tuple[float, list[int]]] = []
        self.reading_time = 0.0

    def excess(self, setting: Sequence[float]) -> float:
        return float(self._problem([10 * at / TOP - 5 for at in setting]) - self._problem.optimum.y)

    def read(self, wanted: Sequence[float]) -> float:
        began = time.process_time()
        setting = [min(max(round(float(at)), 0), TOP) for at in wanted]
        self.readings.append((self.excess(setting) * (1 + NOISE * self._chance.normal()), setting))
        self.reading_time += time.process_time() - began
        return self.readings[-1][0]

    def lowest(self) -> list[int]:
        return min(self.readings[:PROBES])[1]


def tuner(case: Case) -> Sequence[float]:
    tuner = picosla.Tuner({f"x{axis}": range(TOP + 1) for axis in range(case.axes)}, seed=case.seed)
    for _ in range(PROBES):
        tuner.tell(case.read(list(tuner.ask().values())))
    return list((tuner.best or tuner.ask()).values())


def tpe(case: Case) -> Sequence[float]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=case.seed))
    for _ in range(PROBES):
        trial = study.ask()
        study.tell(trial, case.read([trial.suggest_int(f"x{axis}", 0, TOP) for axis in range(case.axes)]))
    return case.lowest()


def cma(case: Case) -> Sequence[float]:
    bounds = np.tile([0.0, TOP], (case.axes, 1))
    search = cmaes.CMA(np.full(case.axes, TOP / 2), TOP / 5, bounds=bounds, seed=case.seed)
    while len(case.readings) < PROBES:
        points = [search.ask() for _ in range(search.population_size)]
        search.tell([(point, case.read(point.tolist())) for point in points])
    return case.lowest()


def bobyqa(case: Case) -> Sequence[float]:
    np.random.seed(case.seed)  # it draws from numpy's global generator
    bounds = np.zeros(case.axes), np.full(case.axes, float(TOP))
    with warnings.catch_warnings(action="ignore"):
        options = {"maxfun": PROBES, "objfun_has_noise": True, "scaling_within_bounds": True, "do_logging": False}
        pybobyqa.solve(case.read, np.full(case.axes, TOP / 2), bounds=bounds, **options)
    return case.lowest()


PEERS: dict[str, Callable[[Case], Sequence[float]]] = {"Optuna's TPE": tpe, "cmaes": cma, "Py-BOBYQA": bobyqa}


def run(optimiser: Callable[[Case], Sequence[float]], axes: int, seed: int) -> list[list[float]]:
    """For each function, the excess at the end, and the milliseconds of processor time that a probe took."""
    results = []
    for function in range(1, 25):
        case, began = Case(function, axes, seed), time.process_time()
        setting = optimiser(case)
        spent = time.process_time() - began - case.reading_time
        results.append([case.excess(setting), 1000 * spent / len(case.readings)])
    return results
