"""A table read with noise: `track` and `adaptive` beside scanning every setting and keeping the best mean."""

import numpy as np
from closed_loop import Track, adaptive, drive, engine_for, panels, parser, percent, row

from picosla.runs.space import Space
from picosla.tables import Table, load_table
from picosla.tables.table import Floats

METHODS = ["track", "adaptive", "full scan"]
NOISE = 0.05
LAPS = (0.5, 1, 2, 4, 8, 16)  # probes for each setting


def trial(table: Table, probes: int, seed: int) -> Floats:
    """For each method, whether it names a best setting, and the mean penalty while it looks."""
    losses = table.penalties[0]
    engine = engine_for(table.grid or [table.actions])
    track = Track({axis.name: list(axis.values) for axis in Space.of_table(table).axes}, seed=seed)
    ours = [
        drive(each, losses[None], stay=probes, noise=NOISE, seed=seed)
        for each in (track.probes(), adaptive(engine, seed))
    ]
    # In a random order, so that part of a lap favours no region.
    scanned = np.resize(np.random.default_rng([seed, 1]).permutation(table.actions), probes)
    readings = (losses[scanned] + np.random.default_rng(seed).normal(0, NOISE, probes)).clip(0, 1)
    seen, places, counts = np.unique(scanned, return_inverse=True, return_counts=True)
    named = [track.best(), engine.best(), seen[(np.bincount(places, readings) / counts).argmin()]]
    return np.array([*(losses[named] == losses.min()), *(losses[actions].mean() for actions in (*ours, scanned))])


def main() -> None:
    options = parser(__doc__, seeds=200)
    options.add_argument("table", nargs="?", default="neville")
    arguments = options.parse_args()
    table = load_table(arguments.table)
    budgets = [round(laps * table.actions) for laps in LAPS]
    results = np.array([[trial(table, probes, seed) for seed in range(arguments.seeds)] for probes in budgets])
    row("Probes", *(f"{name} names the best, %" for name in METHODS), *(f"{name}: mean penalty" for name in METHODS))
    for probes, result in zip(budgets, results, strict=True):
        row(f"{probes:,}", *map(percent, result.T[:3]), *(f"{mean:.2f}" for mean in result.mean(axis=0)[3:]))
    if arguments.figure:
        means = results.mean(axis=1)
        with panels(arguments.figure, 1, 2, height=2.6) as (found, cost):
            found.plot(list(map(str, budgets)), 100 * means[:, :3], "o-", markersize=3, label=METHODS)
            found.set(title="Names the best setting, % of runs", xlabel="probes", ylim=(0, 104))
            found.legend(loc="lower right")
            cost.plot(list(map(str, budgets)), means[:, 3:], "o-", markersize=3)
            cost.set(title="Mean penalty while looking", xlabel="probes", ylim=(0, None))


if __name__ == "__main__":
    main()
