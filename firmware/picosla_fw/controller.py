"""Starts and ends runs, and sees that the plant is left on a known action whichever way one ends."""

import json
from typing import Any

from picosla_fw import hardware, storage
from picosla_fw.dialect import Config, const
from picosla_fw.engine import Engine, Loaded
from picosla_fw.layout import SPARE_BYTES, Layout
from picosla_fw.outbox import Outbox
from picosla_fw.plant import Plant, clip, describe
from picosla_fw.protocol import ARENA_BYTES, LINE_BYTES, Fault
from picosla_fw.runs import Run, TableRun
from picosla_fw.schemes import module_of

_KERNEL_ROOM = const(41_000)  # a Pico has this beside a whole arena; a Pico W has a smaller arena
_LARGEST_ARENA = const(2 * ARENA_BYTES)  # a Pico 2's, which leaves plenty for a user's code
_ROOMY = const(110_000)  # free bytes, more than a Pico W has beside `track`
_ORDERLY = ("finished", "stopped")


def explain(error: Exception) -> Config:
    if isinstance(error, MemoryError):
        return {"fault": "no-memory", "detail": ""}
    code, detail = error.args if isinstance(error, Fault) else ("firmware-error", describe(error))
    return {"fault": code, "detail": detail}


def _load(name: str) -> Any:
    """A module that only some runs need. The heap has no room for them all beside a whole arena."""
    hardware.collect_garbage()
    return __import__("picosla_fw." + name, None, None, ["*"])


def _reserve_arena() -> list[None]:
    """Set the arena's memory aside, with 16 words to spare, while the heap is nearly in one piece.

    It is a list because `clear` frees one for certain. The collector spares whatever a stale word seems to point to.
    """
    hardware.collect_garbage()
    size = min(_LARGEST_ARENA, hardware.free_bytes() - _KERNEL_ROOM & ~1023)
    while True:
        try:
            return [None] * (size // 4 + 16)
        except MemoryError:  # some of the free memory lies between the modules
            size -= 2048


class Controller:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._reserve = _reserve_arena()
        self.arena_bytes = 4 * len(self._reserve) & ~1023
        self._arena: hardware.Buffer | None = None
        self._lasting_modules = hardware.loaded_modules()
        self._kind_of_run: tuple[str, bool] | None = None
        self._plant: Plant | None = None  # the last to drive anything
        self._positions: dict[str, int] = {}  # at which it left its steppers
        self._latch: hardware.Latch | None = None
        self.loaded: Loaded | None = None
        self.run: Run | None = None
        self.prober: Any = None
        self.result: Config | None = None  # of the latest run
        self.measured_ns: tuple[int, ...] | None = None  # by the latest timed run

    def busy(self) -> bool:
        return bool(self.run or self.prober)

    def load(self, config: Config, *, lean: bool) -> None:
        """Set up a run, whose regions can then be filled. No pin changes yet.

        A `lean` one leaves heap for the history, if need be by doing with a smaller ring.
        """
        identity = hardware.identify()
        if not identity["supported"]:
            raise Fault("unknown-chip", identity["machine"])
        self.loaded = None
        self._outbox.unfollow()
        kind = config["scheme"], config["plant"] == "user"
        if kind != self._kind_of_run:  # the heap has room for the modules of one
            self._kind_of_run = kind
            hardware.unload_all_but(self._lasting_modules)
        layout = Layout(config, self.arena_bytes)
        if lean and self.arena_bytes - layout.size < 2 * SPARE_BYTES:
            layout = Layout(config, max(layout.size - 1, Layout(config).size))
        size = self.arena_bytes - SPARE_BYTES  # one of two sizes, so that run after run does not break the heap up
        if layout.stepped or lean:
            size = layout.size
        elif layout.size > size:
            size = self.arena_bytes
        if not self._arena or len(self._arena.octets) != size:
            self._arena = None
            self._reserve.clear()
            hardware.collect_garbage()
            try:
                self._arena = hardware.Buffer(size)
            except MemoryError:  # what a stepped run has left behind is in the way
                self._arena = hardware.Buffer(layout.size)
        if layout.module:
            self.loaded = Engine(config, layout, self._arena, _load("kernel_" + layout.module))
        else:
            getattr(module_of(config["scheme"]), "Search", None)  # now, while the heap has room for its kernel
            self.loaded = Loaded(config, layout, self._arena)
        if not lean:
            bytearray(4 * LINE_BYTES)  # uploads need this. If it fails, the host restarts the board

    def start(self, loaded: Any) -> Config:
        hardware.collect_garbage()
        if loaded.layout.stepped and hardware.free_bytes() < _ROOMY:  # or garbage would leave the rest in small holes
            hardware.collect_after(2048)
        try:
            return self._start(loaded)
        finally:
            hardware.collect_after(-1)

    def _start(self, loaded: Any) -> Config:
        config, saved = loaded.config, None
        if config["resume"]:
            try:
                saved = storage.find_saved(config, loaded.layout.revision)
            except Fault:
                if config["resume"] == "must":
                    raise
        self.result = None
        self._run_plant = plant = self._connect(loaded)
        saved = None if plant.lost_position else saved
        started: Config = {"resumed": bool(saved), "driving": plant.drives()}
        if config["probing"]:
            loaded.begin(config["seed"])
            started["inputs"] = plant.input_names
            self.prober = _load("probes").Prober(loaded, plant)
            return started
        if config["plant"] == "gpio":
            hardware.digital_input(config["pins"]["response"])
        elif config["plant"] == "adc":
            hardware.analog_input(config["pins"]["adc"])
        kind: Any = _load("timed_run").TimedRun if config.get("timed") else TableRun
        if config["plant"] != "table":
            kind = _load("stepping").SteppedRun if loaded.layout.stepped else _load("pin_run").PinRun
        try:
            self.run = run = kind(loaded, plant, self._outbox, saved)
        except Exception:
            self.park_if_able()
            raise
        hardware.collect_garbage()
        run.start()
        return dict(started, **run.describe())

    def end(self, reason: str, error: Exception | None = None) -> None:
        """Hold the best action after a run that "finished" or was "stopped", if it has one. Otherwise park."""
        hardware.allow_ctrl_c(False)  # first, so that Ctrl-C finds the run either whole or ended
        run, self.run, self.prober = self.run, None, None
        result: Config = {"reason": reason}
        if error:
            result.update(explain(error))
        if run:
            run.halt()
            result.update(run.outcome())
            if result["best"] is None and reason in _ORDERLY:
                result["reason"] = "no-signal"
        try:
            if run and result["reason"] in _ORDERLY:
                self._run_plant.hold(result["best"])
                if self.loaded and self.loaded.config["save_every"]:
                    run.save()
            elif not run or self._run_plant.drives():
                self.park()
        except Exception as failure:
            if not error:
                result.update(explain(failure), reason="fault")
            self.park_if_able()
        hardware.stop_watchdog()
        if run:
            result.update(end=run.done.value(), missed=run.missed.value(), held=self._run_plant.held())
        self.result = result
        self.measured_ns = result.get("measured_ns", self.measured_ns)
        self._outbox.close_with({"result": result})
        hardware.allow_ctrl_c(True)

    def plant_hangs(self) -> bool:
        return bool(self._plant and self._plant.hangs())

    def park(self) -> None:
        if self._plant:
            self._plant.park()

    def park_if_able(self) -> None:
        try:
            self.park()
        except Fault:
            pass  # the user's `apply` fails even for the safe action; `held` says that it is unknown

    def _connect(self, loaded: Loaded) -> Plant:
        config = loaded.config
        drive = config["drive_pins"]
        if config["plant"] != "table" and not config.get("self_test"):
            storage.remember_real_plant()
        if drive is None:  # a rehearsal must not throw real relays, and a user's plant chooses its own pins
            drive = config["plant"] != "user" and (config["plant"] != "table" or not storage.has_run_real_plant())
        if not drive and config["plant"] != "user":
            return Plant(config, None)

        latch, pins, levels = self._latch, config["pins"], loaded.layout.levels
        kept = drive and latch and (latch.pins, latch.levels) == (pins, levels)
        if self._plant and (not kept or self._plant.has_code()):
            self.park_if_able()
            self._plant.release()
            if self._plant.drives():  # one that failed as it loaded has moved nothing
                self._positions = self._plant.positions()
        self._plant = None
        first: Any = config.get("start_action", config["safe_action"])  # where the hardware is said to be
        if latch and kept:
            latch.hold(first)
        else:
            if latch:
                latch.release()
            self._latch = hardware.Latch(pins, levels, first) if drive else None
        if not loaded.layout.stepped:
            self._plant = Plant(config, self._latch)
            return self._plant
        description = json.loads(bytes(loaded.region("description")) or b"{}")
        kind = _load("apparatus").Apparatus if "formulas" in description else _load("stepped_plant").SteppedPlant
        self._plant = plant = kind(config, self._latch, description)
        if config["plant"] == "user":
            plant.load(bytes(loaded.region("source")), self._print_to_host, self._positions)
        return plant

    def _print_to_host(self, *values: Any, sep: str = " ", **_ignored: Any) -> None:
        self._outbox.post({"print": clip(sep.join(str(value) for value in values))}, optional=True)
