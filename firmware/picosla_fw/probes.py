"""Actions chosen by the host: latch, strobe, wait, and read the inputs. Nothing is learned.

A user's plant keeps its manners: it is moved within `max_step`, a broken limit is left at once, and a reading that
fails or is not valid is taken again.
"""

from typing import Any

from picosla_fw import hardware, slots
from picosla_fw.axes import setting_of
from picosla_fw.dialect import Config
from picosla_fw.engine import Engine
from picosla_fw.plant import LONGEST_PASS_US
from picosla_fw.protocol import FAILED, LIMIT_BROKEN, LONGEST_INVALID_S, MOST_FAILURES, STEPS_PER_US, Fault


class _Timer:
    """It counts down, since a wait may be longer than the ticks take to wrap."""

    def __init__(self) -> None:
        self.start(0)

    def start(self, duration_us: int) -> None:
        self._left_us, self._then_us = duration_us, hardware.ticks_us()

    def waited(self) -> bool:
        """Wait, but for one pass of the main loop at most. Returns whether the time is up."""
        now = hardware.ticks_us()
        elapsed, self._then_us = hardware.ticks_diff(now, self._then_us), now
        self._left_us = max(0, self._left_us - elapsed) if elapsed >= 0 else 0  # negative after minutes of rest
        hardware.wait_us(min(self._left_us, LONGEST_PASS_US))
        return self._left_us <= LONGEST_PASS_US


class Prober:
    """Works through a batch a little at a time, so that the main loop keeps watching the host."""

    def __init__(self, engine: Engine, plant: Any) -> None:
        config = engine.config
        self._engine, self._plant, self._is_users = engine, plant, config["plant"] == "user"
        plant.allows = engine.allows
        self._period_us: int = config["period"] // STEPS_PER_US
        self._settle_us: int = (config["settle"] or config["period"]) // STEPS_PER_US + 1
        self._digital = [hardware.digital_input(pin) for pin in config["digital_inputs"]]
        self._analog = [hardware.analog_input(pin) for pin in config["analog_inputs"]]
        self._actions: list[int] = []  # still to do, the next one last
        self._inputs: list[float | None] = []
        self._applied = self._settling = self._in_transit = False
        self._period, self._settle = _Timer(), _Timer()
        self._retakes = self._first_taken_ms = 0

    def begin(self, actions: list[int]) -> None:
        """The host checks these too, but it is the board that must never show a forbidden action."""
        for action in actions:
            if not self._engine.allows(action):
                raise Fault("forbidden-action", action)
        if self._settling:  # the host gave up on a batch
            self._plant.strobe(False)
        actions.reverse()
        self._actions, self._inputs = actions, []
        self._applied = self._settling = False

    def owes_reply(self) -> bool:
        return bool(self._actions)

    def poll(self) -> Config | None:
        """Returns the batch's inputs, once: those of each action in turn, in one list."""
        actions, plant = self._actions, self._plant
        began = hardware.ticks_us()
        while hardware.ticks_diff(hardware.ticks_us(), began) < LONGEST_PASS_US:
            if plant.travelling:
                plant.advance()
            elif not actions:
                break
            elif not self._applied:
                if not self._period.waited():  # the plant is never driven above its rate
                    break
                self._period.start(self._period_us)
                self._apply(actions[-1])
            elif not self._settling:
                self._settling = True
                plant.strobe(True)
                self._settle.start(self._settle_us)
            elif not self._settle.waited():
                break
            elif self._read(actions[-1]):
                actions.pop()
                if not actions:
                    return {"inputs": self._inputs}
        return None

    def _apply(self, action: int) -> None:
        plant, self._applied = self._plant, True
        if not self._is_users:
            plant.hold(action)
        elif not self._retakes or not plant.moved:
            target = setting_of(plant.axes, action)
            setting = plant.toward(target)
            self._in_transit = setting is not target
            plant.move(setting)

    def _read(self, action: int) -> bool:
        """Returns whether the action is done with."""
        engine = self._engine
        inputs = [read() for read in self._digital]
        average = engine.config["average"]
        for read in self._analog:
            total = 0
            for _ in range(average):
                total += read()
            inputs.append(total // average)
        reading = self._plant.read() if self._is_users else 0
        self._plant.strobe(False)
        self._applied = self._settling = False
        if self._is_users:
            if not self._is_final(reading):
                return False
            numbers = self._plant.inputs + [self._plant.trouble, reading]  # noqa: RUF005
            inputs += [number if number - number == 0 else None for number in numbers]  # JSON has no NaN
        elif engine.config["plant"] == "table":
            engine.arena.words[slots.AUTOMATON // 4 + slots.ACTION] = action
            engine.step(1)
            inputs.append(engine.last_penalty())
        self._inputs += inputs
        return True

    def _is_final(self, reading: float) -> bool:
        """A limit that is broken on the way to an action ends that probe too."""
        plant, retakes, self._retakes = self._plant, self._retakes, 0
        if plant.trouble & LIMIT_BROKEN:
            if not plant.retreat():
                plant.back_off()
            return True
        if reading - reading == 0 or (self._in_transit and not plant.trouble):
            return not self._in_transit
        self._retakes = retakes + 1
        if not retakes:
            self._first_taken_ms = hardware.ticks_ms()
        if not plant.trouble and retakes >= MOST_FAILURES:
            raise Fault("plant-value", str(reading))
        waited_ms = hardware.ticks_diff(hardware.ticks_ms(), self._first_taken_ms)
        if plant.trouble not in (0, FAILED) and waited_ms > 1000 * LONGEST_INVALID_S:
            raise Fault("not-valid", LONGEST_INVALID_S)
        return False
