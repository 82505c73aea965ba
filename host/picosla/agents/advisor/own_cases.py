"""The user's own table of problems, methods and costs, and advice from it."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from picosla.agents.advisor.selectors import Advisor
from picosla.agents.advisor.utility import reasonableness
from picosla.agents.columns import GAPS, categories, encoded, folded, input_columns, is_missing, read_column, read_texts
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers.headers import variable_of
from picosla.readers.sheets import Sheet, read_sheet
from picosla.tables.formula import Formula
from picosla.tables.table import Floats

MOST_PROBLEMS, MOST_METHODS, MOST_COSTS = 100_000, 1000, 5_000_000

_USUAL_NAMES = {
    "problem": ("problem", "instance", "instance id"),
    "method": ("method", "solver", "algorithm"),
    "cost": ("cost", "time", "runtime", "seconds"),
}
_FAILURES = frozenset(["inf", "infinity", "∞", "timeout", "timed out", "memout", "crash", "fail", "failed"])


@dataclass(frozen=True)
class Recommendation:
    method: str
    confidence: float  # the chance that it keeps to the limit, at a cost within 10% of the least
    experience: int  # similar problems; 0 if this one lies outside all that is known
    expected_cost: float
    chance_within_limit: float
    source: str = "local"  # or a peer's name

    @property
    def reasonableness(self) -> float:
        return reasonableness(self.confidence, self.experience)


class Cases:
    """A CSV with a row for each run of a method on a problem; or, with `methods`, a column of costs for each method.

    The features are the other columns, except `ignore` and those that differ between the runs of one problem.
    If no column names the problems, the columns in `limit` are left out too.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        cost: str | None = None,
        method: str | None = None,
        methods: Sequence[str] = (),
        ignore: Sequence[str] = (),
        maximise: bool = False,
        limit: str = "",
    ) -> None:
        if methods and (cost or method):
            raise InputError("--methods names a column of costs for each method, so give neither --cost nor --method")
        self._sheet = sheet = read_sheet(path, expect=[*methods, *filter(None, (cost, method))])
        self._sign = -1 if maximise else 1
        if methods:
            self.cost_name, self.methods = "cost", [sheet.names[sheet.index(name)] for name in methods]
            self._rows, self._method_of = np.divmod(np.arange(len(sheet) * len(methods)), len(methods))
            self._costs = np.column_stack([self._read_costs(name) for name in methods]).ravel()
            taken = list(methods)
        else:
            taken = [_column(sheet, "cost", cost), _column(sheet, "method", method)]
            self.cost_name, names = taken[0], read_texts(sheet, taken[1])
            for row in (row for row, name in enumerate(names) if name is None):
                raise sheet.error(row, f"{taken[1]} is missing")
            self.methods = sorted(set(names))
            self._rows, self._method_of = np.arange(len(sheet)), np.searchsorted(np.array(self.methods, object), names)
            self._costs = self._read_costs(taken[0])
        limited = [name for name in sheet.names if variable_of(name) in re.findall(r"\w+", limit.lower())]
        self._find_problems([*taken, *ignore, *limited * (not methods and not problem_column(sheet))])
        sizes = len(self._points), len(self.methods)
        if sizes[0] > MOST_PROBLEMS or sizes[1] > MOST_METHODS or sizes[0] * sizes[1] > MOST_COSTS:
            limits = f"{MOST_PROBLEMS:,} problems, {MOST_METHODS:,} methods and {MOST_COSTS:,} pairs of them"
            raise InputError(f"{path} has {sizes[0]:,} problems and {sizes[1]:,} methods; the limits are {limits}")
        if (~np.isnan(self._by_pair(self._costs))).sum(axis=1).max() < 2:
            raise InputError(f"no problem in {path} has costs of two methods; --ignore any column that holds a result")
        self.advisor = functools.lru_cache(8)(self._fit)

    def __len__(self) -> int:
        return len(self._points)

    def recommend(self, problems: Sheet, limit: str = "") -> list[Recommendation]:
        """For each row. `limit` is a formula of the table's columns, such as "error < 1e-6"."""
        advisor, points = self.advisor(limit), np.hstack([self._feature(problems, name) for name in self.features])
        choice = advisor.choose(points)
        familiar = self._is_familiar(points, advisor)
        similar = familiar / choice.weights.power(2).sum(axis=1)
        # The confidence was calibrated on known problems, so it says nothing of a guess.
        choice = choice._replace(confidences=np.minimum(choice.confidences, np.where(familiar, 1, 0.5)))
        return [
            Recommendation(
                self.methods[method], float(confidence), round(count), self._sign * float(cost), float(chance)
            )
            for method, confidence, chance, cost, count in zip(*choice[:4], similar, strict=True)
        ]

    def column_for(self, problems: Sheet, feature: str) -> str | None:
        """Its name among the new problems' columns, where it may be spelled as in a formula."""
        return next((name for name in (feature, variable_of(feature)) if name in problems), None)

    def _feature(self, problems: Sheet, feature: str) -> Floats:
        """One that was the same in all the known problems need not be given."""
        name, kinds, known = self.column_for(problems, feature), self.features[feature], self._encoded[feature]
        if name is None and (known == known[0]).all():
            return np.tile(known[0], (len(problems), 1))
        if name is None:
            raise InputError(f"{problems.path} has no column {feature!r}; add it, with ? if unknown, or --ignore it")
        column = read_texts(problems, name) if kinds else read_column(problems, name)
        if not kinds and column.dtype == object:
            raise InputError(f"{problems.path}: {name} must hold numbers, as it does in {self._sheet.path}")
        return encoded(column, kinds)

    def _find_problems(self, left_out: list[str]) -> None:
        sheet = self._sheet
        label = problem_column(sheet)
        columns = input_columns(sheet, [*left_out, *filter(None, [label])])
        keys = map(folded, sheet.text(label)) if label else zip(*(map(str, c) for c in columns.values()), strict=True)
        numbers: dict[Any, int] = {}
        problem_of = np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)
        self.features: dict[str, list[str]] = {}  # with the categories of those that are text
        self._encoded: dict[str, Floats] = {}
        for name, column in columns.items():
            filled = ~is_missing(column)  # a feature need not be repeated in every run
            values = np.full(len(numbers), None if column.dtype == object else np.nan)
            values[problem_of[filled]] = column[filled]
            if (values[problem_of[filled]] == column[filled]).all():
                self.features[name] = categories(values)
                self._encoded[name] = encoded(values, self.features[name])
        if not self.features:
            raise InputError(f"{sheet.path} has no column that describes the problems, the same in all their runs")
        self._points = np.hstack(list(self._encoded.values()))
        self._pairs = problem_of[self._rows] * len(self.methods) + self._method_of

    def _read_costs(self, name: str) -> Floats:
        costs = read_column(self._sheet, name, gaps=GAPS | _FAILURES, remedy="write inf or timeout for a failure")
        if costs.dtype == object:
            raise InputError(f"{self._sheet.path}: {name} must hold numbers")
        return np.where([cell.lower() in _FAILURES for cell in self._sheet.text(name)], np.inf, self._sign * costs)

    def _by_pair(self, values: Floats) -> Floats:
        """(problems, methods): the mean over each pair's runs, or NaN if it has none."""
        known, size = ~np.isnan(values), len(self) * len(self.methods)
        sums, counts = (np.bincount(self._pairs[known], each, size) for each in (values[known], None))
        return np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0).reshape(len(self), -1)

    def _fit(self, limit: str) -> Advisor:
        within = self._by_pair(self._within(limit)) if limit else None
        return Advisor().fit(self._points, self._by_pair(self._costs), within)

    def _within(self, limit: str) -> Floats:
        """1 for each run that kept to the limit, 0 if it broke it or failed, and NaN if that is not known."""
        names = {variable_of(name): name for name in self._sheet.names}
        formula = Formula(limit, {*names, "cost"}, logic=True)
        if not formula.used or not re.search("[<>=]", limit):
            raise InputError(f"write --limit as a comparison, like 'error < 1e-6' or 'cost < 60', not {limit!r}")
        values = {}
        for word in formula.used:
            is_cost = names.get(word, self.cost_name) == self.cost_name
            values[word] = self._sign * self._costs if is_cost else read_column(self._sheet, names[word])[self._rows]
            if values[word].dtype == object:
                raise InputError(f"--limit needs numbers, and {word} holds text")
        unknown = np.isnan(list(values.values())).any(axis=0)
        return np.where(np.isinf(self._costs), 0, np.where(unknown, np.nan, formula(values) != 0))

    def _is_familiar(self, points: Floats, advisor: Advisor) -> Any:
        """False for a category never seen, or a number far outside the known ones of a feature that may matter.

        Far is by more than the outermost tenth of them spans. A feature that never varied may matter.
        """
        least, low, high, most = np.nanquantile(self._points, [0, 0.1, 0.9, 1], axis=0)
        matters = (advisor.forest_.importances > 0.05 / points.shape[1]) | (least == most)
        strange = (matters & ((points < 2 * least - low) | (points > 2 * most - high))).any(axis=1)
        ends = np.cumsum([each.shape[1] for each in self._encoded.values()])
        for kinds, flags in zip(self.features.values(), np.split(points, ends[:-1], axis=1), strict=True):
            strange |= bool(kinds) & ~flags.any(axis=1)
        return ~strange


def problem_column(sheet: Sheet) -> str | None:
    return next((name for name in _USUAL_NAMES["problem"] if name in sheet), None)


def _column(sheet: Sheet, role: str, given: str | None) -> str:
    for name in [given] if given else (name for name in _USUAL_NAMES[role] if name in sheet):
        return sheet.names[sheet.index(name)]
    raise InputError(
        f"{sheet.path} has no column {role!r}; name it with --{role}, or name a column of costs for each method with "
        f"--methods. Its columns are {', '.join(sheet.names)}"
    )
