"""What advice is sought on: a plant and the user's constraints, kept as the options of the run that will follow."""

import dataclasses
import functools
import math
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from picosla.agents.advisor.features import Description, describe, penalties_of
from picosla.agents.advisor.methods import PORTFOLIO, with_method
from picosla.agents.advisor.rehearsal import LONGEST_REHEARSAL, estimate_plant
from picosla.errors import InputError
from picosla.plants.files import is_plant_file
from picosla.readers import units
from picosla.runs import timing
from picosla.runs.loading import is_stepped
from picosla.runs.options import MOST_ITERATIONS, TableSource, resolve
from picosla.runs.recorded import Run, load
from picosla.runs.settings import Pins, Settings
from picosla.schemes import GRADED_SCHEME, SCHEMES
from picosla.tables import format_grid
from picosla.tables.table import Floats
from picosla_fw.protocol import MIN_SETTLE, STEP_HZ

ENDLESS_HORIZON = 500_000  # about the longest that the starter knows
GRADED_HZ = 200.0  # for a table read as a voltage; every scheme can keep this rate
OPTIONS = ("actions", "grid", "banks", "stride", "exclude", "bank", "switch_at", "switch_every", "noise_bits")


@dataclass(frozen=True, eq=False)
class Problem:
    table: Any  # as `picosla run` would be given it; None for a real plant
    options: dict[str, Any]  # the other options of `picosla run`, bar the method
    settings: Settings  # with no pace, and with a horizon even if the run is endless
    penalties: Floats  # empty if there are too many actions for a table
    tried_actions: int | None = None  # if the penalties are estimated from a log

    @property
    def needs_track(self) -> list[str]:
        """What the plant asks for that only the graded scheme can do."""
        apparatus = self.settings.apparatus
        return ["good_enough"] * (self.settings.good_enough is not None) + (apparatus.needs_track if apparatus else [])

    @property
    def methods(self) -> tuple[str, ...]:
        return (GRADED_SCHEME, *PORTFOLIO) if self.settings.is_graded else PORTFOLIO

    @functools.cached_property
    def description(self) -> Description:
        return describe(self.settings, self.penalties)

    def rate_hz(self, method: str) -> float:
        """The rate that the board would run the method at. Refuses one that it cannot hold or pace."""
        settings = with_method(self.settings, method)
        if self.needs_track and SCHEMES[settings.scheme].kernel:
            raise InputError(f"{settings.scheme} cannot honour {self.needs_track[0]}")
        return STEP_HZ / timing.pace(settings, self.options.get("rate"), self._settle_s, self._board)[0]

    def top_rate(self, method: str) -> float:
        settle = max(MIN_SETTLE, math.ceil(round((self._settle_s or 0) * STEP_HZ, 6)))
        return STEP_HZ / timing.shortest_period(with_method(self.settings, method), settle, self._board)

    def obstacle(self, method: str) -> str | None:
        """Why the board cannot run the method, if it cannot."""
        try:
            self.rate_hz(method)
        except InputError as error:
            return str(error)
        return None

    def possible(self, method: str) -> bool:
        return self.obstacle(method) is None

    def command(self, method: str) -> str | None:
        """None for a plant that only Python can name."""
        words, table = ["picosla", "run"], self.options.get("simulate", self.table)
        in_a_file = is_plant_file(self.options.get("plant"))
        in_python = (self.settings.space.by_name and not in_a_file) or self.settings.source_name.endswith("()")
        if in_python or not isinstance(table, str | os.PathLike | None):
            return None
        if self.table is not None:
            name = os.fspath(self.table)
            words.append(f".{os.sep}{name}" if name.startswith("-") else name)
        words += ["--scheme", *method.split()]
        for option, value in self.options.items():
            if in_a_file and option in ("grid", "actions", "drive_pins"):  # the file says how the plant is wired
                continue
            words += ["--" + option.replace("_", "-"), *([] if value is True else [_spelled(option, value)])]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    @property
    def _board(self) -> timing.Board:
        return timing.Board(cpu_hz=None) if self.options.get("port") == "host" else timing.PICO

    @property
    def _settle_s(self) -> float | None:
        return self.options["settle"] / 1e6 if "settle" in self.options else None


def pose(
    source: TableSource,
    *,
    iterations: int | None = None,
    rate: str | float | None = None,
    deadline: str | float | None = None,
    graded: bool = False,
    simulate_noise: float | None = None,
    **given: Any,
) -> Problem:
    """`source` is a table or a log. A log also gives every option that is not given here.

    With `graded`, or a `simulate_noise`, a table is read as a noisy voltage.
    """
    if unknown := set(given) - set(OPTIONS):
        raise InputError(f"there is no option {min(unknown)}")
    given = {name: value for name, value in given.items() if value is not None}
    run = load(source) if isinstance(source, str | Path) and Path(source).suffix.lower() == ".sla" else None
    if run and run.settings.policy:
        raise InputError(f"{source!s} is the log of a policy, whose plant has a state; no scheme suits such a plant")
    options = _options_of(run, source) if run else {}
    if "switch_at" in given or "switch_every" in given:
        options = {name: value for name, value in options.items() if not name.startswith("switch")}
    table = None if run and run.settings.plant != "table" else source
    if simulate_noise is not None or (graded and not (run and run.settings.is_graded)):
        if run and not run.table:
            raise InputError("--graded and --simulate-noise are for a table; a log of a real plant says how it is read")
        table, noise = None, {} if simulate_noise is None else {"simulate_noise": simulate_noise}
        options = {"plant": "adc", "rate": GRADED_HZ} | options | {"simulate": source} | noise
        options["plant"] = "adc" if options["plant"] == "gpio" else options["plant"]
    options |= given | _pace(options, iterations, rate, deadline, real=table is None)

    settings = _settings(table, options, run, given)
    horizon = settings.iterations or ENDLESS_HORIZON
    settings = dataclasses.replace(
        settings, iterations=min(horizon, LONGEST_REHEARSAL) if settings.is_graded else horizon
    )
    if not settings.allows(settings.safe_action):
        if run and table is None:
            raise InputError(f"--exclude must leave the run's safe action, {settings.safe_action}")
        options["safe_action"] = int(settings.allowed.argmax())

    if settings.table:
        problem = Problem(table, options, settings, settings.table.penalties)
    else:
        assert run
        problem = _estimated(run, options, settings)
    if not any(map(problem.possible, problem.methods)):
        lightest = "lrp" if settings.space.is_small and not problem.needs_track else GRADED_SCHEME
        raise InputError(f"no scheme can do this, not even the lightest: {problem.obstacle(lightest)}")
    return problem


def _settings(table: Any, options: dict[str, Any], run: Run | None, given: dict[str, Any]) -> Settings:
    if run and (run.settings.space.by_name or run.settings.apparatus):
        for name in given:
            raise InputError(f"--{name.replace('_', '-')} cannot change a run on named axes or on a plant file")
        iterations = units.whole("--iterations", options["iterations"], 0, MOST_ITERATIONS)
        return dataclasses.replace(run.settings, iterations=iterations)
    options = {name: value for name, value in options.items() if name != "port"}
    if not run or run.settings.plant != "user":
        return resolve(table, **options, seed=0, paced=False)
    # The plant's file may be elsewhere by now, and only its size matters here.
    options |= {"plant": "adc", "range": None}
    settings = resolve(table, **options, seed=0, paced=False)
    return dataclasses.replace(settings, plant="user", source_name=run.settings.source_name, range=run.settings.range)


def _estimated(run: Run, options: dict[str, Any], settings: Settings) -> Problem:
    if not len(run.actions) or settings.actions != run.action_count:
        raise InputError(f"the log has no iterations on {settings.actions:,} actions to describe the plant by")
    tried = len(np.unique(run.actions))
    if not settings.space.is_small:
        return Problem(None, options, settings, np.zeros((1, 0)), tried)
    if run.readings is None:
        return Problem(None, options, settings, penalties_of(run), tried)
    if run.summary["ending"] == "no-signal" or np.isnan(run.readings).all():
        raise InputError("the run found no signal, so its log says nothing about the plant; check the sensor")
    penalties, noise = estimate_plant(run)
    return Problem(None, options, dataclasses.replace(settings, simulate_noise=noise), penalties, tried)


def _pace(logged: dict[str, Any], iterations: int | None, rate: Any, deadline: Any, *, real: bool) -> dict[str, Any]:
    """With a deadline, whichever of the iterations and the rate was not given follows from the other."""
    hertz = logged.get("rate") if rate is None else units.hertz(rate)
    if deadline is not None:
        seconds = units.seconds(deadline, "the deadline")
        period = round(STEP_HZ / max(timing.TABLE_HZ if hertz is None else hertz, timing.SLOWEST_HZ))
        possible = math.floor(min(seconds * STEP_HZ, 1e30) / max(period, 1) + 1e-6)
        if iterations == 0:
            raise InputError("a run with no end cannot meet a --deadline")
        if iterations is None:
            if not 1 <= possible <= MOST_ITERATIONS:
                raise InputError(
                    f"--deadline must be long enough for 1 to {MOST_ITERATIONS:,} iterations, not {deadline}"
                )
            iterations = possible
        if iterations > possible:
            # Only the user knows how fast a real plant may be driven.
            if rate is not None or real or seconds * STEP_HZ < iterations:
                raise InputError(
                    f"{iterations:,} iterations at {units.format_hertz(STEP_HZ / max(period, 1))} do not fit in "
                    f"{units.format_seconds(seconds)}; {possible:,} do"
                )
            hertz = math.ceil(STEP_HZ / math.floor(seconds * STEP_HZ / iterations))
    pace = {"iterations": iterations, "rate": hertz}
    return {name: value for name, value in pace.items() if value is not None}


def _options_of(run: Run, path: Any) -> dict[str, Any]:
    """The options that would repeat the run, without those that are at their defaults."""
    settings, pins = run.settings, run.settings.pins
    options: dict[str, Any] = {
        "rate": float(f"{settings.rate_hz:.10g}"),
        "bank": settings.bank,
        "switch_at": settings.switch_at,
        "switch_every": settings.switch_every,
        "noise_bits": settings.noise_bits,
        "exclude": settings.hints and np.flatnonzero(~settings.allowed).tolist(),
        "safe_action": settings.safe_action,
        "invert": pins.invert,
    }
    for name in ("latch", "strobe", "response", "enable", "adc"):
        options[f"{name}_pin"] = getattr(pins, name) != getattr(Pins, name) and getattr(pins, name)
    if settings.plant != "table":
        # A settling time that was not asked for is as long as the scheme allows, and another scheme's will differ.
        asked = settings.settle is not None and (
            is_stepped(settings) or settings.settle != timing.pace(settings, settings.rate_hz, None)[1]
        )
        options |= {
            "plant": settings.source_name or settings.plant,
            "simulate": settings.table and os.fspath(path),
            "grid" if settings.grid else "actions": settings.grid or settings.actions,
            "settle": asked and (settings.settle or 0) * 1e6 / STEP_HZ,
            "range": settings.range,
            "maximise": settings.maximise,
            "port": run.summary["target"] == "host" and "host",
            "average": settings.average > 1 and settings.average,
            "backlash": settings.apparatus
            and not settings.space.by_name
            and max((values for _, values in settings.apparatus.slack), default=0),
            "drive_pins": settings.plant == "user" and settings.drive_pins,
        }
    even_if_0 = {"iterations": settings.iterations, "good_enough": settings.good_enough}
    if settings.table and settings.is_graded:
        even_if_0["simulate_noise"] = settings.simulate_noise
    return {name: value for name, value in options.items() if value} | {
        k: v for k, v in even_if_0.items() if v is not None
    }


def _spelled(option: str, value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if option == "grid":
        return format_grid(value)
    if option == "range":
        return f"{value[0]!r}:{value[1]!r}"
    if option == "exclude":
        numbers = np.unique(value)
        spans = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
        return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
    return ",".join(f"{number:.16g}" for number in np.atleast_1d(value))
