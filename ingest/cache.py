"""The user's cache folder, and what is kept there so that no text is parsed or encoded twice."""

import hashlib
import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs

KEEP_DAYS = 90  # since a value was last used. A limit on size would evict what a large corpus needs next
logger = logging.getLogger("kbzoo")
_reported: set[Path] = set()


def cache_folder() -> Path:
    return Path(os.environ.get("KBZOO_CACHE") or platformdirs.user_cache_dir("kbzoo"))


class Cache:
    """Bytes by the text that they were computed from. A cache that cannot be used costs only time.

    Args:
        name: of the SQLite file, which processes share. Change it with the format of the values.
        model: tells the values of one parser or encoder from those of all others.
    """

    def __init__(self, name: str, model: str) -> None:
        self._file = cache_folder() / f"{name}.sqlite"
        self._model = model.encode()

    def get(self, texts: Iterable[bytes]) -> dict[bytes, bytes]:
        """The values that are stored, of those asked for."""
        found, stale = {}, []
        query = "SELECT value, day FROM blobs JOIN uses USING (key) WHERE key = ?"
        with self._tolerating_failure(), self._connect() as database:
            database.execute("BEGIN")
            for text in texts:
                for value, day in database.execute(query, (self._key(text),)):
                    found[text] = value
                    if day < _today():
                        stale.append(text)
            database.commit()  # A reader that turns writer is refused at once if another process writes.
            with database:
                self._mark_used(database, stale)
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Store each text's value, in the room of those that have long gone unused."""
        with self._tolerating_failure(), self._connect() as database, database:
            oldest = (_today() - KEEP_DAYS,)
            database.execute("DELETE FROM blobs WHERE key IN (SELECT key FROM uses WHERE day < ?)", oldest)
            database.execute("DELETE FROM uses WHERE day < ?", oldest)
            rows = ((self._key(text), value) for text, value in values.items())
            database.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", rows)
            self._mark_used(database, values)

    def _mark_used(self, database: sqlite3.Connection, texts: Iterable[bytes]) -> None:
        database.executemany(
            "REPLACE INTO uses VALUES (?, ?)", ((self._key(text), _today()) for text in texts)
        )

    def _key(self, text: bytes) -> bytes:
        return hashlib.blake2b(self._model + b"\n" + text, digest_size=16).digest()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        if not self._file.exists():
            self._file.touch()  # SQLite itself would not let the group write, whatever the umask.
        with closing(sqlite3.connect(self._file, timeout=60)) as database:
            # Days have their own table, since changing a row would rewrite its value too.
            database.execute("CREATE TABLE IF NOT EXISTS blobs (key BLOB PRIMARY KEY, value BLOB)")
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
