"""picosla firmware: serve the host until Ctrl-C. `picosla flash` replaces this file."""

import gc

# Collect often while the modules load. Otherwise their garbage leaves 25 kB of the heap in small holes.
gc.threshold(4096)  # type: ignore[attr-defined]
from picosla_fw.server import serve  # noqa: E402

gc.threshold(-1)  # type: ignore[attr-defined]
serve()
