"""Radio connectivity traces in the k7 format, as tables whose actions are the channels.

A trace is a line of JSON, then a CSV with a row for each node that heard a burst of packets. A burst that
a node missed altogether has no row, so it is inferred from the rows of the nodes that did hear it.

An empty source or destination means all neighbours, and makes a link of its own. An empty channel is unknown.
"""

import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

import numpy as np

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers import units
from picosla.readers.rows import not_utf8
from picosla.readers.sheets import parse_sheet
from picosla.tables.table import MAX_BANKS, Floats, Table

MAX_BYTES = 256 << 20  # once unpacked
MAX_CHANNELS = 1024

_COLUMNS = ("datetime", "src", "dst", "channel", "pdr")
_BURST_GAP_S = 30  # a sender's rows on a channel belong to one burst unless they are further apart than this


@dataclass(frozen=True)
class Trace:
    """A whole trace. In the tables made from it, action k is the channel `channels[k]`."""

    name: str
    channels: tuple[int, ...]
    start: float  # the time of the earliest row, in Unix seconds
    end: float
    heard: dict[tuple[str, str], Floats]  # for each link, rows of time, action and delivery ratio
    bursts: dict[tuple[str, int], Floats]  # for each sender and action, the times at which its bursts began
    without_channel: int = 0  # the number of rows that were left out for that

    @property
    def links(self) -> list[tuple[str, str]]:
        """Each (source, destination) that the trace has a row for."""
        return list(self.heard)

    def table(self, source: str | int, destination: str | int, *, banks: int = 1) -> Table:
        """The share of packets lost on each channel, with a bank for each of `banks` equal slices of time.

        In a slice with no burst, a channel keeps its last value. A channel that was never heard has a penalty of 1.
        """
        units.whole("the number of banks", banks, 1, MAX_BANKS)
        link = (str(source), str(destination))
        if link not in self.heard:
            example = " to ".join(self.links[0])
            raise InputError(f"{self.name} has no link from {source} to {destination}; its first is {example}")
        rows = self.heard[link]
        penalties = np.ones((banks, len(self.channels)))
        for action in np.unique(rows[:, 1]).astype(int).tolist():
            times, _, delivered = rows[rows[:, 1] == action].T
            bursts = self.bursts[_sender(*link), action]
            missed = np.delete(bursts, np.searchsorted(bursts, times, side="right") - 1)
            elapsed = (np.concatenate([times, missed]) - self.start) / (self.end - self.start or 1)
            slices = np.minimum(elapsed * banks, banks - 1).astype(int)
            sent = np.bincount(slices, minlength=banks)
            received = np.bincount(slices[: len(times)], delivered, minlength=banks)
            latest = np.maximum.accumulate(np.where(sent, np.arange(banks), slices.min()))
            penalties[:, action] = 1 - received[latest] / sent[latest]
        return Table(penalties, name=f"{self.name} {source} to {destination}")


def read_k7(path: PathLike) -> Trace:
    """Read a .k7 or .k7.gz file."""
    path = Path(path)
    text = _unpacked(path)
    channels = _channels(path, text.partition("\n")[0])
    sheet = parse_sheet(path, text, expect=_COLUMNS)
    actions = {str(channel): action for action, channel in enumerate(channels)}
    heard: dict[tuple[str, str], list[tuple[float, int, float]]] = defaultdict(list)
    sent: dict[tuple[str, int], list[float]] = defaultdict(list)
    # pandas writes 11 as 11.0 in a column that has an empty cell.
    names = ([cell.removesuffix(".0") for cell in sheet.text(name)] for name in ("src", "dst", "channel"))
    rows = zip(sheet.text("datetime"), *names, sheet.numbers("pdr").tolist(), strict=True)
    for row, (when, source, destination, channel, ratio) in enumerate(rows):
        if not channel:
            continue
        if channel not in actions:
            raise sheet.error(row, f"channel {channel!r} is not among those on line 1")
        if not 0 <= ratio <= 1:
            raise sheet.error(row, f"pdr {sheet.text('pdr')[row]!r} is not from 0 to 1")
        try:
            moment = datetime.fromisoformat(when)
        except ValueError:
            raise sheet.error(row, f"datetime {when!r} is not like 2020-05-01T13:30:00") from None
        time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        heard[source, destination].append((time, actions[channel], ratio))
        sent[_sender(source, destination), actions[channel]].append(time)
    if not heard:
        raise InputError(f"{path} has no row that names its channel")
    return Trace(
        name=path.name.removesuffix(".gz").removesuffix(".k7"),
        channels=channels,
        start=min(map(min, sent.values())),
        end=max(map(max, sent.values())),
        heard={link: np.array(found) for link, found in heard.items()},
        bursts={key: _beginnings(np.sort(times)) for key, times in sent.items()},
        without_channel=sheet.text("channel").count(""),
    )


def _unpacked(path: Path) -> str:
    try:
        opener: Callable[..., TextIO] = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except (OSError, EOFError, zlib.error) as cause:
        raise InputError(f"cannot read {path}: {cause}") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES >> 20} MiB")
    return text


def _channels(path: Path, header: str) -> tuple[int, ...]:
    try:
        channels = tuple(sorted({int(channel) for channel in json.loads(header)["channels"]}))
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError(f'{path} is not a k7 trace: its first line must be JSON with a list of "channels"') from None
    if not 2 <= len(channels) <= MAX_CHANNELS:
        raise InputError(f"{path} must have 2 to {MAX_CHANNELS:,} channels, not {len(channels):,}")
    return channels


def _sender(source: str, destination: str) -> str:
    """A row about all neighbours says nothing of the bursts that any one of them missed."""
    return source if source and destination else f"{source}:{destination}"


def _beginnings(times: Floats) -> Floats:
    return times[np.diff(times, prepend=-np.inf) > _BURST_GAP_S]
