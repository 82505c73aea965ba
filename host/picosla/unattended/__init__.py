"""The history that a board keeps while it runs by itself: reading it, dating it and showing it."""
