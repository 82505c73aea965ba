"""Dates a history, as far as that can be done.

A board has no calendar. It counts the seconds since it was powered up, and notes the time whenever a host greets it.
One such note dates all that happened between two resets. The rest has only bounds, which follow from the dated
stretches before and after it if no time passed while the power was off.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from picosla.unattended.entries import DAMAGED, Entry
from picosla_fw.history_format import DATE, RESET, RUN

_CLOCKS_AGREE_S = 120  # two hosts' clocks and the board's may differ by this much


@dataclass
class Stretch:
    """Entries whose times were counted from one moment. The last three fields are that moment, in Unix time."""

    began: int  # the uptime at its start
    ended: int
    entries: list[Entry] = field(default_factory=list)
    origin: float | None = None
    earliest: float | None = None
    latest: float = 0.0


def stretches_of(entries: Iterable[Entry], *, now: float, uptime: int | None) -> list[Stretch]:
    """`uptime` is the board's at the Unix time `now`, if it is still counting as in its last entry."""
    stretches = _split(entries)
    if stretches and uptime is not None and uptime >= stretches[-1].ended:
        stretches[-1].origin = now - uptime
    limit = now
    for stretch in reversed(stretches):
        if stretch.origin is not None and not 0 < stretch.origin < limit - stretch.ended + _CLOCKS_AGREE_S:
            stretch.origin = None  # that host's clock was wrong, if later ones were right
        stretch.latest = limit - stretch.ended if stretch.origin is None else stretch.origin
        limit = stretch.latest + stretch.began
    floor = None
    for stretch in stretches:
        if stretch.origin is not None:
            stretch.earliest = stretch.origin
        elif floor is not None:
            stretch.earliest = min(floor - stretch.began, stretch.latest)
        floor = None if stretch.earliest is None else stretch.earliest + stretch.ended
    return stretches


def _split(entries: Iterable[Entry]) -> list[Stretch]:
    """A reset by the watchdog does not start the count again. Damage may hide a reset that did."""
    stretches: list[Stretch] = []
    undecided: list[Entry] = []  # a run's description is written ahead of what it describes, even of a reset
    damaged = False
    for entry in entries:
        undecided.append(entry)
        if entry.kind in (RUN, DAMAGED):
            damaged = damaged or entry.kind == DAMAGED
            continue
        anew = entry.kind == RESET and not entry.uptime
        if anew or damaged or not stretches or entry.uptime < stretches[-1].ended:
            stretches.append(Stretch(entry.uptime, entry.uptime))
        stretch = stretches[-1]
        for each in undecided:
            each.uptime = stretch.ended = entry.uptime
        stretch.entries += undecided
        undecided, damaged = [], False
        if entry.kind == DATE:  # the latest counts, since a board's crystal drifts
            stretch.origin = entry.fields["time"] - entry.uptime
    if damaged and stretches:
        stretches.append(Stretch(0, 0, [Entry(DAMAGED, 0)]))
    return stretches
