"""The planner: readable probabilistic rules about a plant, and plans from them. See docs/planner.md."""

from picosla.extras import lazy_names

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_names(__name__, __file__, "agents")
