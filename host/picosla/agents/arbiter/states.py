"""From what a module's `state` returns to rows of the tables: one for a discrete state, several with tile coding."""

import math
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from picosla.agents.arbiter.memory import BLANK, MOST_TILINGS
from picosla.errors import InputError

# A module's state is taken to be continuous if, among its first 512, one part has 256 different fractional values.
_SAMPLE, _FRACTIONS = 512, 256
_OUTGROWN = 2.5


@dataclass(frozen=True)
class Tiles:
    """Tile coding. `width` is a tile's, for all parts of the state or for each. A width of 1 keeps integers apart."""

    width: float | Sequence[float]
    tilings: int = 8

    def __post_init__(self) -> None:
        widths = np.ravel(np.asarray(self.width, dtype=object)).tolist()
        if not widths or not all(isinstance(width, numbers.Real) and 0 < float(width) < math.inf for width in widths):
            raise InputError(f"a tile's width must be above 0, or a list of such numbers, not {self.width!r}")
        if not isinstance(self.tilings, int) or not 1 <= self.tilings <= MOST_TILINGS:
            raise InputError(f"tilings must be a whole number from 1 to {MOST_TILINGS}, not {self.tilings!r}")
        object.__setattr__(self, "width", tuple(map(float, widths)))

    def covering(self, state: Any) -> list[Hashable]:
        """The tile of each tiling. Part j is displaced by 2j + 1 steps a tiling, which avoids diagonal artefacts."""
        widths: Any = self.width
        count = self.tilings
        try:
            parts = _flat(hashable(state))
            pairs = zip(parts, widths * len(parts) if len(widths) == 1 else widths, strict=True)
            fine = [(math.floor(part * count / width), 2 * j + 1) for j, (part, width) in enumerate(pairs)]
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"tiles need a finite number for each width in {widths}, not the state {state!r}"
            ) from None
        return [(tiling, *[(at + tiling * shift) // count for at, shift in fine]) for tiling in range(count)]


class StateIndex:
    """One module's rows. A state from a file is known by its text until it is met again."""

    def __init__(self) -> None:
        self.restart(None)

    def restart(self, tiles: Tiles | None, *, guessed: bool = False) -> None:
        """Forget every state. Tiles that are `guessed` may be fitted again."""
        self.tiles, self.guessed, self._next_look = tiles, guessed, _SAMPLE
        self.rows: dict[Hashable, int] = {}
        self.stored: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.rows) + len(self.stored)

    def row(self, key: Hashable, allot: Callable[[], int] | None) -> int:
        """An unknown state gets a new row from `allot`, or without that the blank one."""
        row = self.rows.get(key)
        if row is None:
            if self.stored and (text := spell(key)) in self.stored:
                row = self.stored.pop(text)
            elif allot is None:
                return BLANK
            else:
                row = allot()
            self.rows[key] = row
        return row

    def spelled(self) -> dict[str, int]:
        return self.stored | {spell(key): row for key, row in self.rows.items()}

    def needed_tiles(self) -> Tiles | None:
        """Tiles that fit the states met so far, if those are continuous or have far outgrown the last fit."""
        count = len(self.rows)
        if (self.tiles and not self.guessed) or self.stored or count < self._next_look:
            return None
        self._next_look = 2 * count
        if self.tiles:
            met = np.array(list(self.rows))
            spans = np.ptp(met[met[:, 0] == 0, 1:], axis=0)  # in tiles of the first tiling
            widths = np.array(self.tiles.width)
            growth = np.where(widths == 1, 1, np.maximum(1, spans / _across(np.count_nonzero(widths != 1))))
            return Tiles((widths * growth).tolist()) if growth.max() > _OUTGROWN else None
        try:
            parts = np.array([_flat(key) for key in self.rows], dtype=float).T
        except (TypeError, ValueError):
            return None
        fractions = [len(np.unique(part[part != np.floor(part)])) for part in parts]
        if max(fractions) < _FRACTIONS or not np.isfinite(parts).all():
            return None
        across = _across(np.count_nonzero(fractions))
        return Tiles([np.ptp(part) / across or 1 if some else 1 for part, some in zip(parts, fractions, strict=True)])


def hashable(state: Any) -> Hashable:
    """Arrays, lists and dicts as tuples, at any depth."""
    if isinstance(state, np.ndarray):
        parts = state.ravel().tolist()
        return hashable(parts) if state.dtype.kind in "fO" else tuple(parts)
    if isinstance(state, tuple | list):
        return tuple([part if type(part) is int else hashable(part) for part in state])
    if isinstance(state, Mapping):
        return tuple([hashable(state[name]) for name in sorted(state, key=str)])
    if isinstance(state, set):
        return frozenset(state)
    if isinstance(state, float | np.floating) and math.isnan(state):
        return math.nan  # no NaN equals another, but this one is found by its identity
    if not isinstance(state, Hashable):
        raise InputError(f"a state must be hashable, or an array, list or dict, not {type(state).__name__}")
    return state


def spell(key: Any) -> str:
    """Text that is the same for equal states, in any process. It is compared, and never parsed."""
    if isinstance(key, np.generic):
        key = key.item()
    if isinstance(key, tuple):
        return f"({','.join(map(spell, key))})"
    if isinstance(key, frozenset):
        return f"{{{','.join(sorted(map(spell, key)))}}}"
    if isinstance(key, int) or (isinstance(key, float) and key.is_integer()):
        return str(int(key))
    if repr(key) == object.__repr__(key):
        raise InputError(f"a state of type {type(key).__name__} cannot be stored; use numbers, text and tuples")
    return repr(key)


def _across(parts: Any) -> int:
    """How many tiles span each of that many continuous parts."""
    return max(2, 8 // math.isqrt(max(1, parts)))


def _flat(key: Any) -> list[Any]:
    if not isinstance(key, tuple):
        return [key]
    return [leaf for part in key for leaf in (_flat(part) if isinstance(part, tuple) else (part,))]
