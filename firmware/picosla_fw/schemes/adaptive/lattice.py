"""Where new actions come from: a walk that spreads evenly over the grid, and the leader's neighbours."""

from picosla_fw.dialect import const, inline, ptr32
from picosla_fw.schemes.adaptive.slots import AXES, AXIS, BACKWARD, PITCHES, SCALE, SIZES, UNORDERED, WALK_STEP
from picosla_fw.slots import ACTIONS, DEAD
from picosla_fw.tree import action_of, is_dead, leaf_of

# In 10,000ths of each axis: powers of the golden ratio and of its relatives for two and three dimensions.
_WALK_STEPS = ((6180,), (7549, 5698), (8192, 6710, 5497))
_WIDEST = const(3)  # a neighbour is an eighth of its axis away at most


def lattice_slots(actions: int, grid: list[int] | None) -> dict[int, int]:
    """Without a grid, actions lie on one axis in their own order. If that means nothing, little is lost."""
    sizes = [size for size in grid or [actions] if size > 1]
    slots = {AXES: len(sizes)}
    pitch, step = actions, 0
    for axis, size in enumerate(sizes):
        pitch //= size
        slots[SIZES + axis], slots[PITCHES + axis] = size, pitch
        step += (size * _WALK_STEPS[len(sizes) - 1][axis] + 5000) // 10_000 * pitch
    while not _coprime(step, actions):  # so that a lap visits every action
        step += 1
    slots[WALK_STEP] = step % actions
    return slots


def _coprime(first: int, second: int) -> bool:
    while second:
        remainder = first % second
        first = second
        second = remainder
    return first == 1


@inline
def walk_on(state: ptr32, slot: int, step: int) -> int:
    node = state[slot] + step
    if node >= state[ACTIONS]:
        node -= state[ACTIONS]
    state[slot] = node
    return node


@inline
def allowed_near(base: int, state: ptr32, wanted: int) -> int:
    """The action if it is allowed, else an allowed one from the smallest subtree that holds both."""
    action = wanted
    if state[DEAD]:
        node = leaf_of(state, wanted)
        while is_dead(base, state, node):
            node >>= 1
        turns = wanted
        while node < state[ACTIONS]:
            node += node + (turns & 1)
            node ^= is_dead(base, state, node)
            turns >>= 1
        action = action_of(state, node)
    return action


@inline
def neighbour_of(state: ptr32, action: int) -> int:
    """On a grid it lies on a multiple of its distance, so that leaders near one another share their neighbours.

    Otherwise the distance is exact: the latch may hold several fields, each of which a power of two moves alone.
    """
    size = state[SIZES + state[AXIS]]
    pitch = state[PITCHES + state[AXIS]]
    scale = state[SCALE]
    here = action // pitch % size
    node = here
    if not state[UNORDERED]:
        node = (1 << scale >> 1) + node >> scale << scale
    node += (1 << scale) - (state[BACKWARD] << scale + 1)
    if node < 0:
        node = 0
    if node >= size:
        node = size - 1
    return (node - here) * pitch + action


@inline
def next_neighbour(state: ptr32) -> None:
    state[BACKWARD] ^= 1
    if not state[BACKWARD]:
        state[SCALE] += 1
        if not state[SIZES + state[AXIS]] >> state[SCALE] + _WIDEST:
            state[SCALE] = 0
            state[AXIS] += 1
            if state[AXIS] == state[AXES]:
                state[AXIS] = 0
