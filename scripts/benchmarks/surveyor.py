"""The surveyor beside its peers: maps of plants, selections of patterns, and MIMIC on the antenna tuner.

Times are CPU seconds on one thread. The peers are scikit-learn's Gaussian process and scikit-activeml's committee.
"""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import plants
from numpy.random import Generator
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_classification, make_friedman1
from sklearn.ensemble import BaggingClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from picosla.agents.surveyor import METHODS, minimise, select_patterns, survey
from picosla.examples import antenna
from picosla.tables import Table
from picosla.tables.table import Floats

GRID = (32, 32)
POINTS = (np.indices(GRID).reshape(2, -1).T + 0.5) / GRID
PROBES = 4096
SIZES = {"digits": (150, 200, 300, 400, 600, 800, 1000), "cancer": (10, 20, 30, 40, 60, 80, 120, 160, 240, 320)}
DATA: dict[str, Callable[[int], Any]] = {
    "digits": lambda seed: load_digits(return_X_y=True),
    "cancer": lambda seed: load_breast_cancer(return_X_y=True),
    "diabetes": lambda seed: load_diabetes(return_X_y=True),
    "friedman": lambda seed: make_friedman1(1500, noise=1, random_state=seed),
    "mislabelled": lambda seed: make_classification(
        1500, n_informative=6, n_classes=3, weights=[0.7, 0.2], flip_y=0.15, random_state=seed
    ),
}
REGRESSIONS = ("diabetes", "friedman")
COMPARED_AT = {"digits": 200, "cancer": 30, "diabetes": 40, "friedman": 120, "mislabelled": 120}
EVALUATIONS = (100, 300, 1000)


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    began = time.process_time()
    return function(), time.process_time() - began


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def neville(rng: Generator) -> Floats:
    x, y = np.meshgrid(np.linspace(0.3, 4.8, GRID[0]), np.linspace(0.5, 4, GRID[1]), indexing="ij")
    height = ((1 + 8 * x - 7 * x**2 + 7 * x**3 / 3 - x**4 / 4) * y**2 * np.exp(-y)).ravel()
    return 0.025 + 0.95 * (1 - height / height.max())


def smooth(rng: Generator) -> Floats:
    """Bumps, a random field or ridges."""
    return plants._penalties(plants._SHAPES[rng.integers(3)](POINTS, rng), rng)


def cliff(rng: Generator) -> Floats:
    """A gentle surface that rises by a step, or gives way to a plateau, along a line, a wave or a circle."""
    heights = np.cos(POINTS @ rng.normal(0, 4, (2, 16)) + rng.uniform(0, 2 * np.pi, 16)).sum(axis=1)
    gentle = 0.05 + 0.5 * (heights - heights.min()) / np.ptp(heights)
    angle, offsets = rng.uniform(0, 2 * np.pi), POINTS - rng.uniform(0.35, 0.65, 2)
    across, along = offsets @ [np.cos(angle), np.sin(angle)], offsets @ [-np.sin(angle), np.cos(angle)]
    beyond = (across, across + 0.08 * np.sin(8 * along), np.hypot(across, along) - 0.3)[rng.integers(3)] > 0
    return np.where(beyond, gentle + 0.4 if rng.random() < 0.5 else 0.92, gentle)


def gaussian_process(scan: Floats) -> Floats:
    kernel = ConstantKernel(0.7) * RBF([0.2, 0.2]) + WhiteKernel(0.5)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(POINTS, scan).predict(POINTS)


def maps(generate: Callable[[Generator], Floats], seeds: range, budget: int) -> None:
    survey("neville", budget=100, port="emulator")  # the peer, too, is imported before it is timed
    rows = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        truth = np.rint(255 * generate(rng)) / 255
        ours, seconds = timed(partial(survey, Table(truth, GRID), budget=budget, seed=seed, port="emulator"))
        scan = rng.binomial(PROBES // len(truth), truth) / (PROBES // len(truth))
        theirs, their_seconds = timed(partial(gaussian_process, scan))
        errors = np.array([ours.table.penalties[0], theirs.clip(0, 1), scan]) - truth
        covered = np.mean(np.abs(errors[0]) <= 2 * ours.uncertainty)
        rows.append([*np.sqrt((errors**2).mean(axis=1)), covered, seconds, their_seconds])
    table = np.array(rows)
    error, peer, raw, covered, seconds, their_seconds = table.mean(axis=0)
    print(
        f"{generate.__name__}: RMS error {error:.4f} with {budget:,} probes; with {PROBES:,}, the Gaussian process "
        f"{peer:.4f} and the raw scan {raw:.3f} (target: no more than the process, {verdict(error <= peer)}).\n"
        f"  Lower on {(table[:, 0] < table[:, 1]).sum()} of {len(seeds)}; {covered:.0%} within two uncertainties. "
        f"{seconds:.2f} s, at most {table[:, 4].max():.1f} (target: under 30, {verdict(table[:, 4].max() < 30)}); "
        f"the process {their_seconds:.2f} s (target: twice ours, {verdict(their_seconds >= 2 * seconds)}).",
        flush=True,
    )


def activeml_committee(X: Floats, y: Any, budget: int, seed: int) -> Any:
    """Ten bagged logistic regressions, from one row of each class, in twenty batches."""
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import QueryByCommittee

    order = np.random.default_rng(seed).permutation(len(y))
    chosen = order[np.unique(y[order], return_index=True)[1]]
    bag = SklearnClassifier(BaggingClassifier(LogisticRegression(), random_state=seed), classes=np.unique(y))
    strategy = QueryByCommittee(random_state=seed)
    while len(chosen) < budget:
        known = np.where(np.isin(np.arange(len(y)), chosen), y, np.nan)
        size = min(budget - len(chosen), max(1, budget // 20))
        chosen = np.r_[chosen, strategy.query(X, known, ensemble=bag, batch_size=size)]
    return chosen


class Split:
    def __init__(self, name: str, seed: int) -> None:
        (X, y), self.regression = DATA[name](seed), name in REGRESSIONS
        y, strata = ((y - y.mean()) / y.std(), None) if self.regression else (y, y)
        X, test, self.y, self.answers = train_test_split(X, y, test_size=0.3, stratify=strata, random_state=seed)
        scaler = StandardScaler().fit(X)
        self.X, self.test, self.seed = scaler.transform(X), scaler.transform(test), seed

    def accuracy(self, rows: Any) -> float:
        """In percent; for a regression, of the variance explained."""
        kind = MLPRegressor if self.regression else MLPClassifier
        network = kind(hidden_layer_sizes=(64,), learning_rate_init=0.003, random_state=self.seed)
        return 100 * network.fit(self.X[rows], self.y[rows]).score(self.test, self.answers)

    def select(self, method: str, budget: int) -> Any:
        if method == "scikit-activeml":
            return activeml_committee(self.X, self.y, budget, self.seed)
        return select_patterns(self.X, self.y, budget=budget, method=method, seed=self.seed)


def needed(name: str, seeds: range) -> None:
    splits = [Split(name, seed) for seed in seeds]
    full, least = np.mean([split.accuracy(slice(None)) for split in splits]), {}
    print(f"{name}: {full:.1f}% with all {len(splits[0].y):,} patterns")
    for method in ("random", "blackboard"):
        curve, least[method] = {}, len(splits[0].y)
        for size in SIZES[name]:
            curve[size] = np.mean([split.accuracy(split.select(method, size)) for split in splits])
            if curve[size] >= full - 1:
                least[method] = size
                break
        print(f"  {method}: " + ", ".join(f"{size} give {score:.1f}%" for size, score in curve.items()), flush=True)
    share = least["blackboard"] / least["random"]
    print(f"  Within one point with {share:.0%} of random's patterns (target: 50%, {verdict(share <= 0.5)}).")


def methods(name: str, seeds: range) -> None:
    splits = [Split(name, seed) for seed in seeds]
    print(f"{name}, {COMPARED_AT[name]} patterns:")
    for method in (*METHODS, "scikit-activeml"):
        runs = [(split, *timed(partial(split.select, method, COMPARED_AT[name]))) for split in splits]
        accuracy, seconds = np.mean([(split.accuracy(rows), seconds) for split, rows, seconds in runs], axis=0)
        print(f"  {method:17} {accuracy:.1f}% {seconds:6.2f} s", flush=True)


def unlike(seeds: range) -> None:
    """Regressions, and classes of which 15% were drawn at random."""
    for name in (name for name in DATA if name not in SIZES):
        size, scores = COMPARED_AT[name], []
        for split in (Split(name, seed) for seed in seeds):
            chosen = split.select("blackboard", size), split.select("random", size), split.select("random", 2 * size)
            scores.append([split.accuracy(rows) for rows in (*chosen, slice(None))])
        team, chance, twice, full = np.mean(scores, axis=0)
        print(
            f"{name}: {team:.1f}% with {size} patterns; random {chance:.1f}%, and {twice:.1f}% with twice as many; "
            f"{full:.1f}% with all {len(split.y):,}",
            flush=True,
        )


def tuner(paths: list[Path], seeds: range) -> None:
    """Exact evaluations of the 15 relays, none repeated, at five frequencies for each seed and file."""
    found = defaultdict(list)
    for sweep in map(antenna.read_s1p, paths):
        for seed in seeds:
            rng = np.random.default_rng(seed)
            for hertz in rng.choice(sweep.frequencies[np.abs(sweep.reflections) < 1], 5):
                ratios = antenna.swr_table(sweep.impedance(hertz), hertz)
                if ratios.min() >= antenna.GOOD_SWR:
                    continue
                for method in ("mimic", "genetic"):
                    for size in (20, 40, 80):
                        search = partial(minimise, bits=15, budget=EVALUATIONS[-1], population=size, method=method)
                        found[f"{method}, population {size}"].append(
                            search(ratios.take, seed=int(rng.integers(1 << 32)))[1]
                        )
                found["random"].append(rng.choice(ratios, EVALUATIONS[-1], replace=False))
    print(f"tuner: share of {len(found['random'])} cases matched (SWR under 1.5) in {EVALUATIONS} evaluations")
    for name, costs in found.items():
        shares = [np.mean(np.array(costs)[:, :count].min(axis=1) < antenna.GOOD_SWR) for count in EVALUATIONS]
        print(f"  {name:23}" + "".join(f"{share:6.0%}" for share in shares))


def main() -> None:
    parts: dict[str, Callable[[range], None]] = {
        **{plant.__name__: partial(maps, plant, budget=PROBES) for plant in (neville, smooth, cliff)},
        **{f"{plant.__name__}-half": partial(maps, plant, budget=PROBES // 2) for plant in (smooth, cliff)},
        **{name: partial(needed, name) for name in SIZES},
        **{f"{name}-methods": partial(methods, name) for name in SIZES},
        "unlike": unlike,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=list(parts), default=list(parts))
    parser.add_argument("--antenna", nargs="+", type=Path, metavar="FILE.s1p", help="also compare MIMIC on the tuner")
    parser.add_argument("--seed", type=int, default=9100)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.seeds)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for part in arguments.only:
            parts[part](seeds)
        if arguments.antenna:
            tuner(arguments.antenna, seeds)


if __name__ == "__main__":
    main()
