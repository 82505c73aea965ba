"""`picosla arbitrate`."""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import force_option, json_option, output_option, plot_option, progress_bar, report
from picosla.cli.learning import INTERVALS, saving_afterwards, target_of, with_margin
from picosla.cli.run_options import given, port_options
from picosla.errors import InputError
from picosla.files import check_output, free_name
from picosla.labels import TARGET_PHRASES, labelled, tabulated

if TYPE_CHECKING:
    from picosla.agents.arbiter import Agent, History

_ARBITRATIONS = ("hydra-q", "gm-q", "top-q", "negotiated-w", "gm-sarsa")
_POINTS = 50  # of each curve
_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("source", metavar="AGENT.toml")
@output_option("The trained agent (.npz), with the figure beside it; or only the figure.", required=False)
@plot_option("AGENT.png")
@click.option("--save-modules", type=_PATH, metavar="DIR", help="Save each module there, for use in other agents.")
@click.option("--resume", type=_PATH, metavar="FILE", help="Continue from a saved agent.")
@click.option("--env", "environment", help="A built-in world, a Gymnasium or MO-Gymnasium id, or a board's TOML file.")
@port_options(None)
@click.option(
    "--arbitration",
    type=click.Choice(_ARBITRATIONS, case_sensitive=False),
    help="How the modules' preferences are combined.  [default: the file's, or hydra-q]",
)
@click.option("--steps", type=click.IntRange(1), help="Training steps.  [default: the file's, or 100000]")
@click.option(
    "--test-steps", type=click.IntRange(0), help="Test steps, with no exploration.  [default: a tenth of --steps]"
)
@click.option("--seed", type=click.IntRange(0), help="[default: the file's, or 0]")
@click.option("--check", is_flag=True, help="Only check the file, and list the names that its formulas may use.")
@force_option
@json_option
def command(
    source: str,
    output: Path | None,
    plot: Path | None,
    save_modules: Path | None,
    resume: Path | None,
    steps: int | None,
    test_steps: int | None,
    check: bool,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Train an agent with several goals, and plot each goal's return.

    AGENT.toml describes the goals and the environment; options override it. The built-in agents are bunny,
    food-and-predator and heater.
    """
    from picosla.agents.arbiter.description import open_agent
    from picosla.agents.arbiter.tabulating import policy_of
    from picosla.agents.monitor import check_signal

    with open_agent(source, **given(options)) as described:
        agent, env = described.agent, described.env
        if resume:
            agent.restore(resume)
        if check:
            rows = {"Agent": f"{source} is in order", "Names": ", ".join(env.namer.names)}
            report({"names": env.namer.names}, labelled(rows), as_json=as_json)
            return
        output, plot = _output_and_figure(output, plot, Path(source).stem, force=force)
        modules = _module_paths(agent, save_modules, output, force=force) if save_modules else {}

        def save() -> list[Path]:
            if output:
                agent.save(output, force=force, policy=policy_of(described))
            for name, path in modules.items():
                agent.module(name).save(path, force=force)
            return [path for path in (output, save_modules) if path]

        steps = steps or described.steps
        test_steps = steps // 10 if test_steps is None else test_steps
        with saving_afterwards(env, agent, save), progress_bar(steps + test_steps, "step") as bar:
            started = time.perf_counter()
            training = agent.learn(env, steps, progress=bar.update)
            seconds = time.perf_counter() - started
            check_signal(env)
            test = agent.evaluate(env, test_steps, seed=agent.seed + 1, progress=bar.update) if test_steps else None
    scored = test or training
    result = {
        "environment": described.environment,
        "target": target_of(env),
        "arbitration": agent.arbitration,
        "seed": agent.seed,
        "steps": steps,
        "test_steps": test_steps,
        "steps_per_second": steps / seconds,
        "score": scored.score,
        "score_margin": scored.per_step_margin[scored.goals[-1]],
        **{key: getattr(scored, key) for key in ("per_step", "per_step_margin", "per_episode", "per_episode_margin")},
        "states": agent.states,
        "memory_bytes": agent.memory_bytes,
    }
    where = f"{Path(described.environment).name} ({TARGET_PHRASES[target_of(env)]})"
    _draw(training, test, f"{agent.arbitration} in {where}, seed {agent.seed}", plot)
    wrote = {"output": output, "figure": plot, "modules": save_modules}
    report(result, _describe(result), as_json=as_json, wrote=wrote)


def _output_and_figure(output: Path | None, plot: Path | None, stem: str, *, force: bool) -> tuple[Path | None, Path]:
    from picosla.plots.style import FIGURE_SUFFIXES

    if output:
        check_output(output, force=force, suffixes=[".npz"] if plot else [".npz", *FIGURE_SUFFIXES])
        if output.suffix.lower() != ".npz":
            return None, output
    plot = plot or (output.with_suffix(".png") if output else free_name(stem, ".png"))
    return output, check_output(plot, force=force, suffixes=FIGURE_SUFFIXES)


def _module_paths(agent: "Agent", folder: Path, output: Path | None, *, force: bool) -> dict[str, Path]:
    paths = {module.name: folder / (re.sub(r"\W", "-", module.name.lower()) + ".npz") for module in agent.modules}
    if len({path.resolve() for path in paths.values()} - {output and output.resolve()}) < len(paths):
        raise InputError(f"two files in {folder} would have one name; rename a module")
    return {name: check_output(path, force=force) for name, path in paths.items()}


def _draw(training: "History", test: "History | None", title: str, path: Path) -> None:
    """Plot returns if there are enough episodes, and otherwise rewards per step. The agent's own reward is first."""
    from picosla.agents.curves import Curve, draw_curves
    from picosla.plots.style import save_figure

    by_episode = training.episodes[-1] >= _POINTS and (test is None or test.per_episode is not None)
    steps, means = training.smoothed(_POINTS, by_episode=by_episode)
    tested = (test and (test.per_episode if by_episode else test.per_step)) or {}
    goals = training.goals
    curves = {goals[at]: Curve(steps, means[:, at], tested.get(goals[at])) for at in range(-1, len(goals) - 1)}
    save_figure(
        draw_curves(curves, title=title, measure="return per episode" if by_episode else "reward per step"), path
    )


def _describe(result: dict[str, Any]) -> str:
    tested, states = result["test_steps"], result["states"]
    rows = {
        "Target": TARGET_PHRASES[result["target"]],
        "Environment": result["environment"],
        "Arbitration": result["arbitration"],
        "Steps": f"{result['steps']:,}, from seed {result['seed']}, at {result['steps_per_second']:,.0f} a second",
        "Rewards": f"in {tested:,} more steps, with no exploring" if tested else "while learning",
    }
    columns = {
        "goal": list(result["per_step"]),
        "states": [f"{states[goal]:,}" if goal in states else "" for goal in result["per_step"]],
    }
    for key in ("per_step", "per_episode"):
        means, margins = result[key] or {}, result[f"{key}_margin"]
        columns[key.replace("_", " ")] = [with_margin(means[goal], margins[goal]) for goal in means]
    return f"{labelled(rows)}\n\n{tabulated(columns)}\n\n{INTERVALS}"
