"""Parses kept by pipeline and sentence, so that no sentence is parsed twice."""

import hashlib
import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from kbzoo.src.ingest.text.pipeline import cache_folder
from kbzoo.src.ingest.text.records import Parse

KEEP_DAYS = 90  # since a parse was last used. A limit on size would evict what a large corpus needs next
_FORMAT = 2
logger = logging.getLogger("kbzoo")
_reported: set[Path] = set()


class ParseCache:
    """One SQLite file that processes share. A cache that cannot be used costs time, not the ingest."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._file = cache_folder() / f"parses-{_FORMAT}.sqlite"

    def get(self, texts: Iterable[str]) -> dict[str, Parse]:
        """The parses that are stored, of those asked for."""
        parses, stale, today = {}, [], _today()
        with self._tolerating_failure(), self._connect() as database:
            database.execute("BEGIN")
            for text in texts:
                key = self._key(text)
                for blob, used in database.execute("SELECT parse, used FROM parses WHERE key = ?", (key,)):
                    *tree, named = json.loads(zlib.decompress(blob))
                    parses[text] = Parse._make([*tree, [tuple(span) for span in named]])
                    if used < today:
                        stale.append((today, key))
            database.commit()  # a reader that turns writer is refused at once if another process writes
            with database:
                database.executemany("UPDATE parses SET used = ? WHERE key = ?", stale)
        return parses

    def put(self, parses: Mapping[str, Parse]) -> None:
        """Store `parses`, in the room of those that have long gone unused."""
        today = _today()
        rows = [
            (self._key(text), zlib.compress(json.dumps(parse).encode(), 1), today)
            for text, parse in parses.items()
        ]
        with self._tolerating_failure(), self._connect() as database, database:
            database.execute("DELETE FROM parses WHERE used < ?", (today - KEEP_DAYS,))
            database.executemany("INSERT OR IGNORE INTO parses VALUES (?, ?, ?)", rows)

    def _key(self, text: str) -> bytes:
        return hashlib.blake2b(f"{self._name}\n{text}".encode(), digest_size=16).digest()

    def _connect(self) -> closing[sqlite3.Connection]:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._file, timeout=60)
        try:
            database.execute("CREATE TABLE IF NOT EXISTS parses (key BLOB PRIMARY KEY, parse BLOB, used INT)")
            database.execute("CREATE INDEX IF NOT EXISTS by_use ON parses (used)")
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


def _today() -> int:
    return int(time.time() // 86_400)
