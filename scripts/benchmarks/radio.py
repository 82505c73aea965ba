"""Packets lost on every link of a .k7 trace: `adaptive` beside blind hopping and the best channel in hindsight."""

from pathlib import Path

import numpy as np
from closed_loop import panels, parser, percent, row

import picosla
from picosla.plots.style import BLUE, GREY, VERMILION
from picosla.sweeps.results import SweepResult
from picosla.tables import Table
from picosla.tables.k7 import Trace, read_k7
from picosla.tables.table import Floats

BANKS = 24
STAYS = (12, 120, 1200)  # packets in a bank


def replay(table: Table, stay: int, seeds: int) -> SweepResult:
    return picosla.sweep(table, iterations=BANKS * stay, switch_every=stay, runs=seeds, keep_actions=seeds == 1)[0]


def draw(path: Path, trace: Trace, table: Table, hopping: Floats, ours: Floats) -> None:
    hours = (trace.end - trace.start) / 3600
    actions = np.ravel(np.asarray(replay(table, STAYS[1], 1).actions))
    with panels(path, 1, 2, height=3, width_ratios=(1.6, 1)) as (link, links):
        extent = (0, hours, -0.5, table.actions - 0.5)
        image = link.imshow(100 * table.penalties.T, "Blues", origin="lower", aspect="auto", extent=extent, vmin=0)
        link.plot(np.linspace(0, hours, actions.size), actions, ".", color=VERMILION, markersize=3, markeredgewidth=0)
        link.set_yticks(range(0, table.actions, 3), trace.channels[::3])
        link.set(title=f"Channels chosen: {table.name}", xlabel="hours", ylabel="channel")
        link.figure.colorbar(image, label="lost, %")
        links.plot([0, 100], [0, 100], color=GREY, linewidth=0.6)
        links.plot(100 * hopping, 100 * ours, ".", color=BLUE, markersize=3)
        links.set(title="Every link", xlabel="lost by blind hopping, %", ylabel="lost by adaptive, %")


def main() -> None:
    options = parser(__doc__, seeds=10)
    options.add_argument("trace", type=Path)
    arguments = options.parse_args()
    trace = read_k7(arguments.trace)
    tables = [trace.table(*link, banks=BANKS) for link in trace.links]
    losses = np.array([table.prom / 255 for table in tables])
    hopping = losses.mean(axis=(1, 2))
    usable = hopping < 0.5
    row(
        "Method", f"All {len(tables)} links", f"The {usable.sum()} where hopping loses under half", "Worse than hopping"
    )

    def report(name: str, lost: Floats) -> None:
        row(name, percent(lost), percent(lost[usable]), np.sum(lost > hopping + 0.001))

    report("Blind hopping", hopping)
    ours = {}
    for stay in STAYS:
        ours[stay] = np.array([replay(table, stay, arguments.seeds).mean_penalties.mean() for table in tables])
        report(f"adaptive, {BANKS * stay:,} packets", ours[stay])
    report("Best fixed channel, in hindsight", losses.mean(axis=1).min(axis=1))
    report("Best channel of each slice, in hindsight", losses.min(axis=2).mean(axis=1))
    if arguments.figure:
        draw(arguments.figure, trace, tables[np.abs(hopping - 0.7).argmin()], hopping, ours[STAYS[1]])


if __name__ == "__main__":
    main()
