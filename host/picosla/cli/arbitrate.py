"""`picosla arbitrate`."""

from pathlib import Path
from typing import Any

import click

from picosla.cli.common import force_option, json_option, output_option, progress_bar, report

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("source", metavar="AGENT.toml")
@output_option("The trained agent (.npz), with the figure beside it; or only the figure.", required=False)
@click.option("--plot", type=_PATH, help="The figure: .png, .svg or .pdf.  [default: AGENT.png]")
@click.option("--save-modules", type=_PATH, metavar="DIR", help="Save each module there, for use in other agents.")
@click.option("--resume", type=_PATH, metavar="FILE", help="Go on from a saved agent.")
@click.option("--env", "environment", help="A built-in world, a Gymnasium or MO-Gymnasium id, or a board's TOML file.")
@click.option("--port", help="For a board: a serial port or pyserial URL, emulator, chip or auto.")
@click.option("--arbitration", metavar="METHOD", help="hydra-q, gm-q, top-q, negotiated-w or gm-sarsa.")
@click.option("--steps", type=click.IntRange(1), help="Of training.  [default: the file's, or 100000]")
@click.option("--test-steps", type=click.IntRange(0), help="Afterwards, with no exploring.  [default: a tenth as many]")
@click.option("--seed", type=int, help="[default: the file's, or 0]")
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
    from picosla.cli.run_options import given

    with open_agent(source, **given(options)) as described:
        if resume:
            described.agent.restore(resume)
        if check:
            names = described.env.names
            report({"names": names}, f"{source} is in order. Its formulas may use {', '.join(names)}", as_json=as_json)
            return
        from picosla.agents.arbiter.training import Outputs, train

        outputs = Outputs.checked(described.agent, Path(source).stem, output, plot, save_modules, force=force)
        steps = steps or described.steps
        test_steps = steps // 10 if test_steps is None else test_steps
        with progress_bar(steps + test_steps, "step") as bar:
            summary = train(described, steps, test_steps, outputs, bar.update)
    report(summary, _describe(summary), as_json=as_json)


def _describe(summary: dict[str, Any]) -> str:
    per_step, per_episode, tested = summary["per_step"], summary["per_episode"], summary["test_steps"]
    width = max(map(len, per_step))
    lines = [
        f"{summary['arbitration']} in {summary['environment']}, on the {summary['target']}: {summary['steps']:,} "
        f"steps from seed {summary['seed']}, at {summary['steps_per_second']:,.0f} a second",
        f"Rewards in {tested:,} more steps, with no exploring:" if tested else "Rewards while learning:",
        f"{'goal':<{width}}  {'states':>9}  {'a step':>10}" + ("  an episode" if per_episode else ""),
    ]
    for goal, reward in per_step.items():
        episode = f"  {per_episode[goal]:>10.4g}" if per_episode else ""
        lines.append(f"{goal:<{width}}  {summary['states'].get(goal, ''):>9}  {reward:>10.4g}{episode}")
    return "\n".join([*lines, *(f"Wrote {path}" for path in summary["outputs"])])
