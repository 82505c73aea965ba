"""An agent from a TOML file as a policy for a board. Its inputs are cut wherever one of its formulas changes."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from picosla.agents.arbiter.description import Description
from picosla.agents.policy import Decide, stored_policy
from picosla.errors import InputError
from picosla.probing.observations import Observer, Signal
from picosla.tables.formula import Formula
from picosla.tables.table import Floats

_MOST_STEPS = 256  # of one formula along one input
_ADC_LEVELS = 4096


def policy_of(described: Description) -> dict[str, Any]:
    """For `Agent.save`."""
    board: Any = described.env.unwrapped

    def make() -> tuple[dict[str, Sequence[float]], Decide]:
        edges, observe = (
            _edges(described, board.signals),
            Observer({name: board.signals[name] for name in board.observed}),
        )
        mask = board.action_masks()

        def decide(values: dict[str, float]) -> tuple[bool, list[int]]:
            info = dict.fromkeys(board.signals, 0.0) | values | {"action_mask": mask}
            return described.agent.ranking(described.env.namer.name(observe(info), info), info)

        return edges, decide

    return stored_policy(described.env, make)


def _edges(described: Description, signals: dict[str, Signal]) -> dict[str, Sequence[float]]:
    namer, found = described.env.namer, {name: set[float]() for name in signals}
    for place, text in _deciding_texts(described):
        word = text.strip().lower()
        if place.startswith("the state") and word in namer.observed and (bins := signals[word].edges) is not None:
            found[word].update(bins)
            continue
        formula = Formula(text, namer.names, logic=True)
        for name in sorted(formula.used - signals.keys()):
            raise InputError(f"{place} uses {name}, which only the host knows; use the inputs themselves")
        for name, steps in _steps(formula.tree, signals, place):
            found[name].update(steps)
    return {
        name: whole if isinstance(whole := signals[name].edges, range) else sorted(edges)
        for name, edges in found.items()
        if edges
    }


def _deciding_texts(described: Description) -> Iterator[tuple[str, str]]:
    """The formulas that a decision depends on. Rewards, and a module's `until`, matter only to learning."""
    document = described.document
    for section in document.sections("sequence"):
        raise InputError(
            f"the sequence {section.get('name', str)!r} needs a memory of its progress, which a table lacks"
        )
    for kind, keys in {"module": ("state", "when"), "veto": ("when",), "rule": ("action", "when")}.items():
        for section in document.sections(kind):
            if "tile_width" in section:
                raise InputError(f"the module {section.get('name', str)!r} uses tiles; give its inputs bins instead")
            for key in (key for key in keys if key in section):
                written = section.get(key, (int, str, list))
                for text in written if isinstance(written, list) else [written]:
                    yield f"the {key} of {section.get('name', str)!r}", str(text)


def _steps(node: ast.AST, signals: dict[str, Signal], place: str) -> Iterator[tuple[str, Sequence[float]]]:
    """Where each input changes the formula. Every part of it that has only one analog input must be a step function."""
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and each.id in signals}
    if len(names) > 1:
        for child in ast.iter_child_nodes(node):
            yield from _steps(child, signals, place)
    elif names:
        signal = signals[name := names.pop()]
        steps = signal.edges if isinstance(signal.edges, range) else _changes(node, name, signal)
        if steps is None:
            raise InputError(f"{place} varies smoothly with {name}; give it bins, or compare it alone with a number")
        yield name, steps


@np.errstate(all="ignore")
def _changes(node: ast.AST, name: str, signal: Signal) -> list[float] | None:
    """The least value after each step, found by bisection. None if there are too many."""
    formula = Formula(ast.unparse(node), [name])

    def value(inputs: Floats) -> Floats:
        return np.nan_to_num(formula({name: inputs}), nan=np.inf, posinf=np.inf)

    constants = [each.value for each in ast.walk(node) if isinstance(each, ast.Constant)]
    sizes = np.r_[np.geomspace(1e-18, 1e18, 20_000), np.array(constants, float)]
    grid = np.unique(np.r_[-sizes, 0, sizes, np.linspace(signal.low, signal.high, _ADC_LEVELS)])
    grid = grid[(grid >= signal.low) & (grid <= signal.high)]
    changed = np.flatnonzero((values := value(grid))[1:] != values[:-1])
    if len(changed) > _MOST_STEPS:
        return None
    low, high = grid[changed], grid[changed + 1]
    for _ in range(64):
        middle = (low + high) / 2
        before = value(middle) == values[changed]
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    return high.tolist()
