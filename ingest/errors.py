"""The error that users are meant to see."""


class KbzooError(Exception):
    """A mistake in the user's files or options. The command line prints the message alone."""
