"""Energy harvested under moving shade: `track` beside perturb-and-observe, alone and with a periodic sweep."""

import itertools
from pathlib import Path

import numpy as np
from closed_loop import Controller, Track, drive, panels, parser, percent, row

from picosla.examples import solar
from picosla.plots.style import VERMILION
from picosla.tables.table import Floats

ACTIONS = len(solar.DUTY_CYCLES)
USUAL_PEAK = 36  # about 0.8 of the open-circuit voltage, where trackers start
SWEPT = range(16, 112)  # no peak lies near either end
STEPS, PERIODS, STRIDES = (1, 2), (50, 100, 300, 1000, 3000), (4, 8, 12, 16)
CASES = ((20, 0.005), (100, 0.005), (20, 0.03), (100, 0.03))  # probes in a bank, and noise
Tuning = tuple[int, int, int]


def perturb_and_observe(step: int, period: int = 0, stride: int = 1) -> Controller:
    """Keep going while the power rises. Every `period` probes, sweep and go on from the best."""
    action = USUAL_PEAK
    while True:
        if period:
            readings = {}
            for probe in (*SWEPT[::stride], action):
                readings[probe] = yield probe
            action = min(readings, key=readings.__getitem__)
        last = 1.0
        for _ in range(period) if period else itertools.count():
            reading = yield action
            if reading > last or action + step not in SWEPT:
                step = -step
            action, last = action + step, reading


def track(seed: int) -> Controller:
    return Track({"duty": solar.DUTY_CYCLES.tolist()}, maximise=True, seed=seed).probes()


def harvest(controller: Controller, losses: Floats, stay: int, noise: float, seed: int) -> float:
    """As a share of what the best duty cycle of each moment gives."""
    actions = drive(controller, losses, stay=stay, noise=noise, seed=seed).reshape(-1, stay)
    return float((1 - np.take_along_axis(losses, actions, axis=1)).mean() / (1 - losses.min(axis=1)).mean())


def compare(scenes: list[Floats], stay: int, noise: float) -> Tuning:
    """Print a row, in which each rival has its best tuning in hindsight. Returns the sweep's."""
    ours = np.array([harvest(track(seed), each, stay, noise, seed) for seed, each in enumerate(scenes)])
    cells = []
    for tunings in (itertools.product((*STEPS, 4, 8), [0], [1]), itertools.product(STEPS, PERIODS, STRIDES)):
        shares = {
            tuning: [harvest(perturb_and_observe(*tuning), each, stay, noise, seed) for seed, each in enumerate(scenes)]
            for tuning in tunings
        }
        best = max(shares, key=lambda tuning: sum(shares[tuning]))
        cells.append(percent(shares[best]))
    row(f"{stay * solar.MOMENTS:,}", f"{noise:.1%}", percent(ours), *cells, best, percent(ours - shares[best]))
    return best


def draw(path: Path, losses: Floats, tuning: Tuning) -> None:
    stay, noise = CASES[0]
    controllers = {
        "track": track(0),
        "P&O": perturb_and_observe(tuning[0]),
        "P&O with a sweep": perturb_and_observe(*tuning),
    }
    with panels(path, 1, 3, height=2.9, sharey=True) as axes:
        for panel, (name, controller) in zip(axes, controllers.items(), strict=True):
            actions = drive(controller, losses, stay=stay, noise=noise, seed=0)
            levels = np.linspace(0, np.ceil(10 * (1 - losses.min())) * 10, 11)
            shading = panel.contourf(
                (np.arange(len(losses)) + 0.5) * stay, solar.DUTY_CYCLES, 100 * (1 - losses.T), levels, cmap="Blues"
            )
            panel.plot(solar.DUTY_CYCLES[actions], ".", color=VERMILION, markersize=2, markeredgewidth=0)
            panel.set(title=name, xlabel="probe")
        axes[0].set_ylabel("duty cycle")
        axes[0].figure.colorbar(shading, label="power, % of unshaded")


def main() -> None:
    arguments = parser(__doc__, seeds=20).parse_args()
    scenes = [solar.surface(seed=seed).table.penalties for seed in range(arguments.seeds)]
    row("Probes", "Noise", "track", "P&O", "With a sweep", "Its step, period, stride", "track less sweep")
    tunings = [compare(scenes, stay, noise) for stay, noise in CASES]
    if arguments.figure:
        draw(arguments.figure, scenes[0], tunings[0])


if __name__ == "__main__":
    main()
