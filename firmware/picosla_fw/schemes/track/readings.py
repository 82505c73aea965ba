"""Turns readings, in any unit and range, into heights above the level, and measures their noise.

A reading well clear of zero is compared with the level by ratio, so that a change in the light or the gain cancels and
an error rate may span many decades. Near zero a ratio means nothing, and it is compared by difference:

    change = span × ln((|reading| + knee) / span),   where span = |level| + knee
    height = change / unit

Small changes are differences either way, so an offset such as 1000 ± 1 or −70 dBm does no harm.
"""

from picosla_fw.dialect import const, micropython, signed32
from picosla_fw.schemes.track import slots as at
from picosla_fw.schemes.track.arithmetic import (
    HEIGHT,
    OCTAVE,
    ONE,
    exp2,
    in_units,
    larger,
    log2,
    magnitude,
    minus,
    reading_of,
    size_of,
    size_of_sum,
    smaller,
)

# The knee is at most these sizes below the level. A power falls off like a bell, whose logarithm is a parabola.
# An error that is being nulled is often a parabola already, so it is kept nearer to linear.
_KNEE_OF_POWER = const(7100)
_KNEE_OF_ERROR = const(600)
_KNEE_OVER_NOISE = const(1400)
_RESOLUTION = const(21 * OCTAVE)  # a reading's last bits are rounding
_NOISE_FOLLOWS = const(710)  # fraction: as the level nears zero, the noise is taken to shrink by this power of it
_MOST_NOISE_SAMPLES = const(16)
_LN_2 = const(-541)  # size


@micropython.viper
def place_knee(base: int) -> None:
    """Call it whenever the level, the noise or the unit has changed much."""
    state = signed32(base)
    level = state[at.LEVEL]
    size = size_of(level)
    state[at.NOISE] = larger(state[at.NOISE], size - _RESOLUTION)
    knee = size - (_KNEE_OF_POWER if level > 0 else _KNEE_OF_ERROR)
    knee = larger(knee, state[at.NOISE] + _KNEE_OVER_NOISE)
    crossing = state[at.OPPOSITE + int(level <= 0)]  # readings of both signs show that zero is nothing special
    knee = larger(knee, crossing)
    if size < state[at.UNIT] - 2 * OCTAVE:
        knee = larger(knee, state[at.UNIT])
    state[at.KNEE] = knee
    span = size_of_sum(size, knee)
    state[at.SPAN] = span


@micropython.viper
def compressed(size: int, span: int) -> int:
    """The size of span × ln(1 + t), where t is the ratio of the magnitudes that have the two sizes."""
    apart = size - span
    if apart < -OCTAVE:  # ln(1 + t) ≈ t / (1 + t / 2)
        return size - int(log2(ONE + int(exp2(apart - OCTAVE))))
    if apart < 10 * OCTAVE:
        apart = int(log2(ONE + int(exp2(apart))))
    return span + int(log2(apart)) + _LN_2


@micropython.viper
def size_of_change(base: int, difference: int) -> int:
    """For a reading that differs so much from the level."""
    state = signed32(base)
    size = size_of(difference)
    span = state[at.SPAN]
    if size < span - 5 * OCTAVE or not state[at.LEVEL]:
        return size
    if (difference ^ state[at.LEVEL]) >= 0:
        return int(compressed(size, span))
    # Toward zero the change is −ln(1 − t). Past zero it carries on in proportion.
    share = int(exp2(size - span))
    most = ONE - int(exp2(state[at.KNEE] - span))
    share = smaller(share, most)
    if share < ONE // 4:
        return size - int(log2(ONE - (share >> 1)))
    return size + int(log2(-int(log2(ONE - share)))) + _LN_2 - int(log2(share))


@micropython.viper
def height_of(base: int, reading: int) -> int:
    """Held to ±256."""
    state = signed32(base)
    difference = int(minus(reading, state[at.LEVEL]))
    if not difference:
        return 0
    size = int(size_of_change(base, difference)) - state[at.UNIT] + 2 * OCTAVE
    height = int(exp2(smaller(size, 10 * OCTAVE)))
    return height if difference > 0 else -height


@micropython.viper
def raised(base: int, reading: int, height: int) -> int:
    """The reading plus a small height. It stops short of zero, unless readings have been seen on the other side."""
    state = signed32(base)
    size = int(log2(magnitude(height))) + state[at.UNIT] - 2 * OCTAVE
    most = size_of(reading)
    if (reading ^ height) < 0 and state[at.OPPOSITE + int(reading < 0)] < most - 8 * OCTAVE:
        size = smaller(size, most - OCTAVE)
    return int(minus(reading, int(reading_of(size, -height))))


@micropython.viper
def set_level(base: int, reading: int) -> None:
    """The unit moves in proportion to the span, so that heights keep their meaning."""
    state = signed32(base)
    size = size_of(reading)
    change = size_of_sum(size, state[at.KNEE])
    change -= state[at.SPAN]
    if not state[at.LEVEL] or (reading ^ state[at.LEVEL]) < 0:
        change = 0
    state[at.UNIT] = larger(state[at.UNIT] + change, 0)
    if state[at.MODE] == at.CLIMBING:
        # Noise may be added to the reading or be a part of it. Assume the kinder case, and measure it again.
        if change < 0:
            state[at.NOISE] += change * _NOISE_FOLLOWS >> 10
        change = size - state[at.NOISE_LEVEL]
        if magnitude(change) > OCTAVE:
            state[at.NOISE_LEVEL] = size
            state[at.NOISE_SAMPLES] = smaller(state[at.NOISE_SAMPLES], 1)
    state[at.LEVEL] = reading
    place_knee(base)


@micropython.viper
def note_difference(base: int, reading: int) -> None:
    """An instrument that rounds its readings shows it by the least that they ever differ."""
    state = signed32(base)
    difference = int(minus(reading, state[at.LAST_READING]))
    size = size_of(difference)
    if difference and state[at.SITES] and (size < state[at.QUANTUM] or not state[at.QUANTUM]):
        state[at.QUANTUM] = size
    state[at.LAST_READING] = reading


@micropython.viper
def note_repeat(base: int, reading: int) -> None:
    """Learn the noise from a second reading of one setting: σ² is the mean of difference² / 2."""
    state = signed32(base)
    difference = int(minus(reading, state[at.PREVIOUS]))
    state[at.PREVIOUS] = reading
    size = size_of(difference)
    size -= OCTAVE // 2
    samples = smaller(state[at.NOISE_SAMPLES] + 1, _MOST_NOISE_SAMPLES)
    if not difference:  # the noise is less than the reading's last digit, as far as that is known
        size = larger(state[at.QUANTUM] - 3 * OCTAVE // 2, 0)
        if state[at.NOISE] > size + 2 * OCTAVE:
            samples = 1
    state[at.NOISE_SAMPLES] = samples if difference or state[at.QUANTUM] else 0
    apart = size - state[at.NOISE]
    if samples == 1 or (apart > 4 * OCTAVE and samples < 4):
        state[at.NOISE] = size - (int(log2(samples * ONE)) >> 1)
    else:
        if samples > 3:  # one spike must not pass for noise
            apart = smaller(apart, 3 * OCTAVE // 2)
        state[at.NOISE] += int(log2(((samples - 1) * ONE + int(exp2(2 * apart))) // samples)) >> 1
    state[at.NOISE] = larger(state[at.NOISE], 0)


@micropython.viper
def noise_height(base: int) -> int:
    """The noise, taken generously while it rests on few samples, and held to 4."""
    state = signed32(base)
    size = state[at.NOISE] + OCTAVE // 2 // larger(state[at.NOISE_SAMPLES], 1) - state[at.UNIT]
    return int(exp2(smaller(size, 2 * OCTAVE))) * (HEIGHT // ONE)


@micropython.viper
def in_noise(base: int, first: int, second: int) -> int:
    """The difference of two readings, as a fraction of the noise."""
    return int(in_units(int(minus(first, second)), signed32(base)[at.NOISE]))
