import re
from pathlib import Path

import pytest

import picosla
from picosla.board.deploy import Repl
from picosla.board.link import Link
from picosla.schemes import KERNEL_SCHEMES
from picosla.toolchain.interpreted import Runtime

DOCS = (Path(__file__).parents[2] / "docs/library.md").read_text(encoding="utf-8")
PLANT = """
applied = []
def apply(action):
    applied.append(action)
def measure():
    return min(1, abs(applied[-1] - 11) / 4)
"""
LOCKED_HEAP = """
import micropython
def without_allocating():
    micropython.heap_lock()
    for _ in range(20):
        automaton.learn(automaton.action != 11)
        automaton.learn(1)
    micropython.heap_unlock()
without_allocating()
"""


@pytest.fixture
def Automaton(emulator):
    return Runtime(emulator.hardware).module("picosla_fw.automaton").Automaton


def test_the_docs_lines_run_on_the_chip(chip, Automaton):
    lines = re.search(r"```python\n(.*?)```", DOCS, re.S)[1]
    on_host = {"Automaton": Automaton}
    exec(PLANT + lines.partition("\n")[2], on_host)
    repl = Repl(chip)
    try:
        pins = chip.high_pins((1 << 29) - 1)
        repl.execute(PLANT + lines + LOCKED_HEAP)
        applied = list(repl.evaluate("bytes(applied)"))
        assert chip.high_pins((1 << 29) - 1) == pins
        assert repl.evaluate("__import__('gc').collect() or __import__('gc').mem_alloc()") < 60_000
    finally:
        Link(chip).restart()
    assert applied == on_host["applied"]
    assert applied[-1] == 11
    assert not {3, 4}.intersection(applied)


@pytest.mark.parametrize("scheme", KERNEL_SCHEMES)
def test_it_chooses_as_a_run_does(Automaton, tmp_path, scheme):
    (tmp_path / "plant.py").write_text(PLANT)
    options = {"grid": (4, 5), "scheme": scheme, "seed": 7, "exclude": [2, 19]}
    run = picosla.run(plant=tmp_path / "plant.py", range="0:1", rate=100, iterations=200, port="emulator", **options)
    automaton, actions = Automaton(**options), []
    for _ in range(200):
        actions.append(automaton.action)
        automaton.learn(min(1, abs(automaton.action - 11) / 4))
    assert (actions, automaton.best()) == (run.actions.tolist(), run.best_action)


def test_the_buffer_is_as_small_as_the_docs_say(Automaton):
    assert len(Automaton(128, scheme="lrp")._engine.arena.octets) < 5000 + 2 * 128


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"actions": 1},
        {"actions": 9, "grid": (2, 4)},
        {"grid": "16x8"},
        {"actions": 4, "scheme": "best"},
        {"actions": 4, "alfa": 0.5},
        {"actions": 4, "exclude": [-1]},
        {"actions": 4, "exclude": range(4)},
    ],
)
def test_bad_arguments_are_refused(Automaton, options):
    with pytest.raises(ValueError):
        Automaton(**options)


@pytest.mark.parametrize("penalty", [-0.1, 2, float("nan")])
def test_a_bad_penalty_is_refused(Automaton, penalty):
    with pytest.raises(ValueError, match="from 0 to 1"):
        Automaton(4).learn(penalty)
