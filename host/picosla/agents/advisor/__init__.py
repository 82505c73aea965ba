"""The advisor, after Joshi's PYTHIA: which scheme, which rates, on which machine."""

import importlib
from typing import TYPE_CHECKING, Any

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


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
