"""numba's compiler, with a disk cache that is rebuilt if it is damaged and done without if it cannot be written."""

# mypy: allow-untyped-calls
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core import caching, serialize

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    """Use this in place of `numba.njit(cache=True)`, which raises on any trouble with its cache."""

    def decorate(function: Function) -> Function:
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError, OSError):  # no folder can be written
            dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would load, and then crash or give wrong numbers."""

    def reduce(self, cres: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(cres))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, content = payload
        if zlib.crc32(content) != checksum:
            raise ValueError("the cached code is damaged")
        return super().rebuild(target_context, pickle.loads(content))  # as numba itself reads its cache


class _Cache(caching.FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged entry can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(sig, data)
