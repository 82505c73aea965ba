"""The one reader of TOML files. Keys may be in any letter case, with hyphens, spaces or underscores."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, NoReturn

from picosla.errors import InputError
from picosla.files import PathLike, check_input

Kinds = type | tuple[type, ...]

MOST_BYTES = 4_000_000
REQUIRED: Any = object()

_BACKSLASH_CURE = "Put a path with backslashes in 'single quotes', or write it with /"
_KIND_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: "a list in [ ]",
    dict: "a [section]",
}
# Common mistakes in a line of TOML, each with the advice to give.
_SLIPS = {
    "[“”„‘’]": "Type straight quotes in place of the curly ones",
    "\u00a0": "It has a no-break space; type its spaces again",
    r"\\": _BACKSLASH_CURE,
    r"=\s*-?\d+,\d": "Write a number with a decimal point, and a list in [ ]",
    r"=\s*(True|TRUE|False|FALSE|yes|no)\b": "Write true or false, in lower case",
}


def read_toml(path: PathLike) -> "Document":
    path = check_input(path, most_bytes=MOST_BYTES, too_large=f"{MOST_BYTES:,} bytes, too large for a TOML description")
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.rstrip().split("\n")[: int(place[1]) if place else None][-1]
        usual = "Write lines like `actions = 16`, `range = [0.5, 3]` or `settle = '15ms'`"
        cure = next((cure for slip, cure in _SLIPS.items() if re.search(slip, line)), usual)
        raise InputError(f"{path} is not TOML: {error}. {cure}") from None
    return Document(content, path)


def _composed(value: Any) -> Any:
    """Text with each accent in one form, so that names compare equal however they were typed."""
    if isinstance(value, list):
        return list(map(_composed, value))
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


class Document:
    """A TOML file, or a section of one. Every error names the file and the key."""

    def __init__(self, content: Mapping[str, Any], path: Path, where: str = "") -> None:
        self.path, self._where = path, where
        self._values: dict[str, Any] = {}
        self._spellings: dict[str, str] = {}
        for spelling, value in content.items():
            spelling = _composed(spelling)
            key = re.sub(r"[-\s]+", "_", spelling.strip().lower())
            if key in self._values:
                self.refuse(key, f"is also given as {spelling}; keep one")
            self._values[key], self._spellings[key] = value, spelling

    def __iter__(self) -> Iterator[str]:
        """The keys, in lower case with underscores."""
        return iter(self._values)

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def spelling(self, key: str) -> str:
        """The key as the user wrote it, for keys that are the user's own names."""
        return self._spellings.get(key, key)

    def get(self, key: str, kinds: Kinds, default: Any = REQUIRED) -> Any:
        """The value, which must be of one of these kinds. `float` admits whole numbers too."""
        kinds = kinds if isinstance(kinds, tuple) else (kinds,)
        wanted = " or ".join(_KIND_WORDS[kind] for kind in kinds)
        if key not in self._values:
            if default is REQUIRED:
                self.refuse(key, f"is missing; add it, as {wanted}")
            return default
        value = self._values[key]
        if type(value) not in kinds and not (type(value) is int and float in kinds):
            self.refuse(key, f"must be {wanted}, not {str(value)[:60]!r}")
        return _composed(value)

    def values(self, known: Mapping[str, Kinds]) -> dict[str, Any]:
        """Every key that the file gives, with its value. A key that is not in `known` is refused."""
        self.allow_only(*known)
        return {key: self.get(key, known[key]) for key in self}

    def allow_only(self, *known: str) -> None:
        for key in self:
            if key not in known:
                near = difflib.get_close_matches(key, known, 1)
                cure = f"did you mean {near[0]}?" if near else f"the keys here are {', '.join(known)}"
                self.refuse(key, f"is not known; {cure}")

    def section(self, key: str) -> "Document":
        """The section `[key]`, or an empty one if the file has none."""
        return Document(self.get(key, dict, {}), self.path, f"{self._where}{self.spelling(key)}.")

    def sections(self, key: str) -> list["Document"]:
        """Every section headed `[[key]]`."""
        entries = self._values.get(key, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            self.refuse(key, f"must be a series of sections, each headed [[{key}]]")
        where = self._where + self.spelling(key)
        return [Document(entry, self.path, f"{where}[{number}].") for number, entry in enumerate(entries, 1)]

    def file(self, key: str) -> str:
        """The key's value as a path beside this file, if that exists. If not, the value, which may name a built-in."""
        self.get(key, str)
        name = self._values[key]  # as it was typed, since a file system may tell two forms of an accent apart
        if re.search("[\0-\x1f]", name):  # TOML reads the \n of "tables\new.csv" as a new line
            self.refuse(key, f"reads as {name!r}. {_BACKSLASH_CURE}")
        neighbour = self.path.parent / PureWindowsPath(name).as_posix()
        return str(neighbour) if neighbour.is_file() else name

    def place(self, key: str) -> str:
        """The file and the key, to begin a message."""
        return f"{self.path}: {self._where}{self.spelling(key)}"

    def refuse(self, key: str, complaint: str) -> NoReturn:
        raise InputError(f"{self.place(key)} {complaint}")
