"""A solar charger left alone on the emulator for a week, with nights, sensor errors and power cuts.

It reports how well the charger tracks each morning, and looks for every error and cut in the board's history.
"""

import argparse
import math
import random
import sys
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

import picosla
from picosla.runs.options import resolve
from picosla.runs.standalone import autostart_files
from picosla.targets.emulator import Emulator

DAY_S = 86_400
MONDAY = 1_780_272_000  # midnight, in Unix time
DUTIES = np.arange(128) / 128
FULL_WATTS, NOISE_WATTS = 250.0, 0.5
SUNRISE, SUNSET, MORNING = 6 / 24, 18 / 24, (7 / 24, 10 / 24)  # as shares of a day
PLANT = "import sys\nworld = sys.modules['solar_world']\napply, measure = world.apply, world.measure\n"


class World:
    """A shaded panel with two peaks, whose heights change from day to day, and a sensor that sometimes fails."""

    def __init__(self, board: Emulator, days: int, day_s: int, errors: int, chance: random.Random) -> None:
        self._board, self._day_s, self._chance = board, day_s, chance
        self._shades = [
            (chance.uniform(0.2, 0.35), chance.uniform(0.55, 0.75), chance.uniform(0.5, 1.5)) for _ in range(days + 1)
        ]
        # Most errors spoil one reading. One in four is a sensor that is gone for up to an hour.
        self._errors = sorted(
            (chance.uniform(0, days * day_s), chance.uniform(60, day_s / 24) * (number % 4 == 0), number)
            for number in range(errors)
        )
        self.raised: set[str] = set()
        self.shares: list[list[float]] = [[] for _ in range(days + 1)]  # of the best power, each morning
        self._duty = 0.0

    def apply(self, duty: float) -> None:
        self._duty = duty

    def measure(self) -> dict[str, float]:
        now = self._board.now()
        if self._errors and now >= self._errors[0][0]:
            began, seconds, number = self._errors[0]
            if now >= began + seconds:
                del self._errors[0]
            self.raised.add(text := f"no answer <{number}>")
            raise OSError(text)
        day, phase = divmod(now / self._day_s, 1)
        sun = max(0.0, math.sin(math.pi * (phase - SUNRISE) / (SUNSET - SUNRISE))) * (SUNRISE < phase < SUNSET)
        low, high, height = self._shades[int(day)]
        drift = 0.1 * (phase - 0.5)
        curve = np.exp(-(((DUTIES - low - drift) / 0.1) ** 2)) + height * np.exp(
            -(((DUTIES - high - drift) / 0.08) ** 2)
        )
        share = float(curve[round(self._duty * len(DUTIES))] / curve.max())
        if MORNING[0] <= phase < MORNING[1]:
            self.shares[int(day)].append(share)
        watts = FULL_WATTS * sun * share + self._chance.gauss(0, NOISE_WATTS)
        return {"reading": watts, "battery": 12.2 + watts / 200}


@dataclass
class Outcome:
    mornings: list[float]  # the mean share of the best power, over the probes of each morning
    probes: list[int]
    raised: set[str]
    history: picosla.History
    files: dict[str, int]

    def unrecorded(self) -> set[str]:
        details = {row.detail for row in self.history.events if row.event in ("retry", "fault")}
        return {text for text in self.raised if not any(text in detail for detail in details)}


def simulate(days: int, cuts: int, errors: int, *, seed: int, day_s: int = DAY_S, period_s: float = 5) -> Outcome:
    chance = random.Random(seed)
    with closing(Emulator()) as board, tempfile.TemporaryDirectory() as folder:
        world = World(board, days, day_s, errors, chance)
        (plant := Path(folder, "charger.py")).write_text(PLANT)
        axes = {"duty": DUTIES.tolist()}
        settings = resolve(
            plant=plant,
            axes=axes,
            maximise=True,
            rate=1 / period_s,
            settle="20ms",
            iterations=0,
            save_every="10min",
            seed=seed,
        )
        sys.modules["solar_world"] = world  # type: ignore[assignment]
        for path, content in autostart_files(settings).items():
            (board.files / path).parent.mkdir(exist_ok=True)
            (board.files / path).write_bytes(content)
        with mock.patch("time.time", lambda: MONDAY + board.now()):
            board.power_cycle()
            board.stall(1)
            picosla.doctor(board)  # as any host would, this tells the board the time
            for moment in sorted(chance.uniform(0, days * day_s) for _ in range(cuts)):
                board.stall(max(0.1, moment - board.now()))
                board.power_cycle(chance.uniform(0, day_s / 144))
            board.stall(max(1, days * day_s - board.now()))
            history = picosla.history(board)
        files = {path.name: path.stat().st_size for path in board.files.glob("picosla/history/*")}
    mornings = world.shares[:days]
    means = [float(np.mean(shares or 0)) for shares in mornings]
    return Outcome(means, [len(shares) for shares in mornings], world.raised, history, files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--cuts", type=int, default=100)
    parser.add_argument("--errors", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--csv", type=Path)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    outcome = simulate(options.days, options.cuts, options.errors, seed=options.seed)
    outcome.history.write(options.csv, options.plot, force=True)
    resets = Counter(row.detail for row in outcome.history.events if row.event == "reset")
    print(outcome.history, end="\n\n")
    print("Share of the best power, 7 to 10 each morning:", *(f"{share:.1%}" for share in outcome.mornings))
    print("Probes in those hours:", *outcome.probes)
    print(f"Sensor errors in the history: {len(outcome.raised - outcome.unrecorded())} of {len(outcome.raised)}")
    print(f"Power cuts in the history: {resets['power'] - 1} of {options.cuts}")
    print(f"Flash: {sum(outcome.files.values()):,} bytes in {len(outcome.files)} files")


if __name__ == "__main__":
    main()
