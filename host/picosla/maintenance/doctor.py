"""`picosla doctor`: what is wrong between this computer and the board's pins, and the cure for it.

Unless asked for the self-test, it drives no pin and interrupts no program, so a held latch stays held.
"""

import dataclasses
import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from picosla.board import bootsel, ports
from picosla.board.deploy import Repl
from picosla.board.faults import FaultError, explain_fault
from picosla.board.link import Link, Message, NoFirmwareError, Port, check_firmware
from picosla.board.models import UNKNOWN
from picosla.errors import BoardError, PicoslaError
from picosla.files import PathLike
from picosla.labels import TARGET_PHRASES
from picosla.maintenance import trials
from picosla.runs import speed, timing
from picosla.runs.standalone import state_in_words, waits_to_restart
from picosla.runs.timing import LINK_BYTES_PER_S
from picosla.targets.opening import open_port
from picosla.toolchain.board_files import STAMP, board_files
from picosla_fw.protocol import AUTOSTART, DATA_FOLDER

_FLASH = "run `picosla flash`"
_CABLE = "try another cable, with no hub"
_MOST_MISSED = 0.001


@dataclass(frozen=True)
class Finding:
    """The result of one check. Only the status "fault" makes `doctor` fail."""

    check: str
    status: Literal["ok", "note", "fault"]
    detail: str
    cure: str | None = None


@dataclass
class Diagnosis:
    port: str
    target: str | None = None
    findings: list[Finding] = field(default_factory=list)
    board: dict[str, Any] | None = None
    link_bytes_per_s: float | None = None
    top_rate_hz: float | None = None

    @property
    def ok(self) -> bool:
        return all(finding.status != "fault" for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, "picosla": version("picosla")} | dataclasses.asdict(self)

    def __str__(self) -> str:
        lines = []
        for finding in self.findings:
            lines.append(f"{finding.status.replace('fault', 'FAULT'):<7}{finding.check:<13}{finding.detail}")
            lines += [f"{'':<7}{'cure':<13}{finding.cure}"] * bool(finding.cure)
        return "\n".join(lines)


def doctor(port: PathLike | Port = "auto", *, image: PathLike | None = None, self_test: bool = False) -> Diagnosis:
    """Examine the set-up as far as it works. A problem is returned as a finding, and never raised."""
    diagnosis = Diagnosis(str(port) if isinstance(port, str | Path) else port.target)  # type: ignore[union-attr]
    with ExitStack() as stack:
        try:
            if diagnosis.port.lower() == "auto":
                port = diagnosis.port = _attached_device()
            simulated = self_test and isinstance(port, str) and port.lower() in ("emulator", "chip")
            wiring = trials.JUMPER if simulated else None
            opened = stack.enter_context(open_port(port, may_emulate=False, wiring=wiring, image=image))
        except PicoslaError as error:
            diagnosis.findings.append(_fault("port", error, "name the board's port with --port"))
            return diagnosis
        diagnosis.target = opened.target
        jumper = ", with a simulated jumper" * simulated
        diagnosis.findings.append(Finding("port", "ok", f"{diagnosis.port}: {TARGET_PHRASES[opened.target]}{jumper}"))
        try:
            for finding in _examine(Link(opened), diagnosis, self_test):
                diagnosis.findings.append(finding)
        except BoardError as error:
            diagnosis.findings.append(_fault("board", error, f"replug the board; if that fails, {_FLASH}"))
    return diagnosis


def _fault(check: str, error: Exception, cure: str) -> Finding:
    """The library's errors give their own cure, if they know one, after a semicolon."""
    detail, _, own_cure = str(error).partition("; ")
    return Finding(check, "fault", detail, own_cure or cure)


def _attached_device() -> str:
    if device := ports.choose_pico():
        return device
    if drive := bootsel.find_drive():
        raise BoardError(f"the Pico at {drive} is in BOOTSEL mode; {_FLASH}")
    raise BoardError(
        "no Pico with MicroPython is attached; plug one in with a cable that carries data. "
        f"For a new board, hold BOOTSEL as you do, and {_FLASH}"
    )


def _examine(link: Link, diagnosis: Diagnosis, self_test: bool) -> Iterator[Finding]:
    try:
        hello = link.greet(wake=False)
    except NoFirmwareError as error:
        if not link.at_repl():
            cure = f"if another program runs on it, that was left alone, and `picosla flash` replaces it; or {_CABLE}"
            yield Finding("firmware", "fault", str(error), cure)
            return
        if obstacle := _obstacle_at_prompt(Repl(link.port)):
            yield obstacle
            return
        hello = link.restart()
        yield Finding("firmware", "note", "it had been stopped, and was started again")

    diagnosis.board = {key: hello.get(key) for key in ("machine", "micropython", "cpu_hz", "serial", "build")}
    if not hello["supported"]:
        yield Finding("board", "fault", f"this is a {hello['machine']}", UNKNOWN)
        return
    runtime = f", MicroPython {hello['micropython']}" if hello["micropython"] else ""
    yield Finding("board", "ok", f"{hello['machine']} at {hello['cpu_hz'] / 1e6:g} MHz{runtime}")
    try:
        check_firmware(hello)
    except BoardError as error:
        yield _fault("firmware", error, _FLASH)
        return
    yield Finding("firmware", "ok", f"build {hello['build']}, as this picosla's")
    yield from _state(hello)
    if hello["busy"]:
        if self_test:
            yield Finding("self-test", "fault", "not run, as the board is busy", f"to end its run, {_FLASH}")
        return

    if link.port.target == "emulator":
        yield Finding("speed", "note", "the emulator runs in virtual time, so it has no top rate or link speed")
    else:
        yield _files(link)
        yield _link_speed(link, diagnosis)
        yield _top_rate(link, hello, diagnosis)
    if self_test:
        yield from _self_test(link, hello)


def _obstacle_at_prompt(repl: Repl) -> Finding | None:
    """Why the firmware cannot, or must not, be started."""
    try:
        repl.check_supported()
    except BoardError as error:
        return _fault("board", error, "use a Pico")
    autostart = f"{DATA_FOLDER}/{AUTOSTART}"
    found = repl.digests([*board_files(), autostart])
    if STAMP not in found:
        return Finding("firmware", "fault", "the board has MicroPython, but not picosla", _FLASH)
    if (files := _compare_files(found)).status == "fault":
        return files
    if autostart in found:
        cure = "replug the board to start it"
        return Finding("firmware", "fault", "it is stopped, and starting it would begin its stored run", cure)
    return None


def _state(hello: Message) -> Iterator[Finding]:
    last = hello["last"] or {}
    if waits_to_restart(hello):
        yield Finding("state", "fault", state_in_words(hello), "mend that; `picosla history` shows each fault")
    elif hello["busy"]:
        doing = state_in_words(hello) + "; `picosla attach` logs it" * hello["standalone"]
        yield Finding("state", "note", f"{doing}. It was left alone, so files and speed were not checked")
    elif "fault" in last and hello["autostart"]:
        cure = "mend that, and store the run again with `picosla flash --autostart`"
        yield Finding("state", "fault", f"its stored run has ended: {explain_fault(last)}", cure)
    elif "fault" in last:
        yield Finding("state", "note", f"its last run failed: {explain_fault(last)}")
    else:
        yield Finding(
            "state", "ok", "idle" + "; it has run a real plant, so tables drive no pins" * hello["real_plant"]
        )


def _files(link: Link) -> Finding:
    return _compare_files({path: link.request({"do": "digest", "path": path})["sha256"] for path in board_files()})


def _compare_files(digests: dict[str, str]) -> Finding:
    files = board_files()
    wrong = [path for path, content in files.items() if digests.get(path) != hashlib.sha256(content).hexdigest()]
    if wrong:
        named = ", ".join(wrong[:4]) + f" and {len(wrong) - 4} more" * (len(wrong) > 4)
        return Finding("files", "fault", f"missing or changed: {named}", _FLASH)
    return Finding("files", "ok", f"all {len(files)} have the right SHA-256")


def _link_speed(link: Link, diagnosis: Diagnosis) -> Finding:
    rate, lost = trials.link_speed(link)
    diagnosis.link_bytes_per_s = round(rate)
    detail = f"{rate / 1000:,.0f} kB/s"
    if lost:
        return Finding("link", "fault", f"{lost} frames were lost or damaged, at {detail}", _CABLE)
    if rate < LINK_BYTES_PER_S:
        cure = f"a record is 1 to 4 bytes, so stay under {rate / 4:,.0f} Hz to log any run; or {_CABLE}"
        return Finding("link", "note", f"{detail}, under the {LINK_BYTES_PER_S // 1000} kB/s of the fastest runs", cure)
    return Finding("link", "ok", detail)


def _top_rate(link: Link, hello: Message, diagnosis: Diagnosis) -> Finding:
    try:
        board = speed.measure(link, timing.Board.from_hello(hello), may_restart=False)  # which would park the plant
    except FaultError as fault:
        if fault.code != "no-memory":
            raise
        return Finding("top rate", "note", "not measured: the last run left the memory in pieces", "replug the board")
    assert board.measured_ns
    diagnosis.top_rate_hz = round(1e9 / sum(board.measured_ns[:2]))
    allowed = timing.top_rate(speed.reference_run(), board)
    detail = f"{diagnosis.top_rate_hz:,} Hz for lrp on a table of 128 actions, so picosla allows {allowed:,.0f} Hz"
    return Finding("top rate", "ok", detail)


def _self_test(link: Link, hello: Message) -> Iterator[Finding]:
    run = trials.closed_loop(link, hello)
    count, wrong = len(run.actions), int((run.penalties != run.actions & 1).sum())
    if wrong or not count:
        stuck = f" (GP17 was always {'high' if run.penalties.any() else 'low'})" * (len(set(run.penalties)) == 1)
        detail = f"{wrong:,} of {count:,} responses were not the latch's bit 0{stuck}"
        yield Finding("self-test", "fault", detail, "join GP0 (pin 1) to GP17 (pin 22), with nothing else on either")
    else:
        yield Finding("self-test", "ok", f"all {count:,} responses were the latch's bit 0")
    missed, lost = run.summary["missed_ticks"], run.summary["lost_records"]
    detail = f"{missed:,} ticks missed and {lost:,} records lost at {run.summary['rate_hz']:,.0f} Hz"
    if lost or missed > _MOST_MISSED * count:
        yield Finding("timing", "fault", detail, _CABLE if lost else "use a lower --rate on this board")
    else:
        yield Finding("timing", "ok", f"{detail}, sampled {run.summary['settle_us']:g} µs after the strobe")
