"""The learning schemes. Each module or folder here is one scheme, and describes itself in `SCHEME`.

A scheme runs in one of two ways.

A *kernel scheme* chooses among at most 32,768 numbered actions, and is fast enough for an interrupt handler. The build
pastes it into kernel.py. Its module has, in plain Python:

    configure(options, actions, grid)       -> (its words by slot, the bytes of memory that it needs)

and, to be inlined, where `base` is the automaton's address and `state` its words:

    start(base, state, hints)               `hints` is an address, or 0 when nothing is known
    choose(base, state, bits)               -> an action that is not excluded
    learn(base, state, action, penalty, loss, bits)
    best(base, state)                       -> the action that it would name now
    branch_chance(base, state, node)        -> of 32768, or -1 if it keeps no such number

`penalty` is 0 or 1. `loss` runs from 0 to 65535: the scaled reading, or the penalty at full scale.

A *main-loop scheme* chooses a value on each axis, and is told each reading as it is. Its module has a class `Search`
with the members of `choosers.Chooser`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from picosla_fw.dialect import Config


class Option:
    """A scheme's own option. `kind` is bool, int or float. A default of None is worked out by the scheme."""

    def __init__(
        self, name: str, kind: type, default: Any, help: str, *, bounds: tuple[int, int] = (0, 1), alias: str = ""
    ) -> None:
        self.name, self.kind, self.default, self.help = name, kind, default, help
        self.bounds, self.alias = bounds, alias


class Scheme:
    """`revision` rises whenever the same plant and seed would give other actions, or the saved memory changes.

    `kernel` names the module that is pasted into kernel.py, and is None for a main-loop scheme.
    `cost(levels, axes, options)` is the microseconds that an iteration takes at 125 MHz: usually, and at worst.
    """

    def __init__(
        self,
        *,
        revision: int,
        summary: str,
        kernel: str | None,
        cost: Callable[[int, int, Config], tuple[float, float]],
        options: Sequence[Option] = (),
    ) -> None:
        self.revision, self.summary, self.kernel, self.cost = revision, summary, kernel, cost
        self.options = options
        self.defaults: Config = {option.name: option.default for option in options}

    def complete(self, given: Config) -> Config:
        """The options given, checked against their bounds, and the defaults of the rest."""
        for name in given:
            if name not in self.defaults:
                raise ValueError("the scheme has no option %s" % name)
        for option in self.options:
            low, high = option.bounds
            if given.get(option.name) is not None and not low <= given[option.name] <= high:
                raise ValueError("%s must be from %d to %d, not %s" % (option.name, low, high, given[option.name]))
        return dict(self.defaults, **given)


def module_of(name: str) -> Any:
    return __import__("picosla_fw.schemes." + name, None, None, ["SCHEME"])
