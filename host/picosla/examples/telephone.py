"""An exchange that offers each call to one of several trunk groups. A call that finds its group full is lost.

Calls arrive at random and hold a circuit for an exponential time, so a route gets worse the more it is used.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from picosla.errors import InputError
from picosla.runs.settings import Pins
from picosla.targets.wiring import SUPPLY_VOLTS, Wiring


@dataclass(frozen=True)
class Conditions:
    """Traffic is in erlangs."""

    name: str
    traffic: float  # the calls that this exchange routes
    circuits: tuple[int, ...]  # in each group
    background: tuple[float, ...]  # the traffic that other exchanges offer to each group


DAY = (
    Conditions("normal", 30, (30, 20, 12, 8), (10, 6, 3, 2)),
    Conditions("group 0 fails", 30, (0, 20, 12, 8), (10, 6, 3, 2)),
    Conditions("group 1 overloaded", 30, (30, 20, 12, 8), (10, 40, 3, 2)),
)
CALLS_IN_EACH = 3000


class Exchange:
    """It starts idle, and moves to the next of `conditions`, in a cycle, after each `calls_in_each` calls."""

    def __init__(
        self, conditions: Sequence[Conditions] = DAY, *, calls_in_each: int = CALLS_IN_EACH, seed: int = 0
    ) -> None:
        self.routes = len(conditions[0].circuits)
        for each in conditions:
            if not len(each.circuits) == len(each.background) == self.routes:
                raise InputError(f"{each.name!r} needs circuits and background traffic for {self.routes} groups")
            if not each.traffic > 0 or min(*each.circuits, *each.background) < 0:
                raise InputError(f"{each.name!r} needs traffic above 0, and nothing negative")
        self._conditions, self._calls_in_each = conditions, calls_in_each
        self._chance = random.Random(seed)
        self._busy = [0] * self.routes
        self._calls = 0

    def is_blocked(self, route: int) -> bool:
        """Wait for the next call, and offer it to this route."""
        now = self._conditions[self._calls // self._calls_in_each % len(self._conditions)]
        self._calls += 1
        busy = self._busy = list(map(min, self._busy, now.circuits))  # a failed circuit drops its call
        events = range(2 * self.routes + 1)
        # All waiting times are exponential, so the next event can be drawn in proportion to its rate, with no clock.
        while (event := self._chance.choices(events, [*busy, *now.background, now.traffic])[0]) != events[-1]:
            arrives, group = divmod(event, self.routes)
            busy[group] = min(busy[group] + 1, now.circuits[group]) if arrives else busy[group] - 1
        if busy[route] == now.circuits[route]:
            return True
        busy[route] += 1
        return False

    def wiring(self) -> Wiring:
        """The exchange as a `gpio` plant on the default pins: each strobe is a call, and a blocked one a penalty."""
        levels = (self.routes - 1).bit_length()
        return Wiring(lambda route: {Pins.response: SUPPLY_VOLTS * self.is_blocked(route)}, levels)


def erlang_b(circuits: int, traffic: float) -> float:
    """The share of random calls that a group loses."""
    blocking = 1.0
    for count in range(1, circuits + 1):
        blocking = traffic * blocking / (count + traffic * blocking)
    return blocking
