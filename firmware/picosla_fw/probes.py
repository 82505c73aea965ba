"""Actions chosen by the host: latch, strobe, wait, and read the inputs. Nothing is learned."""

from picosla_fw import hardware, slots
from picosla_fw.dialect import Config, const
from picosla_fw.engine import Engine
from picosla_fw.plant import Plant
from picosla_fw.protocol import STEP_HZ, Fault

_LONGEST_WAIT_US = const(20_000)


class Prober:
    """Works through a batch a little at a time, so that the main loop keeps watching the host."""

    def __init__(self, engine: Engine, plant: Plant) -> None:
        config = engine.config
        self._engine, self._plant = engine, plant
        self._settle_us = config["settle"] * 1_000_000 // STEP_HZ + 1
        self._digital = [hardware.digital_input(pin) for pin in config["digital_inputs"]]
        self._analog = [hardware.analog_input(pin) for pin in config["analog_inputs"]]
        self._actions: list[int] = []
        self._results: list[list[float]] = []
        self._due_us: int | None = None

    def begin(self, actions: list[int]) -> None:
        """The host checks these too, but it is the board that must never show a forbidden action."""
        for action in actions:
            if not self._engine.allows(action):
                raise Fault("forbidden-action", action)
        self._actions, self._results = actions, []

    def poll(self) -> Config | None:
        """Returns the batch's results, once."""
        if len(self._results) == len(self._actions):
            return None
        action = self._actions[len(self._results)]
        if self._due_us is None:
            self._plant.hold(action)
            self._strobe(True)
            self._due_us = hardware.ticks_add(hardware.ticks_us(), self._settle_us)
        left = hardware.ticks_diff(self._due_us, hardware.ticks_us())
        hardware.wait_us(min(left, _LONGEST_WAIT_US))
        if left > _LONGEST_WAIT_US:
            return None
        self._results.append(self._read(action))
        self._strobe(False)
        self._due_us = None
        return {"inputs": self._results} if len(self._results) == len(self._actions) else None

    def _strobe(self, high: bool) -> None:
        if self._plant.latch:
            self._plant.latch.strobe(high)

    def _read(self, action: int) -> list[float]:
        engine = self._engine
        average = engine.config["average"]
        inputs = [read() for read in self._digital]
        inputs += [sum(read() for _ in range(average)) // average for read in self._analog]
        if engine.config["plant"] == "user":
            inputs.append(self._plant.measure())
        elif engine.config["plant"] == "table":
            engine.arena.words[slots.AUTOMATON // 4 + slots.ACTION] = action
            engine.arena.words[slots.COUNT] = 0
            engine.step(1)
            inputs.append(engine.region("ring")[0] & 1)
        return inputs
