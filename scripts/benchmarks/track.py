"""`track` beside each field's own method and beside general optimisers, as Markdown tables.

Usage: python scripts/benchmarks/track.py [PART ...] [--field field.py] [--cache peers.json]. The parts are `families`,
`others`, `field`, `bbob` and `chip`. It needs the `bench` extra, and `chip` needs the MicroPython image too.
"""

import functools
import json
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
from track_jobs import FAMILIES, Controller, Job
from track_other_jobs import OTHER_FAMILIES
from track_rivals import best_rival

import picosla
from picosla.files import replacing

PARTS = ("families", "others", "field", "bbob", "chip")


class Cache:
    """The peers' results, which take far longer than picosla's and do not change."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._results = json.loads(path.read_text()) if path and path.exists() else {}

    def get(self, key: str, work_out: Callable[[], Any]) -> Any:
        if key not in self._results:
            self._results[key] = work_out()
            if self._path:
                with replacing(self._path) as draft:
                    draft.write_text(json.dumps(self._results))
        return self._results[key]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_costs(rows: Any) -> None:
    print_heading("Job", "Axes", "Probes", "Best rival", "Its cost", "`track`", "Ratio")
    ratios = []
    for name, sizes, probes, (theirs, rival), ours in rows:
        ratios.append(ours / theirs)
        axes = f"{len(sizes)} of {sizes[0]}" if len(set(sizes)) == 1 else "×".join(map(str, sizes))
        print_row(name, axes, probes, rival, f"{theirs:.2f}", f"{ours:.2f}", f"{ratios[-1]:.2f}")
    print(f"\nThe geometric mean of the ratios is {np.exp(np.log(ratios).mean()):.2f}.")


def tuned(job: Job) -> Controller:
    axes = {f"x{axis}": range(size) for axis, size in enumerate(job.sizes)}
    start = dict(zip(axes, job.start, strict=True)) if job.start else None
    tuner = picosla.Tuner(axes, maximise=job.maximise, start=start, good_enough=job.good_enough, seed=job.seed)
    while True:
        tuner.tell((yield tuple(tuner.ask().values())))


def family_rows(cache: Cache, seeds: int, families: list[type[Job]]) -> Any:
    for family in families:
        jobs = [family(seed) for seed in range(seeds)]
        rival = cache.get(f"{family.__name__} {seeds}", functools.partial(best_rival, jobs))
        yield family.__name__, jobs[0].sizes, family.probes, rival, np.mean([job.score(tuned(job)) for job in jobs])


def field_rows(cache: Cache, seeds: int, path: Path) -> Any:
    field = runpy.run_path(str(path))
    for name, (kind, rivals) in field["JOBS"].items():
        jobs = {seed: kind(seed) for seed in range(seeds)}
        cost, rival = cache.get(f"{name} {seeds}", functools.partial(field["best_rival"], jobs, rivals))
        sizes = [len(values) for values in jobs[0].axes.values()]
        named = rival.split("(")[0].replace("_", " ")
        yield name, sizes, kind.probes, (cost, named), field["mean_cost"](jobs, field["ours"])


def print_bbob(cache: Cache, seeds: int) -> None:
    import track_bbob

    print_heading("Axes", "Peer", "`track` ends better", "The peer's ms a probe", "`track`'s")
    for axes in (2, 5):
        ours = np.array([track_bbob.run(track_bbob.tuner, axes, seed) for seed in range(seeds)])
        for name, peer in track_bbob.PEERS.items():
            runs = (functools.partial(track_bbob.run, peer, axes, seed) for seed in range(seeds))
            theirs = np.array([cache.get(f"{name} {axes} {seed}", run) for seed, run in enumerate(runs)])
            wins = f"{(ours[..., 0] < theirs[..., 0]).sum()} of {24 * seeds}"
            print_row(axes, name, wins, f"{theirs[..., 1].mean():.2f}", f"{ours[..., 1].mean():.2f}")


def print_chip() -> None:
    import track_chip

    print_heading("Axes", "Following: mean", "worst", "Searching: mean", "worst")
    for axes, following, searching in track_chip.times((1, 2, 4, 8)):
        print_row(axes, *(f"{figure(each):.0f}" for each in (following, searching) for figure in (np.mean, np.max)))
    print("\nMicroseconds of `Search.tell`, on the emulated chip at 125 MHz.")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--field", type=click.Path(exists=True, path_type=Path), help="A script of jobs with their own rivals.")
@click.option("--cache", type=click.Path(path_type=Path), help="A file that keeps the peers' results.")
@click.option("--seeds", default=20, show_default=True, help="Runs of each job. The scheme was tuned on 1,000 and up.")
@click.option("--bbob-seeds", default=2, show_default=True, help="Instances of each BBOB function.")
def main(parts: tuple[str, ...], field: Path | None, cache: Path | None, seeds: int, bbob_seeds: int) -> None:
    if "field" in parts and not field:
        raise click.UsageError("the part `field` needs --field")
    kept, parts = Cache(cache), parts or PARTS
    if "families" in parts:
        print_costs(family_rows(kept, seeds, FAMILIES))
    if "others" in parts:
        print_costs(family_rows(kept, seeds, OTHER_FAMILIES))
    if "field" in parts and field:
        print_costs(field_rows(kept, seeds, field))
    if "bbob" in parts:
        print_bbob(kept, bbob_seeds)
    if "chip" in parts:
        print_chip()


if __name__ == "__main__":
    main()
