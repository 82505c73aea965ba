"""Chooses the probe of a climb that will teach its model most."""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.aiming import locate
from picosla_fw.schemes.track.arithmetic import ONE, clip, larger, magnitude, over, roll, root, scaled
from picosla_fw.schemes.track.model import FIRST_SLOPE, curve_term
from picosla_fw.schemes.track.space import index_at, place_of

_GREED = const(370)  # fraction: how much the expected height counts, beside its deviation, in exploring
_PAIR_LENGTH = const(640)  # fraction: the offset along each direction of a pair


@micropython.viper
def aim_to_explore(base: int) -> None:
    """Try each way along each direction, and as many pairs. Aim at the one whose height is least sure, or highest."""
    state = signed32(base)
    axes = state[at.AXES]
    highest = -(1 << 29)
    pairs = int(axes > 1 and state[at.OPENED] >= axes)
    for turn in range(2 * axes << pairs):
        first = (turn >> 1) % axes
        second = first
        along = ONE if turn & 1 else -ONE
        across = 0
        if turn >= 2 * axes:
            chance = roll(state)
            second = (first + 1 + ((chance >> 1) * (axes - 1) >> 9)) % axes
            along = _PAIR_LENGTH if turn & 1 else -_PAIR_LENGTH
            across = int(_reachable(base, second, _PAIR_LENGTH if chance & 1 else -_PAIR_LENGTH))
        along = int(_reachable(base, first, along))
        if along and (across or first == second):
            chance = roll(state)
            state[at.DITHER + second] = across
            state[at.DITHER + first] = along
            worth = int(_worth(base, first, second)) + (chance >> 6)
            if worth > highest:
                highest = worth
                for direction in range(axes):
                    state[at.OFFSET + direction] = 0
                state[at.OFFSET + second] = across
                state[at.OFFSET + first] = along
    locate(base, at.TARGET, 1)


@micropython.viper
def _reachable(base: int, direction: int, offset: int) -> int:
    """The nearest offset at which the direction's own axis has a value other than the anchor's, or 0 at its end."""
    state = signed32(base)
    length = state[at.BASIS + 17 * direction]
    index = index_at(base, state, direction, state[at.ORIGIN + direction] + scaled(length, offset))
    if index == state[at.ANCHOR + direction]:
        index = clip(index + (1 if offset > 0 else -1), 0, state[at.SIZE + direction] - 1)
    offset = int(over(place_of(base, state, direction, index) - state[at.ORIGIN + direction], length))
    offset = clip(offset, -2 * ONE, 2 * ONE)
    return offset


@micropython.viper
def _worth(base: int, first: int, second: int) -> int:
    """deviation + greed × height, for the DITHER along one direction or two. At most five terms differ from zero."""
    state = signed32(base)
    along = state[at.DITHER + first] >> 2
    across = state[at.DITHER + second] >> 2 if second != first else 0
    terms = signed32(base + 4 * at.GAIN)  # which is free between probes
    features = signed32(base + 4 * (at.GAIN + 5))
    terms[0] = FIRST_SLOPE + first
    features[0] = along
    terms[1] = curve_term(state, first)
    features[1] = along * along >> 8
    terms[2] = FIRST_SLOPE + second
    features[2] = across
    terms[3] = curve_term(state, second)
    features[3] = across * across >> 8
    terms[4] = state[at.TERM_OF + 17 * first + second]
    features[4] = along * across >> 8
    count = 2
    if across:
        count = 4 + int(terms[4] >= 0)
    height = 0
    variance = 0
    for one in range(count):
        height += state[at.COEFFICIENT + terms[one]] * features[one] >> 10
        row = signed32(base + 4 * (at.COVARIANCE + state[at.TERMS] * terms[one]))
        gain = 0
        for other in range(count):
            gain += row[terms[other]] * features[other] >> 12
        variance += gain * features[one] >> 4
    radius = larger(features[1] + features[3], 256)
    height = clip(height, -8 * ONE, 2 * ONE)
    return (int(root(magnitude(variance))) << 10) // radius + (height * _GREED >> 10)
