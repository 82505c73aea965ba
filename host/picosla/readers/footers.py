"""Telling the rows that a spreadsheet's owner worked out, such as a total, from the data above them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from picosla.readers.numerals import decimal_marks, looks_numeric, read_number

_MOST_ROWS = 8  # of a footer
_SUMMARY = re.compile(
    r"(grand |overall |sub-?)?(totals?|totale|totaal|sum|summe|somme|som[am]|suma|gesamt(ergebnis|summe)?|average|avg"
    r"|mean|median|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|итого|среднее|[合总總][计計]|平均值?)"
    r"\.?(?P<rest>( \w+){0,2}( ?\(.*\))?) ?:?",
    re.IGNORECASE,
)
# These may as well name a setting, so they count only next to a summary.
_STATISTIC = re.compile(r"(min|max|minimum|maximum|count|n|sd|std|std\.? ?dev|stdev)\.?:?", re.IGNORECASE)


class Footer(NamedTuple):
    row: int  # the first
    label: str
    certain: bool  # a word below numbers cannot be data, but a word below other words can


def find_footer(columns: Sequence[Sequence[str]]) -> Footer | None:
    for column in columns:
        if start := _first_summary(column):
            above = set(column[:start]) - {""}
            if above and all(map(looks_numeric, above)):
                if not any(map(looks_numeric, column[start:])):
                    return Footer(start, column[start], certain=True)
            elif [cell.casefold() for cell in column].count(column[start].casefold()) == 1:
                return Footer(start, column[start], certain=False)
    labels, *others = columns
    if len(labels) > 2 and not labels[-1] and all(labels[:-1]) and any(map(_ends_in_sum_or_mean, others)):
        return Footer(len(labels) - 1, "", certain=False)
    return None


def is_statistic(cell: str) -> bool:
    """Whether it is a word, such as Total or Max, that may head a row worked out from the rows above."""
    return bool(_SUMMARY.fullmatch(cell) or _STATISTIC.fullmatch(cell))


def _first_summary(column: Sequence[str]) -> int:
    """The row at which words such as Total begin near the column's end, or 0."""
    for row in range(max(len(column) - _MOST_ROWS, 1), len(column)):
        summary = _SUMMARY.fullmatch(column[row])
        if summary and (not summary["rest"] or all(map(is_statistic, column[row:]))):
            while row and _STATISTIC.fullmatch(column[row - 1]):
                row -= 1
            return row
    return 0


def _ends_in_sum_or_mean(column: Sequence[str]) -> bool:
    if looks_numeric(column[-1]):
        with suppress(ValueError):
            marks = decimal_marks(column) or {"."}
            *values, last = (read_number(cell, marks, exponent=0) for cell in column if cell)
            results = (sum(values), sum(values) / len(values)) if len(set(values)) > 1 else ()
            decimals = len(re.sub(r"^[^.,]*[.,]?|\D", "", column[-1]))
            return any(math.isclose(last, each, abs_tol=0.51 / 10**decimals * bool(decimals)) for each in results)
    return False
