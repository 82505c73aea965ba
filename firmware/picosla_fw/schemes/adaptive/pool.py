"""The actions tried since the last restart, called arms, at the leaves of a tree.

Each node holds the lower of its children's bounds, so the root names the arm most worth trying, and a change
costs one step for each level. Nothing is ever cleared: whatever lies past USED is ignored.
"""

from picosla_fw.dialect import const, inline, ptr16, ptr32
from picosla_fw.schemes.adaptive.scales import level_of, log_of
from picosla_fw.schemes.adaptive.slots import (
    ARM_BITS,
    ARM_BYTES,
    ARMS,
    CAPACITY,
    CURSOR,
    ITS_ACTION,
    LEADER,
    LEVEL,
    LOG_PULLS,
    LOG_USED,
    MEAN,
    MEAN_BITS,
    MOST_PLACES,
    ONE_PULL,
    PLACES,
    PULLS,
    TREE,
    USED,
)

_BOUND_OFFSET = const(1 << 18)  # keeps bounds positive
_NO_ARM = const((1 << 30) - 1)
_MOST_PULLS = const(30_000 * ONE_PULL)


@inline
def arm_at(base: int, state: ptr32, place: int) -> ptr32:
    return ptr32(place * ARM_BYTES + state[ARMS] + base)


@inline
def _hash(action: int) -> int:
    """Up to MOST_PLACES actions, the action itself. Past that, two may clash, and one then gets a second arm."""
    return (action >> 13) * 2731 + action & MOST_PLACES - 1


@inline
def find(base: int, state: ptr32, action: int) -> int:
    """The action's place plus 1, or 0."""
    node = ptr16(base + PLACES)[_hash(action)]
    if node < state[USED] and arm_at(base, state, node)[ITS_ACTION] == action:
        node += 1
    else:
        node = 0
    return node


@inline
def admit(base: int, state: ptr32, action: int) -> int:
    """A place for a new arm. In a full pool it takes one from an arm that is not the leader."""
    place = state[USED]
    if place == state[CAPACITY]:
        place = state[CURSOR] ^ int(state[CURSOR] == state[LEADER])
    else:
        node = state[CAPACITY] + place
        while not node & 1:  # the branches that this arm opens have nothing on their right yet
            ptr32(base + state[TREE])[node + 1] = _NO_ARM
            node >>= 1
        state[USED] = place + 1
        node = log_of(base, place + 1)
        state[LOG_USED] = node
    ptr16(base + PLACES)[_hash(action)] = place
    arm_at(base, state, place)[ITS_ACTION] = action
    return place


@inline
def add_pull(arm: ptr32, loss: int) -> None:
    node = arm[PULLS]
    if node < _MOST_PULLS:
        node += ONE_PULL
        arm[PULLS] = node
    mean = arm[MEAN] + ((loss << MEAN_BITS) - arm[MEAN] + (node >> 1)) // node * ONE_PULL
    if mean < 0:  # by rounding
        mean = 0
    if mean >> MEAN_BITS + 16:
        mean = 65535 << MEAN_BITS
    arm[MEAN] = mean


@inline
def rescale(base: int, state: ptr32, arm: ptr32) -> None:
    """Bring LEVEL and LOG_PULLS up to date."""
    node = log_of(base, arm[PULLS])
    arm[LOG_PULLS] = node
    loss = arm[MEAN] >> MEAN_BITS
    level = level_of(base, state, loss)
    arm[LEVEL] = level


@inline
def enter(base: int, state: ptr32, place: int, bound: int) -> None:
    """Give an arm its bound, and play the tournament again from there to the root."""
    tree = ptr32(base + state[TREE])
    winner = (bound + _BOUND_OFFSET) << ARM_BITS | place
    node = state[CAPACITY] + place
    while node >> 1:
        tree[node] = winner
        if tree[node ^ 1] - winner >> 31:  # is less, in fewer instructions
            winner = tree[node ^ 1]
        node >>= 1
    tree[1] = winner


@inline
def top_place(base: int, state: ptr32) -> int:
    return ptr32(base + state[TREE])[1] & (1 << ARM_BITS) - 1


@inline
def top_bound(base: int, state: ptr32) -> int:
    return (ptr32(base + state[TREE])[1] >> ARM_BITS) - _BOUND_OFFSET
