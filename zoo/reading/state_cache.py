"""Token states kept by encoder and text, so that no text is encoded twice."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from kbzoo.src.ingest.text.parse_cache import KEEP_DAYS
from kbzoo.src.ingest.text.pipeline import cache_folder

logger = logging.getLogger("kbzoo")
_reported: set[Path] = set()


class StateCache:
    """One SQLite file that processes share. A cache that cannot be used costs time, not the fit.

    Args:
        encoder: tells this encoder's states from all others.
    """

    def __init__(self, encoder: str) -> None:
        self._encoder = encoder.encode()
        self._file = cache_folder() / "states-1.sqlite"

    def get(self, texts: Iterable[bytes]) -> dict[bytes, bytes]:
        """The states that are stored, of those asked for."""
        found = {}
        with self._tolerating_failure(), self._connect() as database:
            for text in texts:
                for (states,) in database.execute(
                    "SELECT states FROM states WHERE key = ?", (self._key(text),)
                ):
                    found[text] = states
            with database:
                self._mark_used(database, found)
        return found

    def put(self, states: Mapping[bytes, bytes]) -> None:
        """Store the `states` of each text, in the room of those that have long gone unused."""
        with self._tolerating_failure(), self._connect() as database, database:
            oldest = (_today() - KEEP_DAYS,)
            database.execute("DELETE FROM states WHERE key IN (SELECT key FROM uses WHERE day < ?)", oldest)
            database.execute("DELETE FROM uses WHERE day < ?", oldest)
            rows = ((self._key(text), blob) for text, blob in states.items())
            database.executemany("INSERT OR IGNORE INTO states VALUES (?, ?)", rows)
            self._mark_used(database, states)

    def _mark_used(self, database: sqlite3.Connection, texts: Iterable[bytes]) -> None:
        database.executemany(
            "REPLACE INTO uses VALUES (?, ?)", ((self._key(text), _today()) for text in texts)
        )

    def _key(self, text: bytes) -> bytes:
        return hashlib.blake2b(self._encoder + b"\n" + text, digest_size=16).digest()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        if not self._file.exists():
            self._file.touch()  # SQLite itself would not let the group write, whatever the umask
        with closing(sqlite3.connect(self._file, timeout=60)) as database:
            # Days have their own table, since changing a row would rewrite its states too.
            database.execute("CREATE TABLE IF NOT EXISTS states (key BLOB PRIMARY KEY, states BLOB)")
            database.execute("CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, day INT)")
            database.execute("CREATE INDEX IF NOT EXISTS by_day ON uses (day)")
            yield database

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if self._file not in _reported:
                _reported.add(self._file)
                logger.warning("Going on without the cache %s, which can be deleted: %s", self._file, error)


def _today() -> int:
    return int(time.time() // 86_400)
