"""A prior's best few actions are its favourites. They are tried first, and again after each restart."""

from picosla_fw.dialect import inline, micropython, ptr8, ptr32
from picosla_fw.schemes.adaptive.slots import FAVOURITE, FAVOURITES, FAVOURITES_TRIED, MOST_FAVOURITES
from picosla_fw.slots import ACTIONS, EXCLUDED


@micropython.viper
def note_favourites(base: int, hints: int) -> None:
    """It leaves out any that the prior thinks no better than its worst."""
    state = ptr32(base)
    worst = 0
    for action in range(state[ACTIONS]):
        if ptr8(hints)[action] > worst:
            worst = ptr8(hints)[action]
    last = 0
    for rank in range(MOST_FAVOURITES):
        lowest = worst << 16
        for action in range(state[ACTIONS]):
            entry = ptr8(hints)[action] << 16 | action
            if entry < lowest and entry > last and entry >> 16 != EXCLUDED:
                lowest = entry
        if lowest < worst << 16:
            state[FAVOURITE + rank] = lowest
            state[FAVOURITES] = rank + 1
        last = lowest


@inline
def next_favourite(state: ptr32) -> int:
    state[FAVOURITES_TRIED] += 1
    return state[FAVOURITE - 1 + state[FAVOURITES_TRIED]] & 65535
