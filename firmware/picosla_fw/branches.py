"""The chance of the right branch at each node, which is what a variable-structure automaton learns.

A chance is a counter of 4 to 16 bits, as in the 1979 ADDIE, at the start of the scheme's memory.
"""

from picosla_fw.chance import MULTIPLIER
from picosla_fw.dialect import const, inline, ptr8, ptr16, ptr32, uint
from picosla_fw.slots import ACTIONS, DEAD, EXCLUDED, MEMORY, OWN
from picosla_fw.tree import action_of, is_dead, leaf_of

CERTAIN = const(OWN)  # the counter's full scale: 2^bits, or 65535 for 16 bits
COARSE = const(OWN + 1)  # 32 - bits: the shift that turns a random word into the counter's units
SCHEME_OWN = const(OWN + 2)
_LEFT_SUMS = const(112)  # 16 words of scratch: the weight of the finished left child at each depth
_PRIOR_OCTAVES = const(12)  # a prior's worst action starts 2^12 times less likely than its best


def counter_slots(bits: int) -> dict[int, int]:
    return {CERTAIN: min(1 << bits, 65535), COARSE: 32 - bits}


@inline
def start_branches(base: int, state: ptr32, hints: int) -> None:
    """Make each action's chance proportional to its weight: equal without a prior, 0 if excluded."""
    chances = ptr16(base + MEMORY)
    lowest = 255
    highest = 0
    action = 0
    while hints and action < state[ACTIONS]:
        hint = ptr8(hints)[action]
        if hint != EXCLUDED:
            if hint < lowest:
                lowest = hint
            if hint > highest:
                highest = hint
        action += 1
    action = 0
    while action < state[ACTIONS]:
        weight = 1
        if hints:
            hint = ptr8(hints)[action]
            if hint == EXCLUDED:
                weight = 0
            elif highest > lowest:
                eighths = (highest - hint) * (_PRIOR_OCTAVES * 8) // (highest - lowest)
                weight = (8 + (eighths & 7)) << (eighths >> 3)
        node = leaf_of(state, action)
        depth = 0
        while node >> depth > 1:
            depth += 1
        while depth and node & 1:  # a right child finishes its parent
            left = state[_LEFT_SUMS + depth]
            node >>= 1
            depth -= 1
            share = _share(state, left, weight)
            chances[node] = share
            weight += left
        state[_LEFT_SUMS + depth] = weight
        action += 1


@inline
def _share(state: ptr32, left: int, right: int) -> int:
    """right / (left + right) in the counter's units; never certain while both sides have weight."""
    if left == right:
        share = (state[CERTAIN] + 1) >> 1
    else:
        part = right
        whole = left + right
        while whole >> 14:
            part >>= 1
            whole >>= 1
        share = (part * state[CERTAIN] + (whole >> 1)) // whole
        if right and share == 0:
            share = 1
        if left and share == state[CERTAIN]:
            share -= 1
    return share


@inline
def choose(base: int, state: ptr32, word: uint) -> int:
    if state[DEAD]:  # two copies of the walk, so that the usual one tests nothing
        node = _walk_down(base, state, word, True)
    else:
        node = _walk_down(base, state, word, False)
    return action_of(state, node)


@inline
def _walk_down(base: int, state: ptr32, word: uint, excluding: bool) -> int:
    """From the root to a leaf, going right at each node with that node's chance."""
    chances = ptr16(base + MEMORY)
    coarse = state[COARSE]
    multiplier = MULTIPLIER  # a local loads faster than a long literal
    bits = word
    actions = state[ACTIONS]
    node = 1
    while node - actions >> 31:  # node < actions, in fewer instructions
        bits = uint(bits * multiplier)
        # The difference is negative, so that its top bit is 1, with the node's chance.
        node = int(uint((bits >> coarse) - chances[node]) >> 31) + node + node
        if excluding:
            node ^= is_dead(base, state, node)
    return node


@inline
def best(base: int, state: ptr32) -> int:
    """The action that the likelier branch at each node leads to."""
    node = 1
    while node < state[ACTIONS]:
        node += node + int(ptr16(base + MEMORY)[node] << 1 > state[CERTAIN])
        if state[DEAD]:
            node ^= is_dead(base, state, node)
    return action_of(state, node)


@inline
def branch_chance(base: int, state: ptr32, node: int) -> int:
    """The chance, of 32768, that the node's parent chooses it."""
    right = (ptr16(base + MEMORY)[node >> 1] << 15) // state[CERTAIN]
    if state[DEAD]:
        if is_dead(base, state, node | 1):
            right = 0
        if is_dead(base, state, (node | 1) - 1):
            right = 32768
    if not node & 1:
        right = 32768 - right
    return right
