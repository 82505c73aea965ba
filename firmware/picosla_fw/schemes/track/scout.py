"""While one peak is followed, reads other settings now and then, in case one of them has become better.

What scouts lose is charged to a credit. The credit grows faster the more the sites have been seen to change, so a still
landscape is soon left alone. It is spent on the candidate whose gap is smallest beside the doubt about that gap:

    odds = gap / √(variety × how far it is from every site + volatility × the age of the sites near it)

A *rover* goes instead to the next setting of the even walk, whatever the odds. It finds what no site hints at.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    HEIGHT,
    OCTAVE,
    ONE,
    VARIANCE,
    WHOLE_AXIS,
    clip,
    exp2,
    in_units,
    larger,
    log2,
    magnitude,
    midway,
    minus,
    over,
    roll,
    root,
    smaller,
)
from picosla_fw.schemes.track.climb import begin_climb
from picosla_fw.schemes.track.follow import begin_follow, learn_nearby, settle_level
from picosla_fw.schemes.track.model import COARSE, FIRST_SLOPE, curve_term, locate, reset_model
from picosla_fw.schemes.track.readings import in_noise, set_level
from picosla_fw.schemes.track.sites import (
    TOUCHING,
    closeness_at,
    closeness_row,
    distance_to,
    find_site,
    gap_of,
    hand_over,
    mark_climbed,
    remember,
    room_around,
    set_point,
    setting_of_site,
    shortfall_of,
    site_at,
    size_of_gap,
)
from picosla_fw.schemes.track.space import copy, draw_anywhere, effort, is_allowed, jitter, same

# The purposes of a probe.
_READING_SCOUT = const(0)
_READING_LEADER = const(1)
_READING_VALLEY = const(2)
_ROVING = const(3)

# Credit is in 65,536ths of the usual gap.
_FIRST_CREDIT = const(23000)
_FIRST_CREDIT_ON_ONE_AXIS = const(176000)  # more, which falls with the square of the axes
_MOST_CREDIT = const(413000)
_LEAST_INCOME = const(80)
_LEAST_ROVERS = const(21)
_INCOME_SHARE = const(900)  # fraction of √volatility
_SWITCH_CREDIT = const(130000)  # finding a better peak shows that scouting pays
_JUMP_CREDIT = const(7000)  # fraction of the square of a jump in the level
_HILL_CREDIT = const(390000)  # so does finding another hill, less for each one before it
_PROBE_COST = const(142)  # fraction: even a scout that loses nothing is a disturbance

_FIRST_ROVERS = const(4 * VARIANCE)  # over the square of the axes, after a climb with no survey
_EARLY_ROVERS = const(33000)  # a probe's share is this over the leader's age
_ROVER_SHARE = const(100)  # fraction of the income
_JUMP_ROVERS = const(3000)  # fraction of a jump

_FIRST_VOLATILITY = const(1640)  # in 2²⁴ths of the usual gap's square, for each probe
_LEAST_VOLATILITY = const(263)
_TOP_VOLATILITY = const(6000)  # more, at the top of a hill
_SLOPE_VOLATILITY = const(600)  # fraction, on its side
_OWN_HILL = const(300)  # fraction: at a top, any better site is this much less close than the nearest
_VOLATILITY_KEPT = const(969)  # fraction, at each site that is read again
_WORSENING_SHARE = const(225)  # fraction: a site that got worse is little reason to look again
_LONGEST_AGE = const(84)  # a gap that is older has had time to change and change back
_FIRST_COUPLING = const(566)
_LEAD_DOUBT = const(844)  # fraction of the leader's own change, squared
_MOST_DOUBT = const(6290)  # in 16,384ths

_SCOUT_SHARPNESS = const(1290)  # as SURVEY_SHARPNESS
_ROUGHNESS = const(75)  # of TOUCHING: the variance that is left right beside a site
_VARIETY_SHARE = const(502)  # fraction
_FIRST_VARIETY = const(1350)  # fraction of a site, over the axes: the weight of a variance of 1
_LONGEST_ODDS = const(2250)
_LEAST_PROPOSALS = const(4)
_OWN_GROUND = const(8060)  # fraction: the model's heights down to here are the dither's business
_SITE_CHANCE = const(380)  # fractions: a candidate is a site,
_JITTER_CHANCE = const(425)  # or near one, or else anywhere
_LEADER_CHANCE = const(404)  # of those near a site, the share near the leader
_ONE_AXIS_CHANCE = const(252)
_WIDEST_JITTER = const(290)
_JITTER_OCTAVES = const(5070)
_SNAP = const(60)  # fraction of a lone axis: a candidate may go to a site this near, which measures the volatility

_WINNING_LEAD = const(1200)  # fraction of the noise
_SWITCH_SLOPE_VARIANCE = const(128000)
_RETURN_SLOPE_VARIANCE = const(60000)
_RIVAL_COST = const(726)  # fraction: probes that a rival's climb takes, for each axis, at the gap that it starts with
_RIVAL_LOAN = const(490000)
_RIVAL_CROWDING = const(1500)  # fraction: how much less a site is worth when a better one touches it
_RIVAL_STEP = const(735)

_BLANK = const(1536)  # fraction of the noise: a scout that falls short by less shows no signal
MOST_BLANKS = const(12)

_NO_ODDS = const(1 << 20)


@micropython.viper
def begin_scouting(base: int) -> None:
    """For the first peak of a search. Until now the sites' readings were all there was to compare."""
    state = signed32(base)
    axes = state[at.AXES]
    state[at.LEADING] = 1
    state[at.BORN] = state[at.CLOCK]
    state[at.CREDIT] = _FIRST_CREDIT + _FIRST_CREDIT_ON_ONE_AXIS // (axes * axes)
    state[at.ROVER] = _FIRST_ROVERS // (axes * axes) if state[at.SITES] < 6 else 0
    state[at.CHANGE_TIME] = 100
    state[at.CHANGE] = 100 * _FIRST_VOLATILITY >> 8
    state[at.COUPLING] = _FIRST_COUPLING
    state[at.COUPLING_TOP] = _FIRST_COUPLING
    state[at.COUPLING_BOTTOM] = ONE
    state[at.PROPOSAL_ODDS] = _NO_ODDS
    _set_income(base)
    size = int(size_of_gap(base, int(minus(state[at.LEVEL], state[at.WORST])))) - OCTAVE // 2
    state[at.USUAL_GAP] = larger(size, state[at.UNIT] + 2 * OCTAVE)
    for number in range(state[at.SITES]):
        site_at(base, number)[at.ITS_LEAD] = state[at.LEVEL]
    rate_all_sites(base)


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
    if jump:
        size = int(log2(magnitude(jump))) - 2 * OCTAVE + state[at.UNIT] - state[at.USUAL_GAP]
        share = int(exp2(smaller(size, 0)))
        share = share * share >> 10
        income += share * _JUMP_CREDIT >> 4
        rover += (share * _JUMP_ROVERS >> 4) // squared
    if state[at.CREDIT] < _MOST_CREDIT:
        state[at.CREDIT] += income
    if state[at.ROVER] < 4 * VARIANCE:
        state[at.ROVER] += rover


@micropython.viper
def charge(base: int, lead: int, reading: int) -> None:
    """For a probe away from the peak, whose reading is `lead`."""
    state = signed32(base)
    gap = clip(int(gap_of(base, int(minus(lead, reading)))), 0, 2 * ONE)
    state[at.CREDIT] = larger(state[at.CREDIT] - (gap + _PROBE_COST << 6), -256 * VARIANCE)


@micropython.viper
def rate_all_sites(base: int) -> None:
    state = signed32(base)
    state[at.CURSOR] = 0
    for _ in range(state[at.SITES]):
        rate_next_site(base)


@micropython.viper
def rate_next_site(base: int) -> None:
    """Bring one site's gap and doubt up to date."""
    state = signed32(base)
    number = state[at.CURSOR]
    if not number:
        for slot in range(at.SUMS, at.SUMS + 3):
            state[slot] = 0
    site = site_at(base, number)
    gap = int(gap_of(base, int(shortfall_of(base, number, state[at.COUPLING]))))
    site[at.ITS_GAP] = gap
    age = state[at.CLOCK] - site[at.ITS_TIME] & 0x3FFFFFFF
    moved = clip(int(in_units(int(minus(state[at.LEVEL], site[at.ITS_LEAD])), state[at.USUAL_GAP])), -ONE, ONE)
    noise = int(exp2(smaller(state[at.NOISE] - state[at.USUAL_GAP], 0)))
    doubt = (moved * moved >> 10) * (state[at.COUPLING] * _LEAD_DOUBT >> 10) + noise * noise >> 6
    # A crowd of sites counts as one, so that the usual gap is that of the space and not of where probes went.
    row = closeness_row(base, number)
    crowd = TOUCHING
    nearest = 0
    better = 0
    overshadowed = 0
    for other in range(state[at.SITES]):
        near = row[other]
        crowd += near
        nearest = larger(nearest, near)
        if near > better:
            neighbour = site_at(base, other)
            if neighbour[at.ITS_GAP] < gap:
                better = near
            if neighbour[at.ITS_GAP] < gap or neighbour[at.IS_CLIMBED]:
                overshadowed = larger(overshadowed, near)
    # The top of another hill is always worth watching. A site on a slope can hardly win before its neighbour does.
    volatility = state[at.VOLATILITY] * _SLOPE_VOLATILITY >> 10
    if better << 10 < smaller(nearest, TOUCHING // 4) * _OWN_HILL:
        volatility = state[at.VOLATILITY] + _TOP_VOLATILITY
    doubt += volatility * smaller(age, 8191) >> 10
    site[at.ITS_DOUBT] = smaller(doubt, _MOST_DOUBT)
    if not site[at.IS_CLIMBED]:
        weight = (TOUCHING << 6) // crowd
        state[at.SUMS] += weight
        state[at.SUMS + 1] += weight * magnitude(gap)
        state[at.SUMS + 2] += weight * (gap * gap >> 10)
        cost = (larger(gap, 0) + _PROBE_COST) * (ONE + (overshadowed * _RIVAL_CROWDING >> 12)) >> 10
        if state[at.RIVAL] < 0 or state[at.RIVAL] == number or cost < state[at.RIVAL_COST]:
            state[at.RIVAL] = number
            state[at.RIVAL_COST] = cost
    state[at.CURSOR] += 1
    if state[at.CURSOR] >= state[at.SITES]:
        state[at.CURSOR] = 0
        _sum_up(base)


@micropython.viper
def _sum_up(base: int) -> None:
    state = signed32(base)
    weight = state[at.SUMS]
    state[at.VARIETY] = VARIANCE
    if not weight:
        return
    mean = state[at.SUMS + 1] // weight
    size = state[at.USUAL_GAP] + int(log2(mean))
    least = state[at.NOISE] + 2 * OCTAVE
    change = clip(larger(size, least) - state[at.USUAL_GAP], -3 * OCTAVE, 3 * OCTAVE)
    state[at.USUAL_GAP] += change
    factor = int(exp2(-change))
    for number in range(state[at.SITES]):
        site = site_at(base, number)
        gap = clip(site[at.ITS_GAP] * factor >> 10, -8 * ONE, 8 * ONE)
        site[at.ITS_GAP] = gap
    variety = clip(state[at.SUMS + 2] // weight - (mean * mean >> 10), 0, 16 * ONE)
    variety = clip((variety * factor >> 10) * factor >> 10, 0, 2 * ONE)
    prior = _FIRST_VARIETY // state[at.AXES] >> 4
    state[at.VARIETY] = ((variety * weight + ONE * prior) // (weight + prior) << 6) + VARIANCE // 100


@micropython.viper
def consider(base: int) -> None:
    """Draw one candidate. It becomes the proposal if its odds are the best since the last scout."""
    state = signed32(base)
    axes = state[at.AXES]
    state[at.PROPOSALS] = smaller(state[at.PROPOSALS] + 1, _LEAST_PROPOSALS)
    _draw_candidate(base)
    if not int(is_allowed(base, at.CANDIDATE)):
        return
    locate(base, at.CANDIDATE, 0)
    depth = 0
    for direction in range(axes):
        steepness = magnitude(state[at.COEFFICIENT + curve_term(state, direction)])
        steepness = clip(steepness + magnitude(state[at.COEFFICIENT + FIRST_SLOPE + direction]) >> 6, 64, 1024)
        depth += (state[at.OFFSET + direction] * state[at.OFFSET + direction] >> 10) * steepness >> 6
        if state[at.STRIDE + direction] > COARSE and magnitude(state[at.OFFSET + direction]) > ONE:
            depth += _OWN_GROUND * int(steepness > 64)
    if depth < _OWN_GROUND:
        return
    set_point(base, at.CANDIDATE)
    point = signed32(base + 4 * at.POINT)
    sharpness = _SCOUT_SHARPNESS // axes
    # The gap and the doubt are means of the sites', weighted by closeness² / (1 − closeness), with the leader's as 0.
    distance = 1
    for axis in range(axes):
        apart = (point[axis] & 2047) - (state[at.ORIGIN + axis] >> 14)
        distance += apart * apart >> 4
    near = closeness_at(distance, sharpness)
    square = near * near >> 12
    weights = (square << 10) // (TOUCHING + 16 - near) + 11
    gaps = 11
    doubts = 0
    unseen = 16 * (TOUCHING - square)
    for number in range(state[at.SITES]):
        site = site_at(base, number)
        distance = distance_to(point, site, axes)
        if distance * sharpness < 1 << 23:
            near = closeness_at(distance, sharpness)
            square = near * near >> 12
            weight = (square << 10) // (TOUCHING + 16 - near)
            weights += weight
            gap = clip(site[at.ITS_GAP], -ONE, 3 * ONE)
            gaps += weight * gap + 512 >> 10
            doubts += weight * site[at.ITS_DOUBT] >> 10
            unseen -= unseen * (square - _ROUGHNESS * square // TOUCHING) >> 12 if distance else unseen
    variance = ((unseen >> 4) * (state[at.VARIETY] >> 4) >> 10) * _VARIETY_SHARE >> 4
    variance += int(over(doubts, weights)) << 6
    odds = (int(over(gaps, weights)) + 10 << 10) // (int(root(variance)) + 1)
    if odds < state[at.PROPOSAL_ODDS]:
        state[at.PROPOSAL_ODDS] = odds
        copy(base, at.PROPOSAL, at.CANDIDATE)


@micropython.viper
def _draw_candidate(base: int) -> None:
    state = signed32(base)
    kind = roll(state)
    number = roll(state)
    number = number * state[at.SITES] >> 10
    if kind < _SITE_CHANCE:
        setting_of_site(base, at.CANDIDATE, number)
        return
    chance = roll(state)
    if kind >= _SITE_CHANCE + _JITTER_CHANCE:
        draw_anywhere(base)
    else:
        other = chance * state[at.SITES] >> 10
        if site_at(base, other)[at.ITS_GAP] < site_at(base, number)[at.ITS_GAP]:
            number = other
        if (kind - _SITE_CHANCE) * ONE < _JITTER_CHANCE * _LEADER_CHANCE:
            copy(base, at.CANDIDATE, at.ANCHOR)
        else:
            setting_of_site(base, at.CANDIDATE, number)
        chance = roll(state)
        only = chance * state[at.AXES] // _ONE_AXIS_CHANCE if chance < _ONE_AXIS_CHANCE else -1
        chance = roll(state)
        jitter(base, int(exp2(-(chance * _JITTER_OCTAVES >> 10))) * _WIDEST_JITTER >> 10, only)
    if state[at.AXES] == 1:
        set_point(base, at.CANDIDATE)
        chance = roll(state)
        reach = chance * _SNAP >> 10
        for number in range(state[at.SITES]):
            apart = (site_at(base, number)[at.ITS_POINT] & 2047) - (state[at.POINT] & 2047)
            if magnitude(apart) < reach:
                reach = magnitude(apart)
                state[at.CANDIDATE] = site_at(base, number)[at.ITS_POINT] >> 11


@micropython.viper
def send_scout(base: int) -> int:
    """Aim at a setting away from the peak and return 1, if one is due."""
    state = signed32(base)
    if state[at.PROPOSALS] < _LEAST_PROPOSALS and not state[at.BLANKS]:
        return 0
    if not state[at.BLANKS] and not state[at.CLOCK] - state[at.BORN] + 104 & 126:
        state[at.BLANKS] = int(_seems_blank(base))
    purpose = _READING_SCOUT
    rival = state[at.RIVAL]
    cost = state[at.RIVAL_COST] * _RIVAL_COST * state[at.AXES] >> 4
    if state[at.BLANKS]:
        _draw_worst(base)
    elif state[at.ROVER] >= VARIANCE:
        _draw_rover(base)
        cost = int(effort(base, at.CANDIDATE))
        state[at.ROVER] -= VARIANCE + 4 * smaller(cost, 256 * ONE)
        state[at.CREDIT] += VARIANCE
        purpose = _ROVING
    elif state[at.CREDIT] <= 0:
        return 0
    elif state[at.AXES] > 1 and state[at.SITES] > 4 and rival >= 0 and cost < state[at.CREDIT] + _RIVAL_LOAN:
        # A good site may be the foot of a better hill. It is another hill if the ground dips halfway to it.
        site = site_at(base, rival)
        site[at.IS_CLIMBED] = 1
        for axis in range(state[at.AXES]):
            state[at.CANDIDATE + axis] = (site[at.ITS_POINT + axis] >> 11) + state[at.ANCHOR + axis] >> 1
        state[at.CHECKED] = rival
        state[at.RIVAL] = -1
        purpose = _READING_VALLEY
    elif state[at.PROPOSAL_ODDS] < _LONGEST_ODDS:
        copy(base, at.CANDIDATE, at.PROPOSAL)
    else:
        return 0
    if not int(is_allowed(base, at.CANDIDATE)):
        state[at.PROPOSAL_ODDS] = _NO_ODDS
        return 0
    copy(base, at.TARGET, at.CANDIDATE)
    copy(base, at.PROPOSAL, at.CANDIDATE)
    state[at.PROPOSAL_ODDS] = _NO_ODDS
    state[at.PROPOSALS] = 0
    state[at.PURPOSE] = purpose
    state[at.READS] = 0
    state[at.MODE] = at.SCOUTING
    return 1


@micropython.viper
def _seems_blank(base: int) -> int:
    """Whether the sites are hardly worse than the leader, or no direction has a slope to show at its longest."""
    state = signed32(base)
    shortest = WHOLE_AXIS
    for direction in range(state[at.AXES]):
        shortest = smaller(shortest, state[at.BASIS + 17 * direction] * int(state[at.STRIDE + direction] <= COARSE))
    return int(state[at.USUAL_GAP] < state[at.NOISE] + 5 * OCTAVE // 2 or shortest > WHOLE_AXIS // 4)


@micropython.viper
def _draw_rover(base: int) -> None:
    """Where getting there is costly, it is the one of a few from the walk that is furthest from every site."""
    state = signed32(base)
    point = signed32(base + 4 * at.POINT)
    axes = state[at.AXES]
    furthest = -1
    for _ in range(1 + 3 * state[at.RESTRAINED]):
        draw_anywhere(base)
        set_point(base, at.CANDIDATE)
        nearest = 1 << 29
        for number in range(state[at.SITES] * state[at.RESTRAINED]):
            site = site_at(base, number)
            distance = distance_to(point, site, axes)
            nearest = smaller(nearest, distance)
        if nearest > furthest:
            furthest = nearest
            copy(base, at.PROPOSAL, at.CANDIDATE)
    copy(base, at.CANDIDATE, at.PROPOSAL)


@micropython.viper
def _draw_worst(base: int) -> None:
    """If any setting still reads worse than the leader, the worst site will. Every other time, try anywhere."""
    state = signed32(base)
    worst = 0
    for number in range(state[at.SITES]):
        if site_at(base, number)[at.ITS_GAP] > site_at(base, worst)[at.ITS_GAP]:
            worst = number
    setting_of_site(base, at.CANDIDATE, worst)
    if not state[at.BLANKS] & 1 or not int(is_allowed(base, at.CANDIDATE)):
        draw_anywhere(base)


@micropython.viper
def scout_learn(base: int, reading: int) -> None:
    """A scout that seems better is read again, turn about with the leader, before it takes over."""
    state = signed32(base)
    settle_level(base)
    if state[at.PURPOSE] == _READING_LEADER:
        state[at.LEAD] = int(midway(reading, state[at.LEVEL]))
        state[at.PURPOSE] = _READING_SCOUT
        copy(base, at.TARGET, at.PROPOSAL)
        return
    if not state[at.READS]:
        state[at.LEAD] = state[at.LEVEL]
    latest = int(minus(state[at.LEAD], reading))
    shortfall = latest
    if not state[at.READS]:
        charge(base, state[at.LEVEL], reading)
        if state[at.PURPOSE] == _READING_VALLEY and int(_found_hill(base, latest)):
            return
        learn_nearby(base, reading)
        set_point(base, at.TARGET)
        number = int(find_site(base))
        expected = site_at(base, number)[at.ITS_GAP] if number >= 0 else ONE * int(state[at.PURPOSE] == _ROVING)
        contrast = int(in_noise(base, latest, 0))
        if magnitude(contrast) > 3 * _BLANK:
            state[at.BLANKS] = 0
        elif contrast > _BLANK:
            state[at.BLANKS] = larger(state[at.BLANKS] - 2, 0)
        elif state[at.BLANKS] or expected > ONE // 2:
            state[at.BLANKS] += 1
        if number >= 0:
            _learn_change(base, number, latest)
    elif int(in_noise(base, latest, 0)) < 3 * ONE:
        shortfall = int(midway(latest, state[at.SHORTFALL]))
    state[at.SHORTFALL] = shortfall
    state[at.READS] += 1
    if state[at.READS] > 1 and latest < 0 and int(in_noise(base, shortfall, 0)) < -_WINNING_LEAD:
        _switch(base, int(minus(state[at.LEVEL], shortfall)))
    elif shortfall < 0 and state[at.READS] < 4 and state[at.BLANKS] < 3:
        state[at.PURPOSE] = _READING_LEADER
        copy(base, at.TARGET, at.ANCHOR)
    else:
        note_site(base, at.TARGET, int(minus(state[at.LEVEL], shortfall)))
        state[at.MODE] = at.FOLLOWING


@micropython.viper
def note_site(base: int, setting: int, reading: int) -> int:
    """Remember a setting that was read while there is a leader."""
    state = signed32(base)
    number = int(remember(base, setting, reading, state[at.LEVEL]))
    site_at(base, number)[at.ITS_GAP] = int(gap_of(base, int(minus(state[at.LEVEL], reading))))
    return number


@micropython.viper
def scout_passes(base: int, reading: int) -> None:
    """For a setting on the way to a scout's. If it seems better than the leader, the scout goes no further."""
    state = signed32(base)
    charge(base, state[at.LEVEL], reading)
    if not state[at.READS] and int(in_noise(base, reading, state[at.LEVEL])) > 4 * ONE:
        copy(base, at.TARGET, at.SETTING)
        copy(base, at.PROPOSAL, at.SETTING)
        state[at.PURPOSE] = _READING_SCOUT
    elif not state[at.CLOCK] & 3:
        note_site(base, at.SETTING, reading)


@micropython.viper
def _learn_change(base: int, number: int, shortfall: int) -> None:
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


@micropython.viper
def _found_hill(base: int, shortfall: int) -> int:
    """Climb the rival and return 1, if the setting halfway to it falls short by more than it does."""
    state = signed32(base)
    rival = state[at.CHECKED]
    expected = int(shortfall_of(base, rival, state[at.COUPLING]))
    if int(in_noise(base, shortfall, expected)) < 3 * ONE:
        state[at.PURPOSE] = _READING_SCOUT
        return 0
    state[at.CREDIT] += 8 * _HILL_CREDIT // (8 + 3 * state[at.HILLS])
    state[at.HILLS] = smaller(state[at.HILLS] + 1, 1000)
    site = site_at(base, rival)
    site[at.ITS_READING] = int(minus(state[at.LEVEL], expected))
    site[at.ITS_LEAD] = state[at.LEVEL]
    _challenge(base, rival)
    return 1


@micropython.viper
def _challenge(base: int, number: int) -> None:
    """Put the leader aside, and climb from a site."""
    state = signed32(base)
    state[at.OLD_LEVEL] = state[at.LEVEL]
    state[at.OLD_UNIT] = state[at.UNIT]
    state[at.OLD_NOISE] = state[at.NOISE]
    state[at.OLD_SPAN] = state[at.SPAN]
    state[at.CHALLENGING] = 1
    copy(base, at.OLD_ANCHOR, at.ANCHOR)
    for direction in range(state[at.AXES]):
        copy(base, at.OLD_BASIS + 16 * direction, at.BASIS + 16 * direction)
    begin_climb(base, number, int(room_around(base, number)) * _RIVAL_STEP >> 10)


@micropython.viper
def end_challenge(base: int) -> None:
    """Follow the better of the old leader and the hill that was just climbed."""
    state = signed32(base)
    level = state[at.LEVEL]
    state[at.CHALLENGING] = 0
    state[at.LEVEL] = state[at.OLD_LEVEL]
    state[at.SPAN] = state[at.OLD_SPAN]
    if level > state[at.OLD_LEVEL] or not int(is_allowed(base, at.OLD_ANCHOR)):
        _give_way(base, at.OLD_ANCHOR, level)
        state[at.LEVEL] = level
    else:
        mark_climbed(base, int(note_site(base, at.ANCHOR, level)))
        copy(base, at.ANCHOR, at.OLD_ANCHOR)
        for direction in range(state[at.AXES]):
            copy(base, at.BASIS + 16 * direction, at.OLD_BASIS + 16 * direction)
        state[at.UNIT] = state[at.OLD_UNIT]
        state[at.NOISE] = state[at.OLD_NOISE]
        reset_model(base, -HEIGHT, _RETURN_SLOPE_VARIANCE, VARIANCE // 10)
    begin_follow(base)
    rate_all_sites(base)


@micropython.viper
def _give_way(base: int, leader: int, lead: int) -> None:
    state = signed32(base)
    hand_over(base, lead)
    mark_climbed(base, int(remember(base, leader, state[at.LEVEL], lead)))
    if state[at.CREDIT] < _MOST_CREDIT:
        state[at.CREDIT] += _SWITCH_CREDIT


@micropython.viper
def _switch(base: int, reading: int) -> None:
    """The scout has beaten the leader. On one axis the dither soon finds its top, and on more it takes a climb."""
    state = signed32(base)
    if state[at.AXES] > 1 and not int(same(base, at.TARGET, at.ANCHOR)):
        _challenge(base, int(note_site(base, at.TARGET, reading)))
        return
    _give_way(base, at.ANCHOR, reading)
    remember(base, at.TARGET, reading, reading)
    set_level(base, reading)
    copy(base, at.ANCHOR, at.TARGET)
    reset_model(base, -HEIGHT, _SWITCH_SLOPE_VARIANCE, VARIANCE // 3)
    begin_follow(base)
    rate_all_sites(base)
