"""The one reader of TOML files. Keys may be in any letter case, with hyphens, spaces or underscores."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from picosla.errors import InputError
from picosla.files import PathLike, check_input

Kinds = type | tuple[type, ...]

MOST_BYTES = 4_000_000
REQUIRED: Any = object()

_KIND_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: "a list in [ ]",
    dict: "a [section]",
}


def read_toml(path: PathLike) -> "Document":
    path = check_input(
        Path(path), most_bytes=MOST_BYTES, too_large=f"{MOST_BYTES:,} bytes, too large for a TOML description"
    )
    try:
        return Document(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{path} is not TOML: {error}. Write lines like `actions = 16`, `range = [0.5, 3]` "
            "or `settle = '15ms'`, with decimal points, and true and false in lower case"
        ) from None


class Document:
    """A TOML file, or a section of one. Every error names the file and the key."""

    def __init__(self, content: Mapping[str, Any], path: Path, where: str = "") -> None:
        self.path, self._where = path, where
        self._values: dict[str, Any] = {}
        self._spellings: dict[str, str] = {}
        for spelling, value in content.items():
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
        return value

    def values(self, known: Mapping[str, Kinds]) -> dict[str, Any]:
        """All that is given. A key that is not known is refused."""
        self.allow_only(*known)
        return {key: self.get(key, known[key]) for key in self}

    def allow_only(self, *known: str) -> None:
        for key in self:
            if key not in known:
                near = difflib.get_close_matches(key, known, 1)
                cure = f"did you mean {near[0]}?" if near else f"the keys here are {', '.join(known)}"
                self.refuse(key, f"is not known; {cure}")

    def section(self, key: str) -> "Document":
        """`[key]`, which is empty if it is absent."""
        return Document(self.get(key, dict, {}), self.path, f"{self._where}{self.spelling(key)}.")

    def sections(self, key: str) -> list["Document"]:
        """Each `[[key]]`."""
        entries = self.get(key, list, [])
        if not all(isinstance(entry, dict) for entry in entries):
            self.refuse(key, f"must be a series of sections, each headed [[{key}]]")
        where = self._where + self.spelling(key)
        return [Document(entry, self.path, f"{where}[{number}].") for number, entry in enumerate(entries, 1)]

    def beside(self, name: str) -> str:
        """The file of that name beside this one, if there is one. Otherwise the name, which may be a built-in's."""
        neighbour = self.path.parent / name
        return str(neighbour) if neighbour.is_file() else name

    def place(self, key: str) -> str:
        """The file and the key, to begin a message."""
        return f"{self.path}: {self._where}{self.spelling(key)}"

    def refuse(self, key: str, complaint: str) -> NoReturn:
        raise InputError(f"{self.place(key)} {complaint}")
