"""Runs: their settings, their capture from a board, and their logs."""
