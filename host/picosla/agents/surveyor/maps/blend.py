"""The default map: an average of smooth fields, products and cliffs, weighted by their leave-one-out likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from picosla.agents.surveyor.algebra import Indices, Singles, squares
from picosla.agents.surveyor.maps.cliffs import Cliff, fit_cliffs
from picosla.agents.surveyor.maps.field import Field, Prediction, fit_field
from picosla.agents.surveyor.maps.products import Products, fit_products
from picosla.agents.surveyor.maps.tally import Tally
from picosla.tables.table import Floats

_TEMPERATURE = 2.5  # in nats. The scores are noisy, so models with close scores share the weight
_DRAFT_TEMPERATURE = 5.0  # higher, so that probes go where the competing models disagree
_CLIFF_HANDICAP = 4.0  # nats taken from a cliff's score, because its place was the best of many tried
_PLATEAU_MARGINS = (0.012, 0.035)  # between the usual highest or lowest penalty and a field's limit
_LEAST_WEIGHT = 0.03
_CHUNK = 1024

Model = Field | Products | Cliff


class Belief(NamedTuple):
    """The covariance is factor @ factor.T + diag(own)."""

    mean: Floats
    factor: Floats
    own: Floats


class Blend:
    """A `draft` is a quicker fit, without the models of plateaus, for choosing the next probes."""

    def __init__(self, tally: Tally, *, draft: bool = False) -> None:
        self.tally = tally
        self.plain = fit_field(tally, passes=3, tunings=1 if draft else 2)
        fields: list[Field | Products] = [self.plain, fit_field(tally, start=self.plain, limits=(-0.01, 1.01))]
        if not draft:
            low, high = np.quantile(self.plain.left_out, [0.15, 0.85]).clip(0, 1)
            plateaus = [each for margin in _PLATEAU_MARGINS for each in ((-0.3, high + margin), (low - margin, 1.3))]
            fields += [fit_field(tally, start=self.plain, limits=limits, passes=3) for limits in plateaus]
        fields += fit_products(tally, self.plain)
        scores = [tally.likelihoods(field.left_out, field.left_out_variance).sum() for field in fields]
        cliffs = fit_cliffs(tally, self.plain, max(scores))
        scores += [cliff.score - _CLIFF_HANDICAP for cliff in cliffs]
        weights = softmax(np.array(scores) / (_DRAFT_TEMPERATURE if draft else _TEMPERATURE))
        kept, models = np.flatnonzero(weights >= _LEAST_WEIGHT), list[Model]([*fields, *cliffs])
        self._weights, self._models = weights[kept] / weights[kept].sum(), [models[index] for index in kept]

    def at(self, actions: Indices) -> tuple[Floats, Floats]:
        """Each action's penalty, and its variance."""
        mean, variance = np.hstack(
            [self._moments(part) for part in np.array_split(actions, 1 + len(actions) // _CHUNK)]
        )
        return mean.clip(0, 1), variance

    def jointly(self, actions: Indices) -> tuple[Floats, Singles]:
        """Their penalties, and their covariance."""
        beliefs = [self._member_at(model, actions) for model in self._models]
        mean = self._weights @ [belief.mean for belief in beliefs]
        factors = [np.column_stack([belief.factor, belief.mean - mean]) for belief in beliefs]
        factor = np.hstack(
            [np.sqrt(w) * each for w, each in zip(self._weights, factors, strict=True)], dtype=np.float32
        )
        own = self._weights @ [belief.own for belief in beliefs]
        return mean.clip(0, 1), factor @ factor.T + np.diag(own.astype(np.float32))

    def everywhere(self) -> tuple[Floats, Floats]:
        """Every action's penalty and its standard deviation."""
        mean, variance = self.at(np.arange(np.prod(self.tally.grid)))
        return mean, np.sqrt(variance).clip(0, 0.5)

    def _moments(self, actions: Indices) -> Floats:
        beliefs = (self._member_at(model, actions) for model in self._models)
        means, variances = np.stack([(each.mean, squares(each.factor) + each.own) for each in beliefs], axis=1)
        mean = self._weights @ means
        return np.array([mean, self._weights @ (variances + (means - mean) ** 2)])

    def _member_at(self, model: Model, actions: Indices) -> Belief:
        place = np.searchsorted(self.tally.actions, actions).clip(0, len(self.tally.actions) - 1)
        probed, own = self.tally.actions[place] == actions, self.tally.part(place)
        if not isinstance(model, Cliff):
            odd = own.exceptions(model.left_out[place], model.left_out_variance[place])
            return _with_own_probes(model.predict(actions), model.nugget, own, odd, probed)
        sides = [(mean[place], variance[place]) for mean, variance in model.left_out]
        chance = expit(
            model.edge.log_odds(actions) + probed * (own.likelihoods(*sides[1]) - own.likelihoods(*sides[0]))
        )
        low, high = (
            _with_own_probes(
                model.predict(actions, side), model.fields[-side].nugget, own, own.exceptions(*each), probed
            )
            for side, each in enumerate(sides)
        )
        factors = [low.factor * (1 - chance)[:, None], high.factor * chance[:, None]]
        factor = factors[0] + factors[1] if len(model.fields) == 1 else np.hstack(factors)
        alone = (1 - chance) * low.own + chance * high.own + chance * (1 - chance) * (high.mean - low.mean) ** 2
        return Belief(low.mean + chance * (high.mean - low.mean), factor, alone)


def _with_own_probes(smooth: Prediction, nugget: float, own: Tally, exceptions: Floats, probed: Floats) -> Belief:
    """Move each probed action toward its measured mean: partly if there is a nugget, and wholly if it is an outlier."""
    mean, odd = smooth.mean.clip(0, 1), exceptions * probed
    pull = probed * nugget / (nugget + own.noise(mean) / own.counts)
    mean = mean + pull * (own.means - mean)
    alone = own.means if own.reading_noise else (own.counts * own.means + 1) / (own.counts + 2)
    variance = (1 - odd) * (nugget * (1 - pull) + odd * (alone - mean) ** 2) + odd * own.noise(alone) / own.counts
    return Belief(mean + odd * (alone - mean), smooth.factor * ((1 - odd) * (1 - pull))[:, None], variance)
