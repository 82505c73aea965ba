"""The advisor, after Joshi's PYTHIA: which scheme, which rates, on which machine."""

from typing import TYPE_CHECKING

from picosla.lazy import exports

if TYPE_CHECKING:
    from picosla.agents.advisor.advising import advise as advise
    from picosla.agents.advisor.fuzzy import FuzzyMinMax as FuzzyMinMax
    from picosla.agents.advisor.knowledge import KnowledgeBase as KnowledgeBase
    from picosla.agents.advisor.peers import Peers as Peers
    from picosla.agents.advisor.selectors import Advisor as Advisor
    from picosla.agents.advisor.utility import reasonableness as reasonableness

# Imported on first use: scikit-learn takes longer to load than the command takes to answer.
_HOMES = {
    "Advisor": "selectors",
    "FuzzyMinMax": "fuzzy",
    "KnowledgeBase": "knowledge",
    "Peers": "peers",
    "advise": "advising",
    "reasonableness": "utility",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
