"""What a scheme is told before it starts: which actions are excluded, and what to expect of the rest."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from picosla.errors import InputError
from picosla.readers import units
from picosla.runs.recorded import Run, load
from picosla.runs.space import Space
from picosla.tables import MAX_ACTIONS, load_table
from picosla_fw.slots import EXCLUDED

_MOST_SUGGESTIONS = 4


def make_hints(space: Space, exclude: str | int | Iterable[int] | None, prior: Any) -> tuple[bytes, tuple[int, ...]]:
    """One byte for each action, or none if nothing is known; and the prior's best few actions."""
    actions = space.actions
    if exclude is not None and not space.is_small:
        raise InputError(f"--exclude takes a plant of {MAX_ACTIONS:,} actions at most; narrow its axes instead")
    excluded = [] if exclude is None else units.whole_numbers(exclude, "--exclude", below=actions, most=2 * MAX_ACTIONS)
    if not excluded and prior is None:
        return b"", ()
    expected, best = np.empty(0), []
    if prior is not None:
        if isinstance(prior, str | Path) and Path(prior).suffix.lower() == ".sla":
            prior = load(prior)
        is_run = isinstance(prior, Run)
        prior = prior if is_run else load_table(prior)
        if (count := prior.action_count if is_run else prior.actions) != actions:
            raise InputError(f"the prior has {count:,} actions, and this run has {actions:,}")
        best = [prior.best_action] if is_run and prior.best_action is not None else []
        if not space.is_small:
            return b"", tuple(best)
        expected = prior.estimated_penalties() if is_run else prior.penalties[0]
    hints = (1 + np.rint(254 * (expected if len(expected) else np.full(actions, 0.5)))).astype(np.uint8)
    hints[excluded] = EXCLUDED
    if not hints.any():
        raise InputError("--exclude leaves no action")
    ranked = np.argsort(expected, kind="stable")[: _MOST_SUGGESTIONS + len(excluded)].tolist()
    liked = [action for action in dict.fromkeys(best + ranked) if hints[action] != EXCLUDED]
    return hints.tobytes(), tuple(liked[:_MOST_SUGGESTIONS])
