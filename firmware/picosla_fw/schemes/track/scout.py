"""While one peak is followed, reads other settings now and then, in case one of them has become better.

A scout goes to the proposal when its odds are short and there is credit. A *rover* goes to the next setting of the tour
whatever the odds, to find what no site hints at. Others are sent while proof.py doubts that there is a signal.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    ONE,
    VARIANCE,
    larger,
    magnitude,
    midway,
    minus,
)
from picosla_fw.schemes.track.credit import charge, learn_change, learn_ground
from picosla_fw.schemes.track.follow import settle_level
from picosla_fw.schemes.track.proof import ON_TRIAL, review_signal, weigh_scout
from picosla_fw.schemes.track.proposals import LEAST_PROPOSALS, NO_ODDS, draw_rover, draw_worst
from picosla_fw.schemes.track.rating import note_site
from picosla_fw.schemes.track.readings import in_noise
from picosla_fw.schemes.track.rivals import found_hill, switch
from picosla_fw.schemes.track.sites import find_site, mark_climbed, set_point, site_at
from picosla_fw.schemes.track.space import copy, is_allowed, make_allowed

# The purposes of a probe.
_READING_SCOUT = const(0)
_READING_LEADER = const(1)
_READING_VALLEY = const(2)
_ROVING = const(3)

_LONGEST_ODDS = const(1600)  # fraction: a proposal with longer odds is not worth a probe
_WINNING_LEAD = const(1100)  # fraction of the noise
_RIVAL_COST = const(2500)  # fraction: probes that a rival's climb takes, for each axis, at the gap that it starts with
_RIVAL_LOAN = const(140000)  # credit that a rival may borrow


@micropython.viper
def send_scout(base: int) -> int:
    """Aim at a setting away from the peak and return 1, if one is due."""
    state = signed32(base)
    # On trial, each scout needs readings of the leader of its own.
    if state[at.PROPOSALS] < (int(state[at.PROVEN] == ON_TRIAL) if state[at.BLANKS] else LEAST_PROPOSALS):
        return 0
    if not state[at.BLANKS]:
        review_signal(base)
    purpose = _READING_SCOUT
    rival = state[at.RIVAL]
    cost = state[at.RIVAL_COST] * _RIVAL_COST * state[at.AXES] >> 4
    if state[at.BLANKS]:
        draw_worst(base)
    elif state[at.ROVER] >= VARIANCE:
        draw_rover(base)
        state[at.ROVER] -= VARIANCE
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
    if not int(make_allowed(base) if purpose == _ROVING else is_allowed(base, at.CANDIDATE)):
        state[at.PROPOSAL_ODDS] = NO_ODDS
        return 0
    copy(base, at.TARGET, at.CANDIDATE)
    copy(base, at.PROPOSAL, at.CANDIDATE)
    state[at.PROPOSAL_ODDS] = NO_ODDS
    state[at.PROPOSALS] = 0
    state[at.PURPOSE] = purpose
    state[at.READS] = 0
    state[at.MODE] = at.SCOUTING
    return 1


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
        if not state[at.BLANKS]:
            charge(base, state[at.LEVEL], reading)
        if state[at.PURPOSE] == _READING_VALLEY and int(found_hill(base, latest)):
            return
        set_point(base, at.TARGET)
        number = int(find_site(base))
        expected = site_at(base, number)[at.ITS_GAP] if number >= 0 else ONE * int(state[at.PURPOSE] == _ROVING)
        weigh_scout(base, reading, expected)
        if number >= 0:
            learn_change(base, number, latest)
        else:
            learn_ground(base, latest)
    else:
        contrast = int(in_noise(base, latest, state[at.SHORTFALL]))
        shortfall = larger(latest, state[at.SHORTFALL])  # if the two disagree, the better may be a spike
        if magnitude(contrast) < 6 * ONE:
            shortfall = int(midway(latest, state[at.SHORTFALL]))
    state[at.SHORTFALL] = shortfall
    state[at.READS] += 1
    if state[at.READS] > 1 and latest < 0 and int(in_noise(base, shortfall, 0)) < -_WINNING_LEAD:
        switch(base, int(minus(state[at.LEVEL], shortfall)))
    elif shortfall < 0 and state[at.READS] < 4 and state[at.BLANKS] < 3:
        state[at.PURPOSE] = _READING_LEADER
        copy(base, at.TARGET, at.ANCHOR)
    else:
        number = int(note_site(base, at.TARGET, int(minus(state[at.LEVEL], shortfall))))
        if state[at.PURPOSE] == _READING_VALLEY:
            mark_climbed(base, number)  # it is on the leader's hill
        state[at.MODE] = at.FOLLOWING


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
