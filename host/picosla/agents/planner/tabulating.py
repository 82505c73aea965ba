"""A planner as a policy for a board."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from picosla.agents.planner.attributes import Floats
from picosla.agents.planner.bins import bins_of
from picosla.agents.planner.plans import Plans
from picosla.agents.planner.stepping import Stepper
from picosla.agents.policy import Decide
from picosla.errors import InputError
from picosla.probing.observations import Observer


def tabulated(stepper: Stepper, plans: Plans | None, steps: Floats) -> tuple[dict[str, Sequence[float]], Decide]:
    """A state has been met if the model has tried an action in it, and each input has been seen in its bin."""
    board: Any = stepper.env.unwrapped
    senses, signals = stepper.senses, {name: board.signals[name] for name in board.observed}
    if plans is None:
        raise InputError("it has learned nothing yet")
    if stepper.env.observation_space != board.observation_space:
        raise InputError("a wrapper changed the board's observations")
    observe, allowed = Observer(signals), board.action_masks() != 0
    seen = [set(column.tolist()) for column in steps.T[: len(signals)]]
    edges = {
        name: senses.edges[feature][1:] if signal.edges is None else signal.edges
        for (name, signal), feature in zip(signals.items(), senses.features, strict=False)
    }

    def decide(values: dict[str, float]) -> tuple[bool, list[int]]:
        # An observation has single precision, which must not round a value on an edge into the bin below.
        values = {name: values.get(name, 0) + 1e-6 * abs(values.get(name, 0)) for name in signals}
        features = bins_of(senses, stepper.read(observe(values), {})[0])
        number = plans.model.find(features)[1]
        met = number is not None and plans.model.tries[:, number].any() and all(map(set.__contains__, seen, features))
        ranking = np.argsort(-plans.expected(features), kind="stable")
        return bool(met), ranking[allowed[ranking]].tolist()

    return edges, decide
