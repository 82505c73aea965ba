"""A run in a few numbers, for a program and for a person."""

from typing import Any

from picosla.labels import TARGET_PHRASES, labelled
from picosla.readers.units import format_hertz, format_seconds
from picosla.runs.settings import Settings
from picosla.runs.tally import Tally
from picosla_fw.protocol import MAX_ACTIONS, STATE_NAMES, STEP_HZ

ORDERLY = ("finished", "stopped", "detached")
BROKEN_STATUS, LOST_RECORDS_STATUS, INTERRUPTED_STATUS = 1, 3, 130
_SHORT_RUN = 100
_ENDINGS = {
    "stopped": "stopped by you",
    "detached": "detached; the board runs on",
    "parked": "interrupted",
    "interrupted": "interrupted on the board",
    "host-lost": "ended by the board, which heard nothing from the host for 2 s",
    "unknown": "the log has no ending",
}


def summarise(settings: Settings, header: dict[str, Any], ending: dict[str, Any], tally: Tally) -> dict[str, Any]:
    """The keys of `run --json`."""
    iterations, best, reason, error = ending["end"] - header["first"], ending.get("best"), ending["reason"], None
    best = None if settings.policy else best  # its best action depends on the state
    by_range = header["record_bytes"] == 4  # a kernel scheme learns only from what lies within the range
    if reason == "no-signal":
        error = _explain_no_signal(settings, tally)
    elif best is not None and header["format"] > 1 and tally.is_clipped_at(best, by_range=by_range):
        best = None
        if reason in ("finished", "stopped"):
            reason, error = "saturated", _explain_clipping(settings, by_range)
    best_reading = None if best is None else ending.get("best_reading") or tally.reading_at(best)
    return {
        "target": header["target"],
        "scheme": settings.scheme,
        "revision": settings.revision,
        "plant": settings.plant_name,
        "actions": settings.actions,
        "seed": settings.seed,
        "iterations": iterations,
        "best_action": best,
        "best_setting": settings.space.setting(best),
        "best_reading": best_reading,
        "last_action": tally.last_action,
        "held_action": ending.get("held"),
        "held_setting": settings.space.setting(ending.get("held")),
        "units": {axis.name: axis.unit for axis in settings.space.axes} | {"reading": settings.reading_unit},
        "state": None if tally.last_state is None else STATE_NAMES[tally.last_state],
        "mean_penalty": tally.penalties / tally.records if tally.records and not settings.is_graded else None,
        "mean_reading": tally.mean_reading,
        "rate_hz": settings.rate_hz,
        "settle_us": None if settings.settle is None else settings.settle * 1e6 / STEP_HZ,
        "missed_ticks": ending["missed"] - header["missed"],
        "late_ticks": tally.late_ticks,
        "lost_records": iterations - tally.records,
        "latch_changes": tally.latch_changes,
        "pin_changes": tally.pin_changes,
        "saturated_readings": tally.saturated,
        "missing_readings": tally.missing_readings,
        "invalid_readings": tally.invalid_readings,
        "limits_broken": tally.limits_broken,
        "driving_pins": header["driving"],
        "resumed": header["resumed"],
        "ending": reason,
        "error": ending.get("error") or error,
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
    settle, units = summary["settle_us"], summary["units"]
    settling = "" if settle is None else f", each read {format_seconds(settle / 1e6)} after it is set"
    held, driving = summary["held_action"], summary["driving_pins"]
    if held is None and summary["ending"] == "fault":
        held = "unknown: the plant could not be parked"

    def reading(value: float | None) -> str | None:
        return None if value is None else f"{value:.6g} {units['reading']}".rstrip()

    def counted(key: str, things: str) -> str | None:
        return f"{summary[key]:,} {things}" if summary[key] else None

    def setting(key: str) -> str:
        values = {} if "action" in units else summary[key] or {}
        return ", ".join(f"{name} = {value:.10g} {units[name]}".rstrip() for name, value in values.items())

    numbered = summary["actions"] <= MAX_ACTIONS  # a larger action's number tells a person nothing
    size = f"{summary['actions']:,} actions" if numbered else f"{summary['actions']:.2g} settings"
    rows = {
        "Target": TARGET_PHRASES[summary["target"]],
        "Run": f"{summary['scheme']} on {summary['plant']}, {size}, seed {summary['seed']}",
        "Iterations": f"{summary['iterations']:,} at {format_hertz(summary['rate_hz'])}{settling}",
        "Best setting": setting("best_setting"),
        "Best action": summary["best_action"] if numbered else None,
        "Best reading": reading(summary["best_reading"]),
        "Last action": summary["last_action"] if numbered else None,
        "Latch holds": (held if numbered else setting("held_setting") or held) if driving else "no pin was driven",
        "Mean penalty": None if summary["mean_penalty"] is None else f"{summary['mean_penalty']:.4f}",
        "Mean reading": reading(summary["mean_reading"]),
        "Latch changes": f"{summary['latch_changes']:,}",
        "Pin changes": counted("pin_changes", "(each is one operation of a relay)"),
        "Missed ticks": f"{summary['missed_ticks']:,}",
        "Late ticks": counted("late_ticks", "(made over half a period after they were due)"),
        "Lost records": f"{summary['lost_records']:,}",
        "Saturated": counted("saturated_readings", "readings"),
        "Missing": counted("missing_readings", "readings"),
        "Not valid": counted("invalid_readings", "readings"),
        "Limit broken": counted("limits_broken", "times"),
        "Ending": describe_ending(summary),
    }
    return labelled(rows)


def _explain_no_signal(settings: Settings, tally: Tally) -> str:
    if 2 * tally.invalid_readings > tally.records:
        return f"no signal: `valid` was false for {tally.invalid_readings:,} of the readings, so the plant is parked"
    if 2 * tally.limits_broken > tally.records:
        return f"no signal: the `limit` was broken at {tally.limits_broken:,} of the readings, so the plant is parked"
    if not settings.is_graded:
        cure = f"Check the wire to GP{settings.pins.response}"
    elif 2 * tally.missing_readings > tally.records:
        cure = "Most readings were missing: measure() must return a number"
    elif 2 * tally.saturated > tally.records:
        cure = "Most readings were at 0 V or 3.3 V: check the sensor and its gain"
    else:
        cure = "Check the sensor" + " and --range" * bool(settings.range)
    if tally.records < _SHORT_RUN:
        return (
            f"no signal in {tally.records} iterations, so the plant is parked. "
            f"So few may not tell a peak from noise: try {_SHORT_RUN} or more. {cure}"
        )
    return (
        "no signal: the responses did not depend on the action, so the plant is parked. "
        f"{cure}. A faint signal needs more averaging or a longer run"
    )


def _explain_clipping(settings: Settings, by_range: bool) -> str:
    where, cure = ("--range", "Widen it") if by_range and settings.range else ("the ADC's 3.3 V", "Reduce the signal")
    return f"the best readings are saturated: they lie beyond {where}, so the best action cannot be told. {cure}"
