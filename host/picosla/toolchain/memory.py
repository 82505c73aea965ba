"""Stands in for viper's pointers on the host. Buffers have real addresses, so CPython and numba can share them."""

import ctypes
import weakref

_buffers: "weakref.WeakValueDictionary[int, Buffer]" = weakref.WeakValueDictionary()


class Buffer:
    def __init__(self, size: int) -> None:
        owner = bytearray((size + 3) & ~3)
        self.octets = memoryview(owner)
        self.words = self.octets.cast("I")
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(owner))
        _buffers[self.address] = self
        weakref.finalize(self, _forget, self.address, len(owner))

    def view(self, code: str) -> memoryview:
        return self.octets.cast(code)  # type: ignore[call-overload]


class _Pointers(dict[int, memoryview]):
    """Views by address. Unlike the board's, these refuse a value too large or an index past the buffer."""

    def __init__(self, item_format: str) -> None:
        self._format = item_format

    def __missing__(self, address: int) -> memoryview:
        for start, buffer in list(_buffers.items()):
            if start <= address < start + len(buffer.octets):
                view: memoryview = buffer.octets[address - start :].cast(self._format)  # type: ignore[call-overload]
                self[address] = view
                return view
        raise IndexError(f"no buffer holds the address {address:#x}")


_POINTERS = {"ptr8": _Pointers("B"), "ptr16": _Pointers("H"), "ptr32": _Pointers("I"), "signed32": _Pointers("i")}
POINTER_CASTS = {name: views.__getitem__ for name, views in _POINTERS.items()}


def _forget(start: int, size: int) -> None:
    for views in _POINTERS.values():
        for address in list(views):
            if start <= address < start + size:
                views.pop(address, None)
