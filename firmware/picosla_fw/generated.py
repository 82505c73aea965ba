"""Functions that the board writes for one plant, since a loop over a description would take several times as long."""

from typing import Any

from picosla_fw.dialect import Config


class _Plain:
    """Stands for the module `micropython` on a host. A board's compiler knows the decorator, and never looks."""

    native = staticmethod(lambda function: function)


def generate(lines: list[str], names: Config, *, native: bool) -> Any:
    """A function of `given`, with these lines and global names. Machine code takes some 150 bytes for each line."""
    names["micropython"] = _Plain
    exec("@micropython.native\n" * native + "def generated(given):\n " + "\n ".join(lines), names)
    return names["generated"]
