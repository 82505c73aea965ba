"""A history as its user reads it: a row for each sample and event, with names, units and dates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from picosla.board.faults import explain_fault
from picosla.runs.standalone import StoredRun
from picosla.unattended.dating import Stretch
from picosla.unattended.entries import EVENTS, STATES, Entry
from picosla_fw import history_format as kinds


@dataclass(frozen=True)
class Row:
    """`date` is None if it cannot be known. It then lies between `not_before`, if there is one, and `not_after`."""

    time: int  # seconds of running since the history began; a power cut takes none
    date: datetime | None
    not_before: datetime | None
    not_after: datetime
    power_up: int  # counted from 1, the oldest in the history
    uptime: int  # seconds since then
    event: str
    count: int  # above 1 where events came too fast to have a row each; the time is then that of the count
    detail: str
    state: str | None
    reading: float | None
    setting: dict[str, float]
    inputs: dict[str, float | None]
    run: StoredRun | None = field(repr=False)


def rows_of(stretches: list[Stretch], stored_run: Callable[[str], StoredRun | None]) -> Iterator[Row]:
    """`stored_run` finds the description of the run with that identity."""
    run, input_names, elapsed = None, [], 0
    for number, stretch in enumerate(stretches, 1):
        for entry in stretch.entries:
            if entry.kind == kinds.RUN and "run" in entry.fields:
                run, input_names = stored_run(entry.fields["run"]), entry.fields["inputs"]
            if entry.kind in (kinds.RUN, kinds.DATE):
                continue
            reading, *inputs = entry.numbers or (None,)
            yield Row(
                time=elapsed + entry.uptime - stretch.began,
                date=None if stretch.origin is None else _date(stretch.origin + entry.uptime),
                not_before=None if stretch.earliest is None else _date(stretch.earliest + entry.uptime),
                not_after=_date(stretch.latest + entry.uptime),
                power_up=number,
                uptime=entry.uptime,
                event=EVENTS[entry.kind],
                count=entry.count,
                detail=_detail(entry),
                state=EVENTS[entry.kind] if EVENTS[entry.kind] in STATES else entry.state,
                reading=reading,
                setting=_setting(run, entry.action),
                inputs=dict(zip(input_names, inputs, strict=True)) if len(inputs) == len(input_names) else {},
                run=run,
            )
        elapsed += stretch.ended - stretch.began


def _date(unix_time: float) -> datetime:
    return datetime.fromtimestamp(max(0, round(unix_time)), UTC)


def _setting(run: StoredRun | None, action: int | None) -> dict[str, float]:
    if action is None:
        return {}
    return (run and action < run.space.actions and run.space.setting(action)) or {"action": action}


def _detail(entry: Entry) -> str:
    fields = entry.fields
    match entry.kind:
        case kinds.FAULT:
            return explain_fault(fields) + "; parking failed too" * (not fields["parked"])
        case kinds.START:
            return "from saved state" if fields["resumed"] else "afresh"
        case kinds.POSITION_LOST:
            return "a stepper has no home switch, so where it stood became its start"
    return str(fields.get("cause") or fields.get("reason") or fields.get("detail") or "")
