"""Plans on one model: the expected utility of each action, as it is and with a bonus for exploring."""

from functools import cached_property
from typing import Any

import numpy as np

from picosla.agents.planner.attributes import Floats
from picosla.agents.planner.model import Model, State
from picosla.agents.planner.options import Options


class Plans:
    def __init__(self, model: Model, options: Options, utilities: Floats) -> None:
        self.model, self._options = model, options
        self._span = float(np.ptp(utilities)) or max(1.0, 2 * abs(utilities[0]))
        self._bonus: Floats = self._novelty(model.tries)
        self._new_tries: dict[State, Floats] = {}  # in the states that the model does not remember
        self._hopes: Floats | None = None  # the worth of the states at the horizon, with the bonus

    def expected(self, features: State) -> Floats:
        state, number = self.model.find(features)
        values, actions = self._plain
        return self.model.expected_by_rules(state, values) if number is None else actions[:, number].copy()

    def hoped(self, features: State) -> Floats:
        """Expected utilities with an exploration bonus for each state and action that has seldom been tried."""
        model, (state, number) = self.model, self.model.find(features)
        if self._hopes is None:
            self._hopes = self._horizon(self._bonus)
        values = model.look_ahead(self._hopes, self._options.depth - 1, self._bonus)
        if self._options.long_run:
            self._hopes = values
        if number is None:
            return model.expected_by_rules(state, values) + self._novelty(self._new_tries.get(state, 0))
        return model.backup(values, self._bonus)[:, number]

    def count_try(self, features: State, action: int) -> None:
        model, (state, number) = self.model, self.model.find(features)
        if number is None:
            self._new_tries.setdefault(state, np.zeros(model.actions))[action] += 1
        else:
            model.tries[action, number] += 1
            self._bonus[action, number] = self._novelty(model.tries[action, number])

    @cached_property
    def _plain(self) -> tuple[Floats, Floats]:
        """The value of each state one step from now, and that of each action in each state now."""
        values = self.model.look_ahead(self._horizon(), self._options.depth - 1)
        return values, self.model.backup(values)

    def _horizon(self, bonus: Floats | float = 0.0) -> Floats:
        return self.model.long_run(bonus) if self._options.long_run else np.zeros(len(self.model.visits))

    def _novelty(self, tries: Any) -> Any:
        return self._span / (1 + tries) ** 2
