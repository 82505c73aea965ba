"""Finding the row that names a sheet's columns, and matching those names."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from picosla.errors import InputError
from picosla.readers.numerals import looks_numeric
from picosla.readers.rows import SPACES, NoHeaderError, Page, Row, used_width

_UNIT = re.compile(r" ?([(（][^()（）]*[)）]|\[[^\[\]]*\]|%)$")
_COMMENT = re.compile(r"#+(\s|$)")  # but not #3 or #N/A
_WORD = re.compile(r"[^\s,;]+(?: [(\[][^()\[\]]{0,20}[)\]])?")
_NUMBERS = re.compile(r"[\d.+-][\d\s.,;|eE+-]*")
_ROWS_COMPARED = 9  # below a row that may be the header


@dataclass(frozen=True)
class Header:
    """A row that is, or may be, the header."""

    separator: str
    line: int
    names: list[str]
    commented: bool = False  # it is behind a #
    fits: bool = False  # the rows below are as wide

    @classmethod
    def at(cls, separator: str, rows: Sequence[Row], index: int) -> "Header":
        line, names = rows[index]
        below = [row for _, row in rows[index + 1 : index + 2]]
        data = list(islice((row for _, row in rows[index + 1 :] if not _COMMENT.match(row[0])), _ROWS_COMPARED))
        # A lone # heads a column of row numbers, if the rows have a cell for it.
        numbers_rows = names[0] == "#" and data and len(data[0]) >= len(names)
        commented = names[0].startswith("#") and not (numbers_rows or names[0].startswith("# of "))
        if commented and any(bare := _uncommented(names)):
            names = bare
            # numpy writes the header as it is given, whatever separates the rows.
            if data and len(names) != len(data[0]) == len(words := _WORD.findall(" ".join(names))):
                names = words
            # QCoDeS has a second header, of labels with units.
            if below and _COMMENT.match(below[0][0]) and len(labels := _uncommented(below[0])) == len(names):
                names = list(map(with_unit, names, (name_and_unit(label)[1] for label in labels)))
        header = cls(separator, line, names, commented)
        return replace(header, fits=2 * sum(map(header.holds, data)) > len(data))

    def holds(self, row: Sequence[str]) -> bool:
        """A short row is not padded, as nothing says which cell it lacks. But LabVIEW omits an empty Comment."""
        return self._least_width <= len(row) and not any(row[len(self.names) :])

    def is_comment(self, row: Sequence[str]) -> bool:
        return bool(_COMMENT.match(row[0])) and (self.commented or len(row) == 1 or not self.holds(row))

    @cached_property
    def _least_width(self) -> int:
        width = used_width(self.names)
        return width - (width > 1 and key_of(self.names[width - 1]) == "comment")


def _uncommented(row: Sequence[str]) -> list[str]:
    first = row[0].lstrip("#").strip().strip('"')
    return [first, *row[1:]] if first or len(row) == 1 else list(row[1:])


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit and not name_and_unit(name)[1] else name


def find_header(page: Page, expect: Sequence[str], hoping: Sequence[str]) -> Header:
    return _named_header(page, expect, hoping) if expect else _any_header(page)


def name_and_unit(heading: str) -> tuple[str, str]:
    """Split a heading such as "L (µH)". The unit is '' if there is none."""
    unit = _UNIT.search(heading)
    return (heading[: unit.start()].rstrip(), unit[1].strip("()（）[] ")) if unit and unit.start() else (heading, "")


def variable_of(heading: str) -> str:
    """A column's name in a formula: "Load current (A)" is load_current."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name_and_unit(heading)[0]).lower()).strip("_")
    return name + "_" * keyword.iskeyword(name)


def _named_header(page: Page, expect: Sequence[str], hoping: Sequence[str]) -> Header:
    first, *others = list(page.separators)  # the first also stands for a single column
    tops = {separator: page.top_rows(separator) for separator in [first, *filter(page.text.__contains__, others)]}
    spaced = tops.pop(SPACES, [])
    headers = [
        Header.at(separator, rows, at)
        for separator, rows in tops.items()
        for at, (_, row) in enumerate(rows)
        if not at or not _NUMBERS.fullmatch("".join(row)) or expect[0] in row
    ]
    headers += _aligned_headers(page, spaced)
    if not headers:
        raise InputError(f"{page.path} is empty")

    def merit(header: Header) -> tuple[int, ...]:
        keys = {key for name in map(key_of, header.names) for key in (name, _UNIT.sub("", name))}
        found, width = sum(key_of(name) in keys for name in expect), sum(map(bool, header.names))
        if not found:
            return 0, header.fits and width > 1 and header.separator != SPACES, -header.line
        hoped = sum(key_of(name) in keys for name in hoping)
        return found, hoped, header.fits and width > 1, header.separator != SPACES, width, -header.line

    header = max(headers, key=merit)
    if missing := [name for name in expect if not places_of(header.names, name)]:
        raise NoHeaderError(
            f"{page.path} has no column {missing[0]!r}: line {header.line} reads {', '.join(header.names)[:200]!r}. "
            "It needs a header row, with commas, semicolons, tabs or spaces between the names, and one for each column"
        )
    return header


def _aligned_headers(page: Page, rows: Sequence[Row]) -> Iterator[Header]:
    """Any prose splits at its spaces, so they separate only where nothing else does, above rows that hold numbers."""
    texts = enumerate(page.lines(), 1)
    for at, (line, words) in enumerate(rows):
        below = next((row for _, row in rows[at + 1 :] if not _COMMENT.match(row[0])), [])
        if not any(map(looks_numeric, below)):
            continue
        text = next(text for number, text in texts if number == line)
        for names in (words, re.split(r"\s{2,}|\t", text.strip())):  # wider gaps tell apart names that hold spaces
            header = Header.at(SPACES, [(line, names), *rows[at + 1 :]], 0)
            bare = "".join(name_and_unit(name)[0] for name in header.names)
            if header.fits and len(header.names) > 1 and not re.search("[,;|]", bare):
                yield header


def _any_header(page: Page) -> Header:
    for separator in page.separators.replace(SPACES, ""):
        rows = page.top_rows(separator)
        if 2 * sum(len(row) > 1 for _, row in rows) > len(rows):
            break
    if not rows:
        raise InputError(f"{page.path} is empty")
    widths = Counter(used_width(row) for _, row in reversed(rows))
    at = next(at for at, (_, row) in enumerate(rows) if used_width(row) >= widths.most_common(1)[0][0])
    header = Header.at(separator, rows, at)
    if all(looks_numeric(cell) for cell in header.names if cell):
        raise NoHeaderError(f"{page.path}, line {header.line}: numbers where a header row should name every column")
    return header


def key_of(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name.lstrip("#") or name).replace("_", " ").casefold().split())


def places_of(names: Sequence[str], wanted: str) -> list[int]:
    keys, key = [key_of(name) for name in names], key_of(wanted)
    exact = [index for index, name in enumerate(keys) if name == key]
    return exact or [index for index, name in enumerate(keys) if _UNIT.sub("", name) == key]
