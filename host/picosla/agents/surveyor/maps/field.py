"""One smooth surface: penalty = link(Gaussian process) + a term of each action's own, whose variance is the nugget.

With no limits the link is the identity. With limits it is low + (high − low) Φ(·), so a plateau near either costs
few probes. Each pass of the fit linearises the link about the last posterior.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from picosla.agents.surveyor.algebra import Indices, gram_of, posterior_root, squares
from picosla.agents.surveyor.maps.tally import Tally
from picosla.agents.surveyor.maps.waves import Waves, usual_kernel
from picosla.tables.table import Floats

_NUGGETS = np.r_[0, np.geomspace(0.002, 0.35, 11) ** 2]
_STEP_VARIANCE = 0.4**2
_DAMPING = 0.8
_FAINTEST = 0.12  # a wave is kept if its variance is this share of the least that the probes can detect

Limits = tuple[float, float] | None


class Prediction(NamedTuple):
    mean: Floats
    factor: Floats  # (actions, rank): the covariance is factor @ factor.T


@dataclass(frozen=True)
class Field:
    waves: Waves
    kernel: Floats
    limits: Limits
    weights: Floats  # of the waves, the trend and any step
    root: Floats  # the weights' covariance is root @ root.T
    nugget: float
    left_out: Floats  # each probed action's penalty, predicted without its own probes
    left_out_variance: Floats  # with the nugget

    def predict(self, actions: Indices, side: float | None = None) -> Prediction:
        """`side` is 0 or 1, for a field that was fitted with a step."""
        columns = _columns(self.waves, actions, None if side is None else np.full(len(actions), side))
        factor = _turned(columns, self.root)
        mean, slope = _link(columns @ self.weights, squares(factor), self.limits)
        return Prediction(mean, factor * slope[:, None])

    def mean(self, actions: Indices) -> Floats:
        """The mean alone, which is much quicker. The field must have neither limits nor a step."""
        return 0.5 + self.waves.at(actions) @ self.weights


def fit_field(
    tally: Tally,
    *,
    start: Field | None = None,
    limits: Limits = None,
    shares: Floats | None = None,
    sides: Floats | None = None,
    passes: int = 2,
    tunings: int = 1,
) -> Field:
    """Fit to the probes. `shares` weighs each action's probes, and `sides`, 0 or 1 for each action, adds a step.

    `start` is an earlier fit without limits; a fit with limits needs one. Each of the `passes` weighs the
    probes anew, and takes `tunings` steps toward a better kernel.
    """
    usual = usual_kernel(len(tally.grid), 1.0 if limits else 0.2**2)
    shares = np.ones(len(tally.actions)) if shares is None else shares
    average = np.full(len(shares), np.average(tally.means, weights=tally.counts))
    kernel, guess, nugget = (start.kernel, start.left_out, start.nugget) if start else (usual, average, 0.03**2)
    trust = shares * (1 - tally.exceptions(guess, start.left_out_variance)) if start else shares
    latent, spread = guess - 0.5, np.full(len(guess), 0.1)
    if limits:
        latent = ndtri(((guess - limits[0]) / (limits[1] - limits[0])).clip(0.05, 0.95))
        kernel = np.r_[usual[0], kernel[1:]]
    others = np.r_[np.exp(usual[0]) * np.array([6, *[1] * len(tally.grid)]), [_STEP_VARIANCE] * (sides is not None)]

    for _ in range(passes):
        fitted, slope = _link(latent, spread, limits)
        precision = trust / (tally.noise(fitted) / tally.counts + nugget) * slope**2
        target = latent + (tally.means - fitted) / slope
        waves = Waves.strongest(tally.grid, kernel, _FAINTEST / (precision.sum() + 1))
        columns = _columns(waves, tally.actions, sides)
        gram, moment = gram_of(columns, precision), (precision * target) @ columns
        for steps_left in reversed(range(1 + tunings)):
            scale = np.sqrt(np.r_[np.exp(waves.log_variances(kernel)[0]), others])
            root = posterior_root(gram * np.outer(scale, scale))
            weights = root @ (scale * moment @ root)
            if steps_left:
                kernel = waves.tuned(kernel, usual, weights, root)
        root, weights = scale[:, None] * root, scale * weights

        mean, variance = columns @ weights, squares(_turned(columns, root)).astype(float)
        kept = np.maximum(1 - precision * variance, 1e-3)  # 1 − leverage
        left_out, slope = _link(target - (target - mean) / kept, variance / kept, limits)
        doubt = slope**2 * variance / kept
        nugget = _best_nugget(tally, left_out, doubt, shares) if tunings else nugget
        trust = shares * (1 - tally.exceptions(left_out, doubt + nugget))
        latent, spread = latent + _DAMPING * (mean - latent), spread + _DAMPING * (variance - spread)
    return Field(waves, kernel, limits, weights, root, nugget, left_out, doubt + nugget)


def smoother(field: Field) -> Field:
    """A starting point for a fit in which a cliff explains what made this field rough."""
    kernel = np.r_[np.log(0.25**2), np.log(20), np.clip(field.kernel[2:], np.log(0.22), 0)]
    return replace(
        field, kernel=kernel, nugget=max(field.nugget, 0.05**2), left_out_variance=field.left_out_variance + 0.1
    )


def _columns(waves: Waves, actions: Indices, sides: Floats | None) -> Floats:
    columns = waves.at(actions)
    return columns if sides is None else np.column_stack([columns, sides - 0.5])


def _turned(columns: Floats, root: Floats) -> Floats:
    """In single precision, which is twice as fast and ample for a variance."""
    return np.matmul(columns, root, dtype=np.float32)


def _link(mean: Floats, variance: Floats, limits: Limits) -> tuple[Floats, Floats]:
    """The penalty and its slope, each averaged over a Gaussian."""
    if limits is None:
        return 0.5 + mean, np.ones(len(mean))
    widened, height = np.sqrt(1 + variance), limits[1] - limits[0]
    slope = height * np.exp(-((mean / widened) ** 2) / 2) / (np.sqrt(2 * np.pi) * widened)
    return limits[0] + height * ndtr(mean / widened), np.maximum(slope, 1e-4)


def _best_nugget(tally: Tally, mean: Floats, variance: Floats, shares: Floats) -> float:
    scores = tally.likelihoods(mean, variance + _NUGGETS[:, None]) @ shares
    scores[0] += 4  # most plants have none, and a false one copies noise into the map
    return float(_NUGGETS[scores.argmax()])
