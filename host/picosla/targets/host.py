"""The `host` target: the firmware under CPython in real time, for a plant that this computer controls itself."""

import inspect
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from picosla.targets.emulator import Emulator
from picosla.targets.plant_code import micropython_time, modules_in, run_plant
from picosla.targets.virtual_hardware import VirtualHardware
from picosla_fw.protocol import STEP_HZ

_IDLE_S = 0.0002


class FunctionPlant:
    """One function that applies a setting and returns its reading, as the `apply` and `measure` of a FILE.py.

    It is given the axes as keywords if it has parameters for them, and otherwise the setting as one dict.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._reading = function, None
        self._takes_keywords: bool | None = None
        self.error: Exception | None = None  # the first that it raised

    def apply(self, /, *action: int, **setting: float) -> None:
        if self._takes_keywords is None:
            self._takes_keywords = bool(action) or _accepts(self._function, setting)
        try:
            self._reading = self._function(*action, **setting) if self._takes_keywords else self._function(setting)
        except Exception as error:
            self.error = self.error or error
            raise

    def measure(self) -> Any:
        return self._reading


class HostHardware(VirtualHardware):
    """Its time is the wall clock's, and a call of the plant may take as long as it needs."""

    FLOAT = "d"
    function: FunctionPlant | None = None
    _origin: float | None = None

    def identify(self) -> dict[str, Any]:
        return super().identify() | {"machine": f"Python {platform.python_version()}", "cpu_hz": None}

    def advance(self, steps: int) -> None:
        if steps:
            time.sleep(steps / STEP_HZ)
        if self._origin is None:
            self._origin = time.perf_counter() - self.steps / STEP_HZ
        self.steps = int((time.perf_counter() - self._origin) * STEP_HZ)

    def ticks_us(self) -> int:
        self.advance(0)
        return super().ticks_us()

    def ticks_ms(self) -> int:
        self.advance(0)
        return super().ticks_ms()

    def wait_us(self, duration: float) -> None:
        self.advance(max(0, round(duration * STEP_HZ / 1e6)))

    sleep_us = wait_us

    def run_source(self, source: bytes, names: dict[str, Any], folder: str | None) -> None:
        if self.function:
            names.update(apply=self.function.apply, measure=self.function.measure)
        else:
            both = micropython_time(self)
            vars(both).update(vars(time))
            run_plant(source, names, both, modules=modules_in(folder))


class Host(Emulator):
    """The firmware runs in the caller's thread, while the caller reads."""

    target = "host"
    hardware_class = HostHardware
    hardware: HostHardware

    def __init__(self, function: FunctionPlant | None = None, *, keeps_state: bool = False) -> None:
        """With `keeps_state`, what --save-every writes outlives this process."""
        folder = Path(platformdirs.user_state_dir("picosla", ensure_exists=True)) if keeps_state else None
        super().__init__(heap_bytes=1 << 26, files=folder)
        self.hardware.function = function

    def now(self) -> float:
        return time.perf_counter()

    def _run(self, steps: int, *, until_output: bool) -> None:
        """One pass of the main loop. The next may be long in coming, so all that there is to send goes now."""
        began, to_host = self.now(), self.hardware.to_host
        if self._server:
            self._server.poll()
            sent = -1
            while sent != len(to_host):
                sent = len(to_host)
                self._server.send_more()
        if not to_host and not self.hardware.from_host and self.now() - began < _IDLE_S:
            time.sleep(_IDLE_S)


def _accepts(function: Callable[..., Any], keywords: dict[str, float]) -> bool:
    try:
        inspect.signature(function).bind(**keywords)
    except (TypeError, ValueError):
        return False
    return True
