from .choices import METHODS as METHODS
from .experts import MixtureOfExperts as MixtureOfExperts
from .experts import MixtureOfExpertsClassifier as MixtureOfExpertsClassifier
from .figure import plot_survey as plot_survey
from .optimisers import minimise as minimise
from .patterns import select_patterns as select_patterns
from .surveying import Survey as Survey
from .surveying import survey as survey
