"""The adaptive scheme's words and memory. The busiest words come first, since the first 32 are quickest to reach."""

from picosla_fw.dialect import const
from picosla_fw.slots import MEMORY, OWN

# A turn is one or more trials in a row of the same action.
NEXT = const(OWN)  # the action to try next
WANTED = const(OWN + 1)  # the action that was chosen, for which NEXT stands in if it is excluded
ARM = const(OWN + 2)  # its cell, or 0 if it is untried or has not been looked up
FORCED = const(OWN + 3)  # 1 if it is a forced probe
TURN_LENGTH = const(OWN + 4)  # trials to make before choosing again
TURN_TRIALS = const(OWN + 5)  # trials made so far,
TURN_LOSS = const(OWN + 6)  # and the sum of their losses

LEADER = const(OWN + 7)  # the cell of the arm that is surest to be good, or 0 before the first turn
LEADER_MEAN = const(OWN + 8)
LEADER_WORST = const(OWN + 9)  # its pessimistic bound
STAKES = const(OWN + 10)  # the logarithm of its mean squared, which is negative: how much there is left to gain
AGE = const(OWN + 11)  # iterations since the last restart
LOG_AGE = const(OWN + 12)
ARMS = const(OWN + 13)  # actions tried since then
LOG_ARMS = const(OWN + 14)
TYPICAL = const(OWN + 15)  # the mean loss of the first actions to be tried
ORDERED = const(OWN + 16)  # 1 if the actions lie on a grid
ROUGH = const(OWN + 17)  # 1 if an action says nothing about its neighbours, as when there is no grid
GRADED = const(OWN + 18)  # 1 once a response has been neither a reward nor a penalty
NOISE = const(OWN + 19)  # the standard deviation of a graded response
FREE = const(OWN + 20)  # the first cell that is not in use,
END = const(OWN + 21)  # which is this when the tree is full
AXES = const(OWN + 22)
WORSE = const(OWN + 23)  # the CUSUM of responses above their arms' means,
BETTER = const(OWN + 24)  # and of those below
SAVINGS = const(OWN + 25)  # regret that forced probes may still spend, with its sign

CREEP = const(OWN + 26)  # a slowly fading sum of the responses less their arms' means, with its sign
CURSOR = const(OWN + 27)  # the cell whose bound was last brought up to date
TYPICAL_SAMPLES = const(OWN + 28)
NOISE_SAMPLES = const(OWN + 29)
WALK_AT = const(OWN + 30)  # the last action of the walk,
PROBE_AT = const(OWN + 31)  # and of the forced probes, which walk the other way
WALK_STEP = const(OWN + 32)
DIRECTION = const(OWN + 33)  # of the neighbour to look at: axis << 1 | backward
NEIGHBOUR = const(OWN + 34)  # 1 + the action of a neighbour that is due a turn, or 0
NEIGHBOUR_ARM = const(OWN + 35)  # its cell, or 0 if it is untried
NEIGHBOURS_MEAN = const(OWN + 36)  # of the last few that were looked at
FAVOURITES = const(OWN + 37)  # how many the prior has named
FAVOURITES_TRIED = const(OWN + 38)
FAVOURITE = const(OWN + 39)  # MOST_FAVOURITES words: hint << 16 | action, best first
MOST_FAVOURITES = const(8)


# Each of up to three axes has five words. Axes and cells are known by their offsets from the automaton.
FIRST_AXIS = const(4 * (FAVOURITE + MOST_FAVOURITES))
AXIS_BYTES = const(20)
SIZE = const(0)
PITCH = const(1)  # the actions between two of its points
ONWARD = const(2)  # the next axis; after the last, the first
WIDTH = const(3)  # while an action is looked up: of the cell that the search has reached,
PLACE = const(4)  # and the action's place in that cell

# Memory: two tables, then the cells.
LOGARITHMS = const(MEMORY)  # 256 half-words
RECIPROCALS = const(LOGARITHMS + 512)  # 1,024 half-words
ROOT = const(RECIPROCALS + 2048)
CELL_BYTES = const(12)
MOST_SPLITS = const(2048)

# A cell's first word, and the half-words that follow it.
MEAN = const(0)  # of its losses, with MEAN_BITS of fraction
TRIALS = const(2)  # once there are MOST_TRIALS, the mean is a moving one
BOUND = const(3)  # the lowest optimistic bound of any arm in it, as (bound + 65536) / 2
LINK = const(4)  # its first half, which the second follows; or action << 1 | 1 if it has not been split
PARENT = const(5)
MEAN_BITS = const(12)
MOST_TRIALS = const(65535)
NO_BOUND = const(65535)
