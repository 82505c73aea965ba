"""Seeded faults, each in a run of its own, judged by what the pins showed.

    python scripts/fault_campaign.py               # 1,000 on the emulator, at any moment of the conversation
    python scripts/fault_campaign.py --port chip   # each kind once on the emulated RP2040, in mid-run

`--first SEED --faults 1` repeats one.
"""

import dataclasses
import errno
import functools
import itertools
import logging
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from unittest import mock

import click
import numpy as np

from picosla.board.link import Link
from picosla.errors import BoardError
from picosla.runs import log
from picosla.runs.options import resolve
from picosla.runs.run import Run, load
from picosla.runs.running import run_to_log
from picosla.runs.settings import Pins, Settings
from picosla.runs.summary import BROKEN_STATUS, exit_status
from picosla.targets.emulator import Emulator
from picosla.targets.opening import TARGET_PHRASES, open_port
from picosla.targets.wiring import SUPPLY_VOLTS, Wiring
from picosla_fw.protocol import STEP_HZ

if TYPE_CHECKING:
    from picosla.targets.chip import Chip

Board: TypeAlias = "Emulator | Chip"

KINDS = (
    "cut",
    "short stall",
    "overflow",
    "long stall",
    "junk to host",
    "junk to board",
    "flip to host",
    "flip to board",
    "reset",
    "ctrl-c",
    "full disk",
)
PLANTS = ("table", "gpio", "adc", "user")
_HARMLESS = ("short stall", "junk to board", "flip to board")  # must cost nothing
_SURVIVABLE = (*_HARMLESS, "overflow", "junk to host", "flip to host")  # may cost records, but not the run
_ACTIONS, _LEVELS, _SAFE = 16, 4, 9
_TABLE = np.arange(_ACTIONS) % 3 > 0  # certain penalties, so that a response can be checked
_USER_PLANT = """
def apply(action):
    global applied
    applied = action
def measure():
    return applied / 16
"""
_SMALL_HEAP = 53_000  # leaves a 4 kB ring, which a stall can overflow
_HANG_S = 90.0  # of the board's time
_PARKED_WITHIN_S = 2.2
_CTRL_C = 3


class Failure(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


@dataclasses.dataclass(frozen=True)
class Outcome:
    seed: int
    kind: str
    plant: str
    ending: str = "no summary"  # the host raised an error instead
    records: int = 0
    lost: int = 0
    failure: str | None = None


class Witness:
    """The plant. It answers at random, and keeps what it saw and said at each strobe."""

    def __init__(self, board: Board, seed: int, *, invert: bool) -> None:
        self._board, self._chance = board, random.Random(seed)
        self.wiring = Wiring(self._respond, _LEVELS, invert=invert)
        self.strobes: list[tuple[int, bool, float]] = []
        self.times: list[float] = []

    def _respond(self, action: int) -> dict[int, float]:
        penalty, volts = self._chance.random() < 0.5, self._chance.uniform(0, SUPPLY_VOLTS)
        self.strobes.append((action, penalty, volts))
        self.times.append(self._board.now())
        return {Pins.response: SUPPLY_VOLTS * penalty, Pins.adc: volts}

    def latch(self) -> int | None:
        """None while the enable pin is low."""
        high = self._board.high_pins((1 << 29) - 1)
        return self.wiring.action(high) if high >> Pins.enable & 1 else None


class Saboteur:
    """A port that does one kind of harm, once, when `is_due` says."""

    def __init__(self, board: Board, kind: str, chance: random.Random, is_due: Callable[[int], bool]) -> None:
        self.target, self.now, self.close = board.target, board.now, board.close
        self._board, self._kind, self._chance, self._is_due = board, kind, chance, is_due
        self._began, self._unread = board.now(), b""
        self._dead = self._mute = False
        self.operations = 0
        self.struck_at: float | None = None

    def read(self) -> bytes:
        self._pass_a_moment()
        if self._mute:
            self._board.stall(0.1)
            return b""
        self._unread = self._unread or self._board.read()
        data, self._unread = self._unread[:500], self._unread[500:]  # so that a moment can lie inside a frame
        return self._spoil(data, "host")

    def write(self, data: bytes) -> None:
        self._pass_a_moment()
        if not self._mute:
            self._board.write(self._spoil(data, "board"))

    def append_to_log(self, append: Callable[[log.LogWriter, bytes], None]) -> Callable[[log.LogWriter, bytes], None]:
        def filling(writer: log.LogWriter, data: bytes) -> None:
            if not self._strikes():
                return append(writer, data)
            append(writer, data[: self._chance.randrange(len(data))])
            raise OSError(errno.ENOSPC, "No space left on device")

        return filling

    def _strikes(self) -> bool:
        if self.struck_at is not None or not self._is_due(self.operations):
            return False
        self.struck_at = self.now()
        return True

    def _pass_a_moment(self) -> None:
        self.operations += 1
        require(self.now() - self._began < _HANG_S and self.operations < 1_000_000, "hang")
        kind, board, chance = self._kind, self._board, self._chance
        stalls = {"short stall": (0.01, 0.25), "overflow": (1.45, 1.65), "long stall": (2.3, 2.6)}
        if kind in (*stalls, "cut", "reset", "ctrl-c") and self._strikes():
            if kind in stalls:
                board.stall(chance.uniform(*stalls[kind]))
            elif kind == "ctrl-c":
                board.write(bytes([_CTRL_C]))
            elif kind == "reset":
                board.power_cycle()
                self._dead = chance.random() < 0.5  # a USB port vanishes; a serial server's does not
            else:
                self._mute = board.target == "emulator" and chance.random() < 0.5  # a chip is too slow to wait out
                self._dead = not self._mute
        if self._dead:
            raise BoardError("lost the board")

    def _spoil(self, data: bytes, toward: str) -> bytes:
        if not (data and self._kind.endswith(f" to {toward}") and self._strikes()):
            return data
        chance = self._chance
        at = chance.randrange(len(data))
        if self._kind.startswith("flip"):
            spoiled = data[:at] + bytes([data[at] ^ chance.randrange(1, 256)]) + data[at + 1 :]
        else:
            lookalikes = [b"AT+GCAP\r", b"\n~\n", b"\xa5\x5a", b"Traceback (most recent call last):\r\n", data[:at]]
            junk = chance.choice([chance.choice(lookalikes), chance.randbytes(chance.randint(1, 300))])
            spoiled = data[:at] + junk + data[at:]
        return spoiled.replace(bytes([_CTRL_C]), b"?") if toward == "board" else spoiled  # that is a kind of its own


@functools.cache
def _settings(plant: str, rate: int, iterations: int, invert: bool) -> Settings:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "plant.py")
        source.write_text(_USER_PLANT)
        where: dict[str, Any] = {"plant": source if plant == "user" else plant, "actions": _ACTIONS, "settle": 3}
        return resolve(
            **({"table": _TABLE.astype(float)} if plant == "table" else where),
            scheme="lrp",
            seed=1,
            rate=rate,
            iterations=iterations,
            safe_action=_SAFE,
            drive_pins=True,
            invert=invert,
        )


def _settings_for(kind: str, plant: str, target: str, invert: bool) -> Settings:
    """Long enough to outlast the board's patience or, for an overflow, fast enough to fill its ring."""
    if kind == "overflow" and target == "chip":  # only the widest records, near their top rate, fill a whole arena
        return _settings("adc", 25_000, 45_000, invert)
    if kind == "overflow":
        rate = 3200 if plant in ("table", "gpio") else 800
        return dataclasses.replace(_settings(plant, 40, rate * 9 // 5, invert), period=STEP_HZ // rate)
    if target == "chip":
        return _settings(plant, 200, 80 if kind in _SURVIVABLE else 2000, invert)
    return _settings(plant, 10, 70, invert)


@functools.cache
def _moments(kind: str, plant: str, invert: bool) -> int:
    """How many reads and writes the run takes when nothing goes wrong."""
    with closing(Emulator(heap_bytes=_SMALL_HEAP)) as board, tempfile.TemporaryDirectory() as folder:
        port = Saboteur(board, "none", random.Random(), lambda _: False)
        run_to_log(_settings_for(kind, plant, "emulator", invert), Path(folder, "run.sla"), port=port)
        return port.operations


def _check_records(run: Run, witness: Witness) -> None:
    require(not len(run.actions) or run.iterations[-1] < len(witness.strobes), "a record with no strobe")
    require(np.all(np.diff(run.iterations) > 0), "records out of order")
    actions, penalties, volts = np.array(witness.strobes).reshape(-1, 3)[run.iterations].T
    require(np.array_equal(run.actions, actions), "a wrong action")
    if run.readings is None:
        given = _TABLE[run.actions] if run.settings.plant == "table" else penalties
        require(np.array_equal(run.penalties, given), "a wrong response")
    else:
        given = volts if run.settings.plant == "adc" else actions / _ACTIONS
        require(np.allclose(run.readings, given, rtol=0, atol=0.001), "a wrong reading")


def _check_report(summary: dict[str, Any] | None, run: Run | None, witness: Witness, kind: str) -> None:
    status = exit_status(summary, endless=False) if summary else BROKEN_STATUS
    logged = len(run.actions) if run else 0
    require(status or logged == len(witness.strobes), "a loss with exit status 0")
    require(not status or kind not in _HARMLESS, f"a harmless fault gave exit status {status}")
    require(kind not in _SURVIVABLE or (summary and summary["ending"] == "finished"), "the run did not survive")
    if summary and run:
        require(summary == run.summary, "the log tells another story than the summary")
        require(summary["lost_records"] == sum(length for _, length in run.gaps), "gaps and lost records differ")
        if summary["ending"] == "link-lost":
            require("is lost" in summary["error"], "a lost end that is not named")
        else:  # parking may cut one iteration short, between its strobe and its sample
            unlogged = len(witness.strobes) - logged - summary["lost_records"]
            require(unlogged in ((0,) if summary["ending"] == "finished" else (0, 1)), "an uncounted loss")
            require(kind == "reset" or summary["held_action"] == witness.latch(), "the summary misstates the latch")


def _check_latch(board: Board, witness: Witness, settings: Settings, kind: str, struck_at: float) -> None:
    """With the host gone, the strobes must cease and leave the safe action, or the best after a whole run."""
    under_way = witness.times and witness.times[0] <= struck_at
    left_at = struck_at if under_way and kind in ("cut", "long stall") else board.now()
    before = None
    while before != len(witness.strobes):
        before = len(witness.strobes)
        board.stall(5 / settings.rate_hz)
        require(max(witness.times, default=0) < left_at + _PARKED_WITHIN_S, "the board ran on without a host")
    latch = witness.latch()
    if kind == "reset" and latch is None:
        return
    safe = {_SAFE} if witness.strobes else {_SAFE, None}
    if len(witness.strobes) == settings.iterations and latch not in safe:
        last = Link(board).greet(wake=False)["last"]
        safe = {last["best"]} if last["reason"] == "finished" else safe
    require(latch in safe, f"the latch holds {latch}")


def inject(board: Board, seed: int, folder: Path) -> Outcome:
    """One fault. The seed decides its kind, the plant, the moment and the details."""
    kind, plant = KINDS[seed % len(KINDS)], PLANTS[seed % len(PLANTS)]
    chance = random.Random(seed)
    invert = chance.random() < 0.5
    settings = _settings_for(kind, plant, board.target, invert)
    witness = Witness(board, seed, invert=invert)
    if board.target == "chip":
        port = Saboteur(board, kind, chance, lambda _: len(witness.strobes) >= 10)
    else:
        moments = _moments(kind if kind == "overflow" else "", plant, invert)
        # The two ends are short, and have most of the protocol in them.
        anywhere, early, late = chance.randint(1, moments), chance.randint(1, 10), moments - chance.randint(0, 12)
        moment = chance.choice([anywhere, anywhere, early, late])
        port = Saboteur(board, kind, chance, lambda operations: operations >= moment)
    path, summary, run = folder / f"{seed}.sla", None, None
    with ExitStack() as stack:
        stack.callback(board.wire(witness.wiring))
        try:
            try:
                append = log.LogWriter.append
                filling = port.append_to_log(append) if kind == "full disk" else append
                with mock.patch.object(log.LogWriter, "append", filling):
                    summary = run_to_log(settings, path, port=port)
            except BoardError:
                pass
            if port.struck_at is None:
                return Outcome(seed, kind, plant, "too late")
            _check_latch(board, witness, settings, kind, port.struck_at)
            if path.exists():
                run = load(path)
                _check_records(run, witness)
            _check_report(summary, run, witness, kind)

            witness.strobes.clear()
            after = run_to_log(_settings(plant, 200, 10, invert), path, port=board)
            require((after["ending"], after["iterations"], after["lost_records"]) == ("finished", 10, 0), "next run")
            _check_records(load(path), witness)
        except (Failure, BoardError) as failure:
            return Outcome(seed, kind, plant, failure=str(failure))
    ending, lost = (summary["ending"], summary["lost_records"]) if summary else (Outcome.ending, 0)
    return Outcome(seed, kind, settings.plant, ending, len(run.actions) if run else 0, lost)


def on_emulator(faults: int, first: int = 0) -> Iterator[Outcome]:
    """Each on a new board. A fault that found nothing left to spoil does not count."""

    def attempts(folder: Path) -> Iterator[Outcome]:
        for seed in itertools.count(first):
            with closing(Emulator(heap_bytes=_SMALL_HEAP)) as board:
                yield inject(board, seed, folder)

    with tempfile.TemporaryDirectory() as folder:
        yield from itertools.islice((each for each in attempts(Path(folder)) if each.ending != "too late"), faults)


def on_chip(faults: int, first: int = 0, image: Path | None = None) -> Iterator[Outcome]:
    """All on one board, so that each also meets what the last has left."""
    with open_port("chip", may_emulate=False, image=image) as chip, tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + faults):
            yield inject(chip, seed, Path(folder))  # type: ignore[arg-type]


@click.command(help=__doc__)
@click.option("--port", type=click.Choice(["emulator", "chip"]), default="emulator")
@click.option("--faults", type=int, help="[default: 1,000 on the emulator, one of each kind on the chip]")
@click.option("--first", default=0, help="The first seed.")
@click.option("--image", type=click.Path(path_type=Path))
def main(port: str, faults: int | None, first: int, image: Path | None) -> None:
    logging.getLogger("picosla").setLevel(logging.ERROR)
    began, outcomes = time.monotonic(), []
    for each in on_chip(faults or len(KINDS), first, image) if port == "chip" else on_emulator(faults or 1000, first):
        outcomes.append(each)
        if port == "chip":
            click.echo(f"{each.kind}: {each.ending}", err=True)
        if each.failure:
            print(f"FAILED seed {each.seed}, {each.kind}, {each.plant} plant: {each.failure}", flush=True)
    print(f"{'fault':15}{'runs':>5}{'records':>9}{'lost':>7}  endings")
    for kind in KINDS:
        group = [each for each in outcomes if each.kind == kind and not each.failure]
        endings = ", ".join(f"{count} {name}" for name, count in Counter(each.ending for each in group).most_common())
        records, lost = sum(each.records for each in group), sum(each.lost for each in group)
        print(f"{kind:15}{len(group):5}{records:9,}{lost:7,}  {endings}")
    failures = sum(bool(each.failure) or each.ending == "too late" for each in outcomes)
    print(
        f"{len(outcomes):,} faults on the {TARGET_PHRASES[port]} in {time.monotonic() - began:.0f} s: {failures} failed"
    )
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
