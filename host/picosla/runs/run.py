"""A run as it is read back: its records, its settings and how it ended."""
