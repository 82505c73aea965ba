"""`picosla.Tuner`: the firmware's own class, run under CPython."""

from types import SimpleNamespace
from typing import TYPE_CHECKING

from picosla.toolchain.interpreted import Runtime
from picosla.toolchain.memory import Buffer

if TYPE_CHECKING:
    from picosla_fw.tuner import Tuner
else:
    Tuner = Runtime(SimpleNamespace(Buffer=Buffer)).module("picosla_fw.tuner").Tuner

__all__ = ["Tuner"]
