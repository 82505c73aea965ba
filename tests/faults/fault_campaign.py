"""Seeded faults, each in a run of its own, judged by what the pins showed.

    python tests/faults/fault_campaign.py               # 1,000 on the emulator, at any moment of the conversation
    python tests/faults/fault_campaign.py --port chip   # each kind once on the emulated RP2040, in mid-run

`--first SEED --faults 1` repeats one.
"""

import dataclasses
import functools
import itertools
import logging
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from unittest import mock

import click
from fault_saboteur import KINDS, SURVIVABLE, Board, Failure, Saboteur, require
from fault_witness import (
    ACTIONS,
    PLANT_FILE,
    SAFE,
    TABLE,
    USER_PLANT,
    Witness,
    check_latch,
    check_records,
    check_report,
)

from picosla.errors import BoardError
from picosla.labels import TARGET_PHRASES
from picosla.runs import log
from picosla.runs.options import resolve
from picosla.runs.recorded import load
from picosla.runs.running import run_to_log
from picosla.runs.settings import Settings
from picosla.targets.emulator import Emulator
from picosla.targets.opening import open_port
from picosla_fw.protocol import STEP_HZ

PLANTS = ("table", "gpio", "adc", "user", "wired")
_SMALL_HEAP = 49_000  # leaves a 4 kB ring, which a stall can overflow


@dataclasses.dataclass(frozen=True)
class Outcome:
    seed: int
    kind: str
    plant: str
    ending: str = "no summary"  # the host raised an error instead
    records: int = 0
    lost: int = 0
    failure: str | None = None


@functools.cache
def _settings(plant: str, rate: int, iterations: int, invert: bool) -> Settings:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "plant.py")
        source.write_text(USER_PLANT, encoding="utf-8")
        where: dict[str, Any] = {"plant": source if plant == "user" else plant, "actions": ACTIONS, "settle": 3}
        latch = {"drive_pins": True, "invert": invert}
        if plant == "wired":
            where["plant"], latch = source.with_suffix(".toml"), {}
            where["plant"].write_text(PLANT_FILE.format(invert=str(invert).lower()), encoding="utf-8")
        return resolve(
            **({"table": TABLE.astype(float)} if plant == "table" else where),
            scheme="lrp",
            seed=1,
            rate=rate,
            iterations=iterations,
            safe_action=SAFE,
            **latch,
        )


def _settings_for(kind: str, plant: str, target: str, invert: bool) -> Settings:
    """Long enough to outlast the board's patience or, for an overflow, fast enough to fill its ring."""
    if kind == "overflow" and target == "chip":  # only the widest records, near their top rate, fill a whole arena
        return _settings("adc", 25_000, 45_000, invert)
    if kind == "overflow":
        rate = 3200 if plant in ("table", "gpio") else 800
        return dataclasses.replace(_settings(plant, 40, rate * 9 // 5, invert), period=STEP_HZ // rate)
    if target == "chip":
        return _settings(plant, 200, 80 if kind in SURVIVABLE else 2000, invert)
    return _settings(plant, 10, 70, invert)


@functools.cache
def _moments(kind: str, plant: str, invert: bool) -> int:
    """How many reads and writes the run takes when nothing goes wrong."""
    with closing(Emulator(heap_bytes=_SMALL_HEAP)) as board, tempfile.TemporaryDirectory() as folder:
        port = Saboteur(board, "none", random.Random(), lambda _: False)
        run_to_log(_settings_for(kind, plant, "emulator", invert), Path(folder, "run.sla"), port=port)
        return port.operations


def inject(board: Board, seed: int, folder: Path) -> Outcome:
    """One fault. The seed decides its kind, the plant, the moment and the details."""
    kind, plant = KINDS[seed % len(KINDS)], PLANTS[seed % len(PLANTS)]
    chance = random.Random(seed)
    invert = chance.random() < 0.5
    settings = _settings_for(kind, plant, board.target, invert)
    witness = Witness(board, seed, settings)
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
            check_latch(board, witness, settings, kind, port.struck_at)
            if path.exists():
                run = load(path)
                check_records(run, witness)
            check_report(summary, run, witness, kind)

            witness.strobes.clear()
            after = run_to_log(_settings(plant, 200, 10, invert), path, port=board)
            require((after["ending"], after["iterations"], after["lost_records"]) == ("finished", 10, 0), "next run")
            check_records(load(path), witness)
        except (Failure, BoardError) as failure:
            return Outcome(seed, kind, plant, failure=str(failure))
    ending, lost = (summary["ending"], summary["lost_records"]) if summary else (Outcome.ending, 0)
    return Outcome(
        seed, kind, "wired" if settings.apparatus else settings.plant, ending, len(run.actions) if run else 0, lost
    )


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
