"""The automaton as a library, for a user's own loop on the board. It touches no pin and needs no host."""

import gc
import os
from collections.abc import Iterable, Sequence
from typing import Any

from picosla_fw import hardware, slots
from picosla_fw.build import REVISIONS
from picosla_fw.dialect import Config
from picosla_fw.engine import Engine
from picosla_fw.layout import Layout
from picosla_fw.protocol import USER_LOW, USER_SPAN


class Automaton:
    """Apply `action`, give its penalty to `learn`, and repeat. `options` are the scheme's own.

    With the same seed and penalties, it chooses the actions that a run of a FILE.py plant does
    with `--range 0:1`.
    """

    def __init__(
        self,
        actions: int | None = None,
        *,
        grid: Sequence[int] | None = None,
        scheme: str = "adaptive",
        seed: int | None = None,
        exclude: Iterable[int] = (),
        **options: Any,
    ) -> None:
        if scheme not in REVISIONS:
            raise ValueError("there is no scheme %s; there are %s" % (scheme, ", ".join(REVISIONS)))
        self.actions = _size(actions, grid)
        excluding = bool(exclude)
        config: Config = {
            "scheme": scheme,
            "options": options,
            "actions": self.actions,
            "grid": list(grid) if grid else None,
            "plant": "user",
            "range": (USER_LOW, USER_LOW + USER_SPAN),
            "average": 1,
            "hinted": excluding,
            "excluding": excluding,
        }
        for unused in ("maximise", "banks", "bank", "stays", "repeat_stay", "noise_bits", "source_bytes"):
            config[unused] = 0
        layout = Layout(config)
        kernel = __import__("picosla_fw.kernel_" + layout.module, None, None, ["iterate"])
        gc.collect()
        self._engine = Engine(config, layout, hardware.Buffer(layout.size), kernel)
        self._words = self._engine.arena.words
        if excluding:
            _write_hints(self._engine.region("hints"), exclude)
        self._engine.begin(int.from_bytes(os.urandom(3), "little") if seed is None else seed)

    @property
    def action(self) -> int:
        """The action to apply now. It changes only in `learn`."""
        return self._engine.action()

    def learn(self, penalty: float) -> None:
        """Take the penalty of `action`, from 0 to 1, and choose the next. An int or a bool allocates nothing."""
        if not 0 <= penalty <= 1:
            raise ValueError("a penalty must be from 0 to 1, not %s" % penalty)
        self._words[slots.READING] = round(USER_LOW + USER_SPAN * penalty)
        self._engine.step(1)

    def best(self) -> int:
        """The action that the scheme would name now."""
        return self._engine.best()


def _size(actions: int | None, grid: Sequence[int] | None) -> int:
    if not grid:
        if not isinstance(actions, int):
            raise ValueError("give actions, like 128, or a grid, like (16, 8)")
        return actions
    product = 1
    for length in grid:
        if not isinstance(length, int) or length < 1 or len(grid) > 3:
            raise ValueError("a grid is one to three whole numbers, like (16, 8), not %r" % (grid,))
        product *= length
    if actions not in (None, product):
        raise ValueError("the grid has %d actions, not %s" % (product, actions))
    return product


def _write_hints(hints: memoryview, exclude: Iterable[int]) -> None:
    for action in range(len(hints)):
        hints[action] = slots.NO_OPINION
    for action in exclude:
        if not isinstance(action, int) or not 0 <= action < len(hints):
            raise ValueError("cannot exclude %r: actions run from 0 to %d" % (action, len(hints) - 1))
        hints[action] = slots.EXCLUDED
    if not any(hints):
        raise ValueError("exclude leaves no action")
