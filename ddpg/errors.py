"""The one exception that means "fix your input"; the shell prints it without a traceback."""


class UserError(ValueError):
    """A problem that the user can mend, with a message that names its cause."""
