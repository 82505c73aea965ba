"""A run as it is read back from its log."""

import json
import struct
import zlib
from collections.abc import Iterable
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
from picosla.runs.log import ENDING, FORMAT, HEADER, Block, Records, read_frames
from picosla.runs.settings import Settings
from picosla.runs.summary import Tally, summarise
from picosla.tables import Table
from picosla_fw.protocol import BLOCK, BLOCK_HEAD


@dataclass(frozen=True, eq=False)
class Run:
    """Arrays have one entry for each record that reached the log. `iterations` jumps where some were lost."""

    actions: NDArray[np.int32]
    penalties: NDArray[np.uint8]  # the responses received: 0 reward, 1 penalty
    iterations: NDArray[np.int64]
    readings: NDArray[np.float64] | None  # in volts, or in the units of the user's `measure()`
    table: Table | None  # the plant, or the one simulated on the pins
    settings: Settings
    summary: dict[str, Any]
    header: dict[str, Any] = field(repr=False)

    @property
    def action_count(self) -> int:
        return self.settings.actions

    @property
    def grid(self) -> tuple[int, ...] | None:
        return self.settings.grid

    @property
    def best_action(self) -> int:
        """As the scheme named it. If the log has no ending, the action most used in its last tenth."""
        if self.summary["best_action"] is not None:
            return int(self.summary["best_action"])
        return int(np.bincount(self.actions[-len(self.actions) // 10 :], minlength=1).argmax())

    @property
    def target(self) -> str:
        return TARGET_PHRASES[self.summary["target"]]

    @property
    def caption(self) -> str:
        return self.settings.caption

    @property
    def reading_unit(self) -> str:
        return "V" if self.settings.plant == "adc" else ""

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
        recent = self.iterations >= (self.switches[-1] if len(self.switches) else 0)
        responses = self.penalties[recent].astype(float)
        if self.readings is not None and np.ptp(self.readings) > 0:
            scaled = (self.readings[recent] - self.readings.min()) / np.ptp(self.readings)
            responses = 1 - scaled if self.settings.maximise else scaled
        visits = np.bincount(self.actions[recent], minlength=self.action_count)
        sums = np.bincount(self.actions[recent], responses, minlength=self.action_count)
        typical = np.mean(sums[visits > 0] / visits[visits > 0]) if visits.any() else 0.5
        return (sums + 3 * typical) / (visits + 3)


def load(path: PathLike) -> Run:
    """Open a log. Every whole block is kept, whatever happened to the run or to the file."""
    return assemble(read_frames(Path(path)), str(path))


def assemble(frames: Iterable[Frame], name: str) -> Run:
    stored: dict[int, bytes] = {}
    blocks = []
    try:
        for frame in frames:
            if frame.kind == BLOCK and len(frame.payload) > BLOCK_HEAD:
                blocks.append(Block.decode(frame.payload))
            else:
                stored.setdefault(frame.kind, frame.payload)
        header = json.loads(stored[HEADER])
        if header["format"] > FORMAT:
            raise InputError(f"{name} has format {header['format']}, from a newer picosla; upgrade to open it")
        return _build(header, blocks, json.loads(stored[ENDING]) if ENDING in stored else None)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, struct.error, zlib.error):
        raise InputError(f"{name} is not a run log, or its settings are damaged in both their copies") from None


def _build(header: dict[str, Any], blocks: list[Block], ending: dict[str, Any] | None) -> Run:
    settings, size = Settings.from_json(header["settings"]), header["record_bytes"]
    records = Records.decode(b"".join(block.records for block in blocks), size)
    if records.actions.max(initial=0) >= settings.actions:  # a replay would write outside the tree
        raise ValueError("an action is out of range")
    counts = np.array([len(block.records) // size for block in blocks], np.int64)
    firsts = np.array([block.first for block in blocks], np.int64)
    iterations = np.ones(counts.sum(), np.int64)  # steps, summed in place: a long log's time goes on fresh memory
    iterations[np.cumsum(counts) - counts] = firsts - np.concatenate([[0], firsts + counts - 1])[:-1]
    np.cumsum(iterations, out=iterations)
    if ending is None:
        end, missed = (
            (int(firsts[-1] + counts[-1]), blocks[-1].missed) if blocks else (header["first"], header["missed"])
        )
        ending = {"reason": "unknown", "end": end, "missed": missed}
    tally = Tally()
    tally.add(records)
    readings = None if records.readings is None else settings.to_units(records.readings)
    summary = summarise(settings, header, ending, tally)
    return Run(records.actions, records.penalties, iterations, readings, settings.table, settings, summary, header)
