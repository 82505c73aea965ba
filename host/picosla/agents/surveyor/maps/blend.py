"""The default map: fields, products and cliffs, each weighted by how well it predicts probes that it has not seen."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from picosla.agents.surveyor.maps.cliffs import Cliff, fit_cliffs
from picosla.agents.surveyor.maps.field import Field, Prediction, fit_field, squares
from picosla.agents.surveyor.maps.products import Products, fit_products
from picosla.agents.surveyor.maps.tally import Indices, Tally
from picosla.tables.table import Floats

_CLIFF_HANDICAP = 4.0  # nats, for having searched many places
_LEAST_WEIGHT = 0.03
_CHUNK = 4096


class Belief(NamedTuple):
    """The covariance is factor @ factor.T + diag(own)."""

    mean: Floats
    factor: Floats
    own: Floats

    @property
    def variance(self) -> Floats:
        return squares(self.factor) + self.own


class Blend:
    """The scores are noisy, so near rivals share the weight: the more evenly, the higher the `temperature`."""

    def __init__(self, tally: Tally, *, temperature: float = 2.5) -> None:
        self.tally = tally
        self.plain = fit_field(tally)
        low, high = np.quantile(self.plain.left_out, [0.15, 0.85]).clip(0, 1)
        fields: list[Field | Products] = [self.plain, *fit_products(tally, self.plain)]
        fields += [
            fit_field(tally, start=self.plain, limits=limits)
            for limits in ((-0.01, 1.01), (-0.3, high + 0.035), (low - 0.035, 1.3))
        ]
        scores = [tally.judge(field.left_out, field.left_out_variance)[0].sum() for field in fields]
        cliffs = fit_cliffs(tally, self.plain, max(scores))
        scores += [cliff.score - _CLIFF_HANDICAP for cliff in cliffs]
        weights = softmax(np.array(scores) / temperature)
        weights[weights < _LEAST_WEIGHT] = 0
        models: list[Field | Products | Cliff] = [*fields, *cliffs]
        self._members = [(w, model) for w, model in zip(weights / weights.sum(), models, strict=True) if w]

    def at(self, actions: Indices) -> Belief:
        beliefs = [(weight, self._member_at(model, actions)) for weight, model in self._members]
        mean = np.sum([weight * belief.mean for weight, belief in beliefs], axis=0)
        factors = [np.sqrt(weight) * np.column_stack([each.factor, each.mean - mean]) for weight, each in beliefs]
        own = np.sum([weight * belief.own for weight, belief in beliefs], axis=0)
        return Belief(mean.clip(0, 1), np.hstack(factors), own)

    def everywhere(self) -> tuple[Floats, Floats]:
        """Every action's penalty and its standard deviation."""
        actions = np.arange(np.prod(self.tally.grid))
        beliefs = map(self.at, np.array_split(actions, 1 + len(actions) // _CHUNK))
        mean, variance = np.hstack([(belief.mean, belief.variance) for belief in beliefs])
        return mean, np.sqrt(variance).clip(0, 0.5)

    def _member_at(self, model: Field | Products | Cliff, actions: Indices) -> Belief:
        place = np.searchsorted(self.tally.actions, actions).clip(0, len(self.tally.actions) - 1)
        probed = self.tally.actions[place] == actions
        if not isinstance(model, Cliff):
            exceptional = self.tally.judge(model.left_out, model.left_out_variance)[1]
            return self._with_own_probes(model.predict(actions), model.nugget, exceptional, place, probed)
        judged = [self.tally.judge(*side) for side in model.left_out]
        chance = expit(model.gate.log_odds(actions) + probed * (judged[1][0] - judged[0][0])[place])
        low, high = (
            self._with_own_probes(model.predict(actions, side), model.fields[-side].nugget, odd, place, probed)
            for side, (_, odd) in enumerate(judged)
        )
        factors = [low.factor * (1 - chance)[:, None], high.factor * chance[:, None]]
        factor = factors[0] + factors[1] if len(model.fields) == 1 else np.hstack(factors)
        own = (1 - chance) * low.own + chance * high.own + chance * (1 - chance) * (high.mean - low.mean) ** 2
        return Belief(low.mean + chance * (high.mean - low.mean), factor, own)

    def _with_own_probes(
        self, smooth: Prediction, nugget: float, exceptional: Floats, place: Indices, probed: Floats
    ) -> Belief:
        """Move each probed action toward its own mean: by the nugget's share, or all the way for an exception."""
        counts, means, odd = self.tally.counts[place], self.tally.means[place], exceptional[place] * probed
        mean = smooth.mean.clip(0, 1)
        pull = probed * nugget / (nugget + self.tally.noise(mean) / counts)
        mean = mean + pull * (means - mean)
        alone = means if self.tally.reading_noise else (counts * means + 1) / (counts + 2)
        own = (1 - odd) * (nugget * (1 - pull) + odd * (alone - mean) ** 2) + odd * self.tally.noise(alone) / counts
        return Belief(mean + odd * (alone - mean), smooth.factor * ((1 - odd) * (1 - pull))[:, None], own)
