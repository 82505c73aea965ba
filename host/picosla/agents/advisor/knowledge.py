"""The knowledge base: a table of features, method and cost. It is the shipped starter, and the user's own cases."""

import functools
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

from picosla.agents.advisor.features import FEATURES
from picosla.agents.advisor.methods import revision_of
from picosla.errors import PicoslaError
from picosla.files import PathLike
from picosla.tables.table import Floats

if TYPE_CHECKING:
    from picosla.agents.advisor.experience import Experience

ENVIRONMENT_VARIABLE = "PICOSLA_KNOWLEDGE"
MOST_MEASUREMENTS = 20_000  # of these and of the next two, only the latest are used
MOST_EXEMPLARS = 2000
MOST_OWN_METHODS = 100

_BEST_OF_A_CASE = 10  # methods that are not in the starter are kept if they are among a case's best this many
_LOCK_WAIT_S = 3
_WITH_HILLS = """iif(json_type(features, '$.sampled') IS NULL, json_insert(features,
    '$.sampled', NULL, '$.sampled_trap', NULL, '$.climbing_trap', NULL, '$.second_hill', NULL), features)"""
# Entry n takes a file from format n to the next. Format 0 is an empty file.
_MIGRATIONS = (
    (
        "CREATE TABLE measurements (plant, features, method, cost, variance, seed, runs)",
        "CREATE TABLE exemplars (network TEXT, features TEXT, peers TEXT)",
    ),
    (  # Format 2 records each scheme's revision, and gives the oldest cases the four features that they lack.
        "ALTER TABLE measurements RENAME TO format_1",
        """CREATE TABLE measurements (
            plant TEXT, features TEXT, method TEXT, cost REAL, variance REAL, seed TEXT, runs INTEGER, revision INTEGER,
            UNIQUE (features, method, revision, seed))""",
        f"""INSERT INTO measurements SELECT plant, {_WITH_HILLS}, method, cost, variance, seed, runs, 1
            FROM format_1 ORDER BY rowid""",
        "DROP TABLE format_1",
        f"UPDATE exemplars SET features = {_WITH_HILLS}",
    ),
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
        """Repeating a seed gives no new evidence, so of such measurements only the one with the most runs is kept."""
        rows = [
            (plant, _pack(features), method, cost, variance, str(seed), runs, revision_of(method))
            for plant, features, method, cost, variance, seed, runs in measurements
        ]
        with self._writing() as database:
            database.executemany(
                """INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (features, method, revision, seed) DO UPDATE
                SET cost = excluded.cost, variance = excluded.variance, runs = excluded.runs
                WHERE excluded.runs > runs""",
                rows,
            )

    def experience(self) -> "Experience":
        """A row for each case and a column for each method. Measurements of a scheme's other revisions are left out."""
        from picosla.agents.advisor.starter import read_starter  # a run that only adds has no need of it

        known = read_starter() if self.starter else read_starter().rows([])
        cases: dict[str, dict[str, list[tuple[float, float]]]] = {}
        names: dict[str, str] = {}
        for plant, features, method, cost, variance in self._read(
            "SELECT plant, features, method, cost, variance FROM measurements WHERE revision = revision_of(method) "
            f"ORDER BY rowid DESC LIMIT {MOST_MEASUREMENTS}"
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
                if self._format(database) == len(_MIGRATIONS):
                    return _query(database, query, values)
                with closing(sqlite3.connect(":memory:")) as copy:  # the file itself may be read-only
                    database.backup(copy)
                    self._migrate(copy)
                    return _query(copy, query, values)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, _LOCK_WAIT_S)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                self._migrate(database)
                yield database

    def _migrate(self, database: sqlite3.Connection) -> None:
        for number in range(self._format(database), len(_MIGRATIONS)):
            for statement in (*_MIGRATIONS[number], f"PRAGMA user_version = {number + 1}"):
                database.execute(statement)

    def _format(self, database: sqlite3.Connection) -> int:
        """0 for a file that is still empty."""
        (stored,) = database.execute("PRAGMA user_version").fetchone()
        if stored > len(_MIGRATIONS):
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
    """Turn a failure to add knowledge into a warning, because the run or sweep that gave it has succeeded."""
    try:
        yield
    except Exception as error:
        logging.getLogger(__name__).warning("Not added to the advisor's knowledge: %s", error)


def _query(database: sqlite3.Connection, query: str, values: tuple[Any, ...]) -> list[Any]:
    database.create_function("revision_of", 1, functools.cache(revision_of))
    return database.execute(query, values).fetchall()


def _pack(features: Floats) -> str:
    return json.dumps(dict(zip(FEATURES, features.tolist(), strict=True)))


def _unpack(text: str) -> Floats:
    """A feature that was not measured is null in the file, and NaN here."""
    named = json.loads(text)
    return np.array([named[name] for name in FEATURES], float)


def _pool(measured: list[tuple[float, float]]) -> tuple[float, float]:
    """Several measurements of one cost, weighted by their precision."""
    precision = sum(1 / variance for _, variance in measured)
    return sum(cost / variance for cost, variance in measured) / precision, 1 / precision
