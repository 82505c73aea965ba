"""The inputs and the Python calls that `host.py` times. Heavy libraries are imported only by the job that uses them."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import picosla
import picosla.tables.generate
from picosla.agents import advisor, planner, surveyor  # noqa: F401
from picosla.plants.kinds import write_kind  # noqa: F401
from picosla.tables import Table, save_table
from picosla.tables.generate import neville  # noqa: F401

AXES = {name: range(4096) for name in "abcd"}
_RNG = np.random.default_rng(0)


def _write(name: str, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    if name.endswith(".xlsx"):
        import openpyxl

        sheet = (book := openpyxl.Workbook()).worksheets[0]
        for row in (header, *rows):
            sheet.append(list(row))
        book.save(name)
    else:
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])


def write_banks(banks: int) -> None:
    save_table(Table(_RNG.random((banks, 32_768)).round(12), (256, 128)), f"banks-{banks}.csv")


def write_scan(rows: int, suffix: str) -> None:
    """100 × 100 settings, measured again and again, whose positions jitter."""
    positions = np.column_stack(np.divmod(np.arange(rows) % 10_000, 100)) + _RNG.normal(0, 0.01, (rows, 2))
    _write(f"scan-{rows}{suffix}", "xyVI", np.c_[positions, _RNG.random((rows, 2))].round(4).tolist())


def write_eye(cells: int) -> None:
    _write(f"eye-{cells}.csv", ["", *range(100)], np.c_[: cells // 100, _RNG.random((cells // 100, 100))].tolist())


def labelled_rows(rows: int, known: int | None = None) -> tuple[Any, Any]:
    X = _RNG.normal(size=(rows, 12)).round(4)
    y = 1.0 * (X[:, 0] * X[:, 1] + X[:, 2] + _RNG.normal(0, 0.3, rows) > 1)
    y[known or rows :] = np.nan
    return X, y


def write_rows(rows: int, known: int | None = None) -> None:
    X, y = labelled_rows(rows, known)
    labels = np.where(np.isnan(y), "", np.where(y == 1, "yes", "no"))
    _write(
        f"{'unlabelled' if known else 'rows'}-{rows}.csv",
        "abcdefghijkly",
        map(list.__add__, X.tolist(), labels[:, None].tolist()),
    )


def timed_methods(problems: int) -> tuple[Any, Any]:
    """Twelve features, and the times of ten methods."""
    X = _RNG.random((problems, 12)).round(4)
    return X, np.exp(3 * X[:, :10] + _RNG.normal(0, 0.3, (problems, 10))).round(4)


def write_cases(problems: int) -> None:
    X, times = (each.tolist() for each in timed_methods(problems))
    runs = ([at, *X[at], f"m{method}", time] for at in range(problems) for method, time in enumerate(times[at]))
    _write(f"runs-{problems}.csv", ["problem", *"abcdefghijkl", "method", "time"], runs)
    _write(f"new-{problems}.csv", "abcdefghijkl", timed_methods(problems // 10)[0].tolist())


def write_policy() -> None:
    inputs = "output = { pin = 26, bins = 4 }\ntemperature = { pin = 27, bins = 8 }"
    Path("heater.toml").write_text(f"actions = 4\nmaximise = true\nrate = 200\n[inputs]\n{inputs}")
    plan("heater", 1000).save("policy.json", force=True)


def bowl(a: float, b: float, c: float, d: float) -> float:
    return float(np.hypot(a - 900, b - 3000) + np.hypot(c - 70, d - 2000) + _RNG.normal(0, 20))


def tune(probes: int) -> None:
    tuner = picosla.Tuner(axes=AXES, seed=0)
    for _ in range(probes):
        tuner.tell(bowl(**tuner.ask()))


def generate_points(probes: int) -> None:
    from gest_api.vocs import VOCS  # type: ignore[import-untyped]

    from picosla.gest import TrackGenerator

    generator = TrackGenerator(VOCS(variables={name: [0, 4096] for name in AXES}, objectives={"y": "MINIMIZE"}), seed=0)
    for _ in range(probes):
        (point,) = generator.suggest(1)
        generator.ingest([point | {"y": bowl(*(point[name] for name in AXES))}])


def step_a_board(steps: int) -> None:
    with picosla.BoardEnv(simulate="neville") as env:
        env.reset()
        for _ in range(steps):
            env.step(5)


def plan(world: str, steps: int) -> Any:
    from picosla.agents.environments import open_environment

    with open_environment(world) as env:
        agent = planner.Planner(env, seed=0)
        agent.learn(steps)
    return agent


def arbitrate(name: str, steps: int) -> None:
    from picosla.agents.arbiter.description import open_agent

    with open_agent(name) as described:
        described.agent.learn(described.env, steps)
