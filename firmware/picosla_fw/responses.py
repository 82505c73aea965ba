"""From a table or a reading to a response, through the 1979 noise comparator."""

from picosla_fw.chance import high_half
from picosla_fw.dialect import inline, ptr8, ptr32, uint
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.slots import (
    ACTIONS,
    BANK,
    BANKS_END,
    FIRST_BANK,
    FLIP,
    LOW,
    NEXT_STAY,
    NOISE_MASK,
    SPAN,
    SPAN_SCALE,
    STAY_STEP,
    UNTIL_SWITCH,
)


@inline
def table_penalty(arena: int, loop: ptr32, action: int, bits: uint) -> int:
    """1 with chance (value + noise) / 255, saturating. The sum is in halves, to centre the noise on 0."""
    node = loop[BANK]
    node += action
    node = ptr8(arena)[node] << 1
    if loop[NOISE_MASK]:
        node += (int(bits >> 8 & loop[NOISE_MASK]) << 1) - loop[NOISE_MASK]
    return int(high_half(bits) * 510 >> 16 < node)


@inline
def count_down_to_switch(arena: int, loop: ptr32, state: ptr32) -> None:
    if loop[UNTIL_SWITCH]:
        stay = uint(loop[UNTIL_SWITCH]) - 1
        if not stay:
            stay = uint(ptr32(arena)[loop[NEXT_STAY] >> 2])
            loop[NEXT_STAY] += loop[STAY_STEP]
            loop[BANK] += state[ACTIONS]
            if loop[BANK] == loop[BANKS_END]:
                loop[BANK] = loop[FIRST_BANK]
        loop[UNTIL_SWITCH] = stay


@inline
def loss_of(loop: ptr32, reading: int) -> int:
    """Where the reading lies in the range, from 0 at its good end to FULL_SCALE."""
    above = reading - loop[LOW]
    if above < 0:
        above = 0
    if above < loop[SPAN]:
        above = above * loop[SPAN_SCALE] >> 15
    else:
        above = FULL_SCALE
    return above ^ loop[FLIP]


@inline
def compare(loss: int, bits: uint) -> int:
    """1 with chance loss / FULL_SCALE."""
    return int(loss > int(uint((bits >> 16) * FULL_SCALE) >> 16))
