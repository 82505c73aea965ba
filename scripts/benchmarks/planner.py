"""The planner beside its peers: planted theories, RALPH, the overheating plant, and three standard environments.

Times are CPU time. Usage: python scripts/benchmarks/planner.py [PART ...] [--seeds 20] [--seed FIRST]
"""

import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import gymnasium
import numpy as np
from closed_loop import adaptive, engine_for
from joblib import Memory
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from picosla.agents.environments import open_environment
from picosla.agents.heater import POWERS, best_mean_output, heater_world
from picosla.agents.planner import Planner, RalphWorld, TheoryLearner
from picosla.plots.style import GREY, figure_style

Policy = Callable[[Any], int]

_ROWS, _FEATURES, _RELEVANT = 10_000, 12, 7
_TREE_GRID = {"max_leaf_nodes": [8, 12, 16, 24, 32, 48, 64], "min_samples_leaf": [5, 30]}
_RALPH_RETURN = 10.0
_NOISY_SENSES = 5
_PLANNER_STEPS = (500, 1000, 1500, 2000, 3000)
_Q_STEPS = (500, 1500, 5000, 10_000, 15_000, 20_000, 30_000, 45_000)
_Q_GRID = {"rate": (0.1, 0.3, 0.0), "discount": (0.7, 0.9), "explore": (0.1, 0.3, 0.6), "hope": (0.0, 0.3)}
_SWITCHED_OFF: dict[str, dict[str, Any]] = {
    "goals": {"adopt_goals": False},
    "bias": {"choose_bias": False},
    "planning": {"depth": 1, "long_run": False},
}


def spread(values: ArrayLike, digits: int = 2) -> str:
    """The mean, with half of its 95% interval."""
    values = np.asarray(values, np.float64)
    return f"{values.mean():.{digits}f} ± {1.96 * values.std(ddof=1) / np.sqrt(values.size):.{digits}f}"


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def plant(seed: int, *, multiply: bool) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Five to nine rules of one to three conditions. Where they overlap, odds multiply, or else the longest wins."""
    chance = np.random.default_rng(seed)
    values = chance.integers(2, 5, _FEATURES)
    rows = chance.integers(0, values, (3 * _ROWS, _FEATURES))
    usual = chance.uniform(-1, 1)
    log_odds = np.full(len(rows), usual)
    for size in sorted(chance.integers(1, 4, chance.integers(5, 10))):
        tested = chance.choice(_RELEVANT, size, replace=False)
        fits = (rows[:, tested] == chance.integers(0, values[tested])).all(axis=1)
        log_odds[fits] = (log_odds[fits] if multiply else usual) + chance.choice([-1, 1]) * chance.uniform(1, 3)
    truth = 1 / (1 + np.exp(-log_odds))
    return rows, chance.random(len(rows)) < truth, truth


def planted(seeds: range, *, multiply: bool) -> None:
    results = []
    for seed in seeds:
        rows, outcomes, truth = plant(seed, multiply=multiply)
        one_hot = OneHotEncoder(sparse_output=False, dtype=np.float32).fit_transform(rows)
        ours = TheoryLearner()
        tree = DecisionTreeClassifier(criterion="entropy", random_state=seed)
        peer = GridSearchCV(tree, _TREE_GRID, scoring="neg_log_loss", cv=5)
        times = [timed(model.fit, seen[:_ROWS], outcomes[:_ROWS]) for model, seen in ((ours, rows), (peer, one_hot))]
        chances = ours.predict_proba(rows[_ROWS:]), peer.predict_proba(one_hot[_ROWS:]), truth[_ROWS:]
        losses = [log_loss(outcomes[_ROWS:], each) for each in chances]
        results.append([*losses, len(ours.rules_), peer.best_estimator_.get_n_leaves(), *times])
    loss, tree_loss, least, rules, leaves, seconds, tree_seconds = np.array(results).T
    print(f"Planted theories, where {'odds multiply' if multiply else 'the longest rule wins'}")
    print(
        f"  log-loss, target no worse: {loss.mean():.4f}, tree {tree_loss.mean():.4f}, truth {least.mean():.4f}; "
        f"no worse on {np.sum(loss <= tree_loss)} of {len(seeds)}"
    )
    print(
        f"  rules, target half the leaves: {rules.mean():.1f} to {leaves.mean():.1f}, {rules.sum() / leaves.sum():.2f}"
    )
    print(f"  fit, target 10 s: {seconds.mean():.2f} s, at most {seconds.max():.2f}; tree {tree_seconds.mean():.2f} s")


class NoisyRalph(RalphWorld):
    """With more senses, which mean nothing."""

    observed = (*RalphWorld.observed, *(f"noise_{number}" for number in range(_NOISY_SENSES)))

    def __init__(self) -> None:
        super().__init__()
        sizes = [len(names) for names in self.value_names.values()]
        self.observation_space = gymnasium.spaces.MultiDiscrete(sizes + [3] * _NOISY_SENSES)

    def _sense(self) -> NDArray[np.int64]:
        return np.append(super()._sense(), self.np_random.integers(3, size=_NOISY_SENSES))


def ralph_return(policy: Policy, seed: int, kind: type[RalphWorld] = RalphWorld, episodes: int = 8) -> float:
    """On maps that no agent learned on, the same for each."""
    world, total = kind(), 0.0
    for episode in range(episodes):
        observation, _ = world.reset(seed=1000 * seed + episode)
        for _ in range(world.episode_length):
            observation, reward, *_ = world.step(policy(observation))
            total += reward
    return total / episodes


def q_learning(seed: int, stops: Sequence[int], *, rate: float, discount: float, explore: float, hope: float) -> Any:
    """Its greedy return at each stop. A rate of 0 means one that falls with visits; `hope` is the initial value."""
    chance, world = random.Random(seed), RalphWorld()
    table: dict[bytes, list[float]] = defaultdict(lambda: [hope] * 4)
    visits: dict[tuple[bytes, int], int] = defaultdict(int)

    def greedy(observation: Any) -> int:
        values = table[observation.tobytes()]
        return chance.choice([action for action in range(4) if values[action] == max(values)])

    observation, returns = world.reset(seed=seed)[0], []
    for step in range(1, stops[-1] + 1):
        action = chance.randrange(4) if chance.random() < explore else greedy(observation)
        after, reward, _, truncated, _ = world.step(action)
        values = table[state := observation.tobytes()]
        visits[state, action] += 1
        error = reward + discount * max(table[after.tobytes()]) - values[action]
        values[action] += (rate or visits[state, action] ** -0.7) * error
        observation = world.reset()[0] if truncated else after
        if step in stops:
            returns.append(ralph_return(greedy, seed))
    return returns


def describe(stops: Sequence[int], returns: NDArray[Any]) -> str:
    return "; ".join(f"{spread(each, 1)} at {stop:,}" for stop, each in zip(stops, returns.T, strict=True))


def steps_to_reach(stops: Sequence[int], returns: NDArray[Any]) -> float:
    """Where the mean over seeds first crosses the mark; infinite if it never does."""
    means = returns.mean(axis=0)
    if means.max() < _RALPH_RETURN:
        return np.inf
    at = int(np.argmax(means >= _RALPH_RETURN))
    return float(np.interp(_RALPH_RETURN, means[max(at - 1, 0) : at + 1], stops[max(at - 1, 0) : at + 1]))


def planning(
    seed: int, stops: Sequence[int], kind: type[RalphWorld] = RalphWorld, **options: Any
) -> tuple[list[float], int | None, float]:
    """Its return at each stop, when it adopted being at food, and the time that learning took."""
    planner, returns, seconds = Planner(kind(), seed=seed, **options), [], 0.0
    for stop in stops:
        seconds += timed(planner.learn, stop - planner.steps)
        returns.append(ralph_return(planner.act, seed, kind))
    return returns, planner.goals["at_food"].adopted_at if "at_food" in planner.goals else None, seconds


def ralph(seeds: range, cache: Memory, figure: Path | None) -> None:
    ours, adoptions, seconds = zip(*(cache.cache(planning)(seed, _PLANNER_STEPS) for seed in seeds), strict=True)
    adopted, peer = [step for step in adoptions if step is not None], cache.cache(q_learning)
    grid = [dict(zip(_Q_GRID, values, strict=True)) for values in itertools.product(*_Q_GRID.values())]
    for repeats, kept in ((1, 6), (4, 1)):  # on seeds of its own
        tuning = range(seeds.start + max(len(seeds), 20), seeds.stop + 100)[:repeats]
        merits = [np.mean([peer(seed, (10_000, 20_000), **each) for seed in tuning]) for each in grid]
        grid = [grid[at] for at in np.argsort(merits)[::-1][:kept]]
    curves = {
        "planner": (_PLANNER_STEPS, np.array(ours)),
        "Q-learning, tuned": (_Q_STEPS, np.array([peer(seed, _Q_STEPS, **grid[0]) for seed in seeds])),
    }
    print(f"RALPH, beside Q-learning with {grid[0]}")
    for name, (stops, found) in curves.items():
        print(f"  {name}: {describe(stops, found)}")
    needed, peer_needed = (steps_to_reach(*curve) for curve in curves.values())
    print(
        f"  steps to a return of {_RALPH_RETURN:g}, target 0.2 of the peer's: "
        f"{needed:,.0f} to {peer_needed:,.0f}, {needed / peer_needed:.2f}"
    )
    print(f"  at_food, target adopted: in {len(adopted)} of {len(seeds)}, at a median step of {np.median(adopted):.0f}")
    print(f"  {_PLANNER_STEPS[-1]:,} steps take {np.mean(seconds):.1f} s")
    if figure:
        draw(curves, figure)


def draw(curves: dict[str, Any], path: Path) -> None:
    with figure_style():
        figure = Figure((6.5, 3.2), layout="constrained")
        axes = figure.subplots()
        for name, (stops, returns) in curves.items():
            mean, margin = returns.mean(axis=0), 1.96 * returns.std(axis=0, ddof=1) / np.sqrt(len(returns))
            axes.plot(stops, mean, "o-", markersize=3, label=name)
            axes.fill_between(stops, mean - margin, mean + margin, alpha=0.2, linewidth=0)
        axes.axhline(_RALPH_RETURN, color=GREY, linewidth=0.6, linestyle="--")
        axes.set(xscale="log", xlabel="steps of learning", ylabel="return in 200 steps")
        axes.set_title(f"RALPH: the mean of {len(returns)} seeds, with its 95% interval")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.legend(loc="lower right")
        figure.savefig(path, dpi=130)


def without(part: str, seeds: range, cache: Memory) -> None:
    runs = [cache.cache(planning)(seed, _PLANNER_STEPS[:4], **_SWITCHED_OFF[part]) for seed in seeds]
    returns = np.array([returns for returns, _, _ in runs])
    print(f"RALPH without {part}: {describe(_PLANNER_STEPS[:4], returns)}")


def noisy(seeds: range, cache: Memory) -> None:
    stops = (1000, 2000)
    for name, options in {"the whole planner": {}, "without bias": _SWITCHED_OFF["bias"]}.items():
        returns, _, seconds = zip(*(cache.cache(planning)(s, stops, NoisyRalph, **options) for s in seeds), strict=True)
        found = describe(stops, np.array(returns))
        print(f"RALPH with {_NOISY_SENSES} senses of noise, {name}: {found}, in {np.mean(seconds):.1f} s", flush=True)


def heater(seeds: range) -> None:
    ours, theirs, decisions, steps = [], [], [], 2000
    for seed in seeds:
        with heater_world() as world:
            planner = Planner(world, seed=seed)
            exploring = timed(planner.learn, steps) / steps
            observation = world.reset()[0]
            decisions.append([exploring, *(timed(planner.act, observation) for _ in range(2))])
            ours.append(planner.evaluate(50).mean_utility)
            automaton, rewards = adaptive(engine_for([POWERS]), seed), []
            action = next(automaton)
            world.reset(seed=seed)
            for _ in range(2 * steps):
                _, reward, _, truncated, info = world.step(action)
                action = automaton.send(info["penalty"])
                rewards.append(reward)
                if truncated:
                    world.reset()
            theirs.append(np.mean(rewards[steps:]))
    best = best_mean_output(200)
    learning, first, later = 1000 * np.array(decisions).T
    print(f"The overheating plant on the emulator, after {steps:,} steps; the exact optimum is {best:.4f} a step")
    shares = (spread(100 * np.array(each) / best, 1) for each in (ours, theirs))
    print("  share of it, target 95%: {}%; the automaton {}%".format(*shares))
    print(
        f"  a decision, target 5 ms: {later.mean():.2f} ms; the first after learning, which plans, {first.mean():.1f} "
        f"ms; a step of learning, all included, {learning.mean():.2f} ms"
    )


def standard(seeds: range) -> None:
    for name in ("FrozenLake-v1", "CliffWalking", "Taxi"):
        returns: list[Any] = []
        seconds = []
        for seed in seeds:
            with open_environment(name) as world:
                planner = Planner(world, seed=seed)
                seconds.append(timed(planner.learn, 20_000))
                returns.append(planner.evaluate(300, most_steps=10_000).mean_return)
                best = exact_optimum(world)
        print(f"{name}: {spread(returns)} of the optimum {best:.2f}, after 20,000 steps in {np.mean(seconds):.1f} s")


def exact_optimum(world: Any) -> float:
    """By backward induction over the environment's own table."""
    table = world.unwrapped.P
    values = [0.0] * len(table)
    for _ in range(world.spec.max_episode_steps or 100):
        values = [
            max(sum(p * (r + (0 if end else values[to])) for p, to, r, end in ways) for ways in table[state].values())
            for state in range(len(table))
        ]
    return float(world.unwrapped.initial_state_distrib @ values)


_PARTS = ("planted", "ralph", *(f"without-{part}" for part in _SWITCHED_OFF), "noisy", "heater", "standard")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--seeds", default=20, type=click.IntRange(2))
@click.option("--seed", default=7100, help="The first.")
@click.option("--figure", type=click.Path(path_type=Path), help="The PNG to draw RALPH's curves in.")
@click.option(
    "--cache", help="A folder for RALPH's finished runs, to go on after a break. Empty it if the code changes."
)
def main(parts: tuple[str, ...], seeds: int, seed: int, figure: Path | None, cache: str | None) -> None:
    chosen, finished = range(seed, seed + seeds), Memory(cache, verbose=0)
    for part in parts or _PARTS:
        if part == "planted":
            planted(chosen, multiply=True)
            planted(chosen, multiply=False)
        elif part == "ralph":
            ralph(chosen, finished, figure)
        elif part == "noisy":
            noisy(chosen, finished)
        elif part.startswith("without-"):
            without(part.removeprefix("without-"), chosen, finished)
        else:
            {"heater": heater, "standard": standard}[part](chosen)


if __name__ == "__main__":
    main()
