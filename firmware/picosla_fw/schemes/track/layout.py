"""Writes what the kernel needs to know about the axes into its memory."""

import struct
from collections.abc import Sequence
from typing import Any

from picosla_fw.axes import Axis, Even
from picosla_fw.dialect import Memory, const
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import WHOLE_AXIS
from picosla_fw.schemes.track.kernel import reading_for, size_with
from picosla_fw.schemes.track.model import FIRST_SLOPE

MOST_LISTED_ACTIONS = const(32768)
MOST_USER_BOXES = const(8)

_MOST_PAIRED_AXES = const(8)  # with more, the model leaves out the curvatures of pairs: they would take too long


def live_axes(axes: Sequence[Axis]) -> list[int]:
    """The positions of those that have a choice of values."""
    return [position for position, axis in enumerate(axes) if axis.size > 1]


def memory_bytes(axes: Sequence[Axis]) -> int:
    actions = _actions(axes)
    return 4 * (_bits_word(axes) + ((actions + 31) // 32 if actions <= MOST_LISTED_ACTIONS else 0))


def put_word(memory: Memory, slot: int, value: int) -> None:
    struct.pack_into("<i", memory.octets, 4 * slot, value)


def as_reading(memory: Memory, value: float) -> int:
    memory.view("f")[at.READING_BITS] = value
    return reading_for(memory.address + 4 * at.READING_BITS)


def write_axes(memory: Memory, axes: Sequence[Axis]) -> None:
    words, live = memory.words, live_axes(axes)
    words[at.AXES] = len(live)
    words[at.TERMS] = _terms(len(live))
    words[at.PATIENCE] = min(32 + 4 * _actions(axes), 128 + 128 * len(live), 512)
    _write_terms(memory, len(live))
    _write_tour(memory, [axes[position].size for position in live])
    knots_at = at.COVARIANCE + words[at.TERMS] ** 2
    for number, position in enumerate(live):
        axis = axes[position]
        words[at.SIZE + number] = axis.size
        words[at.MAX_STEP + number] = _longest_step(axis)
        words[at.RELAYS + number] = int(axis.relays)
        words[at.WALK_STEP + number] = _walk_step(len(live), number)
        words[at.RESTRAINED] |= int(axis.relays or axis.max_step is not None)
        if _is_warped(axis):
            words[at.KNOTS_AT + number] = knots_at
            _write_knots(memory, knots_at, axis)
            knots_at += 2 * at.KNOTS
        else:
            words[at.PITCH + number] = WHOLE_AXIS // (axis.size - 1)


def write_allowed(memory: Memory, axes: Sequence[Axis], allowed: Any) -> None:
    """`allowed` has a byte for each action, which is 0 if it is excluded."""
    if len(allowed) != _actions(axes) or len(allowed) > MOST_LISTED_ACTIONS or not any(allowed):
        raise ValueError("exclusions need a byte for each of at most %d settings, not all 0" % MOST_LISTED_ACTIONS)
    first = memory.words[at.ALLOWED_AT] = 4 * _bits_word(axes)
    memory.words[at.ACTIONS] = len(allowed)
    for action, byte in enumerate(allowed):
        if byte:
            memory.octets[first + (action >> 3)] |= 1 << (action & 7)


def write_boxes(memory: Memory, axes: Sequence[Axis], boxes: Sequence[Any]) -> None:
    """A box is the lowest and the highest index that it excludes on each axis."""
    if len(boxes) > MOST_USER_BOXES:
        raise ValueError("at most %d ranges can be excluded, not %d" % (MOST_USER_BOXES, len(boxes)))
    memory.words[at.BOXES] = memory.words[at.FIXED_BOXES] = len(boxes)
    for number, box in enumerate(boxes):
        for axis, position in enumerate(live_axes(axes)):
            slot = at.BOX + at.BOX_WORDS * number + axis
            memory.words[slot], memory.words[slot + at.BOX_HIGH] = box[position]


def _actions(axes: Sequence[Axis]) -> int:
    count = 1
    for axis in axes:
        count *= axis.size
    return count


def _terms(axes: int) -> int:
    return FIRST_SLOPE + 2 * axes + (axes * (axes - 1) // 2 if axes <= _MOST_PAIRED_AXES else 0)


def _bits_word(axes: Sequence[Axis]) -> int:
    return at.COVARIANCE + _terms(len(live_axes(axes))) ** 2 + 2 * at.KNOTS * sum(map(_is_warped, axes))


def _write_terms(memory: Memory, axes: int) -> None:
    pair = FIRST_SLOPE + 2 * axes
    for first in range(axes):
        for second in range(at.CENTRE, first + 1):
            if second == at.CENTRE:
                term = FIRST_SLOPE + first
            elif second == first:
                term = FIRST_SLOPE + axes + first
            else:
                term = pair if axes <= _MOST_PAIRED_AXES else -1
                pair += 1
            put_word(memory, at.TERM_OF + 17 * first + second, term)
            put_word(memory, at.TERM_OF + 17 * second + first, term)


def _longest_step(axis: Axis) -> int:
    """The most values that can be crossed within max_step, wherever on the axis."""
    last = axis.size - 1
    steps = last
    if axis.max_step is not None:
        for index in range(1 if isinstance(axis.values, Even) else last):
            reached = axis.reach(index, min(index + steps, last))
            if reached < min(index + steps, last):
                steps = reached - index
    return axis.size if steps == last else max(steps, 1)


def _walk_step(axes: int, number: int) -> int:
    """1 / r to the power number + 1, where rⁿ⁺¹ = r + 1 for n axes. For one axis, r is the golden ratio."""
    low, high = WHOLE_AXIS >> 1, WHOLE_AXIS
    while high - low > 1:  # solve xⁿ⁺¹ + xⁿ = 1 for x = 1 / r
        middle = (low + high) >> 1
        if middle**axes * (middle + WHOLE_AXIS) < WHOLE_AXIS ** (axes + 1):
            low = middle
        else:
            high = middle
    return low ** (number + 1) // WHOLE_AXIS**number | 1


def _write_tour(memory: Memory, sizes: Sequence[int]) -> None:
    """The walk's step in whole values, as the digits of a number that has no factor in common with the settings'."""
    step, settings = 0, 1
    for number, size in enumerate(sizes):
        step, settings = step * size + _walk_step(len(sizes), number) * size // WHOLE_AXIS, settings * size
    while _common_factor(step, settings) > 1:
        step += 1
    for number in range(len(sizes) - 1, -1, -1):
        step, memory.words[at.TOUR_STEP + number] = divmod(step, sizes[number])


def _common_factor(first: int, second: int) -> int:
    while second:
        first, second = second, first % second
    return first


def _is_warped(axis: Axis) -> bool:
    return axis.log and axis.size > 2


def _write_knots(memory: Memory, first: int, axis: Axis) -> None:
    """Indices at about even ratios, and their places. An axis that starts at 0 is offset by twice its next value."""
    offset = 0 if axis.values[0] else as_reading(memory, 2 * axis.values[1])
    last = axis.size - 1

    def size_at(index: int) -> int:
        return size_with(as_reading(memory, axis.values[index]), offset)

    lowest = size_at(0)
    span = max(size_at(last) - lowest, 1)
    index = place = 0
    for knot in range(1, at.KNOTS):
        if index < last:
            wanted = size_at(index) + (span + lowest - size_at(index)) // (at.KNOTS - knot)
            low, high = index + 1, index + 1 if last - index <= at.KNOTS - knot else last
            while low < high and knot < at.KNOTS - 1:
                middle = (low + high) >> 1
                if size_at(middle) < wanted:
                    low = middle + 1
                else:
                    high = middle
            # Every value keeps a sliver of the axis, however alike their logarithms are.
            place = max((size_at(high) - lowest) * WHOLE_AXIS // span, place + 64 * (high - index))
            index = high
            place = min(place, WHOLE_AXIS - 64 * (last - index))
        memory.words[first + knot] = index
        memory.words[first + at.KNOTS + knot] = place
