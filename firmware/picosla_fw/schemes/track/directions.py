"""Bends and stretches the model's directions until each has a curvature of −1 and no two interact.

Probes along them then suit a narrow, oblique ridge as well as a round hill, and every number in the model stays near 1,
which is what lets 32 bits hold them.
"""

from picosla_fw.dialect import const, micropython, signed32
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
from picosla_fw.schemes.track.model import (
    FIRST_SLOPE,
    add_term,
    confine,
    curve_term,
    measure_stride,
    scale_doubt,
    variance_slot,
)

SHORTEST = const(754)  # fraction of the gap between two values: no direction is shorter
_LONGEST = const(230)  # fraction of an axis
_SHEAR_CAUTION = const(1300)  # fraction
_RESIZE_DOUBT = const(2500)  # variance gained by a direction that is doubled or halved
_SLOPE_SHARE = const(450)  # fraction: how much a slope counts, beside the curvature, toward a direction's length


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
