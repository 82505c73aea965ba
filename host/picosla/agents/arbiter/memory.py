"""Everything that an agent learns, as flat arrays for the compiled step.

Each state of each module has one row of the tables, so memory grows with the sum of the modules' state spaces.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ARBITRATIONS = ("gm-q", "top-q", "negotiated-w", "gm-sarsa", "hydra-q")
GM_Q, TOP_Q, NEGOTIATED_W, GM_SARSA, HYDRA_Q = range(len(ARBITRATIONS))
ACT, LEARN, TERMINAL = range(3)  # the modes of a step

HIDDEN = 48  # units of the referee's network
TRAIL = 3  # the longest eligibility trace of the referee
MOST_TILINGS = 16
BLANK = 0  # the row of a state that was never met; nothing is written to it
NOBODY = -1

TABLES = ("values", "visits", "reversals", "novelty", "codes")

# One for each module, and a last one for the greater good. Rewards and values are multiples of `unit`.
GOAL = np.dtype(
    [
        ("unit", "f8"),  # the size of the first reward that was not 0
        ("reward", "f8"),  # the latest, less the centre
        ("centre", "f8"),  # the mean reward, where it is taken off before learning
        ("spread", "f8"),  # a module's usual gap from best to worst action; the plain forecast's mean square error
        ("usual", "f8"),  # a module's usual value; the greater good's mean square reward
        ("level", "f8"),  # its value in this state: the mean over the actions
        ("gap", "f8"),  # from its best action to its worst, in this state
        ("stake", "f8"),  # what a preference of 1 is worth in this state
        ("rate", "f8"),  # the exchange rate from its reward to the agent's own
        ("weight", "f8"),  # the referee's weight on its preferences in this state
        ("age", "i8"),  # steps learned from
        ("favourite", "i8"),
        ("tilings", "i8"),  # how many rows make up a state
        ("centred", "?"),
        ("frozen", "?"),
        ("silent", "?"),  # its precondition fails
        ("succeeded", "?"),  # its success condition holds
    ],
    align=True,
)

MIND = np.dtype(
    [
        ("method", "i8"),
        ("discount", "f8"),
        ("exploration", "f8"),
        ("leader", "i8"),  # the module that a sequence has put in charge
        ("winner", "i8"),  # the module that decided, under the methods where one does
        ("action", "i8"),  # the one being learned about; NOBODY at the start of an episode
        ("trail", "i8"),  # the length of the eligibility trace, which a random action cuts
        ("bout", "i8"),  # steps of exploring that are left
        ("forecast", "f8"),  # the agent's expected return after that action
        ("plain_forecast", "f8"),  # the same from the exchange rates alone
        ("complete", "?"),  # every module has seen the same states
        ("networked", "?"),  # the exchange rates leave something unexplained, so the network is used
    ],
    align=True,
)


class Memory(NamedTuple):
    """An `age` is NOW for this step, BEFORE for the last, and so on to TRAIL."""

    mind: Array  # [1]
    goals: Array  # [modules + 1]
    values: Array  # [row, action]
    visits: Array  # [row, action]
    reversals: Array  # [row, action]: how often the error has changed sign, with the sign of the last
    novelty: Array  # [row, action]: the discounted exploration bonus ahead, shifted so that 0 means untried
    codes: Array  # [row, hidden]: what the referee has learned of each state
    layers: Array  # [inputs + outputs, hidden]
    moments: Array  # [module, modules + 1]: mean products of the rewards
    rows: Array  # [age, module, tiling]
    signals: Array  # [age, inputs + hidden]: the network's activity
    taken: Array  # [age]: the action
    rewards: Array  # [modules + 1], in the user's units
    allowed: Array  # [action]
    wishes: Array  # [modules + 3, action]: each module's values now, and then the three rows named below


NOW, BEFORE = 0, 1
OWN_VOTE, PLAIN, SCORES = -3, -2, -1


def new_memory(modules: int, actions: int, seed: int) -> Memory:
    inputs, outputs = modules * (actions + 1) + 1, modules + actions + 1
    layers = np.zeros((inputs + outputs, HIDDEN), np.float32)
    layers[:inputs] = np.random.default_rng(seed).normal(0, inputs**-0.5, (inputs, HIDDEN))
    memory = Memory(
        mind=np.zeros(1, MIND),
        goals=np.zeros(modules + 1, GOAL),
        values=np.zeros((1, actions)),
        visits=np.zeros((1, actions), np.float32),
        reversals=np.zeros((1, actions), np.float32),
        novelty=np.zeros((1, actions), np.float32),
        codes=np.zeros((1, HIDDEN), np.float32),
        layers=layers,
        moments=np.zeros((modules, modules + 1)),
        rows=np.zeros((1 + TRAIL, modules, MOST_TILINGS), np.int64),
        signals=np.zeros((1 + TRAIL, inputs + HIDDEN), np.float32),
        taken=np.zeros(1 + TRAIL, np.int64),
        rewards=np.zeros(modules + 1),
        allowed=np.ones(actions, np.bool_),
        wishes=np.zeros((modules + 3, actions)),
    )
    memory.goals["tilings"] = 1
    memory.mind["leader"] = memory.mind["action"] = NOBODY
    return memory


def with_rows(memory: Memory, rows: int) -> Memory:
    """The same memory with tables of that many rows. The other arrays are shared."""
    tables = {name: getattr(memory, name)[:rows] for name in TABLES}
    return memory._replace(**{name: np.pad(table, ((0, rows - len(table)), (0, 0))) for name, table in tables.items()})
