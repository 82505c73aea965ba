"""A board's history as a summary, a CSV file and a figure."""

import csv
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from picosla.claims import claiming
from picosla.files import PathLike, check_output, replacing
from picosla.labels import TARGET_PHRASES, labelled
from picosla.readers.sheets import as_text
from picosla.readers.units import format_duration
from picosla.unattended.rows import Row

_WHEN = ("time", "date", "not_before", "not_after", "power_up", "uptime")
_COLUMNS = (*_WHEN, "event", "count", "detail", "state", "reading")
_TROUBLE = ("fault", "retry", "limit", "no-reading", "position-lost", "damaged")
_MOST_SHOWN = 8


@dataclass(frozen=True)
class History:
    target: str
    state: str  # what the board was doing when it was read
    rows: list[Row] = field(repr=False)  # oldest first

    @property
    def samples(self) -> list[Row]:
        return [row for row in self.rows if row.event == "sample"]

    @property
    def events(self) -> list[Row]:
        return [row for row in self.rows if row.event != "sample"]

    @property
    def counts(self) -> Counter[str]:
        """How many times each kind of event happened."""
        counts: Counter[str] = Counter()
        for row in self.events:
            counts[row.event] += row.count
        return counts

    def to_json(self) -> dict[str, Any]:
        last, samples = self.rows[-1], self.samples
        return {
            "target": self.target,
            "state": self.state,
            "plant": last.run and last.run.plant,
            "units": last.run.units if last.run else {},
            "seconds": last.time,
            "power_ups": last.power_up,
            "dated_power_ups": self._dated_power_ups(),
            "samples": len(samples),
            "last_sample": _plain(samples[-1]) if samples else None,
            "counts": dict(self.counts),
            "events": [_plain(row) for row in self.events],
        }

    def __str__(self) -> str:
        last, samples, dated = self.rows[-1], self.samples, self._dated_power_ups()
        resets = Counter(row.detail for row in self.rows if row.event == "reset" for _ in range(row.count))
        trouble = [row for row in self.rows if row.event in _TROUBLE][-_MOST_SHOWN:]
        undated = f"{last.power_up - dated:,} of {last.power_up:,} power-ups, in which no host told the time"
        return labelled(
            {
                "Board": f"{TARGET_PHRASES[self.target]}, {self.state}",
                "Run": last.run and last.run.caption,
                "History": f"{format_duration(last.time)} of running, from {_when(self.rows[0])}",
                "Undated": undated * (dated < last.power_up),
                "Last sample": f"{_when(samples[-1])}: {_measured(samples[-1])}" if samples else None,
                "Resets": _tally(resets),
                "Events": _tally(Counter({name: count for name, count in self.counts.items() if name != "reset"})),
                "Last trouble": "\n".join(map(_line, trouble)),
            }
        )

    @claiming()
    def write(self, output: PathLike | None = None, plot: PathLike | None = None, *, force: bool = False) -> None:
        """Write the rows as CSV to `output`, and the figure to `plot`."""
        table, figure = check_outputs(output, plot, force=force)
        if table:
            self._write_csv(table)
        if figure:
            from picosla.plots.style import save_figure
            from picosla.unattended.figure import draw_history

            save_figure(draw_history(self.rows, self.target), figure)

    def _dated_power_ups(self) -> int:
        return len({row.power_up for row in self.rows if row.date})

    def _write_csv(self, path: Path) -> None:
        axes = list(dict.fromkeys(name for row in self.rows for name in row.setting))
        inputs = list(dict.fromkeys(name for row in self.rows for name in row.inputs))
        taken = {*_COLUMNS, "plant"}
        heading = [*_COLUMNS, *(name + "_axis" * (name in taken) for name in axes)]
        heading += [*(name + "_input" * (name in taken or name in axes) for name in inputs), "plant"]
        with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(map(as_text, heading))
            for row in self.rows:
                plain = _plain(row)
                cells = [*map(plain.get, _COLUMNS), *map(row.setting.get, axes), *map(row.inputs.get, inputs)]
                cells.append(row.run and row.run.plant)
                writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)


def check_outputs(output: PathLike | None, plot: PathLike | None, *, force: bool) -> tuple[Path | None, Path | None]:
    table = None if output is None else check_output(output, force=force, suffixes=(".csv",))
    if plot is None:
        return table, None
    from picosla.plots.style import FIGURE_SUFFIXES

    return table, check_output(plot, force=force, suffixes=FIGURE_SUFFIXES)


def _plain(row: Row) -> dict[str, Any]:
    values = {name: getattr(row, name) for name in (*_COLUMNS, "setting", "inputs")}
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in values.items()}


def _when(row: Row) -> str:
    """In local time."""
    return f"{row.not_after.astimezone():%Y-%m-%d %H:%M:%S}" + " or earlier" * (not row.date)


def _measured(row: Row) -> str:
    units = row.run.units if row.run else {}
    values = row.setting | ({} if row.reading is None else {"reading": row.reading})
    return ", ".join(f"{name} {value:.6g} {units.get(name, '')}".rstrip() for name, value in values.items())


def _line(row: Row) -> str:
    times = f" × {row.count:,}" * (row.count > 1)
    return f"{_when(row)}  {row.event}{times}  {row.detail or _measured(row)}".rstrip()


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
