"""A cliff: an edge that splits the grid along a line or a curve, with a field on either side."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array
from scipy.special import expit

from picosla.agents.surveyor.algebra import Indices, squares
from picosla.agents.surveyor.maps.edges import Edge, Outline
from picosla.agents.surveyor.maps.field import Field, Prediction, fit_field, smoother
from picosla.agents.surveyor.maps.tally import Tally, positions
from picosla.tables.table import Floats

_LEAST_GAIN = 10.0  # χ² of the best step, below which no cliff is sought
_HOPELESS = 12.0  # a cliff this many nats behind the best model is not refined
_STRAIGHT, _BENT, _WINDING = (0.01, 0.4), (0.25, 0.4), (0.2, 0.15)  # the depth and length of an outline's bends
_MOST_SEARCHED = 4096  # actions
_COARSE_AXIS = 32  # points
_CUTS = 64  # places for a step, along each measure of height


@dataclass(frozen=True)
class Cliff:
    """One field with a step in it, or two fields that have nothing in common."""

    edge: Edge
    fields: tuple[Field, ...]
    left_out: tuple[tuple[Floats, Floats], ...]  # on each side, the mean and variance of each probed action
    score: float

    def predict(self, actions: Indices, side: int) -> Prediction:
        return self.fields[side].predict(actions) if len(self.fields) == 2 else self.fields[0].predict(actions, side)


def fit_cliffs(tally: Tally, plain: Field, score_to_beat: float) -> list[Cliff]:
    """Fit cliffs by EM, starting from the likeliest steps. There are none if the probes show no sign of a step."""
    steps = _likeliest_steps(tally, plain)
    if not steps:
        return []
    bent = Outline(tally, *_BENT)
    outlines = [Outline(tally, *_STRAIGHT), bent, Outline(tally, *_WINDING)]

    def refined(cliff: Cliff, fields: tuple[Field, ...]) -> Cliff:
        # Only the edge assigns actions to sides. Their own noisy probes would exaggerate the cliff.
        return _fit(tally, outlines, expit(cliff.edge.log_odds(tally.actions)), fields, tunings=2)

    # A fine grid's edge is so steep that it keeps a wrong first outline. On a coarse one, more tries find false cliffs.
    first = outlines if max(tally.grid) > _COARSE_AXIS else [bent]
    starts = [_fit(tally, first, chances, (smoother(plain),), passes=2) for chances in steps]
    step = max(starts, key=lambda cliff: cliff.score)
    step = refined(step, step.fields)
    cliffs = [step, refined(step, step.fields * 2)]
    for _ in range(2):
        best = max([score_to_beat, *(cliff.score for cliff in cliffs)])
        cliffs = [refined(cliff, cliff.fields) for cliff in cliffs if cliff.score > best - _HOPELESS]
    return cliffs


def _fit(
    tally: Tally,
    outlines: Sequence[Outline],
    chances: Floats,
    starts: tuple[Field, ...],
    *,
    passes: int = 1,
    tunings: int = 1,
) -> Cliff:
    """The fields, given each action's chance of being on side 1, and then the edge between them."""
    sides, sureness = (chances > 0.5).astype(float), np.abs(2 * chances - 1)
    fields: tuple[Field, ...]
    if len(starts) == 1:
        field = fit_field(tally, start=starts[0], shares=sureness, sides=sides, passes=passes, tunings=tunings)
        fields = (field,)
        left_out = [(field.left_out + (side - sides) * field.weights[-1], field.left_out_variance) for side in (0, 1)]
    else:
        fields = tuple(
            fit_field(tally, start=start, shares=sureness * (sides == side), passes=passes, tunings=tunings)
            for side, start in enumerate(starts)
        )
        left_out = [(field.left_out, field.left_out_variance) for field in fields]
    low, high = (tally.likelihoods(*side) for side in left_out)
    edge = max((outline.fit(high - low, sides) for outline in outlines), key=lambda each: each.evidence)
    return Cliff(edge, fields, tuple(left_out), low.sum() + edge.score)


def _likeliest_steps(tally: Tally, plain: Field) -> list[Floats]:
    """The best half-space, ball, box and contour of the plain map, by the score test of a smoother map.

    Each is given as every probed action's chance of being on side 1, and the likeliest comes first.
    """
    rng, axes, start = np.random.default_rng(0), len(tally.grid), smoother(plain)
    rows = rng.permutation(len(tally.actions))[:_MOST_SEARCHED]
    fitted, factor = fit_field(tally, start=start, passes=1, tunings=0).predict(tally.actions[rows])
    precision = (1 / (tally.noise(start.left_out) / tally.counts + start.nugget))[rows]  # as in that fit
    terms = precision[:, None] * np.column_stack([np.ones(len(rows)), tally.means[rows] - fitted, factor])

    def best_cut(heights: Floats) -> tuple[float, Floats]:
        """`heights` is (measures, actions). A step's χ² needs only the sums of `terms` below it."""
        measures, heights = len(heights), heights - heights.min(axis=1, keepdims=True)
        levels = (heights * ((_CUTS - 0.5) / (heights.max(axis=1, keepdims=True) + 1e-9))).astype(np.int32)
        bins = (levels[:, rows].T * measures + np.arange(measures)).ravel()
        sorter = csc_array(
            (np.ones(len(bins)), bins, np.arange(len(rows) + 1) * measures), (_CUTS * measures, len(rows))
        )
        sums = (sorter @ terms).reshape(_CUTS, -1).cumsum(axis=0).reshape(_CUTS * measures, -1)
        gains = sums[:, 1] ** 2 / (sums[:, 0] - squares(sums[:, 2:]) + 10)
        level, measure = divmod(gains.argmax(), measures)
        return gains.max(), np.where(levels[measure] > level, 0.95, 0.05)

    points = positions(tally.grid, tally.actions).T
    normals = np.vstack([np.eye(axes), rng.normal(size=(32 * (axes - 1), axes))])
    centres = np.array(list(itertools.product(np.linspace(-0.5, 0.5, 11 - 2 * axes), repeat=axes)))
    offsets = np.abs(np.subtract(points, centres[:, :, None], dtype=np.float32))
    families = normals @ points, np.linalg.norm(offsets, axis=1), offsets.max(axis=1), plain.mean(tally.actions)[None]
    found = sorted(map(best_cut, families), key=lambda each: -each[0])
    most = found[0][0]
    return [chances for gain, chances in found if gain > most / 3] if most > _LEAST_GAIN else []
