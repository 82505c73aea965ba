"""picosla: find and follow the best setting of noisy hardware with a Raspberry Pi Pico."""

from typing import TYPE_CHECKING

from picosla.lazy import exports

if TYPE_CHECKING:
    from picosla.errors import PicoslaError as PicoslaError
    from picosla.maintenance.doctor import doctor as doctor
    from picosla.maintenance.flashing import flash as flash
    from picosla.plots.report import plot_run as plot_run
    from picosla.probing.environment import BoardEnv as BoardEnv
    from picosla.reproduction.reproducing import reproduce as reproduce
    from picosla.runs.export import export_run as export_run
    from picosla.runs.recorded import Run as Run
    from picosla.runs.recorded import load as load
    from picosla.runs.running import run as run
    from picosla.sweeps.sweeping import sweep as sweep
    from picosla.tables import Table as Table
    from picosla.tables import load_table as load_table

# Imported on first use, so that the command line starts without numpy.
_HOMES = {
    "BoardEnv": "probing.environment",
    "PicoslaError": "errors",
    "Run": "runs.recorded",
    "Table": "tables",
    "doctor": "maintenance.doctor",
    "export_run": "runs.export",
    "flash": "maintenance.flashing",
    "load": "runs.recorded",
    "load_table": "tables",
    "plot_run": "plots.report",
    "reproduce": "reproduction.reproducing",
    "run": "runs.running",
    "sweep": "sweeps.sweeping",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
