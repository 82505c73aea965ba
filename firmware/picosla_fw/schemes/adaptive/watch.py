"""Noticing change: a CUSUM test on the arms in use, and scouts for the actions that are not."""

from picosla_fw.dialect import const, inline, ptr32
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.schemes.adaptive.pool import arm_at
from picosla_fw.schemes.adaptive.slots import (
    BETTER,
    GRADED,
    LEADER,
    LOG_PULLS,
    MEAN,
    MEAN_BITS,
    NOISE,
    NOISE_SAMPLES,
    ONE_PULL,
    PULLS,
    SCOUT_LOSSES,
    SCOUT_PULLS,
    TYPICAL,
    WORSE,
)

LEAST_NOISE = const(16)  # one count of the ADC
_ALARM = const(13 << 8)  # evidence is a log-likelihood ratio, in 256ths of a nat
_TRUSTED_PULLS = const(4 * ONE_PULL)
_NOISE_MEMORY = const(64)
_LONGEST_SCOUT = const(200)
_SCOUT_PROOF = const(3 << 8)


@inline
def has_changed(base: int, state: ptr32, arm: ptr32, loss: int) -> int:
    """Weigh a response against its arm's mean, before it joins that mean.

    Two CUSUMs add up how far responses lie above and below, less an allowance for noise and for the mean's own error.
    """
    mean = arm[MEAN] >> MEAN_BITS
    if arm[PULLS] >= _TRUSTED_PULLS:
        if state[GRADED]:
            unit = state[TYPICAL] - mean >> 3  # however quiet the plant, a small drift is not worth a restart
            if unit < state[NOISE]:
                unit = state[NOISE]
            excess = (loss - mean) * 180 // unit
            if excess > 1024:  # so that a few wild readings raise no alarm
                excess = 1024
            if excess < -1024:
                excess = -1024
            allowance = 90 + (720 >> (arm[LOG_PULLS] >> 9))
        else:
            # The test is for odds e times as high or low, which drifts by 0.72 p (1 − p) at most.
            excess = loss - mean >> 8
            allowance = ((mean >> 4) * (FULL_SCALE - mean >> 4) >> 16) * 170 + (65536 * 16 * 3) // arm[PULLS] + 255 >> 8
        node = state[WORSE] + excess - allowance
        state[WORSE] = ~node >> 31 & node  # the greater of it and 0
        node = state[BETTER] - excess - allowance
        state[BETTER] = ~node >> 31 & node
    return (_ALARM - state[WORSE] | _ALARM - state[BETTER]) >> 31


@inline
def measure_noise(state: ptr32, arm: ptr32, loss: int) -> None:
    """From the mean absolute deviation, which an outlier moves little."""
    deviation = loss - (arm[MEAN] >> MEAN_BITS)
    if deviation < 0:
        deviation = -deviation
    # × √(π/2) × about √(n / (n + 1)), as the mean has its own error.
    deviation = deviation * 5 // 4 - deviation * 10 // (arm[PULLS] + 12)
    samples = state[NOISE_SAMPLES]
    if samples < _NOISE_MEMORY:
        samples += 1
        state[NOISE_SAMPLES] = samples
    noise = state[NOISE]
    if samples > 4 and deviation > noise << 2:
        deviation = noise << 2
    noise += (deviation - noise + (samples >> 1)) // samples
    if noise < LEAST_NOISE:
        noise = LEAST_NOISE
    state[NOISE] = noise


@inline
def judge_scout(base: int, state: ptr32, loss: int, log_pulls: int) -> int:
    """A sequential test of whether the scouted action now clearly beats the leader.

    1 if so, −1 if it has fallen behind, and 0 to go on. The more was known of it, the more proof it needs.
    """
    state[SCOUT_PULLS] += 1
    state[SCOUT_LOSSES] += loss
    mean = arm_at(base, state, state[LEADER])[MEAN] >> MEAN_BITS
    if state[GRADED]:
        unit = state[NOISE]
        mean -= unit >> 1
    else:
        unit = 72_000 - mean >> 1
        mean -= mean >> 2
    lead = mean * state[SCOUT_PULLS] - state[SCOUT_LOSSES]
    verdict = 0
    if lead > unit * (_SCOUT_PROOF + (log_pulls >> 1)) >> 8:
        verdict = 1
    elif lead <= 0 or state[SCOUT_PULLS] == _LONGEST_SCOUT:
        verdict = -1
    return verdict
