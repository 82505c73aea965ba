"""The planner's settings, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from picosla.agents.planner.experience import ACTION, ENDED, UTILITY
from picosla.agents.planner.scoring import check_encoding
from picosla.errors import InputError
from picosla.readers import units

Uniformities = Mapping[str, Mapping[str | tuple[str, ...], float]]
Beliefs = dict[str, dict[frozenset[str], float]]


@dataclass
class Options:
    """The keywords of `Planner`. They are saved with it."""

    goal: str = "reward"  # a formula for the utility of a step
    depth: int = 3
    explore: float = 0.25  # the share of actions that are random, while it learns
    discount: float | None = None  # of utility, per step; by default it rises as examples accumulate
    long_run: bool = True  # value the states at the search's horizon; otherwise they are worth nothing
    adopt_goals: bool = True
    choose_bias: bool = True
    bias_discount: float = 0.9995  # of a bias's future accuracy, per step
    encoding: str = "terms"
    bins: int | None = None  # of each continuous feature; by default from 3 to 16, as the steps allow
    memory: int = 100_000  # how many different steps are remembered

    def __post_init__(self) -> None:
        if not isinstance(self.goal, str):
            raise InputError(f"goal must be a formula in quotes, like 'output - 0.5 * heat', not {self.goal!r}")
        self.depth = units.whole("depth", self.depth, 1, 100)
        self.memory = units.whole("memory", self.memory, 100, 1_000_000)
        units.number("explore", self.explore, 0, 1)
        units.number("bias_discount", self.bias_discount, 0.001, 0.999999)
        self.bins = None if self.bins is None else units.whole("bins", self.bins, 2, 256)
        if self.discount is not None:
            units.number("discount", self.discount, 0, 1)
        check_encoding(self.encoding)


def beliefs_in(uniformities: Uniformities, features: Sequence[str]) -> Beliefs:
    """For each goal, the uniformity of each set of features that the user gave. Names may be in any letter case."""

    def spelled(name: str, *others: str) -> str:
        known = {each.lower(): each for each in (*others, *features)}
        if name.lower() not in known:
            raise InputError(f"a uniformity names {name!r} where there are only {', '.join(known.values())}")
        return known[name.lower()]

    beliefs: Beliefs = {}
    for goal, given in uniformities.items():
        for names, uniformity in given.items():
            bias = frozenset(spelled(name, ACTION) for name in ([names] if isinstance(names, str) else names))
            beliefs.setdefault(spelled(goal, UTILITY, ENDED), {})[bias] = units.number("a uniformity", uniformity, 0, 1)
    return beliefs
