"""The leader's neighbours on a grid. The tree alone would overlook one that lies across the edge of a large cell."""

from picosla_fw.dialect import const, inline, micropython, ptr32
from picosla_fw.schemes.adaptive import slots
from picosla_fw.schemes.adaptive.bounds import log_error_of, margin
from picosla_fw.schemes.adaptive.cells import action_of, find_arm, is_full, mean_of, trials_of
from picosla_fw.schemes.adaptive.scales import log_of, share_of

_SHARE_BITS = const(2)  # a neighbour gets a quarter of the leader's trials at most
_STEP_BITS = const(5)  # on a fine axis it is a 32nd of the axis away, since a nearer one would differ too little
_LIKENESS = const(32)  # it starts with this many trials at the leader's mean
_PLAIN_AGE = const(11 << 8)  # a logarithm. At this age its bound is one standard error below its mean.
_SETTLED_TRIALS = const(256)  # of the leader, before its neighbours say whether the plant is rough


@micropython.viper
def look_at_neighbour(base: int) -> None:
    """Book a turn for it if it might beat the leader. Otherwise the next look is in another direction."""
    state = ptr32(base)
    leader_trials = trials_of(base, state[slots.LEADER])
    axis = ptr32((state[slots.DIRECTION] >> 1) * slots.AXIS_BYTES + slots.FIRST_AXIS + base)
    step = (axis[slots.SIZE] >> _STEP_BITS) + 1
    if state[slots.DIRECTION] & 1:
        step = -step
    action = action_of(base, state[slots.LEADER])
    place = action // axis[slots.PITCH] % axis[slots.SIZE] + step
    if place >= 0 and place < axis[slots.SIZE]:
        action += step * axis[slots.PITCH]
        arm = find_arm(base, action, 0)
        if _might_beat_leader(base, arm, leader_trials) if arm else not is_full(state):
            state[slots.NEIGHBOUR] = action + 1
            state[slots.NEIGHBOUR_ARM] = arm
            return
        if arm and leader_trials > _SETTLED_TRIALS:
            _judge_roughness(state, mean_of(base, arm))
    state[slots.DIRECTION] += 1
    if state[slots.DIRECTION] == 2 * state[slots.AXES]:
        state[slots.DIRECTION] = 0


@micropython.viper
def _might_beat_leader(base: int, arm: int, leader_trials: int) -> int:
    """Its margin grows as age^¼, so that in the end the least difference is settled."""
    state = ptr32(base)
    trials = trials_of(base, arm)
    if trials >= leader_trials >> _SHARE_BITS:
        return 0
    trials += _LIKENESS
    mean = mean_of(base, arm)
    mean += (state[slots.LEADER_MEAN] - mean) * share_of(base, _LIKENESS, trials) >> 15
    log_trials = log_of(base, trials)
    log_error = log_error_of(base, state, mean, log_trials)
    log_error += state[slots.LOG_AGE] - _PLAIN_AGE >> 2
    return int(mean - margin(log_error) < state[slots.LEADER_MEAN])


@inline
def _judge_roughness(state: ptr32, mean: int) -> None:
    """If the leader's neighbours are no better than any other action, the grid is no guide."""
    state[slots.NEIGHBOURS_MEAN] += mean - state[slots.NEIGHBOURS_MEAN] >> 3
    state[slots.ROUGH] = int(state[slots.NEIGHBOURS_MEAN] >= state[slots.TYPICAL])
