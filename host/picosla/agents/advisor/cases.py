"""Reasoning from similar cases: a Gaussian process over the nearest rows of a table of features and costs.

It needs only numpy to answer and nothing is trained on a new row, so an answer is quick and always up to date.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picosla.tables.table import Floats

NEIGHBOURS = 400
_TRAINING_ROWS = 700
_OUTCOMES = 120
_SAME = 1e-6  # a distance


@dataclass(frozen=True)
class Metric:
    """The Gaussian process's kernel, which says how alike two cases are."""

    scales: Floats  # multiply the features
    variance: float
    quirk: float  # the variance of a cost that the features do not explain, as a share of `variance`


@dataclass(frozen=True)
class Forecast:
    """The expected cost of each method. It is NaN for a method that too few similar cases have tried."""

    costs: Floats
    outcomes: Floats  # (draws, methods): what the costs might prove to be
    rows: NDArray[np.intp]  # the cases that it rests on, nearest first
    distances: Floats


def forecast(
    features: Floats,
    costs: Floats,
    metric: Metric,
    query: Floats,
    *,
    errors: Floats | None = None,
    enough: int = NEIGHBOURS // 2,
) -> Forecast:
    """`costs` is NaN where a method was not tried. `errors` are the variances of their measurement.

    A feature that is NaN on either side makes no difference. A method is forecast from its neighbours only if
    `enough` of them have tried it, or half as many as have tried any other. Otherwise it needs a cost on this case.
    """
    # A query outside the range of the known cases is moved to its edge, and the forecast's variance is raised.
    edge = query.clip(np.fmin.reduce(features), np.fmax.reduce(features))
    strangeness = 2 - 2 * _matern(np.linalg.norm([np.nan_to_num(query - edge) * metric.scales], axis=1)).item()
    offsets = np.nan_to_num((features - edge) * metric.scales, copy=False)
    distances = np.linalg.norm(offsets, axis=1)
    rows = _neighbours(distances, ~np.isnan(costs), enough)
    distances, costs = distances[rows], costs[rows]
    noise = np.full(costs.shape, 1e-6) + (0 if errors is None else errors[rows] / metric.variance)
    between = _distances(offsets[rows])
    kernel, toward = (_matern(apart) + metric.quirk * (apart < _SAME) for apart in (between, distances))

    tried = ~np.isnan(costs)
    common = _common(tried, enough)
    tried &= common | (distances < _SAME)[:, None]
    means, spreads = np.full((2, costs.shape[1]), np.nan)
    surprises = np.random.default_rng(0).standard_normal((max(len(rows), _OUTCOMES), costs.shape[1]))
    alike: dict[bytes, list[int]] = {}  # methods measured alike share one solution
    for method in sorted(np.flatnonzero(tried.any(axis=0)).tolist(), key=lambda method: not common[method]):
        alike.setdefault(np.where(tried[:, method], noise[:, method], -1).tobytes(), []).append(method)
    for methods in map(np.array, alike.values()):
        seen = np.flatnonzero(tried[:, methods[0]])
        observed = costs[np.ix_(seen, methods)]
        inverse = np.linalg.inv(kernel[np.ix_(seen, seen)] + np.diag(noise[seen, methods[0]]))
        usual = observed.mean(axis=0) if common[methods[0]] else np.median(means[common])
        weights = inverse @ (observed - usual)
        means[methods] = usual + toward[seen] @ weights
        spreads[methods] = np.sqrt(max(1 + metric.quirk - toward[seen] @ inverse @ toward[seen], 0) + strangeness)
        if len(seen) >= _OUTCOMES // 4:
            # The neighbours' leave-one-out errors, which keep the correlation between methods.
            surprises[np.ix_(seen, methods)] = weights / np.sqrt(metric.variance * np.diag(inverse))[:, None]
    count = len(rows) if _OUTCOMES // 4 <= len(rows) < _OUTCOMES else _OUTCOMES
    outcomes = means + surprises[:count] * spreads * np.sqrt(metric.variance)
    from_query = np.linalg.norm(np.nan_to_num(features[rows] - query) * metric.scales, axis=1)
    return Forecast(means, outcomes, rows[from_query.argsort(kind="stable")], np.sort(from_query))


def _common(tried: NDArray[np.bool_], enough: int) -> NDArray[np.bool_]:
    counts = tried.sum(axis=0)
    return counts >= min(enough, counts.max(initial=1) / 2)


def _neighbours(distances: Floats, tried: NDArray[np.bool_], enough: int) -> NDArray[np.intp]:
    """The nearest rows. Those that tried most methods come first, so that runs of one method cannot crowd them out."""
    order, common = np.argsort(distances, kind="stable"), _common(tried, enough)
    compares = (2 * tried[:, common].sum(axis=1) >= common.sum())[order]
    near = np.arange(len(order)) < NEIGHBOURS
    return np.concatenate([order[compares & (near | (compares.cumsum() <= NEIGHBOURS // 2))], order[~compares & near]])


def learn_metric(features: Floats, costs: Floats, *, rows: int = _TRAINING_ROWS, seed: Any = 0) -> Metric:
    """Maximise the marginal likelihood of a sample of rows, with a weak prior that all features matter alike.

    A choice depends on the differences between methods, so a row's mean cost counts as just one more column.
    """
    from scipy.linalg import cho_factor, cho_solve
    from scipy.optimize import minimize

    units = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), 1)
    sample = np.random.default_rng(seed).permutation(len(features))[:rows]
    points = ((features - features.mean(axis=0)) / units)[sample]
    filled = np.nan_to_num(costs - np.nanmean(costs, axis=0))[sample]
    levels = filled.mean(axis=1, keepdims=True)
    targets = np.hstack([filled - levels, levels])
    count, columns = targets.shape
    start = np.log([*np.full(points.shape[1], 0.7 / np.sqrt(points.shape[1])), 0.1])
    if not targets.any():
        return Metric(np.exp(start[:-1]) / units, 1e-12, 0.1)

    def solve(logs: Floats) -> tuple[float, Floats, float]:
        scaled, quirk = points * np.exp(logs[:-1]), np.exp(logs[-1])
        apart = _distances(scaled)
        factor = cho_factor(_matern(apart) + quirk * np.eye(count))
        inverse = cho_solve(factor, np.eye(count))
        weights = inverse @ targets
        variance = float((weights * targets).mean())
        loss = count * np.log(variance) / 2 + np.log(np.diag(factor[0])).sum() + np.square(logs - start).sum() / 8
        slope = (inverse - weights @ weights.T / (variance * columns)) / 2  # of the loss, by the kernel's entries
        pull = -3 * slope * np.exp(-np.sqrt(3) * apart)
        by_scale = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
        return loss, np.append(by_scale, quirk * np.trace(slope)) + (logs - start) / 4, variance

    bounds = [(-9.0, 3.0)] * len(start)
    logs = minimize(lambda logs: solve(logs)[:2], start, jac=True, bounds=bounds, options={"maxiter": 30}).x
    return Metric(np.exp(logs[:-1]) / units, solve(logs)[2], float(np.exp(logs[-1])))


def _distances(points: Floats) -> Floats:
    products = points @ points.T
    squares = np.diag(products)
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0))


def _matern(distances: Floats) -> Floats:
    return (1 + np.sqrt(3) * distances) * np.exp(-np.sqrt(3) * distances)
