"""The entity that a document's title names."""

from collections.abc import Sequence
from functools import cached_property

from kbzoo.src.ingest.names import fold


class Titles:
    """Whole names of the entities `ids`, however they are spelt."""

    def __init__(self, ids: Sequence[str], names: Sequence[Sequence[str]]) -> None:
        self._ids = ids
        self._names = names

    def entity(self, title: str) -> str | None:
        """The id of the only entity with this name."""
        key = fold(title)
        # "12.txt" and "b.txt" are a series of files, even in a KB with such ids.
        if not any(map(str.isalpha, key)) or (len(key) == 1 and key.isascii()):
            return None
        return self._bearers.get(key)

    @cached_property
    def _bearers(self) -> dict[str, str | None]:
        bearers: dict[str, str | None] = {}
        for id_, names in zip(self._ids, self._names, strict=True):
            for key in set(map(fold, names)):
                bearers[key] = None if key in bearers else id_
        return bearers
