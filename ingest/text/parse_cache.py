"""Parses kept by pipeline and sentence, so that no sentence is parsed twice."""

import hashlib
import json
import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from ingest.text.pipeline import cache_folder
from ingest.text.records import Parse

_FORMAT = 1
logger = logging.getLogger("kbzoo")
_reported: set[Path] = set()


class ParseCache:
    """One SQLite file that processes share. A cache that cannot be used costs time, not the ingest."""

    def __init__(self, name: str) -> None:
        self._file = cache_folder() / "parses" / f"{name}-{_FORMAT}.sqlite"

    def get(self, texts: Iterable[str]) -> dict[str, Parse]:
        """The parses that are stored, of those asked for."""
        parses = {}
        with self._tolerating_failure(), self._connect() as database:
            database.execute("BEGIN")
            for text in texts:
                for (blob,) in database.execute("SELECT parse FROM parses WHERE key = ?", (_key(text),)):
                    *tree, named = json.loads(zlib.decompress(blob))
                    parses[text] = Parse._make([*tree, [tuple(span) for span in named]])
        return parses

    def put(self, parses: Mapping[str, Parse]) -> None:
        rows = [(_key(text), zlib.compress(json.dumps(parse).encode(), 1)) for text, parse in parses.items()]
        with self._tolerating_failure(), self._connect() as database, database:
            database.executemany("INSERT OR IGNORE INTO parses VALUES (?, ?)", rows)

    def _connect(self) -> closing[sqlite3.Connection]:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._file, timeout=60)
        try:
            database.execute("CREATE TABLE IF NOT EXISTS parses (key BLOB PRIMARY KEY, parse BLOB)")
        except sqlite3.Error:
            database.close()
            raise
        return closing(database)

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, zlib.error) as error:
            if self._file not in _reported:
                _reported.add(self._file)
                logger.warning(
                    "Going on without the parse cache %s, which can be deleted: %s", self._file, error
                )


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
