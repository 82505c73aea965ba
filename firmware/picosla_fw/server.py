"""The main loop: commands in, frames out, and a watch on the host. No pass of it blocks while a run is on."""

import binascii
from typing import Any

from picosla_fw import hardware, storage
from picosla_fw.build import BUILD, REVISIONS
from picosla_fw.controller import Controller, explain
from picosla_fw.dialect import Config, const
from picosla_fw.engine import Loaded
from picosla_fw.inbox import ALIVE, DAMAGED, Inbox
from picosla_fw.outbox import Outbox
from picosla_fw.protocol import (
    AUTOSTART,
    AUTOSTART_NOTES,
    FILE_PIECE_BYTES,
    HOST_TIMEOUT_MS,
    LONGEST_CALL_S,
    MAX_ACTIONS,
    PROTOCOL,
    Fault,
)

_WHILE_BUSY = ("hello", "attach", "detach", "notes", "history", "stop", "park", "probe")
_STAY_IDLE = const(0x3FFFFFFF)


class Server:
    def __init__(self) -> None:
        self._inbox, self._outbox = Inbox(), Outbox()
        self._controller = Controller(self._outbox)
        self._heard_ms = hardware.ticks_ms()
        self._standalone: Any = None  # what looks after the stored run, until a host loads another
        self._attached = False  # a host wants the standalone run's records, though it may have stalled
        self._stop_watching_plant: Any = None
        self._last_id: int | None = None
        self._last_reply: Config | None = None
        self._ending = "finished"  # what to call the run when it reaches its end
        self._started: Config = {}

    def autostart(self) -> None:
        """The next pass of the loop starts the stored run, if there is one."""
        if hardware.reset_cause() == "soft" and hardware.kept(0) == _STAY_IDLE:
            hardware.keep(0, 0)
        elif storage.exists(AUTOSTART):
            from picosla_fw.standalone import Standalone

            self._standalone = Standalone(self._controller, self._obey)

    def poll(self) -> None:
        controller, outbox = self._controller, self._outbox
        try:
            if self._standalone:
                self._standalone.poll()
            command = self._inbox.poll(not self._busy() and outbox.idle())
            if command:
                self._receive(command)
            if controller.busy():
                self._keep_going()
        except Exception as error:
            self._end("fault", error)
        outbox.pump()

    def send_more(self) -> None:
        """For a host that runs this loop itself, and so cannot read while the plant is being called."""
        self._outbox.pump()

    def shut_down(self) -> None:
        """Park, and tell the host what is left to tell."""
        hardware.stop_watchdog()
        if not self._controller.busy():
            self._controller.park_if_able()
        self._end("interrupted")
        self._watch_plant(False)
        hardware.allow_ctrl_c(True)
        self._outbox.drain()

    def _busy(self) -> bool:
        return self._controller.busy() or self._alone()

    def _alone(self) -> bool:
        """Whether the stored run has the board. It may be waiting to start again."""
        return bool(self._standalone) and not self._standalone.over

    def _watch_plant(self, wanted: bool) -> None:
        if self._stop_watching_plant:
            self._stop_watching_plant()
        self._stop_watching_plant = hardware.each_second(self._rescue_plant) if wanted else None

    def _rescue_plant(self, _timer: object) -> bool:
        """Park from on top of a call of the user's that hangs, since nothing but Ctrl-C can unwind it."""
        if not self._controller.plant_hangs():
            return False
        hardware.start_watchdog()  # `apply` may hang too
        fault = Fault("plant-hung", LONGEST_CALL_S)
        self._reply(explain(fault))
        self._send_soon(500)
        self._end("fault", fault)
        self._outbox.drain()
        while hardware.receive_byte(0) >= 0:  # Ctrl-C cannot get into a full buffer
            pass
        return True

    def _send_soon(self, gap_us: int = 50) -> None:
        """Send two frames' worth now, if the host takes it, and not a packet in each pass."""
        for _ in range(32):
            self._outbox.pump()
            hardware.wait_us(gap_us)

    def _keep_going(self) -> None:
        controller = self._controller
        hardware.feed_watchdog()
        # Input that waits is heard first, so that a slow `measure()` or save is not taken for a lost host.
        if hardware.ticks_diff(hardware.ticks_ms(), self._heard_ms) > HOST_TIMEOUT_MS and not hardware.input_waits():
            if self._alone():
                self._outbox.unfollow()
                self._heard_ms = hardware.ticks_ms()
            else:
                self._end("host-lost")
        if controller.run:
            if not controller.run.poll():
                self._end(self._ending)
        elif controller.prober:
            results = controller.prober.poll()
            if results:
                self._reply(results)

    def _end(self, reason: str, error: Exception | None = None) -> None:
        prober = self._controller.prober
        if prober and prober.owes_reply() and reason not in ("parked", "stopped"):
            self._reply(explain(error or Fault("not-probing", "")))
        ends_run = self._controller.busy() or error
        if ends_run:
            self._attached = False
            self._controller.end(reason, error)
        if self._standalone:
            self._standalone.ended(self._controller.result if ends_run else {"reason": reason})

    def _receive(self, command: Config) -> None:
        if command is DAMAGED:  # perhaps another program's chatter, so no sign of the host
            self._outbox.post({"damaged": True}, optional=True)
            return
        self._heard_ms = hardware.ticks_ms()
        if command is ALIVE:
            if self._outbox.idle():
                if self._attached:  # the host is back from a stall
                    self._follow()
                elif self._alone() or not self._controller.busy():  # it missed the end, or a restart
                    self._outbox.post({"result": self._controller.result})
        elif command["id"] == self._last_id:  # the host missed the reply; obeying twice could do harm
            if self._last_reply:
                self._outbox.post(self._last_reply)
        else:
            self._last_id, self._last_reply = command["id"], None
            try:
                if self._busy() and command["do"] not in _WHILE_BUSY:
                    raise Fault("busy", command["do"][:40])
                reply = self._obey(command)
            except Exception as error:
                reply = explain(error)
                if isinstance(error, MemoryError) and not self._alone():
                    hardware.keep(0, _STAY_IDLE)  # the host will restart the board, and needs the heap in one piece
            if reply is not None:
                self._reply(reply)
            self._heard_ms = hardware.ticks_ms()

    def _reply(self, reply: Config) -> None:
        reply["id"] = self._last_id
        self._last_reply = reply
        self._outbox.post(reply)

    def _obey(self, command: Config) -> Config | None:
        """Returns the reply, or None if that comes later."""
        name = command["do"]
        if not hasattr(self, "_do_" + name):
            raise Fault("unknown-command", name[:40])
        return getattr(self, "_do_" + name)(command)

    def _loaded(self) -> Loaded:
        if not self._controller.loaded:
            raise Fault("nothing-loaded", "")
        return self._controller.loaded

    def _do_hello(self, command: Config) -> Config:
        run = self._controller.run
        hello = dict(
            hardware.identify(),
            protocol=PROTOCOL,
            build=BUILD,
            schemes=REVISIONS,
            max_actions=MAX_ACTIONS,
            arena_bytes=self._controller.arena_bytes,
            measured_ns=self._controller.measured_ns,
            real_plant=storage.has_run_real_plant(),
            autostart=storage.exists(AUTOSTART),
            busy=self._busy(),
            standalone=self._alone(),
            driving=self._started.get("driving"),
            iterations=run.done.value() - run.first if run else 0,
            last=self._controller.result,
        )
        if self._standalone:
            hello.update(self._standalone.greet(command.get("time")))
        return hello

    def _do_load(self, command: Config) -> Config:
        if command["protocol"] > PROTOCOL:  # a stored run may be older
            raise Fault("other-protocol", command["protocol"])
        if not self._alone():  # the host's run may need the heap
            self._standalone = None
        self._controller.load(command["config"], lean=self._alone())
        return {}

    def _do_put(self, command: Config) -> Config:
        piece, offset = binascii.a2b_base64(command["data"]), command["offset"]
        self._loaded().region(command["region"])[offset : offset + len(piece)] = piece
        return {}

    def _do_start(self, _command: Config) -> Config:
        self._ending = "finished"
        self._watch_plant(True)  # the last run's plant is parked first, whatever this one's is
        try:
            self._started = self._controller.start(self._loaded())
        except Exception as error:
            if self._controller.busy():
                self._end("fault", error)
            raise
        self._watch_plant(self._loaded().config["plant"] == "user")
        return self._follow() if self._controller.run and not self._alone() else dict(self._started)

    def _do_attach(self, _command: Config) -> Config:
        if not self._alone() or not self._controller.run:
            raise Fault("not-standalone", "")
        self._attached = True
        return self._follow()

    def _follow(self) -> Config:
        run = self._controller.run
        assert run
        self._outbox.follow(run.memory, run.done, run.missed)
        return dict(self._started, first=run.done.value(), missed=run.missed.value(), origin=run.first)

    def _do_detach(self, _command: Config) -> Config:
        """End the stream, and leave the run going."""
        run = self._controller.run
        if run and self._alone():
            result = {"reason": "detached", "end": run.done.value(), "missed": run.missed.value()}
            self._attached = False
            self._controller.result = dict(result, held=None, **run.outcome())
            self._outbox.close_with({"result": self._controller.result})
        return {}

    def _do_notes(self, command: Config) -> Config:
        data = storage.read(command.get("name", AUTOSTART_NOTES), command["offset"], FILE_PIECE_BYTES)
        return {"data": binascii.b2a_base64(data).decode()}

    def _do_history(self, command: Config) -> None:
        if self._standalone:
            history = self._standalone.history
        else:
            from picosla_fw.history import History

            history = History()
        self._reply(history.read(command["segment"], command["offset"]))
        self._send_soon()

    def _do_digest(self, command: Config) -> Config:
        return {"sha256": storage.digest(command["path"])}

    def _do_stop(self, _command: Config) -> Config:
        run = self._controller.run
        if run and run.stop_soon():
            self._ending = "stopped"
        else:
            self._end("stopped")
        return {}

    def _do_park(self, _command: Config) -> Config:
        self._end("parked")
        return {}

    def _do_probe(self, command: Config) -> None:
        if not self._controller.prober:
            raise Fault("not-probing", "")
        self._controller.prober.begin(command["actions"])

    def _do_flood(self, command: Config) -> Config:
        """Send full frames as fast as the link takes them, for the host to time."""
        began = hardware.ticks_us()
        sent = self._outbox.flood(command["frames"])
        return {"bytes": sent, "microseconds": hardware.ticks_diff(hardware.ticks_us(), began)}


def serve(autostart: bool = True) -> None:
    server = Server()
    try:
        try:
            if autostart:
                server.autostart()
            while True:
                server.poll()
        finally:
            hardware.allow_ctrl_c(False)  # a second one must not leave the clock running
            server.shut_down()
    except KeyboardInterrupt:
        pass
