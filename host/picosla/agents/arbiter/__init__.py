"""The arbiter: several goals, one latch. Modular reinforcement learning and partial programming, after A2BL."""

from picosla.extras import require

require(__name__, "agents")

# ruff: noqa: E402
from picosla.agents.arbiter.agent import Agent
from picosla.agents.arbiter.behaviours import Rule, Sequence, Step, Veto
from picosla.agents.arbiter.explaining import Explanation
from picosla.agents.arbiter.history import History
from picosla.agents.arbiter.memory import ARBITRATIONS
from picosla.agents.arbiter.modules import Module
from picosla.agents.arbiter.states import Tiles
from picosla.agents.arbiter.worlds import BunnyWorld, FoodAndPredator

__all__ = [
    "ARBITRATIONS",
    "Agent",
    "BunnyWorld",
    "Explanation",
    "FoodAndPredator",
    "History",
    "Module",
    "Rule",
    "Sequence",
    "Step",
    "Tiles",
    "Veto",
]
