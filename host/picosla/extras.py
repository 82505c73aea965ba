"""The large libraries that a plain install leaves out, and the names that need them."""

import importlib.util
from collections.abc import Callable, Mapping
from typing import Any

import lazy_loader

from picosla.errors import MissingExtraError

# What each extra in pyproject.toml adds, by the name that it is imported under.
MODULES = {"sweep": ("numba",), "agents": ("gymnasium", "numba", "scipy", "sklearn", "threadpoolctl")}


def installed(extra: str) -> bool:
    """This only looks for the libraries, since importing them is slow."""
    try:
        return all(map(importlib.util.find_spec, MODULES[extra]))
    except ImportError:  # an import hook may refuse one
        return False


def require(feature: str, extra: str) -> None:
    if not installed(extra):
        raise MissingExtraError(feature, extra)


def lazy_names(
    package: str, file: str, extras: str | Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, for the public names that its __init__.pyi lists.

    Each is imported on first use, so that commands start fast. `extras` is the extra that they all need, or a
    mapping from some of them to theirs. A name whose extra is absent is not listed, so that `help` and `import *` work.
    """
    load, _, names = lazy_loader.attach_stub(package, file)
    needs = dict.fromkeys(names, extras) if isinstance(extras, str) else extras
    absent = {extra for extra in set(needs.values()) if not installed(extra)}
    listed = [name for name in names if needs.get(name) not in absent]

    def find(name: str) -> Any:
        if needs.get(name) in absent:
            raise MissingExtraError(f"{package}.{name}", needs[name])
        return load(name)

    return find, listed.copy, listed
