"""The picosla firmware. docs/code-overview.md says how it is built for the board, CPython and numba."""
