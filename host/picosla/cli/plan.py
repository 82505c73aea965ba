"""`picosla plan`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.common import force_option, json_option, output_option, plot_option, progress_bar, report
from picosla.cli.learning import INTERVALS, saving_afterwards, target_of, with_margin
from picosla.cli.rules import LEGEND, encoding_option, rules_json
from picosla.cli.run_options import given, port_options
from picosla.errors import InputError
from picosla.files import check_output
from picosla.labels import TARGET_PHRASES, labelled, tabulated

if TYPE_CHECKING:
    from picosla.agents.planner import Planner
    from picosla.agents.planner.history import History

_MOST_EVALUATION_STEPS = 10_000
_RULES_SHOWN = 8
_LEAST_EPISODES = 5  # for a curve of returns


@click.command()
@click.argument("env")
@click.option("--goal", metavar="FORMULA", help="What to maximise, such as an input's name.  [default: reward]")
@click.option("--steps", type=click.IntRange(0), default=20_000, help="How many steps to learn for.")
@click.option(
    "--episodes", type=click.IntRange(0), default=200, help="Test episodes after learning, up to about 10,000 steps."
)
@click.option("--depth", type=int, help="Steps searched ahead.  [default: 3]")
@click.option("--explore", type=float, help="The share of random actions while it learns.  [default: 0.25]")
@click.option("--discount", type=float, help="Of utility, per step.  [default: rises to 0.99 as the model improves]")
@click.option(
    "--uniformity",
    "uniformities",
    metavar="GOAL:A,B=U",
    multiple=True,
    help="Prior knowledge: the chance U that two steps which agree on A and B agree on GOAL.",
)
@click.option("--bins", type=int, help="Bins for each continuous observation.  [default: 3 to 16, by the steps so far]")
@encoding_option
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option(
    "--option", "settings", metavar="KEY=VALUE", multiple=True, help="An option of the environment, like map_name=8x8."
)
@port_options(None)
@click.option("--load", type=click.Path(path_type=Path), help="Continue from this saved planner.")
@click.option("--all-rules", is_flag=True, help=f"Print every rule, not {_RULES_SHOWN} of each goal.")
@output_option("Save the theories and the memory as .json. The figure goes beside it.", required=False)
@plot_option("beside the output, if there is one")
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

    ENV is ralph, heater, a Gymnasium id such as FrozenLake-v1, or a .toml file that describes a board. The port is
    by default the one that the file names, and for the heater the emulator.
    """
    from picosla.agents.environments import open_environment
    from picosla.agents.monitor import check_signal, monitored
    from picosla.agents.planner import Planner

    if output:
        check_output(output, force=force, suffixes=[".json"])
    if plot := plot or (output and output.with_suffix(".png")):
        from picosla.plots.style import FIGURE_SUFFIXES

        check_output(plot, force=force, suffixes=FIGURE_SUFFIXES)
    options = given(options) | {"uniformities": _uniformities(uniformities)}

    def save() -> list[Path]:
        if output:
            planner.save(output, force=force)
        return [output] if output else []

    with monitored(open_environment(env, **_settings(settings) | given({"port": port, "image": image}))) as world:
        planner = Planner.load(load, world, **options) if load else Planner(world, **options)
        with saving_afterwards(world, planner, save):
            with progress_bar(steps, "step") as bar:
                history = planner.learn(steps, progress=bar.update)
            check_signal(world)
            with progress_bar(None, "test step") as bar:
                test = planner.evaluate(episodes, most_steps=_MOST_EVALUATION_STEPS, progress=bar.update)
    result = {
        "environment": env,
        "target": target_of(world),
        "goal": planner.options.goal,
        "seed": options["seed"],
        "steps": planner.steps,
        "episodes": len(test.returns),
        "mean_return": test.mean_return,
        "return_margin": test.return_margin,
        "mean_utility": test.mean_utility,
        "utility_margin": test.utility_margin,
        "curve": history.curve(20),
        "goals": [
            goal.summary()
            | {"held_out": (score := test.held_out.get(name)) and score._asdict(), "rules": rules_json(goal.theory)}
            for name, goal in planner.goals.items()
        ],
    }
    if plot:
        title = f"The planner in {Path(env).name} ({TARGET_PHRASES[target_of(world)]}), seed {options['seed']}"
        _draw(planner, history, test, title, plot)
    parts = [_describe(result), _describe_curve(history), *_describe_goals(planner, test, all_rules=all_rules)]
    report(result, "\n\n".join(filter(None, parts)), as_json=as_json, wrote={"output": output, "figure": plot})


def _draw(planner: "Planner", history: "History", test: "History", title: str, path: Path) -> None:
    from picosla.agents.curves import Curve, draw_curves
    from picosla.plots.style import save_figure

    by_episode = len(history.returns) >= _LEAST_EPISODES
    key, tested = ("return", test.mean_return) if by_episode else ("utility", test.mean_utility)
    points = {point["step"]: point[key] for point in history.curve(40) if point[key] is not None}
    adoptions = [
        each.adopted_at for each in planner.goals.values() if each.worth and each.adopted_at > history.first_step
    ]
    curves = {planner.options.goal: Curve(list(points), list(points.values()), tested, adoptions)}
    measure = "return per episode" if by_episode else "utility per step"
    save_figure(draw_curves(curves, title=title, measure=measure, first_step=history.first_step), path)


def _describe(result: dict[str, Any]) -> str:
    earned = [with_margin(result[f"mean_{key}"], result[f"{key}_margin"]) for key in ("return", "utility")]
    rows = {
        "Target": TARGET_PHRASES[result["target"]],
        "Environment": result["environment"],
        "Maximises": result["goal"],
        "Steps": f"{result['steps']:,}, from seed {result['seed']}",
        "Test episodes": f"{result['episodes']:,}, with no exploring" if result["episodes"] else None,
        "Earns": "a return of {}, or {} per step".format(*earned) if result["episodes"] else None,
    }
    return labelled(rows)


def _describe_curve(history: "History") -> str:
    curve = history.curve(5)
    return tabulated(
        {
            "exploring, to step": [f"{point['step']:,}" for point in curve],
            "utility per step": [with_margin(point["utility"], point["utility_margin"]) for point in curve],
            "return": [with_margin(point["return"], point["return_margin"]) for point in curve],
        }
    )


def _describe_goals(planner: "Planner", test: "History", *, all_rules: bool) -> list[str]:
    parts = []
    for name, goal in planner.goals.items():
        rules = goal.theory.rules
        shown = rules if all_rules else rules[:_RULES_SHOWN]
        since = f" (a goal since step {goal.adopted_at:,})" if goal.adopted_at else ""
        about = "the episode's end" if name == "ended" else name
        lines = [f"Rules for {about}{since}, from {', '.join(goal.bias.features)}:", *(f"  {rule}" for rule in shown)]
        if len(rules) > len(shown):
            lines.append(f"  … and {len(rules) - len(shown)} more specific, which --all-rules prints")
        if score := test.held_out.get(name):
            lines.append(f"  In the test: {score}.")
        parts.append("\n".join(lines))
    return [*parts, f"{LEGEND} {INTERVALS}" if parts else INTERVALS]


def _settings(texts: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"write --option as KEY=VALUE, like is_slippery=false, not {text!r}")
        if key in settings:
            raise InputError(f"--option gives {key} twice; give it once, with commas if it is a list")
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
