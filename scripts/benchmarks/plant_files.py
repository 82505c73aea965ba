"""The worked examples' plant files, each driving a plant that is simulated outside the emulator, on its pins.

Usage: python scripts/benchmarks/plant_files.py [JOB ...] [--seeds N] [--first-seed N]
"""

import functools
import math
import random
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np

import picosla
from picosla.board.image import find_image
from picosla.examples import antenna
from picosla.plants.kinds import write_kind
from picosla.runs.options import resolve
from picosla.runs.pin_reader import PinReader
from picosla.runs.running import run_to_log
from picosla.runs.simulation import simulated_wiring, wiring_for
from picosla.targets.chip import Chip
from picosla.targets.emulator import Emulator
from picosla.toolchain.board_files import board_files

_SHAFT = """
settle = "1ms"
[axes]
x = { stepper = { step = 2, direction = 3, backlash = 6, speed = 5000 }, range = [0, 255] }
[inputs]
dip = { pin = 26, offset = -0.1 }
"""
_TRIVIAL = """
def apply(action):
    global away
    away = action - 40
def measure():
    return away * away * 0.01
"""
_FOUR_AXES_CODE = """
def apply(a, b, c, d):
    global away
    away = (a - 600) * (a - 600) + (b - 600) * (b - 600) + (c - 600) * (c - 600) + (d - 600) * (d - 600)
def measure():
    return 1 / (100000 + away)
"""
_PINS_AND_PWM = """
reading = "reflected / forward"
valid = "forward > 0.2"
limit = "forward < 3.29"
[axes]
coil = { pins = [0, 1, 2, 3, 4, 5], range = [0, 63] }
duty = { pwm = 20, frequency = 100, range = [0, 0.9], steps = 512, max_step = 0.02, start = 0.3 }
[inputs]
forward = 26
reflected = 27
"""


class Bench:
    """An emulator that keeps its files from run to run. `apply` gets the setting that the pins show."""

    def __init__(self, board: Emulator, file: Path) -> None:
        self.board, self.file = board, file

    def run(self, apply: Callable[..., object], measure: Callable[[], dict[str, float]], **options: Any) -> picosla.Run:
        settings = resolve(plant=self.file, strobe_pin=22, **options)
        assert settings.apparatus
        reader, inputs = PinReader(settings), settings.apparatus.pin_inputs

        def move(action: int) -> None:
            apply(**settings.space.setting(action) or {})

        def respond(action: int) -> dict[int, float]:
            move(action)
            values = measure()
            return {each.pin or 0: each.volts(values[each.name]) for each in inputs}

        reader.on_turn = move
        self.board.wire(wiring_for(settings, respond, reader))
        run_to_log(settings, self.file.with_suffix(".sla"), port=self.board)
        move(reader.action(self.board))
        return picosla.load(self.file.with_suffix(".sla"))


@contextmanager
def bench(kind: str, text: str = "") -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder, closing(Emulator()) as board:
        file = write_kind(kind, Path(folder, "plant.toml"), force=False)[0]
        file.write_text(text or file.read_text("utf-8"), "utf-8")
        yield Bench(board, file)


class Transmitter:
    """It folds back above an SWR of 3, to a tenth at most. Each detector's noise is 1% of full power."""

    BANDS = {3: (7e6, 300 - 80j), 6: (14e6, 25 + 60j)}  # noqa: RUF012

    def __init__(self, seed: int, script: Callable[[int], int | None]) -> None:
        """`script` gives the band of each probe, or None for a transmitter that is off."""
        self._noise, self._script = random.Random(seed), script
        self.actions: list[int] = []
        self.swrs: list[float] = []

    def apply(self, side: int, coil: float, capacitor: float) -> None:
        coils, capacitors = np.abs(antenna.MICROHENRIES - coil), np.abs(antenna.PICOFARADS - capacitor)
        self._action = side << 14 | int(coils.argmin()) << 7 | int(capacitors.argmin())

    def measure(self) -> dict[str, float]:
        band = self._script(len(self.actions))
        share = float(_reflected(band or 3)[self._action])
        self.actions.append(self._action)
        self.swrs.append((1 + share**0.5) / max(1 - share**0.5, 1e-9))
        forward = 3 * max(0.1, min(1, 3 / self.swrs[-1])) * bool(band)
        noisy = {"forward": forward, "reflected": forward * share}
        return {name: self._noise.gauss(volts, 0.03) for name, volts in noisy.items()} | {
            "band": (band or 0) / 4,
            "button": 1,
        }

    def operations(self, first: int, end: int) -> int:
        actions = np.array([0, *self.actions])[first : end + 1]
        return int(np.bitwise_count(actions[1:] ^ actions[:-1]).sum())


@functools.cache
def _reflected(band: int) -> Any:
    hertz, load = Transmitter.BANDS[band]
    return antenna.reflected_power(load, hertz)


def tuner(seeds: range) -> None:
    matched, operations, recalls = [], [], []
    for seed in seeds:
        with bench("antenna") as rig:
            first = Transmitter(seed, lambda probe: 3 if probe < 300 else 6)
            rig.run(first.apply, first.measure, seed=seed, iterations=600)
            matched.append(first.swrs[299] < 1.5)
            operations.append(first.operations(0, 300))
            rig.board.power_cycle()
            again = Transmitter(seed, lambda probe: None if probe < 5 else 3 if probe < 25 else 6)
            rig.run(again.apply, again.measure, seed=seed, iterations=45)
            for begins, ends in ((5, 300), (25, 600)):
                if first.swrs[ends - 1] < 1.5:
                    recalls.append(1 + next((at for at in range(20) if again.swrs[begins + at] < 1.5), 20))
    print(f"tuner: matched after 300 probes in {sum(matched)} of {len(matched)} runs")
    print(f"  relay operations of a first match: median {np.median(operations):.0f}, mean {np.mean(operations):.0f}")
    print(f"  a remembered band, after a power cut: matched at probe {max(recalls)} at the latest, in {len(recalls)}")


def quiet_hours(seeds: range) -> None:
    """An hour matched and an hour off, at ten probes a second."""
    with bench("antenna") as rig:
        hour = 36_000
        plant = Transmitter(seeds[0], lambda probe: 3 if probe < 300 + hour else None)
        rig.run(plant.apply, plant.measure, seed=seeds[0], iterations=300 + 2 * hour, rate=10)
    on, off = plant.operations(300, 300 + hour), plant.operations(300 + hour, 300 + 2 * hour)
    print(f"quiet hours, of {hour:,} probes each: {on} relay operations while matched, {off} with the transmitter off")


class Battery:
    """A 100 W panel and a boost converter. The light wanders, and the battery's resting voltage creeps up."""

    LIMIT, OHMS, PROBES = 28.8, 0.3, 4000

    def __init__(self, seed: int) -> None:
        self._noise = random.Random(seed)
        self._phase = self._noise.uniform(0, math.tau)
        self.duties: list[float] = []
        self.volts: list[float] = []
        self.got = self.allowed = 0.0

    def apply(self, duty: float) -> None:
        self._duty = duty

    def measure(self) -> dict[str, float]:
        progress = len(self.duties) / self.PROBES
        resting, light = 27.9 + 0.4 * progress, 0.75 + 0.25 * math.sin(self._phase + 2 * math.tau * progress)
        duties, low, high = np.append(np.linspace(0.2, 0.45, 251), self._duty), np.zeros(252), np.full(252, 6.0)
        for _ in range(16):
            amps = (low + high) / 2
            volts = resting + self.OHMS * amps
            rises = 6 * (light - np.exp((volts * (1 - duties) - 22) / 1.3)) * (1 - duties) > amps
            low, high = np.where(rises, amps, low), np.where(rises, high, amps)
        self.duties.append(self._duty)
        self.volts.append(volts[-1])
        self.got += volts[-1] * amps[-1]
        self.allowed += min((volts * amps).max(), self.LIMIT * (self.LIMIT - resting) / self.OHMS)
        return {"volts": self._noise.gauss(volts[-1], 0.003), "amps": self._noise.gauss(amps[-1], 0.005)}


def charger(seeds: range) -> None:
    plants = [Battery(seed) for seed in seeds]
    for seed, plant in zip(seeds, plants, strict=True):
        with bench("solar") as rig:
            rig.run(plant.apply, plant.measure, seed=seed, iterations=Battery.PROBES)
    broken = np.array([plant.volts for plant in plants]) > Battery.LIMIT
    shares = [plant.got / plant.allowed for plant in plants]
    print(f"charger: longest step {max(np.abs(np.diff(plant.duties)).max() for plant in plants):.4f}, of 0.02 allowed")
    print(
        f"  limit broken on {broken.mean():.3%} of probes, {(broken[:, 1:] & broken[:, :-1]).sum()} times twice running"
    )
    print(f"  energy: {np.mean(shares):.1%} of what the limit allows, and {min(shares):.1%} in the worst run")


class Screws:
    """Each has six steps of slack, which starts on either side."""

    def __init__(self, seed: int) -> None:
        self.noise, self.at = random.Random(seed), dict[str, float]()

    def apply(self, **motors: float) -> None:
        for name, steps in motors.items():
            self.at[name] = min(max(self.at.get(name, steps + self.noise.uniform(-3, 3)), steps - 3), steps + 3)


class Mirrors(Screws):
    """An oblique peak, from first light of 2% to 10%."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        chance = np.random.default_rng(seed)
        self._mixing = np.kron(np.eye(2), np.ones((2, 2)))
        self._mixing[[1, 3], [1, 3]] = chance.uniform(0.55, 0.8, 2)
        self._mixing *= chance.uniform(0.7, 1.4, 4) / 60
        away = chance.normal(size=4)
        self._peak = np.linalg.solve(self._mixing, away * np.sqrt(-np.log(chance.uniform(0.02, 0.1)) / (away @ away)))

    def coupling(self) -> float:
        miss = self._mixing @ (list(self.at.values()) - self._peak)
        return float(np.exp(-miss @ miss))

    def measure(self) -> dict[str, float]:
        return {"light": 3 * self.noise.gauss(self.coupling(), 0.005)}


def aligner(seeds: range) -> None:
    ends, kept = [], []
    for seed in seeds:
        with bench("fibre") as rig:
            plant = Mirrors(seed)
            run = rig.run(plant.apply, plant.measure, seed=seed, iterations=600)
            ends.append(plant.coupling())
            kept.append(np.average(run.inputs["light"][301:] / 3, weights=np.diff(run.times[300:])))
    print(f"aligner: after 600 probes, a median of {np.median(ends):.3f} of the peak and {min(ends):.3f} at worst")
    print(f"  over the time of the last 300 probes: a mean of {np.mean(kept):.3f}, and {min(kept):.3f} at worst")


class Shaft(Screws):
    """A dip at 171 that is 4 steps wide at half its depth."""

    def measure(self) -> dict[str, float]:
        away = ((self.at["x"] - 171) / 4) ** 2
        return {"dip": self.noise.gauss(away / (1 + away), 0.01)}


def shaft(seeds: range) -> None:
    ends = []
    for seed in seeds:
        with bench("fibre", _SHAFT) as rig:
            plant = Shaft(seed)
            rig.run(plant.apply, plant.measure, seed=seed, iterations=600)
            ends.append(plant.at["x"])
    print(f"shaft: ends on its dip in {ends.count(171)} of {len(ends)} runs")


def rates(_seeds: range) -> None:
    """On the emulated chip, in its own time."""
    chip = Chip(find_image(None), board_files())
    four_axes: Any = {"axes": dict.fromkeys("abcd", range(1000)), "maximise": True, "scheme": "track"}
    with tempfile.TemporaryDirectory() as folder:
        for name, text, options in (
            ("trivial.py", _TRIVIAL, {"actions": 64, "rate": 2000, "iterations": 2000}),
            ("four_axes.py", _FOUR_AXES_CODE, four_axes | {"rate": 1000, "iterations": 1200}),
            ("pins.toml", _PINS_AND_PWM, {"simulate": True, "rate": 1000, "iterations": 1500}),
        ):
            Path(folder, name).write_text(text, "utf-8")
            settings = resolve(plant=Path(folder, name), seed=1, **options)
            if wiring := simulated_wiring(settings):
                chip.wire(wiring)
            summary = run_to_log(settings, Path(folder, "run.sla"), port=chip)
            print(
                f"{name}, {settings.scheme}, {summary['iterations']:,} iterations at {settings.rate_hz:g} Hz: "
                f"{summary['missed_ticks']} missed, {summary['late_ticks']} late, {summary['lost_records']} lost",
                flush=True,
            )


JOBS = {job.__name__: job for job in (tuner, quiet_hours, charger, aligner, shaft, rates)}


@click.command(help=__doc__)
@click.argument("jobs", nargs=-1, type=click.Choice(list(JOBS)))
@click.option("--seeds", default=20)
@click.option("--first-seed", default=0)
def main(jobs: list[str], seeds: int, first_seed: int) -> None:
    for job in jobs or JOBS:
        JOBS[job](range(first_seed, first_seed + seeds))


if __name__ == "__main__":
    main()
