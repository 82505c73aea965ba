"""A survey from start to end: probe through the board, log, plan, and fit the map."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from picosla.agents.surveyor import journal
from picosla.agents.surveyor.algebra import Indices
from picosla.agents.surveyor.blackboard import Team, Trace
from picosla.agents.surveyor.choices import GATES, MODELS, check_choice
from picosla.agents.surveyor.maps.blend import Blend
from picosla.agents.surveyor.maps.tally import Tally
from picosla.agents.surveyor.readings import DECIMALS, Scale
from picosla.agents.surveyor.schedule import ProbeSchedule
from picosla.board.link import Port
from picosla.claims import claiming
from picosla.errors import InputError
from picosla.files import PathLike, check_output
from picosla.probing import Prober, probing
from picosla.readers.units import whole
from picosla.runs.options import TableSource
from picosla.runs.settings import Settings
from picosla.runs.space import values_of
from picosla.tables import AXIS_NAMES, AxisLabel, Table, save_table
from picosla.tables.table import Floats

MOST_PROBES = 4_000_000

_LOG = logging.getLogger(__name__)
_LOGGED_EVERY_S = 0.25


@dataclass(frozen=True)
class Survey:
    table: Table  # the map; an excluded action has the penalty 1
    uncertainty: Floats  # the standard deviation of each penalty
    allowed: NDArray[np.bool_]
    actions: Indices  # the probes, in order
    penalties: Floats
    summary: dict[str, Any]

    @property
    def counts(self) -> Indices:
        return np.bincount(self.actions, minlength=self.table.actions)


def log_path(output: PathLike) -> Path:
    return Path(output).with_suffix(".probes.csv")


@claiming()
def survey(
    table: TableSource | None = None,
    *,
    budget: int,
    output: PathLike | None = None,
    method: str = "blackboard",
    model: str = "process",
    gate: str = "softmax",
    seed: int | None = None,
    port: PathLike | Port = "auto",
    resume: bool = False,
    force: bool = False,
    trace: Trace | None = None,
    progress: Callable[[int], object] | None = None,
    **options: Any,
) -> Survey:
    """Map a plant in `budget` probes. The options are those of `picosla.probing.probing`.

    With `output`, a .csv, the probes are logged beside it as they come. A log without its map is resumed, unless
    `force` is given. With `resume` a finished survey goes on too, to a larger budget, and its map is replaced.

    If the summary's `ending` is `no-signal` or `saturated`, its `error` says why and it names no best action.
    With `no-signal` the map is not written.
    """
    budget = whole("--budget", budget, 1, MOST_PROBES)
    check_choice("model", model, MODELS)
    check_choice("gate", gate, GATES)
    if options.get("switch_at") or options.get("switch_every"):
        raise InputError("a survey maps a steady plant; choose one --bank")
    log, earlier = _open_outputs(output, [table, options.get("simulate")], resume=resume, force=force)
    with (
        probing(table, port=port, seed=earlier.get("seed") if seed is None else seed, **options) as board,
        threadpool_limits(1),
    ):
        settings, plant = board.settings, _describe(board)
        team, grid = Team(method, settings.seed, trace), settings.grid or (settings.actions,)
        scale, actions, responses = Scale(settings), np.zeros(0, np.int64), np.zeros(0)
        if log and earlier:
            actions, responses = _resume(log, earlier, plant, board, budget)
        if log:
            journal.begin(log, plant, scale, actions, responses)
        resumed, schedule = len(actions), ProbeSchedule(grid, board.allowed, budget, settings.seed, team)
        while len(actions) < budget:
            for batch, readings in _probe(board, schedule.next_batch(actions, scale.penalties(responses))):
                if log:
                    journal.append(log, batch, scale.responses(readings))
                actions, responses = np.r_[actions, batch], np.r_[responses, scale.responses(readings)]
                if progress:
                    progress(len(actions))
            if board.is_live and len(actions) < budget:  # planning the next round can take a second
                board.probe([settings.safe_action])
        board.close()  # the plant need not wait for the map
        penalties, (ending, error) = scale.penalties(responses), scale.verdict(grid, actions, responses)
        tally = Tally.of(grid, actions, penalties)
        mean, deviation = _draw(tally, model, gate, settings.seed)

    allowed = board.allowed
    mean, deviation = np.where(allowed, mean, 1).round(DECIMALS), np.where(allowed, deviation, 0).round(DECIMALS)
    best = int(np.where(allowed, mean, np.inf).argmin())
    summary = {
        "target": board.target,
        "plant": settings.plant_name,
        "method": method,
        "model": model,
        "seed": settings.seed,
        "probes": len(actions),
        "resumed_probes": resumed,
        "actions": settings.actions,
        "actions_probed": len(tally.actions),
        "best_action": None if error else best,
        "best_setting": None if error or not settings.grid else settings.space.setting(best),
        "best_penalty": None if error else float(mean[best]),
        "best_uncertainty": None if error else float(deviation[best]),
        "rms_uncertainty": float(np.sqrt(np.mean(deviation[allowed] ** 2))),
        "wins": dict(team.wins),
        "range": scale.range(responses) if settings.plant in ("adc", "user") else None,
        "saturated_readings": int(scale.saturated(responses).sum()),
        "ending": ending,
        "error": error,
    }
    mapped = _as_table(mean, settings)
    result = Survey(mapped, deviation, allowed, actions, penalties, summary)
    if output and ending != "no-signal":
        save_table(mapped, output, force=True, extra_columns={"uncertainty": deviation, "probes": result.counts})
    return result


def _as_table(penalties: Floats, settings: Settings) -> Table:
    """With the plant's own axes. A table has three at most, so the map of a plant with more has no grid."""
    if table := settings.table:
        return Table(penalties, settings.grid, table.axes, table.name, table.labels)
    name, axes = settings.source_name or settings.plant, settings.space.axes
    if not settings.grid or len(axes) > len(AXIS_NAMES):
        return Table(penalties, name=name)
    labels = tuple(AxisLabel(axis.name, axis.unit, axis.log, axis.relays) for axis in axes)
    return Table(penalties, axes=tuple(values_of(axis) for axis in axes), name=name, labels=labels)


def _draw(tally: Tally, model: str, gate: str, seed: int) -> tuple[Floats, Floats]:
    if model == "process":
        return Blend(tally).everywhere()
    from picosla.agents.surveyor.maps.mixture import experts_map  # scikit-learn is slow to import

    return experts_map(tally, gate, seed)


def _open_outputs(
    output: PathLike | None, inputs: list[object], *, resume: bool, force: bool
) -> tuple[Path | None, dict[str, Any]]:
    """The log's path and, if the log is to be resumed, its description of the plant."""
    if output is None:
        if resume:
            raise InputError("to resume, name the output of the earlier survey")
        return None, {}
    check_output(output, force=force or resume, suffixes=[".csv"], inputs=inputs)
    log = check_output(log_path(output), force=True, inputs=inputs)
    if resume and not log.exists():
        raise InputError(f"there is no log {log} to resume from")
    return log, journal.read_plant(log) if log.exists() and (resume or not force) else {}


def _describe(board: Prober) -> dict[str, Any]:
    """Everything that must be unchanged for a survey to be resumed. A table or a FILE.py is kept as a hash."""
    settings = board.settings
    source = settings.source.encode() + (settings.table.prom.tobytes() if settings.table else b"")
    source += (
        repr((settings.apparatus, settings.space.to_json(), settings.model)).encode() if settings.apparatus else b""
    )
    described = ("seed", "plant", "actions", "bank", "noise_bits", "simulate_noise", "maximise", "average")
    return {name: getattr(settings, name) for name in described} | {
        "grid": list(settings.grid or ()),
        "range": list(settings.range or ()),
        "pins": asdict(settings.pins),
        "source": hashlib.sha256(source).hexdigest()[:16],
    }


def _resume(
    log: Path, earlier: dict[str, Any], plant: dict[str, Any], board: Prober, budget: int
) -> tuple[Indices, Floats]:
    for name in (name for name in plant if earlier.get(name) != plant[name]):
        was = "table or FILE.py" if name == "source" else f"{name.replace('_', ' ')} ({earlier.get(name)})"
        raise InputError(f"{log} is of a survey with another {was}; --force starts afresh")
    settings = board.settings
    actions, responses = journal.read_probes(log, settings.actions, Scale(settings), maximise=settings.maximise)
    if len(actions) > budget:
        raise InputError(f"{log} already holds {len(actions):,} probes; give a --budget of that or more")
    _LOG.info("Resuming from the %s probes in %s.", f"{len(actions):,}", log)
    if settings.table and len(actions) < budget:  # replay the probes, or the seeded noise would repeat itself
        board.probe(np.where(board.allowed[actions], actions, settings.safe_action))
    return actions, responses


def _probe(board: Prober, actions: Indices) -> Iterator[tuple[Indices, Floats]]:
    """Yield actions and their readings, in pieces short enough that an interruption loses little."""
    done, size = 0, 1
    while done < len(actions):
        piece, began = actions[done : done + size], time.monotonic()
        yield piece, board.probe(piece).readings
        done += len(piece)
        size = min(4 * size, 1 + int(_LOGGED_EVERY_S * len(piece) / max(time.monotonic() - began, 1e-6)))
