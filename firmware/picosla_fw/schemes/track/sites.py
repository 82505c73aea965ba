"""The sites: up to 32 settings that were read, which stand for the regions around them.

Each keeps the leader's reading of the same moment. Its gap to the leader can then be brought up to date when the light
changes, without reading it again.
"""

from picosla_fw.dialect import const, inline, micropython, ptr16, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    OCTAVE,
    ONE,
    clip,
    exp2,
    in_units,
    log2,
    minus,
    reading_of,
    root,
    size_of,
    size_of_sum,
    smaller,
)
from picosla_fw.schemes.track.readings import compressed
from picosla_fw.schemes.track.space import place_of

TOUCHING = const(4096)  # the closeness of a setting to itself

SURVEY_SHARPNESS = const(1500)  # in 16ths, over the axes: closeness is ¼ at a distance of 4 √(axes / this)
_KEEP_GOOD = const(65)  # fraction: the less this is, the more firmly good sites are kept
_GAP_KNEE = const(390)  # size, over the span
_FIRST_DROP = const(100)  # fraction of the depth of a hill: what a first step should lose
_LEAST_DROP = const(210)  # likewise: a site that is less low says little about the width


@inline
def site_at(base: int, number: int) -> signed32:
    return signed32(base + 4 * (at.SITE + at.SITE_WORDS * number))


@inline
def point_of(base: int, number: int) -> signed32:
    return signed32(base + 4 * (at.SITE + at.ITS_POINT + at.SITE_WORDS * number))


@inline
def closeness_row(base: int, number: int) -> ptr16:
    """A site's closeness to each site, at the survey's sharpness."""
    return ptr16(base + 4 * at.CLOSENESS + 2 * at.MOST_SITES * number)


@micropython.viper
def set_point(base: int, setting: int) -> None:
    state = signed32(base)
    for axis in range(state[at.AXES]):
        index = state[setting + axis]
        state[at.POINT + axis] = index << 11 | place_of(base, state, axis, index) >> 14


@micropython.viper
def setting_of_site(base: int, setting: int, number: int) -> None:
    state = signed32(base)
    site = site_at(base, number)
    for axis in range(state[at.AXES]):
        state[setting + axis] = site[at.ITS_POINT + axis] >> 11


@inline
def distance_to(point: signed32, site: signed32, axes: int) -> int:
    """The square of it, in 65,536ths. It is 0 only for the same setting."""
    distance = 0
    node = axes
    while node:
        node -= 1
        apart = point[node] - site[at.ITS_POINT + node]
        if apart:
            apart = (apart + 1024 & 2047) - 1024
            distance += (apart * apart >> 4) + 1
    return distance


@inline
def closeness_at(distance: int, sharpness: int) -> int:
    """1 / (1 + sharpness × distance²)², of TOUCHING."""
    near = (1 << 24) // ((distance * sharpness + 255 >> 8) + TOUCHING)
    return near * near >> 12


@micropython.viper
def find_site(base: int) -> int:
    """The number of the site that is at the point, or -1."""
    state = signed32(base)
    axes = state[at.AXES]
    for number in range(state[at.SITES]):
        site = site_at(base, number)
        axis = 0
        while axis < axes and site[at.ITS_POINT + axis] == state[at.POINT + axis]:
            axis += 1
        if axis == axes:
            return number
    return -1


@micropython.viper
def remember(base: int, setting: int, reading: int, lead: int) -> int:
    """Make the setting a site, and return its number. When they are full it replaces a poor site near it."""
    state = signed32(base)
    axes = state[at.AXES]
    set_point(base, setting)
    number = int(find_site(base))
    if number < 0:
        point = signed32(base + 4 * at.POINT)
        nearness = signed32(base + 4 * at.GAIN)  # which is free between probes
        sharpness = SURVEY_SHARPNESS // axes
        most = -1
        for other in range(state[at.SITES]):
            site = site_at(base, other)
            distance = distance_to(point, site, axes)
            near = closeness_at(distance, sharpness)
            nearness[other] = near
            gap = clip(site[at.ITS_GAP], 0, ONE)
            near = (near + 1) * (gap + _KEEP_GOOD) if gap else 0
            if near > most:
                most = near
                number = other
        if state[at.SITES] < at.MOST_SITES:
            number = state[at.SITES]
            state[at.SITES] += 1
        for other in range(state[at.SITES]):
            near = nearness[other] if other != number else 0
            closeness_row(base, number)[other] = near
            closeness_row(base, other)[number] = near
        site = site_at(base, number)
        for axis in range(axes):
            site[at.ITS_POINT + axis] = point[axis]
        site[at.IS_CLIMBED] = 0
        site[at.ITS_WEIGHT] = 0
        site[at.ITS_GAP] = 0
        if state[at.RIVAL] == number:
            state[at.RIVAL] = -1
    site = site_at(base, number)
    site[at.ITS_READING] = reading
    site[at.ITS_LEAD] = lead
    site[at.ITS_TIME] = state[at.CLOCK]
    site[at.ITS_DOUBT] = 0
    return number


@micropython.viper
def mark_climbed(base: int, number: int) -> None:
    site_at(base, number)[at.IS_CLIMBED] = 1


@micropython.viper
def top_site(base: int, unclimbed: int) -> int:
    """The number of the site with the highest reading, or -1."""
    best = -1
    highest = 0
    for number in range(signed32(base)[at.SITES]):
        site = site_at(base, number)
        if not (unclimbed and site[at.IS_CLIMBED]) and (best < 0 or site[at.ITS_READING] > highest):
            best = number
            highest = site[at.ITS_READING]
    return best


@micropython.viper
def room_around(base: int, number: int, most: int) -> int:
    """A fraction of a lone axis: the length of a first step from a site, which is short if a low site is near.

    On several axes that would say too little about the other directions.
    """
    state = signed32(base)
    reading = site_at(base, number)[at.ITS_READING]
    place = site_at(base, number)[at.ITS_POINT] & 2047
    depth = int(minus(reading, state[at.WORST]))
    depth = size_of(depth)
    most *= most
    for other in range(state[at.SITES] if state[at.AXES] == 1 else 0):
        site = site_at(base, other)
        drop = int(in_units(int(minus(reading, site[at.ITS_READING])), depth))
        apart = place - (site[at.ITS_POINT] & 2047)
        if drop > _LEAST_DROP:  # the square of the distance at which a parabola loses the first drop
            most = smaller(most, apart * apart * _FIRST_DROP // drop + 16)
    return int(root(most))


@micropython.viper
def shortfall_of(base: int, number: int, coupling: int) -> int:
    """A reading: by how much a site should fall short of the level now.

    With no coupling, the whole landscape has changed with the leader, in proportion where the readings are positive.
    With a coupling of 1, only the leader has changed.
    """
    state = signed32(base)
    site = site_at(base, number)
    lead = site[at.ITS_LEAD]
    shortfall = int(minus(lead, site[at.ITS_READING]))
    if lead > 0 and state[at.LEVEL] > 0:
        then = size_of(lead)
        then = size_of_sum(then, state[at.KNEE])
        size = size_of(shortfall)
        shortfall = int(reading_of(size + ((state[at.SPAN] - then) * (ONE - coupling) >> 10), shortfall))
    if coupling:
        fallen = int(minus(lead, state[at.LEVEL]))
        size = size_of(fallen)
        shortfall = int(minus(shortfall, int(reading_of(size + int(log2(coupling)), fallen))))
    return shortfall


@micropython.viper
def size_of_gap(base: int, shortfall: int) -> int:
    """What a shortfall costs. Power lost counts in full, but an error that is decades too high counts by decades."""
    state = signed32(base)
    size = size_of(shortfall)
    level = state[at.OLD_LEVEL] if state[at.CHALLENGING] else state[at.LEVEL]
    if level <= 0 and shortfall > 0:
        span = state[at.OLD_SPAN] if state[at.CHALLENGING] else state[at.SPAN]
        size = int(compressed(size, span + _GAP_KNEE))
    return size


@micropython.viper
def gap_of(base: int, shortfall: int) -> int:
    """A shortfall as a fraction of the usual gap, held to ±8."""
    size = int(size_of_gap(base, shortfall)) - signed32(base)[at.USUAL_GAP]
    gap = int(exp2(smaller(size, 3 * OCTAVE))) if shortfall else 0
    return gap if shortfall > 0 else -gap


@micropython.viper
def hand_over(base: int, lead: int) -> None:
    """The leader gives way to another, whose reading is `lead`. Every site's gap is then to that one."""
    state = signed32(base)
    for number in range(state[at.SITES]):
        site = site_at(base, number)
        site[at.ITS_READING] = int(minus(state[at.LEVEL], int(shortfall_of(base, number, state[at.COUPLING]))))
        site[at.ITS_LEAD] = lead
