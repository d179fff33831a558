"""What each path last held, so that sizes and mtimes outlive the bytes and the daemon."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from overlay.contract import make_private

log = logging.getLogger(__name__)

MAX_STAMPS = 2_000_000
# No write-ahead log: SQLite maps part of one, and would end the process if that were cut short.
_SCHEMA = f"""
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS stamps (folder, name, version, digest, size, mtime_ns, UNIQUE (folder, name));
    CREATE TABLE IF NOT EXISTS aliases (alias PRIMARY KEY, meaning);
    DELETE FROM stamps WHERE rowid < (SELECT max(rowid) FROM stamps) - {MAX_STAMPS};
"""


class Stamp(NamedTuple):
    version: str | None
    digest: str
    size: int
    mtime_ns: int


class Stamps:
    """Only a cache: when it cannot be used, it knows nothing and files are rendered again."""

    def __init__(self, cache_dir: Path) -> None:
        self.path = cache_dir / "stamps-1.sqlite"
        self._db: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def of_folder(self, folder: str) -> dict[str, Stamp]:
        rows = self._select("SELECT name, version, digest, size, mtime_ns FROM stamps WHERE folder = ?", folder)
        return {os.fsdecode(row[0]): Stamp(*row[1:]) for row in rows}

    def of_file(self, folder: str, name: str) -> Stamp | None:
        query = "SELECT version, digest, size, mtime_ns FROM stamps WHERE folder = ? AND name = ?"
        return next((Stamp(*row) for row in self._select(query, folder, name)), None)

    def save(self, folder: str, stamps: Iterable[tuple[str, Stamp]]) -> None:
        if rows := [(os.fsencode(folder), os.fsencode(name), *stamp) for name, stamp in stamps]:
            self._use(lambda db: db.executemany("REPLACE INTO stamps VALUES (?, ?, ?, ?, ?, ?)", rows))

    def erase(self, folder: str) -> None:
        """Names hold titles, so leave no trace in free pages."""
        script = "PRAGMA secure_delete = ON; DELETE FROM stamps WHERE instr(folder, x'{}') = 1; VACUUM"
        self._use(lambda db: db.executescript(script.format(os.fsencode(folder).hex())))

    def remember(self, alias: str, meaning: str) -> None:
        """Keep what a shortened name stands for."""
        self._use(lambda db: db.execute("REPLACE INTO aliases VALUES (?, ?)", (os.fsencode(alias), meaning)))

    def recall(self, alias: str) -> str | None:
        return next((row[0] for row in self._select("SELECT meaning FROM aliases WHERE alias = ?", alias)), None)

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _select(self, query: str, *names: str) -> list[Any]:
        return self._use(lambda db: db.execute(query, [os.fsencode(name) for name in names]))

    def _use(self, statement: Callable[[sqlite3.Connection], sqlite3.Cursor]) -> list[Any]:
        with self._lock:
            try:
                if self._db is None:
                    make_private(self.path.parent)
                    self._db = sqlite3.connect(self.path, check_same_thread=False)
                    self._db.executescript(_SCHEMA)
                with self._db:
                    return statement(self._db).fetchall()
            except (sqlite3.Error, OSError) as error:
                log.warning("cannot use %s: %s", self.path, error)
                self._disconnect()
                if type(error) is sqlite3.DatabaseError:  # Corrupt, where its subclasses mean busy or full.
                    for suffix in ("", "-journal"):
                        Path(f"{self.path}{suffix}").unlink(missing_ok=True)
                return []

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None
