"""The planner: readable probabilistic rules about a plant, and plans from them. See docs/planner.md."""

from typing import TYPE_CHECKING

from picosla.lazy import exports

if TYPE_CHECKING:
    from picosla.agents.planner.agent import Planner as Planner
    from picosla.agents.planner.learner import TheoryLearner as TheoryLearner
    from picosla.agents.planner.logs import find_rules as find_rules
    from picosla.agents.planner.ralph import RalphWorld as RalphWorld
    from picosla.agents.planner.theory import Rule as Rule
    from picosla.agents.planner.theory import Theory as Theory

_HOMES = {
    "Planner": "agent",
    "RalphWorld": "ralph",
    "Rule": "theory",
    "Theory": "theory",
    "TheoryLearner": "learner",
    "find_rules": "logs",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
