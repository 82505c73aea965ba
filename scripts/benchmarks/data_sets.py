"""`rules` and `select` on public data sets.

Usage: python scripts/benchmarks/data_sets.py rules|labels|rare FOLDER [NAME ...]
FOLDER holds NAME.csv for each data set, with a header, and with the class in its last column.
"""

import operator
import re
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from picosla.agents.columns import read_column
from picosla.agents.planner import find_rules
from picosla.agents.surveyor import rows_to_label, select_patterns
from picosla.agents.surveyor.subsets import read_patterns
from picosla.readers.sheets import read_sheet

LABELS, ROUNDS, RARE_BUDGET = 100, 5, 100


def fits(column: Any, words: str) -> Any:
    """The rows that meet a condition, as a person would read it. `words` is what follows the column's name."""
    if words.startswith("is not "):
        return ~fits(column, words.removeprefix("is not "))
    if column.dtype == object:
        return np.isin(column.astype(str), words.removeprefix("is ").replace("missing", "None").split(" or "))
    found = np.isnan(column) if words == "is missing" else np.zeros(len(column), bool)
    for span in words.removeprefix("is ").split(" or ") if words != "is missing" else ():
        ends = [float(number) for number in re.findall(r"-?[\d.]+(?:e[-+]?\d+)?", span)] or [-np.inf, np.inf]
        low, high = {"<": (-np.inf, ends[0]), "≥": (ends[0], np.inf)}.get(span[0], (ends[0], ends[-1]))
        below = operator.lt if span[0] == "<" or "under" in span else operator.le
        found |= (column >= low) & below(column, high)
    return found


def rules(path: Path, seeds: int) -> str:
    sheet, began = read_sheet(path), time.process_time()
    found = find_rules(path, target := sheet.names[-1])
    seconds, errors = time.process_time() - began, []
    outcomes = read_column(sheet, target)
    for rule in found.theory.rules:
        tests = [fits(read_column(sheet, name), words[len(name) + 1 :]) for name, words in rule.conditions.items()]
        rows = outcomes[np.all([np.ones(len(sheet)), *tests], axis=0)]
        label, printed = re.findall(rf"(?:then|Overall,) {target} is (.+?) with probability ([\d.]+)", rule.sentence)[0]
        errors.append(abs(float(printed) - fits(rows, f"is {label}").mean()))
    return f"{len(errors)} rules in {seconds:.1f} s, at most {max(errors):.3f} from their rows; {found.held_out}"


def splits(path: Path, seeds: int) -> Iterator[tuple[int, Any, Any, Any, Any]]:
    sheet = read_sheet(path)
    X, y = read_patterns(sheet, sheet.names[-1], (), "classification")
    X, y = scale(X), np.unique(y, return_inverse=True)[1]
    for seed in range(seeds):
        test, pool = np.split(np.random.default_rng(seed).permutation(len(y)), [3 * len(y) // 10])
        yield seed, X[pool], y[pool], X[test], y[test]


def scores(metric: Any, picks: dict[str, Any], seed: int, X: Any, y: Any, test: Any, answers: Any) -> dict[str, Any]:
    models = (
        MLPClassifier((64,), learning_rate_init=0.003, random_state=seed),
        RandomForestClassifier(random_state=seed),
    )
    return {
        name: [100 * metric(answers, model.fit(X[rows], y[rows]).predict(test)) for model in models]
        for name, rows in picks.items()
    }


def averaged(runs: list[dict[str, Any]]) -> str:
    means = {name: np.mean([run[name] for run in runs], axis=0) for name in runs[0]}
    return "network / forest: " + ", ".join(f"{name} {a:.1f} / {b:.1f}" for name, (a, b) in means.items())


def labels(path: Path, seeds: int) -> str:
    runs = []
    for seed, X, y, *test in splits(path, seeds):
        known = np.full(len(y), np.nan)
        for _ in range(ROUNDS):
            rows = rows_to_label(X, known, budget=LABELS // ROUNDS, seed=seed, task="classification")
            known[rows] = y[rows]
        picks = {"select": ~np.isnan(known), "random": slice(LABELS), "twice as many": slice(2 * LABELS)}
        runs.append(scores(accuracy_score, picks, seed, X, y, *test))
    return averaged(runs)


def rare(path: Path, seeds: int) -> str:
    runs = []
    for seed, X, y, *test in splits(path, seeds):
        picks = {aim: select_patterns(X, y, budget=RARE_BUDGET, aim=aim, seed=seed) for aim in ("balanced", "accuracy")}
        share = RARE_BUDGET // (y.max() + 1)
        picks["equal random"] = np.concatenate([np.flatnonzero(y == kind)[:share] for kind in np.unique(y)])
        runs.append(scores(balanced_accuracy_score, picks, seed, X, y, *test))
    return averaged(runs)


@click.command()
@click.argument("part", type=click.Choice(["rules", "labels", "rare"]))
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--seeds", default=10)
def main(part: str, folder: Path, names: tuple[str, ...], seeds: int) -> None:
    measure = {"rules": rules, "labels": labels, "rare": rare}[part]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for path in [folder / f"{name}.csv" for name in names] or sorted(folder.glob("*.csv")):
            print(f"{path.stem}: {measure(path, seeds)}", flush=True)


if __name__ == "__main__":
    main()
