"""A tree that halves the actions along each axis in turn. Each cell keeps the trials and mean loss of all within it.

It grows only toward the actions that are tried. A cell that has not been split names one action inside itself, and
once that has been tried the cell is an *arm*. A restart clears nothing: whatever lies past FREE is ignored.
"""

from picosla_fw.dialect import inline, micropython, ptr16, ptr32
from picosla_fw.schemes.adaptive import slots
from picosla_fw.schemes.adaptive.scales import share_of
from picosla_fw.schemes.adaptive.slots import (
    BOUND,
    CELL_BYTES,
    FIRST_AXIS,
    LINK,
    MEAN,
    MEAN_BITS,
    ONWARD,
    PARENT,
    PITCH,
    PLACE,
    ROOT,
    SIZE,
    TRIALS,
    WIDTH,
)


@inline
def mean_of(base: int, cell: int) -> int:
    return ptr32(base + cell)[MEAN] >> MEAN_BITS


@inline
def trials_of(base: int, cell: int) -> int:
    return ptr16(base + cell)[TRIALS]


@inline
def action_of(base: int, arm: int) -> int:
    return ptr16(base + arm)[LINK] >> 1


@inline
def is_split(address: int) -> bool:
    return not ptr16(address)[LINK] & 1


@inline
def is_full(state: ptr32) -> bool:
    return state[slots.FREE] == state[slots.END]


@inline
def clear_tree(base: int) -> None:
    ptr32(base)[slots.FREE] = ROOT + CELL_BYTES
    _make_cell(base + ROOT, 0, 0)


@inline
def _make_cell(address: int, parent: int, action: int) -> None:
    ptr32(address)[MEAN] = 0
    ptr16(address)[TRIALS] = 0
    ptr16(address)[BOUND] = slots.NO_BOUND
    ptr16(address)[LINK] = action + action + 1
    ptr16(address)[PARENT] = parent


@micropython.viper
def find_arm(base: int, action: int, growing: int) -> int:
    """The action's cell. If it has none, `growing` makes one. The result is 0 without that, or if the tree is full."""
    _locate(base, action)
    axis = base + FIRST_AXIS
    cell = base + ROOT
    wide = ptr32(base)[slots.AXES]  # axes on which the cell is more than one action wide
    while wide:
        half = ptr32(axis)[WIDTH] >> 1
        if half:
            if not is_split(cell):
                if not growing or is_full(ptr32(base)):
                    break
                _split(base, cell - base, action, axis)
            cell = ptr16(cell)[LINK] + base
            if ptr32(axis)[PLACE] >= half:
                cell += CELL_BYTES
                ptr32(axis)[PLACE] -= half
                half = ptr32(axis)[WIDTH] - half
            ptr32(axis)[WIDTH] = half
            if half == 1:
                wide -= 1
        axis = ptr32(axis)[ONWARD] + base
    if growing and not ptr16(cell)[TRIALS]:
        ptr16(cell)[LINK] = action + action + 1
        return cell - base
    return cell - base if ptr16(cell)[TRIALS] and ptr16(cell)[LINK] >> 1 == action else 0


@micropython.viper
def _locate(base: int, action: int) -> None:
    """Give each axis the width of the root, and the action's place in it."""
    axis = base + FIRST_AXIS
    while ptr32(axis)[PITCH] > 1:
        place = action // ptr32(axis)[PITCH]
        action -= place * ptr32(axis)[PITCH]
        ptr32(axis)[PLACE] = place
        ptr32(axis)[WIDTH] = ptr32(axis)[SIZE]
        axis += slots.AXIS_BYTES
    ptr32(axis)[PLACE] = action
    ptr32(axis)[WIDTH] = ptr32(axis)[SIZE]


@micropython.viper
def _split(base: int, cell: int, action: int, axis: int) -> None:
    """Both halves name an action that is a whole number of half-widths from this one, so trials spread evenly."""
    state = ptr32(base)
    half = ptr32(axis)[WIDTH] >> 1
    step = half * ptr32(axis)[PITCH]
    if ptr32(axis)[PLACE] >= half:
        action -= step
        if ptr32(axis)[PLACE] == half + half:  # the last of an odd number
            action -= ptr32(axis)[PITCH]
    first = state[slots.FREE]
    state[slots.FREE] = first + 2 * CELL_BYTES
    ptr16(base + cell)[LINK] = first
    first += base
    _make_cell(first, cell, action)
    first += CELL_BYTES
    action += step
    _make_cell(first, cell, action)


@micropython.viper
def add_trials(base: int, cell: int, trials: int, mean: int) -> None:
    """To an arm, and to each cell that holds it."""
    while cell:
        cell += base
        total = ptr16(cell)[TRIALS] + trials
        if total >> 16:
            total = slots.MOST_TRIALS
        ptr16(cell)[TRIALS] = total
        step = share_of(base, trials, total) * (mean - (ptr32(cell)[MEAN] >> MEAN_BITS))
        ptr32(cell)[MEAN] += step >> 15 - MEAN_BITS
        cell = ptr16(cell)[PARENT]


@micropython.viper
def set_bound(base: int, cell: int, bound: int) -> None:
    """Give an arm its bound, and each cell that holds it the lower of its two halves' bounds."""
    while cell and ptr16(base + cell)[BOUND] != bound:
        ptr16(base + cell)[BOUND] = bound
        cell = ptr16(base + cell)[PARENT]
        if cell:
            halves = ptr16(base + ptr16(base + cell)[LINK])
            bound = halves[BOUND]
            if halves[BOUND + CELL_BYTES // 2] < bound:
                bound = halves[BOUND + CELL_BYTES // 2]
