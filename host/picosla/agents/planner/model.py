"""The world as the agent expects it to be, and the search for the action of most expected utility.

A state is the features that some goal's bias uses. The theories predict the result of an action. That
prediction is averaged with what was seen after the same state and action, with a weight chosen by leave-one-out
cross-validation. Features that are not goals are expected to follow their usual distribution.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from picosla.agents.planner.attributes import Bools, Floats, Ints, group_rows
from picosla.agents.planner.experience import ACTION, ENDED, UTILITY, Experience
from picosla.agents.planner.goals import Goal

State = tuple[int, ...]

MOST_PAIRS = 60_000  # of a state and an action; the states least visited are left to the rules alone

_MOST_FORECASTS = 2_000_000
_NEGLIGIBLE = 1e-3
_TRUSTS = np.geomspace(0.01, 1000, 11)  # the examples that a theory's prediction may count for
_MOST_SWEEPS = 400
_LONGEST_HORIZON = 100  # steps


class Model:
    def __init__(
        self,
        seen: Experience,
        goals: Mapping[str, Goal],
        *,
        features: Sequence[str],
        foreseen: Sequence[str],
        actions: int,
        masks: Mapping[State, Bools],
        discount: float | None,
    ) -> None:
        """`features` make a state. `foreseen` are those whose next values are predicted."""
        self.features, self.foreseen, self._goals = list(features), list(foreseen), goals
        self.actions = actions
        self._places = [list(seen.after).index(name) for name in features]
        starts, ends = self._find_states(seen)
        self._allowed = self._ever_allowed(seen, starts, masks)

        outcome = goals[UTILITY].theory.outcome
        slots = np.append(outcome.slots_of(seen.utilities), np.arange(outcome.slots))
        weights = np.append(seen.counts, np.full(outcome.slots, 1e-9))
        totals = np.bincount(slots, weights * np.append(seen.utilities, [*outcome.values, 0]))
        self._band_means = (totals / np.bincount(slots, weights))[:-1]

        # Row `action * len(states) + state` of each of these is about that pair.
        utilities, endings, forecasts = self._by_rules(self.states, len(self.visits))
        known = starts >= 0
        pairs, counts = (seen.before[ACTION] * len(self.visits) + starts)[known], seen.counts[known]
        self.tries = np.bincount(pairs, counts, len(utilities)).reshape(actions, -1)
        # Errors add up along a plan, so the horizon is short while there are few examples. If episodes can end, the
        # plan must see as far as that end.
        horizon = _LONGEST_HORIZON if seen.ended.any() else 4 + self.tries.sum() / max(np.count_nonzero(self.tries), 1)
        self.discount = 1 - 1 / min(horizon, _LONGEST_HORIZON) if discount is None else discount
        self._utilities = _corrected(utilities, pairs, seen.utilities[known], counts)
        self._endings = _corrected(endings, pairs, seen.ended[known].astype(np.float64), counts)
        going = seen.ended[known] == 0
        arrivals = np.append(self._prospect_of, len(self._prospects))[ends[known]]
        self._forecasts = _corrected_forecasts(forecasts, pairs[going], arrivals[going], counts[going])
        self._strangers: dict[State, tuple[Floats, Floats, sparse.csr_array]] = {}

    def find(self, features: State) -> tuple[State, int | None]:
        """The state of these features, and its number if it is among those remembered."""
        state = tuple([features[place] for place in self._places])
        return state, self._numbers.get(state)

    def allowed(self, features: State) -> Bools:
        """The actions ever allowed in that state or, if it is not known, in any."""
        number = self.find(features)[1]
        return self._allowed.max(axis=1) if number is None else self._allowed[:, number]

    def backup(self, values: Floats, bonus: Floats | float = 0.0) -> Floats:
        """The expected utility of each action in each state, if the states that follow are worth `values`."""
        expected = self._expected(self._utilities, self._endings, self._forecasts, values)
        return expected.reshape(self.actions, -1) + bonus

    def best(self, expected: Floats) -> Floats:
        return np.where(self._allowed, expected, -np.inf).max(axis=0)

    def usual(self, expected: Floats, explore: float) -> Floats:
        """The value of each state to an agent that takes this share of its actions at random."""
        return (1 - explore) * self.best(expected) + explore * np.mean(expected, axis=0, where=self._allowed)

    def look_ahead(self, values: Floats, steps: int, bonus: Floats | float = 0.0) -> Floats:
        """Propagate the greatest expected utilities back this many steps. Paths that meet in a state share the work."""
        for _ in range(steps):
            values = self.best(self.backup(values, bonus))
        return values

    def long_run(self, bonus: Floats | float = 0.0) -> Floats:
        """Value iteration, until the values settle."""
        values = np.zeros(len(self.visits))
        for _ in range(_MOST_SWEEPS // 10):
            last, values = values, self.look_ahead(values, 10, bonus)
            change = np.append(values - last, [0] * int(self._endings.any()))
            if np.ptp(change) <= 1e-4 * np.ptp(values) + 1e-12:
                break
        return values

    def expected_by_rules(self, state: State, values: Floats) -> Floats:
        """Each action's expected utility in a state that is not remembered, from the rules alone."""
        if state not in self._strangers:
            if len(self._strangers) * self.actions > MOST_PAIRS:
                self._strangers.clear()
            self._strangers[state] = self._by_rules(dict(zip(self.features, np.array([state]).T, strict=True)), 1)
        return self._expected(*self._strangers[state], values)

    def _expected(self, utilities: Floats, endings: Floats, forecasts: sparse.csr_array, values: Floats) -> Floats:
        return utilities + self.discount * (1 - endings) * (forecasts @ (self._usually @ values))

    def _find_states(self, seen: Experience) -> tuple[Ints, Ints]:
        """Returns the state before and after each step, or -1. A prospect is the foreseen part of a state."""
        columns = {name: np.append(seen.before[name], seen.after[name]) for name in self.features}
        weights = np.append(seen.counts, seen.counts * (1 - seen.ended))
        examples, groups = group_rows(columns.values(), len(weights))
        visits = np.bincount(groups, weights)
        kept = np.argsort(-visits, kind="stable")[: min(np.count_nonzero(visits), MOST_PAIRS // self.actions)]
        numbers = np.full(len(visits), -1)
        numbers[kept] = np.arange(len(kept))
        self.visits: Floats = visits[kept].astype(np.float64)
        self.states = {name: column[examples[kept]] for name, column in columns.items()}
        table = np.array(list(self.states.values())).reshape(len(columns), len(kept))
        self._numbers = {tuple(state): number for number, state in enumerate(table.T.tolist())}

        self._prospects, self._prospect_of = group_rows([self.states[name] for name in self.foreseen], len(kept))
        totals = np.bincount(self._prospect_of, self.visits)
        self._likeliest = np.argsort(-totals, kind="stable")[: _MOST_FORECASTS // (len(kept) * self.actions)]
        shares = sparse.csr_array((self.visits / totals[self._prospect_of], (self._prospect_of, np.arange(len(kept)))))
        anywhere = sparse.csr_array(self.visits[None] / self.visits.sum())  # the last prospect
        self._usually = sparse.vstack([shares, anywhere], format="csr")
        starts, ends = np.split(numbers[groups], 2)
        return starts, ends

    def _ever_allowed(self, seen: Experience, starts: Ints, masks: Mapping[State, Bools]) -> Bools:
        allowed = np.zeros((len(self.visits) + 1, self.actions), np.bool_)
        if masks:
            allowed[starts, seen.before[ACTION]] = True
        for features, mask in masks.items():
            number = self.find(features)[1]
            allowed[-1 if number is None else number] |= mask
        anywhere = allowed.any(axis=0) if masks else True
        return np.where(allowed.any(axis=1, keepdims=True), allowed, anywhere)[:-1].T.copy()

    def _by_rules(self, states: Mapping[str, Ints], count: int) -> tuple[Floats, Floats, sparse.csr_array]:
        cases = {name: np.tile(column, self.actions) for name, column in states.items()}
        cases[ACTION] = np.repeat(np.arange(self.actions), count)
        utilities = self._goals[UTILITY].chances(cases) @ self._band_means
        endings = self._goals[ENDED].chances(cases)[:, 1] if ENDED in self._goals else np.zeros(len(utilities))
        predictors = [self._goals[name] for name in self.foreseen if name in self._goals]
        likeliest = self._likeliest if predictors else self._likeliest[:0]
        chances = np.ones((len(utilities), len(likeliest)), np.float32)
        for goal in predictors:
            chances *= goal.chances_of_values(cases, self.states[goal.name][self._prospects[likeliest]])
        rows, columns = np.nonzero(chances > _NEGLIGIBLE * chances.max(axis=1, keepdims=True, initial=0))
        weights = np.append(chances[rows, columns], np.full(len(chances), _NEGLIGIBLE**2))
        rows = np.append(rows, np.arange(len(chances)))
        columns = np.append(likeliest[columns], np.full(len(chances), len(self._prospects)))
        return utilities, endings, sparse.csr_array((weights / np.bincount(rows, weights)[rows], (rows, columns)))


def _wisest_trust(loss: Callable[[float], Any]) -> float:
    return min(_TRUSTS.tolist(), key=loss)


def _corrected(predicted: Floats, pairs: Ints, observed: Floats, counts: Ints) -> Floats:
    tries, sums = (np.bincount(pairs, weights, len(predicted)) for weights in (counts, counts * observed))
    others, their_sums, prior = tries[pairs] - 1, sums[pairs] - observed, predicted[pairs]
    trust = _wisest_trust(lambda trust: counts @ (observed - (their_sums + trust * prior) / (others + trust)) ** 2)
    return (sums + trust * predicted) / (tries + trust)


def _corrected_forecasts(predicted: sparse.csr_array, pairs: Ints, arrivals: Ints, counts: Ints) -> sparse.csr_array:
    if not len(pairs):
        return predicted
    observed = sparse.coo_array((counts.astype(np.float64), (pairs, arrivals)), predicted.shape)
    observed.sum_duplicates()
    tries, times = observed.sum(axis=1), observed.data
    prior = predicted[observed.row, observed.col] + _NEGLIGIBLE / predicted.shape[1]
    prior += predicted[:, [-1]].toarray()[observed.row, 0] / predicted.shape[1]
    others = tries[observed.row] - 1
    trust = _wisest_trust(lambda trust: -times @ np.log((times - 1 + trust * prior) / (others + trust)))
    return (sparse.diags_array(1 / (tries + trust)) @ (observed.tocsr() + trust * predicted)).tocsr()
