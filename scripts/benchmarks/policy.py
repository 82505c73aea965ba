"""The heater, outside the emulated chip, run by a stored policy at power-up, beside the same agent on the host.

Usage: python scripts/benchmarks/policy.py [--rate HZ] [--steps N]
It needs the "chip" extra. Both heaters have the same seed, so the same actions earn the same.
"""

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from picosla.agents.arbiter.description import open_agent
from picosla.agents.arbiter.tabulating import policy_of
from picosla.agents.heater import OUTPUT_PIN, Heater
from picosla.agents.policy import Policy
from picosla.board.image import find_image
from picosla.runs.options import resolve
from picosla.runs.standalone import autostart_files
from picosla.targets.chip import Chip
from picosla.targets.wiring import SUPPLY_VOLTS, Wiring
from picosla.toolchain.board_files import board_files


def from_the_host(path: Path, steps: int) -> list[tuple[int, float]]:
    """Train and save the built-in agent. Returns each action that it then takes, and the output."""
    with open_agent("heater") as described:
        agent, env, board = described.agent, described.env, described.env.unwrapped
        agent.learn(env, 10_000)
        agent.save(path, policy=policy_of(described))
        board.simulate.reset(0)  # type: ignore[attr-defined]
        board.simulate = None  # type: ignore[attr-defined]
        (named, info), taken = env.reset(), [(0, 0.0)]
        while len(taken) < steps:
            named, *_, info = env.step(agent.act(named, info))
            taken.append((info["action"], info["output"] / SUPPLY_VOLTS))
    return taken


def on_the_chip(path: Path, steps: int, rate: float) -> tuple[list[tuple[int, float]], Any]:
    """The same from the pins, with the chip's time at each strobe."""
    plant: Any = {"actions": 4, "inputs": {"output": 26, "temperature": 27}, "maximise": True}
    settings = resolve(**plant, policy=Policy.load(path), rate=rate, settle=20, iterations=0)
    chip, heater = Chip(find_image(None), board_files() | autostart_files(settings)), Heater()
    taken: list[tuple[int, float]] = []
    times: list[float] = []

    def respond(action: int) -> dict[int, float]:
        volts = heater(action)
        taken.append((action, volts[OUTPUT_PIN] / SUPPLY_VOLTS))
        times.append(chip.now())
        return volts

    chip.wire(Wiring(respond, 2))
    while len(taken) < steps:
        chip.stall(0.05)
    chip.close()
    return taken[:steps], np.array(times[:steps])


@click.command()
@click.option("--rate", default=1000.0)
@click.option("--steps", default=1000)
def main(rate: float, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        host = np.array(from_the_host(Path(folder, "heater.npz"), steps))
        taken, times = on_the_chip(Path(folder, "heater.npz"), steps, rate)
    board, gaps = np.array(taken), np.diff(times)
    print(f"Mean output: {board[:, 1].mean():.4f} on the chip, and {host[:, 1].mean():.4f} from the host.")
    print(f"{np.count_nonzero(board[:, 0] == host[:, 0]):,} of {steps:,} actions are the same.")
    print(f"{1 / gaps.mean():.0f} steps a second; {np.count_nonzero(gaps > 1.5 / rate)} came over half a period late.")


if __name__ == "__main__":
    main()
