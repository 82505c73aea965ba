"""The surveyor (SatMAS): agents on a blackboard choose which settings to probe, or which patterns to train on."""

from typing import TYPE_CHECKING

from picosla.lazy import exports

if TYPE_CHECKING:
    from picosla.agents.surveyor.choices import METHODS as METHODS
    from picosla.agents.surveyor.experts import MixtureOfExperts as MixtureOfExperts
    from picosla.agents.surveyor.experts import MixtureOfExpertsClassifier as MixtureOfExpertsClassifier
    from picosla.agents.surveyor.figure import plot_survey as plot_survey
    from picosla.agents.surveyor.optimisers import minimise as minimise
    from picosla.agents.surveyor.patterns import select_patterns as select_patterns
    from picosla.agents.surveyor.surveying import Survey as Survey
    from picosla.agents.surveyor.surveying import survey as survey

_HOMES = {
    "METHODS": "choices",
    "MixtureOfExperts": "experts",
    "MixtureOfExpertsClassifier": "experts",
    "Survey": "surveying",
    "minimise": "optimisers",
    "plot_survey": "figure",
    "select_patterns": "patterns",
    "survey": "surveying",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
