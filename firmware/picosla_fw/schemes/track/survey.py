"""Looks over the whole space for a hill to climb, makes sure that it is not noise, and rests if there is none.

A small Gaussian process is fitted to the sites' merits, which are half rank and half reading, so that neither a few
huge readings nor a flat floor hides the rest. The next probe is the best of a few dozen candidates by

    merit + boldness × deviation − (a penalty near the ends of the axes) − (one for the effort of getting there)

If the sites show dips between hills it goes on for longer. While all may be noise, it takes the tour instead.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    OCTAVE,
    ONE,
    WHOLE_AXIS,
    clip,
    exp2,
    in_units,
    larger,
    magnitude,
    minus,
    roll,
    root,
    size_of,
    smaller,
)
from picosla_fw.schemes.track.climb import SITE_STEP, begin_climb, most_rounds
from picosla_fw.schemes.track.readings import note_repeat
from picosla_fw.schemes.track.sites import (
    SURVEY_SHARPNESS,
    TOUCHING,
    closeness_at,
    closeness_row,
    distance_to,
    find_site,
    point_of,
    remember,
    set_point,
    setting_of_site,
    site_at,
    top_site,
)
from picosla_fw.schemes.track.space import (
    copy,
    draw_anywhere,
    draw_unvisited,
    effort,
    index_at,
    is_allowed,
    jitter,
    make_allowed,
)

# The length of a survey, in fractions of a probe. It is shorter when the search may stop at good enough.
_SURVEY = const(3000)
_SURVEY_PER_AXIS = const(6600)
_LONGEST_SURVEY = const(31000)
_QUICK_SURVEY_PER_AXIS = const(2000)
_LATER_SURVEY = const(15000)

# It is longer among several hills, and shorter on a plateau.
_BETWEEN = const(850)  # fraction: B is between A and C if AB² + BC² is less than this much of AC²
_LEAST_DIP = const(50)  # fraction of the range
_HILL_SURVEY = const(15000)  # more, for dips as deep as the range; twice that on several axes
_MOST_HILL_SURVEY = const(12000)
_NEAR_BEST = const(22)  # fraction of the range: a reading so near to the best counts as three
_EARLY_SITES = const(10)  # then one is read again, so that a run that ends early can tell noise from a peak
_GLANCE = const(4)  # sites that are read on a lone axis even after a start

_CANDIDATES = const(36)
_JITTER = const(110)  # fraction of an axis
_RANK_SHARE = const(550)  # fraction of a site's merit
_UNSEEN_MERIT = const(520)  # fraction: what is expected far from every site
_CLIMBED_MERIT = const(120)  # the most, above that, of a hill that was not good enough
_BOLDNESS = const(590)
_BOLDNESS_ON_ONE_AXIS = const(520)  # more, which falls with the square of the axes: few axes can be covered
_QUICK_BOLDNESS = const(450)
_END_PENALTY = const(630)  # hardware is built so that its best setting is seldom at the end of its range
_EFFORT_PENALTY = const(12)

LAP = const(40)  # probes of the tour between checks, while all that it reads may be noise
_STANDS_OUT = const(3000)  # fraction of the sites' standard deviation
DWELL = const(6)  # probes that a plant may need to recover from a trip


@micropython.viper
def begin_survey(base: int) -> None:
    """Carry on from the sites that there are."""
    state = signed32(base)
    length = _SURVEY + _SURVEY_PER_AXIS * state[at.AXES]
    length = smaller(length, _LONGEST_SURVEY)
    if state[at.HAS_GOOD]:
        length = _LATER_SURVEY if state[at.SITES] > 3 else _QUICK_SURVEY_PER_AXIS * state[at.AXES] + 2 * ONE
    state[at.LEFT] = length >> 10
    state[at.MODE] = at.SURVEYING
    state[at.STEPS] = 0


@micropython.viper
def restart(base: int, trusted: int) -> None:
    """Forget the landscape. The suggestions are read first and, if they are `trusted`, the best is climbed at once."""
    state = signed32(base)
    for slot in range(at.MODE, at.FORGOTTEN_END):
        state[slot] = 0
    state[at.RIVAL] = -1
    state[at.TRUSTED] = trusted
    begin_survey(base)


@micropython.viper
def survey_learn(base: int, reading: int) -> None:
    state = signed32(base)
    if state[at.FLAT] and state[at.SITES] > 7 and int(stands_out(base, reading)):
        state[at.LEFT] = 0
    share = int(share_of(base, reading))
    set_point(base, at.SETTING)
    number = int(find_site(base))
    if number >= 0:
        if not state[at.NOISE]:
            state[at.PREVIOUS] = site_at(base, number)[at.ITS_READING]
            note_repeat(base, reading)
            return  # the first reading stands, since the survey may have tripped the plant
    elif not state[at.FLAT] and state[at.SITES] > 3 and magnitude(share - ONE) < _NEAR_BEST and state[at.LEFT] > 0:
        state[at.LEFT] = larger(state[at.LEFT] - 2, 0)
    remember(base, at.SETTING, reading, reading)


@micropython.viper
def stands_out(base: int, reading: int) -> int:
    state = signed32(base)
    apart = int(share_of(base, reading)) - state[at.MEAN]
    return int(magnitude(apart) > state[at.SPREAD] * _STANDS_OUT >> 10)


@micropython.viper
def share_of(base: int, reading: int) -> int:
    """A reading as a fraction of the way from the lowest site to the highest."""
    state = signed32(base)
    share = clip(int(in_units(int(minus(reading, state[at.FLOOR])), state[at.RANGE])), -16 * ONE, 16 * ONE)
    return share


@micropython.viper
def rate_sites(base: int) -> None:
    """Work out each site's merit, and the mean and spread of their readings."""
    state = signed32(base)
    sites = state[at.SITES]
    lowest = site_at(base, 0)[at.ITS_READING]
    highest = lowest
    for number in range(sites):
        reading = site_at(base, number)[at.ITS_READING]
        lowest = smaller(lowest, reading)
        highest = larger(highest, reading)
    state[at.FLOOR] = lowest
    highest = int(minus(highest, lowest))
    size = size_of(highest)
    state[at.RANGE] = size
    total = 0
    squares = 0
    for number in range(sites):
        site = site_at(base, number)
        reading = site[at.ITS_READING]
        rank = 0
        for other in range(sites):
            apart = site_at(base, other)[at.ITS_READING]
            rank += int(reading > apart) + int(reading >= apart)
        rank = (rank << 9) // sites
        share = int(share_of(base, reading))
        total += share
        squares += share * share
        merit = (rank * _RANK_SHARE + share * (ONE - _RANK_SHARE) >> 10) - _UNSEEN_MERIT
        site[at.ITS_MERIT] = smaller(merit, _CLIMBED_MERIT) if site[at.IS_CLIMBED] else merit
        site[at.ITS_GAP] = larger(ONE - rank - (ONE >> 1) // sites - 8, 0)
    total //= sites
    state[at.MEAN] = total
    state[at.SPREAD] = int(root(squares // sites - total * total))


@micropython.viper
def survey_choose(base: int) -> int:
    """Set the target and return 1, or pass to another mode and return 0."""
    state = signed32(base)
    while state[at.SUGGESTED] < state[at.SUGGESTIONS]:
        copy(base, at.TARGET, at.SUGGESTION + 16 * state[at.SUGGESTED])
        state[at.SUGGESTED] += 1
        if int(is_allowed(base, at.TARGET)):
            return 1
    if not state[at.SITES]:
        state[at.TRUSTED] = 0
        for axis in range(state[at.AXES]):
            index = index_at(base, state, axis, WHOLE_AXIS >> 1)
            state[at.CANDIDATE + axis] = index
        jitter(base, ONE // 10, -1)
        return int(_take_allowed(base))
    rate_sites(base)
    if state[at.LEFT] == 0 and not (state[at.FLAT] or state[at.HAS_GOOD] or state[at.SEEN] or state[at.TRUSTED]):
        more = int(_other_hills(base)) * _HILL_SURVEY >> 10
        more = smaller(more, _MOST_HILL_SURVEY) * smaller(state[at.AXES], 2) >> 10
        state[at.LEFT] = larger(more - state[at.EXTENDED], 0)
        state[at.EXTENDED] += state[at.LEFT]
    top = int(top_site(base, 1))
    if top < 0 or (state[at.LEFT] <= 0 and state[at.ROUNDS] >= most_rounds(state)):
        top = int(top_site(base, 0))
    if state[at.TRUSTED] and state[at.AXES] == 1 and not state[at.RESTRAINED] and state[at.SITES] < _GLANCE:
        if state[at.LEFT] > 0 and not state[at.HAS_GOOD]:  # one axis is cheap to look along before settling on a hill
            state[at.LEFT] -= 1
            if int(_choose_by_model(base, top)):
                return 1
    if state[at.TRUSTED] or state[at.LEFT] <= 0:
        if state[at.TRUSTED] or state[at.SEEN]:
            begin_climb(base, top, 0 if state[at.TRUSTED] else SITE_STEP)
            state[at.TRUSTED] = 0
        else:
            state[at.MODE] = at.CHECKING
            state[at.CHECKED] = top
            state[at.PREVIOUS] = site_at(base, top)[at.ITS_READING]
            state[at.STEPS] = 0
            state[at.READS] = 0
            state[at.TOTAL] = 0
            state[at.NOISE_SAMPLES] = 0
        return 0
    setting_of_site(base, at.ANCHOR, int(top_site(base, 0)))
    if state[at.SITES] >= _EARLY_SITES and not (state[at.STEPS] or state[at.NOISE] or state[at.HAS_GOOD]):
        state[at.STEPS] = 1
        copy(base, at.TARGET, at.SETTING if state[at.RESTRAINED] else at.ANCHOR)
        return 1
    state[at.LEFT] -= 1
    if not state[at.FLAT]:
        return int(_choose_by_model(base, top))
    # One axis is soon covered. What is left to rule out is a plant that the tour itself keeps tripping.
    if state[at.FLAT] & 1 and state[at.AXES] == 1 and state[at.LEFT] % DWELL != DWELL - 1 and state[at.SITES] > 7:
        if int(is_allowed(base, at.TARGET)) and state[at.FRUITLESS] > smaller(state[at.SIZE], 128) + LAP:
            return 1
    if not (state[at.SUGGESTIONS] and state[at.AXES] > 1 and state[at.LEFT] & 1):
        draw_unvisited(base)
    else:
        # A narrow peak is most likely near the start, or near where it was lost, but how near is unknown.
        copy(base, at.CANDIDATE, at.SUGGESTION)
        chance = roll(state)
        jitter(base, int(exp2(-2 * OCTAVE - 5 * chance)), -1)
    return int(_take_allowed(base))


@micropython.viper
def _other_hills(base: int) -> int:
    """A fraction: the sum of the dips between the best site and each other one. A single hill has none."""
    state = signed32(base)
    axes = state[at.AXES]
    number = int(top_site(base, 0))
    top = point_of(base, number)
    from_top = signed32(base + 4 * at.GAIN)  # which is free between probes
    for number in range(state[at.SITES]):
        site = site_at(base, number)
        distance = distance_to(top, site, axes)
        from_top[number] = distance
    total = 0
    for number in range(state[at.SITES]):
        site = site_at(base, number)
        point = point_of(base, number)
        most = from_top[number] * _BETWEEN >> 10
        lowest = site[at.ITS_READING]
        for other in range(state[at.SITES]):
            between = site_at(base, other)
            if between[at.ITS_READING] < lowest and from_top[other] < most:
                distance = distance_to(point, between, axes)
                if distance + from_top[other] < most:
                    lowest = between[at.ITS_READING]
        dip = int(share_of(base, site[at.ITS_READING])) - int(share_of(base, lowest))
        total += larger(dip - _LEAST_DIP, 0)
    return total


@micropython.viper
def _take_allowed(base: int) -> int:
    for _ in range(8):
        if int(make_allowed(base)):
            break
        draw_anywhere(base)
    copy(base, at.TARGET, at.CANDIDATE)
    return 1


@micropython.viper
def _choose_by_model(base: int, top: int) -> int:
    state = signed32(base)
    axes = state[at.AXES]
    sites = state[at.SITES]
    # Two sweeps of Gauss-Seidel, from the last weights, bring Σ closeness × weight near to each site's merit.
    for turn in range(2 * sites):
        number = turn % sites
        row = closeness_row(base, number)
        weight = site_at(base, number)[at.ITS_MERIT] << 12
        for other in range(sites):
            weight -= row[other] * site_at(base, other)[at.ITS_WEIGHT]
        weight = clip(weight // (TOUCHING + 96), -4 * ONE, 4 * ONE)
        site_at(base, number)[at.ITS_WEIGHT] = weight
    boldness = _QUICK_BOLDNESS if state[at.HAS_GOOD] else _BOLDNESS + _BOLDNESS_ON_ONE_AXIS // (axes * axes)
    boldness += boldness // sites
    highest = -(1 << 29)
    candidates = _CANDIDATES if axes <= 8 else _CANDIDATES // 2
    for turn in range(candidates):
        # Half come from anywhere. The others lie near the best site, near a good one, or near the best candidate.
        if turn & 1:
            number = top
            if turn & 2:
                number = int(_good_site(base))
            setting_of_site(base, at.CANDIDATE, number)
            if 5 * turn > 3 * candidates and highest > -(1 << 29):
                copy(base, at.CANDIDATE, at.TARGET)
            chance = roll(state)
            jitter(base, _JITTER * (chance + 307) >> 10, -1)
        else:
            draw_anywhere(base)
        if int(make_allowed(base)):
            promise = int(_promise(base, boldness))
            if promise > highest:
                highest = promise
                copy(base, at.TARGET, at.CANDIDATE)
    if highest < -4 * ONE:  # every setting is a site already, so no other hill is left to find
        state[at.LEFT] = 0
        state[at.ROUNDS] = larger(state[at.ROUNDS], most_rounds(state))
    return int(highest >= -4 * ONE)


@micropython.viper
def _good_site(base: int) -> int:
    """The best of three, drawn at random."""
    state = signed32(base)
    best = 0
    for turn in range(3):
        number = roll(state)
        number = number * state[at.SITES] >> 10
        if not turn or site_at(base, number)[at.ITS_MERIT] > site_at(base, best)[at.ITS_MERIT]:
            best = number
    return best


@micropython.viper
def _promise(base: int, boldness: int) -> int:
    """The candidate's. Its variance is taken as Π (1 − closeness²), which needs no matrix."""
    state = signed32(base)
    axes = state[at.AXES]
    set_point(base, at.CANDIDATE)
    point = signed32(base + 4 * at.POINT)
    sharpness = SURVEY_SHARPNESS // axes
    merit = 0
    variance = 1 << 18
    for number in range(state[at.SITES]):
        site = site_at(base, number)
        distance = distance_to(point, site, axes)
        if not distance:
            return -8 * ONE
        near = closeness_at(distance, sharpness)
        merit += near * site[at.ITS_WEIGHT]
        variance -= variance * (near * near >> 12) >> 12
    ends = 0
    for axis in range(axes):
        size = state[at.SIZE + axis]
        if size > 2:
            out = 2 * (point[axis] & 2047) - ONE
            out -= out // size
            out = out * out >> 10
            ends += out * out >> 10
    merit = (merit >> 12) + (int(root(variance)) * boldness >> 9) - (ends // axes * _END_PENALTY >> 10)
    if state[at.RESTRAINED]:
        ends = int(effort(base, at.CANDIDATE))
        merit -= smaller(ends, 64 * ONE) * _EFFORT_PENALTY >> 10
    return merit
