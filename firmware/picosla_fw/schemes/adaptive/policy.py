"""Which action to try next. The constants were tuned on generated plants; docs/schemes.md says how."""

from picosla_fw.dialect import const, inline, ptr32
from picosla_fw.schemes.adaptive.lattice import allowed_near, neighbour_of, next_neighbour, walk_on
from picosla_fw.schemes.adaptive.pool import arm_at, find, top_bound, top_place
from picosla_fw.schemes.adaptive.scales import log_of, spread
from picosla_fw.schemes.adaptive.slots import (
    AGE,
    ARM,
    AXIS,
    CAPACITY,
    DRAWN,
    FAVOURED,
    FAVOURITE,
    FAVOURITES,
    FAVOURITES_TRIED,
    GRADED,
    ITS_ACTION,
    KNOWN,
    LEADER,
    LEVEL,
    LOG_PULLS,
    LOG_USED,
    MEAN,
    MEAN_BITS,
    NEARBY,
    NEXT,
    NOISE,
    NOISE_SAMPLES,
    ONE_PULL,
    PULLS,
    PURPOSE,
    REPEATS,
    SCALE,
    SCOUT_AT,
    SCOUT_LOSSES,
    SCOUT_PERIOD,
    SCOUT_PULLS,
    SCOUTING,
    SIZES,
    TYPICAL,
    TYPICAL_LEVEL,
    UNORDERED,
    UNSCOUTED,
    USED,
    WALK_AT,
    WALK_STEP,
    WALKED,
)
from picosla_fw.slots import ACTIONS

# A bound is an arm's level less noise × √(boldness / pulls). Boldness and logarithms are in 256ths.
_LEAST_BOLDNESS = const(170)
_GRID_CAUTION = const(1280)  # on a grid the neighbours do most of the exploring
_GRADED_CAUTION = const(512)
_NEIGHBOUR_BOLDNESS = const(640)
_GRADED_NEIGHBOUR_BOLDNESS = const(300)
_FAR_CAUTION = const(400)  # for each doubling of a neighbour's distance
_WIDENING = const(188)
_UNORDERED_WIDENING = const(560)
_GRADED_WIDENING = const(130)
_MOST_HEADROOM = const(700)
_LEAST_GRADED_HEADROOM = const(-384)  # one reading is enough to dismiss an action, so trying is cheap
_NEIGHBOUR_PRICE = const(-284)
_HUNDREDTH = const(655)
_MOST_REPEATS = const(15)
PULL_LOG = const(4 << 8)  # the logarithm of ONE_PULL


@inline
def general_boldness(base: int, state: ptr32, log_age: int) -> int:
    """It grows with the age and shrinks with the arms that share it, as in MOSS.

    A leader that is almost never penalised leaves little to find, and shrinks it too.
    """
    boldness = log_age - (state[LOG_USED] * 5 >> 2) + PULL_LOG
    if not state[UNORDERED]:
        boldness -= _GRID_CAUTION
    if state[GRADED]:
        boldness -= _GRADED_CAUTION
    else:
        node = log_of(base, (arm_at(base, state, state[LEADER])[MEAN] >> MEAN_BITS) + 64)
        if node < 14 << 8:
            boldness -= ((14 << 8) - node) * 11 >> 4
    return boldness


@inline
def bound_of(base: int, state: ptr32, arm: ptr32, boldness: int) -> int:
    if boldness < _LEAST_BOLDNESS:
        boldness = _LEAST_BOLDNESS
    node = log_of(base, boldness)
    margin = spread(state, node - (8 << 8) + PULL_LOG - arm[LOG_PULLS])
    return arm[LEVEL] - margin


@inline
def decide(base: int, state: ptr32, log_age: int) -> None:
    """In order: a favourite of the prior, a new action of the walk, a scout, a neighbour, the best bound."""
    leader = arm_at(base, state, state[LEADER])
    purpose = KNOWN
    action = 0
    if state[GRADED] and state[NOISE_SAMPLES] < 2:  # until the noise is known, no bound means anything
        purpose = -1
    elif state[FAVOURITES_TRIED] < state[FAVOURITES]:
        purpose = FAVOURED
        action = state[FAVOURITE + state[FAVOURITES_TRIED]] & 65535
        state[FAVOURITES_TRIED] += 1
    else:
        widen = _should_widen(base, state, leader, log_age)
        if widen:
            purpose = WALKED
            state[DRAWN] += 1
            action = walk_on(state, WALK_AT, state[WALK_STEP])
        elif state[UNSCOUTED] > state[SCOUT_PERIOD]:
            purpose = SCOUTING
            state[UNSCOUTED] = 0
            state[SCOUT_PULLS] = 0
            state[SCOUT_LOSSES] = 0
            action = walk_on(state, SCOUT_AT, state[ACTIONS] - state[WALK_STEP])
        else:
            purpose = NEARBY
            action = neighbour_of(state, leader[ITS_ACTION])

    place = state[LEADER] + 1
    if purpose > 0:
        allowed = allowed_near(base, state, action)
        place = find(base, state, allowed)
        wanted = int(place != state[LEADER] + 1)
        if purpose == NEARBY:
            if wanted and allowed == action:
                wanted = _is_worth_a_look(base, state, leader, place)
            else:
                wanted = 0
            if not wanted:
                next_neighbour(state)
        elif place and purpose != SCOUTING:
            wanted = 0
        action = allowed
        if not wanted:
            place = top_place(base, state) + 1
        if not wanted or (place and purpose == NEARBY):
            purpose = KNOWN
    if purpose <= 0:
        purpose = KNOWN
        action = arm_at(base, state, place - 1)[ITS_ACTION]
        # One more pull says little about a well-known arm, so take several: it saves time, and relays.
        node = arm_at(base, state, place - 1)[PULLS] // (32 * ONE_PULL)
        if node > _MOST_REPEATS:
            node = _MOST_REPEATS
        state[REPEATS] = node
    state[NEXT] = action
    state[ARM] = place
    state[PURPOSE] = purpose


@inline
def _should_widen(base: int, state: ptr32, leader: ptr32, log_age: int) -> int:
    """Draw about age^0.41 actions, and more when there is much to gain and a random action costs little."""
    widen = 0
    # The walk stops after a lap, and leaves a quarter of a small pool to the neighbours.
    room = state[CAPACITY] >= state[ACTIONS] or state[USED] * 4 < state[CAPACITY] * 3
    if room and state[DRAWN] * 16 < state[AGE] * 11 and state[DRAWN] < state[ACTIONS] + 64:
        mean = leader[MEAN] >> MEAN_BITS
        budget = _WIDENING + state[UNORDERED] * _UNORDERED_WIDENING + (log_age * 105 >> 8)
        if state[GRADED]:
            budget += _GRADED_WIDENING
            margin = spread(state, PULL_LOG - leader[LOG_PULLS])
            mean += margin
        else:
            mean += (state[TYPICAL] - mean) * ONE_PULL // (leader[PULLS] + ONE_PULL)
        cost = state[TYPICAL] - mean
        if cost < 0:
            cost = 0
        headroom = log_of(base, mean + _HUNDREDTH)
        node = log_of(base, cost + _HUNDREDTH)
        headroom -= node
        if headroom > _MOST_HEADROOM:
            headroom = _MOST_HEADROOM
        if state[GRADED] and headroom < _LEAST_GRADED_HEADROOM:
            headroom = _LEAST_GRADED_HEADROOM
        node = log_of(base, state[DRAWN] + 1)
        widen = int(node < budget + (headroom * 7 >> 3))
    return widen


@inline
def _is_worth_a_look(base: int, state: ptr32, leader: ptr32, place: int) -> int:
    """A known neighbour gets a bolder bound than other arms. A new one waits until the leader is known well enough."""
    if place:
        arm = arm_at(base, state, place - 1)
        lead = leader[LOG_PULLS] - arm[LOG_PULLS]
        if lead < 0:
            lead = 0
        boldness = (lead * 7 >> 4) + _NEIGHBOUR_BOLDNESS
        if not state[GRADED] & state[UNORDERED]:  # else any of them may be adjacent, and looking is cheap
            boldness -= state[SCALE] * _FAR_CAUTION
        bound = bound_of(base, state, arm, boldness + state[GRADED] * _GRADED_NEIGHBOUR_BOLDNESS)
        worth = int(bound < top_bound(base, state))
    else:
        contrast = state[TYPICAL_LEVEL] - leader[LEVEL]
        if contrast < 0:
            contrast = 0
        known = log_of(base, contrast + (state[NOISE] >> 3))
        node = log_of(base, state[NOISE])
        known = (known - node) * 2 + leader[LOG_PULLS] - PULL_LOG
        node = log_of(base, state[SIZES + state[AXIS]] >> state[SCALE])
        worth = int(known > _NEIGHBOUR_PRICE + (node >> 2) + (state[LOG_USED] * 7 >> 4))
    return worth
