"""Looks after the run that is stored on the board: starts it, starts it again after a fault, and keeps its history.

The wait before a restart doubles with each fault, and halves with each two minutes of running.
"""

from typing import Any

from picosla_fw import hardware, storage
from picosla_fw.controller import Controller
from picosla_fw.dialect import Config, const
from picosla_fw.history import History
from picosla_fw.history_format import DATE, END, FAULT, POSITION_LOST, START, WRITE_EVERY_S
from picosla_fw.inbox import DAMAGED, parse
from picosla_fw.protocol import AUTOSTART, FAILED, LONGEST_REST_S, WATCHDOG_S, Fault
from picosla_fw.storage import FULL

_LOOK_MS = const(100)  # the ring buffer holds at least this much
_HALVING_S = const(120)
_DATE_EVERY_S = const(3600)
_IDLE_US = const(20_000)
_NEEDS_RESET = ("plant-hung", "no-memory")  # nothing else unwinds a call, or mends a fragmented heap

# What is kept through a reset by the watchdog.
_KEPT_SECONDS = const(0)
_KEPT_WAIT = const(1)  # before the next start; 0 if the stored run did not have the board


class Standalone:
    def __init__(self, controller: Controller, obey: Any) -> None:
        self._controller, self._obey = controller, obey
        self._observer: Any = None
        self._looked_ms = self._second_ms = hardware.ticks_ms()
        self._dated_at = -_DATE_EVERY_S
        self._started_at = 0
        self._resetting = self._has_run = False
        self.over = False  # the run has finished, or a host has taken the board
        self.fault: Config | None = None  # the latest

        cause = hardware.reset_cause()
        self._wait_s = hardware.kept(_KEPT_WAIT) if cause == "watchdog" else 0
        self.history = History(hardware.kept(_KEPT_SECONDS) + WATCHDOG_S if self._wait_s else 0)
        self._start_at: int | None = self.history.seconds + self._wait_s
        if self._wait_s:
            self.fault = {"reason": "fault", "fault": "watchdog", "detail": ""}
        self._keep()
        self.history.power_up(cause)

    def waits(self) -> bool:
        return self._start_at is not None

    def greet(self, unix_time: int | None) -> Config:
        """Note the time that a host has told, and return what to add to the reply to `hello`."""
        now = self.history.seconds
        if unix_time and not self.over and now - self._dated_at >= _DATE_EVERY_S:
            self._dated_at = now
            self.history.add(DATE, {"time": unix_time})
        if self.fault and not self.over:
            return {"last": self.fault, "restart_in": self._start_at and max(0, self._start_at - now)}
        plant: Any = self._controller.run and self._controller.run.plant
        return {"retrying": plant.retried} if getattr(plant, "trouble", 0) & FAILED else {}

    def poll(self) -> None:
        """An exception is a fault of the run, which the caller ends."""
        now = hardware.ticks_ms()
        if hardware.ticks_diff(now, self._looked_ms) >= _LOOK_MS:
            self._looked_ms = now
            self._look()
        if self._start_at is not None:
            if self.history.seconds >= self._start_at and not self._resetting:
                self._start()
            else:
                hardware.doze(_IDLE_US)

    def ended(self, result: Config) -> None:
        """The plant is parked, or holds its best action, and the clock has stopped."""
        history, observer, self._observer = self.history, self._observer, None
        if self.over:
            return
        self._count_seconds()
        if observer:
            observer.look()
        if result["reason"] != "fault":
            hardware.stop_watchdog()
            self.over, self._start_at = True, None
            history.note(END, {"reason": result["reason"]})
            history.finish()
        elif self._start_at is None:  # one failure may be told twice
            self._wait_s = self._next_wait()
            self._resetting = result["fault"] in _NEEDS_RESET
            self.fault, self._start_at = result, history.seconds + self._wait_s + WATCHDOG_S * self._resetting
            parked = result.get("held") is not None or "held" not in result
            history.note(FAULT, {"fault": result["fault"], "detail": result["detail"], "parked": parked})
            if result["fault"] == "cannot-save" and result["detail"] == FULL:
                history.drop_oldest()
            if self._resetting:
                history.finish()
            elif history.wants_writing():
                history.write()
        self._keep()
        if self._resetting and not self.over:
            hardware.start_watchdog()  # which nothing feeds

    def _start(self) -> None:
        """Obey the stored commands, as if a host had sent them."""
        history = self.history
        self._start_at, self._started_at = None, history.seconds
        self._keep()
        with open(storage.path(AUTOSTART), "rb") as file:
            for line in file:
                command = parse(line.rstrip())
                if command is DAMAGED:
                    break
                if command["do"] == "start":
                    return self._observe(command)
                self._obey(command)
        raise Fault("autostart-damaged", "")

    def _observe(self, start: Config) -> None:
        history, controller = self.history, self._controller
        assert controller.loaded
        kind: Any
        if controller.loaded.layout.stepped:  # before the run starts, since an import would make it late
            from picosla_fw.stepped_observer import SteppedObserver as kind
        else:
            from picosla_fw.observer import ClockedObserver as kind
        identity = controller.loaded.config["identity"][:12]
        if identity != history.run.get("run"):  # so that a run which cannot start has its name too
            history.set_run(run=identity, inputs=[])
        if start.get("brief_history"):  # the run will not pause, so this may be the last chance to write
            history.has_lasted()
            if history.wants_writing():
                history.write()
        started = self._obey(start)
        hardware.start_watchdog()
        self._count_seconds()
        history.set_run(run=identity, inputs=started.get("inputs", []))
        history.note(START, {"resumed": started["resumed"]}, WRITE_EVERY_S)
        if controller.run and controller.run.plant.lost_position and not self._has_run:
            history.note(POSITION_LOST, {})
        self._has_run = True
        if not start.get("brief_history"):
            self._observer = kind(history, controller.run)

    def _look(self) -> None:
        history, observer, run = self.history, self._observer, self._controller.run
        new_second = self._count_seconds()
        if observer:
            observer.look()
            if new_second:
                observer.each_second()
        if not self.over and history.wants_writing():
            if not run:
                history.write()
            elif observer:
                run.pause_for(history.write)
        if new_second and not self._resetting and not self.over:
            self._keep()

    def _count_seconds(self) -> bool:
        seconds = hardware.ticks_diff(hardware.ticks_ms(), self._second_ms) // 1000
        if seconds:
            self._second_ms = hardware.ticks_add(self._second_ms, 1000 * seconds)
            self.history.advance(seconds)
        return seconds > 0

    def _next_wait(self) -> int:
        """If the run failed now."""
        halvings = (self.history.seconds - self._started_at) // _HALVING_S
        return min(2 * self._wait_s >> min(halvings, 16) or 1, LONGEST_REST_S)

    def _keep(self) -> None:
        hardware.keep(_KEPT_SECONDS, self.history.seconds)
        hardware.keep(_KEPT_WAIT, 0 if self.over else self._wait_s if self.waits() else self._next_wait())
