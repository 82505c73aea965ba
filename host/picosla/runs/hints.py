"""What a scheme is told before it starts: which actions are excluded, and what penalty to expect of the rest."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.readers import units
from picosla.runs.recorded import Run, load
from picosla.tables import MAX_ACTIONS, load_table
from picosla_fw.slots import EXCLUDED


def make_hints(actions: int, exclude: str | int | Iterable[int] | None, prior: Any) -> bytes:
    """One byte for each action, or none if nothing is known."""
    excluded = [] if exclude is None else units.whole_numbers(exclude, "--exclude", below=actions, most=2 * MAX_ACTIONS)
    if not excluded and prior is None:
        return b""
    expected = np.full(actions, 0.5) if prior is None else _expected_penalties(prior)
    if len(expected) != actions:
        raise InputError(f"the prior has {len(expected):,} actions, and this run has {actions:,}")
    hints = (1 + np.rint(254 * expected)).astype(np.uint8)
    hints[excluded] = EXCLUDED
    if not hints.any():
        raise InputError("--exclude leaves no action")
    return hints.tobytes()


def _expected_penalties(prior: Any) -> NDArray[np.float64]:
    if isinstance(prior, str | Path) and Path(prior).suffix.lower() == ".sla":
        prior = load(prior)
    if isinstance(prior, Run):
        return prior.estimated_penalties()
    return load_table(prior).penalties[0]
