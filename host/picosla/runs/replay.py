"""The learning curve: the chance of each branch on the way to the best action, as the run went on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from picosla.extras import installed
from picosla.runs.offline import OfflineEngine, kernel_of
from picosla.runs.recorded import Run
from picosla.runs.records import RecordFormat
from picosla_fw import slots
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.tree import leaf_of

_WORTH_COMPILING = 300_000  # records; below this, loading numba takes longer than it saves
_MOST_UNCOMPILED = 1_000_000  # records; without numba, a replay of these takes some seconds


class PathCurve(NamedTuple):
    iterations: NDArray[np.int64]
    branches: NDArray[np.float64]  # (points, levels), root first; their product is the action's chance
    method: str


def path_probabilities(run: Run, points: int = 400) -> PathCurve:
    """Replays the log through the firmware's kernel, where the scheme keeps chances and the log has its start."""
    marks = np.unique(np.linspace(0, len(run.actions), points).round().astype(np.int64))
    first = run.header["first"]
    iterations = np.concatenate([[first], run.iterations[marks[1:] - 1] + 1])
    path = path_to(run.best_action or 0, run.action_count)
    from_the_start = first == run.header["origin"] and not run.header["resumed"]
    affordable = len(run.actions) <= _MOST_UNCOMPILED or installed("sweep")
    if affordable and from_the_start and run.settings.is_current and run.records.indices is None:
        engine = OfflineEngine(run.settings, compiled=False)
        engine.begin(run.settings.seed)
        if engine.kernel.chance_of_node(engine.arena.address, path[0]) >= 0:
            method = "replayed from the log" + (", without its lost records" if run.gaps else "")
            return PathCurve(iterations, _replay(run, engine, marks, path), method)
    return PathCurve(iterations, _shares_of_visits(run, marks, path), "estimated from the visits")


def path_to(action: int, actions: int) -> list[int]:
    """The nodes below the root, down to the action's leaf."""
    (leaf,) = _leaves([action], actions)
    return [leaf >> up for up in reversed(range(leaf.bit_length() - 1))]


def _leaves(chosen: Iterable[int], actions: int) -> list[int]:
    state: Any = {slots.ACTIONS: actions, slots.LEAVES: 1 << (actions - 1).bit_length()}
    return [leaf_of(state, action) for action in chosen]


def _replay(run: Run, engine: OfflineEngine, marks: NDArray[np.int64], path: list[int]) -> NDArray[np.float64]:
    chance_of_node = engine.kernel.chance_of_node  # called too seldom to be worth compiling
    engine.kernel = kernel_of(engine.layout.module, compiled=len(run.actions) > _WORTH_COMPILING and installed("sweep"))
    words, address = engine.arena.words, engine.arena.address
    words[slots.SOURCE] = slots.FROM_RECORDS
    ring = np.frombuffer(engine.region("ring"), f"<u{1 << engine.layout.width}")
    branches, done = [], 0
    for mark in marks:
        while done < mark:
            piece = slice(done, min(mark, done + len(ring)))
            ring[: piece.stop - done] = _records(run, piece)
            words[slots.COUNT] = 0
            engine.step(int(piece.stop - done))
            done = piece.stop
        branches.append([chance_of_node(address, node) for node in path])
    return np.array(branches) / 32768


def _records(run: Run, piece: slice) -> NDArray[np.int64]:
    records = run.actions[piece].astype(np.int64) << 1 | run.penalties[piece]
    if run.readings is not None:
        low, high = RecordFormat(run.settings, run.header).in_units(np.array([0, FULL_SCALE]))
        records |= np.rint((run.readings[piece] - low) * (FULL_SCALE / (high - low))).astype(np.int64) << 16
    return records


def _shares_of_visits(run: Run, marks: NDArray[np.int64], path: list[int]) -> NDArray[np.float64]:
    """Of the recent visits to each node, the share that went on down the path."""
    leaves = np.array(_leaves(range(run.action_count), run.action_count))
    depths = np.where(leaves >> run.settings.levels, run.settings.levels, run.settings.levels - 1)
    shared = sum(
        (depths > level) & (leaves >> np.maximum(depths - level - 1, 0) == node) for level, node in enumerate(path)
    )
    followed = np.asarray(shared, np.uint8)[run.actions]  # how far down the path each visit went
    counts = [np.bincount(followed[a:b], minlength=len(path) + 1) for a, b in zip([0, *marks], marks, strict=False)]
    reached = np.cumsum(np.cumsum(counts, axis=0)[:, ::-1], axis=1)[:, ::-1]
    window = max(1, len(marks) // 20)
    reached[window:] -= reached[:-window].copy()
    return (reached[:, 1:] + 0.5) / (reached[:, :-1] + 1)
