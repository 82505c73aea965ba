"""The names that the firmware's source is written with. The build removes this module.

Kernels must give the same bits in viper (32-bit words), CPython (unbounded) and numba (64-bit), so:

- an `int` stays within ±2³¹, and a literal below 2³⁰;
- `uint(...)` goes around any sum, product or left shift that may pass 2³¹, and keeps its low 32 bits;
- `int(...)` turns a comparison, or a `uint` below 2³¹, into an `int`;
- a difference that is shifted right by 31, for its sign, stays within ±2³¹;
- memory is unsigned, except through `signed32`: store nothing negative, and load a word that may pass 2³¹ with
  `uint(...)`;
- memory holds offsets, never addresses, which are 64 bits wide on a host;
- a pointer is made from an address, and indexed from 0 upward.

Viper's code is quickest for a chain that grows on the right, such as `(a * b + c >> 15) + d`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
Config = dict[str, Any]

uint = int

# The build keeps locals with these names, an int and a uint, in viper's two registers, where they cost half
# as much. A caller that uses one of the names takes it from the functions that it inlines.
REGISTER_NAMES = ("node", "bits")


def const(value: int) -> int:
    """The build writes the value in wherever the name is used, in other modules too."""
    return value


def inline(function: F) -> F:
    """The build writes the body in at each call, since a viper call costs as much as a whole iteration.

    A function that is one `return` can be called anywhere. Any other has at most one `return`, last,
    and is called as a statement or as the whole right side of an assignment. So is one that is given an
    argument with side effects, such as a viper call. The build refuses what it cannot paste faithfully.
    """
    return function


class micropython:
    viper = native = staticmethod(inline)


class Memory(Protocol):
    """One buffer, as bytes, as 32-bit words and as the address that a kernel takes."""

    octets: memoryview
    words: memoryview
    address: int

    def view(self, code: str) -> Any:
        """As floats or half-words, by `struct`'s code for them."""


class Pointer:
    """What viper, the emulator and numba each supply in their own way."""

    if TYPE_CHECKING:

        def __init__(self, address: int) -> None: ...
        def __getitem__(self, index: int) -> int: ...
        def __setitem__(self, index: int, value: int) -> None: ...


ptr8 = Pointer
ptr16 = Pointer
ptr32 = Pointer
signed32 = Pointer  # ptr32 on the board, whose loads are signed; a host must be told
