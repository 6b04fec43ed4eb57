"""The error that users see."""


class MettleError(Exception):
    """A problem the user can act on. The command line prints the message as one line, with no traceback."""
