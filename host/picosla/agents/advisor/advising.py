"""From a plant and constraints to a method, a platform, what to expect of them, and the command to run."""

import dataclasses
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from picosla.agents.advisor.experience import Answer
from picosla.agents.advisor.features import FEATURES
from picosla.agents.advisor.knowledge import KnowledgeBase
from picosla.agents.advisor.methods import PORTFOLIO, method_of, with_method
from picosla.agents.advisor.problem import Problem, pose
from picosla.agents.advisor.rehearsal import rehearse
from picosla.errors import InputError
from picosla.readers import units
from picosla.runs.options import TableSource
from picosla.schemes import KERNEL_SCHEMES, LEARNING_SCHEMES
from picosla.sweeps.scaling import remembered_model

if TYPE_CHECKING:
    from picosla.agents.advisor.peers import Consultation, Peers
    from picosla.sweeps.work_queue import Progress

ENOUGH_CONFIDENCE = 0.7
MOST_TRIALS = 100_000
_FROM_AN_ESTIMATE = 0.85  # about how often advice on a short log is as good as advice on the table
_USE_READINGS = ("track", "adaptive")
_CHECKING_RUNS = 1000
_TRIAL_SEED = 1 << 40  # far from the seeds that users pick, so that trials do not repeat their sweeps


@dataclass(frozen=True, kw_only=True)
class Advice:
    """The fields are the keys of `advise --json`. Regrets are means over runs, and None with no experience at all."""

    plant: str
    actions: int
    scheme: str
    parameters: dict[str, Any]
    method: str
    confidence: float
    command: str | None
    platform: str
    iterations: int
    rate_hz: float
    top_rate_hz: float
    expected_seconds: float | None  # None for a run with no end
    expected_regret: float | None
    regret_range: tuple[float, float] | None  # holds the mean regret four times in five
    chance_regret: float | None
    meets_max_regret: bool | None
    sweep: dict[str, Any] | None  # where and how fast this machine would check the advice
    source: str  # "local", or a peer's name
    experience: int  # similar cases, or the runs of each method that was rehearsed
    reasonableness: float
    rehearsed: dict[str, float]  # for a graded reading: the mean regret of each method that was tried
    similar_cases: list[dict[str, Any]]
    peers: dict[str, Any] | None  # None if none were asked
    ruled_out: dict[str, str]  # by scheme
    features: dict[str, float]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def advise(
    source: TableSource,
    *,
    max_regret: float | None = None,
    trials: int = 0,
    knowledge: KnowledgeBase | None = None,
    peers: "Peers | None" = None,
    min_confidence: float = ENOUGH_CONFIDENCE,
    progress: "Progress" = lambda _iterations: None,
    **constraints: Any,
) -> Advice:
    """`source` is a table or a run's log. The keywords are the options of `picosla advise`."""
    if max_regret is not None and not 0 <= max_regret < math.inf:
        raise InputError(f"--max-regret must be a number from 0, not {max_regret!r}")
    if not 0 <= min_confidence <= 1:
        raise InputError(f"--min-confidence must be from 0 to 1, not {min_confidence!r}")
    problem, knowledge = pose(source, **constraints), knowledge or KnowledgeBase()
    trials = units.whole("--trials", trials, 0, MOST_TRIALS)
    if problem.settings.is_graded:
        return _graded_advice(problem, trials, knowledge, max_regret, progress)
    if trials:
        _try_all(problem, trials, knowledge, progress)
    features, first = problem.description.features, next(filter(problem.possible, PORTFOLIO))
    if not problem.description.chance_regret:
        return _advice(problem, Answer(first, 1, 0, (0,) * 9), "local", None, max_regret)
    answer, whose, heard = knowledge.experience().answer(features, problem.possible), "local", None
    if peers and (answer is None or not answer.experience or answer.confidence < min_confidence):
        heard = peers.consult(features, problem.possible)
        best = heard.accepted
        if best is not None and (answer is None or heard.answers[best].reasonableness >= answer.reasonableness):
            answer, whose = heard.answers[best], best
    return _advice(problem, answer or Answer(first, 0, 0, ()), whose, heard, max_regret)


def _graded_advice(
    problem: Problem, runs: int, knowledge: KnowledgeBase, max_regret: float | None, progress: "Progress"
) -> Advice:
    """It rehearses each scheme that uses the size of a reading, and the best known of the others."""
    settings, methods = problem.settings, list(filter(problem.possible, problem.methods))
    if not problem.penalties.size or problem.needs_track:  # then only one scheme can run
        return _advice(problem, Answer(methods[0], 1, 0, ()), "local", None, max_regret)
    if not (case := problem.description).chance_regret:
        return _advice(problem, Answer(methods[0], 1, 0, (0,) * 9), "local", None, max_regret)
    if not runs:
        first = [method for method in methods if method in _USE_READINGS]
        other = knowledge.experience().answer(case.features, lambda each: each in methods and each not in first)
        methods = [*first, *([other.method] if other else [])] or methods[:1]
    answer, regrets = rehearse(settings, problem.penalties, case, methods, runs, progress)
    return _advice(problem, answer, "local", None, max_regret, regrets)


def _try_all(problem: Problem, runs: int, knowledge: KnowledgeBase, progress: "Progress") -> None:
    from picosla.agents.advisor.recording import measurements
    from picosla.sweeps.sweeping import run_cases

    if problem.settings.plant != "table":
        raise InputError("--trials needs a table; a real plant cannot be swept")
    knowledge.add([])  # a file that cannot be written is refused before the work
    settings = dataclasses.replace(problem.settings, seed=_TRIAL_SEED)
    cases = [with_method(settings, method) for method in PORTFOLIO if problem.possible(method)]
    knowledge.add(measurements(run_cases(cases, runs, progress=progress)))


def _advice(
    problem: Problem,
    answer: Answer,
    whose: str,
    heard: "Consultation | None",
    max_regret: float | None,
    rehearsed: dict[str, float] | None = None,
) -> Advice:
    settings = with_method(problem.settings, answer.method)
    description = problem.description if problem.penalties.size else None
    method, iterations = method_of(settings), problem.options.get("iterations", settings.iterations)
    deciles = description.regret(np.array(answer.costs)).tolist() if description else []
    regret = deciles[4] if deciles else None
    meets = None if max_regret is None or regret is None else bool(regret <= max_regret)
    has_rivals = regret is not None or not settings.is_graded
    notes = _notes(problem, answer, iterations, has_rivals=has_rivals)
    if meets is False:
        notes.append(f"No method is expected to keep the regret under {max_regret:g}.")
    if heard and heard.accepted is None:
        notes.append("No peer's answer was more reasonable than none, so none was accepted and nothing was learned.")
    return Advice(
        plant=settings.plant_name,
        actions=settings.actions,
        scheme=settings.scheme,
        parameters=settings.options,
        method=method,
        confidence=answer.confidence * (_FROM_AN_ESTIMATE if problem.tried_actions and has_rivals else 1.0),
        command=problem.command(method),
        platform=problem.options.get("port", "pico"),
        iterations=iterations,
        rate_hz=problem.rate_hz(method),
        top_rate_hz=problem.top_rate(method),
        expected_seconds=iterations / problem.rate_hz(method) or None,
        expected_regret=regret,
        regret_range=(deciles[0], deciles[-1]) if deciles else None,
        chance_regret=description.chance_regret if description else None,
        meets_max_regret=meets,
        sweep=_checking_sweep(problem, method) if settings.table and not settings.is_graded else None,
        source=whose,
        experience=answer.experience,
        reasonableness=answer.reasonableness,
        rehearsed=rehearsed or {},
        similar_cases=list(answer.similar),
        peers=_what_peers_said(heard) if heard else None,
        ruled_out={
            scheme: why
            for scheme in (LEARNING_SCHEMES if settings.is_graded else KERNEL_SCHEMES)
            if (why := problem.obstacle(scheme))
        },
        features=dict(zip(FEATURES, description.features.tolist(), strict=True)) if description else {},
        notes=notes,
    )


def _notes(problem: Problem, answer: Answer, iterations: int, *, has_rivals: bool) -> list[str]:
    """What limits the trust that the advice deserves."""
    settings, notes = problem.settings, []
    if not has_rivals:
        return [f"Only {answer.method} can do this, so there was nothing to compare, and the regret is unknown."]
    if not problem.description.chance_regret:
        notes.append("Every action is as good as any other, so any scheme will do.")
    elif not answer.costs:
        notes.append("Nothing is known of such a plant, so this is only the first scheme that the board can run.")
    elif not answer.experience:
        cure = "; --trials 100 would measure it" if settings.plant == "table" else ""
        notes.append(f"No known case is close to this one, so the advice is a guess{cure}.")
    if answer.costs and iterations != settings.iterations:
        notes.append(f"The regret is that of the run's first {settings.iterations:,} iterations.")
    if problem.tried_actions is not None:
        notes.append(
            f"The plant is estimated from the log, which tried {problem.tried_actions:,} of {settings.actions:,} "
            "actions. The confidence is lowered for that; it and the regret are only rough."
        )
    return notes


def _checking_sweep(problem: Problem, method: str) -> dict[str, Any]:
    model, calibrated = remembered_model([with_method(problem.settings, method)], _CHECKING_RUNS)
    workers = model.best_workers(int(model.cores))
    return {
        "runs": _CHECKING_RUNS,
        "platform": "threads",
        "workers": workers,
        "predicted_seconds": model.seconds(workers),
        "calibrated": calibrated,
    }


def _what_peers_said(heard: "Consultation") -> dict[str, Any]:
    keys = ("method", "confidence", "experience", "reasonableness")
    answers = {name: {key: getattr(answer, key) for key in keys} for name, answer in heard.answers.items()}
    return {"routed": heard.routed, "accepted": heard.accepted, "answers": answers, "silent": heard.silences}
