"""Each statement of the report that a run can test, paraphrased, beside what is measured. Actions count from 1."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from picosla.reproduction.evidence import SETTLED_SHARE, Evidence, steps_from
from picosla.reproduction.trials import EXPERIMENTS, TRIALS
from picosla.reproduction.verdicts import Judgement, about, could_happen, never, usually, within
from picosla.sweeps.results import SweepResult
from picosla.tables.optima import optima

Found = Mapping[str, Evidence]
Row = tuple[str, str, Judgement]  # what the report says, and what is measured


@dataclass(frozen=True)
class Statement:
    section: str
    reported: str
    measured: str
    verdict: str
    value: float  # what `rule` was applied to
    rule: str


def judge(found: Found, many: SweepResult) -> list[Statement]:
    """`many` is Experiment 1 again, with enough runs to show rare endings."""
    sections = {
        "8-states": _eight_states(found),
        "needle": _needle(found),
        "surface": _surface(found),
        "experiment-1": _experiment_1(found),
        "experiment-2": _experiment_2(found),
        "experiment-3": _experiment_3(found),
        "experiment-4": _experiment_4(found),
        "experiment-5": _smaller(found, "experiment-5", 51),
        "experiment-6": _smaller(found, "experiment-6", 26),
        "experiment-7": itertools.chain(_smaller(found, "experiment-7", 13), _experiment_7(found)),
        "conclusions": _conclusions(found, many),
    }
    return [
        Statement(section, reported, measured, *judgement)
        for section, rows in sections.items()
        for reported, measured, judgement in rows
    ]


def _eight_states(found: Found) -> Iterator[Row]:
    yield _ending(found, "8-states")
    eight, two = found["8-states"], found["2-states"]
    ratio = eight.learning_time / two.learning_time
    slow, fast = (int(np.argmax(each.on_optimum >= SETTLED_SHARE)) + 1 for each in (eight, two))
    yield (
        "Eight states learn in about three times the time of two",
        f"{ratio:.1f} times the iterations: {eight.learning_time:.0f} and {two.learning_time:.0f}. With no window, "
        f"{SETTLED_SHARE:.0%} of runs are first on the best action at {slow} and {fast}: {slow / fast:.1f} times",
        about(ratio, 3),
    )


def _needle(found: Found) -> Iterator[Row]:
    yield _ending(found, "needle")
    yield _learns_in(found["needle"], 1000)
    without, noisy, lri = (found[name].stray_share for name in ("needle", "needle-addie-noise", "needle-lri"))
    yield (
        "Stray actions after learning are due to the ADDIE's variance",
        f"Strays are {noisy:.2%} of actions with that noise and {without:.2%} without. With the noise but no "
        f"penalty step (lri) they are {lri:.2%}",
        usually(max(0.0, 1 - without / noisy))._replace(rule="share of strays due to it: 90% agrees; 50% partly"),
    )


def _surface(found: Found) -> Iterator[Row]:
    yield _penalty_range(found["experiment-1"], 0.025, 0.85)
    yield _optimum(found["experiment-1"], 100)


def _experiment_1(found: Found) -> Iterator[Row]:
    yield _ending(found, "experiment-1")
    yield _learns_in(found["experiment-1"], 1000)
    share = float(np.mean(found["experiment-1"].late_holds < 1))
    yield (
        "Switches to worse actions go on, as spikes in the penalty",
        f"{share:.1%} of runs leave their action in the last quarter",
        usually(share),
    )


def _experiment_2(found: Found) -> Iterator[Row]:
    trial = found["experiment-2"]
    restless = float(np.mean(trial.late_holds < SETTLED_SHARE))
    yield (
        "With a low γ the output stays disorderly",
        f"{restless:.1%} of runs hold their action for under {SETTLED_SHARE:.0%} of the last quarter",
        usually(restless),
    )
    near = float(trial.late_visits[trial.near_optimum].sum())
    yield (
        "Yet it chooses actions at or around the optimum",
        f"{near:.1%} of the last quarter's actions are on or beside it",
        usually(near),
    )
    visits = np.pad(trial.late_visits, 1)
    heights = trial.late_visits * ((visits[1:-1] > visits[:-2]) & (visits[1:-1] >= visits[2:]))
    peaks = np.sort(np.argsort(heights)[-3:]) + 1
    spacing = float(max(np.diff(peaks), key=lambda gap: abs(gap - 8)))
    yield (
        "The distribution peaks every 8 actions",
        f"The three highest are {_listed(peaks.tolist())}",
        within(spacing, 8),
    )


def _experiment_3(found: Found) -> Iterator[Row]:
    trial, first = found["experiment-3"], found["experiment-1"]
    yield _ending(found, "experiment-3")
    locked = float(np.mean(~trial.result.found & (trial.late_holds == 1)))
    yield (
        "Reward-inaction can lock on to a wrong action",
        f"{locked:.1%} of runs choose one wrong action throughout their last quarter",
        could_happen(locked),
    )
    yield (
        "It learns much as Experiment 1 does",
        f"Median learning times of {trial.learning_time:,.0f} and {first.learning_time:,.0f}",
        about(trial.learning_time / first.learning_time, 1),
    )


def _experiment_4(found: Found) -> Iterator[Row]:
    trial, before, lri = found["experiment-4"], found["experiment-4-before"], found["experiment-4-lri"]
    yield _optimum(before, 28, "The reflected plant's optimum")
    share = before.ended_on(19, 20)
    yield "Before the switch its run is on 19 and 20", f"{share:.1%} of runs are on one of them", could_happen(share)
    yield _ending(found, "experiment-4")
    yield (
        "Reward-penalty follows the switch",
        f"{trial.ended_near:.1%} of runs end on or beside the new optimum. The median learning time after the switch "
        f"is {trial.learning_time:,.0f}, and before it {before.learning_time:,.0f}",
        usually(trial.ended_near),
    )
    yield (
        "Reward-inaction would not",
        f"{1 - lri.ended_near:.1%} of lri runs end away from the new optimum",
        usually(1 - lri.ended_near),
    )


def _smaller(found: Found, name: str, optimum: int) -> Iterator[Row]:
    yield _optimum(found[name], optimum)
    yield _ending(found, name)


def _experiment_7(found: Found) -> Iterator[Row]:
    trial = found["experiment-7"]
    yield _penalty_range(trial, 0.71, 0.85)
    at_random = trial.penalties.mean()
    lower = float(np.mean(trial.penalties[trial.result.best_actions] < at_random))
    yield (
        "The penalty still falls usefully",
        f"From {at_random:.3f} to {trial.late_visits @ trial.penalties:.3f}; {lower:.1%} of runs end below the first",
        usually(lower),
    )
    done = float(np.mean(trial.learning_times <= 1000))
    yield "Its run has learned within 1,000 iterations", f"{done:.1%} of runs have", could_happen(done)
    times = [found[f"experiment-{number}"].learning_time for number in (5, 6, 7)]
    falls = sum(later < earlier for earlier, later in itertools.pairwise(times))
    yield (
        "Fewer states learn sooner",
        f"64, 32 and 16 states take {_listed(times)} iterations",
        usually(falls / 2)._replace(rule="both halvings are quicker: agrees; one: partly"),
    )


def _conclusions(found: Found, many: SweepResult) -> Iterator[Row]:
    experiments = [found[name] for name in EXPERIMENTS]
    wrong = np.concatenate([each.near_optimum[each.result.best_actions[~each.result.found]] for each in experiments])
    yield (
        "A run that misses the optimum ends beside it",
        f"{wrong.mean():.1%} of the {len(wrong):,} misses in the seven experiments do",
        usually(float(wrong.mean())),
    )
    trapped = [_on_local_hill(each.result) for each in experiments]
    total, rare = sum(each.result.runs for each in experiments), _on_local_hill(many)
    yield (
        "No run converged to the local optimum",
        f"{sum(trapped):,} of {total:,} runs end on or beside it (by experiment: {_listed(trapped)}; in "
        f"Experiment 4 it lies beside the optimum before the switch). So do {rare:,} of {many.runs:,} in Experiment 1",
        never(max(sum(trapped) / total, rare / many.runs)),
    )
    noisy, quiet = (found[name].result for name in ("experiment-1", "experiment-1-quiet"))
    yield (
        "Noise on the surface does little harm",
        f"Experiment 1's mean regret is {noisy.mean_regret:.0f} ± {noisy.regret_margin:.0f} with it, and "
        f"{quiet.mean_regret:.0f} ± {quiet.regret_margin:.0f} without",
        within(noisy.mean_regret / quiet.mean_regret, 1, 0.1),
    )


def _on_local_hill(result: SweepResult) -> int:
    """How many runs end on or beside the local optimum. Every experiment ends on bank 0."""
    table = result.settings.table
    assert table
    return int((steps_from(table, optima(table)[1])[result.best_actions] <= 1).sum())


def _ending(found: Found, name: str) -> Row:
    trial, (number,) = found[name], TRIALS[name].reported
    share = trial.ended_on(number)
    measured = f"{share:.1%} of runs do"
    if number != trial.optimum_number:
        measured += f"; {trial.result.found_best:.1%} end on the optimum"
    return f"Its run ends on action {number}", measured, could_happen(share)


def _learns_in(trial: Evidence, iterations: int) -> Row:
    low, high = np.quantile(trial.learning_times, [0.25, 0.75], method="nearest")
    measured = f"Median {trial.learning_time:,.0f}; quartiles {low:,.0f} and {high:,.0f}"
    return f"Learning takes about {iterations:,} iterations", measured, about(trial.learning_time, iterations)


def _optimum(trial: Evidence, number: int, what: str = "The optimum") -> Row:
    return f"{what} is action {number}", f"It is {trial.optimum_number}", within(trial.optimum_number, number)


def _penalty_range(trial: Evidence, low: float, high: float) -> Row:
    least, most = trial.penalties.min(), trial.penalties.max()
    error = float(max(abs(least - low), abs(most - high)))
    judgement = within(error, 0, 0.01)._replace(rule="both ends within 0.01")
    return f"Penalties run from {low} to {high}", f"From {least:.3f} to {most:.3f}", judgement


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:.0f}" for number in numbers[:-1]) + f" and {numbers[-1]:.0f}"
