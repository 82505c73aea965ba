"""Random numbers: a xorshift generator and a Weyl sequence, which together repeat after 2⁶⁴ iterations.

Each iteration draws two words. Whoever needs more stirs one again and takes its high half.
"""

from picosla_fw.dialect import const, inline, ptr32, uint
from picosla_fw.slots import WEYL, XORSHIFT

MULTIPLIER = const(741103597)  # L'Ecuyer's choice for a multiplicative generator modulo 2³²
WEYL_STEP = const(0x3C6EF373)  # odd, and 2³² (√5 − 2): the cube of the golden section


@inline
def draw(state: ptr32) -> uint:
    fresh = uint(state[XORSHIFT])
    fresh ^= uint(fresh << 13)
    fresh ^= fresh >> 17
    fresh ^= uint(fresh << 5)
    state[XORSHIFT] = fresh
    return fresh


@inline
def draw_second(state: ptr32, first: uint) -> uint:
    weyl = uint(state[WEYL] + WEYL_STEP)
    state[WEYL] = weyl
    return uint(first + weyl)


@inline
def stir(bits: uint) -> uint:
    return uint(bits * MULTIPLIER)


@inline
def high_half(bits: uint) -> int:
    return int(bits >> 16)
