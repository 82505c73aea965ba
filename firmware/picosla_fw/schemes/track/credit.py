"""What scouts may lose. It grows faster the more the sites have been seen to change, so a still plant is left alone.

Credit is in 65,536ths of the usual gap. The volatility is the square of a gap's change in one probe, in 2²⁴ths.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    OCTAVE,
    ONE,
    VARIANCE,
    clip,
    exp2,
    larger,
    log2,
    magnitude,
    minus,
    over,
    root,
    smaller,
)
from picosla_fw.schemes.track.sites import gap_of, shortfall_of, site_at, size_of_gap

_FIRST_CREDIT = const(23000)
_FIRST_CREDIT_ON_ONE_AXIS = const(120000)  # more, which falls with the square of the axes
MOST_CREDIT = const(320000)
_LEAST_INCOME = const(55)
_EARLY_INCOME = const(18000)  # more: this over the leader's age
_INCOME_SHARE = const(560)  # fraction of √volatility
_JUMP_CREDIT = const(3400)  # fraction of the square of a jump in the level
PROBE_COST = const(230)  # fraction: even a scout that loses nothing is a disturbance

# A rover is due at 65,536.
_LEAST_ROVERS = const(25)
_EARLY_ROVERS = const(17000)  # a probe's share is this over the leader's age
_ROVER_SHARE = const(57)  # fraction of the income
_JUMP_ROVERS = const(6400)  # fraction of a jump

# The zeal, in sizes. After a climb from a start, it is low if the hill is a tiny part of the space.
_SMALL_HILL = const(1800)  # below 1: the share of the space under which it falls,
_SMALL_HILL_RATE = const(1200)  # by this fraction
_START_CAUTION = const(380)
_HIGH_GROUND = const(790)  # fraction of the way from the worst reading to the level: higher counts no more
_HIGH_ZEAL = const(800)  # gained by a scout, in proportion to that fraction
_LOW_ZEAL = const(100)  # and lost by each
_LEAST_ZEAL = const(1300)  # below 1
_MOST_ZEAL = const(610)

_FIRST_VOLATILITY = const(790)
_LEAST_VOLATILITY = const(140)
_VOLATILITY_KEPT = const(921)  # fraction, at each site that is read again
_WORSENING_SHARE = const(560)  # fraction: a site that got worse is little reason to look again
_LONGEST_AGE = const(77)  # a gap that is older has had time to change and change back
_FIRST_COUPLING = const(1003)


@micropython.viper
def begin_scouting(base: int) -> None:
    """For the first peak of a search. Until now the sites' readings were all there was to compare."""
    state = signed32(base)
    axes = state[at.AXES]
    state[at.LEADING] = 1
    state[at.BORN] = state[at.CLOCK]
    crossing = 1
    for axis in range(axes):
        crossing = larger(crossing, state[at.SIZE + axis] // state[at.MAX_STEP + axis])
    state[at.TRIP] = 16 + (crossing - 1) * axes * axes // 6  # on one axis a rover sees much on its way, so it is cheap
    state[at.CREDIT] = _FIRST_CREDIT + _FIRST_CREDIT_ON_ONE_AXIS // (axes * axes)
    state[at.CHANGE_TIME] = 100
    state[at.CHANGE] = 100 * _FIRST_VOLATILITY >> 8
    _reset_coupling(base)
    _set_income(base)
    size = int(size_of_gap(base, int(minus(state[at.LEVEL], state[at.WORST])))) - OCTAVE // 2
    state[at.USUAL_GAP] = larger(size, state[at.UNIT] + 2 * OCTAVE)
    for number in range(state[at.SITES]):
        site_at(base, number)[at.ITS_LEAD] = state[at.LEVEL]
    if state[at.SITES] < 6:
        size = (int(_hill_share(base)) + _SMALL_HILL) * _SMALL_HILL_RATE >> 10
        size = smaller(size, 0) - _START_CAUTION
        state[at.ZEAL] = size
        size = int(exp2(size))
        state[at.CREDIT] = state[at.CREDIT] * size >> 10


@micropython.viper
def _hill_share(base: int) -> int:
    """A size: the share of the space that the leader's hill fills, and so the chance that a rover meets one like it."""
    state = signed32(base)
    width = (larger(state[at.USUAL_GAP], state[at.SPAN]) - state[at.UNIT] >> 1) - 13 * OCTAVE
    share = 0
    for direction in range(state[at.AXES]):
        size = int(log2(state[at.BASIS + 17 * direction])) + width
        share += smaller(size, 0)
    return share


@micropython.viper
def learn_ground(base: int, shortfall: int) -> None:
    """From a scout to a new setting. High ground there is a reason to send more, and the floor to send fewer."""
    state = signed32(base)
    depth = int(minus(state[at.LEVEL], state[at.WORST]))
    size = int(size_of_gap(base, shortfall)) - int(size_of_gap(base, depth))
    high = ONE - int(exp2(smaller(size, 0))) if shortfall > 0 else ONE
    high = smaller(high, _HIGH_GROUND)
    spur(base, (high * _HIGH_ZEAL >> 10) - _LOW_ZEAL)


@micropython.viper
def spur(base: int, size: int) -> None:
    state = signed32(base)
    size = clip(state[at.ZEAL] + size, smaller(state[at.ZEAL], -_LEAST_ZEAL), _MOST_ZEAL)
    state[at.ZEAL] = size


@micropython.viper
def _reset_coupling(base: int) -> None:
    state = signed32(base)
    state[at.COUPLING] = _FIRST_COUPLING
    state[at.COUPLING_TOP] = _FIRST_COUPLING
    state[at.COUPLING_BOTTOM] = ONE


@micropython.viper
def _set_income(base: int) -> None:
    state = signed32(base)
    volatility = clip((state[at.CHANGE] << 8) // state[at.CHANGE_TIME], 0, 1 << 17)
    state[at.VOLATILITY] = volatility + _LEAST_VOLATILITY
    state[at.INCOME] = (int(root(volatility << 8)) * _INCOME_SHARE >> 10) + _LEAST_INCOME


@micropython.viper
def earn(base: int, jump: int) -> None:
    """For a probe on the peak, at which the level jumped by that height."""
    state = signed32(base)
    income = state[at.INCOME]
    squared = state[at.AXES] * state[at.AXES]
    age = state[at.CLOCK] - state[at.BORN] & 0x3FFFFFFF
    rover = _LEAST_ROVERS + (_EARLY_ROVERS // (age + 50) + (income * _ROVER_SHARE >> 10)) // squared
    zeal = int(exp2(state[at.ZEAL]))
    income = (income + _EARLY_INCOME // (age + 50)) * zeal >> 10
    rover = rover * zeal >> 10
    if jump:
        size = int(log2(magnitude(jump))) - 2 * OCTAVE + state[at.UNIT] - state[at.USUAL_GAP]
        share = int(exp2(smaller(size, 0)))
        if share > ONE // 8:  # what gradual changes have taught may not hold for a sudden one
            _reset_coupling(base)
        share = share * share >> 10
        income += share * _JUMP_CREDIT >> 4
        rover += (share * _JUMP_ROVERS >> 4) // squared
    if state[at.CREDIT] < MOST_CREDIT:
        state[at.CREDIT] += income
    if state[at.ROVER] < 4 * VARIANCE:
        state[at.ROVER] += 16 * rover // state[at.TRIP] + int(state[at.TRIP] > 16 and rover > 0)


@micropython.viper
def charge(base: int, lead: int, reading: int) -> None:
    """For a probe away from the peak, whose reading is `lead`."""
    state = signed32(base)
    gap = clip(int(gap_of(base, int(minus(lead, reading)))), 0, 2 * ONE)
    state[at.CREDIT] = larger(state[at.CREDIT] - (gap + PROBE_COST << 6), -256 * VARIANCE)


@micropython.viper
def learn_change(base: int, number: int, shortfall: int) -> None:
    """From a site that is read again: how fast gaps change, and how far they go with the leader's own changes."""
    state = signed32(base)
    gap = int(gap_of(base, shortfall))
    shared = int(gap_of(base, int(shortfall_of(base, number, 0))))
    own = clip(int(gap_of(base, int(shortfall_of(base, number, ONE)))) - shared, -2 * ONE, 2 * ONE)
    gap = clip(gap - shared, -2 * ONE, 2 * ONE)
    error = clip(gap - (own * state[at.COUPLING] >> 10), -ONE, ONE)
    # The coupling is the slope of a regression that forgets, and is drawn toward its first value.
    kept = _VOLATILITY_KEPT
    top = (state[at.COUPLING_TOP] - _FIRST_COUPLING >> 1) * kept >> 9
    state[at.COUPLING_TOP] = top + _FIRST_COUPLING + (gap * own * 20 >> 10)
    bottom = (state[at.COUPLING_BOTTOM] - ONE >> 1) * kept >> 9
    state[at.COUPLING_BOTTOM] = bottom + ONE + (own * own * 20 >> 10)
    top = clip(int(over(state[at.COUPLING_TOP], state[at.COUPLING_BOTTOM])), 0, ONE)
    state[at.COUPLING] = top
    noise = int(exp2(smaller(state[at.NOISE] - state[at.USUAL_GAP], 0)))
    square = larger(error * error - 2 * noise * noise >> 4, 0)
    square = square * 3 >> 1 if error < 0 else square * _WORSENING_SHARE >> 10
    age = state[at.CLOCK] - site_at(base, number)[at.ITS_TIME] & 0x3FFFFFFF
    state[at.CHANGE] = ((state[at.CHANGE] >> 1) * kept >> 9) + square
    state[at.CHANGE_TIME] = (state[at.CHANGE_TIME] * kept >> 10) + smaller(age, _LONGEST_AGE) + 1
    _set_income(base)
