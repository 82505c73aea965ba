"""Turns the firmware source into code for the board, for CPython and for numba."""
