"""Finding, flashing and talking to a board."""
