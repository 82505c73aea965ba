"""The advisor's four targets, each beside its figure.

Usage: python scripts/benchmarks/advisor.py [--only advice|peers|fuzzy|times|cluster] [--seed N]
`fuzzy` needs the "bench" extra, and `cluster` the "dask" extra.
"""

import functools
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from operator import attrgetter
from typing import Any, NamedTuple

import click
import make_starter
import numpy as np
import plants
import starter_plants
from numpy.random import Generator
from scipy.stats import binomtest
from sklearn import datasets
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import minmax_scale

import picosla
from picosla.agents.advisor import FuzzyMinMax, Peers
from picosla.agents.advisor.experience import Experience
from picosla.agents.advisor.features import FEATURES, describe
from picosla.agents.advisor.knowledge import ENVIRONMENT_VARIABLE
from picosla.agents.advisor.methods import PORTFOLIO
from picosla.agents.advisor.peers import Consultation, answering, serving
from picosla.agents.advisor.problem import pose
from picosla.agents.advisor.starter import read_starter
from picosla.agents.kqml import Broker, TcpTransport
from picosla.errors import InputError
from picosla.sweeps.calibration import calibrate
from picosla.sweeps.scaling import cores, present_load
from picosla.tables.table import Floats

_THETAS = (0.05, 0.1, 0.2, 0.3, 0.5)
_STRAYS = 0.02  # of the cases go to a peer whose speciality they are not
_LEARNING, _SCORED = 400, 600  # plants
_LEFT = make_starter.METHODS_LEFT


def formula_case(rng: Generator) -> plants.Case:
    """A table as `picosla table` makes one: two hills, a rippled bowl, rings or a tilted egg box."""
    grid = plants.GRIDS[rng.integers(len(plants.GRIDS))]
    points = plants._points(grid)
    first, second = (points - rng.uniform(0.1, 0.9, len(grid)) for _ in range(2))
    near, far = np.square(first).sum(axis=1), np.square(second).sum(axis=1)
    heights = [
        np.exp(-near / rng.uniform(0.005, 0.08)) + rng.uniform(0.4, 0.9) * np.exp(-far / rng.uniform(0.005, 0.08)),
        rng.uniform(0.02, 0.2) * np.cos(rng.uniform(10, 30) * first).sum(axis=1) - near,
        np.sinc(rng.uniform(2, 8) * np.sqrt(near)),
        np.sin(rng.uniform(3, 12, len(grid)) * first).prod(axis=1) * (1 + points[:, 0]),
    ][rng.integers(4)]
    penalties = 0.025 + 0.95 * (heights.max() - heights) / np.ptp(heights)
    return plants._case(penalties, grid, int(rng.choice(plants.HORIZONS)))


def unseen_cases(count: int, rng: Generator) -> Iterator[plants.Case]:
    """Half are drawn as most of the starter's were, and half by the generators of schemes.py."""
    for _ in range(count // 2):
        yield starter_plants.draw(rng)[1]
    for motion, share in (("steady", 6), ("switching", 8), ("drifting", 16), ("distant", 16)):
        yield from plants.smooth(motion, count // share, rng)
    yield from plants.shuffled(count // 16, 5000, rng)
    yield from plants.needles(count // 48, 10_000, rng)


class Outcome(NamedTuple):
    regrets: Floats  # of each method; infinite if the board cannot run it
    choices: tuple[int, int]  # the advisor's and the forest's
    units: tuple[float, int]  # chance's regret, and the iterations
    confidence: float
    in_range: bool
    factor: float  # by which the expected regret was off

    @property
    def hit(self) -> bool:
        return bool(self.regrets[self.choices[0]] <= 1.1 * self.regrets.min())


def outcomes(cases: Iterable[plants.Case], forest: Any, rng: Generator) -> Iterator[Outcome]:
    """Each plant is posed at 2 kHz, and at a rate from 10 kHz to the most that any scheme can do."""
    for case in cases:
        options: dict[str, Any] = {"iterations": case.iterations, "switch_every": case.switch_every}
        try:
            slow = pose(case.table, **options)
        except InputError:  # the board has no room for its banks
            continue
        settings, description = make_starter.settings_of(case, int(rng.integers(1 << 40))), slow.description
        regrets = make_starter.mean_regrets(settings, make_starter.CAREFUL)
        theirs = forest.predict([description.features])[0]
        for problem in (slow, pose(case.table, rate=rng.uniform(10_000, slow.top_rate("lrp")), **options)):
            able = np.array([problem.possible(method) for method in PORTFOLIO])
            answer = read_starter().answer(description.features, problem.possible)
            assert answer
            ours, (low, middle, high) = PORTFOLIO.index(answer.method), answer.costs[::4]
            cost = description.cost(regrets[ours])
            yield Outcome(
                regrets=np.where(able, regrets, np.inf),
                choices=(ours, int(np.where(able, theirs, np.inf).argmin())),
                units=(description.chance_regret, case.iterations),
                confidence=answer.confidence,
                in_range=low <= cost <= high,
                factor=np.exp(abs(cost - middle)),
            )


def advice(rng: Generator, count: int) -> None:
    starter = read_starter()
    shares = np.exp(starter.costs)  # it does better on what each method wastes than on the logs
    waste = shares - shares.min(axis=1, keepdims=True)
    forest = RandomForestRegressor(100, max_features=1 / 3, random_state=0).fit(starter.features, waste)
    rows = list(outcomes(unseen_cases(count, rng), forest, rng))
    formulas = list(outcomes((formula_case(rng) for _ in range(count // 4)), forest, rng))
    regrets, choices, scales, confidences, _, _ = map(np.array, zip(*rows, strict=True))
    print(f"1. Gap closed on {len(rows):,} problems (target 62%); advisor / random forest")
    print(f"   {'cost:':<58}{'regret over chance':>20}{'regret an iteration':>21}")
    free = np.isfinite(regrets).all(axis=1)
    for title, kept, by_limit in (
        ("against the single best method", slice(None), False),
        ("against the single best for each set of possible schemes", slice(None), True),
        (f"only the {free.sum()} problems where every scheme is possible", free, False),
    ):
        gaps = [_gaps(regrets[kept] / scale[kept, None], choices[kept], by_limit) for scale in scales.T]
        print(f"   {title:<58}" + " ".join(f"{ours:>14.0%} / {theirs:.0%}" for ours, theirs in gaps))
    hits = np.array([row.hit for row in rows])
    fifths = [(confidences[at].mean(), hits[at].mean()) for at in np.array_split(confidences.argsort(), 5)]
    print("   Confidence / share within 10%, by fifths: " + ", ".join(f"{p:.0%} / {hit:.0%}" for p, hit in fifths))
    errors = [100 * abs(p - hit) for p, hit in fifths]
    print(f"   Calibration error: {np.mean(errors):.1f} points on average, {max(errors):.1f} at worst (target 10)")
    for title, some in (("those problems", rows), (f"{len(formulas)} problems from formulas", formulas)):
        usual, rare = np.quantile([row.factor for row in some], [0.5, 0.95])
        print(
            f"   On {title}, the range held the regret in {np.mean([row.in_range for row in some]):.0%} (stated: "
            f"80%); the forecast was off by a factor of {usual:.2f} at the median, and {rare:.2f} at the 95th centile"
        )


def _gaps(costs: Floats, choices: Any, by_limit: bool) -> list[float]:
    """The single best is chosen with hindsight."""
    groups = np.unique(np.isfinite(costs) & by_limit, axis=0, return_inverse=True)[1]
    single = sum(costs[groups == group].sum(axis=0).min() for group in set(groups))
    best = costs.min(axis=1).sum()
    return [(single - costs[np.arange(len(costs)), chosen].sum()) / (single - best) for chosen in choices.T]


def peers(rng: Generator) -> None:
    """Five peers share the starter by size and switching. The questions are about new plants of its mixture."""
    starter, seed = read_starter(), int(rng.integers(1 << 20, 1 << 40))
    actions, stays = (starter.features[:, FEATURES.index(name)] for name in ("actions", "stays"))
    owners = np.where(stays == 0, np.digitize(actions, [5.5, 9]), 3 + (actions >= 7.5))
    owners = np.where(rng.random(len(owners)) < _STRAYS, rng.integers(5, size=len(owners)), owners)

    servers, routing, flooding = TcpTransport(), TcpTransport(), TcpTransport()
    routed, flooded = [], []
    with ExitStack() as stack:
        broker = stack.enter_context(servers.serve(Broker(servers))).address
        for owner in range(5):
            handler = answering(_always(starter.rows(np.flatnonzero(owners == owner))))
            stack.enter_context(serving(servers, handler, "0", name=f"peer-{owner}", broker=broker))
        router, flooder = Peers(routing, broker=broker), Peers(flooding, broker=broker)
        for number in range(_LEARNING + _SCORED):
            case, limit = starter_plants.numbered(seed, number)[1], rng.choice(3, p=[0.5, 0.25, 0.25])
            settings = make_starter.settings_of(case, seed + 1000 * number)
            features = describe(settings, case.table.penalties).features
            # Routing meets each plant once, or it would have learned that very question.
            heard = router.consult(features, _LEFT[limit].__contains__)
            if number < _LEARNING:
                early = routing.sent
                continue
            regrets = dict(zip(PORTFOLIO, make_starter.mean_regrets(settings, make_starter.CAREFUL), strict=True))
            hits = [_hits(flooder.consult(features, left.__contains__, flood=True), regrets, left) for left in _LEFT]
            routed.append((_hits(heard, regrets, _LEFT[limit])[0], hits[limit][0]))
            flooded.append(np.mean(hits, axis=0))
    each_flood = flooding.sent / _SCORED / len(_LEFT)
    print(f"2. Five peers over TCP, {_SCORED} plants after {_LEARNING} of learning; no answer counts as wrong")
    print(
        f"   Routing sends {(routing.sent - early) / _SCORED / each_flood:.1%} of flooding's messages (target 33.3%), "
        f"and sent {early / _LEARNING / each_flood:.1%} while learning"
    )
    print("   Within 10% of the best: routed {:.1%}, flooded {:.1%} (target: 2 points)".format(*np.mean(routed, 0)))
    reasonable, confident = np.transpose(flooded)
    won, lost = np.sum(reasonable > confident), np.sum(reasonable < confident)
    print(
        f"   At three limits of rate, the most reasonable answer {reasonable.mean():.1%}, the most confident "
        f"{confident.mean():.1%} (target: better); better on {won} plants and worse on {lost}, "
        f"p = {binomtest(won, max(won + lost, 1)).pvalue:.2g} by the sign test"
    )


def _hits(heard: Consultation, regrets: dict[str, float], left: list[str]) -> list[bool]:
    """Whether the most reasonable answer is within 10% of the best, and whether the most confident is."""
    enough, merits = 1.1 * min(map(regrets.__getitem__, left)), ("reasonableness", "confidence")
    chosen = (max(heard.answers.values(), key=attrgetter(merit), default=None) for merit in merits)
    return [answer is not None and regrets[answer.method] <= enough for answer in chosen]


def _always(experience: Experience) -> Callable[[], Experience]:
    return lambda: experience


def fuzzy(rng: Generator) -> None:
    try:
        from hbbrain.numerical_data.incremental_learner.fmnn import FMNNClassifier
        from hbbrain.numerical_data.incremental_learner.onln_gfmm import OnlineGFMM
    except ImportError:
        raise click.ClickException('the peer is missing: install the "bench" extra') from None
    print(f"3. Best accuracy over θ in {_THETAS}, five folds (target: within 2 points)")
    FuzzyMinMax().fit([[0], [1]], [0, 1]).predict([[0]])  # compiling is left out
    folds = StratifiedKFold(5, shuffle=True, random_state=int(rng.integers(1 << 31)))
    for name in ("iris", "wine", "breast_cancer", "digits"):
        points, classes = getattr(datasets, f"load_{name}")(return_X_y=True)
        points = minmax_scale(points).clip(0, 1)
        trials = {
            kind.__name__: np.array([_cross_validate(kind, theta, points, classes, folds) for theta in _THETAS])
            for kind in (FuzzyMinMax, FMNNClassifier, OnlineGFMM)
        }
        print(f"   {name:<15}" + ", ".join(f"{kind} {each[:, 0].max():.3f}" for kind, each in trials.items()))
    ours = trials.pop("FuzzyMinMax")[:, 1]
    print("   CPU seconds to fit and predict digits, by θ: " + ", ".join(f"{each:.2f}" for each in ours))
    for kind, each in trials.items():
        print(f"   Times as fast as {kind} (target 10): " + ", ".join(f"{ratio:.0f}" for ratio in each[:, 1] / ours))


def _cross_validate(kind: Any, theta: float, points: Floats, classes: Any, folds: Any) -> tuple[float, float]:
    started = time.process_time()
    right = [
        np.mean(kind(theta=theta).fit(points[train], classes[train]).predict(points[test]) == classes[test])
        for train, test in folds.split(points, classes)
    ]
    return float(np.mean(right)), time.process_time() - started


def times(rng: Generator) -> None:
    print(f"4. Sweeps, with {present_load(0.5):.1f} other busy threads at the start (target: within 25%)")
    errors = []  # by the wall clock, and in CPU time, which does not depend on foreseeing the load
    for scheme in ("adaptive", "lrp", "pursuit"):
        for iterations, work in ((100, 5e6), (2000, 3e7), (50_000, 3e7), (2_000_000, 4e7)):
            case = starter_plants.draw(rng)[1]
            options = {"iterations": iterations, "switch_every": case.switch_every, "runs": int(work / iterations)}
            (result,) = picosla.sweep(case.table, scheme=scheme, **options)  # type: ignore[arg-type]
            model = calibrate([result.settings], result.runs, result.workers)
            errors.append([result.predicted_seconds / result.seconds, model.work / model.rate / result.cpu_seconds])
            print(
                f"   {scheme:<9}{case.table.actions:>7,} actions{result.runs:>8,} ×{iterations:>10,}, threads: "
                f"{result.workers}, predicted {result.predicted_seconds:.2f} s, took {result.seconds:.2f} s"
            )
    for clock, off in zip(("Wall clock", "CPU time"), np.abs(np.array(errors).T - 1), strict=True):
        print(f"   {clock}: {np.sum(off <= 0.25)} of {len(off)} within; median error {np.median(off):.0%}")
    walls, started = [], os.times()
    for _ in range(5):
        walls.append(time.perf_counter())
        subprocess.run([sys.executable, "-m", "picosla", "advise", "neville"], check=True, capture_output=True)
        walls[-1] = time.perf_counter() - walls[-1]
    cpu = (sum(os.times()[2:4]) - sum(started[2:4])) / len(walls)
    print(f"   `picosla advise neville`: {statistics.median(walls):.2f} s, and {cpu:.2f} s of CPU (target 2 s)")


def cluster(rng: Generator) -> None:
    """Each sweep is run on both platforms, to see whether `auto` takes the faster."""
    from distributed import LocalCluster

    print(f"4. Sweeps on a local cluster, with {present_load(0.5):.1f} other busy threads (target: within 25%)")
    errors, losses = [], []
    with LocalCluster(n_workers=cores(), threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as at:
        for scheme, iterations, work in itertools.product(("adaptive", "lrp"), (100, 2000, 2_000_000), (1e7, 4e7)):
            table, runs = starter_plants.draw(rng)[1].table, int(work / max(iterations, 400))
            sweep = functools.partial(picosla.sweep, table, scheme=scheme, iterations=iterations, runs=runs)
            dask, threads, auto = (
                sweep(platform=name, scheduler=None if name == "threads" else at.scheduler_address)[0]
                for name in ("dask", "threads", "auto")
            )
            seconds = {"dask": dask.seconds, "threads": threads.seconds}
            errors.append(abs(dask.predicted_seconds / dask.seconds - 1))
            losses.append(seconds[auto.platform] / min(seconds.values()) - 1)
            print(
                f"   {scheme:<9}{runs:>8,} ×{iterations:>10,}: predicted {dask.predicted_seconds:.2f} s, took "
                f"{dask.seconds:.2f} s; threads took {threads.seconds:.2f} s; auto chose {auto.platform}"
            )
    print(f"   {np.sum(np.array(errors) <= 0.25)} of {len(errors)} within; median error {np.median(errors):.0%}")
    print(f"   auto's choice took {np.mean(losses):.0%} longer than the faster on average, {max(losses):.0%} at worst")


@click.command()
@click.option("--only", type=click.Choice(["advice", "peers", "fuzzy", "times", "cluster"]))
@click.option("--plants", "count", default=384, help="For the advice.")
@click.option("--seed", default=2718)
def main(only: str | None, count: int, seed: int) -> None:
    if seed in (make_starter.SEED, make_starter.CALIBRATION_SEED):
        raise click.BadParameter("the starter was made with that seed")
    parts = {
        "advice": lambda rng: advice(rng, count),
        "peers": peers,
        "fuzzy": fuzzy,
        "times": times,
        "cluster": cluster,
    }
    with tempfile.TemporaryDirectory() as folder:
        os.environ[ENVIRONMENT_VARIABLE] = folder
        for name in [only] if only else parts:
            parts[name](np.random.default_rng(seed))


if __name__ == "__main__":
    main()
