"""The planner: readable probabilistic rules about a plant, and plans from them. See docs/planner.md."""

from picosla.agents.planner.agent import Planner
from picosla.agents.planner.learner import TheoryLearner
from picosla.agents.planner.logs import find_rules
from picosla.agents.planner.ralph import RalphWorld
from picosla.agents.planner.theory import Rule, Theory

__all__ = ["Planner", "RalphWorld", "Rule", "Theory", "TheoryLearner", "find_rules"]
