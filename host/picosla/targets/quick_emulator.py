"""The emulator for a long run on a table. It logs the same records, in larger blocks, and needs the `sweep` extra."""

from picosla.targets.emulator import Emulator
from picosla.targets.virtual_hardware import VirtualHardware
from picosla.toolchain.compiled import CompilingRuntime
from picosla_fw.protocol import STEP_HZ

_STRIDE = STEP_HZ  # well within the time for which a board and a host may be silent


class _FarSightedHardware(VirtualHardware):
    LOOKAHEAD = _STRIDE


class QuickEmulator(Emulator):
    """numba runs the kernel and the CRC, and time passes in long strides, so the main loop has few passes to make."""

    hardware_class = _FarSightedHardware
    runtime_class = CompilingRuntime
    longest_read = _STRIDE

    def _idle_steps(self) -> int:
        clock = self.hardware.clock
        return max(1, clock.records_ahead()) * clock.period if clock else super()._idle_steps()
