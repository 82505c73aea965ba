"""Follows what `plan` or `arbitrate` learned: a table from the bins of the plant's inputs to an action.

It learns nothing. The host has already put vetoes, rules, exclusions and the safe action into the table.
"""

import binascii
from array import array
from typing import Any

from picosla_fw.axes import action_of, setting_of
from picosla_fw.dialect import Config, micropython
from picosla_fw.protocol import TRACKING, Fault
from picosla_fw.schemes import Scheme

SCHEME = Scheme(
    revision=1,
    summary="Follows what plan or arbitrate learned; give it as --policy",
    kernel=None,
    cost=lambda _levels, axes, _options: (50 + 30 * axes, 130 + 30 * axes),
)


class Follower:
    """A chooser. Its `best` is the safe setting, since that is where a run must leave the plant when it ends."""

    state, best_reading, is_policy = TRACKING, None, True

    def __init__(self, plant: Any, stored: Config) -> None:
        self._plant, self.best, self.setting = plant, plant.safe, plant.safe
        self._table = array(stored["type"], binascii.a2b_base64(stored["table"]))
        self._chosen = list(plant.safe)
        self._own: list[Any] = [0, action_of(plant.axes, plant.safe), 0]  # the values of the three names below
        own, names = ("reading", "action", "last_action"), [name.lower() for name in plant.input_names]
        self._inputs = []
        for name, packed in stored["inputs"]:
            if name not in own and name not in names:
                raise Fault("policy-input", name)
            values, at = (self._own, own.index(name)) if name in own else (plant.inputs, names.index(name))
            edges = list(array("f", binascii.a2b_base64(packed)))  # as a list, so that to compare allocates nothing
            self._inputs.append((values, at, edges, len(edges)))

    @micropython.native
    def tell(self, reading: float, within_limits: bool = True, _margin: Any = None) -> None:
        """After a missing input or a broken limit, the next setting is the safe one."""
        own, axes, cell = self._own, self._plant.axes, 0
        own[0], own[2] = reading, own[1]
        own[1] = self.setting[0] if len(axes) == 1 else action_of(axes, self.setting)
        for values, at, edges, count in self._inputs:
            value, low, high = values[at], 0, count
            within_limits = within_limits and value == value
            while low < high:
                middle = (low + high) >> 1
                if value < edges[middle]:
                    high = middle
                else:
                    low = middle + 1
            cell = cell * (count + 1) + low
        if not within_limits:
            self.setting = self.best
        elif len(axes) == 1:
            self.setting = self._chosen
            self._chosen[0] = self._table[cell]
        else:
            self.setting = setting_of(axes, self._table[cell])
