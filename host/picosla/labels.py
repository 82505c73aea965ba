"""The layout of every summary that a person reads."""

import textwrap
from collections.abc import Mapping

_LABEL_WIDTH = 15


def labelled(rows: Mapping[str, object]) -> str:
    """A label and its value on each line. Rows whose value is None or empty are left out."""
    margin = " " * _LABEL_WIDTH
    return "\n".join(
        f"{label:<{_LABEL_WIDTH - 1}} " + textwrap.indent(str(value), margin).removeprefix(margin)
        for label, value in rows.items()
        if value is not None and value != ""
    )
