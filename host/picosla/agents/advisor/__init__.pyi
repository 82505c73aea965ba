from .advising import advise as advise
from .fuzzy import FuzzyMinMax as FuzzyMinMax
from .knowledge import KnowledgeBase as KnowledgeBase
from .own_cases import Cases as Cases
from .peers import Peers as Peers
from .selectors import Advisor as Advisor
from .utility import reasonableness as reasonableness
