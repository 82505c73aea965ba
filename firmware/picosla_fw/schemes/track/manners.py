"""What comes before any mode sees a reading: holding at good enough, missing readings, broken limits and trips."""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    HEIGHT,
    OCTAVE,
    ONE,
    VARIANCE,
    clip,
    larger,
    midway,
    minus,
    reading_of,
    size_of,
    smaller,
)
from picosla_fw.schemes.track.climb import REREADING, climb_learn
from picosla_fw.schemes.track.follow import begin_follow
from picosla_fw.schemes.track.limits import BRIEF_FENCE, LONG_FENCE, add_fence, harm_life, step_back, step_toward
from picosla_fw.schemes.track.model import reset_model
from picosla_fw.schemes.track.proof import SURE
from picosla_fw.schemes.track.rating import note_site
from picosla_fw.schemes.track.readings import in_noise, note_repeat, raised
from picosla_fw.schemes.track.rivals import end_challenge
from picosla_fw.schemes.track.sites import mark_climbed, remember
from picosla_fw.schemes.track.space import copy, draw_anywhere, is_allowed, same
from picosla_fw.schemes.track.survey import restart

_PROBATION = const(24)  # probes for which a setting must be good enough on average, and not merely nearly so
_EARLY_SLACK = const(512)  # fractions of the noise by which a held reading may fall short: during that,
_LATE_SLACK = const(1280)  # and after it
_HEAVIEST_STRIKE = const(2560)  # so that it takes three bad readings to end a hold
_MOST_STRIKES = const(6 * ONE)
_MOST_MISSES = const(3)
_LONGEST_TRIP = const(12)  # probes. A reading that stays dead for longer has changed for good.
_DEAD_OVER_NOISE = const(4 * OCTAVE)


@micropython.viper
def search_from(base: int, setting: int, trusted: int) -> None:
    """Forget the landscape, and read that setting first."""
    copy(base, at.SUGGESTION, setting)
    signed32(base)[at.SUGGESTIONS] = 1
    restart(base, trusted)


@micropython.viper
def holds(base: int, reading: int) -> int:
    """Whether to stay put. Shortfalls from good enough add up as strikes, and good readings undo them."""
    state = signed32(base)
    held = state[at.HELD]
    if not held:
        if reading < state[at.GOOD]:
            return 0
        state[at.HELD_READING] = reading
        state[at.STRIKES] = 0
    else:
        short = int(in_noise(base, state[at.GOOD], reading))
        if held == 1 and short > (ONE if state[at.NOISE_SAMPLES] > 1 else 0):
            state[at.HELD] = 0  # the first reading was luck
            return 0
        if held == 1 or short < 4 * ONE:
            if held == 1:
                state[at.PREVIOUS] = state[at.HELD_READING]
                state[at.NOISE_SAMPLES] = smaller(state[at.NOISE_SAMPLES], 2)
            note_repeat(base, reading)
            state[at.HELD_READING] = int(midway(int(midway(reading, state[at.HELD_READING])), state[at.HELD_READING]))
        short -= _EARLY_SLACK if held < _PROBATION else _LATE_SLACK
        state[at.STRIKES] = larger(state[at.STRIKES] + smaller(short, _HEAVIEST_STRIKE), 0)
        if state[at.STRIKES] > _MOST_STRIKES:
            state[at.HELD] = 0
            if held >= _PROBATION:
                search_from(base, at.SETTING, 1)
                state[at.UNDECIDED] = 1
            return 0
    state[at.HELD] = smaller(held + 1, _PROBATION)
    return 1


@micropython.viper
def refuse(base: int) -> None:
    """The target cannot be read. Let the mode take it as a poor setting, and choose another."""
    state = signed32(base)
    mode = state[at.MODE]
    if state[at.UNDECIDED]:
        return
    state[at.UNDECIDED] = 1
    if mode <= at.CHECKING:
        state[at.MODE] = at.SURVEYING
        if state[at.SITES]:
            mark_climbed(base, int(remember(base, at.TARGET, state[at.WORST], state[at.WORST])))
    elif mode == at.CLIMBING:
        if state[at.PURPOSE] == REREADING:
            state[at.STEPS] += 1
        elif state[at.OPENED]:
            climb_learn(base, int(raised(base, state[at.LEVEL], -HEIGHT)))
        else:  # there is no unit yet
            climb_learn(base, int(minus(state[at.LEVEL], int(reading_of(state[at.SPAN] - 4 * OCTAVE, 1)))))
    elif mode == at.SCOUTING:
        number = int(note_site(base, at.TARGET, int(minus(state[at.LEVEL], int(reading_of(state[at.USUAL_GAP], 1))))))
        mark_climbed(base, number)
        state[at.MODE] = at.FOLLOWING
    elif mode == at.RESTING:
        copy(base, at.TARGET, at.SETTING)


@micropython.viper
def note_miss(base: int) -> None:
    """Read again. If the setting gives nothing while the last good one still does, it is a poor setting."""
    state = signed32(base)
    state[at.MISSES] = smaller(state[at.MISSES] + 1, _MOST_MISSES)
    if state[at.MISSES] < _MOST_MISSES or state[at.HELD]:
        return
    if not state[at.HAS_LAST_GOOD]:
        if not state[at.TRUSTED]:
            state[at.MISSES] = 0
            draw_anywhere(base)
            if int(is_allowed(base, at.CANDIDATE)):
                copy(base, at.TARGET, at.CANDIDATE)
            step_toward(base, at.TARGET, 1)
    elif not int(same(base, at.SETTING, at.LAST_GOOD)):
        refuse(base)
        step_toward(base, at.LAST_GOOD, 0)


@micropython.viper
def retreat(base: int, broken: int) -> None:
    """The setting has `broken` a limit, or is about to. Go to a good one at once, and fence off the way here."""
    state = signed32(base)
    life = int(harm_life(base)) if broken else BRIEF_FENCE
    if broken and state[at.MARGIN_UNIT]:  # the margin should give warning next time
        life = BRIEF_FENCE << (state[at.BREAKS] >> 1)
    state[at.HELD] = 0
    state[at.RIDING] = 0
    state[at.DEAD_READS] = 0
    if state[at.BREAKS_RUNNING] > 1:  # the fences were for another limit, and may be in the way
        state[at.BOXES] = state[at.FIXED_BOXES]
    moving = 0
    copy(base, at.SUSPECT, at.SETTING)
    if broken and state[at.HAS_LAST_GOOD] and not state[at.BREAKS_RUNNING]:
        step_toward(base, at.LAST_GOOD, 0)
    if int(same(base, at.SETTING, at.SUSPECT)):
        _back_away(base, broken)
        if state[at.HAS_LAST_GOOD]:  # a limit that has moved will move again, so the fence takes in the way back too
            for axis in range(state[at.AXES]):
                move = clip(state[at.SUSPECT + axis] - state[at.SETTING + axis], -1, 1)
                state[at.SUSPECT + axis] = state[at.SETTING + axis] + move
            life = smaller(life, LONG_FENCE)
            moving = 1
    state[at.BREAKS_RUNNING] = smaller(state[at.BREAKS_RUNNING] + 1, 16) * broken
    if moving or state[at.BREAKS_RUNNING] != 1 or not state[at.SITES] or int(same(base, at.SUSPECT, at.ANCHOR)):
        if state[at.HAS_LAST_GOOD]:
            add_fence(base, at.SUSPECT, at.SETTING, life if state[at.BREAKS_RUNNING] < 2 else BRIEF_FENCE)
    else:
        add_fence(base, at.SUSPECT, at.ANCHOR, life)
    refuse(base)
    keep_anchor_allowed(base)


@micropython.viper
def _back_away(base: int, broken: int) -> None:
    """The limit has moved over the last good setting. Go down the margin's slope, or toward where it was first safe."""
    state = signed32(base)
    step_back(base)
    if broken and not (state[at.MARGIN_UNIT] and not state[at.BREAKS_RUNNING]):
        home = at.REST if state[at.HAS_REST] else at.FIRST_GOOD
        if int(same(base, home, at.SETTING)) or not (state[at.HAS_REST] or state[at.HAS_LAST_GOOD]):
            draw_anywhere(base)
        else:
            for axis in range(state[at.AXES]):
                most = (state[at.SIZE + axis] >> 7) + 1 << state[at.BREAKS_RUNNING]
                move = clip(state[home + axis] - state[at.SETTING + axis], -most, most)
                state[at.CANDIDATE + axis] = state[at.SETTING + axis] + move
    copy(base, at.PROPOSAL, at.CANDIDATE)
    step_toward(base, at.PROPOSAL, 0)


@micropython.viper
def keep_anchor_allowed(base: int) -> None:
    """If a fence has taken in the anchor, carry on from where the plant is."""
    state = signed32(base)
    if state[at.MODE] < at.CLIMBING or int(is_allowed(base, at.ANCHOR)):
        return
    if state[at.CHALLENGING] and int(is_allowed(base, at.OLD_ANCHOR)):
        state[at.LEVEL] = state[at.WORST]
        end_challenge(base)
    elif state[at.LEADING] and not state[at.CHALLENGING]:
        copy(base, at.ANCHOR, at.SETTING)
        reset_model(base, -HEIGHT, VARIANCE, VARIANCE // 3)
        begin_follow(base)
    else:
        search_from(base, at.SETTING, 1)
    state[at.UNDECIDED] = 1


@micropython.viper
def suspect_trip(base: int, reading: int, level: int) -> None:
    """If the reading has fallen most of the way to nothing, go back to the anchor and see whether that has too."""
    state = signed32(base)
    bottom = smaller(state[at.WORST], 0) if level > 0 else state[at.WORST]
    depth = int(minus(level, bottom))
    size = size_of(depth)
    below = int(midway(int(midway(level, bottom)), bottom))
    if reading < below and size > state[at.NOISE] + _DEAD_OVER_NOISE:
        state[at.DEAD_BELOW] = below
        state[at.DEAD_READS] = 1
        copy(base, at.SUSPECT, at.SETTING)


@micropython.viper
def await_recovery(base: int, reading: int) -> None:
    """For a reading at the anchor. If it was dead for a while and has come back, the suspect tripped the plant."""
    state = signed32(base)
    if reading >= state[at.DEAD_BELOW]:
        if state[at.DEAD_READS] > 2:
            # Noise that is clipped at zero also dies and recovers, and a long fence would shut the search in.
            life = int(harm_life(base)) if state[at.PROVEN] == SURE else BRIEF_FENCE
            add_fence(base, at.SUSPECT, at.ANCHOR, life)
        state[at.DEAD_READS] = 0
    elif state[at.DEAD_READS] < _LONGEST_TRIP:
        state[at.DEAD_READS] += 1
    elif state[at.CHALLENGING]:
        state[at.DEAD_READS] = 0
        state[at.LEVEL] = reading
        end_challenge(base)
    else:
        search_from(base, at.SETTING, 0)
    state[at.UNDECIDED] = 1
