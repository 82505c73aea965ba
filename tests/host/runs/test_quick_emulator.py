"""A long run on a table is compiled, and logs what the plain emulator does."""

from contextlib import closing

import numpy as np
import pytest

import picosla
from picosla.targets.quick_emulator import QuickEmulator


@pytest.mark.parametrize(
    "options",
    [
        {"table": "neville", "scheme": "adaptive", "switch_every": 3000, "save_every": "3s"},
        {"table": np.linspace(0, 1, 300), "scheme": "lrp", "rate": 40_000, "exclude": "1-9"},
        {"table": "needle", "scheme": "lrp", "rate": 0.5, "iterations": 20},
    ],
)
def test_the_records_are_the_plain_emulators(options):
    options = {"iterations": 20_000, "seed": 1} | options
    with closing(QuickEmulator()) as port:
        quick, plain = picosla.run(port=port, **options), picosla.run(port="emulator", **options)
    assert (quick.actions.tolist(), quick.penalties.tolist()) == (plain.actions.tolist(), plain.penalties.tolist())
    assert quick.summary == plain.summary


@pytest.mark.parametrize(
    ("iterations", "has_numba", "compiled"), [(100, True, True), (99, True, False), (100, False, False)]
)
def test_only_a_long_run_with_the_extra_is_compiled(monkeypatch, iterations, has_numba, compiled):
    closed = []
    monkeypatch.setattr("picosla.runs.running._WORTH_COMPILING", 100)
    monkeypatch.setattr("picosla.extras.installed", lambda extra: has_numba)
    monkeypatch.setattr(QuickEmulator, "close", lambda port: closed.append(super(QuickEmulator, port).close()))
    assert len(picosla.run("neville", scheme="lrp", port="emulator", iterations=iterations).actions) == iterations
    assert bool(closed) == compiled
