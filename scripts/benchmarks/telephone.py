"""Calls lost by an exchange: the schemes, through the emulator's pins, beside fixed and sticky routing."""

import contextlib
import itertools
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from closed_loop import Controller, panels, parser, percent, row

import picosla
from picosla.examples.telephone import CALLS_IN_EACH, DAY, Conditions, Exchange, erlang_b
from picosla.tables.table import Floats
from picosla.targets.emulator import Emulator

CALLS = len(DAY) * CALLS_IN_EACH
ROUTES = len(DAY[0].circuits)
WINDOW = 250


def best_split(conditions: Conditions) -> Floats:
    """The shares, in fortieths, that lose the fewest of the exchange's calls by Erlang B."""

    def lost(split: tuple[int, ...]) -> float:
        groups = zip(split, conditions.circuits, conditions.background, strict=True)
        return sum(part * erlang_b(size, other + conditions.traffic * part / 40) for part, size, other in groups)

    return (
        np.array(min((each for each in itertools.product(range(41), repeat=ROUTES) if sum(each) == 40), key=lost)) / 40
    )


def fixed(shares: Floats) -> Controller:
    """Deal the calls out in turn, which loses fewer than drawing lots."""
    owed = np.zeros(ROUTES)
    while True:
        owed += shares
        route = int(owed.argmax())
        owed[route] -= 1
        yield route


def sticky(seed: int) -> Controller:
    """Keep a route until it blocks, then draw another: the rule of dynamic alternative routing."""
    chance, route = random.Random(f"sticky {seed}"), 0
    while True:
        if (yield route):
            route = (route + chance.randrange(1, ROUTES)) % ROUTES


def routed(controller: Controller, seed: int) -> Floats:
    exchange, route, blocked = Exchange(seed=seed), next(controller), np.zeros(CALLS)
    for call in range(CALLS):
        blocked[call] = exchange.is_blocked(route)
        route = controller.send(blocked[call])
    return blocked


def learned(scheme: str, seed: int, **options: Any) -> Floats:
    with contextlib.closing(Emulator(Exchange(seed=seed).wiring())) as port:
        options |= {"plant": "gpio", "actions": ROUTES, "rate": 1000, "iterations": CALLS}
        run = picosla.run(port=port, scheme=scheme, seed=seed, **options)
    return run.penalties.astype(float)


def draw(path: Path, results: dict[str, Floats]) -> None:
    with panels(path, 1, 1, height=3) as panel:
        for name, blocked in results.items():
            curve = 100 * blocked.mean(axis=0).reshape(-1, WINDOW).mean(axis=1)
            panel.plot(np.arange(WINDOW / 2, CALLS, WINDOW), curve, "-" if name.islower() else "--", label=name)
        for index, conditions in enumerate(DAY):
            panel.axvspan(index * CALLS_IN_EACH, (index + 1) * CALLS_IN_EACH, color="k", alpha=index % 2 / 20, lw=0)
            panel.text((index + 0.5) / len(DAY), 1.02, conditions.name, ha="center", transform=panel.transAxes)
        panel.set(xlabel="call", ylabel="calls lost, %", xlim=(0, CALLS), ylim=(0, None))
        panel.legend(loc="upper left")


def main() -> None:
    arguments = parser(__doc__, seeds=20).parse_args()
    shares = best_split(DAY[0])
    methods: dict[str, Callable[[int], Floats]] = {
        "Fixed shares": lambda seed: routed(fixed(shares), seed),
        "Sticky random": lambda seed: routed(sticky(seed), seed),
        "lrp --alpha 0.9 --beta 0.9": partial(learned, "lrp", alpha=0.9, beta=0.9),
        "adaptive": partial(learned, "adaptive"),
        "lri --alpha 0.9": partial(learned, "lri", alpha=0.9),
        "lrp": partial(learned, "lrp"),
        "lri": partial(learned, "lri"),
    }
    print(f"Fixed shares: {shares}")
    row("Method", *(conditions.name for conditions in DAY), "all")
    results = {}
    for name, method in methods.items():
        results[name] = np.array([method(seed) for seed in range(arguments.seeds)])
        lost = results[name].reshape(arguments.seeds, len(DAY), -1).mean(axis=2)
        row(name, *map(percent, lost.T), percent(lost.mean(axis=1)))
    if arguments.figure:
        draw(arguments.figure, dict(list(results.items())[:5]))


if __name__ == "__main__":
    main()
