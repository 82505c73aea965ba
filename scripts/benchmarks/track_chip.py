"""Times `track` on the emulated chip for track.py, by replaying the readings of a run on this computer."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
from track_jobs import Array

import picosla
from picosla.board.deploy import Repl
from picosla.board.image import cached_image_path
from picosla.targets.chip import Chip
from picosla.toolchain.board_files import board_files

_REPLAY = """
import array, time
from picosla_fw.tuner import Tuner
def replay(axes):
    search = Tuner({str(axis): range(1000) for axis in range(axes)}, maximise=True, seed=1)._search
    spent = []
    for reading in array.array("f", open("readings%d" % axes, "rb").read()):
        began = time.ticks_us()
        search.tell(reading)
        spent.append(time.ticks_diff(time.ticks_us(), began))
    return spent, search.setting
"""
_FOLLOWED = 100  # probes


def _run(axes: int) -> tuple[list[float], list[bool], list[int]]:
    """On a drifting, oblique peak: the readings, whether each was followed by tracking, and the last setting."""
    tuner = picosla.Tuner({str(axis): range(1000) for axis in range(axes)}, maximise=True, seed=1)
    chance, tracking = np.random.default_rng(axes), [False]
    readings: list[float] = []
    while sum(tracking) <= (_FOLLOWED if axes <= 4 else _FOLLOWED // 4):
        miss = (np.array(list(tuner.ask().values())) - 600 - len(readings) / 50) / 300
        readings.append(float(np.exp(-(miss @ miss + miss.sum() ** 2) / axes) + chance.normal(0, 0.005)))
        tuner.tell(readings[-1])
        tracking.append(tuner.state == "tracking")
    return readings, tracking[:-1], list(tuner.ask().values())


def times(counts: Sequence[int]) -> Iterator[tuple[int, Array, Array]]:
    """For each number of axes, the microseconds of the probes that followed a peak, and of those that searched."""
    runs = {axes: _run(axes) for axes in counts}
    files = {path: content for path, content in board_files().items() if path != "main.py"}
    files |= {f"readings{axes}": struct.pack(f"<{len(run[0])}f", *run[0]) for axes, run in runs.items()}
    repl = Repl(Chip(cached_image_path(), files))
    repl.execute(_REPLAY)
    for axes, (_, tracking, last) in runs.items():
        spent, setting = repl.evaluate(f"replay({axes})")
        assert setting == last, "the chip chose other settings"
        yield axes, np.array(spent)[tracking], np.array(spent)[np.logical_not(tracking)]
