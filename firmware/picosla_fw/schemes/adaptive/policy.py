"""Which action has the next turn."""

from picosla_fw.dialect import const, inline, micropython, ptr32, signed32
from picosla_fw.schemes.adaptive import slots
from picosla_fw.schemes.adaptive.bounds import best_arm, best_cell
from picosla_fw.schemes.adaptive.cells import action_of, find_arm, is_full, mean_of, trials_of
from picosla_fw.schemes.adaptive.prior import next_favourite
from picosla_fw.schemes.adaptive.walk import allowed_near, walk_on
from picosla_fw.slots import ACTIONS, DEAD

# Logarithms of factors in the number of arms that the walk supplies.
_WIDENING = const(900)
_GRID_WIDENING = const(-640)  # on a grid that is rough or graded, whatever the stakes, as its tree explores too
_READING_WIDENING = const(400)  # one reading can dismiss an action, so trying one is cheap

# Each of the leader's penalties also pays for some of the first few arms, as one of them may never fail.
_ARMS_PER_PENALTY = const(4)
_FEW_ARMS = const(32)

_TURN_BITS = const(4)  # a turn adds a 16th to an arm's trials, which seldom changes the next choice
_LONGEST_TURN = const(16)


@micropython.viper
def decide(base: int) -> None:
    """In order: a favourite of the prior, a forced probe, a new action from the walk, a neighbour, the best bound."""
    state = ptr32(base)
    if state[slots.GRADED] and state[slots.NOISE_SAMPLES] < 2:  # until the noise is known, no bound means anything
        _begin_turn_of(base, state[slots.LEADER])
    elif state[slots.FAVOURITES_TRIED] < state[slots.FAVOURITES]:
        action = next_favourite(state)
        begin_turn(base, action)
    elif signed32(base)[slots.SAVINGS] > 0:
        state[slots.SAVINGS] = 0
        action = walk_on(state, slots.PROBE_AT, state[ACTIONS] - state[slots.WALK_STEP])
        begin_turn(base, action)
        state[slots.FORCED] = 1
        state[slots.ARM] = find_arm(base, action, 0)
    elif state[slots.ROUGH] | state[slots.GRADED] and _wants_more_arms(base):
        action = walk_on(state, slots.WALK_AT, state[slots.WALK_STEP])
        begin_turn(base, action)
    elif state[slots.NEIGHBOUR]:
        _begin_neighbours_turn(base, state)
    else:
        _begin_turn_of(base, best_cell(base) if state[slots.ORDERED] else best_arm(base))


@micropython.viper
def _wants_more_arms(base: int) -> int:
    """With no grid, 11 (age × leader's mean²)^¾ of them. So it is slow to leave an action that never fails."""
    state = signed32(base)
    if state[slots.ARMS] == state[ACTIONS] or is_full(state):
        return 0
    wanted = _GRID_WIDENING if state[slots.ORDERED] else _WIDENING + (state[slots.STAKES] * 3 >> 2)
    wanted += (state[slots.LOG_AGE] * 3 >> 2) + (state[slots.GRADED] & state[slots.ROUGH]) * _READING_WIDENING
    if not state[slots.ORDERED] and state[slots.ARMS] < _FEW_ARMS:
        penalties = (mean_of(base, state[slots.LEADER]) >> 4) * trials_of(base, state[slots.LEADER]) + 2048 >> 12
        if state[slots.ARMS] < penalties * _ARMS_PER_PENALTY:
            return 1
    return int(state[slots.LOG_ARMS] < wanted)


@micropython.viper
def begin_turn(base: int, action: int) -> None:
    state = ptr32(base)
    state[slots.WANTED] = action
    state[slots.NEXT] = allowed_near(base, action) if state[DEAD] else action
    state[slots.FORCED] = 0
    state[slots.ARM] = 0
    state[slots.TURN_LENGTH] = 1
    state[slots.TURN_TRIALS] = 0
    state[slots.TURN_LOSS] = 0


@micropython.viper
def _begin_turn_of(base: int, cell: int) -> None:
    """A well-known arm's turns are longer, which saves decisions and the wear on relays."""
    state = ptr32(base)
    begin_turn(base, action_of(base, cell))
    if trials_of(base, cell):
        state[slots.ARM] = cell
        length = (trials_of(base, cell) >> _TURN_BITS) + 1
        state[slots.TURN_LENGTH] = length if length < _LONGEST_TURN else _LONGEST_TURN


@inline
def _begin_neighbours_turn(base: int, state: ptr32) -> None:
    if state[slots.NEIGHBOUR_ARM]:
        _begin_turn_of(base, state[slots.NEIGHBOUR_ARM])
    else:
        begin_turn(base, state[slots.NEIGHBOUR] - 1)
    state[slots.NEIGHBOUR] = 0
