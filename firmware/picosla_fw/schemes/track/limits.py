"""Keeps the plant off settings that break a limit or trip it, and moves it no faster than max_step allows.

A setting that did harm becomes the corner of a *fence*: a box of settings that reaches away from the good ones. A fence
expires, since a limit may move. Where each reading comes with a margin, the margin's slope along each axis is learned
too, and a move that would use up most of it is refused before it does any harm.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import NO_READING, OCTAVE, clip, in_units, larger, magnitude, size_of, smaller
from picosla_fw.schemes.track.space import copy, is_allowed, same

BRIEF_FENCE = const(24)  # probes, for a fence that cost nothing to find
LONG_FENCE = const(2048)  # and for one that did harm. It doubles with each, up to 32 times.
_GUARD = const(11)  # quarters of the margin's mean error: what is kept in hand


@micropython.viper
def add_fence(base: int, harmful: int, safe: int, life: int) -> None:
    """On an axis where the two differ much, it runs from the harmful setting to the end. It spans the others."""
    state = signed32(base)
    axes = state[at.AXES]
    widest = 0
    for axis in range(axes):
        apart = (state[harmful + axis] - state[safe + axis] << 14) // state[at.SIZE + axis]
        widest = larger(widest, magnitude(apart))
    if int(same(base, harmful, safe)):
        return
    number = state[at.BOXES]
    if number == at.MOST_BOXES:  # replace the one that would expire first
        number = state[at.FIXED_BOXES]
        for other in range(number, at.MOST_BOXES):
            if state[at.BOX + at.BOX_WORDS * other + at.BOX_LIFE] < state[at.BOX + at.BOX_WORDS * number + at.BOX_LIFE]:
                number = other
    else:
        state[at.BOXES] += 1
    box = signed32(base + 4 * (at.BOX + at.BOX_WORDS * number))
    box[at.BOX_LIFE] = life
    for axis in range(axes):
        index = state[harmful + axis]
        apart = (index - state[safe + axis] << 14) // state[at.SIZE + axis]
        matters = int(index != state[safe + axis] and 4 * magnitude(apart) >= widest)
        box[axis] = index if matters and index > state[safe + axis] else 0
        box[at.BOX_HIGH + axis] = index if matters and index < state[safe + axis] else state[at.SIZE + axis] - 1


@micropython.viper
def harm_life(base: int) -> int:
    state = signed32(base)
    state[at.BREAKS] = smaller(state[at.BREAKS] + 1, 10)
    return LONG_FENCE << (state[at.BREAKS] >> 1)


@micropython.viper
def age_fences(base: int) -> None:
    state = signed32(base)
    number = state[at.BOXES]
    while number > state[at.FIXED_BOXES]:
        number -= 1
        box = at.BOX + at.BOX_WORDS * number
        state[box + at.BOX_LIFE] -= 1
        if state[box + at.BOX_LIFE] <= 0:
            state[at.BOXES] -= 1
            last = at.BOX + at.BOX_WORDS * state[at.BOXES]
            for word in range(at.BOX_WORDS):
                state[box + word] = state[last + word]


@micropython.viper
def note_margin(base: int, margin: int) -> None:
    """Fit margin ≈ last margin + Σ slope × move, by the normalised least-mean-squares rule."""
    state = signed32(base)
    if margin == NO_READING or not (margin or state[at.MARGIN_UNIT]):
        return
    size = size_of(margin)
    if not state[at.MARGIN_UNIT] or size > state[at.MARGIN_UNIT] + 8 * OCTAVE:  # the first, or one off the scale
        state[at.MARGIN_UNIT] = size - 4 * OCTAVE
        state[at.MARGIN_NOISE] = 0
        for axis in range(state[at.AXES]):
            state[at.MARGIN_SLOPE + axis] = 0
        margin = int(in_units(margin, state[at.MARGIN_UNIT]))
    else:
        margin = int(in_units(margin, state[at.MARGIN_UNIT]))
        error = margin - state[at.MARGIN] - int(_margin_change(base, at.SETTING))
        error = clip(error, -1 << 18, 1 << 18)
        distance = 0
        for axis in range(state[at.AXES]):
            move = state[at.SETTING + axis] - state[at.MARGIN_SETTING + axis]
            distance += magnitude(move)
        if distance:
            # A long move shows the slope, and a short one mostly noise.
            share = (error << 8) // (distance + 6)
            for axis in range(state[at.AXES]):
                move = state[at.SETTING + axis] - state[at.MARGIN_SETTING + axis]
                move = (share >> 6) * ((move << 6) // distance) + state[at.MARGIN_SLOPE + axis]
                move = clip(move, -1 << 24, 1 << 24)
                state[at.MARGIN_SLOPE + axis] = move
        if distance <= state[at.AXES]:
            state[at.MARGIN_NOISE] += magnitude(error) - (state[at.MARGIN_NOISE] >> 4)
    state[at.MARGIN] = margin
    copy(base, at.MARGIN_SETTING, at.SETTING)


@micropython.viper
def _margin_change(base: int, setting: int) -> int:
    state = signed32(base)
    change = 0
    for axis in range(state[at.AXES]):
        move = state[setting + axis] - state[at.MARGIN_SETTING + axis]
        slope = state[at.MARGIN_SLOPE + axis]
        most = (1 << 28) // (magnitude(slope) + 1)
        move = clip(move, -most, most)
        change += slope * move >> 8
    return change


@micropython.viper
def spare_margin(base: int) -> int:
    state = signed32(base)
    return state[at.MARGIN] - (state[at.MARGIN_NOISE] * _GUARD >> 6)


@micropython.viper
def step_back(base: int) -> None:
    """Make the candidate the setting that is one value further from the limit, on the axis that matters most."""
    state = signed32(base)
    copy(base, at.CANDIDATE, at.SETTING)
    steepest = 0
    for axis in range(state[at.AXES]):
        if magnitude(state[at.MARGIN_SLOPE + axis]) > magnitude(state[at.MARGIN_SLOPE + steepest]):
            steepest = axis
    slope = state[at.MARGIN_SLOPE + steepest]
    index = clip(state[at.SETTING + steepest] + int(slope > 0) - int(slope < 0), 0, state[at.SIZE + steepest] - 1)
    state[at.CANDIDATE + steepest] = index


@micropython.viper
def step_toward(base: int, goal: int, careful: int) -> int:
    """Move the setting as far toward a goal as is allowed, and return 1. If it cannot move at all, return 0.

    A `careful` step uses at most two thirds of the margin that is spare. If even the shortest would not, return -1.
    """
    state = signed32(base)
    if int(same(base, at.SETTING, goal)):
        return 1
    boxes = state[at.BOXES]
    if not int(is_allowed(base, at.SETTING)):  # the way out of a fence is through it
        state[at.BOXES] = state[at.FIXED_BOXES]
    moved = int(_step(base, goal, careful))
    state[at.BOXES] = boxes
    return moved


@micropython.viper
def _step(base: int, goal: int, careful: int) -> int:
    state = signed32(base)
    axes = state[at.AXES]
    stuck = 1 - int(is_allowed(base, at.SETTING))  # the caller has put the plant where it should never be
    refusal = 0
    for turn in range(17 + axes):  # ever shorter steps, and then each axis alone
        longest = 0
        for axis in range(axes):
            most = state[at.MAX_STEP + axis]
            move = clip(state[goal + axis] - state[at.SETTING + axis], -most, most)
            if turn < 17:
                most = (magnitude(move) - 1 >> turn) + 1
                longest = larger(longest, most)
                move = most if move > 0 else -most
            elif axis != turn - 17:
                move = 0
            state[at.CANDIDATE + axis] = state[at.SETTING + axis] + move
        if (stuck or int(is_allowed(base, at.CANDIDATE))) and not int(same(base, at.CANDIDATE, at.SETTING)):
            used = -int(_margin_change(base, at.CANDIDATE)) if careful and state[at.MARGIN_UNIT] else 0
            if used <= 0 or 3 * used < 2 * int(spare_margin(base)):
                copy(base, at.SETTING, at.CANDIDATE)
                return 1
            if longest <= 1:
                return -1
            refusal = -1
    return refusal
