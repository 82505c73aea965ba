"""`Advisor` beside a random forest on ASlib's scenarios (Bischl et al., 2016), with their own folds and PAR10.

Usage: python scripts/benchmarks/aslib.py FOLDER [SCENARIO ...]
FOLDER holds a folder for each scenario, as github.com/coseal/aslib_data does.
"""

import csv
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from picosla.agents.advisor import Advisor
from picosla.tables.table import Floats

SCENARIOS = ("SAT11-HAND", "MAXSAT12-PMS", "QBF-2011", "CSP-2010")


def arff_rows(path: Path) -> list[list[str]]:
    data = re.split(r"(?im)^@data\s*$", path.read_text())[1]
    return [row for row in csv.reader(data.splitlines(), quotechar="'") if row and not row[0].startswith("%")]


def read_scenario(folder: Path) -> tuple[Floats, Floats, Any]:
    """Features, PAR10 costs (a failure costs ten times the cut-off), and each instance's fold."""
    cutoff = float(re.findall(r"algorithm_cutoff_time: *([\d.]+)", (folder / "description.txt").read_text())[0])
    features = {row[0]: row[2:] for row in arff_rows(folder / "feature_values.arff")}
    folds = {row[0]: float(row[2]) for row in arff_rows(folder / "cv.arff")}
    costs: dict[str, dict[str, float]] = {}
    for instance, _, solver, seconds, *_, status in arff_rows(folder / "algorithm_runs.arff"):
        costs.setdefault(instance, {})[solver] = float(seconds) if status == "ok" else 10 * cutoff
    return (
        np.array([[np.nan if cell == "?" else float(cell) for cell in features[name]] for name in costs]),
        np.array([[row[solver] for solver in sorted(row)] for row in costs.values()]),
        np.array([folds[name] for name in costs]),
    )


def forest(features: Floats, costs: Floats, queries: Floats, seed: int) -> tuple[Any, Any]:
    """One forest of 100 trees for all solvers' log costs, which is the quickest form of this peer."""
    model = make_pipeline(SimpleImputer(keep_empty_features=True), RandomForestRegressor(random_state=seed))
    chosen = (
        model.fit(features.clip(-1e30, 1e30), np.log(costs + 0.01)).predict(queries.clip(-1e30, 1e30)).argmin(axis=1)
    )
    return chosen, np.full(len(chosen), np.nan)


def advisor(features: Floats, costs: Floats, queries: Floats, seed: int) -> tuple[Any, Any]:
    return Advisor(random_state=seed).fit(features, costs).choose(queries)[:2]


def cross_validate(choose: Callable[..., Any], folder: Path, seed: int) -> tuple[float, float, Floats, Any]:
    """The share of the gap closed, the CPU seconds, and each instance's confidence and whether it was within 10%."""
    features, costs, folds = read_scenario(folder)
    chosen, confidence, began = np.zeros(len(costs), int), np.zeros(len(costs)), time.process_time()
    for test in (folds == fold for fold in np.unique(folds)):
        chosen[test], confidence[test] = choose(features[~test], costs[~test], features[test], seed)
    paid, single, best = costs[np.arange(len(costs)), chosen], costs.mean(axis=0).min(), costs.min(axis=1)
    return (single - paid.mean()) / (single - best.mean()), time.process_time() - began, confidence, paid <= 1.1 * best


def worst_fifth(confidence: Floats, hits: Any) -> float:
    fifths = np.array_split(np.argsort(confidence, kind="stable"), 5)
    return max((confidence[rows].mean() - hits[rows].mean() for rows in fifths), key=abs)


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("scenarios", nargs=-1)
@click.option("--seeds", default=3)
def main(folder: Path, scenarios: tuple[str, ...], seeds: int) -> None:
    print("scenario        advisor  forest  seconds  forest's  confidence less hits, in each seed's worst fifth")
    gaps = []
    for name in scenarios or SCENARIOS:
        with threadpool_limits(1):
            ours, theirs = (
                [cross_validate(each, folder / name, s) for s in range(seeds)] for each in (advisor, forest)
            )
        (gap, seconds), (their_gap, their_seconds) = (np.mean([run[:2] for run in runs], 0) for runs in (ours, theirs))
        errors = ", ".join(f"{100 * worst_fifth(confidence, hits):+.1f}" for *_, confidence, hits in ours)
        print(f"{name:15} {gap:7.1%} {their_gap:7.1%} {seconds:8.1f} {their_seconds:9.1f}  {errors}", flush=True)
        gaps.append((gap, their_gap))
    print("{:15} {:7.1%} {:7.1%}".format("mean", *np.mean(gaps, axis=0)))


if __name__ == "__main__":
    main()
