"""How a dependency path is written: `[XXX]:<-nsubj>:founded:<dobj>:[YYY]`.

Words and arcs alternate, and a minus marks a step up to the head. Words and arcs may hold colons, and words
may hold angle brackets. Both patterns mean the same in Python's `re`, in polars and in RE2.
"""

import re
from collections.abc import Sequence

SUBJECT = "[XXX]"
OBJECT = "[YYY]"

# One arc with its two colons. Replace each match by TAB, group 1, TAB and split on TAB to tokenise.
TOKEN_PATTERN = r":(<[^<>\t\n]+>):"
_BETWEEN = r":<[^<>\t\n]+>:(?:[^\t\n]+:<[^<>\t\n]+>:)?"
PATH_PATTERN = rf"^(?:\[XXX\]{_BETWEEN}\[YYY\]|\[YYY\]{_BETWEEN}\[XXX\])$"

_ARC = re.compile(TOKEN_PATTERN)
_NOT_IN_ARCS = re.compile(r"[<>\s]|^-")
# An underscore between `:` and `<` keeps a word from opening an arc.
_NOT_IN_WORDS = re.compile(r"\s+|(?<=:)(?=<)")


def arc(label: str, *, up: bool = False) -> str:
    """The token for a step along the dependency `label`: down to the dependent, or `up` to the head."""
    return f"<{'-' * up}{_NOT_IN_ARCS.sub('_', label) or 'dep'}>"


def word(text: str) -> str:
    """The token for a word on a path."""
    return _NOT_IN_WORDS.sub("_", text.lower()) or "_"


def write(tokens: Sequence[str]) -> str:
    """The path through `tokens`: arcs and words in turn, with an arc at each end."""
    return ":".join((SUBJECT, *tokens, OBJECT))


def tokenize(path: str) -> list[str]:
    """The words and arcs of `path` in order, with the two placeholders."""
    return _ARC.split(path)
