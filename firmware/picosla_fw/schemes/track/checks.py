"""Makes sure that a survey's best site is not noise, and rests the plant while there is no signal."""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import OCTAVE, ONE, clip, exp2, midway, root, smaller
from picosla_fw.schemes.track.climb import SITE_STEP, begin_climb
from picosla_fw.schemes.track.readings import note_repeat
from picosla_fw.schemes.track.sites import site_at
from picosla_fw.schemes.track.space import copy, is_allowed
from picosla_fw.schemes.track.survey import DWELL, LAP, rate_sites, restart, share_of, stands_out

_MOST_CHECKS = const(32)
_FIRST_REST = const(32)


@micropython.viper
def check_learn(base: int, reading: int) -> None:
    """The best of many noisy readings is always high, so read that site again before believing it.

    There is a signal if it stays well above the sites' mean, or if it repeats far more closely than the sites agree.
    """
    state = signed32(base)
    site = site_at(base, state[at.CHECKED])
    share = int(share_of(base, reading)) - state[at.MEAN]
    state[at.STEPS] += 1
    if not state[at.READS] and state[at.STEPS] <= DWELL and share < ONE // 4:
        if int(stands_out(base, site[at.ITS_READING])) and not state[at.FLAT]:
            return  # the survey may have tripped the plant
    note_repeat(base, reading)
    state[at.READS] += 1
    state[at.TOTAL] += share
    reads = state[at.READS]
    lead = (state[at.TOTAL] << 5) // int(root(reads << 10))
    scatter = int(exp2(smaller(state[at.NOISE] - state[at.RANGE], 0)))
    if state[at.NOISE] < state[at.QUANTUM] - 5 * OCTAVE // 4:  # the same reading each time: that was only a bound
        scatter //= reads
    repeats = int(scatter * (6 + 40 // (reads * reads)) < ONE)
    # On a plateau the best site is no better than most, so it is given time to show that it repeats.
    fading = int(state[at.TOTAL] < state[at.SPREAD] * (reads - 4) >> 1 and (8 * scatter > ONE or reads > 8))
    wary = smaller(state[at.FLAT], 2)  # each check that failed is one more chance for noise to pass
    if (
        state[at.RANGE]
        and reads > wary
        and (2 * lead > (7 + wary) * state[at.SPREAD] or (repeats and reads > 2 * wary))
    ):
        site[at.ITS_READING] = int(midway(reading, site[at.ITS_READING]))
        state[at.SEEN] = 1
        state[at.FLAT] = 0
        begin_climb(base, state[at.CHECKED], SITE_STEP)
        state[at.NOISE_SAMPLES] = reads
        state[at.PREVIOUS] = reading
        state[at.STEPS] = 1
    elif reads >= _MOST_CHECKS or not state[at.RANGE] or fading:
        spike = int(stands_out(base, site[at.ITS_READING]))
        site[at.ITS_READING] = reading
        state[at.MODE] = at.SURVEYING
        if spike and not state[at.FLAT] and state[at.LEFT] > -2:  # the next best site may be real
            state[at.LEFT] -= 1
            return
        state[at.FLAT] = state[at.FLAT] + 1 if state[at.FLAT] < 4 else 3
        state[at.LEFT] = LAP
        if state[at.FRUITLESS] >= state[at.PATIENCE]:
            _begin_rest(base)


@micropython.viper
def _begin_rest(base: int) -> None:
    """Each rest is twice as long as the last, and the search between two is a lap or two."""
    state = signed32(base)
    length = clip(2 * state[at.REST_LENGTH], _FIRST_REST, state[at.LONGEST_REST])
    state[at.REST_LENGTH] = length
    state[at.LEFT] = length
    state[at.FRUITLESS] = state[at.PATIENCE] - LAP
    state[at.LOST] = 1
    state[at.MODE] = at.RESTING
    state[at.OUTLIER] = 0
    rate_sites(base)
    copy(base, at.TARGET, at.REST if state[at.HAS_REST] and int(is_allowed(base, at.REST)) else at.SETTING)


@micropython.viper
def rest_learn(base: int, reading: int) -> None:
    """The rest ends early if three readings in a row stand out from the noise, as they do at dawn."""
    state = signed32(base)
    state[at.LEFT] -= 1
    state[at.OUTLIER] = (state[at.OUTLIER] + 1) * int(stands_out(base, reading))
    if state[at.OUTLIER] >= 3:
        restart(base, 0)
    elif state[at.LEFT] <= 0:
        state[at.MODE] = at.SURVEYING
        state[at.LEFT] = LAP
