"""A grid of readings with its two axes along the edges, such as an eye scan, among lines of other text."""

import re
from collections.abc import Iterator
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import NamedTuple

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers.footers import is_statistic
from picosla.readers.numerals import looks_numeric
from picosla.readers.rows import NoHeaderError, Page, read_page, used_width
from picosla.readers.sheets import Sheet

_MOST_HINT_BYTES = 8 << 20
_SLASH = re.compile(r"[/\\](?![^()\[\]]*[)\]])")  # but not that of a unit such as (m/s)


class _TopEdge(NamedTuple):
    separator: str
    line: int
    corner: str
    places: list[str]


def read_matrix(path: PathLike) -> Sheet:
    """A row for each reading: its place down the left edge, its place along the top, and the reading.

    A corner such as "level/phase" names the first two columns. Otherwise they are x and y.
    """
    return read_page(path, _parse)


def looks_like_matrix(path: PathLike) -> bool:
    """For a hint, so a large file is not read again."""
    try:
        return Path(path).stat().st_size < _MOST_HINT_BYTES and bool(read_matrix(path))
    except (OSError, ValueError):
        return False


def _top_edges(page: Page, separator: str) -> Iterator[_TopEdge]:
    """Each row of numbers that has a corner, and is above a row that begins with a number."""
    after_numbers = False
    for (line, edge), (_, below) in pairwise(page.top_rows(separator)):
        edge = edge[: used_width(edge)]
        begins_with_number = looks_numeric(edge[0])
        if begins_with_number and not after_numbers and len(edge) == used_width(below) - 1:
            edge = ["", *edge]  # the empty corner took no room
        if len(edge) > 2 and not looks_numeric(edge[0]) and all(map(looks_numeric, [*edge[1:], below[0]])):
            yield _TopEdge(separator, line, edge[0], edge[1:])
        after_numbers = begins_with_number


def _parse(page: Page) -> Sheet:
    edges = next(filter(None, (list(_top_edges(page, separator)) for separator in page.separators)), None)
    if not edges:
        raise NoHeaderError(
            f"{page.path} has no matrix. It needs a top row of numbers, after a corner cell that is empty or text, "
            "and below it rows as wide that each begin with a number"
        )
    # The text above may hold a few numbers too.
    separator, top, corner, across = max(edges, key=lambda edge: len(edge.places))
    lines: list[int] = []
    down: list[str] = []
    readings: list[str] = []
    ended = False
    for line, row in dropwhile(lambda row: row[0] <= top, page.rows(separator)):
        place, *cells = row[: used_width(row)]
        ended = ended or not looks_numeric(place)
        if ended:
            if len(cells) == len(across) and all(map(looks_numeric, cells)) and not is_statistic(place):
                cause = f"{place!r} begins a row of numbers that is not part of the matrix on line {top}"
                raise InputError(f"{page.path}, line {line}: {cause}; a file may hold one matrix")
        elif len(cells) != len(across):
            raise InputError(
                f"{page.path}, line {line}: {len(cells)} readings, but line {top} has {len(across)} places"
            )
        else:
            lines += [line] * len(across)
            down += [place] * len(across)
            readings += cells
    names = [name.strip() for name in _SLASH.split(corner.lstrip("# "))]
    if not len(names) == len({name.casefold() for name in names} - {"", "reading"}) == 2:
        names = ["x", "y"]
    columns = down, across * (len(down) // len(across)), readings
    return Sheet(page.path, (*names, "reading"), columns, lines, top, separator)
