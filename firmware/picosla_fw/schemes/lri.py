"""Linear reward-inaction: the rule of lrp.py with β = 1, so that a penalty changes nothing."""

from picosla_fw.schemes import Scheme
from picosla_fw.schemes.lrp import ADDIE_OPTIONS, cost

SCHEME = Scheme(
    revision=1,
    summary="the 1979 automaton, learning only from rewards",
    kernel="lrp",
    cost=cost,
    options=ADDIE_OPTIONS,
)
