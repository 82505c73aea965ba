"""The exchange against Erlang B, and the schemes on its pins."""

import contextlib
import random
from pathlib import Path

import numpy as np
import pytest

import picosla
from picosla.examples.telephone import Conditions, Exchange, erlang_b
from picosla.targets.emulator import Emulator


@pytest.mark.parametrize(("circuits", "traffic", "blocking"), [(1, 1, 0.5), (2, 2, 0.4), (10, 4.461, 0.01), (0, 3, 1)])
def test_erlang_b_gives_the_tabled_values(circuits, traffic, blocking):
    assert erlang_b(circuits, traffic) == pytest.approx(blocking, rel=0.001)


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_blocking_follows_the_load_that_the_routing_makes(share):
    exchange, chance = Exchange([Conditions("", 10, (6, 5), (2, 0))], seed=1), random.Random(2)
    routes = np.array([int(chance.random() > share) for _ in range(40_000)])
    blocked = np.array([exchange.is_blocked(route) for route in routes.tolist()])
    expected = [erlang_b(6, 2 + 10 * share), erlang_b(5, 10 * (1 - share))]
    assert [blocked[routes == route].mean() for route in (0, 1)] == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("scheme", ["lrp", "adaptive"])
def test_calls_leave_a_failed_group(scheme):
    def exchange():
        day = [Conditions("", 10, (20, 5, 5), (0, 0, 0)), Conditions("", 10, (0, 9, 9), (0, 0, 0))]
        return Exchange(day, calls_in_each=1500)

    with contextlib.closing(Emulator(exchange().wiring())) as port:
        run = picosla.run(port=port, plant="gpio", actions=3, rate=1000, scheme=scheme, iterations=3000, seed=1)
    assert np.mean(run.actions[1000:1500] == 0) > 0.5
    assert np.mean(run.actions[2500:] == 0) < 0.1
    assert run.penalties.tolist() == list(map(exchange().is_blocked, run.actions.tolist()))


def test_the_plant_file_of_the_docs_runs():
    plant = Path(__file__).parents[3] / "docs/examples/exchange.py"
    run = picosla.run(plant=plant, port="emulator", actions=4, rate=100, scheme="lrp", iterations=1000, seed=1)
    assert 0 < run.penalties.mean() < 0.2
