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
from picosla.errors import InputError
from picosla.readers import units
from picosla.runs import timing
from picosla.runs.options import MOST_ITERATIONS, TableSource, resolve
from picosla.runs.recorded import Run, load
from picosla.runs.settings import Pins, Settings
from picosla.tables import format_grid
from picosla.tables.table import Floats
from picosla_fw.protocol import MIN_SETTLE, STEP_HZ

ENDLESS_HORIZON = 500_000  # about the longest that the starter knows
OPTIONS = ("actions", "grid", "banks", "stride", "exclude", "bank", "switch_at", "switch_every", "noise_bits")


@dataclass(frozen=True, eq=False)
class Problem:
    table: Any  # as `picosla run` would be given it; None for a real plant
    options: dict[str, Any]  # the other options of `picosla run`, bar the method
    settings: Settings  # with no pace, and with a horizon even if the run is endless
    penalties: Floats
    tried_actions: int | None = None  # if the penalties are estimated from a log

    @functools.cached_property
    def description(self) -> Description:
        return describe(self.settings, self.penalties)

    def rate_hz(self, method: str) -> float:
        """The rate that the board would run the method at. Refuses one that it cannot hold or pace."""
        rate = self.options.get("rate")
        return STEP_HZ / timing.pace(with_method(self.settings, method), rate, self._settle_s)[0]

    def top_rate(self, method: str) -> float:
        settle = max(MIN_SETTLE, math.ceil(round((self._settle_s or 0) * STEP_HZ, 6)))
        return STEP_HZ / timing.shortest_period(with_method(self.settings, method), settle)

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
        """None for a table that is not in a file."""
        words = ["picosla", "run"]
        if self.table is not None:
            if not isinstance(self.table, str | os.PathLike):
                return None
            name = os.fspath(self.table)
            words.append(f".{os.sep}{name}" if name.startswith("-") else name)
        words += ["--scheme", *method.split()]
        for option, value in self.options.items():
            words += ["--" + option.replace("_", "-"), *([] if value is True else [_spelled(option, value)])]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    @property
    def _settle_s(self) -> float | None:
        return self.options["settle"] / 1e6 if "settle" in self.options else None


def pose(
    source: TableSource,
    *,
    iterations: int | None = None,
    rate: str | float | None = None,
    deadline: str | float | None = None,
    **given: Any,
) -> Problem:
    """`source` is a table or a log. A log also gives every option that is not given here."""
    if unknown := set(given) - set(OPTIONS):
        raise InputError(f"there is no option {min(unknown)}")
    given = {name: value for name, value in given.items() if value is not None}
    run = load(source) if isinstance(source, str | Path) and Path(source).suffix.lower() == ".sla" else None
    options = _options_of(run, source) if run else {}
    if "switch_at" in given or "switch_every" in given:
        options = {name: value for name, value in options.items() if not name.startswith("switch")}
    table = None if run and run.settings.plant != "table" else source
    options |= given | _pace(options, iterations, rate, deadline, real=table is None)

    # The plant's file may be elsewhere by now, and only its size matters here.
    users = run is not None and run.settings.plant == "user"
    stand_in: dict[str, Any] = {"plant": "adc", "range": None} if users else {}
    settings = resolve(table, **options | stand_in, seed=0, paced=False)
    if run and users:
        settings = dataclasses.replace(settings, plant="user", source=run.settings.source, range=run.settings.range)
    settings = dataclasses.replace(settings, iterations=settings.iterations or ENDLESS_HORIZON)
    if not settings.allowed[settings.safe_action]:
        if table is None:
            raise InputError(f"--exclude must leave the run's safe action, {settings.safe_action}")
        options["safe_action"] = int(settings.allowed.argmax())

    if settings.table:
        problem = Problem(table, options, settings, settings.table.penalties)
    else:
        assert run
        if not len(run.actions) or settings.actions != run.action_count:
            raise InputError(f"the log has no iterations on {settings.actions:,} actions to describe the plant by")
        problem = Problem(table, options, settings, penalties_of(run), len(np.unique(run.actions)))
    if not any(map(problem.possible, PORTFOLIO)):
        raise InputError(f"no scheme can do this, not even the lightest: {problem.obstacle('lrp')}")
    return problem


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
        "iterations": settings.iterations or None,
        "rate": float(f"{settings.rate_hz:.10g}"),
        "bank": settings.bank,
        "switch_at": settings.switch_at,
        "switch_every": settings.switch_every,
        "noise_bits": settings.noise_bits,
        "exclude": np.flatnonzero(~settings.allowed).tolist(),
        "safe_action": settings.safe_action,
        "invert": pins.invert,
    }
    for name in ("latch", "strobe", "response", "enable", "adc"):
        options[f"{name}_pin"] = getattr(pins, name) != getattr(Pins, name) and getattr(pins, name)
    if settings.plant != "table":
        # A settling time that was not asked for is as long as the scheme allows, and another scheme's will differ.
        asked = settings.settle is not None and settings.settle != timing.pace(settings, settings.rate_hz, None)[1]
        options |= {
            "plant": settings.source_name or settings.plant,
            "simulate": settings.table and os.fspath(path),
            "simulate_noise": settings.simulate_noise,
            "grid" if settings.grid else "actions": settings.grid or settings.actions,
            "settle": asked and (settings.settle or 0) * 1e6 / STEP_HZ,
            "range": settings.range,
            "maximise": settings.maximise,
            "average": settings.average > 1 and settings.average,
            "drive_pins": settings.plant == "user" and settings.drive_pins,
        }
    return {name: value for name, value in options.items() if value} | (
        {} if settings.iterations else {"iterations": 0}
    )


def _spelled(option: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if option == "grid":
        return format_grid(value)
    if option == "range":
        return f"{value[0]!r}:{value[1]!r}"
    if option == "exclude":
        numbers = np.unique(value)
        spans = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
        return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
    return ",".join(f"{number:.16g}" for number in np.atleast_1d(value))
