"""The trials of Neville, Chrystall and Mars (1979), run again and set beside what their report says."""
