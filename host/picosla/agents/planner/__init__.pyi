from .agent import Planner as Planner
from .learner import TheoryLearner as TheoryLearner
from .logs import find_rules as find_rules
from .ralph import RalphWorld as RalphWorld
from .theory import Rule as Rule
from .theory import Theory as Theory
