"""The host chooses the actions: the board latches each, waits, and returns its inputs."""

import dataclasses
import json
import logging
import math
import threading
import weakref
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from picosla.board.faults import FaultError
from picosla.board.link import LONG_WORK_S, PATIENCE_S, Link, Port, relay_print
from picosla.errors import BoardError, InputError
from picosla.files import PathLike
from picosla.plants.files import ENVIRONMENT_KEYS, LEARNING_KEYS, taking_plant_files
from picosla.runs.capture import warn_of_idle_pins
from picosla.runs.options import TableSource, resolve
from picosla.runs.pins import check_pins
from picosla.runs.settings import Settings
from picosla.runs.setup import setup_commands
from picosla.runs.simulation import Simulation, port_for
from picosla.runs.timing import Board, plan
from picosla.schemes import GRADED_SCHEME, SCHEMES
from picosla.tables import MAX_ACTIONS
from picosla.targets.opening import open_port
from picosla.targets.wiring import SUPPLY_VOLTS
from picosla.targets.wiring import Respond as Respond
from picosla_fw.protocol import FRAME_BYTES, FULL_SCALE, LIMIT_BROKEN, MESSAGE, MOST_FAILURES

VOLTS_PER_COUNT = SUPPLY_VOLTS / FULL_SCALE

_LOG = logging.getLogger(__name__)
_REPLY_BYTES = FRAME_BYTES - 60  # less the frame's own bytes, and the JSON around the numbers
_BIT_BYTES, _COUNT_BYTES, _FLOAT_BYTES = 3, 7, 26  # each number at its longest, with its separator
_MOST_ACTIONS = 256  # a command's line holds that many
_BATCH_S = 0.5
_HEARTBEAT_S = 0.1
_SIMULATED_SETTLE_US = 5


class Probes(NamedTuple):
    """One row for each action probed."""

    actions: NDArray[np.int64]
    readings: NDArray[np.float64]  # the plant's own: a response bit, volts, or what `measure()` returned
    digital: NDArray[np.uint8]  # a column for each of `Prober.digital`
    analog: NDArray[np.float64]  # in volts, a column for each of `Prober.analog`
    inputs: dict[str, NDArray[np.float64]]  # a user's plant's own, by name
    within_limits: NDArray[np.bool_]


@taking_plant_files(without=(*ENVIRONMENT_KEYS, *LEARNING_KEYS))
def probing(
    table: TableSource | None = None,
    *,
    port: PathLike | Port = "auto",
    image: PathLike | None = None,
    simulate: TableSource | Respond | None = None,
    digital: Iterable[int] = (),
    analog: Iterable[int] = (),
    **options: Any,
) -> "Prober":
    """Open a target, for use in `with`. The options are those of `picosla.runs.options.resolve`.

    `simulate` is a table or a function from an action to volts by pin. `digital` and `analog` are more pins to read.
    """
    if callable(options.get("plant")):
        raise InputError("only picosla.run takes a function as its plant; write it as a FILE.py, for port='host'")
    respond = simulate if callable(simulate) else None
    if simulate is not None and options.get("rate") is None and options.get("settle") is None:
        options["settle"] = _SIMULATED_SETTLE_US
    if respond and table is None and not any(map(options.get, ("inputs", "wiring", "reading"))):
        options["plant"] = options.get("plant") or "gpio"
    # Nothing is learned, so the scheme is the one that leaves most room.
    options.setdefault("scheme", "lrp")
    limited = options.get("limit") is not None  # the board leaves a broken limit by itself, whatever the scheme
    options["scheme"] = GRADED_SCHEME if limited else options["scheme"]
    settings = resolve(table, simulate=None if callable(simulate) else simulate, board=None, **options)
    if not settings.space.is_small:
        sizes = " × ".join(f"{axis.size:,} of {axis.name}" for axis in settings.space.axes)
        raise InputError(
            f"the host can choose among {MAX_ACTIONS:,} settings at most, and the axes make {settings.actions:,} "
            f"({sizes}); give them fewer `steps`"
        )
    settings = settings.with_scheme("lrp", dict(SCHEMES["lrp"].defaults)) if limited else settings
    return Prober(settings, port=port, image=image, respond=respond, digital=digital, analog=analog)


class Prober:
    """An open board. Closing it, in whatever way, parks the plant on the safe action.

    `restarts` counts the times that the board parked by itself, for want of the host, and was started again.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        port: PathLike | Port = "auto",
        image: PathLike | None = None,
        respond: Respond | None = None,
        digital: Iterable[int] = (),
        analog: Iterable[int] = (),
    ) -> None:
        if respond and settings.plant == "table":
            raise InputError("give a table or a simulated plant, not both")
        apparatus = settings.apparatus
        if respond and apparatus and apparatus.outputs:
            settings = dataclasses.replace(settings, apparatus=apparatus.with_strobe(settings.space.axes))
        elif respond:
            settings = dataclasses.replace(settings, drive_pins=True)
        self.settings = settings
        own = {each.pin for each in apparatus.pin_inputs} if apparatus else set()  # the plant itself reads these
        digital, analog = ([pin for pin in pins if pin not in own] for pins in (digital, analog))
        self.digital = tuple(dict.fromkeys([*[settings.pins.response] * (settings.plant == "gpio"), *digital]))
        self.analog = tuple(dict.fromkeys([*[settings.pins.adc] * (settings.plant == "adc"), *analog]))
        check_pins(settings, digital=self.digital, analog=self.analog)
        self.allowed = settings.allowed
        self.restarts = 0
        self._worst: float | None = None  # of the readings so far
        self._batch = 1  # until the plant's pace is known
        self._simulation = Simulation(self.settings, respond)
        self._lock = threading.RLock()

        with ExitStack() as stack:
            wiring = self._simulation.wiring()
            opened = stack.enter_context(
                open_port(port_for(settings, port), may_emulate=settings.plant == "table", wiring=wiring, image=image)
            )
            if wiring and opened is port:
                if not hasattr(opened, "wire"):
                    raise InputError("a simulated plant can be wired only to the emulator or the emulated chip")
                stack.callback(opened.wire(wiring))
            self.target, self._link = opened.target, Link(opened)
            self.settings = plan(self.settings, Board.from_hello(self._link.connect()))
            stack.callback(_park, self._link, self._lock)
            self.driving = self._start(settings.seed)
            self._size_batches()
            warn_of_idle_pins(settings, driving=self.driving)
            if self.target == "board":  # an emulated one stands still between calls
                closed = threading.Event()
                stack.callback(closed.set)
                threading.Thread(target=_beat, args=(self._link, self._lock, closed), daemon=True).start()
            self._close = weakref.finalize(self, stack.pop_all().close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    @property
    def is_live(self) -> bool:
        """Whether the plant goes on while the caller thinks. An emulated one stands still between calls."""
        return self.target in ("board", "host") and self.settings.plant != "table"

    def probe(self, actions: ArrayLike) -> Probes:
        """Latch each action in turn. If any is excluded or out of range, none is latched."""
        chosen = self._checked(actions)
        todo, inputs, done = chosen.tolist(), [], 0
        while done < len(todo):
            batch, began = todo[done : done + self._batch], self._link.port.now()
            inputs += self.raw_inputs(batch)
            done += len(batch)
            each_s = max(self._link.port.now() - began, 1e-6) / len(batch)
            self._batch = min(self._most, 1 + int(_BATCH_S / each_s))
        rows = np.array(inputs, np.float64).reshape(len(todo), self._width)
        digital = rows[:, : len(self.digital)]
        analog = rows[:, len(self.digital) :][:, : len(self.analog)] * VOLTS_PER_COUNT
        own = {"gpio": digital, "adc": analog}.get(self.settings.plant, rows[:, -1:])
        if self.settings.plant != "user":
            return Probes(chosen, own[:, 0], digital.astype(np.uint8), analog, {}, np.ones(len(todo), bool))
        within = rows[:, -2].astype(int) & LIMIT_BROKEN == 0
        readings = np.array([self.reading_of(*each) for each in zip(own[:, 0].tolist(), within, strict=True)])
        named = dict(zip(self.input_names, rows[:, len(self.digital) + len(self.analog) :].T, strict=False))
        return Probes(chosen, readings, digital.astype(np.uint8), analog, named, within)

    def reading_of(self, reading: float, within_limits: bool) -> float:
        """A setting that breaks the limit counts as the worst that has been read, however well it reads itself."""
        if reading == reading:
            self._worst = (
                reading if self._worst is None else (min if self.settings.maximise else max)(self._worst, reading)
            )
        return reading if within_limits else self._worst or 0.0

    def penalties(self, actions: ArrayLike) -> NDArray[np.float64]:
        """Probe, and return a penalty from 0 to 1 for each action."""
        return np.array([self.penalty_of(reading) for reading in self.probe(actions).readings.tolist()], np.float64)

    def penalty_of(self, reading: float) -> float:
        """Where a reading lies in the plant's range, from 0 at its good end to 1.

        A FILE.py plant with no range may read in any scale, so its penalty is not kept within 0 to 1.
        """
        settings = self.settings
        low, high = settings.range or (0, SUPPLY_VOLTS if settings.plant == "adc" else 1)
        share = (reading - low) / (high - low)
        if settings.range or settings.plant != "user":
            share = min(1.0, max(0.0, share))
        return 1 - share if settings.maximise else share

    def raw_inputs(self, actions: list[int]) -> list[float]:
        """One exchange, for a few actions: each one's bits and 16-bit ADC counts, and then any response.

        For a user's plant, the last is its named inputs, the flags of a record, and its reading.
        """
        if not self._close.alive:
            raise BoardError("the board has been closed")
        with self._lock:
            try:
                return self._exchange(actions)
            except FaultError as fault:
                if fault.code != "not-probing":
                    raise
            if self.settings.plant == "table" and (self.settings.switch_at or self.settings.switch_every):
                raise BoardError("the board parked while the host was away, and lost its place in the table's banks")
            _LOG.warning("The board had parked on the safe action; starting it again.")
            self.restarts += 1
            self._start((self.settings.seed + self.restarts) % (1 << 64))
            return self._exchange(actions)

    def reseed(self, seed: int) -> None:
        """Start a table, on the board or simulated, from the beginning with this seed. A real plant has no seed."""
        self._simulation.reseed(seed)
        if self.settings.plant == "table" and self._close.alive:
            with self._lock:
                self._link.request({"do": "park"})
                self._start(seed)

    def _start(self, seed: int) -> bool:
        inputs = {"digital_inputs": self.digital, "analog_inputs": self.analog}
        started = self._link.begin(
            setup_commands(self.settings, probing=True, seed=seed, resume="", **inputs),
            lambda: self._link.request({"do": "start"}, patience=LONG_WORK_S + self.settings.longest_journey_s),
        )
        self.input_names: list[str] = started["inputs"]
        return bool(started["driving"])

    def _size_batches(self) -> None:
        numbers = {"table": [_BIT_BYTES], "user": [_FLOAT_BYTES] * (1 + len(self.input_names)) + [_COUNT_BYTES]}
        sizes = (
            [_BIT_BYTES] * len(self.digital) + [_COUNT_BYTES] * len(self.analog) + numbers.get(self.settings.plant, [])
        )
        self._width, self._most = len(sizes), min(_MOST_ACTIONS, _REPLY_BYTES // sum(sizes))
        # A probe may take many periods: to come within max_step, and to be read again.
        steps = [axis.size // axis.reach(0, axis.size - 1) for axis in self.settings.space.axes if axis.max_step]
        periods = 2 + (2 * max(steps, default=0) + MOST_FAILURES) * (self.settings.plant == "user")
        self._longest_probe_s = periods / self.settings.rate_hz + self.settings.longest_journey_s

    def _exchange(self, actions: list[int]) -> list[float]:
        patience = PATIENCE_S + len(actions) * self._longest_probe_s
        try:
            inputs = self._link.request({"do": "probe", "actions": actions}, patience=patience, slow=True)["inputs"]
            self._simulation.raise_any_error()
        except BaseException as error:
            # After any other fault the board has parked already, or has latched nothing.
            if not isinstance(error, FaultError) or error.code == "plant-hung":
                _park(self._link, self._lock)
            raise
        finally:
            for frame in self._link.overheard():
                if frame.kind == MESSAGE:
                    relay_print(json.loads(frame.payload))
        return [math.nan if each is None else each for each in inputs] if None in inputs else inputs

    def _checked(self, actions: ArrayLike) -> NDArray[np.int64]:
        given = np.atleast_1d(np.asarray(actions))
        if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
            raise InputError("the actions to probe must be a list of whole numbers")
        chosen = given.astype(np.int64)
        if len(outside := chosen[(chosen < 0) | (chosen >= self.settings.actions)]):
            raise InputError(f"actions run from 0 to {self.settings.actions - 1:,}, not {outside[0]}")
        if len(excluded := chosen[~self.allowed[chosen]]):
            raise InputError(f"action {excluded[0]} is excluded")
        return chosen


def _beat(link: Link, lock: threading.RLock, closed: threading.Event) -> None:
    """Tell the board that the host is alive while the caller thinks. The next probe reports a lost board."""
    with suppress(BoardError):
        while not closed.wait(_HEARTBEAT_S):
            with lock:
                if not closed.is_set():
                    link.keep_alive()


def _park(link: Link, lock: threading.RLock) -> None:
    with lock:
        link.park()
