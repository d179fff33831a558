"""The rendered archive, in SQLite: one writer at a time, and readers in any process."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import zstandard

from overlay.contract import SourceError, visible

from .model import Summary
from .pages import Page

FORMAT = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE archive (synced_at REAL NOT NULL);
INSERT INTO archive VALUES (0);
CREATE TABLE projects (cwd TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE transcripts (
    key INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE,
    stamp TEXT, project TEXT, id TEXT UNIQUE, summary BLOB
);
CREATE TABLE checkpoints (
    transcript INTEGER PRIMARY KEY REFERENCES transcripts ON DELETE CASCADE, state BLOB
);
CREATE TABLE records (
    transcript INTEGER REFERENCES transcripts ON DELETE CASCADE, id TEXT, message INTEGER,
    PRIMARY KEY (transcript, id)
) WITHOUT ROWID;
CREATE TABLE texts (
    transcript INTEGER REFERENCES transcripts ON DELETE CASCADE, is_output INTEGER, number INTEGER,
    name TEXT, title TEXT, first INTEGER, last INTEGER, time REAL, size INTEGER, digest TEXT, zstd BLOB,
    PRIMARY KEY (transcript, is_output, number)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_SUMMARY = msgspec.msgpack.Decoder(Summary)


class Transcript(NamedTuple):
    key: int
    path: str
    project: str
    id: str
    summary: Summary


class StoredText(NamedTuple):
    """A page or an output."""

    transcript: int
    is_output: bool
    number: int
    name: str
    title: str
    first: int
    last: int
    time: float | None
    size: int
    digest: str


def digest(data: bytes | bytearray) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def synced_at(self) -> float | None:
        """When a pass over all transcripts last ended: 0 if none has, and None if there is no store."""
        if not self.path.exists() or self._query("PRAGMA user_version") == [(0,)]:
            return None
        return float(self._query("SELECT synced_at FROM archive")[0][0])

    def transcripts(self) -> list[Transcript]:
        rows = self._query("SELECT key, path, project, id, summary FROM transcripts ORDER BY path")
        return [
            Transcript(key, os.fsdecode(path), project, id, _SUMMARY.decode(summary))
            for key, path, project, id, summary in rows
        ]

    def texts(self, transcript: int, is_output: bool) -> list[StoredText]:
        columns = ", ".join(StoredText._fields)
        query = f"SELECT {columns} FROM texts WHERE transcript = ? AND is_output = ? ORDER BY number"
        return [StoredText(*row) for row in self._query(query, transcript, is_output)]

    def read(self, text: StoredText) -> str:
        """The text as it was when listed: a page that has grown since still starts with it."""
        query = "SELECT zstd FROM texts WHERE transcript = ? AND is_output = ? AND number = ?"
        for (packed,) in self._query(query, text.transcript, text.is_output, text.number):
            with self._explaining():
                return zstandard.decompress(packed)[: text.size].decode()
        raise SourceError("the transcript was rewritten or deleted during the read", "Read it again.")

    @contextmanager
    def writing(self) -> Iterator["Writer"]:
        """The caller must be the sole writer."""
        self.path.touch(0o600)
        with self._explaining(), closing(self._connect()) as db:
            if db.execute("PRAGMA user_version").fetchone() == (0,):
                db.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
            yield Writer(db)

    def close(self) -> None:
        with self._lock:
            if self._reader:
                self._reader.close()
            self._reader = None

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._explaining():
            self._reader = self._reader or self._connect()
            return self._reader.execute(sql, values).fetchall()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, check_same_thread=False)
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) not in (0, FORMAT):
            db.close()
            raise SourceError(
                f"{self.path} has format {version}, and this version of ctxfs reads format {FORMAT}",
                "Upgrade ctxfs, or move that file away to index the transcripts again.",
            )
        return db

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zstandard.ZstdError) as error:
            raise SourceError(
                f"the session store {self.path} failed: {error}",
                "Check the free disk space. If the file is damaged, move it away and mount again.",
            ) from error


class Writer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.compressor = zstandard.ZstdCompressor(level=1)

    def stamps(self) -> dict[str, str]:
        return {os.fsdecode(path): stamp for path, stamp in self.db.execute("SELECT path, stamp FROM transcripts")}

    def remove(self, path: str) -> None:
        self.db.execute("DELETE FROM transcripts WHERE path = ?", [os.fsencode(path)])

    def mark_synced(self, time: float) -> None:
        self.db.execute("UPDATE archive SET synced_at = ?", [time])
        self.db.commit()


class Entry:
    """One transcript's rows, open for writing. Nothing shows until `commit`."""

    def __init__(self, writer: Writer, path: str) -> None:
        self.writer = writer
        self.db = writer.db
        self.path = path
        self._open()

    def _open(self) -> None:
        path, blank = os.fsencode(self.path), msgspec.msgpack.encode(Summary())
        self.db.execute("INSERT OR IGNORE INTO transcripts (path, summary) VALUES (?, ?)", [path, blank])
        self.key, summary, state = self.db.execute(
            "SELECT key, summary, state FROM transcripts LEFT JOIN checkpoints ON transcript = key WHERE path = ?",
            [path],
        ).fetchone()
        self.summary = _SUMMARY.decode(summary)
        self.state: bytes | None = state and zstandard.decompress(state)

    def clear(self) -> None:
        """Start again under a new key, so that no reader mixes the old text with the new."""
        self.writer.remove(self.path)
        self._open()

    def is_new(self, record_id: str, number: int) -> bool:
        values = (self.key, visible(record_id), number)
        return self.db.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?)", values).rowcount == 1

    def save_page(self, page: Page) -> None:
        self._save(False, f"{page.number:03}.md", page)

    def save_output(self, name: str, output: Page) -> None:
        self._save(True, name, output)

    def _save(self, is_output: bool, name: str, page: Page) -> None:
        place = (self.key, is_output, page.number, name, page.opening, page.first, page.last, page.time)
        values = (*place, len(page.body), digest(page.body), self.writer.compressor.compress(page.body))
        self.db.execute("INSERT OR REPLACE INTO texts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def claim_names(self, project: str, id: str) -> None:
        """The first to want a name keeps it. A later one gets a suffix from its own directory or path."""
        cwd = self.summary.cwd
        for name in (project, f"{project}-{digest(cwd.encode())[:6]}", digest(cwd.encode())):
            self.db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?)", [cwd, name])
        self.db.execute(
            "UPDATE transcripts SET project = (SELECT name FROM projects WHERE cwd = ?) WHERE key = ?",
            [cwd, self.key],
        )
        if self.db.execute("SELECT 1 FROM transcripts WHERE id = ? AND key != ?", [id, self.key]).fetchone():
            id += digest(os.fsencode(self.path))[:8]
        self.db.execute("UPDATE transcripts SET id = ? WHERE key = ?", [id, self.key])

    def commit(self, state: bytes, stamp: str) -> None:
        summary = msgspec.msgpack.encode(self.summary)
        self.db.execute("UPDATE transcripts SET summary = ?, stamp = ? WHERE key = ?", [summary, stamp, self.key])
        packed = self.writer.compressor.compress(state)
        self.db.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", [self.key, packed])
        self.db.commit()
