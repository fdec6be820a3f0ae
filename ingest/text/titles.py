"""The entity that a document's title names."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

_SEPARATORS = re.compile(r"[\s_-]+")


class Titles:
    """Whole names of the entities `ids`, whatever their letter case, hyphens and underscores."""

    def __init__(self, ids: Sequence[str], names: Sequence[Sequence[str]]) -> None:
        self._ids = ids
        self._names = names

    def entity(self, title: str) -> str | None:
        """The id of the only entity with this name."""
        key = _key(title)
        # "12.txt" and "b.txt" are a series of files, even in a KB with such ids.
        if not any(map(str.isalpha, key)) or (len(key) == 1 and key.isascii()):
            return None
        return self._bearers.get(key)

    @cached_property
    def _bearers(self) -> dict[str, str | None]:
        bearers: dict[str, str | None] = {}
        for id_, names in zip(self._ids, self._names, strict=True):
            for key in set(map(_key, names)):
                bearers[key] = None if key in bearers else id_
        return bearers


def _key(name: str) -> str:
    return _SEPARATORS.sub(" ", unicodedata.normalize("NFC", name).casefold()).strip()
