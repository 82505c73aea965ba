"""The settings as points in space: where each lies, which are allowed, and how to draw new ones.

A function that takes a setting is given the number of its first word, such as `at.TARGET`.
"""

from picosla_fw.dialect import const, inline, micropython, ptr8, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import ONE, WHOLE_AXIS, clip, larger, magnitude, roll, scaled

_RELAY_EFFORT = const(512)  # two relays that switch count as much as one more probe on the way
_SHORT_AXIS = const(32)  # values


@micropython.viper
def _along_knots(base: int, axis: int, value: int, given: int) -> int:
    """Interpolate a log axis's knots: from index to place if `given` is 0, and back if it is `at.KNOTS`."""
    first = signed32(base)[at.KNOTS_AT + axis]
    known = signed32(base + 4 * (first + given))
    wanted = signed32(base + 4 * (first + at.KNOTS - given))
    low = 0
    step = at.KNOTS // 2
    while step:
        if known[low + step] <= value:
            low += step
        step >>= 1
    width = known[low + 1] - known[low]
    if not width:
        return wanted[low]
    rise = wanted[low + 1] - wanted[low]
    if given:
        pitch = width // rise
        return wanted[low] + (value - known[low] + (pitch >> 1)) // pitch
    return wanted[low] + (value - known[low]) * (rise // width)


@inline
def place_of(base: int, state: signed32, axis: int, index: int) -> int:
    return index * state[at.PITCH + axis] if state[at.PITCH + axis] else int(_along_knots(base, axis, index, 0))


@inline
def index_at(base: int, state: signed32, axis: int, place: int) -> int:
    """That of the nearest value."""
    place = clip(place, 0, WHOLE_AXIS)
    index = state[at.PITCH + axis]
    if index:
        index = (place + (index >> 1)) // index
    else:
        index = int(_along_knots(base, axis, place, at.KNOTS))
    if index >= state[at.SIZE + axis]:
        index = state[at.SIZE + axis] - 1
    return index


@micropython.viper
def copy(base: int, to: int, setting: int) -> None:
    state = signed32(base)
    for axis in range(state[at.AXES]):
        state[to + axis] = state[setting + axis]


@micropython.viper
def same(base: int, first: int, second: int) -> int:
    state = signed32(base)
    for axis in range(state[at.AXES]):
        if state[first + axis] != state[second + axis]:
            return 0
    return 1


@micropython.viper
def _action_of(base: int, setting: int) -> int:
    state = signed32(base)
    action = 0
    for axis in range(state[at.AXES]):
        action = action * state[at.SIZE + axis] + state[setting + axis]
    return action


@micropython.viper
def _box_around(base: int, setting: int) -> int:
    """The first word of a box that holds the setting, or 0."""
    state = signed32(base)
    axes = state[at.AXES]
    for number in range(state[at.BOXES]):
        box = signed32(base + 4 * (at.BOX + at.BOX_WORDS * number))
        axis = 0
        while axis < axes and box[axis] <= state[setting + axis] and state[setting + axis] <= box[at.BOX_HIGH + axis]:
            axis += 1
        if axis == axes:
            return at.BOX + at.BOX_WORDS * number
    return 0


@micropython.viper
def is_allowed(base: int, setting: int) -> int:
    first = signed32(base)[at.ALLOWED_AT]
    if first:
        action = int(_action_of(base, setting))
        if not ptr8(base)[first + (action >> 3)] >> (action & 7) & 1:
            return 0
    return int(int(_box_around(base, setting)) == 0)


@micropython.viper
def make_allowed(base: int) -> int:
    """Move the candidate out of any box, or on to the next action that is allowed. Returns whether it then is."""
    state = signed32(base)
    for _ in range(4):
        box = int(_box_around(base, at.CANDIDATE))
        if not box:
            break
        chance = roll(state)
        for turn in range(2 * state[at.AXES]):  # the first of these sides that is not an end of its axis
            axis = (turn + chance >> 1) % state[at.AXES]
            index = state[box + axis] - 1 if turn + chance & 1 else state[box + at.BOX_HIGH + axis] + 1
            if index >= 0 and index < state[at.SIZE + axis]:
                state[at.CANDIDATE + axis] = index
                break
    if state[at.ALLOWED_AT]:
        flags = ptr8(base + state[at.ALLOWED_AT])
        action = int(_action_of(base, at.CANDIDATE))
        while not flags[action >> 3] >> (action & 7) & 1:
            action = action + 1 if flags[action >> 3] else (action | 7) + 1
            if action >= state[at.ACTIONS]:
                action = 0
        for axis in range(state[at.AXES] - 1, -1, -1):
            state[at.CANDIDATE + axis] = action % state[at.SIZE + axis]
            action //= state[at.SIZE + axis]
    return int(is_allowed(base, at.CANDIDATE))


@micropython.viper
def effort(base: int, setting: int) -> int:
    """A fraction: the probes spent on the way to a setting, and something for each relay that would switch."""
    state = signed32(base)
    hops = 0
    switched = 0
    for axis in range(state[at.AXES]):
        apart = state[setting + axis] - state[at.SETTING + axis]
        apart = (magnitude(apart) - 1) // state[at.MAX_STEP + axis]
        hops = larger(hops, apart)
        changed = (state[setting + axis] ^ state[at.SETTING + axis]) * state[at.RELAYS + axis]
        while changed:
            changed &= changed - 1
            switched += _RELAY_EFFORT
    return hops * ONE + switched


@micropython.viper
def draw_anywhere(base: int) -> None:
    """The candidate becomes the next setting of a walk that fills the space evenly however soon it stops."""
    state = signed32(base)
    for axis in range(state[at.AXES]):
        place = state[at.WALK + axis] + state[at.WALK_STEP + axis] & WHOLE_AXIS - 1
        state[at.WALK + axis] = place
        place += (place - (WHOLE_AXIS >> 1)) // (state[at.SIZE + axis] - 1)  # so that the end values get a full share
        index = index_at(base, state, axis, place)
        state[at.CANDIDATE + axis] = index


@micropython.viper
def draw_unvisited(base: int) -> None:
    """The candidate becomes the next setting of a tour, which is spread like the walk and visits every setting once.

    A long log axis could not be covered anyway, so there the tour is spread by ratio.
    """
    state = signed32(base)
    carry = 0
    axis = state[at.AXES]
    while axis:
        axis -= 1
        size = state[at.SIZE + axis]
        index = state[at.TOUR + axis] + state[at.TOUR_STEP + axis] + carry
        carry = int(index >= size)
        index -= size * carry
        state[at.TOUR + axis] = index
        if size > _SHORT_AXIS:
            index = index_at(base, state, axis, WHOLE_AXIS // (size - 1) * index)
        state[at.CANDIDATE + axis] = index


@micropython.viper
def jitter(base: int, reach: int, only: int) -> None:
    """Move the candidate at random, by about the fraction `reach` of each axis, or of the axis `only` if it is one."""
    state = signed32(base)
    for axis in range(state[at.AXES]):
        if only < 0 or only == axis:
            first = roll(state)
            second = roll(state)
            deviation = (WHOLE_AXIS >> 1) // state[at.SIZE + axis]
            deviation = larger(deviation, reach << 14)
            first = (first - second) * 5 >> 1
            index = state[at.CANDIDATE + axis]
            index = index_at(base, state, axis, place_of(base, state, axis, index) + scaled(deviation, first))
            state[at.CANDIDATE + axis] = index
