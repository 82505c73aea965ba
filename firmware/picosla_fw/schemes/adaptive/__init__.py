"""The default scheme: it needs no tuning, and follows a plant that jumps or drifts.

It keeps a mean for each action that it has tried, and a tree over those names the one with the lowest optimistic
bound (pool.py). New actions come from an even walk over the grid and from the leader's neighbours (lattice.py),
as the evidence warrants (policy.py). A jump restarts it, scouts find what has improved elsewhere (watch.py), and
old evidence fades. A decision costs a step for each level of the tree, and a restart a few words.
"""

from picosla_fw.chance import high_half, stir
from picosla_fw.dialect import Config, const, inline, micropython, ptr8, ptr32, uint
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.schemes import Scheme
from picosla_fw.schemes.adaptive import slots
from picosla_fw.schemes.adaptive.lattice import allowed_near, lattice_slots
from picosla_fw.schemes.adaptive.policy import PULL_LOG, bound_of, decide, general_boldness
from picosla_fw.schemes.adaptive.pool import add_pull, admit, arm_at, enter, rescale
from picosla_fw.schemes.adaptive.scales import BINARY_NOISE, fill_tables, level_of, log_of, spread
from picosla_fw.schemes.adaptive.watch import LEAST_NOISE, has_changed, judge_scout, measure_noise
from picosla_fw.slots import ACTIONS, EXCLUDED, MEMORY, WEYL

SCHEME = Scheme(
    revision=1,
    summary="for a response that is a bit, or actions in no order",
    kernel="adaptive",
    cost=lambda levels, axes, options: (38 + 0.5 * levels, 56 + 0.8 * levels),
)

_SCOUT_LAP = const(2800)  # iterations in which scouts would visit every action,
_SCOUT_GAP = const(76)  # were they not at least this far apart
_FADING_PERIOD = const(1700 << 8)  # counts lose a twelfth in this many iterations
_PRIOR_CREDIT = const(12)  # a prior stands in for this many actions of the walk
_TYPICAL_MEMORY = const(64)


def configure(options: Config, actions: int, grid: list[int] | None) -> tuple[dict[int, int], int]:
    capacity = 2
    while capacity < min(actions, 1 << slots.ARM_BITS):
        capacity *= 2
    tree = slots.PLACES + (2 * min(actions, slots.MOST_PLACES) + 3 & ~3)
    words = lattice_slots(actions, grid)
    words[slots.CAPACITY] = capacity
    words[slots.TREE] = tree
    words[slots.ARMS] = tree + 8 * capacity
    words[slots.UNORDERED] = int(not grid)
    words[slots.SCOUT_PERIOD] = max(_SCOUT_GAP, _SCOUT_LAP // actions) << 8
    return words, words[slots.ARMS] + slots.ARM_BYTES * capacity - MEMORY


@inline
def start(base: int, state: ptr32, hints: int) -> None:
    fill_tables(base)
    state[slots.NOISE] = BINARY_NOISE
    state[slots.TYPICAL] = FULL_SCALE >> 1
    action = high_half(stir(uint(state[WEYL]))) * state[ACTIONS] >> 16
    state[slots.WALK_AT] = action
    state[slots.SCOUT_AT] = action
    state[slots.PURPOSE] = slots.WALKED
    if hints:
        _note_favourites(state, hints)
    if state[slots.FAVOURITES]:
        action = state[slots.FAVOURITE] & 65535
        state[slots.PURPOSE] = slots.FAVOURED
        state[slots.FAVOURITES_TRIED] = 1
        state[slots.DRAWN] = _PRIOR_CREDIT
    first = allowed_near(base, state, action)
    state[slots.NEXT] = first


@inline
def _note_favourites(state: ptr32, hints: int) -> None:
    """The prior's best few, leaving out any that it thinks no better than its worst."""
    worst = 0
    for action in range(state[ACTIONS]):
        if ptr8(hints)[action] > worst:
            worst = ptr8(hints)[action]
    last = 0
    for rank in range(slots.MOST_FAVOURITES):
        lowest = worst << 16
        for action in range(state[ACTIONS]):
            node = ptr8(hints)[action] << 16 | action
            if node < lowest and node > last and node >> 16 != EXCLUDED:
                lowest = node
        if lowest < worst << 16:
            state[slots.FAVOURITE + rank] = lowest
            state[slots.FAVOURITES] = rank + 1
        last = lowest


@inline
def choose(base: int, state: ptr32, word: uint) -> int:
    """The plant supplies all the chance that this scheme needs."""
    return state[slots.NEXT]


@inline
def learn(base: int, state: ptr32, action: int, penalty: int, loss: int, word: uint) -> None:
    state[slots.LOSS] = loss
    _advance(base)  # a call, as the board has no room for two copies


@inline
def best(base: int, state: ptr32) -> int:
    action = state[slots.NEXT]
    if state[slots.USED]:
        action = arm_at(base, state, state[slots.LEADER])[slots.ITS_ACTION]
    return action


@inline
def branch_chance(base: int, state: ptr32, node: int) -> int:
    return -1


@micropython.viper
def _advance(base: int) -> None:
    """Learn from the response to NEXT, and choose the next."""
    state = ptr32(base)
    loss = state[slots.LOSS]
    state[slots.TAKEN] += 1
    changed = 0
    if not state[slots.GRADED] and loss and loss != FULL_SCALE:
        state[slots.GRADED] = 1
        state[slots.NOISE] = LEAST_NOISE
        state[slots.TYPICAL] = loss
        changed = 1
    arm = arm_at(base, state, state[slots.ARM] - int(state[slots.ARM] > 0))
    verdict = 0
    if state[slots.PURPOSE] == slots.SCOUTING:
        verdict = judge_scout(base, state, loss, (arm[slots.LOG_PULLS] - PULL_LOG) * int(state[slots.ARM] > 0))
    elif state[slots.ARM] and not changed:
        changed = has_changed(base, state, arm, loss)
        if state[slots.GRADED]:
            measure_noise(state, arm, loss)
    if changed:
        _restart(state)
    elif state[slots.PURPOSE] == slots.SCOUTING and verdict <= 0 and not state[slots.ARM]:
        if not verdict:
            return
        arm = arm_at(base, state, state[slots.LEADER])
        loss = -1  # a scouted action joins the pool only by proving itself
    if loss >= 0:
        if not state[slots.ARM]:
            place = admit(base, state, state[slots.NEXT])
            state[slots.ARM] = place + 1
            arm = arm_at(base, state, place)
            _presume(base, state, arm, loss)
        if verdict > 0 and not changed:  # what was known of it no longer holds
            arm[slots.PULLS] = state[slots.SCOUT_PULLS] * slots.ONE_PULL
            arm[slots.MEAN] = state[slots.SCOUT_LOSSES] // state[slots.SCOUT_PULLS] << slots.MEAN_BITS
        else:
            add_pull(arm, loss)
        if state[slots.PURPOSE] == slots.SCOUTING and not verdict:
            return
        if state[slots.REPEATS]:
            state[slots.REPEATS] -= 1
            return
        rescale(base, state, arm)
    _grow_older(base, state)
    log_age = log_of(base, state[slots.AGE])
    _update_bounds(base, state, log_age)
    decide(base, state, log_age)


@inline
def _restart(state: ptr32) -> None:
    """Forget the pool. The action in hand becomes its first arm."""
    state[slots.USED] = 0
    state[slots.ARM] = 0
    state[slots.LEADER] = 0
    state[slots.CURSOR] = 0
    state[slots.REPEATS] = 0
    state[slots.WORSE] = 0
    state[slots.BETTER] = 0
    state[slots.TAKEN] = 1
    if state[slots.AGE]:  # not when it is just the first graded response
        state[slots.AGE] = 0
        state[slots.DRAWN] = 0
        state[slots.FAVOURITES_TRIED] = 0
        state[slots.PURPOSE] = slots.KNOWN
    if state[slots.TYPICAL_SAMPLES] > 4:
        state[slots.TYPICAL_SAMPLES] = 4


@inline
def _presume(base: int, state: ptr32, arm: ptr32, loss: int) -> None:
    """What a new arm is taken to be before its first response. A graded response speaks for itself."""
    pulls = 6
    mean = state[slots.TYPICAL]
    if state[slots.GRADED]:
        pulls = 0
        mean = loss
    elif state[slots.PURPOSE] == slots.NEARBY:
        pulls = 46
        mean = (mean * 3 + (arm_at(base, state, state[slots.LEADER])[slots.MEAN] >> slots.MEAN_BITS) * 5) >> 3
    elif state[slots.PURPOSE] == slots.FAVOURED:
        pulls = 3 * slots.ONE_PULL
        mean = ((state[slots.FAVOURITE - 1 + state[slots.FAVOURITES_TRIED]] >> 16) - 1) * 258
    arm[slots.PULLS] = pulls
    arm[slots.MEAN] = mean << slots.MEAN_BITS
    if state[slots.PURPOSE] == slots.WALKED:
        if state[slots.TYPICAL_SAMPLES] < _TYPICAL_MEMORY:
            state[slots.TYPICAL_SAMPLES] += 1
        node = state[slots.TYPICAL_SAMPLES] + 2 - (state[slots.GRADED] << 1)
        state[slots.TYPICAL] += (loss - state[slots.TYPICAL]) // node
    level = level_of(base, state, state[slots.TYPICAL])
    state[slots.TYPICAL_LEVEL] = level


@inline
def _grow_older(base: int, state: ptr32) -> None:
    """Move the cursor on. Scouting and fading slow down when the leader leaves little to gain."""
    urgency = 256
    if not state[slots.GRADED]:
        urgency = arm_at(base, state, state[slots.LEADER])[slots.MEAN] >> slots.MEAN_BITS + 6
        if urgency > 256:
            urgency = 256
    taken = state[slots.TAKEN]
    state[slots.TAKEN] = 0
    state[slots.AGE] += taken
    if state[slots.UNSCOUTED] <= state[slots.SCOUT_PERIOD]:
        state[slots.UNSCOUTED] += taken * urgency
    state[slots.STALENESS] += taken * (urgency + 12)
    state[slots.CURSOR] += 1
    if state[slots.CURSOR] >= state[slots.USED]:
        state[slots.CURSOR] = 0
        state[slots.FADING] = int(state[slots.STALENESS] > _FADING_PERIOD)
        if state[slots.FADING]:
            state[slots.STALENESS] = 0
            state[slots.AGE] -= state[slots.AGE] // 12
    if state[slots.FADING]:
        faded = arm_at(base, state, state[slots.CURSOR])
        faded[slots.PULLS] -= faded[slots.PULLS] // 12
        node = log_of(base, faded[slots.PULLS])
        faded[slots.LOG_PULLS] = node


@inline
def _update_bounds(base: int, state: ptr32, log_age: int) -> None:
    """Of the arm just pulled and the cursor's, since every bound moves with the age. Either may take the lead."""
    boldness = general_boldness(base, state, log_age)
    place = state[slots.LEADER]
    surest = 1 << 29
    for turn in range(3):
        arm = arm_at(base, state, place)
        margin = spread(state, PULL_LOG - arm[slots.LOG_PULLS])
        margin = (margin * 7 >> 4) + arm[slots.LEVEL]
        if margin < surest:
            surest = margin
            state[slots.LEADER] = place
        if turn:
            bound = bound_of(base, state, arm, boldness - arm[slots.LOG_PULLS])
            enter(base, state, place, bound)
        if not turn and state[slots.ARM]:
            place = state[slots.ARM] - 1
        else:
            place = state[slots.CURSOR]
