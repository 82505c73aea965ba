"""Each goal's return as the agent learns, and what it then earns with no exploring."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from picosla.agents.arbiter.results import History
from picosla.plots.style import GREY, INK, PALETTE, figure_style

_POINTS = 50


def returns_figure(training: History, test: History | None, title: str) -> Figure:
    """A panel for each goal, in its own units: by episode where there are enough of those, and otherwise by step."""
    episodic = training.episodes[-1] >= _POINTS and (test is None or test.per_episode is not None)
    counts = training.episodes if episodic else training.steps
    ends = np.unique(np.searchsorted(counts, np.linspace(0, counts[-1], _POINTS + 1)[1:]))
    sums = np.diff(training.rewards.cumsum(0)[ends], axis=0, prepend=0)
    curves = sums / np.diff(counts[ends], prepend=0)[:, None]
    tested = test and (test.per_episode if episodic else test.per_step)

    goals = len(training.goals)
    columns = 2 if goals == 4 else min(goals, max(3, int(goals**0.5)))
    rows = -(-goals // columns)
    with figure_style():
        figure = Figure(figsize=(max(7.0, 2.6 * columns), 0.9 + 1.9 * rows), layout="constrained")
        for place, at in enumerate([goals - 1, *range(goals - 1)]):
            axes = figure.add_subplot(rows, columns, place + 1, title=training.goals[at], xlabel="steps")
            colour = PALETTE[at % len(PALETTE)] if place else INK
            axes.plot(training.steps[ends], curves[:, at], color=colour, label="while learning and exploring")
            if tested:
                axes.axhline(tested[training.goals[at]], color=GREY, linestyle="--", label="tested afterwards")
            axes.set_xlim(0, training.steps[-1])
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            if place % columns == 0:
                axes.set_ylabel("return an episode" if episodic else "reward a step")
        figure.suptitle(title)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
