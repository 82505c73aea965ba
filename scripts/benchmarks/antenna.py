"""Tuning an L-network in 300 probes, across .s1p sweeps: `track` beside a coarse-then-fine climb."""

import itertools
from collections.abc import Generator
from pathlib import Path

import numpy as np
from closed_loop import Controller, Track, drive, panels, parser, percent, row
from numpy.typing import NDArray

from picosla.examples import antenna
from picosla.plots.style import BLUE, GREY, VERMILION
from picosla.tables.table import Floats

PROBES = 300
FREQUENCIES = 50  # of each file
MATCHED = 0.01  # an SWR of 1.22, at which both methods stop
NOISES = (0.002, 0.01, 0.05)
CLIMBS = tuple(itertools.product((4, 6, 8), (1, 2, 4)))  # coarse points on an axis, and readings of a fine point
MOVES = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))
Setting = tuple[int, int, int]


class Climb:
    """Scan both sides coarsely, then climb with halving steps from the best points in turn. Stop when matched."""

    def __init__(self, points: int, repeats: int) -> None:
        self._repeats = repeats
        # Spaced by ratio, since the higher bands need only the smallest parts.
        self._codes = [round(code) - 2 for code in np.geomspace(3, 112, points).tolist()]
        self._coarse: dict[Setting, float] = {}
        self._readings: dict[Setting, float] = {}

    def best(self) -> int:
        return self._action(min(self._readings, key=self._readings.__getitem__))

    def probes(self) -> Controller:
        for side, (turn, coil) in itertools.product((0, 1), enumerate(self._codes)):
            for capacitor in self._codes[:: -1 if turn % 2 else 1]:
                self._coarse[side, coil, capacitor] = yield self._action((side, coil, capacitor))
        for start in sorted(self._coarse, key=self._coarse.__getitem__):
            yield from self._read(start)
            yield from self._climb(start)
            if min(self._readings.values()) < MATCHED:
                break
        best = self.best()
        while True:
            yield best

    def _climb(self, here: Setting) -> Controller:
        steps = [max(1, code // 3) for code in here[1:]]
        while True:
            for up, across in MOVES:
                there = (here[0], here[1] + up * steps[0], here[2] + across * steps[1])
                if 0 <= min(there) <= max(there) < 128 and (yield from self._read(there)) < self._readings[here]:
                    here = there
                    break
            else:
                if steps == [1, 1]:
                    return
                steps = [max(1, step // 2) for step in steps]

    def _read(self, setting: Setting) -> Generator[int, float, float]:
        if setting not in self._readings:
            total = 0.0
            for _ in range(self._repeats):
                total += yield self._action(setting)
            self._readings[setting] = total / self._repeats
        return self._readings[setting]

    @staticmethod
    def _action(setting: Setting) -> int:
        return setting[0] << 14 | setting[1] << 7 | setting[2]


def track(seed: int) -> Track:
    axes = {"side": [0, 1], "coil": antenna.MICROHENRIES.tolist(), "capacitor": antenna.PICOFARADS.tolist()}
    scales = {"coil": "log", "capacitor": "log"}
    return Track(axes, scales=scales, relays=list(axes), good_enough=MATCHED, seed=seed)


def score(good: NDArray[np.bool_], actions: NDArray[np.int64], best: int) -> tuple[int, bool, int]:
    """The probes until the first good setting, whether one is named at the end, and the relay operations."""
    latched = np.concatenate([[0], actions, [best]])
    return (
        int(np.append(good[actions], True).argmax()),
        bool(good[best]),
        int(np.bitwise_count(latched[1:] ^ latched[:-1]).sum()),
    )


def compare(plants: list[Floats], noise: float, seeds: int) -> dict[str, Floats]:
    """Scores by plant and seed. The climb has the tuning that did best, the earliest of any tie."""
    scores = np.zeros((1 + len(CLIMBS), len(plants), seeds, 3))
    for index, plant in enumerate(plants):
        good = antenna.swr(plant) < antenna.GOOD_SWR
        for turn in range(seeds):
            seed = index * seeds + turn
            methods: list[Track | Climb] = [track(seed), *itertools.starmap(Climb, CLIMBS)]
            for place, method in enumerate(methods):
                actions = drive(method.probes(), plant[None], stay=PROBES, noise=noise, seed=seed)
                scores[place, index, turn] = score(good, actions, method.best())
    best = int(scores[1:, ..., 1].mean(axis=(1, 2)).argmax())
    points, repeats = CLIMBS[best]
    return {"track": scores[0], f"climb from 2×{points}×{points}, averaging {repeats}": scores[1 + best]}


def draw(path: Path, plants: list[Floats], megahertz: list[float], scores: dict[str, Floats]) -> None:
    shown = int(np.abs(np.array(megahertz) - 7.1).argmin())
    side = int(plants[shown].argmin()) >> 14
    actions = drive(track(0).probes(), plants[shown][None], stay=PROBES, noise=NOISES[1], seed=0)
    sides, coils, capacitors = np.unravel_index(actions, antenna.GRID)
    with panels(path, 1, 2, height=3.1) as (surface, bands):
        reflected = 100 * plants[shown].reshape(antenna.GRID)[side]
        shading = surface.contourf(reflected, [0, 4, 10, 25, 50, 75, 90, 100], cmap="Blues_r")
        surface.plot(capacitors[sides == side], coils[sides == side], ".", color=VERMILION, markersize=3)
        surface.set(title=f"Probes of track: {megahertz[shown]:.1f} MHz, side {side}", xlabel="C code")
        surface.set_ylabel("L code")
        surface.figure.colorbar(shading, label="reflected power, %")
        edges = np.linspace(min(megahertz), max(megahertz), 9)
        for colour, (name, each) in zip((VERMILION, BLUE), scores.items(), strict=True):
            matched = np.histogram(megahertz, edges, weights=each[..., 1].mean(axis=1))[0]
            shares = 100 * matched / np.histogram(megahertz, edges)[0]
            bands.plot((edges[1:] + edges[:-1]) / 2, shares, "o-", color=colour, markersize=3, label=name)
        bands.set(title="Ends under SWR 1.5, % of runs", xlabel="MHz", ylim=(0, 104))
        bands.grid(axis="y", color=GREY, alpha=0.2)
        bands.legend(loc="lower left")


def main() -> None:
    options = parser(__doc__, seeds=4)
    options.add_argument("sweeps", type=Path, nargs="+")
    arguments = options.parse_args()
    plants, megahertz, counts = [], [], []
    for sweep in map(antenna.read_s1p, arguments.sweeps):
        for hertz in np.linspace(sweep.frequencies[0], sweep.frequencies[-1], FREQUENCIES).tolist():
            plant = antenna.reflected_power(sweep.impedance(hertz), hertz)
            counts.append(np.sum(antenna.swr(plant) < antenna.GOOD_SWR))
            if counts[-1]:
                plants.append(plant)
                megahertz.append(hertz / 1e6)
    spread = np.percentile(counts, [0, 10, 50, 90, 100]).round()
    print(f"{len(plants)} of {len(counts)} can be matched. Good settings (least, 10%, median, 90%, most): {spread}")
    row("Noise", "Method", "Probes to the first", "Ends on one, %", "Relay operations")
    results = {noise: compare(plants, noise, arguments.seeds) for noise in NOISES}
    for noise, scores in results.items():
        for name, each in scores.items():
            probed, named, operations = each.mean(axis=1).T
            row(f"{noise:.1%}", name, f"{probed.mean():.0f}", percent(named), f"{operations.mean():.0f}")
    if arguments.figure:
        draw(arguments.figure, plants, megahertz, results[NOISES[1]])


if __name__ == "__main__":
    main()
