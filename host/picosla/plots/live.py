"""The process behind `run --live`: it follows a growing log, and redraws its latest records."""

import json
import os
import sys
import threading
import time
from collections import deque
from pathlib import Path

from matplotlib import pyplot
from matplotlib.figure import Figure

from picosla.board.frames import Frame
from picosla.errors import PicoslaError
from picosla.labels import printable
from picosla.plots.following import picture_of
from picosla.plots.report import drawers_for, is_tuning
from picosla.plots.style import figure_style, save_figure
from picosla.runs.log import ENDING, HEADER, Block, log_reader
from picosla.runs.recorded import Run, assemble
from picosla_fw.protocol import BLOCK

WINDOW_BYTES = 1 << 20
_PIECE_BYTES = 1 << 16
_REDRAW_S = 0.5
_GLANCE_S = 0.05
_NICENESS = 10


class Tail:
    """The latest blocks of a log. Each `look` reads at most `window_bytes`, however long the log has grown."""

    def __init__(self, path: Path, window_bytes: int = WINDOW_BYTES) -> None:
        self._path, self._window = path, window_bytes
        self._begin(None)

    def _begin(self, inode: int | None) -> None:
        self._inode = inode
        self._reader, self._position = log_reader(), 0
        self._ends: dict[int, Frame] = {}  # the header and the ending
        self._blocks: deque[Frame] = deque()
        self._kept_bytes = 0
        self._cut = False

    def look(self) -> Run | None:
        """The latest records as a run, or None if the log has not grown."""
        status = self._path.stat()
        if status.st_ino != self._inode:  # a run that starts again with another scheme replaces its log
            self._begin(status.st_ino)
        size, before = status.st_size, self._position
        with self._path.open("rb") as file:
            while self._position < size:
                if HEADER in self._ends and size - self._position > self._window:
                    self._reader, self._position = log_reader(), size - self._window
                    self._blocks.clear()
                    self._kept_bytes, self._cut = 0, True
                file.seek(self._position)
                if not (piece := file.read(_PIECE_BYTES)):
                    break
                self._position += len(piece)
                for frame in self._reader.feed(piece):
                    self._keep(frame)
        return self._run() if self._position != before and HEADER in self._ends else None

    def _keep(self, frame: Frame) -> None:
        if frame.kind in (HEADER, ENDING):
            self._ends[frame.kind] = frame
        elif frame.kind == BLOCK:
            self._blocks.append(frame)
            self._kept_bytes += len(frame.payload)
            while self._kept_bytes > self._window:
                self._kept_bytes -= len(self._blocks.popleft().payload)
                self._cut = True

    def _run(self) -> Run:
        ends = dict(self._ends)
        if self._cut and self._blocks:  # the blocks that left the window must not show as lost records
            header = json.loads(ends[HEADER].payload) | {"first": Block.decode(self._blocks[0].payload).first}
            ends[HEADER] = Frame(HEADER, json.dumps(header).encode())
        return assemble([*ends.values(), *self._blocks], str(self._path))


def draw(figure: Figure, run: Run) -> None:
    with figure_style():
        figure.clear()
        facts = f"Target: {run.target} · the latest {len(run.actions):,} records"
        figure.suptitle(printable(f"{facts}\n{run.caption}"), x=0.01, ha="left", size="medium", wrap=True)
        # The other panels need the run from its start.
        drawers = drawers_for(run, ("reading", "setting") if is_tuning(run) else ("map", "penalty"))
        for drawer, axes in zip(drawers.values(), figure.subplots(len(drawers)), strict=True):
            drawer(axes, run)


def follow(log: Path, earlier_inode: int, ended: threading.Event) -> None:
    """Redraw until `ended` is set, or the window is closed. The file with `earlier_inode` is another run's."""
    figure = pyplot.figure(printable(f"picosla: {log.name}"), figsize=(7.2, 5), layout="constrained")
    windowed = figure.canvas.required_interactive_framework is not None
    if windowed:
        pyplot.show(block=False)
    else:
        print(f"There is no display, so the live plot is {picture_of(log)}.", file=sys.stderr, flush=True)
    tail, due = Tail(log), 0.0
    while pyplot.get_fignums():
        last, began = ended.is_set(), time.monotonic()
        if (last or began >= due) and log.exists() and log.stat().st_ino != earlier_inode and (run := tail.look()):
            draw(figure, run)
            if windowed:
                with figure_style():
                    figure.canvas.draw()
            else:
                save_figure(figure, picture_of(log))
            due = began + max(_REDRAW_S, 2 * (time.monotonic() - began))  # half of a core at most
        if last:
            return
        figure.canvas.flush_events()
        ended.wait(_GLANCE_S)


def main() -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    ended, capture = threading.Event(), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, a DLL cannot load while stdin is being read

    def wait_for_the_capture() -> None:
        os.read(capture, 1)
        ended.set()

    threading.Thread(target=wait_for_the_capture, daemon=True).start()
    try:
        follow(Path(sys.argv[1]), int(sys.argv[2]), ended)
    except (PicoslaError, OSError, ImportError) as error:
        sys.exit(f"The live plot has stopped, and the run goes on: {error}")


if __name__ == "__main__":
    main()
