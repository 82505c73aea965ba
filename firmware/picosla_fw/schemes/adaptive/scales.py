"""Logarithms, square roots and arcsines, from two tables. A logarithm is to base 2, in 256ths."""

from picosla_fw.dialect import const, inline, ptr16, ptr32
from picosla_fw.schemes.adaptive.slots import ARCSINES, GRADED, LOGARITHMS, NOISE

BINARY_NOISE = const(16384)  # arcsin √p has a standard deviation of half a radian, whatever p is


@inline
def fill_tables(base: int) -> None:
    """The logarithm is straight between powers of two, which is within 0.09 and cancels in `spread`."""
    table = ptr16(base + LOGARITHMS)
    table[0] = 0
    power = 0
    node = 1
    while node < 1024:
        power += node >> power + 1
        table[node] = (power - 1 << 8) + (node << 8 >> power)
        node += 1
    # Turn a unit vector through a right angle, noting where its sine squared passes each 256th.
    table = ptr16(base + ARCSINES)
    cosine = 1 << 28
    sine = 0
    angle = 0
    node = 0
    while angle < 51472:  # π/2, with 15 bits of fraction
        while node <= (sine >> 13) * (sine >> 13) >> 22:
            table[node] = angle
            node += 1
        cosine -= sine >> 12
        sine += cosine >> 12
        angle += 8
    table[256] = angle


@inline
def log_of(base: int, node: int) -> int:
    shifted = 0
    while node >> 10:
        node >>= 4
        shifted += 4 << 8
    return ptr16(base + LOGARITHMS)[node] + shifted


@inline
def level_of(base: int, state: ptr32, loss: int) -> int:
    """A graded loss is its own level. A chance of penalty p becomes arcsin √p, so that noise has one size."""
    level = loss
    if not state[GRADED]:
        table = ptr16(base + ARCSINES)
        level = table[loss >> 8]
        level += (table[(loss >> 8) + 1] - level) * (loss & 255) >> 8
    return level


@inline
def spread(state: ptr32, log_square: int) -> int:
    """The noise times the square root of a number, given its logarithm, which must be under 16."""
    node = log_square >> 1
    return ((node & 255) + 256) * state[NOISE] >> 8 - (node >> 8)
