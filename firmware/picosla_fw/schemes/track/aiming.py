"""Converts between settings and the model's offsets, and finds the model's summit.

Direction i moves only axes 0 to i, so the conversion is by substitution, with no matrix to invert.
"""

from picosla_fw.dialect import const, inline, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import ONE, WHOLE_AXIS, clip, larger, over, root, scaled, smaller
from picosla_fw.schemes.track.model import COARSE, FIRST_SLOPE, curve_term, variance_slot
from picosla_fw.schemes.track.space import index_at, place_of

_CURVE_CAUTION = const(250)  # fraction: a doubtful curvature counts as so much steeper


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
