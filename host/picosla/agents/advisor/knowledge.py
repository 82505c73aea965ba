"""The knowledge base: a table of features, method and cost. It is the shipped starter, and the user's own cases."""

import json
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import platformdirs

from picosla.agents.advisor.features import FEATURES, FIRST_FEATURES
from picosla.errors import PicoslaError
from picosla.files import PathLike
from picosla.tables.table import Floats

if TYPE_CHECKING:
    from picosla.agents.advisor.experience import Experience

ENVIRONMENT_VARIABLE = "PICOSLA_KNOWLEDGE"
FORMAT = 1
MOST_MEASUREMENTS = 20_000  # the latest are used, as with the next two
MOST_EXEMPLARS = 2000
MOST_OWN_METHODS = 100

_BEST_OF_A_CASE = 10  # of the methods that the starter lacks
_LOCK_WAIT_S = 3
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS measurements (
        plant TEXT, features TEXT, method TEXT, cost REAL, variance REAL, seed TEXT, runs INTEGER,
        UNIQUE (features, method, seed))""",
    "CREATE TABLE IF NOT EXISTS exemplars (network TEXT, features TEXT, peers TEXT)",
    f"PRAGMA user_version = {FORMAT}",
)


class KnowledgeError(PicoslaError):
    """The user's file cannot be read or written."""


class Measurement(NamedTuple):
    plant: str
    features: Floats
    method: str
    cost: float
    variance: float
    seed: int
    runs: int


@dataclass(frozen=True)
class KnowledgeBase:
    """`folder` holds cases.sqlite. Any number of processes may read and add to it at once."""

    folder: PathLike | None = None
    starter: bool = True

    @property
    def path(self) -> Path:
        folder = self.folder or os.environ.get(ENVIRONMENT_VARIABLE) or platformdirs.user_data_dir("picosla")
        return Path(folder, "cases.sqlite")

    def add(self, measurements: Iterable[Measurement]) -> None:
        """The same seeds again are no new evidence, so only the measurement with the most runs is kept."""
        rows = [each._replace(features=_pack(each.features), seed=str(each.seed)) for each in measurements]  # type: ignore[arg-type]
        with self._writing() as database:
            database.executemany(
                """INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (features, method, seed) DO UPDATE
                SET cost = excluded.cost, variance = excluded.variance, runs = excluded.runs
                WHERE excluded.runs > runs""",
                rows,
            )

    def experience(self) -> "Experience":
        """All that is known now, with a row for each case and a column for each method."""
        from picosla.agents.advisor.starter import read_starter  # a run that only adds has no need of it

        known = read_starter() if self.starter else read_starter().rows([])
        cases: dict[str, dict[str, list[tuple[float, float]]]] = {}
        names: dict[str, str] = {}
        for plant, features, method, cost, variance in self._read(
            f"SELECT plant, features, method, cost, variance FROM measurements ORDER BY rowid DESC "
            f"LIMIT {MOST_MEASUREMENTS}"
        ):
            cases.setdefault(features, {}).setdefault(method, []).append((cost, variance))
            names.setdefault(features, plant)
        with self._explained():
            pooled = [{method: _pool(each) for method, each in tried.items()} for tried in cases.values()]
            features = np.array([_unpack(text) for text in cases]).reshape(-1, len(FEATURES))
        others = (sorted(set(tried) - set(known.methods), key=tried.__getitem__) for tried in pooled)
        added = list(dict.fromkeys(method for best in others for method in best[:_BEST_OF_A_CASE]))
        methods = (*known.methods, *added[:MOST_OWN_METHODS])
        cells = np.full((len(pooled), len(methods), 2), np.nan)
        columns = {method: column for column, method in enumerate(methods)}
        for row, tried in enumerate(pooled):
            for method in tried.keys() & columns.keys():
                cells[row, columns[method]] = tried[method]
        return known.extended(list(names.values()), features, methods, cells[..., 0], cells[..., 1])

    def add_exemplar(self, network: str, features: Floats, peers: Mapping[str, str]) -> None:
        """These peers, by name and address, gave the most reasonable answer to such a problem."""
        with self._writing() as database:
            database.execute("INSERT INTO exemplars VALUES (?, ?, ?)", (network, _pack(features), json.dumps(peers)))

    def exemplars(self, network: str) -> list[tuple[Floats, dict[str, str]]]:
        """Oldest first."""
        query = f"SELECT features, peers FROM exemplars WHERE network = ? ORDER BY rowid DESC LIMIT {MOST_EXEMPLARS}"
        with self._explained():
            return [(_unpack(features), json.loads(peers)) for features, peers in self._read(query, network)[::-1]]

    def _read(self, query: str, *values: Any) -> list[Any]:
        with self._explained():
            if self.path.parent.is_file():
                raise NotADirectoryError(f"{self.path.parent} is a file, not a folder")
            if not self.path.exists():
                return []
            with closing(sqlite3.connect(self.path, _LOCK_WAIT_S)) as database:
                return database.execute(query, values).fetchall() if self._format(database) else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, _LOCK_WAIT_S)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                for statement in () if self._format(database) else _SCHEMA:
                    database.execute(statement)
                yield database

    def _format(self, database: sqlite3.Connection) -> int:
        """0 for a file that is still empty."""
        (stored,) = database.execute("PRAGMA user_version").fetchone()
        if stored > FORMAT:
            raise KnowledgeError(f"{self.path} has format {stored}, from a newer picosla; upgrade to use it")
        return int(stored)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, KeyError, TypeError, ZeroDivisionError) as error:
            raise KnowledgeError(
                f"cannot use the knowledge base {self.path} ({error}); move it, or name another folder with --knowledge"
            ) from None


@contextmanager
def harmless() -> Iterator[None]:
    """Around adding to the knowledge, when that is a side effect of something that has worked."""
    try:
        yield
    except Exception as error:
        logging.getLogger(__name__).warning("Not added to the advisor's knowledge: %s", error)


def _pack(features: Floats) -> str:
    return json.dumps(dict(zip(FEATURES, features.tolist(), strict=True)))


def _unpack(text: str) -> Floats:
    named = dict.fromkeys(FEATURES[len(FIRST_FEATURES) :], np.nan) | json.loads(text)
    return np.array([named[name] for name in FEATURES], float)


def _pool(measured: list[tuple[float, float]]) -> tuple[float, float]:
    """Several measurements of one cost, weighted by their precision."""
    precision = sum(1 / variance for _, variance in measured)
    return sum(cost / variance for cost, variance in measured) / precision, 1 / precision
