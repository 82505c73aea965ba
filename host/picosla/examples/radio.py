"""One link of a measured radio trace. The actions are its channels, and a lost packet is a penalty."""

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.tables.generate import Surface
from picosla.tables.k7 import read_k7


def surface(path: PathLike, *, link: str | None, banks: int = 1) -> Surface:
    """`link` is SOURCE:DESTINATION. Each bank is an equal slice of the trace's time."""
    trace = read_k7(path)
    ends = [end.strip() for end in (link or "").split(":")]
    if len(ends) != 2:
        some = ", ".join(map(":".join, trace.links[:5]))
        raise InputError(f"choose one of the {len(trace.links):,} links with --link SOURCE:DESTINATION, such as {some}")
    table = trace.table(ends[0], ends[1], banks=banks)
    hours = (trace.end - trace.start) / 3600 / banks
    note = f"Actions 0 upward are channels {', '.join(map(str, trace.channels))}. A bank spans {hours:.3g} h."
    left_out = f"Left out {trace.without_channel:,} row(s) whose channel is empty."
    return Surface(table, notes=(note, left_out) if trace.without_channel else (note,))
