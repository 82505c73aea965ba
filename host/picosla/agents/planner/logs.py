"""Rules about one column of a CSV file or of a run."""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.agents.columns import ROW_NAMES, as_labels, is_missing, read_column
from picosla.agents.planner.attributes import FEW_VALUES, Attribute
from picosla.agents.planner.banding import banded
from picosla.agents.planner.induction import MOST_CLASSES, ROWS_AT_ONCE, Induction, Settings
from picosla.agents.planner.scoring import Score
from picosla.agents.planner.theory import Theory
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers import units
from picosla.readers.sheets import read_sheet
from picosla.runs.recorded import load

_LOG = logging.getLogger(__name__)
_OUTCOME_BANDS, _EXACT_OUTCOMES = 4, 8
_NAMES_PER_ROW = 0.5  # text that repeats less than this is a label for the row, like a time
_BLOCKS, _FOLDS = 100, 5  # Every fifth block of rows is held out, since neighbouring rows of a log are alike.
_FEWEST_TO_HOLD_OUT = 20


@dataclass(frozen=True)
class Findings:
    theory: Theory
    rows: int
    sampled: int  # those that were learned from; fewer only past the learner's memory
    importances: dict[str, float]  # of each input, as `TheoryLearner.feature_importances_`; the greatest first
    target: str | None  # what made the run, as in its summary
    held_out: Score | None  # of a quicker fit to four fifths of the rows, on the rest; None if there are too few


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

    outcomes = as_labels(log.read(predict))
    rows = np.flatnonzero(log.follows) if next_row else np.arange(len(outcomes))
    outcomes = outcomes[rows + next_row]
    known = ~is_missing(outcomes)
    if not known.any():
        raise InputError(f"{path} has no values of {predict} to learn from")
    if not known.all():
        _LOG.info("%s rows with no %s are left out", f"{np.count_nonzero(~known):,}", predict)
    rows, outcomes = rows[known], outcomes[known]
    outcome = _outcome(f"the next {predict}" if next_row else predict, outcomes, bins)

    labels, every = outcome.slots_of(outcomes), np.arange(len(rows))

    def at(places: NDArray[Any]) -> list[NDArray[Any]]:
        return [column[rows[places]] for column in columns.values()]

    def learned(places: NDArray[Any], effort: int) -> Induction:
        induction = Induction(list(columns), predict, replace(settings, effort=effort))
        for piece in np.array_split(places, 1 + len(places) // (ROWS_AT_ONCE + 1)):
            induction.take(at(piece), labels[piece], np.arange(len(outcome.values)))
        induction.fit()
        return induction

    score = None
    if len(rows) >= _FEWEST_TO_HOLD_OUT:
        folds = np.random.default_rng(0).permutation(min(_BLOCKS, len(rows))) % _FOLDS
        held = folds[every * len(folds) // len(rows)] == 0
        trial = learned(every[~held], 1 + settings.effort // 3)
        slots, theory = trial.slots(at(held)), trial.theories[0]
        score = Score.of(theory.chances(slots), theory.baseline().chances(slots), outcomes=labels[held])
    induction = learned(every, settings.effort)
    induction.recount(at(every), labels)
    theory = induction.theories[0]
    theory.outcome = outcome
    importances = sorted(zip(columns, induction.importances().tolist(), strict=True), key=lambda each: -each[1])
    return Findings(theory, len(rows), int(induction.memory.counts.sum()), dict(importances), log.target, score)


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
    read = functools.partial(read_column, sheet)
    named = [name for name in sheet.names if name.casefold() not in ROW_NAMES]
    return _Log(named, lambda name: sheet.names[sheet.index(name)], read, np.ones(len(sheet) - 1, np.bool_))


def _run_log(path: Path) -> _Log:
    run = load(path)
    follows = np.diff(run.iterations) == 1
    space = run.settings.space
    has_axes = space.by_name or len(space.axes) > 1
    columns: dict[str, NDArray[Any]] = dict(run.values) if has_axes else {}
    repeated = {"action": run.actions} if space.is_small and not space.by_name else dict(columns)
    columns = repeated | columns
    if len(run.switches):
        columns["bank"] = run.banks
    responses: dict[str, NDArray[Any]] = {"penalty": run.penalties}
    if run.readings is not None:
        responses["reading"] = run.readings
    for name, column in (repeated | responses).items():
        columns[f"last_{name}"] = np.append(np.nan, np.where(follows, column[:-1], np.nan))[: len(column)]
    usual = list(columns)  # the rest would only restate the response, or date the rules
    columns = dict(run.inputs) | columns | responses | {"iteration": run.iterations}
    if space.is_small:
        columns["action"] = run.actions
    spellings = {name.lower(): name for name in columns}

    def find(name: str) -> str:
        if name.strip().lower() not in spellings:
            raise InputError(f"{path} has no column {name!r}; its columns are {', '.join(columns)}")
        return spellings[name.strip().lower()]

    return _Log(usual, find, columns.__getitem__, follows, run.summary["target"])
