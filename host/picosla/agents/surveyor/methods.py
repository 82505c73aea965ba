"""The selection methods. Each takes the situation and the hypotheses posted so far, and proposes or abstains."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from picosla.agents.surveyor.algebra import Indices
from picosla.agents.surveyor.optimisers import BREEDERS, Bits, evolve
from picosla.agents.surveyor.situation import Situation
from picosla.tables.table import Floats

Method = Callable[[Situation, Sequence[Indices], Generator], Indices | None]

_MEMBERS = 7
_STREAMS = 4  # the on-line boundary method sees only one candidate in this many
_POPULATION = 16
_EVALUATIONS = 48


def active_selection(situation: Situation, posted: Sequence[Indices], rng: Generator) -> Indices:
    """Plutowski and White: add the pattern that most reduces the error. Given hypotheses, choose among their picks."""
    return situation.one_by_one("gain", np.unique(np.concatenate(posted)) if posted else None)


def committee(situation: Situation, posted: Sequence[Indices], rng: Generator) -> Indices:
    """RayChaudhuri and Hamey: query where models fitted to subsamples disagree, drawn so that a batch spreads out."""
    disagreement = np.var([situation.member(rng) for _ in range(_MEMBERS)], axis=0).sum(axis=1)
    return _draw(disagreement**2, rng)[: situation.count]


def dynamic(situation: Situation, posted: Sequence[Indices], rng: Generator) -> Indices | None:
    """Röbel: add the worst pattern, but only while the validation error exceeds the training error."""
    return situation.one_by_one("error") if situation.errors.mean() > situation.training_error else None


def boundary(
    situation: Situation, posted: Sequence[Indices], rng: Generator, *, online: bool = False
) -> Indices | None:
    """Hara and Nakayama: pair a high-error point with its nearest of another class, and that one with its own."""
    seen = rng.permutation(len(situation))
    if online:
        seen = seen[: max(len(seen) // _STREAMS, situation.count)]
    points, classes = situation.points[seen], situation.classes[seen]
    if len(set(classes)) < 2:
        return None
    norms = (points**2).sum(axis=1)
    picks: dict[int, None] = {}
    for point in np.argsort(-situation.errors[seen], kind="stable"):
        for _ in range(3):
            picks[point] = None
            point = np.where(classes == classes[point], np.inf, norms - 2 * points @ points[point]).argmin()
        if len(picks) >= situation.count:
            break
    return seen[list(picks)[: situation.count]]


def evolved(situation: Situation, posted: Sequence[Indices], rng: Generator, *, breeder: str) -> Indices:
    """Evolve index sets, scored on the validation data. A set is a bit for each place on a shortlist.

    The shortlist is drawn by error, or is that of the hypotheses, which then also join the first population.
    """
    count = situation.count
    # A hypothesis may name an action twice, so a place on the list is an action and which of its turns that is.
    sets = [picks + len(situation) * _turns(picks) for picks in posted]
    places = np.unique(np.concatenate(sets) if sets else _draw(situation.errors, rng)[: 2 * count])
    if len(places) == count:
        return places % len(situation)
    population = rng.random((_POPULATION, len(places))) < count / len(places)
    for row, picks in enumerate(sets):
        population[row] = np.isin(places, picks)

    def to_size(strings: Bits) -> Bits:
        return (strings + rng.random(strings.shape)).argsort(axis=1).argsort(axis=1) >= len(places) - count

    def cost(strings: Bits) -> Floats:
        return np.array([situation.error_after(places[string] % len(situation)) for string in strings])

    strings, costs = evolve(BREEDERS[breeder], cost, population, _EVALUATIONS, rng, mend=to_size)
    return places[strings[costs.argmin()]] % len(situation)


def at_random(situation: Situation, posted: Sequence[Indices], rng: Generator) -> Indices:
    return rng.permutation(len(situation))[: situation.count]


def _draw(weights: Floats, rng: Generator) -> Indices:
    """Every index, in the order of a weighted draw without replacement."""
    return np.argsort(rng.exponential(size=len(weights)) / (weights + 1e-30))


def _turns(picks: Indices) -> Indices:
    return np.tril(picks[:, None] == picks, -1).sum(axis=1)


AGENTS: dict[str, Method] = {
    "active-selection": active_selection,
    "committee": committee,
    "dynamic": dynamic,
    "genetic": partial(evolved, breeder="genetic"),
    "boundary": boundary,
    "boundary-online": partial(boundary, online=True),
    "mimic": partial(evolved, breeder="mimic"),
    "random": at_random,
}
