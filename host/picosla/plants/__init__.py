"""Plant files: reading one, checking it, and making of it what the board is told."""
