"""Words for the board's fault codes."""

from collections.abc import Mapping
from typing import Any

from picosla.errors import BoardError

_WORDS = {
    "autostart-damaged": "the stored start-up configuration is damaged; store it again with flash --autostart",
    "busy": "the board is running, so it cannot {}",
    "cannot-save": "the board cannot save its state (error {}); if it is full, remove old picosla/state-… files",
    "firmware-error": "the firmware failed with {}",
    "forbidden-action": "action {} is excluded or out of range",
    "no-home": "a stepper went its whole range without closing its home switch on GP{}; check its wiring and `invert`",
    "no-memory": "the board ran out of memory",
    "no-state": "the board has no state saved from this configuration, and state from another is refused",
    "not-probing": "the board has stopped probing",
    "not-standalone": "the board is not running by itself; `picosla flash --autostart` makes it do so",
    "not-valid": "the plant's `valid` was false for {} s, so it could not be probed",
    "nothing-loaded": "the board has no run loaded; it may have restarted",
    "other-protocol": "the stored start-up configuration is for protocol {}; flash --autostart again",
    "plant-error": "the plant's code failed with {}",
    "plant-hung": "the plant's code did not return within {} s; leave long waits to --settle",
    "plant-lacks": "the plant's file must define a function called {}",
    "plant-input": "the formulas use `{}`, which measure() does not return and [inputs] does not name",
    "plant-inputs": "a plant may have {} named inputs at most",
    "plant-value": 'measure() must return a number, or a dict of numbers that has a "reading", not {}',
    "policy-input": "the policy needs the input `{}`, which measure() does not return and [inputs] does not name",
    "state-damaged": "the state saved on the board is damaged; run without --resume to start afresh",
    "too-large": "the run needs {} bytes, more than the board has",
    "unknown-chip": "the board is a {}, and picosla knows the registers of only the RP2040 and the RP2350",
    "unknown-command": "the firmware has no command {}; update it with `picosla flash`",
    "watchdog": "the board was stuck, so its watchdog reset it",
}


class FaultError(BoardError):
    """The board refused a command."""

    def __init__(self, reply: Mapping[str, Any]) -> None:
        super().__init__(explain_fault(reply))
        self.code = reply["fault"]


def explain_fault(message: Mapping[str, Any]) -> str:
    return _WORDS.get(message["fault"], f"the board reports {message['fault']}: {{}}").format(message["detail"])
