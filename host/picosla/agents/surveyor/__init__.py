"""The surveyor (SatMAS): agents on a blackboard choose which settings to probe, or which patterns to train on."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so that commands start fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
