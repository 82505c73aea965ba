"""Regenerates the advisor's starter: sweeps every method of its portfolio on generated plants.

It takes about 20 minutes of one core. With `--cache FOLDER`, a later run sweeps only schemes with a new revision.
"""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from plants import Case
from sklearn.linear_model import LogisticRegression
from starter_plants import numbered
from tqdm import tqdm

from picosla.agents.advisor.cases import learn_metric
from picosla.agents.advisor.experience import NEAR_BEST, Experience
from picosla.agents.advisor.features import describe
from picosla.agents.advisor.methods import PORTFOLIO, revision_of, with_method
from picosla.agents.advisor.starter import STARTER_PATH, write_starter
from picosla.files import replacing
from picosla.runs.options import resolve
from picosla.runs.settings import Settings
from picosla.sweeps.chunks import Chunk, run_chunk
from picosla.tables.table import Floats

SEED, CALIBRATION_SEED = 1995, 1996  # a benchmark must use others
ROUGH, CAREFUL = (100_000, 3), (400_000, 8)  # iterations spent on a method, and the fewest runs
METHODS_LEFT = [  # as the rate rises
    [method for method in PORTFOLIO if not method.startswith(too_slow)]
    for too_slow in ((), "adaptive", ("adaptive", "pursuit"))
]

_METRIC_ROWS = 1000
_ADAPTIVE_WEIGHT = 8  # in learning what makes cases alike: it is one column in twenty, but the usual advice
_ERROR_SHARE = 0.25  # of what the features leave unexplained, put down to the few runs
_TYPICAL_EXPERIENCE = 5  # three problems in four have this many cases within the radius
_COVERED = 0.85  # by the range of regret; over its four in five, since other plants are less like the starter's


def settings_of(case: Case, seed: int) -> Settings:
    return resolve(case.table, iterations=case.iterations, switch_every=case.switch_every, seed=seed, paced=False)


def mean_regrets(settings: Settings, effort: tuple[int, int], methods: Sequence[str] = PORTFOLIO) -> Floats:
    budget, fewest = effort
    seeds = range(settings.seed, settings.seed + int(np.clip(budget // settings.iterations, fewest, budget // 2000)))
    chunks = (Chunk(with_method(settings, method), seeds) for method in methods)
    return np.array([run_chunk(chunk, lambda _iterations: None).regrets.mean() for chunk in chunks])


def measure(
    seed: int, count: int, effort: tuple[int, int], cache: Path, methods: Sequence[str] = PORTFOLIO
) -> tuple[list[str], Floats, Floats]:
    """Names, features and costs. The cache has a file of regrets for each method."""
    paths = {method: cache / f"{seed} {count} {effort} {revision_of(method)} {method}.npy" for method in methods}
    missing = [method for method, path in paths.items() if not path.is_file()]
    names, descriptions, measured = [], [], []
    for index in tqdm(range(count), disable=None, leave=False):
        name, case = numbered(seed, index)
        settings = settings_of(case, 1000 * index)
        names.append(f"generated: {name}")
        descriptions.append(describe(settings, case.table.penalties))
        measured.append(mean_regrets(settings, effort, missing))
    for method, column in zip(missing, np.transpose(measured), strict=True):
        with replacing(paths[method]) as draft:
            np.save(draft, column)
    regrets = np.transpose([np.load(path) for path in paths.values()])
    costs = [description.cost(row) for description, row in zip(descriptions, regrets, strict=True)]
    return names, np.array([description.features for description in descriptions]), np.array(costs)


def build(names: Sequence[str], features: Floats, costs: Floats, unseen: Floats, their_costs: Floats) -> Experience:
    """The radius and the corrections of confidence and range come from cases that are not in the starter."""
    weights = [_ADAPTIVE_WEIGHT if method == "adaptive" else 1 for method in PORTFOLIO]
    metric = learn_metric(features, np.repeat(costs, weights, axis=1), rows=_METRIC_ROWS)
    errors = np.full(costs.shape, _ERROR_SHARE * metric.quirk * metric.variance)
    metric = dataclasses.replace(metric, quirk=(1 - _ERROR_SHARE) * metric.quirk)
    starter = Experience(names, features, PORTFOLIO, costs, errors, metric, radius=1)
    radius = np.quantile([starter.forecast(each).distances[_TYPICAL_EXPERIENCE - 1] for each in unseen], 0.75)
    log_odds, hits, misses = [], [], []
    for each, truth in zip(unseen, their_costs, strict=True):
        for methods in METHODS_LEFT:
            left = {method: truth[PORTFOLIO.index(method)] for method in methods}
            answer = starter.answer(each, left.__contains__)
            assert answer
            log_odds.append([np.log(answer.confidence / (1 - answer.confidence))])
            hits.append(left[answer.method] <= min(left.values()) + NEAR_BEST)
            low, middle, high = answer.costs[::4]
            misses.append(max((left[answer.method] - middle) / (end - middle) for end in (low, high)))
    fitted = LogisticRegression().fit(log_odds, hits)
    calibration, widening = (fitted.coef_.item(), fitted.intercept_.item()), np.quantile(misses, _COVERED)
    return dataclasses.replace(starter, radius=float(radius), calibration=calibration, widening=float(widening))


@click.command(help=__doc__)
@click.option("--cases", type=click.IntRange(100), default=7000, help="In the starter.")
@click.option("--calibration-cases", type=click.IntRange(20), default=600)
@click.option("-o", "--output", type=click.Path(path_type=Path), default=STARTER_PATH)
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Empty it if the plants change.")
def main(cases: int, calibration_cases: int, output: Path, cache: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        cache = cache or Path(folder)
        _, unseen, their_costs = measure(CALIBRATION_SEED, calibration_cases, CAREFUL, cache)
        write_starter(build(*measure(SEED, cases, ROUGH, cache), unseen, their_costs), output)
    print(f"Wrote {output}: {cases:,} cases, {output.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
