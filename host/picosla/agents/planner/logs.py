"""Rules about one column of a CSV file or of a run."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.agents.planner.attributes import FEW_VALUES, Attribute
from picosla.agents.planner.banding import banded
from picosla.agents.planner.induction import MOST_CLASSES, ROWS_AT_ONCE, Induction, Settings
from picosla.agents.planner.theory import Theory
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers import units
from picosla.readers.sheets import read_sheet
from picosla.runs.recorded import load

_LOG = logging.getLogger(__name__)
_OUTCOME_BANDS, _EXACT_OUTCOMES = 4, 8
_NAMES_PER_ROW = 0.5  # text that repeats less than this is a label for the row, like a time
_GAPS = frozenset(["nan", "na", "n/a", "#n/a", "null"])  # as programs and spreadsheets write a missing number


@dataclass(frozen=True)
class Findings:
    theory: Theory
    rows: int
    sampled: int  # those that were learned from; fewer only past the learner's memory
    importances: dict[str, float]  # of each input, as `TheoryLearner.feature_importances_`; the greatest first
    target: str | None  # what made the run, as in its summary


@dataclass(frozen=True)
class _Log:
    usual_inputs: Sequence[str]
    find: Callable[[str], str]  # a column's own spelling
    read: Callable[[str], NDArray[Any]]  # numbers with NaN, or text with None
    follows: NDArray[np.bool_]  # whether each row but the first came straight after the one above
    target: str | None = None


def find_rules(
    path: PathLike,
    predict: str,
    *,
    inputs: Sequence[str] = (),
    ignore: Sequence[str] = (),
    next_row: bool = False,
    bins: int | None = None,
    **options: Any,
) -> Findings:
    """With `next_row`, a row predicts the column in the row below. `options` are those of `TheoryLearner`."""
    settings = Settings(**options)
    bins = None if bins is None else units.whole("--bins", bins, 2, FEW_VALUES)
    inputs, ignore = ([names] if isinstance(names, str) else names for names in (inputs, ignore))
    log = _run_log(Path(path)) if Path(path).suffix.lower() == ".sla" else _sheet_log(path, predict)
    predict = log.find(predict)
    left_out = {*map(log.find, ignore), *([] if next_row else [predict])}
    columns = {name: log.read(name) for name in map(log.find, inputs or log.usual_inputs) if name not in left_out}
    for name, column in list(columns.items()):
        if not inputs and column.dtype == object and len(set(column)) > max(FEW_VALUES, _NAMES_PER_ROW * len(column)):
            _LOG.info("%s is left out: it is text that hardly repeats", name)
            del columns[name]
    if not columns:
        raise InputError(f"{path} has no column left to predict {predict} from")

    outcomes = log.read(predict)
    rows = np.flatnonzero(log.follows) if next_row else np.arange(len(outcomes))
    outcomes = outcomes[rows + next_row]
    known = np.not_equal(outcomes, np.array(None)) if outcomes.dtype == object else ~np.isnan(outcomes)
    if not known.any():
        raise InputError(f"{path} has no values of {predict} to learn from")
    if not known.all():
        _LOG.info("%s rows with no %s are left out", f"{np.count_nonzero(~known):,}", predict)
    rows, outcomes = rows[known], outcomes[known]
    outcome = _outcome(f"the next {predict}" if next_row else predict, outcomes, bins)

    induction, classes = Induction(list(columns), predict, settings), np.arange(len(outcome.values))
    for start in range(0, len(rows), ROWS_AT_ONCE):
        piece = slice(start, start + ROWS_AT_ONCE)
        induction.take((column[rows[piece]] for column in columns.values()), outcome.slots_of(outcomes[piece]), classes)
    induction.fit()
    theory = induction.theories[0]
    theory.outcome = outcome
    importances = sorted(zip(columns, induction.importances().tolist(), strict=True), key=lambda each: -each[1])
    return Findings(theory, len(rows), sum(theory.rules[0].matches.values()), dict(importances), log.target)


def _outcome(name: str, outcomes: NDArray[Any], bins: int | None) -> Attribute:
    if outcomes.dtype != object:
        few = len(np.unique(outcomes)) <= _EXACT_OUTCOMES
        return banded(name, outcomes, bands=bins or (_EXACT_OUTCOMES if few else _OUTCOME_BANDS))
    values = sorted(set(outcomes))
    if len(values) > MOST_CLASSES:
        raise InputError(f"{name} has {len(values):,} different texts, and the limit is {MOST_CLASSES}")
    return Attribute(name, tuple(values))


def _sheet_log(path: PathLike, predict: str) -> _Log:
    sheet = read_sheet(path, expect=[predict])

    def read(name: str) -> NDArray[Any]:
        spellings, filled = Counter(sheet.text(name)), sheet
        if gaps := {text for text in spellings if text.lower() in _GAPS}:
            columns = list(sheet.columns)
            columns[sheet.index(name)] = ["" if text in gaps else text for text in sheet.text(name)]
            filled = replace(sheet, columns=tuple(columns))
        if filled.is_numeric(name):
            return filled.numbers(name, allow_empty=True)
        commonest = {text.casefold(): text or None for text, _ in reversed(spellings.most_common())}
        same = {text: commonest[text.casefold()] for text in spellings}
        return np.array([same[text] for text in sheet.text(name)], object)

    named = [name for name in sheet.names if name]
    return _Log(named, lambda name: sheet.names[sheet.index(name)], read, np.ones(len(sheet) - 1, np.bool_))


def _run_log(path: Path) -> _Log:
    run = load(path)
    follows = np.diff(run.iterations) == 1
    columns: dict[str, NDArray[Any]] = {"action": run.actions}
    if run.grid and len(run.grid) > 1:
        columns |= dict(zip("xyz", np.unravel_index(run.actions, run.grid), strict=False))
    if len(run.switches):
        columns["bank"] = run.banks
    responses: dict[str, NDArray[Any]] = {"penalty": run.penalties}
    if run.readings is not None:
        responses["reading"] = run.readings
    for name, column in {"action": run.actions, **responses}.items():
        columns[f"last_{name}"] = np.append(np.nan, np.where(follows, column[:-1], np.nan))[: len(column)]
    usual = list(columns)  # a response is not an input to itself, and the iteration would only date the rules
    columns |= responses | {"iteration": run.iterations}

    def find(name: str) -> str:
        if name.strip().lower() not in columns:
            raise InputError(f"{path} has no column {name!r}; its columns are {', '.join(columns)}")
        return name.strip().lower()

    return _Log(usual, find, columns.__getitem__, follows, run.summary["target"])
