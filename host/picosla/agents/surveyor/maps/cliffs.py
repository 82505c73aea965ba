"""A cliff: a gate that splits the grid along a line or a curve, with a field on either side."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import expit

from picosla.agents.surveyor.maps.field import Field, Prediction, fit_field, smoother, squares
from picosla.agents.surveyor.maps.tally import Indices, Tally, positions
from picosla.agents.surveyor.maps.waves import Waves, usual_kernel
from picosla.tables.table import Floats

_LEAST_GAIN = 10.0  # χ² of the best step, below which no cliff is sought
_STEEPNESS = 5.0  # the gate's usual rise in log-odds from one cell to the next
_BENDS = ((0.01, 0.4), (0.25, 0.4), (0.2, 0.15))  # its curved part's size and length: straight, bent, winding
_GATE_WAVES = 80
_MOST_DOUBT = 10.0**2  # Laplace's method overstates it far from the edge, where the probes bound the gate one way only
_MOST_SEARCHED = 2048


@dataclass(frozen=True)
class Gate:
    waves: Waves
    weights: Floats
    root: Floats
    evidence: float
    score: float  # the log-likelihood less the effective parameters, which estimates that of unseen probes

    def log_odds(self, actions: Indices) -> Floats:
        """Of being on side 1, moderated by the doubt about the gate."""
        columns = self.waves.at(actions)
        return columns @ self.weights / np.sqrt(1 + np.pi / 8 * np.minimum(squares(columns @ self.root), _MOST_DOUBT))


@dataclass(frozen=True)
class Cliff:
    """One field with a step in it, or two fields that have nothing in common."""

    gate: Gate
    fields: tuple[Field, ...]
    left_out: tuple[tuple[Floats, Floats], ...]  # on each side, the mean and variance of each probed action
    score: float

    def predict(self, actions: Indices, side: int) -> Prediction:
        return self.fields[side].predict(actions) if len(self.fields) == 2 else self.fields[0].predict(actions, side)


def fit_cliffs(tally: Tally, plain: Field, score_to_beat: float) -> list[Cliff]:
    """By expectation and maximisation from the likeliest steps. Empty if the probes show no sign of one."""
    starts = [_refit(tally, shares, (smoother(plain),), passes=2) for shares in _likeliest_steps(tally, plain)]
    if not starts:
        return []
    step = max(starts, key=lambda cliff: cliff.score)
    step = _refit(tally, _shares(tally, step), step.fields)
    split = _refit(tally, _shares(tally, step), step.fields * 2)
    cliffs = [step, split]
    for _ in range(2):
        best = max(score_to_beat, *(cliff.score for cliff in cliffs))
        cliffs = [_refit(tally, _shares(tally, cliff), cliff.fields) for cliff in cliffs if cliff.score > best - 12]
        if not cliffs:
            break
    return cliffs


def _likeliest_steps(tally: Tally, plain: Field) -> list[Floats]:
    """The best half-space, ball, box and contour of the plain map, by the score test of a smoother map."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(tally.actions))[:_MOST_SEARCHED]
    points, axes = positions(tally.grid, tally.actions), len(tally.grid)
    normals = np.vstack([np.eye(axes), rng.normal(size=(32 * (axes - 1), axes))])
    offsets = points - np.array(list(itertools.product(np.linspace(-0.5, 0.5, 11 - 2 * axes), repeat=axes)))[:, None]
    families = [normals @ points.T, (offsets**2).sum(axis=2), np.abs(offsets).max(axis=2)]
    families.append(plain.predict(tally.actions).mean[None])
    start = smoother(plain)
    fitted, factor = fit_field(tally, start=start, passes=1, tune=False).predict(tally.actions)
    precision = (1 / (tally.noise(start.left_out) / tally.counts + start.nugget))[rows]  # as in that fit
    explained = factor[rows] * precision[:, None]
    terms = np.column_stack([precision, precision * (tally.means - fitted)[rows], explained])

    def best_cut(height: Floats) -> tuple[float, Floats]:
        order = np.argsort(height[rows], kind="stable")
        ranked = height[rows][order]
        cuts = np.unique(np.searchsorted(ranked, ranked[:: 1 + len(rows) // 96]))
        sums = np.add.reduceat(terms[order], cuts).cumsum(axis=0)[:-1]
        gains = np.r_[0, sums[:, 1] ** 2 / (sums[:, 0] - squares(sums[:, 2:]) + 10)]
        return gains.max(), np.where(height >= ranked[cuts[gains.argmax()]], 0.95, 0.05)

    best = [max(map(best_cut, heights), key=lambda found: found[0]) for heights in families]
    least = max(gain for gain, _ in best) / 3
    return [shares for gain, shares in best if gain > least] if 3 * least > _LEAST_GAIN else []


def _shares(tally: Tally, cliff: Cliff) -> Floats:
    """By the gate alone: to sort actions by their own noise would deepen the cliff."""
    return expit(cliff.gate.log_odds(tally.actions))


def _refit(tally: Tally, shares: Floats, starts: tuple[Field, ...], passes: int = 1) -> Cliff:
    sides, sureness = (shares > 0.5).astype(float), np.abs(2 * shares - 1)
    fields: tuple[Field, ...]
    if len(starts) == 1:
        field = fit_field(tally, start=starts[0], shares=sureness, sides=sides, passes=passes)
        fields = (field,)
        left_out = [(field.left_out + (side - sides) * field.weights[-1], field.left_out_variance) for side in (0, 1)]
    else:
        fields = tuple(
            fit_field(tally, start=start, shares=sureness * (sides == side), passes=2)
            for side, start in enumerate(starts)
        )
        left_out = [(field.left_out, field.left_out_variance) for field in fields]
    low, high = (tally.judge(*side)[0] for side in left_out)
    gate = max((_fit_gate(tally, high - low, sides, *bend) for bend in _BENDS), key=lambda each: each.evidence)
    return Cliff(gate, fields, tuple(left_out), low.sum() + gate.score)


def _fit_gate(tally: Tally, ratios: Floats, sides: Floats, bend: float, length: float) -> Gate:
    """Maximise Σ log(1 − s + s e^ratio), s being the gate, from the gate that best copies `sides`."""
    axes, steepness = len(tally.grid), _STEEPNESS * min(max(tally.grid), 128)
    kernel = usual_kernel(axes, bend**2, length, smoothness=2.5)
    waves = Waves.strongest(tally.grid, kernel, 1e-30, _GATE_WAVES)
    scale = steepness * np.sqrt(np.r_[np.exp(waves.log_variances(kernel)[0]), 0.25, [0.5] * axes])
    columns = waves.at(tally.actions) * scale

    def root_of(curvature: Floats) -> Floats:
        weighted = columns * np.sqrt(curvature)[:, None]
        return solve_triangular(cholesky(weighted.T @ weighted + np.eye(len(scale))), np.eye(len(scale)))

    def climb(weights: Floats, evidence: Floats) -> tuple[Floats, float]:
        chance = expit(columns @ weights)
        root = root_of(chance * (1 - chance))  # a preconditioner
        turned, start = columns @ root, columns @ weights

        def cost(move: Floats) -> tuple[float, Floats]:
            odds, moved = start + turned @ move, weights + root @ move
            value = (np.logaddexp(0, odds) - np.logaddexp(0, odds + evidence)).sum() + moved @ moved / 2
            return value, (expit(odds) - expit(odds + evidence)) @ turned + moved @ root

        best = minimize(cost, np.zeros(len(scale)), jac=True, method="L-BFGS-B", options={"maxfun": 25, "ftol": 1e-4})
        return weights + root @ best.x, -best.fun

    weights, _ = climb(np.zeros(len(scale)), 4 * sides - 2)
    weights, height = climb(weights, ratios)
    odds, telling, widening = columns @ weights, np.tanh(ratios / 2) ** 2, np.ones(len(ratios))
    for _ in range(3):  # Fisher's information, averaged over the doubt that it leaves
        chance = expit(odds / np.sqrt(widening))
        root = root_of(chance * (1 - chance) * telling / np.sqrt(widening))
        widening = 1 + np.pi / 8 * squares(columns @ root)
    score = height + weights @ weights / 2 - (len(scale) - (root**2).sum())
    return Gate(waves, scale * weights, scale[:, None] * root, height + np.log(np.diag(root)).sum(), score)
