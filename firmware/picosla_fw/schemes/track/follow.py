"""Stays on a peak that may wander, and disturbs it no more than that needs.

Each probe is the model's summit plus a dither, and the next has the dither swung, so that a change in the light
cancels. The dither is as wide as the doubt about where the summit is: it fades on a still plant and grows on a restless
one. The filter learns how restless from its own errors, which would be uncorrelated if it had that right.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.aiming import find_summit, locate
from picosla_fw.schemes.track.arithmetic import (
    HEIGHT,
    OCTAVE,
    ONE,
    VARIANCE,
    clip,
    exp2,
    larger,
    log2,
    magnitude,
    over,
    roll,
    root,
    scaled,
    smaller,
)
from picosla_fw.schemes.track.directions import SHORTEST, even_out, lean, relief, straighten
from picosla_fw.schemes.track.model import (
    COARSE,
    FIRST_SLOPE,
    LEVEL_TERM,
    TREND_TERM,
    add_term,
    change_unit,
    confine,
    correct,
    curve_term,
    expect,
    measure_stride,
    surprise_of,
    variance_slot,
    weigh,
)
from picosla_fw.schemes.track.readings import height_of, place_knee, raised, set_level
from picosla_fw.schemes.track.space import copy, is_allowed

_FOLLOW_UNIT = const(1100)  # size, over the noise
_FOLLOW_MISFIT = const(110)
_DITHER_WIDTH = const(790)  # fraction of the standard deviation of the summit's offset
_WIDEST_DITHER = const(3700)
_FOLLOW_STEEPNESS = const(300)  # the least that is assumed
_FOLLOW_REACH = const(1200)
_NEIGHBOUR_BOLDNESS = const(410)  # a coarse neighbour is read if it is within this many deviations of being better
_DARE = const(31)  # fraction of the probes at which that is four times as many

# The drifts are sizes of a variance, over that of the noise. Each rate is the change for a correlation of 1.
_FIRST_PEAK_DRIFT = const(5700)  # below 1
_LEAST_PEAK_DRIFT = const(17 * OCTAVE)
_PEAK_DRIFT_RATE = const(35)
_PLAIN_LAG = const(360)  # fraction: with a correlation above this, the peak is plainly getting away
_CATCH_UP_RATE = const(700)
# Among whole values, near equals are told apart only by averaging ever longer. So there, while the level's drift is
# this far below 1, the peak's falls at each probe unless the errors keep it up.
_CALM = const(9000)
_CALMING = const(6)
_FIRST_LEVEL_DRIFT = const(7500)
_LEAST_LEVEL_DRIFT = const(13 * OCTAVE)
_LEVEL_DRIFT_RATE = const(200)
_MOST_DRIFT = const(1620)  # above 1
_TREND_DRIFT = const(700)  # size, below the square of the level's drift
_NOISE_RATE = const(50)
_MOMENTUM_KEPT = const(971)  # fraction
_CURVE_DRIFT = const(20)  # variance that a curvature gains with each chore

_FAR_OUT = const(3900)  # fraction: deviations beyond which one reading is doubted, and two are a jump
_JUMP_SLOPE_DOUBT = const(75)  # fractions of the jump's square
_JUMP_TREND_DOUBT = const(1000)


@micropython.viper
def begin_follow(base: int) -> None:
    state = signed32(base)
    if not state[at.LEADING]:
        state[at.PEAK_DRIFT] = -_FIRST_PEAK_DRIFT
        state[at.LEVEL_DRIFT] = -_FIRST_LEVEL_DRIFT
    least = state[at.UNIT] - (6 * OCTAVE if state[at.NOISE_SAMPLES] > 2 else 4 * OCTAVE)
    state[at.NOISE] = larger(state[at.NOISE], least)
    state[at.NOISE_SAMPLES] = 16
    state[at.MODE] = at.FOLLOWING
    state[at.STEPS] = 0
    state[at.OUTLIER] = 0
    state[at.LAST_ERROR] = 0
    state[at.MIRRORED] = 0
    for direction in range(state[at.AXES]):
        state[at.MOMENTUM + direction] = 0
        state[at.SLOPE_DOUBT + direction] = int(root(state[variance_slot(state, FIRST_SLOPE + direction)] << 4)) + 1
    place_knee(base)
    find_summit(base, _FOLLOW_STEEPNESS, _FOLLOW_REACH, 1)


@micropython.viper
def pass_time(base: int) -> None:
    """One probe on: the level follows its trend, and the level, the trend and the slopes grow less sure."""
    state = signed32(base)
    add_term(base, LEVEL_TERM, TREND_TERM, ONE // 4)  # the trend is kept for four probes, which gives it more digits
    state[at.COEFFICIENT + TREND_TERM] -= state[at.COEFFICIENT + TREND_TERM] + 32 >> 6
    noise = 2 * (state[at.NOISE] - state[at.UNIT]) + 14 * OCTAVE
    noise = smaller(noise, 14 * OCTAVE)
    chance = roll(state)
    chance &= 255  # a drift smaller than a variance's last bit is added now and then
    drift = state[at.LEVEL_DRIFT]
    state[variance_slot(state, LEVEL_TERM)] += int(exp2(noise + drift)) + chance >> 8
    state[variance_slot(state, TREND_TERM)] += int(exp2(noise + 2 * drift - _TREND_DRIFT)) + chance >> 8
    drift = int(exp2(noise + state[at.PEAK_DRIFT])) + chance >> 8
    for term in range(FIRST_SLOPE, FIRST_SLOPE + state[at.AXES]):
        state[variance_slot(state, term)] += drift
    confine(base)


@micropython.viper
def follow_learn(base: int, reading: int) -> int:
    """Returns the height by which the level has jumped, or 0."""
    state = signed32(base)
    error = int(height_of(base, reading)) - int(expect(base))
    size = 2 * (state[at.NOISE] - state[at.UNIT])
    noise = int(exp2(smaller(size, 2 * OCTAVE) + 6 * OCTAVE))
    weigh(base, noise, _FOLLOW_MISFIT)
    surprise = surprise_of(state, error)
    outlier = 0
    if magnitude(surprise) > _FAR_OUT:
        outlier = 1 if error > 0 else -1
    jumped = int(outlier != 0 and outlier == state[at.OUTLIER])
    swung = int(outlier != 0 and outlier == -state[at.OUTLIER])
    state[at.OUTLIER] = outlier
    if jumped:
        _take_jump(base, reading, error)
    else:
        surprise = clip(surprise, -_FAR_OUT, _FAR_OUT)
        correct(base, surprise >> magnitude(outlier))
        confine(base)
        if magnitude(state[at.COEFFICIENT + LEVEL_TERM]) > HEIGHT // 2:
            settle_level(base)
    _adapt(base, surprise, noise, jumped)
    if swung:  # far out one way and then the other is no jump, but more noise than was thought
        state[at.NOISE] += OCTAVE
        if state[at.NOISE] > state[at.UNIT] - OCTAVE:
            change_unit(base, OCTAVE, 0)
        place_knee(base)
    return error * jumped


@micropython.viper
def settle_level(base: int) -> None:
    """Move the model's level term into the level itself."""
    state = signed32(base)
    height = clip(state[at.COEFFICIENT + LEVEL_TERM], -8 * HEIGHT, 8 * HEIGHT)
    level = int(raised(base, state[at.LEVEL], height))
    state[at.COEFFICIENT + LEVEL_TERM] -= int(height_of(base, level))
    set_level(base, level)


@micropython.viper
def _take_jump(base: int, reading: int, error: int) -> None:
    """Take the level from this reading, and doubt the rest."""
    state = signed32(base)
    state[at.COEFFICIENT + LEVEL_TERM] -= int(expect(base))
    set_level(base, reading)
    error = clip(error >> 4, -2048, 2048)
    square = error * error
    state[variance_slot(state, LEVEL_TERM)] += square >> 2
    state[variance_slot(state, TREND_TERM)] += scaled(square, _JUMP_TREND_DOUBT)
    for direction in range(state[at.AXES]):
        doubt = square if state[at.STRIDE + direction] > COARSE else scaled(square, _JUMP_SLOPE_DOUBT)
        state[variance_slot(state, FIRST_SLOPE + direction)] += smaller(doubt, 2 * VARIANCE)
    confine(base)


@micropython.viper
def _adapt(base: int, surprise: int, noise: int, jumped: int) -> None:
    """Surprises should have a variance of 1, and agree neither with the last one nor with the last corrections."""
    state = signed32(base)
    surprise = clip(surprise, -2560, 2560)
    share = (noise >> 2 * state[at.SHRINK]) + 96 << 4
    share = int(over(share, state[at.DEVIATION] * state[at.DEVIATION]))
    share = ((surprise * surprise >> 10) - 993) * smaller(share, ONE) >> 10
    size = clip(
        state[at.NOISE] + (share * _NOISE_RATE + 512 >> 10), state[at.UNIT] - 7 * OCTAVE, state[at.UNIT] + OCTAVE
    )
    state[at.NOISE] = larger(size, 0)
    size = state[at.LEVEL_DRIFT] + ((surprise * state[at.LAST_ERROR] >> 10) * _LEVEL_DRIFT_RATE + 512 >> 10)
    size = clip(size, -_LEAST_LEVEL_DRIFT, _MOST_DRIFT)
    state[at.LEVEL_DRIFT] = size
    state[at.LAST_ERROR] = surprise
    if jumped:
        return
    agreement = 0
    finest = ONE
    for direction in range(state[at.AXES]):
        finest = smaller(finest, state[at.STRIDE + direction])
        momentum = state[at.MOMENTUM + direction]
        agreement += (state[at.OFFSET + direction] - state[at.SUMMIT + direction]) * (momentum >> 4) >> 4
        momentum = (momentum * _MOMENTUM_KEPT >> 10) + (state[at.GAIN + FIRST_SLOPE + direction] * surprise >> 10)
        momentum = clip(momentum, -1 << 18, 1 << 18)
        state[at.MOMENTUM + direction] = momentum
    if agreement:
        agreement = surprise if agreement > 0 else -surprise
        state[at.LAG] += agreement - state[at.LAG] >> 4
        size = agreement * _PEAK_DRIFT_RATE + larger(state[at.LAG] - _PLAIN_LAG, 0) * _CATCH_UP_RATE + 512 >> 10
        size -= _CALMING * int(finest > ONE // 2 and state[at.LEVEL_DRIFT] < -_CALM)
        size = clip(state[at.PEAK_DRIFT] + size, -_LEAST_PEAK_DRIFT, _MOST_DRIFT)
        state[at.PEAK_DRIFT] = size


@micropython.viper
def tend_model(base: int) -> None:
    """Do one chore, so that no probe takes long: move the origin, resize or straighten a direction, or set the unit."""
    state = signed32(base)
    axes = state[at.AXES]
    state[at.STEPS] = (state[at.STEPS] + 1) % (4 * axes)
    direction = state[at.STEPS] >> 2
    chore = state[at.STEPS] & 3
    furthest = direction
    for other in range(axes):
        if magnitude(state[at.SUMMIT + other]) > magnitude(state[at.SUMMIT + furthest]):
            furthest = other
    if not chore or (chore == 2 and magnitude(state[at.SUMMIT + furthest]) > ONE // 2):
        _move_origin(base, furthest)
    elif chore == 1:
        even_out(base, direction, OCTAVE // 3)
    elif chore == 3:
        _choose_unit(base)
    elif direction:
        earlier = roll(state)
        straighten(base, direction, earlier * direction >> 10)
    for term in range(FIRST_SLOPE + axes, state[at.TERMS]):
        state[variance_slot(state, term)] += _CURVE_DRIFT
    confine(base)


@micropython.viper
def _move_origin(base: int, direction: int) -> None:
    """To the summit, along one direction. The anchor is the setting nearest to the origin, and must be allowed."""
    state = signed32(base)
    for axis in range(state[at.AXES]):
        state[at.OFFSET + axis] = 0
    offset = state[at.SUMMIT + direction]
    state[at.OFFSET + direction] = offset
    locate(base, at.CANDIDATE, 1)
    if offset and int(is_allowed(base, at.CANDIDATE)):
        copy(base, at.ANCHOR, at.CANDIDATE)
        lean(base, at.CENTRE, direction, offset)
        if not state[at.PITCH + direction]:
            measure_stride(base, direction)


@micropython.viper
def _choose_unit(base: int) -> None:
    """A few times the noise. It is larger while the summit is out of reach, or if no direction can shrink."""
    state = signed32(base)
    change = clip(state[at.NOISE] + _FOLLOW_UNIT - state[at.UNIT], -OCTAVE // 4, OCTAVE // 4)
    radius = 0
    gentlest = 8 * ONE
    for direction in range(state[at.AXES]):
        radius += state[at.SUMMIT + direction] * state[at.SUMMIT + direction]
        if state[at.STRIDE + direction] * SHORTEST < 850 * ONE:
            gentlest = 0
        elif gentlest:
            rise = int(relief(base, direction))
            gentlest = smaller(gentlest, rise)
    if radius > _FOLLOW_REACH * _FOLLOW_REACH * 7 // 8 and state[at.UNIT] < state[at.USUAL_GAP] - 2 * OCTAVE:
        change = OCTAVE // 2
    elif gentlest > ONE:
        rise = clip(int(log2(gentlest)) - OCTAVE, 0, OCTAVE // 4)
        change = larger(change, rise)
    if magnitude(change) > OCTAVE // 8:
        change_unit(base, change, 1)
    place_knee(base)


@micropython.viper
def dither(base: int) -> None:
    """Aim at the summit, plus a dither."""
    state = signed32(base)
    axes = state[at.AXES]
    find_summit(base, _FOLLOW_STEEPNESS, _FOLLOW_REACH, 1)
    for direction in range(axes):
        push = -state[at.DITHER + direction]
        if not state[at.MIRRORED]:
            push = roll(state)
            push = 2 * push - ONE
            push += ONE // 2 if push >= 0 else -ONE // 2
        state[at.DITHER + direction] = push
        # One step of Newton's method keeps the root up with its variance.
        doubt = state[at.SLOPE_DOUBT + direction]
        doubt = (doubt + (state[variance_slot(state, FIRST_SLOPE + direction)] << 4) // doubt >> 1) + 1
        doubt = smaller(doubt, 3 * ONE)
        state[at.SLOPE_DOUBT + direction] = doubt
        if state[at.OUTLIER]:  # only the summit itself can show whether the level has jumped
            push = 0
        elif state[at.STRIDE + direction] > COARSE:
            push = int(_coarse_dither(base, direction, push))
        else:
            steepness = -state[at.COEFFICIENT + curve_term(state, direction)] >> 2
            doubt = doubt * _DITHER_WIDTH // (2 * larger(steepness, _FOLLOW_STEEPNESS))
            push = push * smaller(doubt, _WIDEST_DITHER) >> 10
        state[at.OFFSET + direction] = state[at.SUMMIT + direction] + push
    state[at.MIRRORED] ^= 1
    locate(base, at.TARGET, 1)
    if (state[at.BOXES] or state[at.ALLOWED_AT]) and not int(is_allowed(base, at.TARGET)):
        copy(base, at.TARGET, at.ANCHOR)
        locate(base, at.TARGET, 0)


@micropython.viper
def _coarse_dither(base: int, direction: int, push: int) -> int:
    """A whole value costs more than the noise, so a neighbour is read only when it might have become the better."""
    state = signed32(base)
    chance = roll(state)
    if chance > ONE // state[at.AXES] + 168:
        return 0
    stride = smaller(state[at.STRIDE + direction], 2 * ONE)
    stride = (stride if push > 0 else -stride) >> 2
    middle = clip(2 * (state[at.SUMMIT + direction] >> 2) + stride, -768, 768)
    # The rise to the neighbour is stride × (slope + curvature × middle). Here it is in 256ths, over the stride.
    slope = FIRST_SLOPE + direction
    curve = curve_term(state, direction)
    rise = state[at.COEFFICIENT + slope] + (state[at.COEFFICIENT + curve] * middle >> 8) >> 4
    loss = clip(-rise if push > 0 else rise, 0, 8192)
    variance = 2 * state[at.COVARIANCE + state[at.TERMS] * slope + curve]
    variance = ((variance + (state[variance_slot(state, curve)] * middle >> 8)) >> 4) * middle >> 4
    variance += state[variance_slot(state, slope)]
    boldness = push * _NEIGHBOUR_BOLDNESS >> 10
    if chance * state[at.AXES] < _DARE:  # or a model that is wrong might never find out
        boldness *= 4
    boldness = boldness * boldness >> 10
    return stride << 2 if loss * loss < scaled(variance, boldness) else 0
