"""How the arbiter's kernels are compiled. Only they import numba, which is slow to load."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from picosla.toolchain.jit import jit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Sums may be reordered, so that they use vector instructions."""
    dispatcher: Any = jit(error_model="numpy", fastmath={"reassoc", "contract"})(function)
    return dispatcher


def specialised(function: Any, *examples: Any) -> Callable[..., Any]:
    """The compiled code for arguments like these. Calling it saves working out their types at every step."""
    return function.compile(tuple(map(numba.typeof, examples)))
