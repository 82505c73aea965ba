"""Whether the responses of a kernel scheme's run say anything about the actions. Nothing here allocates.

There are two ways to have no signal. A stuck sensor or a broken wire gives the same response whatever the action,
which shows as a long streak. A dead sensor gives noise, which needs a test: the watch predicts each response from
its action's past, and adds up

    (the prediction − a usual prediction) × (the response − a usual response).

Whatever the scheme does, noise gives this sum a mean of 0. Four standard errors prove a signal. They may lie on either
side, since a plant that has just changed defies its past. The test then starts afresh. A long test that stays within
two and a half finds no signal.
"""

from picosla_fw import hardware, slots
from picosla_fw.dialect import const, inline, micropython, ptr8, ptr16, ptr32
from picosla_fw.protocol import FULL_SCALE, LONGEST_REST_S

_SHIFT = const(0)  # actions that differ only in this many low bits share a mean
_BINARY = const(1)
_SEEN = const(2)  # the ring's count when it was last scanned
_LAST_ACTION = const(3)
_LAST_VALUE = const(4)
_RESPONSES = const(5)  # up to _MEMORY
_VARIED = const(6)  # 1 once two responses have differed
_STREAK = const(7)  # changes of action that have left the response as it was
_LONGEST_STREAK = const(8)  # that has ended
_REWARDS = const(9)  # in a row
_USUAL_VALUE = const(10)  # running means, with 8 bits of fraction
_USUAL_PREDICTION = const(11)
_USUAL_SURPRISE = const(12)  # of |response − usual response|
_USUAL_NOVELTY = const(13)  # of the responses to actions not met before
_AGREEMENT = const(14)  # the sum above, plus _ZERO
_SQUARES = const(15)  # of its terms
_CHANGES = const(16)  # of action, in this test
_PROOF = const(17)  # the most changes that a recent proof has taken; 0 if there is none since the last rest
_GROUPS = const(256)
_MEANS = const(96)  # offset of a half-word for each group of actions
_VISITS = const(_MEANS + 2 * _GROUPS)  # and of a byte for each

_ZERO = const(1 << 24)
_MEMORY = const(32)
_GROUP_MEMORY = const(7)
_ENOUGH_REWARDS = const(16)  # a plant that works this well is a success, whichever action is best
_MOST_SCANNED = const(48)  # records in one scan. A fast run is only sampled, since it has little time to spare.


class SignalWatch:
    def __init__(self, actions: int, *, binary: bool, seen: int = 0) -> None:
        self._memory = memory = hardware.Buffer(_VISITS + _GROUPS)
        self._words, self.address = memory.words, memory.address
        while (actions - 1) >> self._words[_SHIFT] >= _GROUPS:
            self._words[_SHIFT] += 1
        self._words[_SEEN] = seen
        self._words[_AGREEMENT] = _ZERO
        self._lap = 2 * actions + 64  # time enough for a scheme to find one good action among equals
        self._rest_s = 0
        self.expect_bits(binary)

    def expect_bits(self, binary: bool) -> None:
        """A bit says less than a reading does, so a faint signal takes longer to show."""
        self._words[_BINARY] = int(binary)
        self._patience = min(max(2 * self._lap, 1024), 4096) << (4 if binary else 0)

    def scan(self, arena: int) -> None:
        """Take in the newest records of a run against the pins."""
        _scan(self.address, arena)

    def varied(self) -> bool:
        return bool(self._words[_VARIED])

    def dark(self) -> bool:
        """Whether the run has rested, and found no signal since."""
        return bool(self._rest_s) and not self._words[_PROOF]

    def lost(self) -> bool:
        """Whether to give up now. After a rest, a short look that proves nothing is enough."""
        words = self._words
        if words[_PROOF]:
            self._rest_s = 0
        if self._rest_s:
            return words[_STREAK] >= min(self._lap, 256) or self._test_fails(self._patience >> 3)
        return words[_STREAK] >= self._lap or self._test_fails(self._patience)

    def doubtful(self) -> bool:
        """Whether a run that ends now has no ground to name a best action."""
        words = self._words
        if not words[_VARIED]:
            return words[_STREAK] >= 16
        if words[_STREAK] >= 32 + 4 * words[_LONGEST_STREAK]:
            return True
        if words[_BINARY]:  # a wire that has worked fails by sticking, and not by turning to noise
            return not words[_PROOF] and self._test_fails(640)
        return self._test_fails(128)

    def rest(self) -> int:
        """Start the test afresh, and return the seconds to wait before it: twice as long each time."""
        self._words[_STREAK] = self._words[_PROOF] = self._words[_CHANGES] = self._words[_SQUARES] = 0
        self._words[_AGREEMENT] = _ZERO
        self._rest_s = min(2 * self._rest_s or 1, LONGEST_REST_S)
        return self._rest_s

    def _test_fails(self, changes: int) -> bool:
        """A signal that was slow to prove itself is given longer."""
        words = self._words
        if words[_CHANGES] < changes + 6 * words[_PROOF]:
            return False
        agreement = (words[_AGREEMENT] - _ZERO) * 2 // 5
        return agreement * agreement < words[_SQUARES]


@micropython.viper
def note(address: int, action: int, value: int) -> None:
    """Take in one response, from 0 to FULL_SCALE."""
    watch = ptr32(address)
    changed = int(action != watch[_LAST_ACTION])
    if not watch[_RESPONSES]:
        watch[_LAST_VALUE] = value
        changed = 1
    if value != watch[_LAST_VALUE]:
        if watch[_STREAK] > watch[_LONGEST_STREAK]:
            watch[_LONGEST_STREAK] = watch[_STREAK]
        watch[_STREAK] = 0
        watch[_VARIED] = 1
    elif changed or not watch[_VARIED]:  # a scheme stays where it is if its first responses are perfect
        watch[_STREAK] += 1
    watch[_LAST_ACTION] = action
    watch[_LAST_VALUE] = value

    watch[_CHANGES] += changed
    proved = _test(address, watch, action, value)
    if watch[_BINARY]:
        watch[_REWARDS] = (watch[_REWARDS] + 1) * int(value == 0)
        if watch[_REWARDS] == _ENOUGH_REWARDS:
            watch[_REWARDS] = 0
            watch[_STREAK] = 0
            proved = 1
    if proved:
        watch[_PROOF] -= watch[_PROOF] >> 4
        if watch[_CHANGES] >= watch[_PROOF]:
            watch[_PROOF] = watch[_CHANGES] + 1
        watch[_AGREEMENT] = _ZERO
        watch[_SQUARES] = 0
        watch[_CHANGES] = 0


@inline
def _test(address: int, watch: ptr32, action: int, value: int) -> int:
    """Add a term to the sum, and return 1 if that proves a signal."""
    means = ptr16(address + _MEANS)
    group = action >> watch[_SHIFT]
    if watch[_RESPONSES] < _MEMORY:
        watch[_RESPONSES] += 1
    weight = watch[_RESPONSES]
    predicted = means[group]
    visits = ptr8(address + _VISITS)[group]
    if visits < _GROUP_MEMORY:
        ptr8(address + _VISITS)[group] = visits + 1
    means[group] = predicted + (value - predicted) // (visits + 1)
    if visits == 0:
        predicted = watch[_USUAL_NOVELTY] >> 8
        watch[_USUAL_NOVELTY] += ((value << 8) - watch[_USUAL_NOVELTY]) // (weight + 3 >> 2)
        if weight == 1:
            predicted = value
    else:
        predicted += ((watch[_USUAL_NOVELTY] >> 8) - predicted) // (visits * visits + 1)
    forecast = (predicted << 8) - watch[_USUAL_PREDICTION]
    surprise = (value << 8) - watch[_USUAL_VALUE]
    watch[_USUAL_PREDICTION] += forecast // weight
    watch[_USUAL_VALUE] += surprise // weight
    proved = 0
    if weight > 1:
        unit = (watch[_USUAL_SURPRISE] >> 1) + 256
        watch[_USUAL_SURPRISE] += (surprise * (1 | surprise >> 31) - watch[_USUAL_SURPRISE]) // weight
        forecast = _rounded(forecast, unit >> 1)
        surprise = _rounded(surprise, unit)
        term = forecast * surprise
        watch[_AGREEMENT] += term
        watch[_SQUARES] += term * term
        term = watch[_AGREEMENT] - _ZERO >> 2
        proved = int(term * term > watch[_SQUARES])
        if watch[_SQUARES] >> 26 | watch[_CHANGES] >> 18:  # a test that stays undecided must not overflow
            watch[_AGREEMENT] = watch[_AGREEMENT] + _ZERO >> 1
            watch[_SQUARES] >>= 1
            watch[_CHANGES] >>= 1
    return proved


@inline
def _rounded(amount: int, unit: int) -> int:
    """In whole units, and at most 7 of them, so that one wild response decides nothing."""
    units = (amount + (unit >> 1)) // unit
    if units > 7:
        units = 7
    if units < -7:
        units = -7
    return units


@micropython.viper
def _scan(address: int, arena: int) -> None:
    loop = ptr32(arena)
    ring = arena + loop[slots.RING]
    count = loop[slots.COUNT]
    todo = (count - ptr32(address)[_SEEN]) & slots.COUNT_MASK
    ptr32(address)[_SEEN] = count
    if todo > _MOST_SCANNED:
        todo = _MOST_SCANNED
    while todo:
        index = (count - todo) & loop[slots.RING_MASK]
        todo -= 1
        if loop[slots.WIDTH]:
            record = ptr16(ring)[index << (loop[slots.WIDTH] - 1)]
        else:
            record = ptr8(ring)[index]
        value = FULL_SCALE * (record & 1)
        if loop[slots.WIDTH] == 2:
            value = ptr16(ring)[index << 1 | 1]
        note(address, record >> 1, value)
