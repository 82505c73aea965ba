"""The surveyor (SatMAS): agents on a blackboard choose which settings to probe, or which patterns to train on."""

from picosla.extras import lazy_names

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_names(__name__, __file__, "agents")
