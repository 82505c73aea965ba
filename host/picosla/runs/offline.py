"""The firmware's engine on the host, with no clock or link: for replays and sweeps."""

import functools
from types import SimpleNamespace
from typing import Any

from picosla.errors import InputError
from picosla.runs.loading import config_of, regions_of
from picosla.runs.settings import Settings
from picosla.toolchain import modules
from picosla.toolchain.interpreted import Runtime
from picosla.toolchain.memory import Buffer
from picosla_fw.engine import Engine
from picosla_fw.layout import Layout

_RING_BYTES = 1 << 16


class OfflineEngine(Engine):
    """`compiled` uses numba, which takes a second or so to load and is then a hundred times as fast."""

    def __init__(self, settings: Settings, *, compiled: bool) -> None:
        config = config_of(settings)
        try:
            layout = Layout(config, Layout(config).size + 2 * _RING_BYTES)
        except ValueError as error:
            raise InputError(str(error)) from None
        self._regions = regions_of(settings)
        super().__init__(config, layout, Buffer(layout.size), kernel_of(layout.module, compiled=compiled))

    def begin(self, seed: int, favourite: int | None = None) -> None:
        for name, content in self._regions.items():
            self.region(name)[: len(content)] = content
        super().begin(seed, favourite)


@functools.cache
def kernel_of(scheme_module: str, *, compiled: bool) -> Any:
    if compiled:
        from picosla.toolchain.compiled import compiled_kernel

        return compiled_kernel(scheme_module)
    no_pins = SimpleNamespace(convert=None, find_arena=None, queue_action=None, take_sample=None)
    return Runtime(no_pins).module(modules.kernel_name(scheme_module))
