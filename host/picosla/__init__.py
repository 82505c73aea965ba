"""picosla."""
