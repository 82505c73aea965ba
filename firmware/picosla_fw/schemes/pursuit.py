"""The hierarchical pursuit automaton, continuous (HCPA) and discretised (HDPA), reconstructed from the
abstracts of Yazidi, Zhang, Jiao and Oommen (2019) and of Omslandseter and others (2022).

An action's estimate is its mean reward, and a node's is the better of its children's. On a reward, each
node on the path taken moves toward its better child, whose chance is q:

    continuous:    q  gains  λ (1 − q)
    discretised:   q  gains  λ / 2, the continuous rule's step at even chances

The published automata stop for good on one action. So that this one can outlive a change in the plant,
q stops at 1 − 1/1024, and a mean of more than 255 responses becomes a moving one.

Memory is 7 bytes an action: the chances, an estimate for each node, and a count for each action.
"""

from picosla_fw.branches import SCHEME_OWN, best, branch_chance, choose, counter_slots, start_branches
from picosla_fw.chance import stir
from picosla_fw.dialect import Config, const, inline, ptr8, ptr16, ptr32, uint
from picosla_fw.protocol import FULL_SCALE
from picosla_fw.schemes import Option, Scheme
from picosla_fw.slots import ACTIONS, EXCLUDED, MEMORY
from picosla_fw.tree import action_of, leaf_of

__all__ = ["best", "branch_chance", "choose", "configure", "learn", "start"]

SCHEME = Scheme(
    revision=1,
    summary="the hierarchical pursuit automaton, for comparison",
    kernel="pursuit",
    cost=lambda levels, axes, options: (5.3 + 1.68 * levels, 4.7 + 1.68 * levels),
    options=(
        Option("learning_rate", float, 0.02, "The share of a chance that a reward moves."),
        Option("discretised", bool, False, "Move in equal steps, of half the learning rate.", alias="discretized"),
    ),
)

_GAIN = const(SCHEME_OWN)  # λ, with 29 bits of fraction
_STEP = const(SCHEME_OWN + 1)  # λ / 2 in counts, or 0 for the continuous rule
_ESTIMATES = const(SCHEME_OWN + 2)  # offsets from the automaton
_COUNTS = const(SCHEME_OWN + 3)

_LEAST = const(64)  # the bounds of a chance, of 65535
_MOST = const(65535 - _LEAST)
_FIRST_COUNT = const(2)  # the responses that a first estimate is worth: without a prior, Laplace's rule
_LAST_COUNT = const(255)
_MILLION = const(1_000_000)


def configure(options: Config, actions: int, grid: list[int] | None) -> tuple[dict[int, int], int]:
    # In whole millionths, since the board's floats are shorter than the host's.
    rate = round(options["learning_rate"] * _MILLION)
    least = 31 if options["discretised"] else 1  # a step of one count
    if not least <= rate <= _MILLION:
        raise ValueError("learning_rate must be from %.6f to 1, not %s" % (least / _MILLION, options["learning_rate"]))
    slots = counter_slots(16)
    slots[_GAIN] = (rate << 29) // _MILLION
    slots[_STEP] = ((rate << 15) + _MILLION // 2) // _MILLION if options["discretised"] else 0
    slots[_ESTIMATES] = MEMORY + 2 * actions
    slots[_COUNTS] = MEMORY + 6 * actions
    return slots, 7 * actions


@inline
def start(base: int, state: ptr32, hints: int) -> None:
    """An excluded action's estimate is 0, which never beats another."""
    start_branches(base, state, hints)
    estimates = ptr16(base + state[_ESTIMATES])
    node = (state[ACTIONS] << 1) - 1
    while node:
        if node >= state[ACTIONS]:
            action = action_of(state, node)
            ptr8(base + state[_COUNTS])[action] = _FIRST_COUNT
            hint = 128
            if hints:
                hint = ptr8(hints)[action]
            estimate = 0
            if hint != EXCLUDED:
                estimate = (255 - hint) * FULL_SCALE // 254
        else:
            estimate = estimates[node << 1]
            if estimates[node << 1 | 1] > estimate:
                estimate = estimates[node << 1 | 1]
        estimates[node] = estimate
        node -= 1


@inline
def learn(base: int, state: ptr32, action: int, penalty: int, loss: int, word: uint) -> None:
    """Steps are often under one count, so they are rounded at random."""
    chances = ptr16(base + MEMORY)
    estimates = ptr16(base + state[_ESTIMATES])
    counts = ptr8(base + state[_COUNTS])
    count = counts[action]
    if count < _LAST_COUNT:
        count += 1
        counts[action] = count
    bits = stir(word)
    gain = int(bits >> 18) + state[_GAIN] >> 14
    bits = stir(bits)
    dither = int(bits >> 17)
    step = state[_STEP]
    node = leaf_of(state, action)
    estimate = ((count - 1) * estimates[node] + (dither * count >> 15) + (loss ^ FULL_SCALE)) // count
    while node > 1:
        estimates[node] = estimate
        rival = estimates[node ^ 1]
        if rival == estimate:
            node >>= 1
        else:
            rightward = node & 1
            if rival > estimate:
                estimate = rival
                rightward ^= 1
            node >>= 1
            if not penalty:
                moved = _pursue(chances[node], rightward, gain, dither, step)
                chances[node] = moved


@inline
def _pursue(right: int, rightward: int, gain: int, dither: int, step: int) -> int:
    """The right branch's next chance."""
    if rightward:
        if step:
            chance = right + step
        else:
            chance = ((FULL_SCALE - right) * gain + dither >> 15) + right
        if chance > _MOST:
            chance = _MOST
    else:
        if step:
            chance = right - step
        else:
            chance = right - (right * gain + dither >> 15)
        if chance < _LEAST:
            chance = _LEAST
    return chance
