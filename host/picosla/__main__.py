"""`python -m picosla` is the `picosla` command."""

from picosla.cli import main

if __name__ == "__main__":
    main()
