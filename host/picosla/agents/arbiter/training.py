"""Training a described agent, testing it, and writing what came of it."""

import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from picosla.agents.arbiter.agent import Agent
from picosla.agents.arbiter.description import Description
from picosla.agents.arbiter.figure import returns_figure
from picosla.errors import InputError
from picosla.files import check_output, free_name
from picosla.plots.style import FIGURE_SUFFIXES, save_figure

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outputs:
    figure: Path
    agent: Path | None
    modules: dict[str, Path]

    @classmethod
    def checked(
        cls, agent: Agent, stem: str, output: Path | None, plot: Path | None, folder: Path | None, *, force: bool
    ) -> "Outputs":
        """With no name given, the figure takes the first of STEM.png, STEM-2.png … that is free."""
        if output and not plot and output.suffix.lower() in FIGURE_SUFFIXES:
            output, plot = None, output
        if output:
            output = check_output(output, force=force, suffixes=(".npz",) if plot else (".npz", *FIGURE_SUFFIXES))
        plot = plot or (output.with_suffix(".png") if output else free_name(stem, ".png"))
        modules = {
            module.name: check_output(folder / (re.sub(r"\W", "-", module.name.lower()) + ".npz"), force=force)
            for module in agent.modules
            if folder
        }
        if len({path.resolve() for path in (*modules.values(), output or plot)}) <= len(modules):
            raise InputError(f"two files in {folder} would have one name; rename a module")
        outputs = cls(check_output(plot, force=force, suffixes=FIGURE_SUFFIXES), output, modules)
        for path in outputs.paths:  # fail now, and not after the training
            path.parent.mkdir(parents=True, exist_ok=True)
        return outputs

    @property
    def paths(self) -> list[Path]:
        return [self.figure, *([self.agent] if self.agent else []), *self.modules.values()]

    def save(self, agent: Agent) -> None:
        if self.agent:
            agent.save(self.agent, force=True)
        for name, path in self.modules.items():
            agent.module(name).save(path, force=True)


def train(
    described: Description, steps: int, test_steps: int, outputs: Outputs, progress: Callable[[int], Any]
) -> dict[str, Any]:
    """The summary. What was learned is saved even if the training is cut short."""
    agent, env = described.agent, described.env
    before, started = agent.steps, time.perf_counter()
    try:
        training = agent.learn(env, steps, progress=progress)
    except BaseException:
        if agent.steps > before and len(outputs.paths) > 1:
            outputs.save(agent)
            _log.info("Saved what was learned so far in %s", ", ".join(map(str, outputs.paths[1:])))
        raise
    seconds = time.perf_counter() - started
    outputs.save(agent)
    test = agent.evaluate(env, test_steps, seed=agent.seed + 1, progress=progress) if test_steps else None
    target = getattr(env.unwrapped, "target", "host")
    title = f"{agent.arbitration} in {Path(described.environment).name}, on the {target}, seed {agent.seed}"
    save_figure(returns_figure(training, test, title), outputs.figure)
    return {
        "environment": described.environment,
        "target": target,
        "arbitration": agent.arbitration,
        "seed": agent.seed,
        "steps": steps,
        "test_steps": test_steps,
        "steps_per_second": steps / seconds,
        "score": (test or training).score,
        "per_step": (test or training).per_step,
        "per_episode": (test or training).per_episode,
        "states": agent.states,
        "memory_bytes": agent.memory_bytes,
        "outputs": outputs.paths,
    }
