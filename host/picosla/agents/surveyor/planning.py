"""Which actions to probe next. A plan depends only on the seed and the probes so far, so a survey can resume."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform
from scipy.stats import qmc

from picosla.agents.surveyor.blackboard import MOST_PICKS, Team
from picosla.agents.surveyor.maps.blend import Blend
from picosla.agents.surveyor.maps.tally import Indices, Tally, positions
from picosla.agents.surveyor.situation import Situation, subsample_fit
from picosla.tables.table import Floats

_OPENING = 0.4  # of the budget, spread evenly
_ROUNDS, _MOST_ROUNDS = 4, 10
_MOST_CANDIDATES = 1200
_HIDDEN = 1.0  # fine detail that the map may have missed, as a share of its usual variance
_OPEN_MINDED = 5.0  # a temperature at which the rival maps get probes that tell them apart


class Planner:
    """An even opening, and then rounds in which the team chooses. `ends` is the count of probes after each."""

    def __init__(self, grid: tuple[int, ...], allowed: NDArray[np.bool_], budget: int, seed: int, team: Team) -> None:
        self._grid, self._allowed, self._seed, self._team = grid, np.flatnonzero(allowed), seed, team
        most = min(MOST_PICKS, len(self._allowed)) * math.ceil(2 * budget / len(self._allowed))
        chosen = min(int(budget * (1 - _OPENING)), _MOST_ROUNDS * most) if budget >= 16 else 0
        rounds = max(_ROUNDS, math.ceil(chosen / most))
        self.ends: list[int] = np.unique(budget - chosen + chosen * np.arange(rounds + 1) // rounds).tolist()

    def next_batch(self, actions: Indices, penalties: Floats) -> Indices:
        """The rest of the round that these probes have reached."""
        done = len(actions)
        start = max(end for end in [0, *self.ends] if end <= done)
        end = min(end for end in self.ends if end > done)
        batch = self._plan(actions[:start], penalties[:start], end - start)
        if np.array_equal(batch[: done - start], actions[start:]):
            return batch[done - start :]
        return self._plan(actions, penalties, end - done)  # the budget or the method has changed

    def _plan(self, actions: Indices, penalties: Floats, count: int) -> Indices:
        rng = np.random.default_rng([self._seed, len(actions)])
        if len(actions) < self.ends[0]:
            return self._even(count, actions, rng)
        repeats = math.ceil(count / min(MOST_PICKS, len(self._allowed)))
        blend = Blend(Tally.of(self._grid, actions, penalties), temperature=_OPEN_MINDED)
        situation = self._situation(blend, math.ceil(count / repeats), repeats, rng)
        picks = self._team.choose(situation, len(actions))
        return np.sort(np.tile(picks, repeats)[:count])  # in latch order few relays move

    def _even(self, count: int, probed: Indices, rng: Generator) -> Indices:
        """Whole scans, up and down in turn so that drift cancels, and a part of one by Halton's sequence."""
        scans, rest = divmod(count, len(self._allowed))
        twice = 0 if scans else rest // 16  # repeats tell the noise from the plant's own roughness
        cells = qmc.Halton(len(self._grid), seed=rng).random(4 * math.prod(self._grid)) * self._grid
        order = np.r_[np.ravel_multi_index(tuple(cells.astype(int).T), self._grid), rng.permutation(self._allowed)]
        order = order[np.sort(np.unique(order, return_index=True)[1])]
        order = order[np.isin(order, self._allowed)]
        order = order[np.argsort(np.bincount(probed, minlength=math.prod(self._grid))[order], kind="stable")]
        passes = [*[self._allowed] * scans, np.sort(np.r_[order[: rest - twice], order[:twice]])]
        return np.concatenate([each[:: -1 if turn % 2 else 1] for turn, each in enumerate(passes)])

    def _situation(self, blend: Blend, count: int, repeats: int, rng: Generator) -> Situation:
        tally, plain, names = blend.tally, blend.plain, self._allowed
        if len(names) > _MOST_CANDIDATES:  # half are the most doubtful, as beside a cliff; half are spread evenly
            names = rng.permutation(names)[: 4 * _MOST_CANDIDATES]  # a fresh sample each round, as the whole is slow
            doubtful = names[np.argsort(-np.sqrt(blend.at(names).variance) * rng.uniform(0.5, 1, len(names)))]
            half = _MOST_CANDIDATES // 2
            names = np.sort(np.r_[doubtful[:half], rng.choice(doubtful[half:], half, replace=False)])
        belief = blend.at(names)
        factor = belief.factor.astype(np.float32)
        cells = np.column_stack(np.unravel_index(names, self._grid)) / np.maximum(np.array(self._grid) / 32, 1)
        hidden = _HIDDEN * np.median(belief.variance) * np.exp(-squareform(pdist(cells)) / 2)
        scale = np.sqrt(np.r_[np.exp(plain.waves.log_variances(plain.kernel)[0]), [0.2] * (1 + len(self._grid))])
        known, features = plain.waves.at(tally.actions) * scale, plain.waves.at(names) * scale
        precision = 1 / (tally.noise(plain.left_out.clip(0, 1)) / tally.counts + plain.nugget)

        def member(rng: Generator) -> Floats:
            half = rng.random(len(known)) < 0.5
            return subsample_fit(known[half], precision[half], tally.means[half, None] - 0.5, features)

        return Situation(
            names=names,
            count=count,
            points=positions(self._grid, names),
            classes=(belief.mean > (belief.mean.min() + belief.mean.max()) / 2).astype(np.int64),
            errors=belief.variance,
            training_error=float(np.mean((blend.at(tally.actions).variance * tally.counts) / tally.counts.mean())),
            covariance=factor @ factor.T + (np.diag(belief.own) + hidden).astype(np.float32),
            noise=tally.noise(belief.mean) / repeats + 1e-4 * belief.variance.max(),
            member=member,
        )
