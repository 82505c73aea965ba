"""A survey's readings: how they become penalties from 0 to 1, and whether they can be trusted."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from picosla.agents.statistics import BY_CHANCE, depends_on
from picosla.agents.surveyor.algebra import Indices
from picosla.agents.surveyor.maps.blend import Blend
from picosla.agents.surveyor.maps.field import fit_field
from picosla.agents.surveyor.maps.tally import Tally
from picosla.runs.settings import Settings
from picosla.tables.table import Floats
from picosla.targets.wiring import SUPPLY_VOLTS

DECIMALS = 6

_MARGIN = 0.1  # of a fitted range at each end, because an action that was not probed may lie beyond those that were
_RAIL = 0.001  # an ADC reading within this share of an end of its range counts as saturated
_LEAST_SLOPE = 0.3  # of late responses against the map of the early ones; 1 for a steady plant, 0 for a dead sensor


class Scale:
    """Turns readings into *responses*, which the log of probes holds, and those into penalties.

    If the plant's range is known, it is the penalty, which lies outside 0 to 1 where the reading left the range.
    A FILE.py plant with no range may read in any unit, so its response is the reading itself.
    """

    def __init__(self, settings: Settings) -> None:
        self._plant, self._maximise = settings.plant, settings.maximise
        self.fitted = settings.plant == "user" and not settings.range
        self.column = "reading" if self.fitted else "penalty"
        self._range = settings.range or (0.0, SUPPLY_VOLTS if settings.plant == "adc" else 1.0)

    def responses(self, readings: Floats) -> Floats:
        return readings if self.fitted else self._placed(readings, *self._range).round(DECIMALS)

    def penalties(self, responses: Floats) -> Floats:
        return (self._placed(responses, *self.range(responses)) if self.fitted else responses).clip(0, 1)

    def range(self, responses: Floats) -> tuple[float, float]:
        """The readings that stand for the two ends of the map's scale. Readings that look like penalties keep 0:1."""
        if not self.fitted or not len(responses):
            return self._range
        low, high = float(responses.min()), float(responses.max())
        if low == high or (low > -_MARGIN / 2 and high < 1 + _MARGIN / 2 and high - low > _MARGIN):
            return self._range
        if np.isin(responses, (low, high)).all():
            return low, high
        # A few very bad readings, such as a mismatched antenna's SWR, must not flatten all the others.
        costs = -responses if self._maximise else responses
        best, usual, worst = np.quantile(costs, [0, 0.9, 1]).tolist()
        span = min(worst - best, 3 * (usual - best) or np.inf)
        good, bad = best - _MARGIN * span, best + (1 + _MARGIN) * span
        return (-bad, -good) if self._maximise else (good, bad)

    def saturated(self, responses: Floats) -> NDArray[np.bool_]:
        slack = _RAIL if self._plant == "adc" else 0
        return np.zeros(len(responses), bool) if self.fitted else (responses < slack) | (responses > 1 - slack)

    def verdict(self, grid: tuple[int, ...], actions: Indices, responses: Floats) -> tuple[str, str | None]:
        """The summary's `ending` and `error`. Only a survey that is `finished` may name a best action."""
        penalties = self.penalties(responses)
        beyond = self.saturated(responses) & (penalties < 0.5)
        if self._plant == "table" or (self._plant != "adc" and not beyond.any() and self._is_perfect(responses)):
            return "finished", None
        if _got_stuck(actions, penalties) or _signal_was_lost(grid, actions, penalties):
            return "no-signal", "the later readings no longer follow the action; check the sensor, and use --force"
        if not _tells_actions_apart(Tally.of(grid, actions, penalties), actions, penalties):
            cure = "the sensor's scale and --range" if self.saturated(responses).mean() > 0.5 else "the sensor"
            return "no-signal", f"the readings do not tell the actions apart; check {cure}, or raise --budget"
        tied = len(np.setdiff1d(actions[beyond], actions[~beyond]))
        if tied > (1 if np.any(responses < -_MARGIN / 2) else 3):  # noise alone takes a few just past the end
            return "saturated", f"{tied:,} actions read past the good end of the range; widen it, or attenuate"
        return "finished", None

    def _is_perfect(self, responses: Floats) -> bool:
        """True of a link that delivers every packet. Any action will then do."""
        return bool((responses == (self._maximise if self.fitted else 0)).all())

    def _placed(self, readings: Floats, low: float, high: float) -> Floats:
        return (high - readings if self._maximise else readings - low) / (high - low)


def _tells_actions_apart(tally: Tally, actions: Indices, penalties: Floats) -> bool:
    """True if repeated probes of an action agree, or if an action's neighbours predict it, by more than chance."""
    if depends_on(penalties, actions):
        return True
    if len(tally.actions) < 5 or not np.ptp(tally.means):
        return False
    agreement = np.corrcoef(fit_field(tally).left_out, tally.means)[0, 1]
    return bool(np.arctanh(min(agreement, 1 - 1e-9)) * np.sqrt(len(tally.actions) - 3) > -ndtri(BY_CHANCE))


def _got_stuck(actions: Indices, penalties: Floats) -> bool:
    """True if the probes end with one value repeated far more often than those actions' earlier probes allow."""
    stuck = int(np.argmax(penalties[::-1] != penalties[-1]))
    before = len(actions) - stuck
    earlier = penalties[:before][np.isin(actions[:before], actions[before:])]
    chance = (np.count_nonzero(earlier == penalties[-1]) + 3) / (len(earlier) + 3)
    return bool(chance**stuck < 1e-15)


def _signal_was_lost(grid: tuple[int, ...], actions: Indices, penalties: Floats) -> bool:
    """True if the last half, quarter, eighth … of the probes plainly fails to follow a map of the first two fifths."""
    early = 2 * len(actions) // 5
    if early < 16:
        return False
    tally = Tally.of(grid, actions[:early], penalties[:early])
    late, places = np.unique(actions[early:], return_inverse=True)
    mean, variance = Blend(tally, draft=True).at(late)
    expected, precision = mean[places], 1 / (variance + tally.noise(mean))[places]
    for count in (count for count in len(actions) >> np.arange(1, 6) if count >= 16):
        weights = precision[-count:]
        swings = expected[-count:] - np.average(expected[-count:], weights=weights)
        power = weights @ swings**2  # the slope's standard error is 1 / √power
        if (weights * swings) @ penalties[-count:] + 4 * np.sqrt(power) < _LEAST_SLOPE * power:
            return not depends_on(penalties[-count:], actions[-count:])
    return False
