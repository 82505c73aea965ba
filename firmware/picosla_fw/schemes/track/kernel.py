"""The entry points of `track`. Each takes the address of its memory, which layout.py has filled in.

The modes are survey.py, climb.py, follow.py and scout.py. Each learns from the reading at its target, and then chooses
the next target. The plant may take several probes to get there, or be kept from it: see limits.py and manners.py.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.protocol import HOLDING, NO_SIGNAL, SEARCHING, TRACKING
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    HEIGHT,
    NO_READING,
    OCTAVE,
    ONE,
    WHOLE_AXIS,
    larger,
    magnitude,
    midway,
    minus,
    roll,
    size_of,
    smaller,
    unpack,
)
from picosla_fw.schemes.track.checks import check_learn, rest_learn
from picosla_fw.schemes.track.climb import REREADING, begin_climb, climb_choose, climb_learn, most_rounds
from picosla_fw.schemes.track.credit import begin_scouting, charge, earn
from picosla_fw.schemes.track.follow import begin_follow, dither, follow_learn, pass_time, tend_model
from picosla_fw.schemes.track.limits import BRIEF_FENCE, add_fence, age_fences, note_margin, spare_margin, step_toward
from picosla_fw.schemes.track.manners import (
    await_recovery,
    holds,
    keep_anchor_allowed,
    note_miss,
    refuse,
    retreat,
    search_from,
    suspect_trip,
)
from picosla_fw.schemes.track.model import FIRST_SLOPE
from picosla_fw.schemes.track.proof import MOST_BLANKS, is_clear, needs_survey, note_dimness
from picosla_fw.schemes.track.proposals import NO_ODDS, consider
from picosla_fw.schemes.track.rating import rate_all_sites, rate_next_site
from picosla_fw.schemes.track.readings import in_noise, note_difference
from picosla_fw.schemes.track.riding import begin_ride, is_near_limit, ride
from picosla_fw.schemes.track.rivals import end_challenge
from picosla_fw.schemes.track.scout import scout_learn, scout_passes, send_scout
from picosla_fw.schemes.track.sites import mark_climbed, remember, setting_of_site, site_at, top_site
from picosla_fw.schemes.track.space import copy, is_allowed, same
from picosla_fw.schemes.track.survey import begin_survey, restart, survey_choose, survey_learn

_PASSING_PROBES = const(3)
_CLEAR_SIGNAL = const(8 * ONE)  # of the noise: a climb that met readings this far apart has seen a signal


@micropython.viper
def clear(base: int, words: int) -> None:
    for slot in range(words):
        signed32(base)[slot] = 0


@micropython.viper
def begin(base: int, seed: int) -> int:
    """Returns 0 if it can find no setting that is allowed."""
    state = signed32(base)
    state[at.RANDOM] = seed
    for axis in range(state[at.AXES]):
        roll(state)
        state[at.RANDOM] ^= state[at.RANDOM] >> 15
        place = roll(state)
        state[at.WALK + axis] = place * (WHOLE_AXIS >> 10)
        state[at.TOUR + axis] = place * state[at.SIZE + axis] >> 10
    restart(base, state[at.TRUSTED])
    survey_choose(base)
    copy(base, at.SETTING, at.TARGET)
    copy(base, at.ANCHOR, at.TARGET)
    _publish(base)
    return int(is_allowed(base, at.SETTING))


@micropython.viper
def tell(base: int, told: int) -> None:
    """Learn from READING_BITS, and choose the next setting. `told` is the sum of BROKEN and WITH_MARGIN, if so."""
    state = signed32(base)
    reading = unpack(state[at.READING_BITS])
    margin = unpack(state[at.MARGIN_BITS])
    if not told & at.WITH_MARGIN:
        margin = NO_READING
    if margin != NO_READING:
        note_margin(base, margin)
    if not state[at.MAXIMISING] and reading != NO_READING:
        reading = -reading
    if told & at.BROKEN:
        # A ride gets one try, since the margin may have misled it about the way out.
        if margin <= 0 and not state[at.BREAKS_RUNNING] and (state[at.RIDING] or int(begin_ride(base, 0))):
            state[at.BREAKS_RUNNING] = 1
            ride(base, state[at.LEVEL])
        else:
            retreat(base, 1)
    elif reading == NO_READING:
        note_miss(base)
    else:
        _note_reading(base, reading)
        spare = int(spare_margin(base)) if margin != NO_READING and state[at.MARGIN_NOISE] else 0
        if state[at.RIDING] or (spare < 0 and int(begin_ride(base, 0))):
            state[at.HELD] = 0
            ride(base, reading)
        elif spare < -state[at.MARGIN_NOISE] >> 4:
            retreat(base, 0)
        elif not (state[at.HAS_GOOD] and int(holds(base, reading))):
            _learn(base, reading)
            _move(base)
    _publish(base)


@micropython.viper
def _note_reading(base: int, reading: int) -> None:
    state = signed32(base)
    state[at.CLOCK] = state[at.CLOCK] + 1 & 0x3FFFFFFF
    state[at.MISSES] = 0
    state[at.BREAKS_RUNNING] = 0
    copy(base, at.LAST_GOOD, at.SETTING)
    if not state[at.HAS_LAST_GOOD]:
        state[at.HAS_LAST_GOOD] = 1
        copy(base, at.FIRST_GOOD, at.SETTING)
    if state[at.BOXES] > state[at.FIXED_BOXES]:
        age_fences(base)
    if state[at.MODE] <= at.CLIMBING:
        note_difference(base, reading)
    if reading < state[at.WORST] or not state[at.SITES]:
        state[at.WORST] = reading
    size = size_of(reading)
    side = at.OPPOSITE + int(reading >= 0)
    state[side] = larger(state[side], size)
    side = at.OPPOSITE + int(reading < 0)
    state[side] -= int(state[side] > 0)  # an octave in a thousand probes, so that one glitch is forgotten
    if state[at.FRUITLESS] and int(_is_sure_of_signal(base)):
        state[at.FRUITLESS] = 0
        state[at.LOST] = 0
        state[at.REST_LENGTH] = 0
    elif state[at.MODE] != at.RESTING and not state[at.SEEN]:
        state[at.FRUITLESS] = smaller(state[at.FRUITLESS] + 1, state[at.PATIENCE])


@micropython.viper
def _is_sure_of_signal(base: int) -> int:
    """Noise passes a check now and then, but it does not stand up to being followed."""
    state = signed32(base)
    if not state[at.LEADING]:
        return int(state[at.HELD] > 2 or state[at.ROUNDS] > 2)
    age = state[at.CLOCK] - state[at.BORN] & 0x3FFFFFFF
    return int(age > (32 if state[at.USUAL_GAP] > state[at.NOISE] + 3 * OCTAVE else 256) or state[at.HELD] > 2)


@micropython.viper
def _learn(base: int, reading: int) -> None:
    """Give the reading to the mode, if it is at the mode's target."""
    state = signed32(base)
    mode = state[at.MODE]
    if mode >= at.FOLLOWING:
        pass_time(base)
    elif state[at.CHALLENGING]:
        charge(base, state[at.OLD_LEVEL], reading)
    if state[at.DEAD_READS]:
        if int(same(base, at.SETTING, at.ANCHOR)):
            await_recovery(base, reading)
        return
    if mode == at.SURVEYING:  # every reading serves a survey
        survey_learn(base, reading)
    if state[at.UNDECIDED]:
        return
    if not int(same(base, at.SETTING, at.TARGET)):
        if mode == at.SURVEYING and state[at.RESTRAINED] and not state[at.FLAT]:
            state[at.LEFT] -= int(state[at.CLOCK] % _PASSING_PROBES == 0)  # what it reads on the way counts too
        elif mode == at.SCOUTING:
            scout_passes(base, reading)
        elif mode == at.FOLLOWING:
            charge(base, state[at.LEVEL], reading)
        return
    state[at.UNDECIDED] = 1
    level = state[at.LEVEL]
    if mode == at.FOLLOWING:
        state[at.PREVIOUS] = int(midway(reading, state[at.PREVIOUS]))
        earn(base, int(follow_learn(base, reading)))
        if state[at.OUTLIER] < 0:
            suspect_trip(base, reading, level)
        _do_chores(base)
    elif mode == at.SCOUTING:
        scout_learn(base, reading)
        if state[at.BLANKS] > MOST_BLANKS:
            search_from(base, at.SETTING, 0)
            state[at.FLAT] = 2
            state[at.FRUITLESS] = larger(state[at.FRUITLESS], state[at.PATIENCE] >> 1)
        elif state[at.MODE] == at.FOLLOWING:
            suspect_trip(base, reading, level)
    elif mode == at.CLIMBING:
        if state[at.PURPOSE] == REREADING and state[at.OPENED]:
            suspect_trip(base, reading, level)
        if not state[at.DEAD_READS] and int(climb_learn(base, reading)) < -4 * HEIGHT:
            suspect_trip(base, reading, level)
    elif mode == at.CHECKING:
        check_learn(base, reading)
    elif mode == at.RESTING:
        rest_learn(base, reading)


@micropython.viper
def _do_chores(base: int) -> None:
    """Three or four axes leave time for only half of them in a millisecond."""
    state = signed32(base)
    halved = int(state[at.AXES] == 3 or state[at.AXES] == 4)
    if not halved or state[at.CLOCK] & 1:
        tend_model(base)
    if not halved or not state[at.CLOCK] & 1:
        rate_next_site(base)
        consider(base)


@micropython.viper
def _move(base: int) -> None:
    state = signed32(base)
    if state[at.DEAD_READS]:
        if int(step_toward(base, at.ANCHOR, 0)):
            return
        state[at.DEAD_READS] = 0
    if state[at.UNDECIDED]:
        while not int(_choose(base)):
            pass
        state[at.UNDECIDED] = 0
    if not (state[at.RESTRAINED] or state[at.BOXES] or state[at.ALLOWED_AT] or state[at.MARGIN_UNIT]):
        copy(base, at.SETTING, at.TARGET)
        return
    careful = int(state[at.BREAKS_RUNNING] == 0)  # beyond a limit, the margin's slope must not bar the way out
    moved = int(step_toward(base, at.TARGET, careful)) if int(is_allowed(base, at.TARGET)) else 0
    if moved < 0:
        # The limit is in the way. It is worth riding if the model expects better beyond it.
        beyond = state[at.TARGET] - state[at.SETTING]
        uphill = state[at.COEFFICIENT + FIRST_SLOPE]
        if magnitude(uphill) > HEIGHT // 2 and (uphill ^ beyond) >= 0 and int(begin_ride(base, -beyond)):
            state[at.HELD_READING] = state[at.LEVEL]
            return
        add_fence(base, at.CANDIDATE, at.SETTING, BRIEF_FENCE)
    if moved <= 0:
        refuse(base)
        keep_anchor_allowed(base)


@micropython.viper
def _choose(base: int) -> int:
    """Returns 0 if the mode has passed to another, which has yet to choose."""
    state = signed32(base)
    mode = state[at.MODE]
    if mode == at.FOLLOWING:
        if (state[at.DIM] or state[at.BLANKS]) and int(needs_survey(base)):
            search_from(base, at.ANCHOR, 0)
            return 0
        if state[at.MIRRORED] or state[at.OUTLIER] or int(is_near_limit(base)) or not int(send_scout(base)):
            dither(base)
    elif mode == at.CLIMBING:
        return int(climb_choose(base))
    elif mode == at.SURVEYING:
        return int(survey_choose(base))
    elif mode == at.CHECKING:
        setting_of_site(base, at.TARGET, state[at.CHECKED])
    elif mode == at.CLIMBED:
        _after_climb(base)
        return 0
    return 1


@micropython.viper
def _after_climb(base: int) -> None:
    """Follow this peak, unless it is only noise, or there may be one that is good enough, or a site beats it."""
    state = signed32(base)
    if state[at.CHALLENGING]:
        end_challenge(base)
        return
    level = state[at.LEVEL]
    mark_climbed(base, int(remember(base, at.ANCHOR, level, level)))
    if int(in_noise(base, level, state[at.WORST])) > _CLEAR_SIGNAL:
        state[at.SEEN] = 1
    state[at.ROUNDS] += state[at.SEEN]
    top = int(top_site(base, 0))
    setting_of_site(base, at.CANDIDATE, top)
    beaten = int(int(in_noise(base, site_at(base, top)[at.ITS_READING], level)) > 4 * ONE)
    if not state[at.SEEN] or (state[at.HAS_GOOD] and state[at.ROUNDS] < most_rounds(state)):
        begin_survey(base)
    elif beaten and state[at.ROUNDS] < most_rounds(state) + 2 and int(is_allowed(base, at.CANDIDATE)):
        begin_climb(base, top, ONE // 50)
        site_at(base, top)[at.ITS_READING] = level  # until it is read again, in case it was a spike
    else:
        begin_follow(base)
        begin_scouting(base)
        note_dimness(base)
        rate_all_sites(base)
        state[at.PROPOSAL_ODDS] = NO_ODDS


@micropython.viper
def _publish(base: int) -> None:
    state = signed32(base)
    if state[at.HELD]:
        state[at.STATE] = HOLDING
    elif state[at.LOST]:
        state[at.STATE] = NO_SIGNAL
    else:
        state[at.STATE] = TRACKING if state[at.LEADING] or state[at.RIDING] else SEARCHING


@micropython.viper
def find_best(base: int) -> int:
    """The word at which the best setting begins, or 0 if there is none. Its reading goes to BEST_READING."""
    state = signed32(base)
    setting = at.ANCHOR
    reading = state[at.LEVEL]
    if state[at.HELD] or state[at.RIDING]:
        setting = at.LAST_GOOD if state[at.RIDING] else at.SETTING
        reading = state[at.HELD_READING]
    elif not state[at.SITES] or state[at.FLAT] or state[at.LOST]:
        return 0
    elif state[at.CHALLENGING] and (
        state[at.OLD_LEVEL] > reading or state[at.SINCE] + state[at.OPENED] <= state[at.AXES] * 2
    ):
        setting = at.OLD_ANCHOR
        reading = state[at.OLD_LEVEL]
    elif not state[at.LEADING]:
        top = int(top_site(base, 0))
        if state[at.MODE] != at.CLIMBING or (state[at.ROUNDS] and site_at(base, top)[at.ITS_READING] > reading):
            setting = at.CANDIDATE
            setting_of_site(base, setting, top)
            reading = site_at(base, top)[at.ITS_READING]
    if not (state[at.HELD] or state[at.RIDING] or int(is_clear(base, reading))):
        return 0
    state[at.BEST_READING] = reading if state[at.MAXIMISING] else -reading
    return setting


@micropython.viper
def search_again(base: int, trusted: int) -> None:
    """From the setting in SUGGESTION. The fences that it has learned go too, since the plant is now another."""
    state = signed32(base)
    state[at.BOXES] = state[at.FIXED_BOXES]
    state[at.LOST] = 0
    state[at.FRUITLESS] = 0
    proven = state[at.PROVEN] if state[at.BREAKS_RUNNING] else 0  # a limit that has moved casts no doubt on the signal
    search_from(base, at.SUGGESTION, trusted)
    state[at.PROVEN] = larger(proven, 0)
    state[at.UNDECIDED] = 1
    _move(base)
    _publish(base)


@micropython.viper
def forget(base: int, trusted: int) -> None:
    """The readings have changed their meaning. The search starts over with the next."""
    restart(base, trusted)
    signed32(base)[at.UNDECIDED] = 1


@micropython.viper
def moved(base: int) -> None:
    """The caller has written where the plant now is to SETTING. Set out from there."""
    state = signed32(base)
    state[at.HELD] = 0
    state[at.RIDING] = 0
    copy(base, at.MARGIN_SETTING, at.SETTING)
    _move(base)
    _publish(base)


@micropython.viper
def reading_for(bits_at: int) -> int:
    """For the float at that address."""
    reading = unpack(signed32(bits_at)[0])
    return reading


@micropython.viper
def size_with(first: int, second: int) -> int:
    """The size of the sum of two readings that are not negative."""
    total = int(minus(first, -second))
    size = size_of(total)
    return size
