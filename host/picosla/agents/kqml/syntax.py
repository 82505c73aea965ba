"""KQML's string syntax: words, strings, quotations and lists, read and printed within limits."""

import math
import re
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TypeAlias

from picosla.errors import InputError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32

# The specification's word characters, and also "|", which other implementations use.
_WORD = re.compile(r"[A-Za-z0-9<>=+\-*/&^~_@$%:.!?|]+")
_SPACE = re.compile(r"[ \t\r\n\f\v]*")
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"', re.DOTALL)
_COUNT = re.compile(r"#([0-9]{0,8})")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class MessageError(InputError):
    """Text that is not KQML, or a message past the limits."""


class Word(str):
    """A bare word, such as `tell` or `0.25`. A plain `str` is printed in quotes."""

    __slots__ = ()

    def __new__(cls, text: str) -> "Word":
        if not _WORD.fullmatch(text):
            raise MessageError(f"{text[:40]!r} is not a KQML word: use letters, digits and <>=+-*/&^~_@$%:.!?")
        return super().__new__(cls, text)


@dataclass(frozen=True)
class Quoted:
    """An expression behind a quote, a backquote or a comma."""

    mark: str
    expression: "Expression"


Expression: TypeAlias = "str | Quoted | tuple[Expression, ...]"


def number(expression: object) -> float:
    """The finite number that a word spells."""
    try:
        value = float(expression) if isinstance(expression, Word) else math.nan
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise MessageError(f"expected a number, not {repr(expression)[:40]}")
    return value


def to_expression(value: object, depth: int = 0) -> Expression:
    """Turn numbers into words, truth values into `t` and `nil`, and lists into tuples."""
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, bool):
        return Word("t" if value else "nil")
    if isinstance(value, Real):
        return Word(str(int(value)) if isinstance(value, Integral) else repr(float(value)))
    if depth >= MAX_DEPTH:
        raise MessageError(f"a message may nest {MAX_DEPTH} deep at most")
    if isinstance(value, Quoted):
        return Quoted(value.mark, to_expression(value.expression, depth + 1))
    if isinstance(value, list | tuple):
        return tuple(to_expression(item, depth + 1) for item in value)
    raise MessageError(f"a message cannot hold a {type(value).__name__}")


def show(expression: Expression) -> str:
    """The text that `Reader` reads back as the same expression."""
    if isinstance(expression, Word):
        return str(expression)
    if isinstance(expression, str):
        return '"' + expression.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(expression, Quoted):
        return expression.mark + show(expression.expression)
    return "(" + " ".join(map(show, expression)) + ")"


class Reader:
    """Reads one list from text that arrives in pieces, without recursion and without reading a token twice."""

    def __init__(self) -> None:
        self.rest = ""
        self._size = 0
        self._open: list[list[Expression] | str] = []  # unfinished lists, and marks that await an expression

    def feed(self, text: str) -> tuple[Expression, ...] | None:
        """The list, once it has closed. What follows it is left in `rest`."""
        self._size += len(text.encode(errors="replace"))
        if self._size > MAX_BYTES:
            raise MessageError(f"a message may hold {MAX_BYTES:,} bytes at most")
        text, at = self.rest + text, 0
        while (at := _skip_space(text, at)) < len(text):
            first = text[at]
            if not self._open and first != "(":
                raise MessageError(f"a message starts with '(', not {text[at : at + 20]!r}")
            if first in "('`,":
                self._begin(first)
                at += 1
                continue
            token = (self._close(), at + 1) if first == ")" else _atom(text, at)
            if token is None:
                break
            value, at = token
            if not self._open and isinstance(value, tuple):
                self.rest = text[at:]
                return value
            while isinstance(parent := self._open[-1], str):
                value = Quoted(parent, value)
                self._open.pop()
            parent.append(value)
        self.rest = text[at:]
        return None

    def _begin(self, mark: str) -> None:
        if len(self._open) >= MAX_DEPTH:
            raise MessageError(f"a message may nest {MAX_DEPTH} deep at most")
        if mark == "," and self._open.count("`") <= self._open.count(","):
            raise MessageError("a comma needs a backquote before it")
        self._open.append([] if mark == "(" else mark)

    def _close(self) -> Expression:
        items = self._open.pop()
        if isinstance(items, str):
            raise MessageError(f"nothing follows {items!r}")
        return tuple(items)


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _atom(text: str, at: int) -> tuple[Expression, int] | None:
    """The word or string at `at`, and where it ends. None if more of it may follow."""
    if word := _WORD.match(text, at):
        return (Word(word[0]), word.end()) if word.end() < len(text) else None
    if text[at] == '"':
        string = _STRING.match(text, at)
        return (_ESCAPE.sub(r"\1", string[1]), string.end()) if string else None
    count = _COUNT.match(text, at)
    if not count:
        raise MessageError(f"{text[at]!r} may stand only inside a string")
    if count.end() == len(text):
        return None
    if not count[1] or text[count.end()] != '"' or int(count[1]) > MAX_BYTES:
        raise MessageError(f'a counted string is written #3"abc, with {MAX_BYTES:,} characters at most')
    start = count.end() + 1
    end = start + int(count[1])
    return (text[start:end], end) if end <= len(text) else None
