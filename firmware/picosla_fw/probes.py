"""Actions chosen by the host: latch, strobe, wait, and read the inputs. Nothing is learned."""

from typing import Any

from picosla_fw import hardware, slots
from picosla_fw.dialect import Config
from picosla_fw.engine import Engine
from picosla_fw.plant import LONGEST_PASS_US
from picosla_fw.protocol import STEPS_PER_US, Fault


def _waited(since_us: int, duration_us: int) -> bool:
    """Wait for the plant, but for one pass of the main loop at most. Returns whether the time is up."""
    elapsed = hardware.ticks_diff(hardware.ticks_us(), since_us)
    if not 0 <= elapsed < duration_us:  # negative once the ticks have wrapped
        return True
    hardware.wait_us(min(duration_us - elapsed, LONGEST_PASS_US))
    return duration_us - elapsed <= LONGEST_PASS_US


class Prober:
    """Works through a batch a little at a time, so that the main loop keeps watching the host."""

    def __init__(self, engine: Engine, plant: Any) -> None:
        config = engine.config
        self._engine, self._plant = engine, plant
        self._period_us: int = config["period"] // STEPS_PER_US
        self._settle_us: int = (config["settle"] or config["period"]) // STEPS_PER_US + 1
        self._digital = [hardware.digital_input(pin) for pin in config["digital_inputs"]]
        self._analog = [hardware.analog_input(pin) for pin in config["analog_inputs"]]
        self._actions: list[int] = []  # still to do, the next one last
        self._inputs: list[float] = []
        self._settling = False
        self._latched_us = self._applied_us = hardware.ticks_add(hardware.ticks_us(), -self._period_us)

    def begin(self, actions: list[int]) -> None:
        """The host checks these too, but it is the board that must never show a forbidden action."""
        for action in actions:
            if not self._engine.allows(action):
                raise Fault("forbidden-action", action)
        if self._settling:  # the host gave up on a batch
            self._strobe(False)
        actions.reverse()
        self._actions, self._inputs, self._settling = actions, [], False

    def owes_reply(self) -> bool:
        return bool(self._actions)

    def poll(self) -> Config | None:
        """Returns the batch's inputs, once: those of each action in turn, in one list."""
        actions = self._actions
        if not actions:
            return None
        began = hardware.ticks_us()
        while actions:
            if not self._settling:
                if not _waited(self._latched_us, self._period_us):  # the plant is never driven above its rate
                    return None
                self._latched_us = hardware.ticks_us()
                self._plant.hold(actions[-1])
                self._strobe(True)
                self._applied_us = hardware.ticks_us()
            if not _waited(self._applied_us, self._settle_us):
                return None
            self._read(actions[-1])
            self._strobe(False)
            actions.pop()
            if actions and hardware.ticks_diff(hardware.ticks_us(), began) > LONGEST_PASS_US:
                return None
        return {"inputs": self._inputs}

    def _strobe(self, high: bool) -> None:
        self._settling = high
        self._plant.strobe(high)

    def _read(self, action: int) -> None:
        engine, inputs = self._engine, self._inputs
        for read in self._digital:
            inputs.append(read())
        average = engine.config["average"]
        for read in self._analog:
            total = 0
            for _ in range(average):
                total += read()
            inputs.append(total // average)
        if engine.config["plant"] == "user":
            reading = self._plant.read()
            if reading - reading != 0:  # NaN or infinity, which JSON cannot carry
                raise Fault("plant-value", str(reading))
            inputs.append(reading)
        elif engine.config["plant"] == "table":
            engine.arena.words[slots.AUTOMATON // 4 + slots.ACTION] = action
            engine.step(1)
            inputs.append(engine.last_penalty())
