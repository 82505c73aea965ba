"""Linear reward-penalty and reward-inaction, through an ADDIE: a reconstruction of the 1979 rule.

With q the chance of the branch taken, a reward aims at 1 − α(1 − q) and a penalty at βq. The ADDIE moves
g = clocks / 2^bits of the way there. So the side that loses gives up a share of its chance:

    reward:   1 − q  loses  g (1 − α) (1 − q)
    penalty:      q  loses  g (1 − β) q

Those shares are often under one count, so they are rounded at random.
"""

from picosla_fw.branches import (
    CERTAIN,
    COARSE,
    SCHEME_OWN,
    best,
    branch_chance,
    choose,
    counter_slots,
    start_branches,
)
from picosla_fw.chance import stir
from picosla_fw.dialect import Config, const, inline, ptr16, ptr32, uint
from picosla_fw.schemes import Option, Scheme
from picosla_fw.slots import MEMORY
from picosla_fw.tree import leaf_of

__all__ = ["best", "branch_chance", "choose", "configure", "learn", "start"]

ADDIE_OPTIONS = (
    Option("alpha", float, 0.437, "The share of the other branch's chance that a reward leaves."),
    Option("addie_bits", int, 12, "The width of each node's counter.", bounds=(4, 16)),
    Option("addie_clocks", int, None, "Clock pulses in an update; by default 3/32 of 2^bits.", bounds=(1, 65536)),
    Option("addie_noise", bool, False, "Add the variance of random clock pulses."),
)
_OWN_OPTIONS = (Option("beta", float, 0.992, "The share of the taken branch's chance that a penalty leaves."),)


def cost(levels: int, axes: int, options: Config) -> tuple[float, float]:
    noise = 1.4 * levels if options.get("addie_noise") else 0
    return 3.58 + 0.63 * levels + noise, 3.2 + 0.7 * levels + noise


SCHEME = Scheme(
    revision=1,
    summary="the 1979 automaton, and the fastest scheme",
    kernel="lrp",
    cost=cost,
    options=ADDIE_OPTIONS + _OWN_OPTIONS,
)

_REWARD_GAIN = const(SCHEME_OWN)  # g (1 − α), with 29 bits of fraction
_PENALTY_GAIN = const(SCHEME_OWN + 1)  # g (1 − β)
_KICK = const(SCHEME_OWN + 2)  # √clocks, or 0 for an ADDIE without noise
_MILLION = const(1_000_000)


def configure(options: Config, actions: int, grid: list[int] | None) -> tuple[dict[int, int], int]:
    bits, clocks = options["addie_bits"], options["addie_clocks"]
    if clocks is None:
        clocks = (3 << bits) >> 5
    if not 1 <= clocks <= 1 << bits:
        raise ValueError("addie_clocks must be from 1 to 2^bits = %d, not %s" % (1 << bits, clocks))
    slots = counter_slots(bits)
    for slot, name in ((_REWARD_GAIN, "alpha"), (_PENALTY_GAIN, "beta")):
        # In whole millionths, since the board's floats are shorter than the host's.
        given_up = _MILLION - round(options.get(name, 1) * _MILLION)
        slots[slot] = (given_up * clocks << 29 - bits) // _MILLION
    kick = 0
    while options["addie_noise"] and kick * (kick + 1) < clocks:
        kick += 1
    slots[_KICK] = kick
    return slots, 2 * actions


@inline
def start(base: int, state: ptr32, hints: int) -> None:
    start_branches(base, state, hints)


@inline
def learn(base: int, state: ptr32, action: int, penalty: int, loss: int, word: uint) -> None:
    """right ← (1 − gain) right + gain × aim, where the aim is certainty if the right side gains, and else 0.

    The registers hold the gain, then 1 − gain (`bits`, of 32768), and the rounding, then the path (`node`).
    """
    chances = ptr16(base + MEMORY)
    bits = stir(word)
    node = int(stir(bits) >> 17)
    if penalty:
        bits = (bits >> 18) + state[_PENALTY_GAIN] >> 14
        after_left = int(bits * state[CERTAIN]) + node
        after_right = node
    else:
        bits = (bits >> 18) + state[_REWARD_GAIN] >> 14
        after_left = node
        after_right = int(bits * state[CERTAIN]) + node
    bits = uint(32768) - bits
    node = leaf_of(state, action)
    while node >> 1:
        if node & 1:
            node >>= 1
            chances[node] = bits * chances[node] + after_right >> 15
        else:
            node >>= 1
            chances[node] = bits * chances[node] + after_left >> 15
    if state[_KICK]:
        node = leaf_of(state, action)
        _add_addie_noise(base, state, node >> 1, stir(stir(word)))


@inline
def _add_addie_noise(base: int, state: ptr32, node: int, bits: uint) -> None:
    """Each clock counts up on an input pulse and down on a feedback pulse, both of chance about q.

    One such clock, weighing √clocks, has the variance of them all: 2 q (1 − q) clocks.
    """
    chances = ptr16(base + MEMORY)
    while node:
        right = chances[node]
        kick = state[_KICK]
        if kick > right:  # the same bound on both sides, so that the ends add no drift
            kick = right
        if kick > state[CERTAIN] - right:
            kick = state[CERTAIN] - right
        bits = stir(bits)
        pulses = int(int(bits >> state[COARSE]) < right)
        bits = stir(bits)
        pulses -= int(int(bits >> state[COARSE]) < right)
        chances[node] = right + kick * pulses
        node >>= 1
