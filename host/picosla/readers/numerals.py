"""Numbers as people and spreadsheets spell them in a cell."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+))(?:[eE]([+-]?\d{1,4}))?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
# 1,234 and 1.234 are ambiguous: the mark may separate thousands or decimals.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_ACCOUNTANTS_MINUS = re.compile(r"^(?:\(([\d.,' ]+)\)|([\d.,' ]+)-)$", re.ASCII)
_TYPOGRAPHY = str.maketrans({"−": "-", "’": "'", "\u00a0": " ", "\u202f": " "})


def _bare(cell: str) -> str:
    text = (cell if cell.isascii() else cell.translate(_TYPOGRAPHY)).removesuffix("%").rstrip()
    return _ACCOUNTANTS_MINUS.sub(r"-\1\2", text) if text.endswith((")", "-")) else text


def looks_numeric(cell: str) -> bool:
    text = _bare(cell)
    return bool(_NUMBER.fullmatch(text) or _GROUPED.fullmatch(text))


def is_ambiguous(cell: str) -> bool:
    return bool(_AMBIGUOUS.fullmatch(_bare(cell)))


def decimal_marks(cells: Sequence[str]) -> set[str]:
    """The marks that these cells use, beyond doubt, for decimals."""
    texts = [text for text in map(_bare, set(cells)) if not _AMBIGUOUS.fullmatch(text)]
    return {mark for mark in ".," if any(mark in text and _NUMBER.fullmatch(text) for text in texts)}


def read_number(cell: str, marks: set[str], *, exponent: int) -> float:
    """The cell's number times 10 ** `exponent`. `marks` are the decimal marks in use. Raises ValueError."""
    text = _bare(cell)
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        if marks != {ambiguous[1]}:
            whole, decimal = text.replace(ambiguous[1], ""), text.replace(",", ".")
            raise ValueError(f"is ambiguous: write {whole} or {decimal}0")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    number = _NUMBER.fullmatch(text)
    if not number:
        raise ValueError("is not a number")
    # Shifting the exponent, not dividing, makes 2.9% exactly the same float as 0.029.
    return float(f"{number[1].replace(',', '.')}e{int(number[2] or 0) + exponent}")
