"""Keeps each site's gap to the leader, and the doubt about that gap, up to date. It takes one site at a time."""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    OCTAVE,
    ONE,
    VARIANCE,
    clip,
    exp2,
    in_units,
    larger,
    log2,
    magnitude,
    minus,
    smaller,
)
from picosla_fw.schemes.track.credit import PROBE_COST
from picosla_fw.schemes.track.sites import TOUCHING, closeness_row, gap_of, remember, shortfall_of, site_at

_TOP_VOLATILITY = const(7300)  # more, at the top of a hill
_TOP_GAP = const(1200)  # fraction: a hill is less deep than this
_SLOPE_VOLATILITY = const(530)  # fraction, on its side
_OWN_HILL = const(410)  # fraction: at a top, any better site is this much less close than the nearest
_LEAD_DOUBT = const(510)  # fraction of the leader's own change, squared
_MOST_DOUBT = const(8000)  # in 16,384ths
_FIRST_VARIETY = const(2700)  # fraction of a site, over the axes: the weight of a variance of 1
_RIVAL_CROWDING = const(1007)  # fraction: how much less a site is worth when a better one touches it


@micropython.viper
def note_site(base: int, setting: int, reading: int) -> int:
    """Remember a setting that was read while there is a leader."""
    state = signed32(base)
    number = int(remember(base, setting, reading, state[at.LEVEL]))
    site_at(base, number)[at.ITS_GAP] = int(gap_of(base, int(minus(state[at.LEVEL], reading))))
    return number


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
    if gap < _TOP_GAP and better << 10 < smaller(nearest, TOUCHING // 4) * _OWN_HILL:
        volatility = state[at.VOLATILITY] + _TOP_VOLATILITY
    doubt += volatility * smaller(age, 8191) >> 10
    site[at.ITS_DOUBT] = smaller(doubt, _MOST_DOUBT)
    if not site[at.IS_CLIMBED]:
        weight = (TOUCHING << 6) // crowd
        state[at.SUMS] += weight
        state[at.SUMS + 1] += weight * magnitude(gap)
        state[at.SUMS + 2] += weight * (gap * gap >> 10)
        cost = (larger(gap, 0) + PROBE_COST) * (ONE + (overshadowed * _RIVAL_CROWDING >> 12)) >> 10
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
