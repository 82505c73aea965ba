"""The binary tree that the schemes share, as a heap: node 1 is the root and node k has children 2k and 2k + 1.

With n actions, nodes 1 to n − 1 decide and nodes n to 2n − 1 are the actions, in order from left to right.
So no branch is empty, and neither side of a node has more than twice the actions of the other.
"""

from picosla_fw.dialect import inline, ptr8, ptr32
from picosla_fw.slots import ACTIONS, DEAD, EXCLUDED, LEAVES


@inline
def leaf_of(state: ptr32, action: int) -> int:
    node = state[LEAVES]
    node += action
    if node >> 1 >= state[ACTIONS]:
        node -= state[ACTIONS]
    return node


@inline
def action_of(state: ptr32, leaf: int) -> int:
    """The leaves of the shallower row come before the deeper in the heap, but after them from left to right."""
    return (leaf - state[LEAVES] >> 31 & state[ACTIONS]) + leaf - state[LEAVES]


@inline
def is_dead(base: int, state: ptr32, node: int) -> int:
    """1 if every action under the node is excluded. Ask only when state[DEAD] is set."""
    return ptr8(base + state[DEAD])[node >> 3] >> (node & 7) & 1


@inline
def mark_dead(base: int, state: ptr32, hints: int) -> None:
    dead = ptr8(base + state[DEAD])
    node = (state[ACTIONS] << 1) - 1
    while node:
        if node >= state[ACTIONS]:
            action = action_of(state, node)
            empty = int(ptr8(hints)[action] == EXCLUDED)
        else:
            empty = is_dead(base, state, node << 1) & is_dead(base, state, node << 1 | 1)
        dead[node >> 3] = dead[node >> 3] & (255 ^ 1 << (node & 7)) | empty << (node & 7)
        node -= 1
