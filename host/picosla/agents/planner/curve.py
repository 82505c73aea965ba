"""The planner's learning curve."""

from collections.abc import Iterable

import numpy as np
from matplotlib.figure import Figure

from picosla.agents.planner.goals import Goal
from picosla.agents.planner.stepping import History
from picosla.plots.style import BLUE, GREEN, GREY, figure_style

_LEAST_EPISODES = 5


def learning_curve(history: History, *, first_step: int = 0, points: int = 20) -> list[dict[str, float | None]]:
    """For each stretch of steps: its last, its mean utility, and the mean return of the episodes that ended in it."""
    edges = np.unique(np.linspace(0, len(history.utilities), points + 1).astype(int)).tolist()
    episodes = np.searchsorted(history.finishes, edges, "right")
    return [
        {
            "step": first_step + edges[at + 1],
            "utility": float(np.mean(history.utilities[edges[at] : edges[at + 1]])),
            "return": float(np.mean(ended)) if (ended := history.returns[episodes[at] : episodes[at + 1]]) else None,
        }
        for at in range(len(edges) - 1)
    ]


def draw_curve(history: History, final: History, goals: Iterable[Goal], *, title: str, first_step: int = 0) -> Figure:
    """Returns by episode or, if few episodes ended, utility by step."""
    by_episode = len(history.returns) >= _LEAST_EPISODES
    key, level = ("return", final.mean_return) if by_episode else ("utility", final.mean_utility)
    curve = [point for point in learning_curve(history, first_step=first_step, points=40) if point[key] is not None]
    with figure_style():
        figure = Figure((7, 3.6), layout="constrained")
        axes = figure.subplots()
        steps, heights = (np.array([point[name] for point in curve], np.float64) for name in ("step", key))
        axes.plot(steps, heights, "o-", color=BLUE, markersize=3, label="while exploring")
        if level is not None:
            axes.axhline(level, color=GREEN, linestyle="--", label=f"afterwards, with no random actions: {level:.3g}")
        adopted = [goal for goal in goals if goal.worth and goal.adopted_at > first_step]
        for index, goal in enumerate(adopted):
            axes.axvline(goal.adopted_at, color=GREY, linewidth=0.5, label=None if index else "adopts a goal")
        axes.set(title=title, xlabel="step", ylabel="mean return an episode" if by_episode else "mean utility a step")
        axes.set_xlim(left=first_step)
        figure.legend(loc="outside lower center", ncols=3)
    return figure
