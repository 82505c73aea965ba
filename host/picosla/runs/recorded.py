"""A run as it is read back from its log."""

import json
import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.board.frames import Frame
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.labels import TARGET_PHRASES
from picosla.runs.log import ENDING, FORMAT, HEADER, PAUSE, Block, read_frames
from picosla.runs.records import RecordFormat, Records
from picosla.runs.settings import Settings
from picosla.runs.space import values_of
from picosla.runs.summary import summarise
from picosla.runs.tally import Tally
from picosla.tables import Table
from picosla_fw.protocol import BLOCK, BLOCK_HEAD
from picosla_fw.slots import COUNT_MASK


@dataclass(frozen=True, eq=False)
class Run:
    """Arrays have one entry for each record that reached the log. `iterations` jumps where some were lost."""

    actions: NDArray[Any]
    penalties: NDArray[np.uint8]  # the responses received: 0 reward, 1 penalty
    iterations: NDArray[np.int64]
    readings: NDArray[np.float64] | None  # in volts, or in the units of the user's `measure()`; NaN if missing
    table: Table | None  # the plant, or the one simulated on the pins
    settings: Settings
    summary: dict[str, Any]
    header: dict[str, Any] = field(repr=False)
    records: Records = field(repr=False)
    delays: NDArray[np.float64] = field(repr=False)  # rows of an iteration, and the seconds lost before it in all

    @property
    def action_count(self) -> int:
        return self.settings.actions

    @property
    def grid(self) -> tuple[int, ...] | None:
        return self.settings.grid

    @property
    def best_action(self) -> int | None:
        """As the scheme named it, and None if it could not. With no ending, the most used in the log's last tenth."""
        if self.summary["ending"] not in ("unknown", "link-lost") or not len(self.actions):
            return self.summary["best_action"]
        actions, visits = np.unique(self.actions[-len(self.actions) // 10 :], return_counts=True)
        return int(actions[visits.argmax()])

    @property
    def best_setting(self) -> dict[str, float] | None:
        return self.settings.space.setting(self.best_action)

    @property
    def best_reading(self) -> float | None:
        return self.summary["best_reading"]

    @property
    def inputs(self) -> Mapping[str, NDArray[np.float64]]:
        return self.records.inputs

    @cached_property
    def values(self) -> dict[str, NDArray[Any]]:
        """The setting of each record: for each axis, its values in the user's units."""
        space, indices = self.settings.space, self.records.indices
        columns = np.unravel_index(self.actions, space.sizes) if indices is None else indices.T
        return {axis.name: values_of(axis)[column] for axis, column in zip(space.axes, columns, strict=True)}

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """Seconds by the board's clock, since the run began."""
        ticks = self.iterations - self.header["origin"]
        if (idle := self.records.idle_ticks) is not None:
            steps: NDArray[Any] = np.diff(idle.astype(np.int64), prepend=0)
            return (ticks + np.cumsum(steps & COUNT_MASK)) / self.settings.rate_hz
        firsts, seconds = self.delays.T
        return ticks / self.settings.rate_hz + seconds[np.searchsorted(firsts, self.iterations, "right") - 1]

    @property
    def target(self) -> str:
        return TARGET_PHRASES[self.summary["target"]]

    @property
    def caption(self) -> str:
        return self.settings.caption

    @property
    def reading_unit(self) -> str:
        return self.summary["units"]["reading"]

    @cached_property
    def banks(self) -> NDArray[np.uint8]:
        return self.settings.banks_at(self.iterations - self.header["origin"])

    @cached_property
    def table_penalties(self) -> NDArray[np.float32] | None:
        """Of each action chosen, in the bank then in use."""
        return self.table.penalties.astype(np.float32)[self.banks, self.actions] if self.table else None

    @property
    def switches(self) -> NDArray[np.int64]:
        """The first iteration on each new bank."""
        return self.iterations[1:][self.banks[1:] != self.banks[:-1]]

    @cached_property
    def gaps(self) -> list[tuple[int, int]]:
        """The first iteration and the length of each stretch of lost records."""
        first = self.header["first"]
        if len(self.iterations) == self.summary["iterations"]:
            return []
        edges = np.concatenate([[first - 1], self.iterations, [first + self.summary["iterations"]]])
        steps = np.diff(edges)
        return [(int(edges[at]) + 1, int(steps[at]) - 1) for at in np.flatnonzero(steps > 1)]

    def estimated_penalties(self) -> NDArray[np.float64]:
        """Each action's mean response since the last switch of bank, drawn toward a typical action's."""
        if not self.settings.space.is_small:
            raise InputError(f"a run on {self.action_count:,} actions is too large to stand for a table")
        recent = self.iterations >= (self.switches[-1] if len(self.switches) else 0)
        responses = self.penalties.astype(float)
        if self.readings is not None:
            recent &= ~np.isnan(self.readings)
            if recent.any() and (span := np.nanmax(self.readings) - np.nanmin(self.readings)) > 0:
                scaled = (self.readings - np.nanmin(self.readings)) / span
                responses = 1 - scaled if self.settings.maximise else scaled
        visits = np.bincount(self.actions[recent], minlength=self.action_count)
        sums = np.bincount(self.actions[recent], responses[recent], minlength=self.action_count)
        typical = np.mean(sums[visits > 0] / visits[visits > 0]) if visits.any() else 0.5
        return (sums + 3 * typical) / (visits + 3)


def load(path: PathLike) -> Run:
    """Open a log. Every whole block is kept, whatever happened to the run or to the file."""
    return assemble(read_frames(Path(path)), str(path))


def assemble(frames: Iterable[Frame], name: str) -> Run:
    stored: dict[int, bytes] = {}
    blocks, pauses = [], []
    try:
        for frame in frames:
            if frame.kind == BLOCK and len(frame.payload) > BLOCK_HEAD:
                blocks.append(Block.decode(frame.payload))
            elif frame.kind == PAUSE:
                pauses.append(json.loads(frame.payload))
            else:
                stored.setdefault(frame.kind, frame.payload)
        header = json.loads(stored[HEADER])
        if header["format"] > FORMAT:
            raise InputError(f"{name} has format {header['format']}, from a newer picosla; upgrade to open it")
        return _build(header, blocks, pauses, json.loads(stored[ENDING]) if ENDING in stored else None)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, struct.error, zlib.error):
        raise InputError(f"{name} is not a run log, or its settings are damaged in both their copies") from None


def _build(header: dict[str, Any], blocks: list[Block], pauses: list[Any], ending: dict[str, Any] | None) -> Run:
    settings = Settings.from_json(header["settings"])
    form = RecordFormat(settings, header)
    records = form.decode(b"".join(block.records for block in blocks))
    counts = np.array([len(block.records) // form.size for block in blocks], np.int64)
    firsts = np.array([block.first for block in blocks], np.int64)
    iterations = np.ones(counts.sum(), np.int64)  # steps, summed in place: a long log's time goes on fresh memory
    iterations[np.cumsum(counts) - counts] = firsts - np.concatenate([[0], firsts + counts - 1])[:-1]
    np.cumsum(iterations, out=iterations)
    if ending is None:
        end, missed = (
            (int(firsts[-1] + counts[-1]), blocks[-1].missed) if blocks else (header["first"], header["missed"])
        )
        ending = {"reason": "unknown", "end": end, "missed": missed}
    tally = Tally(settings)
    tally.add(records)
    summary = summarise(settings, header, ending, tally)
    delays = _delays(blocks, pauses, settings.rate_hz)
    return Run(*records[:2], iterations, records.readings, settings.table, settings, summary, header, records, delays)


def _delays(blocks: list[Block], pauses: list[Any], rate_hz: float) -> NDArray[np.float64]:
    """Ticks that were missed are known only block by block."""
    missed = np.diff([block.missed for block in blocks], prepend=0) / rate_hz
    firsts = [-1, *(block.first for block in blocks), *(pause["before"] for pause in pauses)]
    seconds = np.array([0, *missed, *(pause["seconds"] for pause in pauses)])
    order = np.argsort(firsts, kind="stable")
    return np.column_stack([np.array(firsts)[order], np.cumsum(seconds[order])])
