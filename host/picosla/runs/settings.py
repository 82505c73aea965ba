"""All that decides a run, resolved and checked. A log holds it, so that the run can be repeated."""

import base64
import dataclasses
import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.plants.apparatus import Apparatus
from picosla.readers.units import format_hertz
from picosla.runs.space import Space
from picosla.schemes import GRADED_SCHEME, SCHEMES
from picosla.tables import Table
from picosla_fw.protocol import STEP_HZ
from picosla_fw.slots import EXCLUDED


@dataclass(frozen=True)
class Pins:
    latch: int = 0  # its least significant bit
    strobe: int = 16
    response: int = 17
    enable: int = 18
    adc: int = 26
    invert: bool = False  # the latch is active low


@dataclass(frozen=True)
class Wishes:
    """What the user asked for that only a board's capabilities can settle. Times are in seconds."""

    rate_hz: float | None = None
    settle: float | None = None
    save_every: float | None = None
    any_scheme: bool = False  # the scheme was not named, so one that the board cannot pace gives way
    port: str | None = None  # that a plant file names, and the image likewise
    image: str | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`picosla.runs.options.resolve` makes these from a user's options. Times are in the clock's steps."""

    scheme: str
    revision: int  # of the scheme
    options: dict[str, Any]  # the scheme's own, defaults filled in
    space: Space
    seed: int
    iterations: int  # 0 is until stopped
    first_iteration: int = 0
    period: int = 0  # 0 until `timing.plan` has met the wishes
    settle: int | None = None
    wishes: Wishes = field(default=Wishes(), compare=False)

    plant: str = "table"  # or "gpio", "adc", "user"
    table: Table | None = None  # the plant, or the one simulated on the pins
    bank: int = 0
    switch_at: tuple[int, ...] = ()
    switch_every: int = 0
    noise_bits: int = 0
    simulate_noise: float = 0.0
    source: str = field(default="", compare=False, repr=False)  # a user's plant; never logged, as it may hold secrets
    modules: dict[str, str] = field(default_factory=dict, compare=False, repr=False)  # that it imports, by name
    source_name: str = ""
    source_sha256: str = ""
    apparatus: Apparatus | None = field(default=None, repr=False, hash=False)  # for a "user" plant
    model: str = field(default="", compare=False, repr=False)  # the source of a simulation outside the board
    model_name: str = ""
    range: tuple[float, float] | None = None
    maximise: bool = False
    good_enough: float | None = None
    average: int = 1

    hints: bytes = field(default=b"", repr=False)  # exclusions and prior, as slots.py describes
    suggestions: tuple[int, ...] = ()  # the prior's best actions, for a main-loop scheme
    policy: dict[str, Any] | None = field(default=None, repr=False, hash=False)  # as policies.py packs it
    safe_action: int = 0
    pins: Pins = Pins()
    drive_pins: bool | None = None
    save_every: int = 0  # iterations
    resume: str = ""  # "must" or "may"
    unknown: dict[str, Any] = field(default_factory=dict)  # what a newer picosla logged besides

    @property
    def actions(self) -> int:
        return self.space.actions

    @property
    def grid(self) -> tuple[int, ...] | None:
        return self.space.sizes if self.space.ordered else None

    @property
    def levels(self) -> int:
        return (self.actions - 1).bit_length()

    @property
    def is_graded(self) -> bool:
        return self.plant in ("adc", "user")

    @property
    def may_read_bits(self) -> bool:
        """Whether `auto` took the scheme for graded readings on trust, and would take another for 0s and 1s."""
        return self.wishes.any_scheme and (self.scheme, self.plant) == (GRADED_SCHEME, "user") and self.space.is_small

    @property
    def reading_unit(self) -> str:
        return "V" * (self.plant == "adc")

    @property
    def is_current(self) -> bool:
        """Whether this picosla has the scheme in the revision that these settings name."""
        return self.scheme in SCHEMES and SCHEMES[self.scheme].revision == self.revision

    @property
    def uses_latch(self) -> bool:
        return self.plant != "user" or bool(self.drive_pins)

    @property
    def rate_hz(self) -> float:
        return STEP_HZ / self.period

    @property
    def allowed(self) -> NDArray[np.bool_]:
        """For each action of a small space."""
        return np.frombuffer(self.hints or b"\1" * self.actions, np.uint8) != EXCLUDED

    def allows(self, action: int) -> bool:
        return not self.hints or self.hints[action] != EXCLUDED

    @property
    def plant_name(self) -> str:
        if self.plant == "table":
            return self.table.name if self.table else ""
        name = self.source_name or f"{self.plant} plant"
        simulated = self.table.name if self.table else self.model_name
        return f"{name} simulating {simulated}" if simulated else name

    @property
    def is_rehearsal(self) -> bool:
        return bool(self.model_name or (self.table and self.plant != "table"))

    @property
    def longest_journey_s(self) -> float:
        """For which steppers may keep the board from answering."""
        return self.apparatus.longest_journey_s if self.apparatus else 0.0

    @property
    def caption(self) -> str:
        shown = [f"{name.replace('_', ' ')} {value}" for name, value in self.options.items() if value is not False]
        scheme = f"{self.scheme} ({', '.join(shown)})" if shown else self.scheme
        size = f"{self.actions:,} actions" if self.space.is_small else f"{len(self.space.axes)} axes"
        return f"{scheme} on {self.plant_name}, {size}, seed {self.seed}, {format_hertz(self.rate_hz)}"

    def with_scheme(self, scheme: str, options: dict[str, Any]) -> "Settings":
        return dataclasses.replace(self, scheme=scheme, revision=SCHEMES[scheme].revision, options=options)

    def banks_at(self, elapsed: NDArray[np.int64]) -> NDArray[np.uint8]:
        """The table's bank after each of these numbers of iterations."""
        banks = self.table.banks if self.table else 1
        if not self.switch_at and not self.switch_every:
            return np.full(len(elapsed), self.bank, np.uint8)
        switches = (
            elapsed // self.switch_every if self.switch_every else np.searchsorted(self.switch_at, elapsed, "right")
        )
        return ((self.bank + switches) % banks).astype(np.uint8)

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _LOGGED} | {
            "space": self.space.to_json(),
            "table": self.table.to_json() if self.table else None,
            "hints": base64.b64encode(zlib.compress(self.hints)).decode(),
            "pins": dataclasses.asdict(self.pins),
            "apparatus": self.apparatus and self.apparatus.to_json(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
        }
        values["table"] = Table.from_json(stored["table"]) if stored["table"] else None
        values["hints"] = zlib.decompressobj().decompress(base64.b64decode(stored["hints"]), 1 << 16)
        values["pins"] = Pins(**{name: stored["pins"][name] for name in vars(Pins())})
        values["apparatus"] = Apparatus.from_json(stored["apparatus"]) if stored.get("apparatus") else None
        if "space" in stored:
            values["space"] = Space.from_json(stored["space"])
        else:
            values |= _from_format_1(values.pop("actions"), values.pop("grid"), values["table"], stored["source"])
        known = {*_LOGGED, "source"}
        unknown = {name: value for name, value in values.items() if name not in known}
        return cls(**{name: value for name, value in values.items() if name in known}, unknown=unknown)


_UNLOGGED = ("source", "modules", "model", "wishes", "unknown")
_LOGGED = [each.name for each in dataclasses.fields(Settings) if each.name not in _UNLOGGED]


def hash_of(source: str, modules: Mapping[str, str] = {}) -> str:
    return hashlib.sha256("".join([*modules.values(), source]).encode()).hexdigest() if source else ""


def _from_format_1(actions: int, grid: tuple[int, ...] | None, table: Table | None, source: str) -> dict[str, Any]:
    space = Space.of_table(table) if table else Space.of_grid(grid) if grid else Space.of_actions(actions)
    return {"space": space, "revision": 1, "source_sha256": hash_of(source)}
