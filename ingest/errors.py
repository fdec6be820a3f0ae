"""The error that users are meant to see."""

import difflib
from collections.abc import Iterable


class KbzooError(Exception):
    """A mistake in the user's files or options. The command line prints the message alone."""


def did_you_mean(name: object, choices: Iterable[str]) -> str:
    """The end of a message about a wrong `name`: the nearest of `choices`, or all if none is near."""
    choices = list(choices)
    near = difflib.get_close_matches(str(name), choices, n=1)
    return f"did you mean {near[0]}?" if near else f"choose from {', '.join(choices)}"
