"""The arbiter's targets: the bunny world and its rescalings, five modules, MO-Gymnasium, and the heater.

Times are CPU time. Usage: python scripts/benchmarks/arbiter.py [PART ...] [--seeds N] [--seed FIRST] [--steps N]
"""

import itertools
import time
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import click
import numpy as np

from picosla.agents.arbiter import ARBITRATIONS, Agent, BunnyWorld, FoodAndPredator, Module
from picosla.agents.arbiter.description import open_agent
from picosla.agents.environments import open_environment
from picosla.agents.heater import POWERS, TEMPERATURES, heater_model

_SCALES = {
    "as given": (1, 1),
    "food ×10": (10, 1),
    "food ×1000": (1000, 1),
    "wolf ×10": (1, 10),
    "wolf ×1000": (1, 1000),
}
_TRADE_OFFS = {
    "deep-sea-treasure-v0": [0.9, 0.1],
    "fruit-tree-v0": [0.3, 0.1, 0.1, 0.2, 0.1, 0.2],
    "resource-gathering-v0": [0.2, 0.4, 0.4],
}
# Its own front leaves out the safe way to both resources, which takes 18 steps.
_UNLISTED = {"resource-gathering-v0": [(0, 0.99**17, 0.99**17)]}


def bunny_agent(arbitration: str, seed: int, scales: tuple[int, int] = (1, 1), *, phase: bool = True) -> Agent:
    wolf_sees = itemgetter("bunny", "wolf", "phase") if phase else itemgetter("bunny", "wolf")
    modules = [
        Module("food", itemgetter("bunny", "food"), lambda obs, info: scales[0] * (1 if info["fed"] else -0.1)),
        Module("wolf", wolf_sees, lambda obs, info: scales[1] * (-1 if info["caught"] else 0.1)),
    ]
    return Agent(modules, lambda obs, info: info["reward"], arbitration, seed)


def bunny_scores(make: Callable[[int], Agent], seeds: range, steps: int) -> tuple[list[float], float]:
    """The score of each seed with no exploring, and the steps a second of training."""
    scores, seconds = [], 0.0
    for seed in seeds:
        agent = make(seed)
        agent.learn(BunnyWorld(), 1)  # compiling is left out
        started = time.process_time()
        agent.learn(BunnyWorld(), steps - 1)
        seconds += time.process_time() - started
        scores.append(agent.evaluate(BunnyWorld(), 50_000, seed=seed + 1).score)
    return scores, len(seeds) * steps / seconds


def bunny(seeds: range, steps: int) -> None:
    print(f"Bunny world after {steps:,} steps (random 0.439, optimum 0.594)")
    for label, make in {
        "hydra-q": partial(bunny_agent, "hydra-q"),
        "hydra-q, blind to the wolf's phase": partial(bunny_agent, "hydra-q", phase=False),
        "gm-sarsa": partial(bunny_agent, "gm-sarsa"),
    }.items():
        scores, rate = bunny_scores(make, seeds, steps)
        target = " (targets 0.55 and 50,000)" if label == "hydra-q" else ""
        print(f"  {label}: {np.mean(scores):.4f}, least {min(scores):.4f}, {rate:,.0f} steps/s{target}", flush=True)


def scaling(seeds: range, steps: int) -> None:
    steps //= 10
    print(f"Bunny world after {steps:,} steps, with one reward rescaled (target: hydra-q moves under 0.005)")
    print(f"  {'':<13}" + "".join(f"{label:>12}" for label in _SCALES))
    for method in reversed(ARBITRATIONS):
        runs = [bunny_scores(partial(bunny_agent, method, scales=pair), seeds, steps)[0] for pair in _SCALES.values()]
        print(f"  {method:<13}" + "".join(f"{np.mean(scores):>12.4f}" for scores in runs), flush=True)


def grid_agent(foods: int, seed: int, *, joint: bool) -> Agent:
    if joint:  # with one module this is Q-learning, with the same centring of rewards and exploring
        whole = Module("all", lambda obs: tuple(obs.values()), lambda obs, info: info["reward"])
        return Agent([whole], lambda obs, info: info["reward"], "hydra-q", seed)
    modules = [
        Module(f"food {n}", itemgetter("agent", f"food_{n}"), partial(lambda key, obs, info: info[key], f"ate_{n}"))
        for n in range(1, foods + 1)
    ]
    predator = Module("predator", itemgetter("agent", "predator", "phase"), lambda obs, info: not info["caught"])
    return Agent([*modules, predator], lambda obs, info: info["reward"], "hydra-q", seed)


def grid_score(agent: Agent, size: int, seed: int) -> float:
    """In a state that it has never met, the agent is given a random move, which is better than its fixed one."""
    env, chance, total = FoodAndPredator(size, 4), np.random.default_rng(seed), 0.0
    obs, joint = env.reset(seed=seed)[0], len(agent.modules) == 1
    for _ in range(5000):
        lost = joint and agent.explain(obs).wanted["all"] is None
        obs, reward, *_ = env.step(int(chance.integers(8)) if lost else agent.act(obs))
        total += reward
    return total / 5000


def five(seeds: range, steps: int) -> None:
    """The grids are small, since on a larger one Q-learning on the joint state learns nothing in any time."""
    print("Four foods and a predator (target: hydra-q reaches joint Q-learning's score in a tenth of the steps)")
    for size, joint in itertools.product((2, 3), (False, True)):
        for budget in (steps // 20, steps // 2) if joint else (steps // 1000, steps // 200, steps // 20):
            scores, sizes = [], []
            for seed in seeds:
                agent = grid_agent(4, seed, joint=joint)
                agent.learn(FoodAndPredator(size, 4), budget)
                scores.append(grid_score(agent, size, seed + 1))
                sizes.append(sum(agent.states.values()))
            label = f"{size}×{size}, {'joint Q' if joint else 'hydra-q'}"
            print(f"  {label} {budget:>10,} steps: {np.mean(scores):.3f} with {np.mean(sizes):,.0f} states", flush=True)
    print("Memory on the 5×5 grid (target: a sum, not a product)")
    for foods in range(1, 5):
        agent = grid_agent(foods, seeds[0], joint=False)
        agent.learn(FoodAndPredator(5, foods), steps // 20)
        print(
            f"  {foods + 1} modules: {sum(agent.states.values()):,} states, {agent.memory_bytes:,} bytes; "
            f"the joint space has {2 * 25 ** (foods + 2):,}"
        )


def multi_objective(seeds: range, steps: int) -> None:
    """One module for each objective. The optimum is the best point of the environment's own Pareto front."""
    print(f"MO-Gymnasium after {steps // 40:,} steps: the weighted return, discounted by 0.99")
    for name, weights in _TRADE_OFFS.items():
        env: Any = open_environment(name)
        modules = [
            Module(f"goal {at}", lambda obs: obs, partial(lambda at, obs, info: info["reward"][at], at))
            for at in range(len(weights))
        ]
        returns = []
        for seed in seeds:
            agent = Agent(modules, partial(lambda weights, obs, info: info["reward"] @ weights, weights), seed=seed)
            agent.learn(env, steps // 40)
            returns.append(np.mean([_discounted(agent, env) @ weights for _ in range(100)]))
        best = max(np.dot(point, weights) for point in [*env.unwrapped.pareto_front(0.99), *_UNLISTED.get(name, ())])
        print(f"  {name}: {np.mean(returns):.3f}, least {min(returns):.3f}, optimum {best:.3f}", flush=True)


def _discounted(agent: Agent, env: Any) -> Any:
    obs, total, factor, over = env.reset()[0], 0.0, 1.0, False
    while not over:
        obs, reward, terminated, truncated, _ = env.step(agent.act(obs))
        total, factor, over = total + factor * reward, 0.99 * factor, terminated or truncated
    return total


def heater(seeds: range, steps: int) -> None:
    scores = []
    for seed in seeds:
        with open_agent("heater", seed=seed) as described:
            described.agent.learn(described.env, steps // 100)
            scores.append(described.agent.evaluate(described.env, 5000, seed=seed + 1).score)
    print(
        f"Heater on the emulated board after {steps // 100:,} steps: {np.mean(scores):.3f}, least {min(scores):.3f}, "
        f"optimum {_heater_optimum():.3f}"
    )


def _heater_optimum() -> float:
    """Of the built-in agent's greater good under its veto, by value iteration over (temperature, last action)."""
    chances, output = heater_model()
    hot = (np.arange(TEMPERATURES) + 0.5) / TEMPERATURES * 3.3 > 2.1
    rewards = (output - 0.5 * chances @ hot)[:, None, :] - 0.1 * (1 - np.eye(POWERS))
    rewards[hot, :, 3] = -np.inf
    values = np.zeros((TEMPERATURES, POWERS))
    for _ in range(2000):
        values = (rewards + np.einsum("tan,na->ta", chances, values)[:, None, :]).max(axis=2)
    return float(values.mean() / 2000)


_PARTS = {"bunny": bunny, "scaling": scaling, "five": five, "mo": multi_objective, "heater": heater}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
@click.option("--seeds", type=click.IntRange(1), default=10, help="How many.")
@click.option("--seed", type=click.IntRange(0), default=700, help="The first.")
@click.option("--steps", type=click.IntRange(1000), default=2_000_000, help="For the bunny; the others take shares.")
def main(parts: tuple[str, ...], seeds: int, seed: int, steps: int) -> None:
    for part in parts or _PARTS:
        _PARTS[part](range(seed, seed + seeds), steps)


if __name__ == "__main__":
    main()
