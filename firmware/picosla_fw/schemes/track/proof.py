"""Makes sure that the peak being followed is more than noise, at first and from then on.

A leader that stands far above the worst reading needs no test. For any other, scouts go to poor settings in a row.
BLANKS rises when one reads the same as the leader and falls when it reads worse, until it meets 0 or MOST_BLANKS.
This is a sequential test, which divides at a difference of about ¾ of the noise.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    OCTAVE,
    ONE,
    WHOLE_AXIS,
    clip,
    larger,
    magnitude,
    minus,
    size_of,
    smaller,
)
from picosla_fw.schemes.track.model import COARSE
from picosla_fw.schemes.track.readings import in_noise

ON_TRIAL = const(-1)  # values of PROVEN
SURE = const(1)

_CLEAR = const(8 * ONE)  # of the noise: how far above the worst reading a leader needs no test,
_CLEAR_AT_FIRST = const(12 * ONE)  # and more, over the number of samples of the noise
_UNSURVEYED = const(5)  # sites
_BRIGHT = const(4600)  # size, over the noise
_BRIGHTER = const(2000)  # size
_BLANK = const(512)  # fraction of the noise: a scout that falls short by less shows no signal
_FIRST_BLANKS = const(12)
MOST_BLANKS = const(24)


@micropython.viper
def is_clear(base: int, reading: int) -> int:
    """Whether a reading is known to stand above the noise. Until that is measured, any that differs is taken to."""
    state = signed32(base)
    if not state[at.NOISE]:
        return int(reading > state[at.WORST] or state[at.CLOCK] < 3)
    least = _CLEAR + _CLEAR_AT_FIRST // larger(state[at.NOISE_SAMPLES], 1)
    return int(state[at.PROVEN] == SURE or int(in_noise(base, reading, state[at.WORST])) > least)


@micropython.viper
def note_dimness(base: int) -> None:
    """A survey at dawn cannot tell which hill is the highest, so it is made again when the signal has grown."""
    state = signed32(base)
    size = int(_signal_size(base))
    if state[at.SITES] > _UNSURVEYED and size < state[at.NOISE] + _BRIGHT:
        state[at.DIM] = larger(size, state[at.NOISE] + 2 * OCTAVE) + _BRIGHTER


@micropython.viper
def needs_survey(base: int) -> int:
    """Whether that time has come, or the start has led only to what may be noise."""
    state = signed32(base)
    if not state[at.DIM]:
        return int(state[at.PROVEN] == ON_TRIAL and state[at.SITES] <= _UNSURVEYED)
    return int(state[at.CLOCK] & 7 == 0 and state[at.OUTLIER] == 0 and int(_signal_size(base)) > state[at.DIM])


@micropython.viper
def _signal_size(base: int) -> int:
    state = signed32(base)
    height = int(minus(state[at.LEVEL], state[at.WORST]))
    size = size_of(height)
    return size


@micropython.viper
def review_signal(base: int) -> None:
    """Begin a test, if the leader has yet to be proved or the signal seems to have gone."""
    state = signed32(base)
    if state[at.PROVEN] != SURE and not int(is_clear(base, state[at.LEVEL])):
        state[at.BLANKS] = _FIRST_BLANKS
        state[at.PROVEN] = ON_TRIAL
    elif state[at.CLOCK] - state[at.BORN] & 126 == 24:  # soon, and then every 128 probes
        state[at.PROVEN] = SURE
        if state[at.CLOCK] - state[at.SHOWN] & 0x3FFFFFFF > 128:
            state[at.BLANKS] = int(_seems_blank(base))


@micropython.viper
def _seems_blank(base: int) -> int:
    """Whether the sites are hardly worse than the leader, or no direction has a slope to show at its longest."""
    state = signed32(base)
    shortest = WHOLE_AXIS
    for direction in range(state[at.AXES]):
        shortest = smaller(shortest, state[at.BASIS + 17 * direction] * int(state[at.STRIDE + direction] <= COARSE))
    return int(state[at.USUAL_GAP] < state[at.NOISE] + 5 * OCTAVE // 2 or shortest > WHOLE_AXIS // 6)


@micropython.viper
def weigh_scout(base: int, reading: int, expected_gap: int) -> None:
    """It is compared with the leader's latest readings. The level would not do, since the leader was chosen for it."""
    state = signed32(base)
    contrast = int(in_noise(base, state[at.PREVIOUS], reading))
    if magnitude(contrast) > 4 * ONE and state[at.PROVEN] != ON_TRIAL:
        state[at.BLANKS] = 0
        state[at.SHOWN] = state[at.CLOCK]
    elif contrast < -_CLEAR:  # the scout has found something better, and must be free to take over
        state[at.BLANKS] = 0
    elif state[at.BLANKS]:
        shown = clip(contrast // _BLANK, -1, 4)
        state[at.BLANKS] = larger(state[at.BLANKS] + 1 - shown, 0)
        if state[at.PROVEN] == ON_TRIAL and not state[at.BLANKS]:
            state[at.PROVEN] = SURE
    elif expected_gap > ONE // 2 and magnitude(contrast) < 3 * _BLANK:
        state[at.BLANKS] = 1
