"""A walk that visits every action in a lap, and whose first few steps already spread evenly over the grid."""

from picosla_fw.dialect import inline, micropython, ptr32
from picosla_fw.schemes.adaptive import slots
from picosla_fw.slots import ACTIONS
from picosla_fw.tree import action_of, is_dead, leaf_of

# In 10,000ths of each axis: powers of the golden ratio and of its relatives for two and three dimensions.
_WALK_STEPS = ((6180,), (7549, 5698), (8192, 6710, 5497))


def grid_slots(actions: int, grid: list[int] | None) -> dict[int, int]:
    """Without a grid, actions lie on one axis in their own order."""
    sizes = [size for size in grid or [actions] if size > 1]
    words = {slots.AXES: len(sizes), slots.ORDERED: int(bool(grid))}
    pitch, step = actions, 0
    for axis, size in enumerate(sizes):
        pitch //= size
        first = (slots.FIRST_AXIS + axis * slots.AXIS_BYTES) // 4
        words[first + slots.SIZE], words[first + slots.PITCH] = size, pitch
        words[first + slots.ONWARD] = slots.FIRST_AXIS + (axis + 1) % len(sizes) * slots.AXIS_BYTES
        step += (size * _WALK_STEPS[len(sizes) - 1][axis] + 5000) // 10_000 * pitch
    while not _coprime(step, actions):
        step += 1
    words[slots.WALK_STEP] = step % actions
    return words


def _coprime(first: int, second: int) -> bool:
    while second:
        remainder = first % second
        first = second
        second = remainder
    return first == 1


@inline
def walk_on(state: ptr32, slot: int, step: int) -> int:
    action = state[slot] + step
    if action >= state[ACTIONS]:
        action -= state[ACTIONS]
    state[slot] = action
    return action


@micropython.viper
def allowed_near(base: int, wanted: int) -> int:
    """The action if it is allowed, else an allowed one from the smallest run of actions that holds both."""
    state = ptr32(base)
    node = leaf_of(state, wanted)
    while is_dead(base, state, node):
        node >>= 1
    while node < state[ACTIONS]:
        node += node + (wanted & 1)
        node ^= is_dead(base, state, node)
        wanted >>= 1
    return action_of(state, node)
