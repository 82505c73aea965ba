"""The names among which a user chooses. The command line reads them without importing numpy."""

from collections.abc import Sequence

from picosla.errors import InputError

METHODS = (
    *("blackboard", "active-selection", "committee", "dynamic", "genetic"),
    *("boundary", "boundary-online", "mimic", "random"),
)
MODELS = ("process", "experts")
GATES = ("softmax", "multilayer", "gaussian")
AIMS = ("accuracy", "balanced")
TASKS = ("auto", "classification", "regression")


def check_choice(what: str, name: str, names: Sequence[str]) -> None:
    if name not in names:
        raise InputError(f"there is no {what} {name!r}; there are {', '.join(names)}")
