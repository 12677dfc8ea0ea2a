"""The command line: `python -m ddpg_lab`, or `ddpg` once installed."""

import os
import sys
from collections.abc import Sequence

from .cli import parser


def main(argv: Sequence[str] | None = None) -> int:
    # `!ddpg` inherits its kernel's backend, which may not be installed here. Our plots need none.
    os.environ.pop("MPLBACKEND", None)
    return parser.main(argv)


if __name__ == "__main__":
    sys.exit(main())
