"""The scheme for a response that is a bit. It needs no tuning, and follows a plant that jumps or drifts.

A tree of ever smaller cells holds what has been seen (cells.py). The next action is found by going down it toward
whatever might be best (bounds.py), unless something else is due (policy.py). Nothing is forgotten until a test says
that the plant has changed (watch.py). An iteration costs a few steps for each level of the tree.
"""

from picosla_fw.chance import high_half, stir
from picosla_fw.dialect import Config, const, inline, micropython, ptr8, ptr16, ptr32, uint
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.schemes import Scheme
from picosla_fw.schemes.adaptive import slots
from picosla_fw.schemes.adaptive.bounds import rate_another_arm, rate_arm, update_stakes
from picosla_fw.schemes.adaptive.cells import action_of, add_trials, clear_tree, find_arm, is_full, trials_of
from picosla_fw.schemes.adaptive.neighbours import look_at_neighbour
from picosla_fw.schemes.adaptive.policy import begin_turn, decide
from picosla_fw.schemes.adaptive.prior import note_favourites
from picosla_fw.schemes.adaptive.scales import fill_tables, log_of, share_of
from picosla_fw.schemes.adaptive.walk import allowed_near, grid_slots, walk_on
from picosla_fw.schemes.adaptive.watch import LEAST_NOISE, has_changed, judge_probe, measure_noise, save_for_probes
from picosla_fw.slots import ACTIONS, DEAD, EXCLUDED, MEMORY, NO_OPINION, WEYL

SCHEME = Scheme(
    revision=2,
    summary="for a response that is a bit, or actions in no order",
    kernel="adaptive",
    cost=lambda levels, axes, options: (7 + 2.2 * levels, max(14 + 2.1 * levels, 9.5 + 2.7 * levels)),
)

_TYPICAL_SAMPLES = const(32)  # later arms crowd round the leader, and so are not typical
_PRIOR_TRIALS = const(3)  # what a prior's word on an action counts for
_HUGE = const(1 << 29)


def configure(options: Config, actions: int, grid: list[int] | None) -> tuple[dict[int, int], int]:
    """There is room for one split more than the actions need, so a tree that holds them all is never full."""
    words = grid_slots(actions, grid)
    words[slots.END] = slots.ROOT + slots.CELL_BYTES * (1 + 2 * min(actions, slots.MOST_SPLITS))
    return words, words[slots.END] - MEMORY


@inline
def start(base: int, state: ptr32, hints: int) -> None:
    fill_tables(base)
    state[slots.TYPICAL] = FULL_SCALE >> 1
    _restart(base)
    action = high_half(stir(uint(state[WEYL]))) * state[ACTIONS] >> 16
    state[slots.WALK_AT] = action
    state[slots.PROBE_AT] = action
    if hints:
        note_favourites(base, hints)
    if state[slots.FAVOURITES]:
        _take_in_prior(base, hints)
        decide(base)
    else:
        begin_turn(base, action)


@inline
def choose(base: int, state: ptr32, word: uint) -> int:
    """The plant supplies all the chance that this scheme needs."""
    return state[slots.NEXT]


@inline
def learn(base: int, state: ptr32, action: int, penalty: int, loss: int, word: uint) -> None:
    _advance(base, loss)


@inline
def best(base: int, state: ptr32) -> int:
    action = action_of(base, state[slots.LEADER]) if state[slots.LEADER] else state[slots.NEXT]
    return allowed_near(base, action) if state[DEAD] else action


@inline
def branch_chance(base: int, state: ptr32, node: int) -> int:
    return -1


@micropython.viper
def _take_in_prior(base: int, hints: int) -> None:
    """Learn from what it expects of a spread of actions, and of its favourites, as if they had had their turns."""
    state = ptr32(base)
    spread = state[ACTIONS] if state[ACTIONS] < _TYPICAL_SAMPLES else _TYPICAL_SAMPLES
    for turn in range(spread + state[slots.FAVOURITES]):
        if turn < spread:
            action = walk_on(state, slots.PROBE_AT, state[slots.WALK_STEP])
        else:
            action = state[slots.FAVOURITE + turn - spread] & 65535
        hint = ptr8(hints)[action]
        if hint != EXCLUDED and hint != NO_OPINION:
            begin_turn(base, action)
            state[slots.TURN_TRIALS] = _PRIOR_TRIALS
            state[slots.TURN_LOSS] = (hint - 1) * 258 * _PRIOR_TRIALS
            _end_turn(base)


@micropython.viper
def _advance(base: int, loss: int) -> None:
    """Take the response to NEXT. If that ends its turn, learn from the turn and choose the next."""
    state = ptr32(base)
    state[slots.TURN_TRIALS] += 1
    state[slots.TURN_LOSS] += loss
    changed = 0
    if not state[slots.GRADED] and loss and loss != FULL_SCALE:
        state[slots.GRADED] = 1
        state[slots.NOISE] = LEAST_NOISE
        state[slots.TYPICAL_SAMPLES] = 0
        changed = state[slots.LEADER]  # what was learned as bits, or from a prior, is on another scale
    elif state[slots.FORCED]:
        verdict = judge_probe(base, loss)
        if not verdict:
            return
        if verdict > 0 and state[slots.ARM]:  # what was known of it no longer holds
            ptr16(base + state[slots.ARM])[slots.TRIALS] = 0
        elif verdict > 0 and is_full(state):  # to make room for it
            _restart(base)
    elif state[slots.ARM]:
        changed = has_changed(base, state[slots.ARM], loss)
        if state[slots.GRADED]:
            measure_noise(base, state[slots.ARM], loss)
        if not changed and state[slots.TURN_TRIALS] < state[slots.TURN_LENGTH]:
            if state[slots.TURN_TRIALS] == 1:  # there is nothing to decide in this tick, so it has time for these
                rate_another_arm(base)
                if state[slots.ORDERED]:
                    look_at_neighbour(base)
            return
    if changed:
        _restart(base)
        state[slots.TURN_TRIALS] = 1
        state[slots.TURN_LOSS] = loss
    _end_turn(base)
    decide(base)


@micropython.viper
def _restart(base: int) -> None:
    state = ptr32(base)
    clear_tree(base)
    state[slots.CURSOR] = slots.ROOT
    state[slots.AGE] = 0
    state[slots.ARMS] = 0
    state[slots.ARM] = 0
    state[slots.LEADER] = 0
    state[slots.LEADER_MEAN] = state[slots.TYPICAL]
    state[slots.LEADER_WORST] = _HUGE
    state[slots.NEIGHBOUR] = 0
    state[slots.NEIGHBOURS_MEAN] = 0
    state[slots.ROUGH] = 1 - state[slots.ORDERED]
    state[slots.WORSE] = 0
    state[slots.BETTER] = 0
    state[slots.CREEP] = 0
    state[slots.FAVOURITES_TRIED] = 0
    if state[slots.TYPICAL_SAMPLES] > 2:
        state[slots.TYPICAL_SAMPLES] = 2


@micropython.viper
def _end_turn(base: int) -> None:
    state = ptr32(base)
    trials = state[slots.TURN_TRIALS]
    loss = state[slots.TURN_LOSS]
    if state[slots.AGE] < _HUGE:
        state[slots.AGE] += trials
    update_stakes(base, state)
    save_for_probes(base, trials)
    if trials > 1:
        loss //= trials
    arm = state[slots.ARM]
    if not arm:
        arm = find_arm(base, state[slots.WANTED], 1)
        if not arm:
            return
        if not trials_of(base, arm):
            _count_new_arm(base, state, loss)
    add_trials(base, arm, trials, loss)
    rate_arm(base, arm)
    if state[slots.ARM] and not state[slots.ORDERED]:  # with no grid, the decision is quick enough to leave time
        rate_another_arm(base)


@inline
def _count_new_arm(base: int, state: ptr32, loss: int) -> None:
    state[slots.ARMS] += 1
    log_arms = log_of(base, state[slots.ARMS])
    state[slots.LOG_ARMS] = log_arms
    if state[slots.TYPICAL_SAMPLES] < _TYPICAL_SAMPLES:
        state[slots.TYPICAL_SAMPLES] += 1
        samples = state[slots.TYPICAL_SAMPLES] + 2 - 2 * state[slots.GRADED]  # bits start with one of each kind
        state[slots.TYPICAL] += (loss - state[slots.TYPICAL]) * share_of(base, 1, samples) >> 15
