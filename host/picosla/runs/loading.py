"""What the firmware is told of a run's settings: a configuration, and the regions to upload."""

import base64
import dataclasses
import hashlib
import json
from typing import Any

import numpy as np

from picosla.plants.apparatus import Apparatus
from picosla.plants.code import is_identifier
from picosla.runs.settings import Settings
from picosla.schemes import FALLBACK_SCHEME, SCHEMES
from picosla.targets.wiring import SUPPLY_VOLTS
from picosla_fw.axes import setting_of
from picosla_fw.protocol import FULL_SCALE, USER_LOW, USER_SPAN
from picosla_fw.slots import EXCLUDED

_COPIED = (
    *("scheme", "options", "actions", "grid", "seed", "iterations", "first_iteration", "period", "settle", "plant"),
    *("bank", "noise_bits", "maximise", "average", "safe_action", "drive_pins", "save_every", "resume"),
)


def is_stepped(settings: Settings) -> bool:
    """Whether the board's main loop makes each iteration, and not the PIO and an interrupt."""
    return settings.plant == "user" or not SCHEMES[settings.scheme].kernel


def config_of(settings: Settings) -> dict[str, Any]:
    reading_range = [USER_LOW, USER_LOW + USER_SPAN]
    if settings.plant == "adc":
        reading_range = [round(volts / SUPPLY_VOLTS * FULL_SCALE) for volts in settings.range or (0, SUPPLY_VOLTS)]
    config = {name: getattr(settings, name) for name in _COPIED} | {
        "banks": settings.table.banks if settings.table and settings.plant == "table" else 0,
        "stays": len(_stays(settings)),
        "repeat_stay": bool(settings.switch_every),
        "source_bytes": len(_source(settings)),
        "description_bytes": len(_description(settings)),
        "range": reading_range,
        "user_range": settings.range and np.array(settings.range, "f4").tolist(),  # as a board's floats have it
        "hinted": bool(settings.hints),
        "excluding": EXCLUDED in settings.hints,
        "pins": dataclasses.asdict(settings.pins),
        "identity": _identity(settings),
        "probing": False,
    }
    if (start := settings.space.action_at("start")) is not None:
        config["start_action"] = start
    if not SCHEMES[settings.scheme].kernel:
        config["adaptive_identity"] = _identity(settings.with_scheme(FALLBACK_SCHEME, {}))
    return config


def regions_of(settings: Settings) -> dict[str, bytes]:
    return {
        "table": _prom(settings),
        "stays": np.array(_stays(settings), "<u4").tobytes(),
        "description": _description(settings),
        "source": _source(settings),
        "hints": settings.hints,
    }


def _source(settings: Settings) -> bytes:
    """A model's modules stay on the host."""
    return "".join([*settings.modules.values(), settings.source]).encode() if settings.source else b""


def _prom(settings: Settings) -> bytes:
    return settings.table.prom.tobytes() if settings.table and settings.plant == "table" else b""


def _stays(settings: Settings) -> list[int]:
    """How long each bank is used."""
    if settings.plant != "table":
        return []
    return [settings.switch_every] if settings.switch_every else np.diff([0, *settings.switch_at]).tolist()


def _description(settings: Settings) -> bytes:
    """What a stepped run needs that may be too long for a command."""
    if not is_stepped(settings):
        return b""
    suggestions = [setting_of(settings.space.axes, action) for action in settings.suggestions]
    description = settings.space.to_json() | {"good_enough": settings.good_enough, "suggestions": suggestions}
    description["are_identifiers"] = all(is_identifier(axis.name) for axis in settings.space.axes)
    if settings.policy:
        description["policy"] = settings.policy
    if settings.source and settings.modules:
        description["modules"] = [[name, len(text.encode())] for name, text in settings.modules.items()]
    if apparatus := settings.apparatus:
        description |= apparatus.to_json() | {"has_valid": apparatus.has("valid")}
        constants = np.frombuffer(base64.b64decode(apparatus.formulas["constants"]), "<f8")
        description["formulas"] = apparatus.formulas | {
            "singles": base64.b64encode(constants.astype("<f4").tobytes()).decode()
        }
        description["reading_uses"] = apparatus.names_in_reading()
        if apparatus.has("trigger") or apparatus.has("context"):
            description |= {"has_cues": True, "identity": _identity_of_contexts(settings, apparatus)}
    return json.dumps(description, separators=(",", ":")).encode()


def _identity_of_contexts(settings: Settings, apparatus: Apparatus) -> str:
    """What was found for each context stays true while the axes, their wiring and the context's meaning do."""
    axes = [(axis.name, axis.to_json().get("even") or list(axis.values)) for axis in settings.space.axes]
    meaning = [axes, [each["pins"] for each in apparatus.outputs], apparatus.context_sha256, settings.maximise]
    return hashlib.sha256(json.dumps(meaning).encode() + _allowed(settings)).hexdigest()


def _identity(settings: Settings) -> str:
    """Saved state suits any run with the same identity. Pace, seed, length and prior do not count.

    Boards hold files that are named by it, so for the runs that 0.2.0 could make it must not change.
    """
    meaning = [
        getattr(settings, name) for name in ("scheme", "options", "grid", "plant", "range", "maximise", "source")
    ]
    meaning.append(dataclasses.astuple(settings.pins))
    if settings.space.by_name:
        meaning += [settings.space.to_json(), settings.good_enough]
    if settings.apparatus:
        meaning += [settings.apparatus.to_json(), settings.modules]
    if settings.policy:
        meaning.append(settings.policy)
    content = json.dumps(meaning, sort_keys=True).encode() + _allowed(settings) + _prom(settings)
    return hashlib.sha256(content).hexdigest()[:32]


def _allowed(settings: Settings) -> bytes:
    return settings.allowed.tobytes() if settings.space.is_small else b""
