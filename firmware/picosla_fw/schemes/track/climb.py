"""Climbs from a site to the top of its hill, in few probes.

The anchor is the best setting so far, and the model's origin. A probe either steps to the model's summit, within a
trusted distance, or explores where the model is least sure. When neither gains anything the unit shrinks, and with it
every direction. The climb ends when the unit meets the noise, or the directions meet the spacing of the values.
"""

from picosla_fw.dialect import const, inline, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.aiming import find_summit, locate
from picosla_fw.schemes.track.arithmetic import (
    HEIGHT,
    OCTAVE,
    ONE,
    VARIANCE,
    WHOLE_AXIS,
    clip,
    exp2,
    larger,
    magnitude,
    midway,
    minus,
    root,
    scaled,
    size_of,
    smaller,
)
from picosla_fw.schemes.track.directions import SHORTEST, even_out, lean, resize, straighten
from picosla_fw.schemes.track.explore import aim_to_explore
from picosla_fw.schemes.track.model import (
    FIRST_SLOPE,
    LEVEL_TERM,
    change_unit,
    confine,
    correct,
    expect,
    measure_stride,
    reset_model,
    scale_doubt,
    surprise_of,
    variance_slot,
    weigh,
)
from picosla_fw.schemes.track.readings import (
    height_of,
    in_noise,
    noise_height,
    note_repeat,
    place_knee,
    raised,
    set_level,
    size_of_change,
)
from picosla_fw.schemes.track.sites import room_around, setting_of_site, site_at
from picosla_fw.schemes.track.space import copy, place_of, same

# The purposes of a probe.
REREADING = const(0)
_STEPPING = const(1)
_EXPLORING = const(2)

SITE_STEP = const(90)  # fraction of an axis: the first step from the best site of a survey
_FIRST_STEP = const(710)  # fraction of √values: between one value and the whole axis, as a geometric mean is
_FIRST_CURVE_VARIANCE = const(55000)
_UNIT_OVER_NOISE = const(850)  # size: the smallest unit that a climb can use
_UNIT_OVER_SPAN = const(310)  # size: the largest

_CLIMB_MISFIT = const(30)  # fraction: how far from a quadratic the heights are, one length from the origin
_ROUGH_MISFIT = const(110)  # fraction of the model's recent errors, which adds to that
_MISS_SLOPE_DOUBT = const(42)  # fractions of an error's square, shared among the axes
_MISS_CURVE_DOUBT = const(70)
_MOST_ERROR = const(22000)  # a cliff or a spike moves the model only so far
_TOO_GOOD = const(4 * HEIGHT)  # a reading so far above all expectation is taken again, in case it was a spike
_LUCK = const(1100)  # fraction of the noise: a step that reads no more than this much lower is still taken
_MOVE_SLOPE_DOUBT = const(620)  # variances gained when the origin moves by one length
_MOVE_CURVE_DOUBT = const(1400)

_FIRST_TRUST = const(1700)  # fractions of a length
_LEAST_TRUST = const(1300)
_MOST_TRUST = const(1900)
_FAIR_SHARE = const(200)  # fraction: a step succeeds if it gains this much of what the model promised
_LEAST_STEEPNESS = const(94)
_LEAST_GAIN = const(850)  # height
_CURIOSITY = const(250)  # fraction: a step must promise this much of the largest variance of a slope


_GROWTH = const(380)  # sizes by which the unit changes: after long steps that succeed,
_FAILED_SHRINK = const(350)  # after short ones that fail,
_IDLE_SHRINK = const(1200)  # and when the model sees nothing to gain
_RESIZE_LIMIT = const(913)  # size

# How long a unit is kept, in fractions of a probe.
_STAY = const(820)
_STAY_PER_AXIS = const(1400)
_ROUGH_STAY = const(32000)  # more, for errors of 1 above those of a smooth hill
_SMOOTH = const(280)  # fraction: those errors
_SURE_SLOPE = const(49000)  # it is kept longer while a slope has more variance than this
_STALL = const(2500)  # but without a gain, no longer than this for each axis and one more

_NEAR_NOISE = const(8700)  # size: with a unit this near the noise, the noise must be known well
_BLANK_CLIMB = const(5 * ONE)  # of the noise: a start whose surroundings differ by less is left early
_RIVAL_HOPE = const(3100)  # size: a rival is given up when the unit is so much smaller than its shortfall,
_GOOD_HOPE = const(3400)  # and a search for good enough likewise


@inline
def most_rounds(state: signed32) -> int:
    """How many hills are climbed in search of good enough, before the best of them is followed."""
    return 8 if state[at.AXES] > 2 else 2 + 2 * state[at.AXES]


@micropython.viper
def begin_climb(base: int, number: int, length: int) -> None:
    """From a site, with first steps of up to that fraction of each axis. For 0 they depend on the number of values."""
    state = signed32(base)
    site = site_at(base, number)
    site[at.IS_CLIMBED] = 1
    setting_of_site(base, at.ANCHOR, number)
    if length:
        length = int(room_around(base, number, length))
    for direction in range(state[at.AXES]):
        for axis in range(16):
            state[at.BASIS + 16 * direction + axis] = 0
        step = length << 14
        if not length:
            step = WHOLE_AXIS // int(root(state[at.SIZE + direction] << 10)) * _FIRST_STEP >> 5
        most = WHOLE_AXIS // state[at.SIZE + direction] * state[at.MAX_STEP + direction]
        step = clip(step, 1024, most)
        state[at.BASIS + 17 * direction] = step
        for _ in range(3):
            measure_stride(base, direction)
            most = larger(state[at.STRIDE + direction] * SHORTEST >> 10, ONE)
            step = scaled(step, most)
            state[at.BASIS + 17 * direction] = step
    reset_model(base, 0, VARIANCE, _FIRST_CURVE_VARIANCE)
    reading = site[at.ITS_READING]
    state[at.LEVEL] = reading
    state[at.PREVIOUS] = reading
    size = size_of(reading)
    state[at.NOISE_LEVEL] = size
    state[at.NOISE_SAMPLES] = smaller(state[at.NOISE_SAMPLES], 1)
    state[at.UNIT] = 0
    state[at.MODE] = at.CLIMBING
    state[at.PURPOSE] = REREADING
    state[at.TRUST] = _FIRST_TRUST
    state[at.STEPS] = 0
    state[at.SINCE] = 0
    state[at.OPENED] = 0
    state[at.ROUGHNESS] = 0
    state[at.STALLED] = 0
    state[at.FAILED] = 0
    place_knee(base)


@micropython.viper
def climb_learn(base: int, reading: int) -> int:
    """Returns the reading's height, or 0 for one of the anchor."""
    state = signed32(base)
    state[at.STEPS] += 1
    doubted = int(state[at.FAILED] < 0)
    state[at.FAILED] = 0
    if state[at.PURPOSE] == REREADING:
        _learn_level(base, reading, doubted)
        return 0
    if state[at.OPENED] >= state[at.AXES] and not doubted:
        expected = int(expect(base))
        if int(height_of(base, reading)) > larger(expected, 0) + _TOO_GOOD:
            state[at.FAILED] = -1
            return 0
    if state[at.OPENED] < state[at.AXES]:
        _open(base, reading)
    state[at.SINCE] += 1
    state[at.STALLED] += 1
    height = int(height_of(base, reading))
    noise = int(noise_height(base))
    expected = int(expect(base))
    promise = expected - state[at.COEFFICIENT + LEVEL_TERM]
    radius = state[at.RADIUS] << state[at.SHRINK]
    most = (_MOST_ERROR >> 6) * (smaller(radius, 16 * ONE) >> 4)
    most = larger(most, _MOST_ERROR)
    error = clip(height - expected, -most, most)
    weigh(base, noise * noise >> 8, _CLIMB_MISFIT + (state[at.ROUGHNESS] * _ROUGH_MISFIT >> 10))
    correct(base, surprise_of(state, error))
    if state[at.SINCE] > state[at.AXES] or state[at.STEPS] > 3 * state[at.AXES]:
        _allow_for(base, error >> state[at.SHRINK])
    confine(base)
    stepping = int(state[at.PURPOSE] == _STEPPING)
    better = int(height > -(noise * _LUCK >> 10) * stepping)
    if height > _LEAST_GAIN + noise:
        state[at.STALLED] = 0
    if better:
        # The best of several noisy readings is likely to be a lucky one, so the model has a say in the level.
        luck = clip(int(expect(base)) - expected - error, -noise, noise)
        _move_anchor(base, int(raised(base, reading, luck)) if height < 2 * HEIGHT else reading, radius)
        state[at.PREVIOUS] = reading
        state[variance_slot(state, LEVEL_TERM)] = noise * noise >> 8
    if stepping:
        length = int(root(radius << 10))
        if height <= (promise >> 2) * _FAIR_SHARE >> 8:
            state[at.FAILED] = 1
            state[at.TRUST] = smaller(state[at.TRUST], length) * (3 + better) // 6
        elif 10 * length > 7 * state[at.TRUST]:
            if state[at.TRUST] == _MOST_TRUST:
                change_unit(base, _GROWTH, 0)
                state[at.SINCE] = 0
            state[at.TRUST] *= 2
        length = clip(state[at.TRUST], _LEAST_TRUST, _MOST_TRUST)
        state[at.TRUST] = length
    if state[at.OPENED] >= state[at.AXES]:
        direction = state[at.STEPS] % state[at.AXES]
        for earlier in range(direction):
            straighten(base, direction, earlier)
        for direction in range(state[at.AXES]):
            even_out(base, direction, _RESIZE_LIMIT)
    confine(base)
    return height


@micropython.viper
def _learn_level(base: int, reading: int, doubted: int) -> None:
    """From a reading of the anchor. If it is far from the level, a third decides which of the two was a spike."""
    state = signed32(base)
    apart = int(minus(reading, state[at.LEVEL]))
    size = size_of(apart)
    far = state[at.UNIT] if state[at.OPENED] else state[at.SPAN] - OCTAVE
    if doubted:
        other = int(minus(reading, state[at.PREVIOUS]))
        if magnitude(other) < magnitude(apart):
            set_level(base, state[at.PREVIOUS])
        state[at.PREVIOUS] = state[at.LEVEL]
    elif size > state[at.NOISE] + 4 * OCTAVE and size > far:
        state[at.PREVIOUS] = reading
        state[at.FAILED] = -1
        return
    note_repeat(base, reading)
    set_level(base, int(midway(reading, state[at.LEVEL])))


@micropython.viper
def _allow_for(base: int, error: int) -> None:
    """A model that keeps missing is on a rough hill or in a bent valley. Trust readings less, and forget sooner."""
    state = signed32(base)
    error = smaller(magnitude(error) >> 2, 2 * ONE)
    state[at.ROUGHNESS] += error - state[at.ROUGHNESS] >> 2
    error = error * error >> 4
    for term in range(FIRST_SLOPE, state[at.TERMS]):
        share = _MISS_SLOPE_DOUBT if term < FIRST_SLOPE + state[at.AXES] else _MISS_CURVE_DOUBT
        state[variance_slot(state, term)] += error * share // state[at.AXES] >> 10


@micropython.viper
def _open(base: int, reading: int) -> None:
    """The first unit is the geometric mean of the first changes, one for each axis."""
    state = signed32(base)
    size = int(size_of_change(base, int(minus(reading, state[at.LEVEL]))))
    size = larger(size, state[at.NOISE] + OCTAVE // 2 + _UNIT_OVER_NOISE)
    state[at.OPENED] += 1
    if state[at.OPENED] == 1:
        state[at.UNIT] = size
    else:
        change_unit(base, (size - state[at.UNIT]) // state[at.OPENED], 0)
        confine(base)
    place_knee(base)


@micropython.viper
def _move_anchor(base: int, level: int, radius: int) -> None:
    state = signed32(base)
    axes = state[at.AXES]
    copy(base, at.ANCHOR, at.TARGET)
    for direction in range(axes):
        offset = clip(state[at.OFFSET + direction], -4 * ONE, 4 * ONE)
        if offset:
            lean(base, at.CENTRE, direction, offset)
    radius = smaller(radius, 4 * ONE)
    for direction in range(axes):
        offset = state[at.ANCHOR + direction]
        state[at.ORIGIN + direction] = place_of(base, state, direction, offset)
        measure_stride(base, direction)
        state[variance_slot(state, FIRST_SLOPE + direction)] += (radius * radius >> 10) * _MOVE_SLOPE_DOUBT >> 10
    for term in range(FIRST_SLOPE + axes, state[at.TERMS]):
        state[variance_slot(state, term)] += radius * _MOVE_CURVE_DOUBT >> 10
    state[at.COEFFICIENT + LEVEL_TERM] = 0
    scale_doubt(base, LEVEL_TERM, 0)
    set_level(base, level)


@micropython.viper
def climb_choose(base: int) -> int:
    """Set the target and return 1, or end the climb and return 0."""
    state = signed32(base)
    axes = state[at.AXES]
    if state[at.FAILED] < 0:
        return 1
    if not state[at.STEPS]:
        return int(_reread(base))
    if state[at.OPENED] < axes:
        return int(_explore(base))
    least = state[at.NOISE] + OCTAVE // 2 // larger(state[at.NOISE_SAMPLES], 1) + _UNIT_OVER_NOISE
    if state[at.UNIT] < least - OCTAVE:  # the noise is far more than it had seemed, so the model has been fitted to it
        for direction in range(axes):
            resize(base, direction, int(exp2(smaller(least - state[at.UNIT], 2 * OCTAVE))))
        reset_model(base, 0, VARIANCE, _FIRST_CURVE_VARIANCE)
        state[at.UNIT] = least
        state[at.SINCE] = 0
    elif state[at.UNIT] < least - OCTAVE // 8:
        change_unit(base, least - state[at.UNIT], 0)
    elif state[at.UNIT] > larger(state[at.SPAN] + _UNIT_OVER_SPAN, least + OCTAVE):
        change_unit(base, -OCTAVE // 2, 1)
        confine(base)
    promise = int(_aim_at_summit(base))
    idle = int(promise < _LEAST_GAIN)
    doubt = 0
    fine = 0
    for direction in range(axes):
        doubt = larger(doubt, state[variance_slot(state, FIRST_SLOPE + direction)])
        fine += int(state[at.STRIDE + direction] * SHORTEST < 820 * ONE)
    noise = int(noise_height(base))
    stay = _STAY + _STAY_PER_AXIS * axes
    if fine and axes > 1 and noise < HEIGHT // 8:  # a rough hill hides better spots at every scale, so look longer
        stay += larger(state[at.ROUGHNESS] - _SMOOTH, 0) * _ROUGH_STAY >> 10
    settled = int(state[at.SINCE] * ONE >= stay)
    if doubt > _SURE_SLOPE + (noise * noise >> 6) and state[at.SINCE] < 2 + 3 * axes:
        settled = 0
    blank = int(state[at.STEPS] > 6 + 6 * axes and state[at.SEEN] == 0)
    if blank:
        blank = int(int(in_noise(base, state[at.LEVEL], state[at.WORST])) < _BLANK_CLIMB)
    if blank or state[at.STEPS] > 60 + 40 * axes:
        state[at.MODE] = at.CLIMBED
        return 0
    stalled = int(smaller(state[at.STALLED], state[at.SINCE]) * ONE > _STALL * (axes + 1))
    if settled and (idle or stalled or (state[at.FAILED] and state[at.TRUST] == _LEAST_TRUST)):
        hopeless = int(_is_hopeless(base))
        samples = state[at.NOISE_SAMPLES]
        if not hopeless and state[at.PURPOSE] != REREADING and samples < 5:
            if state[at.UNIT] < state[at.NOISE] + _NEAR_NOISE + (2 * OCTAVE if samples < 2 else 0):
                return int(_reread(base))
        if hopeless or not fine or state[at.UNIT] < least + OCTAVE * 3 // 8:
            state[at.MODE] = at.CLIMBED
            return 0
        shrink = _IDLE_SHRINK if idle else _FAILED_SHRINK
        shrink = smaller(shrink, state[at.UNIT] - least)
        change_unit(base, -shrink, 1)
        for direction in range(axes):
            resize(base, direction, int(exp2(-shrink >> 1)))
        confine(base)
        state[at.SINCE] = 0
        state[at.TRUST] = _LEAST_TRUST + 1
        promise = int(_aim_at_summit(base))
        idle = int(same(base, at.TARGET, at.ANCHOR))
    if idle or state[at.FAILED] or promise << 2 < (doubt >> 2) * _CURIOSITY >> 10:
        return int(_explore(base))
    state[at.PURPOSE] = _STEPPING
    return 1


@micropython.viper
def _explore(base: int) -> int:
    aim_to_explore(base)
    signed32(base)[at.PURPOSE] = REREADING if int(same(base, at.TARGET, at.ANCHOR)) else _EXPLORING
    return 1


@micropython.viper
def _reread(base: int) -> int:
    copy(base, at.TARGET, at.ANCHOR)
    signed32(base)[at.PURPOSE] = REREADING
    return 1


@micropython.viper
def _aim_at_summit(base: int) -> int:
    """Returns the height that the model promises to gain there."""
    state = signed32(base)
    find_summit(base, _LEAST_STEEPNESS, state[at.TRUST], 2)
    copy(base, at.OFFSET, at.SUMMIT)
    locate(base, at.TARGET, 1)
    return int(expect(base)) - state[at.COEFFICIENT + LEVEL_TERM]


@micropython.viper
def _is_hopeless(base: int) -> int:
    """Whether this hill is topping out well below the reading that it has to reach."""
    state = signed32(base)
    wanted = state[at.OLD_LEVEL]
    hope = _RIVAL_HOPE
    if not state[at.CHALLENGING]:
        if not state[at.HAS_GOOD] or state[at.ROUNDS] >= most_rounds(state) - 1:
            return 0
        wanted = state[at.GOOD]
        hope = _GOOD_HOPE
    wanted = int(minus(wanted, state[at.LEVEL]))
    size = size_of(wanted)
    return int(wanted > 0 and state[at.UNIT] < size - hope)
