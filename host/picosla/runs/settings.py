"""All that decides a run, resolved and checked. A log holds it, so that the run can be repeated."""

import base64
import dataclasses
import hashlib
import json
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.readers.units import format_hertz
from picosla.tables import Table
from picosla.targets.wiring import SUPPLY_VOLTS
from picosla_fw.protocol import FULL_SCALE, STEP_HZ, USER_LOW, USER_SPAN
from picosla_fw.slots import EXCLUDED


@dataclass(frozen=True)
class Pins:
    latch: int = 0  # its least significant bit
    strobe: int = 16
    response: int = 17
    enable: int = 18
    adc: int = 26
    invert: bool = False  # the latch is active low


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`picosla.runs.options.resolve` makes these from a user's options. Times are in the clock's steps."""

    scheme: str
    options: dict[str, Any]  # the scheme's own, defaults filled in
    actions: int
    grid: tuple[int, ...] | None
    seed: int
    iterations: int  # 0 is until stopped
    first_iteration: int = 0
    period: int = 0
    settle: int | None = None

    plant: str = "table"  # or "gpio", "adc", "user"
    table: Table | None = None  # the plant, or the one simulated on the pins
    bank: int = 0
    switch_at: tuple[int, ...] = ()
    switch_every: int = 0
    noise_bits: int = 0
    simulate_noise: float = 0.0
    source: str = ""  # a user's plant
    source_name: str = ""
    range: tuple[float, float] | None = None
    maximise: bool = False
    average: int = 1

    hints: bytes = field(default=b"", repr=False)  # exclusions and prior, as slots.py describes
    safe_action: int = 0
    pins: Pins = Pins()
    drive_pins: bool | None = None
    save_every: int = 0  # iterations
    resume: str = ""  # "must" or "may"

    @property
    def levels(self) -> int:
        return (self.actions - 1).bit_length()

    @property
    def rate_hz(self) -> float:
        return STEP_HZ / self.period

    @property
    def allowed(self) -> NDArray[np.bool_]:
        return np.frombuffer(self.hints or b"\1" * self.actions, np.uint8) != EXCLUDED

    @property
    def plant_name(self) -> str:
        if self.plant == "table":
            return self.table.name if self.table else ""
        name = self.source_name or f"{self.plant} plant"
        return f"{name} simulating {self.table.name}" if self.table else name

    @property
    def caption(self) -> str:
        shown = [f"{name.replace('_', ' ')} {value}" for name, value in self.options.items() if value is not False]
        scheme = f"{self.scheme} ({', '.join(shown)})" if shown else self.scheme
        return (
            f"{scheme} on {self.plant_name}, {self.actions:,} actions, seed {self.seed}, {format_hertz(self.rate_hz)}"
        )

    def banks_at(self, elapsed: NDArray[np.int64]) -> NDArray[np.uint8]:
        """The table's bank after each of these numbers of iterations."""
        banks = self.table.banks if self.table else 1
        if not self.switch_at and not self.switch_every:
            return np.full(len(elapsed), self.bank, np.uint8)
        switches = (
            elapsed // self.switch_every if self.switch_every else np.searchsorted(self.switch_at, elapsed, "right")
        )
        return ((self.bank + switches) % banks).astype(np.uint8)

    def to_units(self, readings: NDArray[np.uint16]) -> NDArray[np.float64]:
        """Logged readings in volts, or in the units of the user's `measure()`."""
        if self.plant == "adc":
            return readings.astype(np.float64) * (SUPPLY_VOLTS / FULL_SCALE)
        low, high = self.range or (0, 1)
        return low + (readings.astype(np.float64) - USER_LOW) * ((high - low) / USER_SPAN)

    def config(self) -> dict[str, Any]:
        """What the firmware is told."""
        copied = "scheme options actions grid seed iterations first_iteration period settle plant bank noise_bits"
        copied += " maximise average safe_action drive_pins save_every resume"
        reading_range = [USER_LOW, USER_LOW + USER_SPAN]
        if self.plant == "adc":
            reading_range = [round(volts / SUPPLY_VOLTS * FULL_SCALE) for volts in self.range or (0, SUPPLY_VOLTS)]
        return {name: getattr(self, name) for name in copied.split()} | {
            "banks": self.table.banks if self.table and self.plant == "table" else 0,
            "stays": len(self._stays()),
            "repeat_stay": bool(self.switch_every),
            "source_bytes": len(self.source.encode()),
            "range": reading_range,
            "user_range": self.range,
            "hinted": bool(self.hints),
            "excluding": EXCLUDED in self.hints,
            "pins": dataclasses.asdict(self.pins),
            "identity": self._identity(),
            "probing": False,
        }

    def regions(self) -> dict[str, bytes]:
        """What is uploaded into the arena."""
        return {
            "table": self.table.prom.tobytes() if self.table and self.plant == "table" else b"",
            "stays": np.array(self._stays(), "<u4").tobytes(),
            "source": self.source.encode(),
            "hints": self.hints,
        }

    def to_json(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(self)} | {
            "table": self.table.to_json() if self.table else None,
            "hints": base64.b64encode(zlib.compress(self.hints)).decode(),
            "pins": dataclasses.asdict(self.pins),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
        }
        converted: dict[str, Any] = {
            "table": Table.from_json(stored["table"]) if stored["table"] else None,
            "hints": zlib.decompressobj().decompress(base64.b64decode(stored["hints"]), 1 << 16),
            "pins": Pins(**stored["pins"]),
        }
        return cls(**values | converted)

    def _stays(self) -> list[int]:
        """How long each bank is used."""
        if self.plant != "table":
            return []
        return [self.switch_every] if self.switch_every else np.diff([0, *self.switch_at]).tolist()

    def _identity(self) -> str:
        """Saved state suits any run with the same identity. Pace, seed, length and prior do not count."""
        meaning = [self.scheme, self.options, self.grid, self.plant, self.range, self.maximise, self.source]
        meaning.append(dataclasses.astuple(self.pins))
        text = json.dumps(meaning, sort_keys=True).encode()
        return hashlib.sha256(text + self.allowed.tobytes() + self.regions()["table"]).hexdigest()[:32]
