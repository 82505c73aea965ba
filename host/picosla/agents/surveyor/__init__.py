"""The surveyor (SatMAS): agents on a blackboard choose which settings to probe, or which patterns to train on."""

from picosla.agents.surveyor.blackboard import METHODS
from picosla.agents.surveyor.experts import MixtureOfExperts, MixtureOfExpertsClassifier
from picosla.agents.surveyor.figure import plot_survey
from picosla.agents.surveyor.optimisers import minimise
from picosla.agents.surveyor.patterns import select_patterns
from picosla.agents.surveyor.surveying import Survey, survey

__all__ = [
    "METHODS",
    "MixtureOfExperts",
    "MixtureOfExpertsClassifier",
    "Survey",
    "minimise",
    "plot_survey",
    "select_patterns",
    "survey",
]
