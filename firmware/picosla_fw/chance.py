"""Random numbers: a xorshift generator and a Weyl sequence, which together repeat after 2⁶⁴ iterations.

Each iteration draws two words. Whoever needs more stirs one again and takes its high half.
"""

from picosla_fw.dialect import const, inline, ptr32, uint
from picosla_fw.slots import WEYL, XORSHIFT

MULTIPLIER = const(741103597)  # L'Ecuyer's choice for a multiplicative generator modulo 2³²
WEYL_STEP = const(0x3C6EF373)  # odd, and 2³² (√5 − 2): the cube of the golden section


@inline
def draw(state: ptr32) -> uint:
    bits = uint(state[XORSHIFT])
    bits ^= uint(bits << 13)
    bits ^= bits >> 17
    bits ^= uint(bits << 5)
    state[XORSHIFT] = bits
    return bits


@inline
def draw_second(state: ptr32, first: uint) -> uint:
    """Already stirred."""
    bits = uint(state[WEYL] + WEYL_STEP)
    state[WEYL] = bits
    return stir(uint(bits + first))


@inline
def stir(bits: uint) -> uint:
    return uint(bits * MULTIPLIER)


@inline
def high_half(bits: uint) -> int:
    return int(bits >> 16)
