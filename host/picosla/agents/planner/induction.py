"""Theories from rows of text and numbers. `TheoryLearner` and `find_rules` are both made of this."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.agents.planner.attributes import MOST_VALUES, Attribute, Floats, Ints, Language
from picosla.agents.planner.banding import attribute_of
from picosla.agents.planner.memory import Memory
from picosla.agents.planner.scoring import check_encoding
from picosla.agents.planner.search import best_theories
from picosla.agents.planner.theory import MOST_RULES, Theory
from picosla.errors import InputError
from picosla.readers import units

MOST_CLASSES = 256
MOST_COLUMNS = 1000
ROWS_AT_ONCE = 1 << 17

_USUAL_ROWS = 30_000  # more are given more effort
_REVISE_AFTER = 0.05  # new rows, as a share of those remembered
_STEP_EFFORT = 0.05  # of a whole fit's
_SHUFFLED_ROWS = 20_000


@dataclass
class Settings:
    """The parameters of `TheoryLearner`."""

    encoding: str = "terms"
    keep: int = 3
    max_rules: int = 100
    memory: int = 100_000
    effort: int = 4000
    random_state: int | None = 0

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        self.keep, self.effort = units.whole("keep", self.keep, 1), units.whole("effort", self.effort, 1)
        self.max_rules = units.whole("max_rules", self.max_rules, 1, MOST_RULES)
        self.memory = units.whole("memory", self.memory, 100)
        if self.random_state is not None:
            self.random_state = units.whole("random_state", self.random_state, 0)


class Induction:
    """A column is text if it holds anything but numbers and gaps."""

    def __init__(self, names: Sequence[str], outcome: str, settings: Settings) -> None:
        if len(names) > MOST_COLUMNS:
            raise InputError(f"there are {len(names):,} columns, and the limit is {MOST_COLUMNS:,}")
        self.names, self._outcome, self.settings = list(names), outcome, settings
        self.memory = Memory(len(names) + 1, settings.memory, settings.random_state)
        self.theories: list[Theory] = []
        self._pending: list[Floats] = []
        self._new_rows = 0  # since the last revision
        self._class_numbers: dict[Any, int] = {}
        self._words: dict[int, dict[str, int]] = {}  # for each column of text, the number that stands for a word

    def take(self, columns: Iterable[NDArray[Any]], outcomes: NDArray[Any], classes: NDArray[Any]) -> None:
        """`classes` are all that are known so far, in order."""
        if len(classes) > MOST_CLASSES:
            raise InputError(f"{self._outcome} has {len(classes):,} classes, and the limit is {MOST_CLASSES}")
        stored = [self._stored(at, column) for at, column in enumerate(columns)]
        numbers = [self._class_numbers.setdefault(label, len(self._class_numbers)) for label in classes.tolist()]
        self._pending.append(np.column_stack([*stored, np.array(numbers)[np.searchsorted(classes, outcomes)]]))
        self._new_rows += len(outcomes)
        self.classes = classes
        if len(outcomes) >= ROWS_AT_ONCE:
            self._remember()

    def fit(self) -> None:
        self._revise(self.settings.effort * max(1, self._new_rows / _USUAL_ROWS) ** 0.5)

    def revise_if_due(self) -> None:
        due = min(self.memory.shown, self.settings.memory) * _REVISE_AFTER
        if self._new_rows >= due or not self.theories or len(self.classes) > len(self.theories[0].outcome.values):
            self._revise(self.settings.effort * _STEP_EFFORT)

    def slots(self, columns: Sequence[NDArray[Any]]) -> Ints:
        """Rows as the best theory takes them. Columns that it does not test are not read."""
        theory = self.theories[0]
        slots = np.zeros((len(columns), len(columns[0])), np.intp)
        for at, attribute in enumerate(theory.language.attributes):
            if attribute.name in theory.features:
                column = _texts(columns[at]) if attribute.kind == "names" else _numbers(columns[at])
                if column is None:
                    raise InputError(f"{attribute.name} held numbers in training, and now holds text")
                slots[at] = attribute.slots_of(column)
        return slots

    def recount(self, columns: Sequence[NDArray[Any]], outcomes: NDArray[Any]) -> None:
        """Given all the rows, make the best theory's frequencies exact even though the memory holds a sample."""
        if self.memory.share < 1:
            self.theories[0].recount(self.slots(columns), np.searchsorted(self.classes, outcomes))

    def importances(self) -> Floats:
        """Permutation importance: the rise in log-loss, in bits per row, when each column is shuffled."""
        theory, chance = self.theories[0], np.random.default_rng(0)
        slots, outcomes = self._remembered(theory.language)
        picks = np.repeat(np.arange(len(outcomes)), self.memory.counts)
        picks = chance.choice(picks, min(len(picks), _SHUFFLED_ROWS), replace=False)
        slots, outcomes = slots[:, picks], outcomes[picks]

        def bits(slots: Ints) -> float:
            return -np.log2(np.maximum(theory.chances(slots)[np.arange(len(picks)), outcomes], 1e-3)).mean()

        losses, tested, usual = np.zeros(len(slots)), theory.features, bits(slots)
        for feature, attribute in enumerate(theory.language.attributes):
            if attribute.name in tested:
                shuffled = slots.copy()
                shuffled[feature] = chance.permutation(slots[feature])
                losses[feature] = max(0.0, bits(shuffled) - usual)
        return losses

    def _stored(self, at: int, column: NDArray[Any]) -> Floats:
        if at not in self._words:
            if (found := _numbers(column)) is not None:
                return found
            if not all(np.isnan(rows[:, at]).all() for rows in (self.memory.rows, *self._pending)):
                raise InputError(f"{self.names[at]} has held numbers, and now holds text")
        words = self._words.setdefault(at, {})
        texts = _texts(column)
        for text in dict.fromkeys(texts):
            if text is not None and len(words) < MOST_VALUES:
                words.setdefault(text, len(words))
        return np.array([np.nan if text is None else words.get(text, np.nan) for text in texts], np.float64)

    def _remember(self) -> None:
        if self._pending:
            self.memory.add(np.vstack(self._pending))
            self._pending = []

    def _revise(self, effort: float) -> None:
        self._remember()
        self._new_rows, rows, counts = 0, self.memory.rows, self.memory.counts
        language = Language(
            [
                Attribute(name, tuple(self._words[at]))
                if at in self._words
                else attribute_of(name, rows[:, at], rows[:, -1], counts)
                for at, name in enumerate(self.names)
            ]
        )
        kind: Any = "numbers" if self.classes.dtype.kind in "iu" else "names"
        self.theories = best_theories(
            language,
            Attribute(self._outcome, tuple(self.classes.tolist()), kind),
            *self._remembered(language),
            counts.astype(np.float64),
            earlier=self.theories,
            encoding=self.settings.encoding,
            keep=self.settings.keep,
            most_rules=self.settings.max_rules,
            effort=effort,
        )

    def _remembered(self, language: Language) -> tuple[Ints, Ints]:
        *columns, labels = self.memory.rows.T
        slots = [
            np.nan_to_num(column, nan=len(each.values)) if each.kind == "names" else each.slots_of(column)
            for each, column in zip(language.attributes, columns, strict=True)
        ]
        places = np.argsort([self._class_numbers[label] for label in self.classes.tolist()])
        return np.array(slots, np.intp), places[labels.astype(np.intp)]


def _numbers(column: NDArray[Any]) -> Floats | None:
    """None if the column holds anything but numbers and gaps."""
    if column.dtype.kind == "O":
        if not all(issubclass(kind, numbers.Real | np.bool_ | None) for kind in set(map(type, column))):
            return None
    elif column.dtype.kind not in "biuf":
        return None
    found = column.astype(np.float64)
    return np.where(np.isfinite(found), found, np.nan)


def _texts(column: NDArray[Any]) -> Sequence[str | None]:
    return [None if cell is None or cell != cell else str(cell) for cell in column.tolist()]
