"""A quadratic model of the heights around a peak, fitted by a Kalman filter.

A setting is the origin plus an offset zᵢ along each of the model's directions, and the model is

    height = level + Σ slopeᵢ zᵢ + Σ curvatureᵢⱼ zᵢ zⱼ

The terms are numbered: the level, its trend, the slopes, the curvatures of single directions, and then those of pairs.
"""

from picosla_fw.dialect import const, inline, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    HEIGHT,
    OCTAVE,
    ONE,
    VARIANCE,
    clip,
    exp2,
    larger,
    over,
    root,
    scaled,
    smaller,
)
from picosla_fw.schemes.track.space import place_of

LEVEL_TERM = const(0)
TREND_TERM = const(1)
FIRST_SLOPE = const(2)

COARSE = const(930)  # a direction with a longer stride than this moves in whole values
_MOST_VARIANCE = const(6 * VARIANCE)
_LEAST_VARIANCE = const(8)
_LEAST_NOISE = const(96)  # variance: with less, rounding would make the filter too sure
_MOST_COEFFICIENT = const(100 * HEIGHT)
_PAIR_DOUBT = const(4100)  # fraction: the first variance of a pair's curvature is this over (axes + 2) of a single's


@inline
def variance_slot(state: signed32, term: int) -> int:
    return (state[at.TERMS] + 1) * term + at.COVARIANCE


@inline
def curve_term(state: signed32, direction: int) -> int:
    return state[at.AXES] + direction + FIRST_SLOPE


@micropython.viper
def measure_stride(base: int, direction: int) -> None:
    state = signed32(base)
    gap = state[at.PITCH + direction]
    if not gap:
        index = larger(state[at.ANCHOR + direction] - 1, 0)
        other = smaller(state[at.ANCHOR + direction] + 1, state[at.SIZE + direction] - 1)
        gap = (place_of(base, state, direction, other) - place_of(base, state, direction, index)) // (other - index)
    state[at.STRIDE + direction] = int(over(gap, state[at.BASIS + 17 * direction]))


@micropython.viper
def reset_model(base: int, curvature: int, slope_variance: int, curve_variance: int) -> None:
    """Put the origin on the anchor, and forget all but the directions."""
    state = signed32(base)
    axes = state[at.AXES]
    terms = state[at.TERMS]
    for term in range(terms * terms):
        state[at.COVARIANCE + term] = 0
    for term in range(terms):
        state[at.COEFFICIENT + term] = 0
        state[variance_slot(state, term)] = scaled(curve_variance, _PAIR_DOUBT // (axes + 2))
    state[variance_slot(state, LEVEL_TERM)] = VARIANCE // 32
    state[variance_slot(state, TREND_TERM)] = 0
    for axis in range(axes):
        term = state[at.ANCHOR + axis]
        state[at.ORIGIN + axis] = place_of(base, state, axis, term)
        state[variance_slot(state, FIRST_SLOPE + axis)] = slope_variance
        term = curve_term(state, axis)
        state[variance_slot(state, term)] = curve_variance
        measure_stride(base, axis)
        state[at.COEFFICIENT + term] = curvature


@micropython.viper
def expect(base: int) -> int:
    """The model's height at the offsets. A distant probe's terms are all scaled down, so that none passes 2."""
    state = signed32(base)
    axes = state[at.AXES]
    offsets = signed32(base + 4 * (at.OFFSET - 1))
    radius = 0
    for first in range(1, axes + 1):
        radius += offsets[first] * offsets[first] >> 10
    shrink = 0
    while radius >> shrink >= 2 * ONE:
        shrink += 2
    state[at.SHRINK] = shrink
    state[at.RADIUS] = radius >> shrink
    offsets[0] = ONE
    height = 0
    for first in range(axes + 1):
        terms = signed32(base + 4 * (at.TERM_OF - 18 + 17 * first))
        offset = offsets[first]
        for second in range(first + 1):
            term = terms[second]
            if term >= 0:
                feature = offset * offsets[second] >> shrink + 9
                feature = feature + 1 >> 1
                state[at.FEATURE + term] = feature
                height += state[at.COEFFICIENT + term] * feature >> 10
    height = clip(height, -256 * HEIGHT >> shrink, 256 * HEIGHT >> shrink)
    return height << shrink


@micropython.viper
def weigh(base: int, noise: int, misfit: int) -> None:
    """After `expect`: gain = P f, and deviation² = f P f + noise + (misfit × radius)², for the features f."""
    state = signed32(base)
    terms = state[at.TERMS]
    features = signed32(base + 4 * at.FEATURE)
    variance = 0
    for term in range(terms):
        row = signed32(base + 4 * (at.COVARIANCE + terms * term))
        gain = 0
        node = terms
        while node:
            node -= 1
            gain += row[node] * features[node] >> 6
        gain >>= 4
        state[at.GAIN + term] = gain
        node = features[term]
        variance += scaled(gain, node)
    misfit = misfit * state[at.RADIUS] >> 10
    variance = larger(variance, 0) + (noise >> 2 * state[at.SHRINK]) + (misfit * misfit >> 4) + _LEAST_NOISE << 4
    deviation = int(root(variance))
    state[at.DEVIATION] = (deviation + variance // deviation >> 1) + 1  # Newton's step never errs low


@inline
def surprise_of(state: signed32, error: int) -> int:
    """An error in the height, as a fraction of its deviation."""
    return (error >> state[at.SHRINK] << 8) // state[at.DEVIATION]


@micropython.viper
def correct(base: int, surprise: int) -> None:
    """After `weigh`: with u = gain / deviation, the coefficients gain u × surprise, and P loses u uᵀ."""
    state = signed32(base)
    terms = state[at.TERMS]
    gains = signed32(base + 4 * at.GAIN)
    most = state[at.DEVIATION] * 176
    inverse = (1 << 22) // state[at.DEVIATION]
    surprise = clip(surprise, -60 * ONE, 60 * ONE)
    for term in range(terms):
        gain = clip(gains[term], -most, most)
        gain = gain * inverse + 16384 >> 15  # in 8,192ths
        gains[term] = gain
        state[at.COEFFICIENT + term] += gain * surprise + 1024 >> 11
        row = signed32(base + 4 * (at.COVARIANCE + terms * term))
        column = signed32(base + 4 * (at.COVARIANCE + term))
        node = term + 1
        while node:
            node -= 1
            entry = row[node] - (gains[node] * gain + 512 >> 10)
            row[node] = entry
            column[node * terms] = entry


@micropython.viper
def scale_doubt(base: int, term: int, factor: int) -> None:
    """Multiply a term's standard deviation, keeping its correlations."""
    terms = signed32(base)[at.TERMS]
    row = signed32(base + 4 * (at.COVARIANCE + terms * term))
    column = signed32(base + 4 * (at.COVARIANCE + term))
    entry = row[term]
    row[term] = scaled(entry, factor)
    node = terms
    while node:
        node -= 1
        entry = row[node]
        entry = scaled(entry, factor)
        row[node] = entry
        column[node * terms] = entry


@micropython.viper
def confine(base: int) -> None:
    """Keep every coefficient and variance within what the arithmetic can hold."""
    state = signed32(base)
    slot = at.COVARIANCE
    for term in range(state[at.TERMS]):
        node = clip(state[at.COEFFICIENT + term], -_MOST_COEFFICIENT, _MOST_COEFFICIENT)
        state[at.COEFFICIENT + term] = node
        node = state[slot]
        if node < _LEAST_VARIANCE:
            state[slot] = _LEAST_VARIANCE
        if node > _MOST_VARIANCE:
            scale_doubt(base, term, int(root(int(over(_MOST_VARIANCE, node)) * 820)))
        slot += state[at.TERMS] + 1


@micropython.viper
def add_term(base: int, to: int, term: int, factor: int) -> None:
    """One coefficient gains a multiple of another, and the covariances follow."""
    if to < 0 or term < 0:
        return
    state = signed32(base)
    terms = state[at.TERMS]
    entry = state[at.COEFFICIENT + term]
    state[at.COEFFICIENT + to] += scaled(entry, factor)
    row = signed32(base + 4 * (at.COVARIANCE + terms * to))
    other = signed32(base + 4 * (at.COVARIANCE + terms * term))
    column = signed32(base + 4 * (at.COVARIANCE + to))
    own = other[to]
    own = row[to] + scaled(own, factor)
    node = terms
    while node:
        node -= 1
        entry = other[node]
        entry = scaled(entry, factor) + row[node]
        row[node] = entry
        column[node * terms] = entry
    entry = row[term]
    row[to] = own + scaled(entry, factor)


@micropython.viper
def change_unit(base: int, size: int, with_variances: int) -> None:
    """Multiply the unit of height, by at most two octaves. Leaving the variances alone forgets a little."""
    state = signed32(base)
    size = clip(size, -2 * OCTAVE, 2 * OCTAVE)
    state[at.UNIT] += size
    factor = int(exp2(-size))
    for term in range(state[at.TERMS]):
        entry = state[at.COEFFICIENT + term]
        state[at.COEFFICIENT + term] = scaled(entry, factor)
    if with_variances:
        factor = factor * factor >> 10
        entries = signed32(base + 4 * at.COVARIANCE)
        node = state[at.TERMS] * state[at.TERMS]
        while node:
            node -= 1
            entry = entries[node]
            entries[node] = scaled(entry, factor)
