"""What the benchmarks of the worked examples share: one loop for every controller, and their reports."""

import argparse
import functools
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from picosla.plots.style import figure_style
from picosla.runs.offline import OfflineEngine
from picosla.runs.options import resolve
from picosla.tables.table import Floats
from picosla.toolchain import modules
from picosla.toolchain.compiled import compiled_kernel
from picosla.toolchain.interpreted import Runtime
from picosla.toolchain.memory import Buffer
from picosla_fw import slots
from picosla_fw.protocol import FULL_SCALE

# A controller yields an action, and is sent its reading: a loss from 0 to 1.
Controller = Generator[int, float, None]


def engine_for(grid: Sequence[int]) -> OfflineEngine:
    return OfflineEngine(resolve(plant="adc", grid=grid, scheme="adaptive", paced=False), compiled=True)


def adaptive(engine: OfflineEngine, seed: int) -> Controller:
    engine.begin(seed)
    words = engine.arena.words
    words[slots.SOURCE] = slots.FROM_CALLER
    while True:
        words[slots.READING] = round(FULL_SCALE * (yield engine.action()))
        engine.step(1)


def tuner_for(axes: Mapping[str, Any], **options: Any) -> Any:
    """A `picosla.Tuner` whose kernel numba has compiled. It chooses the same settings, only sooner."""
    return _compiled_tuner()(axes, **options)


@functools.cache
def _compiled_tuner() -> Any:
    kernels = {modules.kernel_name("track"): compiled_kernel("track")}
    return Runtime(SimpleNamespace(Buffer=Buffer), kernels).module("picosla_fw.tuner").Tuner


class Track:
    """The scheme `track` on a table's axes. With `maximise` it is told 1 − loss, as a power meter would read."""

    def __init__(self, axes: Mapping[str, Any], **options: Any) -> None:
        self._tuner, self._maximise = tuner_for(axes, **options), options.get("maximise")
        self._places = {name: {value: at for at, value in enumerate(values)} for name, values in axes.items()}

    def probes(self) -> Controller:
        while True:
            loss = yield self._action(self._tuner.ask())
            self._tuner.tell(1 - loss if self._maximise else loss)

    def best(self) -> int:
        """With no peak to name, it is left where it is."""
        return self._action(self._tuner.best or self._tuner.ask())

    def _action(self, setting: Mapping[str, float]) -> int:
        action = 0
        for name, places in self._places.items():
            action = action * len(places) + places[setting[name]]
        return action


def drive(controller: Controller, losses: Floats, *, stay: int, noise: float, seed: int) -> NDArray[np.int64]:
    """The actions over `stay` probes of each bank. A seed gives each controller the same noise. Readings clip."""
    errors = np.random.default_rng(seed).normal(0, noise, (len(losses), stay)).tolist()
    actions = [next(controller)]
    for bank, bank_errors in zip(losses, errors, strict=True):
        for error in bank_errors:
            actions.append(controller.send(min(1.0, max(0.0, bank.item(actions[-1]) + error))))
    return np.array(actions[:-1])


def percent(shares: ArrayLike) -> str:
    """The mean, with half of its 95% interval."""
    values = 100 * np.asarray(shares, dtype=float)
    return f"{values.mean():.1f} ± {1.96 * values.std(ddof=1) / np.sqrt(values.size):.1f}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def parser(description: str | None, *, seeds: int) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--seeds", type=int, default=seeds)
    made.add_argument("--figure", type=Path, help="the PNG to draw")
    return made


@contextmanager
def panels(path: Path, rows: int, columns: int, *, height: float, **layout: Any) -> Iterator[Any]:
    with figure_style():
        figure = Figure(figsize=(7.5, height), layout="constrained")
        yield figure.subplots(rows, columns, **layout)
        figure.savefig(path, dpi=110)
