"""Where a scout might go. Of the candidates drawn since the last scout, the proposal has the shortest odds:

odds = gap / √(variety × how far it is from every site + the doubt about the sites near it)
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.aiming import locate
from picosla_fw.schemes.track.arithmetic import ONE, clip, exp2, magnitude, over, roll, root, smaller
from picosla_fw.schemes.track.model import COARSE, FIRST_SLOPE, curve_term
from picosla_fw.schemes.track.sites import TOUCHING, closeness_at, distance_to, set_point, setting_of_site, site_at
from picosla_fw.schemes.track.space import copy, draw_anywhere, draw_unvisited, is_allowed, jitter

NO_ODDS = const(1 << 20)
LEAST_PROPOSALS = const(4)

_SCOUT_SHARPNESS = const(1300)  # as SURVEY_SHARPNESS
_ROUGHNESS = const(74)  # of TOUCHING: the variance that is left right beside a site
_VARIETY_SHARE = const(190)  # fraction
_OWN_GROUND = const(14000)  # fraction: the model's heights down to here are the dither's business

_SITE_CHANCE = const(410)  # fractions: a candidate is a site,
_JITTER_CHANCE = const(370)  # or near one, or else anywhere
_LEADER_CHANCE = const(210)  # of those near a site, the share near the leader
_ONE_AXIS_CHANCE = const(380)  # and the share that differ from it on one axis only
_WIDEST_JITTER = const(450)  # fraction of an axis
_JITTER_OCTAVES = const(6500)  # size: the narrowest is this much less
_SNAP = const(140)  # fraction of a lone axis: a candidate may go to a site this near, which measures the volatility


@micropython.viper
def consider(base: int) -> None:
    """Draw one candidate. It becomes the proposal if its odds are the best since the last scout."""
    state = signed32(base)
    axes = state[at.AXES]
    state[at.PROPOSALS] = smaller(state[at.PROPOSALS] + 1, LEAST_PROPOSALS)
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
def draw_rover(base: int) -> None:
    """Where getting there is costly, it is the one of a few from the walk that is furthest from every site."""
    state = signed32(base)
    point = signed32(base + 4 * at.POINT)
    axes = state[at.AXES]
    furthest = -1
    for _ in range(1 + 3 * state[at.RESTRAINED]):
        draw_unvisited(base)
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
def draw_worst(base: int) -> None:
    """If any setting still reads worse than the leader, the worst site will. Every other time, try anywhere."""
    state = signed32(base)
    worst = 0
    for number in range(state[at.SITES]):
        if site_at(base, number)[at.ITS_GAP] > site_at(base, worst)[at.ITS_GAP]:
            worst = number
    setting_of_site(base, at.CANDIDATE, worst)
    if not state[at.BLANKS] & 1 or not int(is_allowed(base, at.CANDIDATE)):
        draw_unvisited(base)
