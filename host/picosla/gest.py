"""`picosla.Tuner` as a generator of gest-api, the interface that Xopt, libEnsemble and Optimas share."""

import bisect
import copy
import math
from numbers import Real
from typing import Any

import numpy as np

from picosla.errors import InputError, MissingExtraError
from picosla.tuner import Tuner
from picosla_fw.axes import MOST_VALUES

try:
    from gest_api import Generator, vocs
except ImportError as error:
    raise MissingExtraError("picosla.gest", "gest") from error

Point = dict[str, Any]

_MOST_PRIORS = 7


class TrackGenerator(Generator):  # type: ignore[misc]
    """Suggests one point at a time, for one objective. Constraints are limits that it learns to keep within.

    A continuous variable becomes an axis of `steps` values. `options` are those of `picosla.Tuner`.
    """

    def __init__(self, vocs: vocs.VOCS, *, steps: int = 4097, **options: Any) -> None:
        super().__init__(vocs)
        self.vocs, (self._objective,) = vocs, vocs.objectives
        self._values = {name: _values_of(variable, steps) for name, variable in vocs.variables.items()}
        # An axis needs numbers, so other values are tuned by their places in the list.
        self._by_place = {name for name, values in self._values.items() if not _are_numbers(values)}
        axes = {name: range(len(each)) if name in self._by_place else each for name, each in self._values.items()}
        defaults = {name: variable.default_value for name, variable in vocs.variables.items()}
        own: Point = {
            "axes": {name: values for name, values in axes.items() if len(values) > 1},
            "maximise": _maximises(vocs.objectives[self._objective]),
            "start": {name: value for name, value in defaults.items() if value is not None and len(axes[name]) > 1},
        }
        self._options = own | options
        self.tuner = Tuner(**self._options)
        self._earlier: list[tuple[float, Point]] | None = []  # good results that came before the first suggestion
        self._pending: Point | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> "TrackGenerator":
        """Xopt works on a copy. A tuner's memory is known by its address, so it is saved and restored."""
        memo[id(self.tuner)] = tuner = Tuner(**self._options)
        tuner.restore(self.tuner.save())
        twin = copy.copy(self)
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin

    def _validate_vocs(self, given: vocs.VOCS) -> None:
        if len(given.objectives) != 1 or isinstance(next(iter(given.objectives.values())), vocs.ExploreObjective):
            raise InputError("TrackGenerator needs exactly one objective, to MINIMIZE or MAXIMIZE")
        if given.has_contextual_variables:
            raise InputError("TrackGenerator takes no contextual variable")

    def suggest(self, num_points: int | None = None) -> list[Point]:
        if num_points not in (None, 1):
            raise InputError(f"TrackGenerator suggests one point at a time, not {num_points}")
        if self._earlier:
            self._earlier.sort(key=lambda result: result[0], reverse=self._options["maximise"])
            self._options.setdefault("prior", [setting for _, setting in self._earlier[:_MOST_PRIORS]])
            self.tuner = Tuner(**self._options)
        self._earlier, self._pending = None, self.tuner.ask()
        return [self._point_of(self._pending)]

    def ingest(self, results: list[Point]) -> None:
        """Results from before the first suggestion are a prior. Later ones count only if they answer a suggestion."""
        for result in results:
            reading, setting, margin = result.get(self._objective), self._setting_of(result), self._margin(result)
            within = all(limit.check(result.get(name, math.nan)) for name, limit in self.vocs.constraints.items())
            if self._earlier is not None:
                if setting and within and reading is not None and math.isfinite(reading):
                    self._earlier.append((reading, setting))
            elif setting == self._pending:
                self.tuner.tell(reading, within_limits=within or reading is None or math.isnan(reading), margin=margin)
                self._pending = None

    @property
    def best(self) -> Point | None:
        """The best point known, or None while no peak has been seen."""
        return None if self.tuner.best is None else self._point_of(self.tuner.best)

    def _point_of(self, setting: Point) -> Point:
        fixed = {name: values[0] for name, values in self._values.items()}
        tuned = {name: self._values[name][at] if name in self._by_place else at for name, at in setting.items()}
        return fixed | tuned | {name: constant.value for name, constant in self.vocs.constants.items()}

    def _setting_of(self, point: Point) -> Point | None:
        """The nearest on the axes, since a framework may have stored the point in fewer bits."""
        setting = {}
        for name in self._options["axes"]:
            values = self._values[name]
            if name not in self._by_place:
                above = bisect.bisect(values, point[name], lo=1, hi=len(values) - 1)
                setting[name] = values[above - (2 * point[name] < values[above - 1] + values[above])]
            elif point[name] in values:
                setting[name] = values.index(point[name])
            else:
                return None
        return setting

    def _margin(self, result: Point) -> float | None:
        """How far within the nearest constraint the result is."""
        margins = []
        for name, limit in self.vocs.constraints.items():
            value = result.get(name, math.nan)
            if isinstance(limit, vocs.BoundsConstraint):
                margins += [value - limit.range[0], limit.range[1] - value]
            else:
                margins.append((limit.value - value) * (1 if isinstance(limit, vocs.LessThanConstraint) else -1))
        return min(margins) if margins and np.isfinite(margins).all() else None


def _maximises(objective: Any) -> bool:
    return isinstance(objective, vocs.MaximizeObjective)


def _values_of(variable: Any, steps: int) -> list[Any]:
    if isinstance(variable, vocs.DiscreteVariable):
        return sorted(variable.values, key=None if _are_numbers(variable.values) else repr)
    low, high = variable.domain
    if variable.dtype is not None and np.issubdtype(np.dtype(variable.dtype), np.integer):
        return list(range(math.ceil(low), math.floor(high) + 1, math.ceil((high - low + 1) / MOST_VALUES)))
    return np.linspace(low, high, steps).tolist()


def _are_numbers(values: Any) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
