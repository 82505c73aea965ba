"""`picosla plan`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import force_option, json_option, notice, output_option, progress_bar, report
from picosla.cli.rules import LEGEND, encoding_option, rules_json
from picosla.cli.run_options import given
from picosla.errors import InputError, PicoslaError

if TYPE_CHECKING:
    from picosla.agents.planner import Planner
    from picosla.agents.planner.stepping import History

_MOST_EVALUATION_STEPS = 10_000
_RULES_SHOWN = 8


@click.command()
@click.argument("env")
@click.option("--goal", metavar="FORMULA", help="What to maximise, such as an input's name.  [default: reward]")
@click.option("--steps", type=click.IntRange(0), default=20_000, help="To learn for.")
@click.option(
    "--episodes", type=click.IntRange(0), default=200, help="To be judged on afterwards, in about 10,000 steps at most."
)
@click.option("--depth", type=int, help="Steps searched ahead.  [default: 3]")
@click.option("--explore", type=float, help="The share of random actions while it learns.  [default: 0.25]")
@click.option("--discount", type=float, help="Of utility, a step.  [default: up to 0.99, as the model improves]")
@click.option(
    "--uniformity", "uniformities", metavar="GOAL:A,B=U", multiple=True, help="How well A and B predict GOAL, 0 to 1."
)
@encoding_option
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option(
    "--option", "settings", metavar="KEY=VALUE", multiple=True, help="For the environment, like map_name=8x8."
)
@click.option("--port", help="A serial port or pyserial URL, emulator, chip or auto.  [default: the environment's]")
@click.option("--image", type=click.Path(path_type=Path), help="The MicroPython .uf2 to use for a chip.")
@click.option("--load", type=click.Path(path_type=Path), help="Go on from this saved planner.")
@click.option("--all-rules", is_flag=True, help=f"Print every rule, not {_RULES_SHOWN} of each goal.")
@output_option("Save the theories and the memory as .json. The figure goes beside it.", required=False)
@click.option("--plot", type=click.Path(path_type=Path), help="The learning curve: .png, .svg or .pdf.")
@force_option
@json_option
def command(
    env: str,
    steps: int,
    episodes: int,
    uniformities: tuple[str, ...],
    settings: tuple[str, ...],
    port: str | None,
    image: Path | None,
    load: Path | None,
    all_rules: bool,
    output: Path | None,
    plot: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn rules about an environment, and act by planning with them.

    ENV is ralph, heater, a Gymnasium id such as FrozenLake-v1, or a .toml file that describes a board.
    """
    from picosla.agents.environments import open_environment
    from picosla.agents.planner import Planner
    from picosla.agents.planner.curve import draw_curve, learning_curve
    from picosla.files import check_output
    from picosla.plots.style import FIGURE_SUFFIXES, save_figure
    from picosla.targets.opening import TARGET_PHRASES

    paths = {}
    if output:
        paths["output"] = check_output(output, force=force, suffixes=[".json"])
    if plot or output:
        paths["figure"] = check_output(
            plot or paths["output"].with_suffix(".png"), force=force, suffixes=FIGURE_SUFFIXES
        )
    options = given(options) | {"uniformities": _uniformities(uniformities)}
    with open_environment(env, **{"port": port, **given({"image": image}), **_settings(settings)}) as world:
        target = getattr(world.unwrapped, "target", "host")
        planner = Planner.load(load, world, **options) if load else Planner(world, **options)
        first_step = planner.steps
        try:
            with progress_bar(steps, "step") as bar:
                history = planner.learn(steps, progress=bar.update)
            final = planner.evaluate(episodes, most_steps=_MOST_EVALUATION_STEPS)
        except (KeyboardInterrupt, PicoslaError):
            world.close()  # the plant first
            if output and planner.steps > first_step:
                planner.save(output, force=force)
                notice(f"Stopped after {planner.steps:,} steps. What was learned is in {output}")
            raise
    title = f"{env} ({TARGET_PHRASES.get(target, target)})"
    if output:
        planner.save(output, force=force)
    if "figure" in paths:
        save_figure(
            draw_curve(history, final, planner.goals.values(), title=title, first_step=first_step), paths["figure"]
        )
    result = {
        "environment": env,
        "target": target,
        "goal": planner.options.goal,
        "seed": options["seed"],
        "steps": planner.steps,
        "episodes": len(final.returns),
        "mean_return": final.mean_return,
        "mean_utility": final.mean_utility,
        "curve": learning_curve(history, first_step=first_step),
        "goals": [
            goal.summary() | {"rules": rules_json(goal.theory)} for goal in planner.goals.values() if goal.theories
        ],
    }
    lines = [
        f"{title}: maximising {planner.options.goal}, after {planner.steps:,} steps from seed {options['seed']}",
        *_describe_goals(planner, None if all_rules else _RULES_SHOWN),
        *_describe_returns(learning_curve(history, first_step=first_step, points=5), final),
        *(f"Wrote {path}" for path in paths.values()),
    ]
    report(result | paths, "\n".join(lines), as_json=as_json)


def _describe_goals(planner: "Planner", most_rules: int | None) -> list[str]:
    lines = []
    for name, theory in planner.theories.items():
        goal, rules = planner.goals[name], theory.rules
        since = f", adopted at step {goal.adopted_at:,}" if goal.adopted_at else ""
        lines += ["", f"Goal {name}{since}, is learned from {', '.join(goal.bias.features)}"]
        lines += [f"  {rule}" for rule in rules[:most_rules]]
        if most_rules and len(rules) > most_rules:
            lines.append(f"  … and {len(rules) - most_rules} more specific, which --all-rules prints")
    return [*lines, LEGEND, ""] if lines else []


def _describe_returns(curve: list[dict[str, Any]], final: "History") -> list[str]:
    lines = [f"{'exploring, to step':>18}  {'utility a step':>14}  {'return':>9}"] if curve else []
    for point in curve:
        ended = "" if point["return"] is None else f"{point['return']:.4g}"
        lines.append(f"{point['step']:>18,}  {point['utility']:>14.4g}  {ended:>9}")
    if final.returns:
        lines.append(
            f"With no random actions: a mean return of {final.mean_return:.4g} over {len(final.returns):,} episodes, "
            f"and {final.mean_utility:.4g} a step"
        )
    return lines


def _settings(texts: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"write --option as KEY=VALUE, like is_slippery=false, not {text!r}")
        try:
            settings[key] = json.loads(value.lower() if value.lower() in ("true", "false") else value)
        except (ValueError, RecursionError):
            settings[key] = value
    return settings


def _uniformities(texts: tuple[str, ...]) -> dict[str, dict[tuple[str, ...], float]]:
    uniformities: dict[str, dict[tuple[str, ...], float]] = {}
    for text in texts:
        try:
            names, uniformity = text.replace(" ", "").split("=")
            goal, features = names.split(":")
            uniformities.setdefault(goal, {})[tuple(features.split(","))] = float(uniformity)
        except ValueError:
            raise InputError(f"write --uniformity like utility:at_food,action=0.9, not {text!r}") from None
    return uniformities
