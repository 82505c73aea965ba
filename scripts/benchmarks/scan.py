"""A table read with noise: `adaptive` beside scanning every setting and keeping the best mean."""

import numpy as np
from closed_loop import adaptive, drive, engine_for, panels, parser, percent, row

from picosla.tables import Table, load_table
from picosla.tables.table import Floats

NOISE = 0.05
LAPS = (0.5, 1, 2, 4, 8, 16)  # probes for each setting


def trial(table: Table, probes: int, seed: int) -> Floats:
    """For each method, whether it names a best setting, and the mean penalty while it looks."""
    losses = table.penalties[0]
    engine = engine_for(table.grid or [table.actions])
    ours = drive(adaptive(engine, seed), losses[None], stay=probes, noise=NOISE, seed=seed)
    # In a random order, so that part of a lap favours no region.
    scanned = np.resize(np.random.default_rng([seed, 1]).permutation(table.actions), probes)
    readings = (losses[scanned] + np.random.default_rng(seed).normal(0, NOISE, probes)).clip(0, 1)
    seen, places, counts = np.unique(scanned, return_inverse=True, return_counts=True)
    named = [engine.best(), seen[(np.bincount(places, readings) / counts).argmin()]]
    return np.array([*(losses[named] == losses.min()), losses[ours].mean(), losses[scanned].mean()])


def main() -> None:
    options = parser(__doc__, seeds=200)
    options.add_argument("table", nargs="?", default="neville")
    arguments = options.parse_args()
    table = load_table(arguments.table)
    budgets = [round(laps * table.actions) for laps in LAPS]
    results = np.array([[trial(table, probes, seed) for seed in range(arguments.seeds)] for probes in budgets])
    row("Probes", "adaptive names the best, %", "The scan does, %", "adaptive's mean penalty", "The scan's")
    for probes, result in zip(budgets, results, strict=True):
        row(f"{probes:,}", *map(percent, result.T[:2]), *(f"{mean:.2f}" for mean in result.mean(axis=0)[2:]))
    if arguments.figure:
        means = results.mean(axis=1)
        with panels(arguments.figure, 1, 2, height=2.6) as (found, cost):
            found.plot(list(map(str, budgets)), 100 * means[:, :2], "o-", markersize=3, label=["adaptive", "full scan"])
            found.set(title="Names the best setting, % of runs", xlabel="probes", ylim=(0, 104))
            found.legend(loc="lower right")
            cost.plot(list(map(str, budgets)), means[:, 2:], "o-", markersize=3)
            cost.set(title="Mean penalty while looking", xlabel="probes", ylim=(0, None))


if __name__ == "__main__":
    main()
