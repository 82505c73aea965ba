"""How many iterations a second sweeps do, beside river's Thompson sampling on the same plant.

Compiling is left out. Usage: python scripts/benchmarks/sweep.py [--scheme S ...] [--budget ITERATIONS]
"""

import time

import click
import numpy as np

import picosla
from picosla.schemes import KERNEL_SCHEMES
from picosla.tables import Table

_PEER_ITERATIONS = 5000


def river_rate(table: Table) -> float:
    """Iterations a second of CPU time."""
    from river import bandit, proba

    policy = bandit.ThompsonSampling(reward_obj=proba.Beta(), seed=0)
    arms, penalties = list(range(table.actions)), table.penalties[0].tolist()
    draws = np.random.default_rng(0).random(_PEER_ITERATIONS).tolist()
    started = time.thread_time()
    for draw in draws:
        arm = policy.pull(arms)
        policy.update(arm, draw >= penalties[arm])
    return _PEER_ITERATIONS / (time.thread_time() - started)


@click.command()
@click.option(
    "--scheme", "schemes", multiple=True, type=click.Choice(list(KERNEL_SCHEMES)), default=list(KERNEL_SCHEMES)
)
@click.option("--budget", default=20_000_000, help="Iterations in each measurement.")
def main(schemes: tuple[str, ...], budget: int) -> None:
    neville = picosla.load_table("neville")
    try:
        peer = river_rate(neville)
        print(f"river's Thompson sampling, 128 actions: {peer:,.0f} iterations/s")
    except ImportError:
        raise click.ClickException('the peer is missing: install the "bench" extra') from None
    wide = Table(np.random.default_rng(0).uniform(0.1, 0.9, 4096))
    print(f"{'scheme':<10}{'actions':>8}{'iterations':>12}{'M/s a core':>12}{'M/s, all':>10}{'× river':>9}")
    for scheme in schemes:
        for table, iterations in ((neville, 100), (neville, 2000), (neville, 200_000), (wide, 20_000)):
            runs = min(100_000, max(1, budget // iterations))
            (one,), (every,) = (
                picosla.sweep(table, scheme=scheme, runs=runs, iterations=iterations, workers=workers)
                for workers in (1, None)
            )
            rate = one.iterations_per_second_per_core
            ratio = f"{rate / peer:,.0f}" if table is neville else ""
            print(
                f"{scheme:<10}{table.actions:>8,}{iterations:>12,}{rate / 1e6:>12.1f}"
                f"{every.iterations_per_second / 1e6:>10.1f}{ratio:>9}"
            )


if __name__ == "__main__":
    main()
