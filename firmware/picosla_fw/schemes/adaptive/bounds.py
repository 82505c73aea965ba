"""How good an arm or a cell might be, and which arm leads. A bound is a loss, so lower is better."""

from picosla_fw.dialect import const, inline, micropython, ptr16, ptr32, signed32
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.schemes.adaptive import slots
from picosla_fw.schemes.adaptive.cells import is_split, mean_of, set_bound, trials_of
from picosla_fw.schemes.adaptive.scales import log_of, scaled, share_of
from picosla_fw.schemes.adaptive.slots import BOUND, CELL_BYTES, LINK, MEAN, MEAN_BITS, PARENT, ROOT, TRIALS

_LEAST_CHANCE = const(128)  # 0.002: an action that has never failed is not quite perfect
_CAUTION = const(384)  # a logarithm: the pessimistic bound is 3 standard errors above the mean

# Boldness is the square of the standard errors by which the optimistic bound is below the mean, in 256ths.
_BOLDNESS = const(256)  # with no grid, the bounds do all the exploring
_GRID_BOLDNESS = const(80)  # on a grid the cells and the neighbours do, and this is all that it needs
_READING_BOLDNESS = const(2048)  # a few readings settle a doubt, so a second look at a graded action is cheap

# Hope is how much better than its parent a cell is presumed to be. A smooth plant varies less within a smaller cell.
_HOPE = const(5)  # times the leader's mean, which is all that there is to gain
_FIRST_HOPE = const(6)  # times as much again for the first split, where half of the grid is at stake
_LEAST_GAIN = const(1024)
_MOST_HOPE = const(200_000)  # keeps the products within a word
_HOPE_KEPT = const(150)  # in 256ths, from each level to the next


@inline
def update_stakes(base: int, state: ptr32) -> None:
    """A reading's zero may be out of reach, so for readings the stakes are those of a mean of a quarter."""
    log = log_of(base, state[slots.AGE])
    state[slots.LOG_AGE] = log
    log = 14 << 8
    if not state[slots.GRADED]:
        log = log_of(base, state[slots.LEADER_MEAN] + _LEAST_CHANCE)
    signed32(base)[slots.STAKES] = 2 * (log - (16 << 8))


@inline
def log_error_of(base: int, state: ptr32, mean: int, log_trials: int) -> int:
    """Of the mean's standard error, for `margin`. A bit's variance is p (1 − p)."""
    if state[slots.GRADED]:
        log = log_of(base, state[slots.NOISE])
        log += log
    else:
        log = log_of(base, ((mean >> 1) * (FULL_SCALE - mean) >> 15) + _LEAST_CHANCE)
        log += 16 << 8
    return (log - log_trials >> 1) - (12 << 8)


@inline
def margin(log_error: int) -> int:
    return scaled(1 << 12, log_error)


@micropython.viper
def rate_arm(base: int, arm: int) -> None:
    """Bring an arm's optimistic bound up to date, and let it take the lead if its pessimistic bound is the lowest.

    With no grid, boldness = 1 + log₂(age × leader's mean² / (trials² √arms)), and at least 1, much as in MOSS.
    """
    state = ptr32(base)
    mean = mean_of(base, arm)
    trials = trials_of(base, arm) + 1
    if not state[slots.GRADED]:  # one bit says little, so it starts with one trial at the mean of those around it
        prior = mean_of(base, ptr16(base + arm)[PARENT]) if state[slots.ORDERED] else state[slots.TYPICAL]
        mean += (prior - mean) * share_of(base, 1, trials) >> 15
    log_trials = log_of(base, trials)
    log_error = log_error_of(base, state, mean, log_trials)

    worst = mean + margin(log_error + _CAUTION)
    if worst < state[slots.LEADER_WORST] or arm == state[slots.LEADER]:
        state[slots.LEADER] = arm
        state[slots.LEADER_MEAN] = mean
        state[slots.LEADER_WORST] = worst

    boldness = _GRID_BOLDNESS
    if not state[slots.ORDERED]:
        boldness = state[slots.LOG_AGE] + signed32(base)[slots.STAKES] - 2 * log_trials - (state[slots.LOG_ARMS] >> 1)
        boldness += state[slots.GRADED] * _READING_BOLDNESS
        boldness = boldness + _BOLDNESS if boldness > 0 else _BOLDNESS
    log_boldness = log_of(base, boldness)
    log_error += log_boldness - (8 << 8) >> 1
    bound = mean - margin(log_error) + 65536 >> 1
    set_bound(base, arm, bound if bound > 0 else 0)


@micropython.viper
def rate_another_arm(base: int) -> None:
    """Every bound moves with the age, so a cursor goes round the arms."""
    state = ptr32(base)
    cell = state[slots.CURSOR]
    for _ in range(4):
        cell += CELL_BYTES
        if cell >= state[slots.FREE]:
            cell = ROOT
        if trials_of(base, cell) and not is_split(base + cell):
            rate_arm(base, cell)
            break
    state[slots.CURSOR] = cell


@micropython.viper
def best_arm(base: int) -> int:
    """The arm with the lowest optimistic bound."""
    cell = base + ROOT
    while is_split(cell):
        cell = ptr16(cell)[LINK] + base
        if ptr16(cell)[BOUND + CELL_BYTES // 2] < ptr16(cell)[BOUND]:
            cell += CELL_BYTES
    return cell - base


@micropython.viper
def best_cell(base: int) -> int:
    """From the root of a grid, take the half with the lower bound, as far as an arm or an untried cell."""
    state = ptr32(base)
    hope = (state[slots.LEADER_MEAN] + _LEAST_GAIN) * _HOPE
    if state[slots.GRADED]:  # readings have no natural scale but their noise and their contrast
        hope = state[slots.NOISE] * 8
        if state[slots.TYPICAL] > state[slots.LEADER_MEAN]:
            hope += state[slots.TYPICAL] - state[slots.LEADER_MEAN] >> 1
    if hope > _MOST_HOPE:
        hope = _MOST_HOPE
    cell = base + ROOT
    depth = 1
    prior = mean_of(base, ROOT) - hope * _FIRST_HOPE
    while is_split(cell):
        cell = ptr16(cell)[LINK] + base
        first = _cell_bound(base, cell, depth, prior)
        cell += CELL_BYTES
        second = _cell_bound(base, cell, depth, prior)
        if first <= second:
            cell -= CELL_BYTES
        prior = (ptr32(cell)[MEAN] >> MEAN_BITS) - hope
        hope = hope * _HOPE_KEPT >> 8
        depth += 1
    return cell - base


@inline
def _cell_bound(base: int, cell: int, depth: int, prior: int) -> int:
    """The cell's mean as if it had `depth` more trials at the hopeful prior, or its best arm's bound if lower."""
    bound = ptr16(cell)[TRIALS] + depth
    bound = (share_of(base, depth, bound) >> 5) * (prior - (ptr32(cell)[MEAN] >> MEAN_BITS)) >> 10
    bound = (ptr32(cell)[MEAN] >> MEAN_BITS) + bound + 65536 >> 1
    if ptr16(cell)[BOUND] < bound:
        bound = ptr16(cell)[BOUND]
    return bound
