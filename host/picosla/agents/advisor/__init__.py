"""The advisor, after Joshi's PYTHIA: which scheme, which rates, on which machine."""

from picosla.extras import lazy_names

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_names(__name__, __file__, "agents")
