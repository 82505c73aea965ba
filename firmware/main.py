"""picosla firmware: serve the host until Ctrl-C. `picosla flash` replaces this file."""

from picosla_fw.server import serve

serve()
