"""Climbs a hill other than the leader's, and follows whichever proves the better."""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import HEIGHT, ONE, VARIANCE, minus, smaller
from picosla_fw.schemes.track.climb import begin_climb
from picosla_fw.schemes.track.credit import MOST_CREDIT, spur
from picosla_fw.schemes.track.follow import begin_follow
from picosla_fw.schemes.track.model import COARSE, reset_model
from picosla_fw.schemes.track.rating import note_site, rate_all_sites
from picosla_fw.schemes.track.readings import in_noise, set_level
from picosla_fw.schemes.track.sites import hand_over, mark_climbed, remember, shortfall_of, site_at
from picosla_fw.schemes.track.space import copy, is_allowed, same

_SWITCH_CREDIT = const(71000)  # finding a better peak shows that scouting pays
_HILL_CREDIT = const(210000)  # so does finding another hill, less for each one before it
_HILL_ZEAL = const(300)  # size
_SWITCH_SLOPE_VARIANCE = const(42000)
_RETURN_SLOPE_VARIANCE = const(44000)
_RIVAL_STEP = const(48)  # fraction of an axis: the first step of a climb


@micropython.viper
def found_hill(base: int, shortfall: int) -> int:
    """Climb the rival and return 1, if the setting halfway to it falls short by more than it does."""
    state = signed32(base)
    rival = state[at.CHECKED]
    expected = int(shortfall_of(base, rival, state[at.COUPLING]))
    if int(in_noise(base, shortfall, expected)) < 3 * ONE:
        return 0
    state[at.CREDIT] += 8 * _HILL_CREDIT // (8 + 3 * state[at.HILLS])
    spur(base, _HILL_ZEAL)
    state[at.HILLS] = smaller(state[at.HILLS] + 1, 1000)
    site = site_at(base, rival)
    site[at.ITS_READING] = int(minus(state[at.LEVEL], expected))
    site[at.ITS_LEAD] = state[at.LEVEL]
    _challenge(base, rival)
    return 1


@micropython.viper
def switch(base: int, reading: int) -> None:
    """The scout has beaten the leader. On one axis the dither soon finds its top, and on more it takes a climb."""
    state = signed32(base)
    if state[at.AXES] > 1 and not int(same(base, at.TARGET, at.ANCHOR)):
        _challenge(base, int(note_site(base, at.TARGET, reading)))
        return
    _give_way(base, at.ANCHOR, reading)
    remember(base, at.TARGET, reading, reading)
    set_level(base, reading)
    copy(base, at.ANCHOR, at.TARGET)
    # The directions suit the old peak. A coarse one would never try the neighbours if it took them to be worse.
    reset_model(base, 0 if state[at.STRIDE] > COARSE else -HEIGHT, _SWITCH_SLOPE_VARIANCE, VARIANCE // 3)
    begin_follow(base)
    rate_all_sites(base)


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
    begin_climb(base, number, _RIVAL_STEP)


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
    if state[at.CREDIT] < MOST_CREDIT:
        state[at.CREDIT] += _SWITCH_CREDIT
