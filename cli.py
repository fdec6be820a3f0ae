"""Runs the `kbzoo` command from a clone."""

from kbzoo.__main__ import main

if __name__ == "__main__":
    main()
