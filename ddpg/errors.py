"""Telling the user: an error that they can mend, or a note on what does not go as they asked."""

import sys

from tqdm import tqdm


class UserError(ValueError):
    """A problem that the user can mend, with a message that names its cause."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback."""
        return [f"\x1b[31mUserError\x1b[0m: {self}"]


def note(text: str) -> None:
    """One line, above any progress bar. A shell's stdout is kept for results."""
    tqdm.write(f"Note: {text}", file=sys.stdout if "ipykernel" in sys.modules else sys.stderr)
