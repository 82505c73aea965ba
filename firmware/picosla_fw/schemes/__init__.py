"""The learning schemes. The build makes one kernel from each module here.

A scheme's module has, in plain Python:

    FORMAT                                  the version of its saved state
    configure(options, actions, grid)       -> (its words by slot, the bytes of memory that it needs)

and, to be inlined into kernel.py, where `base` is the automaton's address and `state` its words:

    start(base, state, hints)               `hints` is an address, or 0 when nothing is known
    choose(base, state, bits)               -> an action that is not excluded
    learn(base, state, action, penalty, loss, bits)
    best(base, state)                       -> the action that it would name now
    branch_chance(base, state, node)        -> of 32768, or -1 if it keeps no such number

`penalty` is 0 or 1. `loss` runs from 0 to 65535: the scaled reading, or the penalty at full scale.
"""

from picosla_fw.dialect import Config

# Each scheme's module, and its options with their defaults.
_ADDIE = {"alpha": 0.437, "addie_bits": 12, "addie_clocks": None, "addie_noise": False}
SCHEMES: dict[str, tuple[str, Config]] = {
    "adaptive": ("adaptive", {}),
    "lrp": ("lrp", dict(_ADDIE, beta=0.992)),
    "lri": ("lrp", _ADDIE),
    "pursuit": ("pursuit", {"learning_rate": 0.02, "discretised": False}),
}
DEFAULT_SCHEME = "adaptive"
