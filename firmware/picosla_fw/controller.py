"""Starts and ends runs, and sees that the plant is left on a known action whichever way one ends."""

from typing import Any

from picosla_fw import hardware, storage
from picosla_fw.dialect import Config, const
from picosla_fw.engine import Engine
from picosla_fw.layout import Layout
from picosla_fw.outbox import Outbox
from picosla_fw.plant import Plant, clip, describe
from picosla_fw.probes import Prober
from picosla_fw.protocol import ARENA_BYTES, Fault
from picosla_fw.runs import RUNS, Run

_KERNEL_ROOM = const(45_000)  # a Pico has this beside a whole arena; a Pico W has a smaller arena


def explain(error: Exception) -> Config:
    if isinstance(error, MemoryError):
        return {"fault": "no-memory", "detail": ""}
    code, detail = error.args if isinstance(error, Fault) else ("firmware-error", describe(error))
    return {"fault": code, "detail": detail}


class Controller:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        hardware.collect_garbage()
        self.arena_bytes = min(ARENA_BYTES, hardware.free_bytes() - _KERNEL_ROOM & ~1023)
        self._arena: hardware.Buffer | None = hardware.Buffer(self.arena_bytes)  # while the heap is in one piece
        self._kernel_name = ""
        self._plant: Plant | None = None  # the last to drive anything
        self._latch: hardware.Latch | None = None
        self.engine: Engine | None = None
        self.run: Run | None = None
        self.prober: Prober | None = None
        self.result: Config | None = None  # of the latest run

    def busy(self) -> bool:
        return bool(self.run or self.prober)

    def load(self, config: Config) -> None:
        """Set up a run, whose regions can then be filled. No pin changes yet."""
        identity = hardware.identify()
        if not identity["supported"]:
            raise Fault("unknown-chip", identity["machine"])
        self.engine = None
        self._outbox.unfollow()
        layout = Layout(config, self.arena_bytes)
        size = layout.size if config["plant"] == "user" else self.arena_bytes
        if not self._arena or len(self._arena.octets) != size:
            self._arena = None
            hardware.collect_garbage()
            self._arena = hardware.Buffer(size)
        name = "picosla_fw.kernel_" + layout.module
        if self._kernel_name not in ("", name):  # the heap has room for one kernel
            hardware.unload(self._kernel_name)
            self._kernel_name = ""
            hardware.collect_garbage()
        kernel = __import__(name, None, None, ["iterate"])
        self._kernel_name = name
        self.engine = Engine(config, layout, self._arena, kernel)

    def start(self, engine: Engine) -> Config:
        config, first = engine.config, engine.config["first_iteration"]
        engine.begin(config["seed"])
        started: Config = {"resumed": False}
        if config["resume"]:
            try:
                first = storage.load_learned(engine)
                started["resumed"] = True
            except Fault:
                if config["resume"] == "must":
                    raise
        self.result = None
        plant = self._connect(engine)
        started["driving"] = plant.drives()
        if config["probing"]:
            self.prober = Prober(engine, plant)
            return started
        if config["plant"] == "gpio":
            hardware.digital_input(config["pins"]["response"])
        elif config["plant"] == "adc":
            hardware.analog_input(config["pins"]["adc"])
        self._run_plant = plant
        self.run = RUNS[config["plant"]](engine, plant, self._outbox, first)
        hardware.collect_garbage()
        self.run.start()
        return started

    def end(self, reason: str, error: Exception | None = None) -> None:
        """Hold the best action after a run that "finished" or was "stopped". Park after anything else."""
        hardware.allow_ctrl_c(False)  # first, so that Ctrl-C finds the run either whole or ended
        run, engine, self.run, self.prober = self.run, self.engine, None, None
        result: Config = {"reason": reason}
        if error:
            result.update(explain(error))
        if run:
            run.halt()
        best = engine.best() if engine and run else None
        try:
            if run and best is not None and reason in ("finished", "stopped"):
                self._run_plant.hold(best)
                if engine and engine.config["save_every"]:
                    run.save()
            elif not run or self._run_plant.drives():
                self.park()
        except Exception as failure:
            if not error:
                result.update(explain(failure), reason="fault")
            self.park_if_able()
        hardware.stop_watchdog()
        if run:
            result.update(end=run.done.value(), missed=run.missed.value(), best=best, held=self._run_plant.held)
        self.result = result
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

    def _connect(self, engine: Engine) -> Plant:
        config = engine.config
        drive = config["drive_pins"]
        if config["plant"] != "table" and not config.get("self_test"):
            storage.remember_real_plant()
        if drive is None:  # a rehearsal must not throw real relays, and a user's plant chooses its own pins
            drive = config["plant"] != "user" and (config["plant"] != "table" or not storage.has_run_real_plant())
        if not drive and config["plant"] != "user":
            return Plant(config, None)

        latch, pins, levels = self._latch, config["pins"], engine.layout.levels
        kept = drive and latch and (latch.pins, latch.levels) == (pins, levels)
        if self._plant and (not kept or self._plant.has_code()):
            self.park_if_able()
        self._plant = None
        if latch and kept:
            latch.hold(config["safe_action"])
        else:
            if latch:
                latch.release()
            self._latch = hardware.Latch(pins, levels, config["safe_action"]) if drive else None
        self._plant = plant = Plant(config, self._latch)
        if config["plant"] == "user":
            plant.load(bytes(engine.region("source")), self._print_to_host)
        return plant

    def _print_to_host(self, *values: Any, sep: str = " ", **_ignored: Any) -> None:
        self._outbox.post({"print": clip(sep.join(str(value) for value in values))}, optional=True)
