"""The regret and speed of picosla's schemes beside other bandits, on generated plants, as Markdown tables.

Usage: python scripts/benchmarks/schemes.py [TRACE.k7.gz] [--seed K]. It needs the `bench` extra.
"""

import functools
import hashlib
import itertools
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import peers
import plants
from plants import Case
from tqdm import tqdm

import picosla
from picosla.errors import MissingExtraError, PicoslaError
from picosla.files import replacing
from picosla.schemes import KERNEL_SCHEMES
from picosla.sweeps.results import SweepResult
from picosla.tables import Table, load_table
from picosla.tables.generate import neville

FLAT, DISCOUNTED, TREE = "flat Thompson", "discounted Thompson", "tree Thompson"
JUDGED = "adaptive"  # the scheme that the targets are for
MOTIONS = ("steady", "switching", "drifting", "distant")
UNORDERED_LIMITS = {4000: 1.2, 20_000: 1.5}  # by iterations, of the regret ratio to flat Thompson
FOUND_LIMITS = {2000: 0.90, 20_000: 0.99}
_FOUND_RUNS = 1000

# A peer with several variants is given the best of them on each plant, in hindsight.
Variants = dict[str, list[peers.Peer]]
Regrets = dict[str, float]
COMPILED: Variants = {
    FLAT: [peers.thompson],
    DISCOUNTED: [functools.partial(peers.thompson, memory=memory) for memory in peers.MEMORIES],
    TREE: [peers.tree_thompson],
    "kl-UCB": [peers.kl_ucb],
}


class Bench:
    """Prints a section for each method, and gathers the targets."""

    def __init__(self, seed: int, runs: int, cache: Path | None) -> None:
        self.seed, self.runs, self.cache = seed, runs, cache
        self.targets: list[list[str]] = []
        try:
            self.river = peers.river_peers()
        except ImportError:
            raise MissingExtraError("this benchmark", "bench") from None

    def smooth(self, count: int) -> None:
        families = {
            motion: self._family(motion, plants.smooth(motion, count, self._generator(motion)), self.runs)
            for motion in MOTIONS
        }
        families["steady and switching"] = both = families["steady"] + families["switching"]
        print_ratios("Smooth plants of 128 to 4,096 actions", families)
        for name in ("steady and switching", "steady", "switching"):
            self._target(f"smooth, {name}: regret / flat Thompson's", ratio(families[name], JUDGED, [FLAT]), most=1 / 3)
        self._target("smooth, steady and switching: regret / best peer's", ratio(both, JUDGED), most=0.55)

    def unordered(self, count: int, trace: Path | None) -> None:
        families = {}
        for iterations, limit in UNORDERED_LIMITS.items():
            kinds = {
                "shuffled": plants.shuffled(count, iterations, self._generator("shuffled")),
                "needle": plants.needles(max(1, count // 6), iterations, self._generator("needle")),
                "links": plants.sound_links(count, iterations, self._generator("links")),
            }
            if trace:
                kinds["radio"] = plants.radio_links(trace, count, iterations, self._generator("radio"))
            for kind, cases in kinds.items():
                name = f"{kind}, {iterations:,}"
                families[name] = family = self._family(name, cases, 2 * self.runs)
                self._target(f"{name}: regret / flat Thompson's", ratio(family, JUDGED, [FLAT]), most=limit)
                if kind in ("links", "radio") and iterations == 4000:
                    self._target(f"{name}: regret / kl-UCB's", ratio(family, JUDGED, ["kl-UCB"]), most=1.1)
        print_ratios("Unordered plants of up to 128 actions", families)

    def beside_river(self) -> None:
        """river takes up to 100 times as long as the other peers, so it meets a few small plants."""
        everyone = COMPILED | {name: [peer] for name, peer in self.river.items()}
        small = {
            "smooth": [Case(case.table, 2000) for case in plants.smooth("steady", 2, self._generator("river"))],
            "shuffled": list(plants.shuffled(3, 2000, self._generator("river"))),
        }
        runs = max(1, self.runs // 2)
        families = {name: self._family(name, cases, runs, everyone) for name, cases in small.items()}
        print_ratios("Beside river, at 2,000 iterations", families)

    def named_plants(self) -> None:
        table = load_table("neville")
        shuffled = next(plants.shuffled(1, 20_000, self._generator("shuffled")))
        cases = {
            "neville, 2,000": Case(table, 2000),
            "neville, 20,000": Case(table, 20_000),
            "switched at 2,048, 5,000": Case(Table(table.penalties[[0, 1, 1]], table.grid), 5000, 2048),
            "32×32, 5,000": Case(neville((32, 32)).table, 5000),
            "two hills, 2,000": plants.two_hills(),
            "needle, 2,000": Case(load_table("needle"), 2000),
            "neville shuffled, 20,000": shuffled,
        }
        family = self._family("named", cases.values(), 8 * self.runs)
        rows = [[name, *(f"{value:,.0f}" for value in each.values())] for name, each in zip(cases, family, strict=True)]
        print_table(f"Mean regret in {8 * self.runs} runs", ["Plant, iterations", *family[0]], rows)

        rows = []
        for iterations, limit in FOUND_LIMITS.items():
            found = {each.scheme: each.found_best for each in self._sweep(Case(table, iterations), _FOUND_RUNS)}
            rows.append([f"{iterations:,}", *(f"{share:.1%}" for share in found.values())])
            self._target(f"neville, {iterations:,}: share that names the optimum", found.get(JUDGED), least=limit)
        print_table(
            f"Of {_FOUND_RUNS:,} runs on neville, those that name the optimum", ["Iterations", *KERNEL_SCHEMES], rows
        )

    def small_gap(self) -> None:
        """One action at 0.46 among 127 at 0.5. After three million iterations another takes its place."""
        table = Table(0.5 - 0.04 * np.eye(128)[self._generator("gap").choice(128, 2, replace=False)])
        options: dict[str, Any] = {"scheme": JUDGED, "runs": self.runs, "seed": self.seed, "workers": 1}
        (steady,) = picosla.sweep(table, iterations=3_000_000, **options)
        (moved,) = picosla.sweep(table, iterations=4_000_000, switch_at=3_000_000, **options)
        self._target("a gap of 0.04: regret an iteration, in thousandths", steady.mean_regret / 3000, most=8)
        self._target("a gap of 0.04: share that follows its move", moved.found_best, least=0.9)

    def speed(self) -> None:
        """Never cached."""
        case = Case(load_table("neville"), 5000)
        rates = {each.scheme: each.iterations_per_second_per_core for each in self._sweep(case, 1000)}
        for name, peer in ({name: each[-1] for name, each in COMPILED.items()} | self.river).items():
            peer(case.table.penalties, 1, 1, self.seed)  # compiles it
            runs = 1 if name in self.river else 50
            began = time.thread_time()
            mean_regret(peer, case, range(self.seed, self.seed + runs))
            rates[name] = runs * case.iterations / (time.thread_time() - began)
        speedups = {name: rate / rates["river Thompson"] for name, rate in rates.items()}
        rows = [[name, f"{rate:,.0f}", f"{speedups[name]:,.1f}"] for name, rate in rates.items()]
        print_table("Speed on neville, on one core", ["", "Iterations a second", "Times river Thompson"], rows)
        self._target("iterations a second / river Thompson's", speedups.get(JUDGED), least=500)

    def _generator(self, family: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *family.encode()])

    def _sweep(self, case: Case, runs: int, seed: int | None = None) -> list[SweepResult]:
        return picosla.sweep(
            case.table,
            scheme=list(KERNEL_SCHEMES),
            runs=runs,
            seed=self.seed if seed is None else seed,
            iterations=case.iterations,
            switch_every=case.switch_every,
            workers=1,
        )

    def _family(self, name: str, cases: Iterable[Case], runs: int, rivals: Variants = COMPILED) -> list[Regrets]:
        family = []
        for index, case in enumerate(tqdm(list(cases), name, leave=False, disable=None)):
            seeds = range(self.seed + index * runs, self.seed + (index + 1) * runs)
            ours = {each.scheme: each.mean_regret for each in self._sweep(case, runs, seeds.start)}
            family.append({peer: self._peer_regret(peer, rivals[peer], case, seeds) for peer in rivals} | ours)
        return family

    def _peer_regret(self, name: str, variants: list[peers.Peer], case: Case, seeds: range) -> float:
        key = (Path(peers.__file__).read_text("utf-8"), name, seeds, case.iterations, case.switch_every)
        digest = hashlib.sha256(repr((key, case.table.to_json())).encode()).hexdigest()
        path = self.cache and self.cache / f"{digest}.txt"
        if path and path.is_file():
            return float(path.read_text())
        regret = min(mean_regret(peer, case, seeds) for peer in variants)
        if path:
            with replacing(path) as draft:
                draft.write_text(repr(regret))
        return regret

    def _target(self, name: str, figure: float | None, *, least: float = 0, most: float = np.inf) -> None:
        bound = f"≥ {least:.3g}" if least else f"≤ {most:.3g}"
        if figure is None:
            self.targets.append([name, bound, "not measured", ""])
        else:
            self.targets.append([name, bound, f"{figure:.3f}", "met" if least <= figure <= most else "**missed**"])


def mean_regret(peer: peers.Peer, case: Case, seeds: range) -> float:
    penalties, stay = case.table.penalties, case.switch_every or case.iterations
    excess = penalties - penalties.min(axis=1, keepdims=True)
    banks = np.arange(case.iterations) // stay % len(penalties)
    return float(np.mean([excess[banks, peer(penalties, stay, case.iterations, seed)].sum() for seed in seeds]))


def ratio(family: list[Regrets], name: str, rivals: Sequence[str] = ()) -> float | None:
    """The geometric mean of a regret over the lowest of these rivals' on each plant; by default, of every peer's."""
    if not family or name not in family[0]:
        return None
    rivals = rivals or [each for each in family[0] if each not in KERNEL_SCHEMES]
    return float(np.exp(np.mean([np.log(plant[name] / min(plant[each] for each in rivals)) for plant in family])))


def print_ratios(title: str, families: dict[str, list[Regrets]]) -> None:
    names = list(next(itertools.chain(*families.values())))
    for against, rivals in ((FLAT, [FLAT]), ("the best peer on each plant", [])):
        rows = [
            [label, str(len(family)), *(f"{ratio(family, name, rivals):.2f}" for name in names)]
            for label, family in families.items()
            if family
        ]
        print_table(f"{title}: regret over that of {against}", ["Family", "Plants", *names], rows)


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    click.echo("\n".join([f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines)]))


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("trace", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the plants, and of the runs.")
@click.option("--plants", "count", type=click.IntRange(1), default=24, help="In each smooth family.")
@click.option("--runs", type=click.IntRange(1), default=8, help="On each smooth plant; twice this on unordered ones.")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Keep the peers' regrets here.")
def main(trace: Path | None, seed: int, count: int, runs: int, cache: Path | None) -> None:
    try:
        bench = Bench(seed, runs, cache)
        click.echo(f"Seed {seed}. Ratios are geometric means over plants of the mean regret; lower is better.")
        bench.unordered(max(1, count // 2), trace)  # first, since it is what refuses a bad trace
        bench.smooth(count)
        bench.beside_river()
        bench.named_plants()
        bench.small_gap()
        bench.speed()
    except PicoslaError as error:
        raise click.ClickException(str(error)) from None
    print_table(f"Targets for {JUDGED}", ["Measure", "Target", "Figure", ""], bench.targets)


if __name__ == "__main__":
    main()
