"""The learning loop. The build makes one copy for each scheme, in place of `lrp` below.

An iteration answers the action in state[ACTION], learns, chooses the next action and writes a record:

    1 byte (up to 128 actions) or 2:   action << 1 | penalty
    4 bytes, when there is a reading:  the same, then the reading

Nothing here allocates. Every iteration draws the same two random words whatever the plant, so that a log
can be replayed exactly.
"""

from picosla_fw.chance import draw, draw_second
from picosla_fw.dialect import const, inline, micropython, ptr8, ptr16, ptr32, uint
from picosla_fw.hardware import convert, find_arena, queue_action, take_sample
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.responses import compare, count_down_to_switch, loss_of, table_penalty
from picosla_fw.schemes.lrp import best, branch_chance, choose, learn, start
from picosla_fw.slots import (
    ACTION,
    AUTOMATON,
    AVERAGE,
    AVERAGE_SCALE,
    BATCH,
    COUNT,
    COUNT_MASK,
    DEAD,
    FIRST,
    FROM_CALLER,
    FROM_GPIO,
    LIMIT,
    MISSED,
    READING,
    RING,
    RING_MASK,
    SOURCE,
    WIDTH,
)
from picosla_fw.tree import is_dead, leaf_of, mark_dead

_LATELY = const(1024)  # records. Every ring holds this many.


@micropython.viper
def begin(arena: int, hints: int) -> None:
    """Forget everything, and choose the first action."""
    base = arena + AUTOMATON
    state = ptr32(base)
    if state[DEAD]:
        mark_dead(base, state, hints)
    start(base, state, hints)
    first = draw(state)
    action = choose(base, state, first)
    state[ACTION] = action


@micropython.viper
def iterate(arena: int) -> None:
    """Run a batch against the table or the caller's reading, or replay the records in the ring."""
    loop = ptr32(arena)
    base = arena + AUTOMATON
    state = ptr32(base)
    ring = arena + loop[RING]
    source = loop[SOURCE]
    count = loop[COUNT]
    todo = (loop[LIMIT] - count) & COUNT_MASK
    if todo > loop[BATCH]:
        todo = loop[BATCH]
    action = state[ACTION]
    reading = 0
    end = count + todo
    while count != end:
        first = draw(state)
        second = draw_second(state, first)
        if not source:  # FROM_TABLE
            penalty = table_penalty(arena, loop, action, second)
            count_down_to_switch(arena, loop, state)
            loss = -penalty & FULL_SCALE
        elif source == FROM_CALLER:
            reading = loop[READING]
            loss = loss_of(loop, reading)
            penalty = compare(loss, second)
        else:
            record = _read_record(ring, loop, count)
            action = record >> 1
            penalty = record & 1
            loss = -penalty & FULL_SCALE
            if loop[WIDTH] == 2:
                reading = ptr16(ring)[(count & loop[RING_MASK]) << 1 | 1]
                loss = loss_of(loop, reading)
        _write_record(ring, loop, count, action << 1 | penalty, reading)
        learn(base, state, action, penalty, loss, second)
        action = choose(base, state, first)
        count += 1
    state[ACTION] = action
    loop[COUNT] = count & COUNT_MASK


@micropython.viper
def on_sample() -> None:
    """The hard interrupt at the end of the settling time: one iteration against the pins."""
    arena = find_arena()
    loop = ptr32(arena)
    base = arena + AUTOMATON
    state = ptr32(base)
    sample = take_sample()
    first = draw(state)
    second = draw_second(state, first)
    if loop[SOURCE] == FROM_GPIO:
        reading = 0
        penalty = sample & 1
        loss = -penalty & FULL_SCALE
    else:
        reading = convert(loop[AVERAGE])
        reading = reading * loop[AVERAGE_SCALE] >> 12
        loss = loss_of(loop, reading)
        penalty = compare(loss, second)
    answered = state[ACTION]
    learn(base, state, answered, penalty, loss, second)
    action = choose(base, state, first)
    count = (loop[COUNT] + 1) & COUNT_MASK
    if count != loop[LIMIT]:
        queue_action(action)  # before the bookkeeping, since the next tick is coming
    state[ACTION] = action
    _write_record(arena + loop[RING], loop, loop[COUNT], answered << 1 | penalty, reading)
    loop[COUNT] = count
    loop[MISSED] = sample >> 1 & COUNT_MASK


@micropython.viper
def best_action(arena: int) -> int:
    """The scheme's choice if it was tried lately. Otherwise the nearest in the tree that was, and was rewarded."""
    loop = ptr32(arena)
    base = arena + AUTOMATON
    chosen = best(base, ptr32(base))
    ring = arena + loop[RING]
    count = loop[COUNT]
    left = (count - loop[FIRST]) & COUNT_MASK
    if left > _LATELY:
        left = _LATELY
    action = chosen
    least = 1 << 17
    while left and least:
        left -= 1
        count -= 1
        record = _read_record(ring, loop, count)
        distance = record >> 1 ^ chosen
        if distance:
            distance |= (record & 1) << 16
        if distance < least:
            least = distance
            action = record >> 1
    return action


@micropython.viper
def is_excluded(arena: int, action: int) -> bool:
    base = arena + AUTOMATON
    state = ptr32(base)
    dead = 0
    if state[DEAD]:
        node = leaf_of(state, action)
        dead = is_dead(base, state, node)
    return dead != 0


@micropython.viper
def chance_of_node(arena: int, node: int) -> int:
    base = arena + AUTOMATON
    share = branch_chance(base, ptr32(base), node)
    return share


@inline
def _write_record(ring: int, loop: ptr32, count: int, record: int, reading: int) -> None:
    node = loop[RING_MASK]
    node &= count
    if not loop[WIDTH]:
        ptr8(ring)[node] = record
    elif loop[WIDTH] & 1:
        ptr16(ring)[node] = record
    else:
        ptr32(ring)[node] = uint(reading << 16 | record)


@inline
def _read_record(ring: int, loop: ptr32, count: int) -> int:
    if not loop[WIDTH]:
        record = ptr8(ring)[count & loop[RING_MASK]]
    else:
        record = ptr16(ring)[(count & loop[RING_MASK]) << (loop[WIDTH] - 1)]
    return record
