"""A run in a few numbers, added up in constant memory as its records come."""

from typing import Any

import numpy as np

from picosla.labels import TARGET_PHRASES, labelled
from picosla.readers.units import format_hertz, format_seconds
from picosla.runs.log import Records
from picosla.runs.settings import Settings
from picosla_fw.protocol import FULL_SCALE, STEP_HZ

ORDERLY = ("finished", "stopped", "detached")
BROKEN_STATUS, LOST_RECORDS_STATUS, INTERRUPTED_STATUS = 1, 3, 130
_ENDINGS = {
    "stopped": "stopped by you",
    "detached": "detached; the board runs on",
    "parked": "interrupted",
    "interrupted": "interrupted on the board",
    "host-lost": "ended by the board, which heard nothing from the host for 2 s",
    "unknown": "the log has no ending",
}


class Tally:
    def __init__(self) -> None:
        self.records = self.penalties = self.latch_changes = self.saturated = 0
        self.last_action: int | None = None

    def add(self, records: Records) -> None:
        actions = records.actions
        if not len(actions):
            return
        self.records += len(actions)
        self.penalties += int(np.count_nonzero(records.penalties))
        self.latch_changes += int(np.count_nonzero(actions[1:] != actions[:-1]))
        self.latch_changes += self.last_action not in (None, int(actions[0]))
        self.last_action = int(actions[-1])
        if records.readings is not None:
            self.saturated += int(np.count_nonzero((records.readings == 0) | (records.readings == FULL_SCALE)))


def summarise(settings: Settings, header: dict[str, Any], ending: dict[str, Any], tally: Tally) -> dict[str, Any]:
    """The keys of `run --json`."""
    iterations = ending["end"] - header["first"]
    return {
        "target": header["target"],
        "scheme": settings.scheme,
        "plant": settings.plant_name,
        "actions": settings.actions,
        "seed": settings.seed,
        "iterations": iterations,
        "best_action": ending.get("best"),
        "last_action": tally.last_action,
        "held_action": ending.get("held"),
        "mean_penalty": tally.penalties / tally.records if tally.records else None,
        "rate_hz": settings.rate_hz,
        "settle_us": None if settings.settle is None else settings.settle * 1e6 / STEP_HZ,
        "missed_ticks": ending["missed"] - header["missed"],
        "lost_records": iterations - tally.records,
        "latch_changes": tally.latch_changes,
        "saturated_readings": tally.saturated,
        "driving_pins": header["driving"],
        "resumed": header["resumed"],
        "ending": ending["reason"],
        "error": ending.get("error"),
    }


def exit_status(summary: dict[str, Any], *, endless: bool) -> int:
    """Ctrl-C is a proper end for a run that has no other."""
    if summary["ending"] not in (*ORDERLY, "parked"):
        return BROKEN_STATUS
    if summary["ending"] == "parked" and not endless:
        return INTERRUPTED_STATUS
    return LOST_RECORDS_STATUS if summary["lost_records"] else 0


def describe_ending(summary: dict[str, Any]) -> str | None:
    """None for a run that simply finished."""
    return summary["error"] or _ENDINGS.get(summary["ending"])


def describe(summary: dict[str, Any]) -> str:
    """The same, for a person."""
    mean, settle = summary["mean_penalty"], summary["settle_us"]
    settling = "" if settle is None else f", sampled {format_seconds(settle / 1e6)} after the strobe"
    held = summary["held_action"]
    if held is None and summary["ending"] == "fault":
        held = "unknown: the plant could not be parked"
    rows = {
        "Target": TARGET_PHRASES[summary["target"]],
        "Run": f"{summary['scheme']} on {summary['plant']}, {summary['actions']:,} actions, seed {summary['seed']}",
        "Iterations": f"{summary['iterations']:,} at {format_hertz(summary['rate_hz'])}{settling}",
        "Best action": summary["best_action"],
        "Last action": summary["last_action"],
        "Latch holds": held if summary["driving_pins"] else "no pin was driven",
        "Mean penalty": None if mean is None else f"{mean:.4f}",
        "Latch changes": f"{summary['latch_changes']:,}",
        "Missed ticks": f"{summary['missed_ticks']:,}",
        "Lost records": f"{summary['lost_records']:,}",
        "Saturated": f"{summary['saturated_readings']:,} readings" if summary["saturated_readings"] else None,
        "Ending": describe_ending(summary),
    }
    return labelled(rows)
