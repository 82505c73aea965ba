"""The adaptive scheme's words and memory."""

from picosla_fw.dialect import const
from picosla_fw.slots import MEMORY, OWN

NEXT = const(OWN)  # the action to try next
ARM = const(OWN + 1)  # its place in the pool, plus 1; 0 if it has none yet
PURPOSE = const(OWN + 2)  # why it was chosen: one of those below
REPEATS = const(OWN + 3)  # times to take it again before deciding anew
LEADER = const(OWN + 4)  # the arm that is surest to be good
USED = const(OWN + 5)  # arms in the pool
CAPACITY = const(OWN + 6)  # a power of two
AGE = const(OWN + 7)  # iterations since the last restart, fading as the counts do
GRADED = const(OWN + 8)  # 1 once a response has been neither a reward nor a penalty
NOISE = const(OWN + 9)  # the standard deviation of one response, on the scale of levels
WORSE = const(OWN + 10)  # CUSUM of responses above their arms' means
BETTER = const(OWN + 11)  # and below
TYPICAL = const(OWN + 12)  # mean loss of actions taken at random
TYPICAL_LEVEL = const(OWN + 13)
DRAWN = const(OWN + 14)  # actions taken from the walk, or credited to a prior
CURSOR = const(OWN + 15)  # the arm whose bound was refreshed last
STALENESS = const(OWN + 16)  # grows until the counts are due to fade
FADING = const(OWN + 17)  # 1 while the cursor's lap fades them
UNSCOUTED = const(OWN + 18)  # grows until a scout is due
AXIS = const(OWN + 19)  # the neighbour to look at: its axis,
SCALE = const(OWN + 20)  # log2 of its distance,
BACKWARD = const(OWN + 21)  # and its direction
TREE = const(OWN + 22)  # offsets from the automaton of the tournament,
ARMS = const(OWN + 23)  # and the arms
UNORDERED = const(OWN + 24)  # 1 if no grid was given
LOG_USED = const(OWN + 25)
NOISE_SAMPLES = const(OWN + 26)
TYPICAL_SAMPLES = const(OWN + 27)
SCOUT_PULLS = const(OWN + 28)
SCOUT_LOSSES = const(OWN + 29)
SCOUT_PERIOD = const(OWN + 30)
SCOUT_AT = const(OWN + 31)  # the scouts' place in the walk
WALK_AT = const(OWN + 32)
WALK_STEP = const(OWN + 33)
TAKEN = const(OWN + 34)  # iterations since the last decision
FAVOURITES = const(OWN + 35)  # how many the prior has named
FAVOURITES_TRIED = const(OWN + 36)
AXES = const(OWN + 37)
SIZES = const(OWN + 38)  # 3 words: the points on each axis
PITCHES = const(OWN + 41)  # 3 words: the actions between two of them
FAVOURITE = const(OWN + 44)  # MOST_FAVOURITES words: hint << 16 | action, best first
MOST_FAVOURITES = const(8)
LOSS = const(FAVOURITE + MOST_FAVOURITES)  # the response being learned from

KNOWN = const(0)  # purposes: an arm with the best bound, or a promising neighbour
WALKED = const(1)  # a new action from the walk
NEARBY = const(2)  # a new neighbour of the leader
FAVOURED = const(3)  # a new action that the prior favours
SCOUTING = const(4)  # any action, to see whether it has become better than the leader

# Memory: two tables, the places of the actions, then the tournament and the arms.
LOGARITHMS = const(MEMORY)  # 1024 half-words
ARCSINES = const(LOGARITHMS + 2048)  # 258 half-words
PLACES = const(ARCSINES + 516)  # a half-word for each action, or for each hash of one
MOST_PLACES = const(8192)
ARM_BITS = const(11)

# An arm's words.
ITS_ACTION = const(0)
PULLS = const(1)  # in sixteenths
MEAN = const(2)  # loss, with MEAN_BITS of fraction
LEVEL = const(3)  # the mean on a scale where the noise is the same for all means
LOG_PULLS = const(4)
ARM_BYTES = const(20)
MEAN_BITS = const(14)
ONE_PULL = const(16)
