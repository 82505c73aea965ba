"""A quadratic model of the heights around a peak, fitted by a Kalman filter.

A setting is the origin plus an offset zᵢ along each of the model's directions, and the model is

    height = level + Σ slopeᵢ zᵢ + Σ curvatureᵢⱼ zᵢ zⱼ

The directions are bent and stretched until each has a curvature of −1 and no two interact. Probes along them then suit
a narrow, oblique ridge as well as a round hill, and every number stays near 1, which is what lets 32 bits hold them.
Direction i moves only axes 0 to i, so offsets and settings convert by substitution, with no matrix to invert.

The terms are numbered: the level, its trend, the slopes, the curvatures of single directions, and then those of pairs.
"""

from picosla_fw.dialect import const, inline, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    HEIGHT,
    OCTAVE,
    ONE,
    VARIANCE,
    WHOLE_AXIS,
    clip,
    exp2,
    larger,
    log2,
    magnitude,
    over,
    root,
    scaled,
    smaller,
)
from picosla_fw.schemes.track.space import index_at, place_of

LEVEL_TERM = const(0)
TREND_TERM = const(1)
FIRST_SLOPE = const(2)

COARSE = const(930)  # a direction with a longer stride than this moves in whole values
SHORTEST = const(754)  # fraction of the gap between two values: no direction is shorter
_LONGEST = const(390)  # fraction of an axis
_MOST_VARIANCE = const(6 * VARIANCE)
_LEAST_VARIANCE = const(8)
_LEAST_NOISE = const(96)  # variance: with less, rounding would make the filter too sure
_MOST_COEFFICIENT = const(100 * HEIGHT)
_PAIR_DOUBT = const(3350)  # fraction: the first variance of a pair's curvature is this over (axes + 2) of a single's
_SHEAR_CAUTION = const(1900)  # fraction
_RESIZE_DOUBT = const(2800)  # variance gained by a direction that is doubled or halved
_CURVE_CAUTION = const(300)  # fraction: a doubtful curvature counts as so much steeper
_SLOPE_SHARE = const(566)  # fraction: how much a slope counts, beside the curvature, toward a direction's length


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
        state[at.COEFFICIENT + term] = curvature
        measure_stride(base, axis)


@inline
def _place_before(state: signed32, offsets: int, axis: int) -> int:
    """Where the later directions have put an axis, before its own direction moves it."""
    place = state[at.ORIGIN + axis]
    for later in range(axis + 1, state[at.AXES]):
        length = state[at.BASIS + 16 * later + axis]
        offset = state[offsets + later]
        place += scaled(length, offset)
    return place


@micropython.viper
def locate(base: int, setting: int, aiming: int) -> None:
    """Work out a setting's offsets. When `aiming`, the setting is first made the nearest to the offsets given.

    Each axis then makes up for the rounding of those after it, and for their reaching an end.
    """
    state = signed32(base)
    axis = state[at.AXES]
    while axis:
        axis -= 1
        place = _place_before(state, at.OFFSET, axis)
        length = state[at.BASIS + 17 * axis]
        index = state[setting + axis]
        if aiming:
            offset = state[at.OFFSET + axis]
            index = index_at(base, state, axis, place + scaled(length, offset))
            state[setting + axis] = index
        state[at.OFFSET + axis] = int(over(place_of(base, state, axis, index) - place, length))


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
def lean(base: int, direction: int, toward: int, factor: int) -> None:
    """Add a multiple of `toward` to `direction`, which may be CENTRE, and rewrite the model so that it says the same.

    That is to put zᵢ + factor × zⱼ for zᵢ, where i is `toward` and j is `direction`.
    """
    state = signed32(base)
    terms = at.TERM_OF + 17 * toward
    add_term(base, state[terms + direction], state[terms + toward], factor)
    for other in range(at.CENTRE, state[at.AXES]):
        if other != toward:
            add_term(base, state[at.TERM_OF + 17 * direction + other], state[terms + other], factor)
    add_term(base, state[terms + direction], state[terms + toward], factor)
    for axis in range(toward + 1):
        length = state[at.BASIS + 16 * toward + axis]
        length = clip(state[at.BASIS + 16 * direction + axis] + scaled(length, factor), -WHOLE_AXIS, 2 * WHOLE_AXIS)
        state[at.BASIS + 16 * direction + axis] = length
    confine(base)


@micropython.viper
def straighten(base: int, direction: int, earlier: int) -> None:
    """Lean a direction so that it no longer interacts with an earlier one, as far as the evidence goes."""
    state = signed32(base)
    term = state[at.TERM_OF + 17 * direction + earlier]
    steepness = -state[at.COEFFICIENT + curve_term(state, earlier)]
    if term < 0 or steepness < 0:
        return
    # factor = c / 2h × c² / (c² + caution × variance), for the pair's curvature c and the steepness h.
    pair = clip(state[at.COEFFICIENT + term], -8 * HEIGHT, 8 * HEIGHT)
    square = pair * pair >> 8
    factor = int(over(square, square + (state[variance_slot(state, term)] * _SHEAR_CAUTION >> 10) + 1))
    factor = pair * factor // (2 * larger(steepness, HEIGHT // 2))
    if not state[at.ANCHOR + earlier] or state[at.ANCHOR + earlier] == state[at.SIZE + earlier] - 1:
        # That axis is at its end, so the direction must run along the edge.
        factor = -int(over(state[at.BASIS + 16 * direction + earlier], state[at.BASIS + 17 * earlier]))
    factor = clip(factor, -ONE, ONE)
    for axis in range(earlier + 1):
        length = state[at.BASIS + 16 * earlier + axis]
        length = state[at.BASIS + 16 * direction + axis] + scaled(length, factor)
        if magnitude(length) > WHOLE_AXIS // 2:
            return
    if magnitude(factor) > ONE // 16:
        lean(base, direction, earlier, factor)


@micropython.viper
def resize(base: int, direction: int, factor: int) -> None:
    """Stretch a direction, within its limits, and rewrite the model so that it says the same."""
    state = signed32(base)
    lengths = signed32(base + 4 * (at.BASIS + 16 * direction))
    for axis in range(direction + 1):
        most = WHOLE_AXIS // state[at.SIZE + axis] * state[at.MAX_STEP + axis] >> 1  # so that a dither takes one probe
        most = smaller(most, _LONGEST << 14)
        if lengths[axis]:
            most = int(over(most, magnitude(lengths[axis])))
            factor = smaller(factor, most)
    most = state[at.STRIDE + direction] * SHORTEST >> 10
    factor = clip(factor, smaller(most, 2 * ONE), 4 * ONE)
    factor = larger(factor, ONE // 4)
    size = int(log2(factor))
    if magnitude(size) < OCTAVE // 8:
        return
    for other in range(at.CENTRE, state[at.AXES]):
        term = state[at.TERM_OF + 17 * direction + other]
        if term >= 0:
            most = factor * factor >> 10 if other == direction else factor
            length = state[at.COEFFICIENT + term]
            state[at.COEFFICIENT + term] = scaled(length, most)
            scale_doubt(base, term, most)
    for axis in range(direction + 1):
        length = lengths[axis]
        length = clip(scaled(length, factor), -WHOLE_AXIS, WHOLE_AXIS)
        lengths[axis] = length
    size = (size * size >> 10) * _RESIZE_DOUBT >> 10
    state[variance_slot(state, curve_term(state, direction))] += size
    state[variance_slot(state, FIRST_SLOPE + direction)] += size // 3
    measure_stride(base, direction)


@micropython.viper
def relief(base: int, direction: int) -> int:
    """A fraction: how much the height changes over one length of a direction. What is not known counts as 1."""
    state = signed32(base)
    term = curve_term(state, direction)
    curve = clip(state[at.COEFFICIENT + term] >> 2, -16 * ONE, 16 * ONE)
    slope = state[at.COEFFICIENT + FIRST_SLOPE + direction] >> 2
    doubt = smaller(state[variance_slot(state, term)], VARIANCE)
    return int(root(curve * curve + (doubt << 4))) + (magnitude(slope) * _SLOPE_SHARE >> 10)


@micropython.viper
def even_out(base: int, direction: int, most: int) -> None:
    """Resize a direction toward a relief of 1, by no more than the size `most`."""
    size = clip(-int(log2(int(relief(base, direction)))) >> 1, -most, most)
    resize(base, direction, int(exp2(size)))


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


@micropython.viper
def find_summit(base: int, least_steepness: int, reach: int, sweeps: int) -> None:
    """The offsets of the model's highest point within `reach` and within the axes, one direction at a time."""
    state = signed32(base)
    axes = state[at.AXES]
    summit = signed32(base + 4 * at.SUMMIT)
    for direction in range(axes):
        summit[direction] = 0
    for _ in range(sweeps):
        direction = axes
        while direction:
            direction -= 1
            slope = state[at.COEFFICIENT + FIRST_SLOPE + direction] >> 2
            for other in range(axes):
                term = state[at.TERM_OF + 17 * direction + other]
                if term >= 0 and other != direction:
                    slope += (state[at.COEFFICIENT + term] >> 2) * summit[other] >> 10
            slope = clip(slope, -128 * ONE, 128 * ONE)
            term = curve_term(state, direction)
            place = _place_before(state, at.SUMMIT, direction)
            length = state[at.BASIS + 17 * direction]
            if state[at.STRIDE + direction] > COARSE:
                offset = int(_best_neighbour(base, direction, place, slope))
            else:
                steepness = -state[at.COEFFICIENT + term] >> 2
                doubt = smaller(state[variance_slot(state, term)] >> 6, ONE) * _CURVE_CAUTION >> 10
                offset = clip((slope << 9) // (larger(steepness, least_steepness) + doubt), -reach, reach)
                end = place + scaled(length, offset)
                if end < 0 or end > WHOLE_AXIS:
                    offset = clip(int(over((WHOLE_AXIS if end > 0 else 0) - place, length)), -reach, reach)
            summit[direction] = offset
    radius = 0
    for direction in range(axes):
        if state[at.STRIDE + direction] <= COARSE:
            radius += summit[direction] * summit[direction]
    if radius > reach * reach:
        radius = int(root(radius))
        for direction in range(axes):
            if state[at.STRIDE + direction] <= COARSE:
                summit[direction] = summit[direction] * reach // radius


@micropython.viper
def _best_neighbour(base: int, direction: int, place: int, slope: int) -> int:
    """The offset of the highest of the three values around a place. The curvature may have either sign."""
    state = signed32(base)
    curve = state[at.COEFFICIENT + curve_term(state, direction)] >> 2
    index = index_at(base, state, direction, place)
    stride = smaller(state[at.STRIDE + direction], 2 * ONE)
    middle = int(over(place_of(base, state, direction, index) - place, state[at.BASIS + 17 * direction]))
    middle = clip(middle, -stride, stride)
    best = middle
    highest = 0
    for side in range(-1, 2, 2):
        # The rise from z to z + s is s (slope + curve × (2z + s)).
        rise = (slope + (curve * (2 * middle + side * stride) >> 10)) * side
        if rise > highest and index + side >= 0 and index + side < state[at.SIZE + direction]:
            highest = rise
            best = middle + side * stride
    return best
