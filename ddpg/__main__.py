"""The command line: `python -m ddpg`, or `ddpg` once installed."""

import sys

from .cli.parser import main

if __name__ == "__main__":
    sys.exit(main())
