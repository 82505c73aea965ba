"""Two ways to search strings of bits: a genetic algorithm, and MIMIC (De Bonet, Isbell and Viola)."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import xlogy

from picosla.agents.surveyor.choices import check_choice
from picosla.errors import InputError
from picosla.readers.units import whole
from picosla.tables.table import Floats

Bits = NDArray[np.bool_]  # (strings, bits)
Breeder = Callable[[Bits, Floats, int, Generator], Bits]

_SMOOTHING = 0.25  # a pseudo-count in each cell of a pair's table, so that no bit is fixed for ever


def genetic(parents: Bits, costs: Floats, count: int, rng: Generator) -> Bits:
    """Tournaments of two, uniform crossover, and one mutation a child on average."""
    rivals = rng.integers(len(parents), size=(2, 2, count))
    mothers, fathers = parents[np.where(costs[rivals[0]] <= costs[rivals[1]], *rivals)]
    children = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
    return children ^ (rng.random(children.shape) < 1 / children.shape[1])


def mimic(parents: Bits, costs: Floats, count: int, rng: Generator) -> Bits:
    """Sample the dependency tree with the most mutual information (Chow and Liu's) of the better half."""
    best = parents[np.argsort(costs, kind="stable")[: max(2, len(parents) // 2)]]
    values = np.stack([~best, best]).astype(np.float32)
    joint = (values.transpose(0, 2, 1)[:, None] @ values + _SMOOTHING) / (len(best) + 4 * _SMOOTHING)  # [a, b, i, j]
    single = joint.sum(axis=1)[:, :, 0]
    entropy = -xlogy(single, single).sum(axis=0)
    information = entropy[:, None] + entropy + (joint * np.log(joint)).sum(axis=(0, 1))
    order, above = breadth_first_order(minimum_spanning_tree(np.triu(1 - information, 1)), 0, directed=False)
    draws, children = rng.random((best.shape[1], count)), np.zeros((best.shape[1], count), int)
    children[0] = draws[0] < single[1, 0]
    for bit in order[1:]:
        children[bit] = draws[bit] < (joint[:, 1, above[bit], bit] / single[:, above[bit]])[children[above[bit]]]
    return children.T.astype(bool)


BREEDERS: dict[str, Breeder] = {"genetic": genetic, "mimic": mimic}


def evolve(
    breed: Breeder,
    cost: Callable[[Bits], Floats],
    population: Bits,
    evaluations: int,
    rng: Generator,
    *,
    mend: Callable[[Bits], Bits] = lambda strings: strings,
) -> tuple[Bits, Floats]:
    """Every string evaluated, and its cost. The best so far are the parents. `mend` repairs each new generation."""
    size, strings = len(population), mend(population[:evaluations])
    costs = cost(strings)
    while len(costs) < evaluations:
        parents = np.argsort(costs, kind="stable")[:size]
        brood = mend(breed(strings[parents], costs[parents], min(size // 2, evaluations - len(costs)), rng))
        strings, costs = np.vstack([strings, brood]), np.r_[costs, cost(brood)]
    return strings, costs


def minimise(
    cost: Callable[[NDArray[np.int64]], ArrayLike],
    *,
    bits: int,
    budget: int,
    method: str = "mimic",
    population: int = 40,
    seed: int | None = None,
) -> tuple[NDArray[np.int64], Floats]:
    """Seek the cheapest of 2^bits actions, evaluating none twice. Returns the actions tried, in order, and their costs.

    `cost` takes a batch of actions, as a prober's `penalties` does.
    """
    check_choice("method", method, list(BREEDERS))
    bits, population = whole("bits", bits, 2, 62), whole("the population", population, 4)
    budget = whole("the budget", budget, 1, 1 << bits)
    rng = np.random.default_rng(None if seed is None else whole("the seed", seed, 0))
    places, tried = 1 << np.arange(bits), set()

    def untried(strings: Bits) -> Bits:
        for string in strings:
            while (action := int(string @ places)) in tried:
                string[rng.integers(bits)] ^= True
            tried.add(action)
        return strings

    def evaluate(strings: Bits) -> Floats:
        costs = np.asarray(cost(strings @ places), float)
        if costs.shape != (len(strings),) or np.isnan(costs).any():
            raise InputError(f"cost must return a number for each of its {len(strings)} actions, not {costs}")
        return costs

    strings, costs = evolve(BREEDERS[method], evaluate, rng.random((population, bits)) < 0.5, budget, rng, mend=untried)
    return strings @ places, costs
