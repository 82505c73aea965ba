"""A learned policy as a part of a run's settings, in the form that the firmware's schemes/policy.py reads."""

import base64
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.plants.code import names_returned
from picosla.runs.settings import Settings


class Policy(Protocol):
    """`picosla.agents.policy.Policy` is one."""

    @property
    def edges(self) -> Mapping[str, Sequence[float]]: ...

    def table(self, allowed: Any, safe_action: int) -> list[int]: ...


def pack_policy(policy: Policy, settings: Settings, inputs: Collection[str]) -> dict[str, Any]:
    """`inputs` are the names in the plant's file."""
    if not settings.space.is_small:
        raise InputError(f"the policy was not learned on this plant, which has {settings.actions:,} settings")
    known = {"reading", "action", "last_action", *map(str.lower, inputs)}
    names = [name if name in known or name != "response" else "reading" for name in map(str.lower, policy.edges)]
    returned = names_returned(settings.source) if settings.source else set()
    if returned is not None and (absent := set(names) - known - returned):  # otherwise only the board can tell
        raise InputError(f"the policy needs the input {min(absent)}, which this plant does not have")
    kind = "B" if settings.actions <= 256 else "H"
    return {
        "inputs": [[name, _text(_singles(edges))] for name, edges in zip(names, policy.edges.values(), strict=True)],
        "type": kind,
        "table": _text(np.array(policy.table(settings.allowed, settings.safe_action), f"<{kind}")),
    }


def _singles(edges: Sequence[float]) -> NDArray[np.float32]:
    """A board has single precision. An edge is rounded up where the number that the board would print is below it."""
    singles = np.array(edges, "<f4")
    return np.where(singles.astype(str).astype(float) < edges, np.nextafter(singles, np.float32(np.inf)), singles)


def _text(numbers: NDArray[Any]) -> str:
    return base64.b64encode(numbers.tobytes()).decode()
