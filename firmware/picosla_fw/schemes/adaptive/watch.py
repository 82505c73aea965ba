"""Noticing change: tests on the arms in use, and forced probes of the actions that are not."""

from picosla_fw.dialect import const, inline, micropython, ptr32, signed32
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.schemes.adaptive import slots
from picosla_fw.schemes.adaptive.cells import mean_of, trials_of
from picosla_fw.schemes.adaptive.scales import log_of, scaled, share_of

LEAST_NOISE = const(16)  # one count of the ADC
_NOISE_MEMORY = const(64)  # readings
_TRUSTED_TRIALS = const(4)  # before this, a mean is too vague to test against
_ALARM = const(5 << 8)  # a CUSUM may reach 5 + log₂(age) whole penalties, so false alarms grow rarer with age
_CREEP_BITS = const(14)  # the slow test remembers 2¹⁴ trials,
_CREEP_ALARM = const(350 << 16)  # and this is 7.7 of its standard deviations at most: a shift of 0.02

# Logarithms. Forced probes may cost a 64th of the leader's mean squared, and five times that at the age of 2¹⁵.
# A younger run is still searching anyway, and a plant that has been steady for longer is less likely to change.
_PROBE_RATE = const(-6 << 8)
_WARIEST_AGE = const(15 << 8)
_WARINESS = const(592)
_PROBE_FEE = const(FULL_SCALE // 20)  # added to each trial's regret, so that probes of equally good actions are few too
_READING_FEE = const(4800)  # readings have no scale for regret, so this fee alone makes one trial in 75 a probe
_PROOF = const(384)  # the penalties, in 256ths, by which a probe must get ahead,
_PROOF_PER_DOUBLING = const(100)  # and more for each doubling of the trials that it would overturn
_LONGEST_PROBE = const(200)


@micropython.viper
def has_changed(base: int, arm: int, loss: int) -> int:
    """Weigh a response against its arm's mean, before it joins that mean.

    Two CUSUMs add up how far responses lie above and below, less an allowance for noise and for the mean's own error.
    """
    state = signed32(base)
    trials = trials_of(base, arm)
    if trials < _TRUSTED_TRIALS:
        return 0
    mean = mean_of(base, arm)
    excess = loss - mean
    if state[slots.GRADED]:
        unit = state[slots.TYPICAL] - mean >> 3  # however quiet the plant, a small drift is not worth a restart
        if unit < state[slots.NOISE]:
            unit = state[slots.NOISE]
        unit += unit >> 1  # to count as a whole penalty does
        if excess > 4 * unit:  # so that a few wild readings raise no alarm
            excess = 4 * unit
        if excess < -4 * unit:
            excess = -4 * unit
        log_trials = log_of(base, trials)
        allowance = (unit * 3 >> 3) + scaled(unit, 256 - (log_trials >> 1))  # 3/8 + 2/√trials
    else:
        unit = FULL_SCALE
        # p (1 − p) / 4 + 2 / trials, which suits a change of the odds by two thirds.
        allowance = ((mean >> 4) * (FULL_SCALE - mean >> 4) >> 10) + 4 * share_of(base, 1, trials)
        if trials >> _CREEP_BITS:  # a mean of so many trials would be slow to follow a shift within the allowance
            state[slots.CREEP] += excess - (state[slots.CREEP] >> _CREEP_BITS)
            if state[slots.CREEP] > _CREEP_ALARM or state[slots.CREEP] < -_CREEP_ALARM:
                return 1
    worse = state[slots.WORSE] + excess - allowance
    state[slots.WORSE] = worse if worse > 0 else 0
    better = state[slots.BETTER] - excess - allowance
    state[slots.BETTER] = better if better > 0 else 0
    alarm = unit * (_ALARM + state[slots.LOG_AGE]) >> 8
    return int(worse > alarm or better > alarm)


@micropython.viper
def measure_noise(base: int, arm: int, loss: int) -> None:
    """From the mean absolute deviation, which an outlier moves little."""
    state = ptr32(base)
    deviation = loss - mean_of(base, arm)
    if deviation < 0:
        deviation = -deviation
    if trials_of(base, arm) > 2:  # × √(π/2). Before that, the mean's own error adds about as much.
        deviation += deviation >> 2
    if state[slots.NOISE_SAMPLES] < _NOISE_MEMORY:
        state[slots.NOISE_SAMPLES] += 1
    samples = state[slots.NOISE_SAMPLES]
    noise = state[slots.NOISE]
    if samples > 4 and deviation > noise << 2:
        deviation = noise << 2
    noise += (deviation - noise + (samples >> 1)) * (share_of(base, 1, samples) >> 1) >> 14
    state[slots.NOISE] = noise if noise > LEAST_NOISE else LEAST_NOISE


@inline
def save_for_probes(base: int, trials: int) -> None:
    state = signed32(base)
    rate = state[slots.LOG_AGE] - _WARIEST_AGE
    rate = _WARINESS - rate if rate > 0 else _WARINESS + rate
    if rate < 0 or state[slots.GRADED]:
        rate = 0
    rate += state[slots.STAKES] + _PROBE_RATE + (2 << 8)
    state[slots.SAVINGS] += scaled(trials << 14, rate)


@micropython.viper
def judge_probe(base: int, loss: int) -> int:
    """Pay for a trial of a forced probe, and test whether its action now clearly beats the leader.

    The result is 1 if so, −1 if it has fallen behind, and 0 to go on.
    """
    state = signed32(base)
    mean = state[slots.LEADER_MEAN]
    if state[slots.GRADED]:
        state[slots.SAVINGS] -= _READING_FEE
        unit = state[slots.NOISE]
        mean -= unit >> 1
    else:
        state[slots.SAVINGS] -= loss - mean + _PROBE_FEE
        unit = FULL_SCALE
        mean = mean * 5 >> 3  # half-way to an action with a quarter of the leader's penalties
    lead = mean * state[slots.TURN_TRIALS] - state[slots.TURN_LOSS]
    proof = _PROOF
    if state[slots.ARM]:
        known = log_of(base, trials_of(base, state[slots.ARM]))
        proof += known * _PROOF_PER_DOUBLING >> 8
    if lead > unit * proof >> 8:
        return 1
    return -int(lead <= 0 or state[slots.TURN_TRIALS] == _LONGEST_PROBE)
