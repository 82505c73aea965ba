"""Looking after a board: installing its firmware, and finding what is wrong with it."""
