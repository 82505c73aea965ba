"""Rides a limit that stands between a plant of one axis and its peak, as a full battery does for a charger.

The best setting is then the last one before the limit, and neither the model nor the scouts can add anything. So the
margin alone moves the plant: away when none is spare, and back when there is room. Every so often, or as soon as the
limit has let go, the peak is followed as usual again.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import HEIGHT, VARIANCE, clip, larger, magnitude
from picosla_fw.schemes.track.follow import begin_follow
from picosla_fw.schemes.track.limits import spare_margin, step_toward
from picosla_fw.schemes.track.model import FIRST_SLOPE, reset_model
from picosla_fw.schemes.track.proof import SURE
from picosla_fw.schemes.track.readings import set_level
from picosla_fw.schemes.track.space import copy

_RIDE = const(192)  # probes
_NEAR_LIMIT = const(24)  # of the margin's mean error
_FREE_STEPS = const(6)  # in a row toward the limit, which show that it has let go


@micropython.viper
def _rode_lately(base: int) -> int:
    state = signed32(base)
    return int(state[at.AWAY] != 0 and state[at.CLOCK] - state[at.RIDE_STEPS] & 0x3FFFFFFF < _RIDE // 2)


@micropython.viper
def is_near_limit(base: int) -> int:
    """A scout can gain nothing then, and the limit might move over the way back while it is out."""
    state = signed32(base)
    if state[at.AXES] > 1 or not state[at.MARGIN_UNIT]:
        return 0
    return int(state[at.MARGIN] < state[at.MARGIN_NOISE] * _NEAR_LIMIT >> 4) | int(_rode_lately(base))


@micropython.viper
def begin_ride(base: int, away: int) -> int:
    """Returns 0 if this is no time to. `away` is the way from the limit, or 0 if that is not known."""
    state = signed32(base)
    climbing = int(state[at.MODE] == at.CLIMBING and state[at.OPENED] > 0 and state[at.CHALLENGING] == 0)
    if state[at.AXES] > 1 or not state[at.MARGIN_UNIT] or not (climbing or state[at.MODE] == at.FOLLOWING):
        return 0
    if not away and int(_rode_lately(base)):
        away = state[at.AWAY]
    if not away and magnitude(state[at.TARGET] - state[at.SETTING]) > state[at.MAX_STEP]:
        away = state[at.SETTING] - state[at.TARGET]  # it met the limit on a journey
    if not away:
        away = state[at.MARGIN_SLOPE]
        if magnitude(away) < state[at.MARGIN_NOISE] << 4:  # near the top of a hill, go toward safety
            away = state[at.REST if state[at.HAS_REST] else at.FIRST_GOOD] - state[at.SETTING]
    state[at.AWAY] = 1 if away > 0 else -1
    state[at.BOXES] = state[at.FIXED_BOXES]
    state[at.RIDING] = _RIDE
    state[at.PROVEN] = SURE  # no scout may leave to prove it, and the limit shows that the setting matters
    state[at.BLANKS] = 0
    state[at.RIDE_STEPS] = 0
    return 1


@micropython.viper
def ride(base: int, reading: int) -> None:
    """RIDE_STEPS counts the steps in a row toward the limit or, below 0, away from it. Later it has the time."""
    state = signed32(base)
    spare = int(spare_margin(base))
    steps = state[at.RIDE_STEPS]
    state[at.HELD_READING] = reading
    state[at.RIDING] -= 1
    if spare < 0:
        if steps < -1 and state[at.MARGIN_SLOPE] * state[at.AWAY] < -state[at.MARGIN_NOISE] << 3:  # the wrong way
            state[at.AWAY] = -state[at.AWAY]
        steps = clip(steps - 1, -14, -1)
        # As far as the slope says will do, which is far on the flat top of a hill. It doubles until it has done.
        length = ((state[at.MARGIN_NOISE] >> 5) - spare << 8) // (magnitude(state[at.MARGIN_SLOPE]) + 1)
        length = clip(length, 1, (state[at.SIZE] >> 7) + 1)
        length <<= -1 - steps
        if state[at.MARGIN] < 0:
            length <<= 1
        state[at.RIDING] += 1
    else:
        steps = larger(steps, 0) + 1
        length = -1
    index = clip(state[at.SETTING] + state[at.AWAY] * length, 0, state[at.SIZE] - 1)
    state[at.PROPOSAL] = index
    if not state[at.RIDING] or steps > _FREE_STEPS:
        state[at.RIDING] = 0
        steps = state[at.CLOCK]
        _end_ride(base, reading)
    elif int(step_toward(base, at.PROPOSAL, int(spare >= 0))) <= 0:
        steps = 0
    state[at.RIDE_STEPS] = steps


@micropython.viper
def _end_ride(base: int, reading: int) -> None:
    state = signed32(base)
    copy(base, at.ANCHOR, at.SETTING)
    set_level(base, reading)
    reset_model(base, -HEIGHT // 2, VARIANCE, VARIANCE // 3)
    state[at.COEFFICIENT + FIRST_SLOPE] = -state[at.AWAY] * HEIGHT
    state[at.UNDECIDED] = 1
    if state[at.LEADING]:
        begin_follow(base)
    else:
        state[at.SEEN] = 1
        state[at.MODE] = at.CLIMBED
