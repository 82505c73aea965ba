"""Where `track` keeps each thing that it knows. Its memory is signed 32-bit words, and these are their numbers.

The formats are those of arithmetic.py. A *setting* here is one index for each axis that has more than one value.
"""

from picosla_fw.dialect import const

# What the scheme is doing, as kept in MODE.
SURVEYING = const(0)
CHECKING = const(1)
RESTING = const(2)
CLIMBING = const(3)
CLIMBED = const(4)
FOLLOWING = const(5)
SCOUTING = const(6)

BROKEN = const(1)  # flags for `tell`
WITH_MARGIN = const(2)

MOST_SITES = const(32)
MOST_BOXES = const(16)
MOST_SUGGESTIONS = const(9)  # a start, and eight from a prior
CENTRE = const(-1)  # stands for the constant 1 where a direction is expected

# One instruction reaches the first 32 words, so the busiest come first.
AXES = const(0)
TERMS = const(1)  # how many terms the model has
RANDOM = const(2)
CLOCK = const(3)  # the readings so far
BOXES = const(4)  # the user's, and then the fences

# A new search forgets everything from here to FORGOTTEN_END.
MODE = const(5)
LEVEL = const(6)  # reading: what the anchor gives
UNIT = const(7)  # size: the change in the reading that is a height of 1
NOISE = const(8)  # size: the standard deviation of one reading
KNEE = const(9)  # size: readings smaller than this are compared by difference, and larger ones by ratio
SPAN = const(10)  # size: that of the level and the knee together
SITES = const(11)
USUAL_GAP = const(12)  # size: how far a typical setting falls short of the leader
CREDIT = const(13)  # what scouts may still lose, in 65,536ths of the usual gap
SHRINK = const(14)  # the latest probe's terms were divided by 2 to this power
RADIUS = const(15)  # its squared distance from the origin, after that division
DEVIATION = const(16)  # how far its height may differ from the model's, after that division
PURPOSE = const(17)  # why this probe was chosen; each mode has its own numbers
STEPS = const(18)  # probes since this mode began
OUTLIER = const(19)  # the sign of the last reading's error if it was far out, or 0
LAST_ERROR = const(20)  # fraction of its deviation
PEAK_DRIFT = const(21)  # size: the variance that each slope gains in a probe, over that of the noise
LEVEL_DRIFT = const(22)  # size: the same for the level
MIRRORED = const(23)  # the next dither is the reverse of the last
HELD = const(24)  # probes for which the reading has been good enough
CURSOR = const(25)  # the site that is rated next
ROVER = const(26)  # in 65,536ths: at 1, a scout goes to the tour's next setting
OPPOSITE = const(27)  # two sizes: of the largest negative reading lately, and of the largest positive one
LEADING = const(29)  # a peak has been followed since the search began
CHALLENGING = const(30)  # this climb is of a rival to that peak

# readings.py
NOISE_SAMPLES = const(31)
NOISE_LEVEL = const(32)  # size: the level at which the noise was measured
PREVIOUS = const(33)  # reading: the last at a setting that is read again, or the mean of the last few on the peak
WORST = const(34)  # reading: the lowest since the search began

# survey.py and checks.py
SUGGESTED = const(35)
TRUSTED = const(36)  # the best suggestion is climbed without a survey
LEFT = const(37)  # probes before the survey ends
FLAT = const(38)  # laps of the walk that showed only noise
SEEN = const(39)  # the reading is known to depend on the setting
FLOOR = const(40)  # reading: the lowest site's
RANGE = const(41)  # size: from there to the highest site's
MEAN = const(42)  # the sites' mean, as a fraction of the range
SPREAD = const(43)  # their standard deviation, likewise
EXTENDED = const(44)  # probes that have been added to the survey
CHECKED = const(45)  # the site that is being read again
TOTAL = const(46)
ROUNDS = const(47)  # climbs that ended short of good enough

# climb.py
TRUST = const(48)  # fraction: the longest step that the model may take
SINCE = const(49)  # probes since the unit last changed
STALLED = const(50)  # probes since a climb last gained
OPENED = const(51)  # probes that have gone to choosing the first unit
FAILED = const(52)  # the last step gained little; or -1, its reading was too good to believe at once
ROUGHNESS = const(53)  # fraction: the mean of a climb's recent errors

# follow.py
LAG = const(54)  # fraction: how far the latest surprises have agreed with the corrections before them

# credit.py
BORN = const(55)  # the CLOCK when it first followed a peak
TRIP = const(56)  # in 16ths: how much dearer max_step makes a rover
CHANGE = const(57)  # the squared surprises of sites that were read again, in 65,536ths
CHANGE_TIME = const(58)  # and the probes over which they built up
VOLATILITY = const(59)  # the one over the other, in 2²⁴ths
INCOME = const(60)  # the credit that a probe earns
COUPLING = const(61)  # fraction: how much of a change in the leader's reading is its own, not shared by all settings
COUPLING_TOP = const(62)
COUPLING_BOTTOM = const(63)
ZEAL = const(64)  # size: a factor on what scouts and rovers earn

# rating.py and rivals.py
VARIETY = const(65)  # the variance of the sites' gaps, in 65,536ths
SUMS = const(66)  # three, toward the next USUAL_GAP and VARIETY
RIVAL = const(69)  # the site that is most worth climbing, or -1
RIVAL_COST = const(70)
HILLS = const(71)  # rivals that proved to be on hills of their own
OLD_LEVEL = const(72)  # the leader's LEVEL, UNIT and NOISE, while a rival is climbed
OLD_UNIT = const(73)
OLD_NOISE = const(74)
OLD_SPAN = const(75)

# proposals.py and scout.py
PROPOSAL_ODDS = const(76)
PROPOSALS = const(77)
LEAD = const(78)  # reading: the leader's, just before the scout
SHORTFALL = const(79)  # reading: by how much the scout fell short of it
READS = const(80)

# proof.py
PROVEN = const(81)  # whether the leader is known to be more than noise
DIM = const(82)  # size: the height above the worst reading at which a hill that was chosen in dim light is doubted
BLANKS = const(83)  # while the signal is in doubt, the count of the test
SHOWN = const(84)  # the CLOCK when a scout last read far from the leader

# manners.py
STRIKES = const(85)
HELD_READING = const(86)
DEAD_READS = const(87)  # readings in a row that say the plant has tripped
DEAD_BELOW = const(88)  # reading

# riding.py
RIDING = const(89)  # probes left
RIDE_STEPS = const(90)
AWAY = const(91)  # 1 or -1: the way from the limit
FORGOTTEN_END = const(92)

# What outlasts a search.
UNDECIDED = const(92)  # the mode has yet to choose its next target
LOST = const(93)  # it has said that there is no signal
FRUITLESS = const(94)  # probes that have shown none
REST_LENGTH = const(95)
LAST_READING = const(96)
QUANTUM = const(97)  # size: the least difference that two readings in a row have shown, or 0
MISSES = const(98)
HAS_LAST_GOOD = const(99)
BREAKS = const(100)  # of limits, and trips
BREAKS_RUNNING = const(101)  # in a row
MARGIN_UNIT = const(102)  # size, or 0 while no margin has been given
MARGIN = const(103)
MARGIN_NOISE = const(104)

# What search.py writes before each call, and reads after it.
READING_BITS = const(105)  # a 32-bit float
MARGIN_BITS = const(106)  # another, if one is given
OFFSET_STAGE = const(107)  # how far it is with a constant that may have to be taken off each reading
OFFSET_BITS = const(108)  # a float: the first reading
ROUNDING_BITS = const(109)  # and another: what rounding took from it
STATE = const(110)
BEST_READING = const(111)

# What search.py and layout.py write once.
MAXIMISING = const(112)
HAS_GOOD = const(113)
GOOD = const(114)  # reading
HAS_REST = const(115)
LONGEST_REST = const(116)
PATIENCE = const(117)  # probes without a signal before saying so
SUGGESTIONS = const(118)
FIXED_BOXES = const(119)  # the user's, which come first and never expire
ALLOWED_AT = const(120)  # the byte at which a bit for each action begins, or 0
ACTIONS = const(121)  # how many such bits there are
RESTRAINED = const(122)  # some axis has a max_step, or relays

# One word for each axis. First what layout.py writes.
SIZE = const(123)
PITCH = const(SIZE + 16)  # place: between neighbouring values, or 0 on a log axis
KNOTS_AT = const(PITCH + 16)  # the word at which a log axis's knots begin
MAX_STEP = const(KNOTS_AT + 16)  # in indices
RELAYS = const(MAX_STEP + 16)
WALK_STEP = const(RELAYS + 16)  # place
TOUR_STEP = const(WALK_STEP + 16)  # in indices
REST = const(TOUR_STEP + 16)

# Settings.
SETTING = const(REST + 16)  # where the plant is
TARGET = const(SETTING + 16)  # where the mode wants it
ANCHOR = const(TARGET + 16)  # the best so far of a climb, or the centre of the peak that is followed
OLD_ANCHOR = const(ANCHOR + 16)
LAST_GOOD = const(OLD_ANCHOR + 16)
FIRST_GOOD = const(LAST_GOOD + 16)
CANDIDATE = const(FIRST_GOOD + 16)
PROPOSAL = const(CANDIDATE + 16)  # the best candidate since the last scout
SUSPECT = const(PROPOSAL + 16)  # what may have tripped the plant
MARGIN_SETTING = const(SUSPECT + 16)  # where MARGIN was measured

WALK = const(MARGIN_SETTING + 16)  # place
TOUR = const(WALK + 16)  # in indices
POINT = const(TOUR + 16)  # a setting in the form that sites keep
MARGIN_SLOPE = const(POINT + 16)  # for one index, in 256ths

# One word for each of the model's directions, in lengths of that direction.
OFFSET = const(MARGIN_SLOPE + 17)  # of the probe from the origin; CENTRE comes before it
SUMMIT = const(OFFSET + 16)  # of the model's peak
STRIDE = const(SUMMIT + 16)  # of the next value on its axis
DITHER = const(STRIDE + 16)
SLOPE_DOUBT = const(DITHER + 16)  # the standard deviation of its slope
MOMENTUM = const(SLOPE_DOUBT + 16)  # the recent corrections to its slope

# The model. Each direction is 16 places, one for each axis, and CENTRE's is the origin.
ORIGIN = const(MOMENTUM + 16)
BASIS = const(ORIGIN + 16)
OLD_BASIS = const(BASIS + 256)
TERM_OF = const(OLD_BASIS + 256 + 18)  # + 17 i + j: the term that multiplies directions i and j, or -1
MOST_TERMS = const(46)
COEFFICIENT = const(TERM_OF + 17 * 16)  # height
FEATURE = const(COEFFICIENT + MOST_TERMS)  # fraction
GAIN = const(FEATURE + MOST_TERMS)

SUGGESTION = const(GAIN + MOST_TERMS)  # settings

# A box is the lowest and the highest index on each axis, and the probes that it has left.
BOX = const(SUGGESTION + 16 * MOST_SUGGESTIONS)
BOX_HIGH = const(16)
BOX_LIFE = const(32)
BOX_WORDS = const(33)

# A site is a setting that was read.
SITE = const(BOX + BOX_WORDS * MOST_BOXES)
ITS_READING = const(0)
ITS_LEAD = const(1)  # reading: the leader's at the time
ITS_TIME = const(2)
ITS_GAP = const(3)  # fraction: of the usual gap, or in a survey of the range
ITS_DOUBT = const(4)  # how far that may have changed: a variance, in 16,384ths
ITS_WEIGHT = const(5)  # in the survey's model
ITS_MERIT = const(6)  # what that model is fitted to
IS_CLIMBED = const(7)
ITS_POINT = const(8)  # for each axis, index << 11 | place >> 14
SITE_WORDS = const(24)

CLOSENESS = const(SITE + SITE_WORDS * MOST_SITES)  # half-words: of each site to each
COVARIANCE = const(CLOSENESS + MOST_SITES * MOST_SITES // 2)  # TERMS by TERMS variances; knots and bits follow it

KNOTS = const(129)  # a log axis has this many indices, and then as many places
