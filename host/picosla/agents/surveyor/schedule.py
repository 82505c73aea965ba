"""Which actions to probe next. That depends only on the seed and the probes so far, so a survey can be resumed."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from picosla.agents.surveyor.algebra import Indices, regress
from picosla.agents.surveyor.blackboard import Team
from picosla.agents.surveyor.maps.blend import Blend
from picosla.agents.surveyor.maps.tally import Tally, positions
from picosla.agents.surveyor.situation import Situation
from picosla.tables.table import Floats

_OPENING = 0.4  # of the budget, spread evenly
_LEAST_PLANNED_BUDGET = 16
_ROUNDS, _MOST_ROUNDS = 3, 6
_MOST_PICKS = 170  # in one round; each is then probed several times
_LEAST_REPEATS = 2  # that a round may ask of each pick, however large the grid
_MOST_CANDIDATES = 600


class ProbeSchedule:
    """The first round is spread evenly, and the agents choose the others. `ends` counts the probes after each."""

    def __init__(self, grid: tuple[int, ...], allowed: NDArray[np.bool_], budget: int, seed: int, team: Team) -> None:
        self._grid, self._allowed, self._seed, self._team = grid, np.flatnonzero(allowed), seed, team
        most = min(_MOST_PICKS, len(self._allowed)) * max(math.ceil(4 * budget / len(self._allowed)), _LEAST_REPEATS)
        chosen = min(int(budget * (1 - _OPENING)), _MOST_ROUNDS * most) if budget >= _LEAST_PLANNED_BUDGET else 0
        rounds = max(_ROUNDS, math.ceil(chosen / most))
        self.ends: list[int] = np.unique(budget - chosen + chosen * np.arange(rounds + 1) // rounds).tolist()

    def next_batch(self, actions: Indices, penalties: Floats) -> Indices:
        """The actions that finish the current round, given the probes so far."""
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
        repeats = math.ceil(count / min(_MOST_PICKS, len(self._allowed)))
        blend = Blend(Tally.of(self._grid, actions, penalties), draft=True)
        situation = self._situation(blend, math.ceil(count / repeats), repeats, rng)
        picks = self._team.choose(situation, len(actions))
        return np.sort(np.tile(picks, repeats)[:count])  # in this order, few relays move

    def _even(self, count: int, probed: Indices, rng: Generator) -> Indices:
        """Whole scans, up and down in turn so that drift cancels. A Halton sequence spreads the remainder."""
        from scipy.stats import qmc  # slow to import, and `select` does not need it

        scans, rest = divmod(count, len(self._allowed))
        twice = 0 if scans else rest // 16  # repeats tell the noise from the plant's own roughness
        cells = qmc.Halton(len(self._grid), seed=rng).random(4 * math.prod(self._grid)) * self._grid
        order = np.r_[np.ravel_multi_index(tuple(cells.astype(int).T), self._grid), rng.permutation(self._allowed)]
        order = order[np.sort(np.unique(order, return_index=True)[1])]
        order = order[np.isin(order, self._allowed)]
        order = order[np.argsort(np.bincount(probed, minlength=math.prod(self._grid))[order], kind="stable")]
        passes = [*[self._allowed] * scans, np.sort(np.r_[order[: rest - twice], order[:twice]])]
        return np.concatenate([each[:: -1 if turn % 2 else 1] for turn, each in enumerate(passes)])

    def _candidates(self, blend: Blend, rng: Generator) -> Indices:
        """The actions that the agents may pick. Half are those where the map is least certain, and half are random."""
        if len(self._allowed) <= _MOST_CANDIDATES:
            return self._allowed
        sample, half = rng.permutation(self._allowed)[: 4 * _MOST_CANDIDATES], _MOST_CANDIDATES // 2
        doubtful = sample[np.argsort(-np.sqrt(blend.at(sample)[1]) * rng.uniform(0.5, 1, len(sample)))]
        return np.sort(np.r_[doubtful[:half], rng.choice(doubtful[half:], half, replace=False)])

    def _situation(self, blend: Blend, count: int, repeats: int, rng: Generator) -> Situation:
        tally, plain, names = blend.tally, blend.plain, self._candidates(blend, rng)
        mean, covariance = blend.jointly(names)
        variance = np.diag(covariance).astype(float)
        cells = np.array(np.unravel_index(names, self._grid)) / np.maximum(np.array(self._grid) / 32, 1)[:, None]
        apart = np.sqrt(sum(np.subtract.outer(axis, axis, dtype=np.float32) ** 2 for axis in cells))
        covariance += np.float32(np.median(variance)) * np.exp(-apart / 2)  # fine detail that the map may have missed
        trained = blend.at(rng.choice(tally.actions, _MOST_PICKS, p=tally.counts / tally.counts.sum()))[1]

        scale = np.sqrt(np.r_[np.exp(plain.waves.log_variances(plain.kernel)[0]), [0.2] * (1 + len(self._grid))])
        known, features = plain.waves.at(tally.actions) * scale, plain.waves.at(names) * scale
        precision = 1 / (tally.noise(plain.left_out.clip(0, 1)) / tally.counts + plain.nugget)

        def member(rng: Generator) -> Floats:
            half = rng.random(len(known)) < 0.5
            return features @ regress(known[half], precision[half], tally.means[half, None] - 0.5)

        return Situation(
            names=names,
            count=count,
            points=positions(self._grid, names),
            classes=(mean > (mean.min() + mean.max()) / 2).astype(np.int64),
            errors=variance,
            training_error=float(trained.mean()),
            covariance=covariance,
            noise=tally.noise(mean) / repeats + 1e-4 * variance.max(),
            member=member,
            repeatable=True,
        )
