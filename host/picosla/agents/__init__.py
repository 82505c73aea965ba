"""Four agents from four papers, each a package that builds on the library."""
