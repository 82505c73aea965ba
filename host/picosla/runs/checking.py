"""`--check`: what a run would do, worked out with no board."""

from typing import Any

from picosla.labels import labelled
from picosla.readers.units import format_hertz, format_seconds
from picosla.runs import timing
from picosla.runs.pins import pins_of
from picosla.runs.settings import Settings
from picosla.runs.simulation import simulated_wiring
from picosla_fw.protocol import STEP_HZ


def check(settings: Settings) -> dict[str, Any]:
    """Raises InputError for all that a Pico would refuse, or for a mistake in the model of a rehearsal."""
    board = timing.Board(cpu_hz=None) if settings.wishes.port == "host" else timing.PICO
    settings = timing.plan(settings, board)
    simulated_wiring(settings)
    space, apparatus = settings.space, settings.apparatus
    steppers = apparatus.steppers if apparatus else []
    staying = [space.axes[each["axis"]].name for each in steppers if not each["safe"]]
    safe = space.setting(settings.safe_action) or {}
    return {
        "plant": settings.plant_name,
        "scheme": settings.scheme,
        "actions": settings.actions,
        "axes": {
            axis.name: {"values": axis.size, "low": axis.values[0], "high": axis.values[-1], "unit": axis.unit}
            for axis in space.axes
        },
        "start": space.setting(space.action_at("start")),
        "safe": {name: None if name in staying else value for name, value in safe.items()},
        "pins": {f"GP{pin}": use for use, pin in sorted(pins_of(settings), key=lambda each: each[1])},
        "modules": sorted({name.partition("/")[0] for name in settings.modules}) if settings.source else [],
        "unhomed": apparatus.unhomed(space.axes) if apparatus else [],
        "rate_hz": settings.rate_hz,
        "settle_us": None if settings.settle is None else settings.settle * 1e6 / STEP_HZ,
    }


def describe_check(checked: dict[str, Any]) -> str:
    def setting(values: dict[str, float | None] | None) -> str:
        return ", ".join(f"{name} {'stays' if at is None else f'= {at:.6g}'}" for name, at in (values or {}).items())

    settle = checked["settle_us"]
    settling = "" if settle is None else f", each read {format_seconds(settle / 1e6)} after it is set"
    axes = {
        f"Axis {name}": "{values:,} values, {low:.6g} to {high:.6g} {unit}".format_map(axis).rstrip()
        for name, axis in checked["axes"].items()
    }
    rows = {
        "Plant": f"{checked['plant']} has no mistake that shows without a board",
        "Run": f"{checked['scheme']}, {checked['actions']:,} settings at {format_hertz(checked['rate_hz'])}{settling}",
        **axes,
        "Starts on": setting(checked["start"]),
        "Parks on": setting(checked["safe"]),
        "No home": checked["unhomed"] and f"a power cut loses the position of {', '.join(checked['unhomed'])}",
        "Modules": ", ".join(checked["modules"]),
        **checked["pins"],
    }
    return labelled({label: text or None for label, text in rows.items()})
