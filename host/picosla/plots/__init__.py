"""Figures of tables and runs."""
