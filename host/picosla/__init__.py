"""picosla: find and follow the best setting of noisy hardware with a Raspberry Pi Pico."""

from picosla.extras import lazy_names

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_names(
    __name__, __file__, {"BoardEnv": "agents", "reproduce": "sweep", "sweep": "sweep"}
)
