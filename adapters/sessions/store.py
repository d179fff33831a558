"""The archive, in SQLite: one writer at a time, and readers in any process. It cannot be rebuilt."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import zstandard

from overlay.contract import Context, SourceError

from .journal import Journal
from .model import Summary

FORMAT = 1

_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE archive (id TEXT, revision INTEGER, synced_at REAL);
INSERT INTO archive VALUES (hex(randomblob(8)), 0, 0);
CREATE TABLE files (hash INTEGER PRIMARY KEY, stamp TEXT, problem TEXT, checkpoint BLOB);
CREATE INDEX problems ON files (problem) WHERE problem != '';
CREATE TABLE seen_paths (hash INTEGER PRIMARY KEY);
CREATE TABLE forgotten (hash INTEGER PRIMARY KEY);
CREATE TABLE projects (cwd TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE);

-- A session shows once it has an id. That, `project`, `month` and `under` (a key, or 0) never change.
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY AUTOINCREMENT, identity INTEGER NOT NULL UNIQUE, origin TEXT, version TEXT,
    project TEXT, month TEXT, under INTEGER, id TEXT UNIQUE, revision INTEGER, live_until REAL DEFAULT 0,
    own_id TEXT, parent TEXT, forked_from TEXT, shares_with INTEGER, messages INTEGER, ended REAL, summary BLOB
);
CREATE INDEX places ON sessions (under, project, month, ended, revision, live_until);
CREATE INDEX own_ids ON sessions (own_id);
CREATE INDEX parents ON sessions (parent) WHERE parent != '';
CREATE INDEX forks ON sessions (forked_from) WHERE forked_from != '';
CREATE INDEX sharers ON sessions (shares_with) WHERE shares_with > 0;
CREATE INDEX live ON sessions (live_until) WHERE live_until > 0;
CREATE INDEX unplaced ON sessions (messages) WHERE id IS NULL;

CREATE TABLE states (session INTEGER PRIMARY KEY, zstd BLOB);
CREATE TABLE records (
    hash INTEGER, session INTEGER, first INTEGER, last INTEGER, reply INTEGER, PRIMARY KEY (hash, session)
) WITHOUT ROWID;
CREATE TABLE occurrences (
    session INTEGER, file INTEGER, hash INTEGER, count INTEGER, PRIMARY KEY (session, file, hash)
) WITHOUT ROWID;
CREATE TABLE texts (
    session INTEGER, kind INTEGER, name TEXT, title TEXT, first INTEGER, last INTEGER, time REAL,
    size INTEGER, digest TEXT, is_echo INTEGER, zstd BLOB, PRIMARY KEY (session, kind, name)
);
CREATE TABLE journals (piece INTEGER PRIMARY KEY, session INTEGER, zstd BLOB);
CREATE INDEX pieces ON journals (session);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
TABLES_BY_SESSION = ("states", "records", "occurrences", "texts", "journals")
NO_LONGER_LIVE = "SELECT key FROM sessions WHERE live_until > 0 AND live_until < ?"
SUMMARY = msgspec.msgpack.Decoder(Summary)
_HASHER = hashlib.blake2b(digest_size=8)


class Kind(IntEnum):
    PAGE = 0
    OUTPUT = 1
    IMAGE = 2


class Archived(NamedTuple):
    """A session."""

    key: int
    origin: str
    project: str
    month: str
    under: int
    id: str
    revision: int  # It rises with every change here or in a subagent.
    live_until: float
    summary: Summary


class StoredText(NamedTuple):
    """A page, an output or an image."""

    session: int
    kind: int
    name: str
    title: str
    first: int
    last: int
    time: float | None
    size: int
    digest: str
    is_echo: bool


def digest(data: bytes | bytearray) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def hashed(text: str) -> int:
    hasher = _HASHER.copy()  # Quicker than making one.
    hasher.update(text.encode(errors="surrogatepass"))
    return int.from_bytes(hasher.digest(), signed=True)


def mark_changed(db: sqlite3.Connection, key: int = 0) -> None:
    """Give the archive, this session and those above it a new revision."""
    [(revision,)] = db.execute("UPDATE archive SET revision = revision + 1 RETURNING revision")
    while key:
        [(key,)] = db.execute("UPDATE sessions SET revision = ? WHERE key = ? RETURNING under", [revision, key])


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._decompressor = zstandard.ZstdDecompressor()

    def exists(self) -> bool:
        return self.path.exists() and self.query("PRAGMA user_version") != [(0,)]

    def sessions(self, condition: str, *values: object) -> list[Archived]:
        query = f"SELECT {', '.join(Archived._fields)} FROM sessions WHERE +id IS NOT NULL AND {condition}"
        return [Archived._make((*row[:-1], SUMMARY.decode(row[-1]))) for row in self.query(query, *values)]

    def address(self, session: Archived) -> list[str]:
        """The steps to it from the source's root."""
        for parent in self.sessions("key = ?", session.under) if session.under else ():
            return [*self.address(parent), "subagents", session.id]
        return [session.project, session.month, session.id]

    def texts(self, session: int, kind: Kind) -> list[StoredText]:
        query = f"SELECT {', '.join(StoredText._fields)} FROM texts WHERE session = ? AND kind = ?"
        return [StoredText(*row) for row in self.query(f"{query} ORDER BY first, length(name), name", session, kind)]

    def read(self, session: int, kind: int, name: str) -> bytes:
        query = "SELECT zstd FROM texts WHERE session = ? AND kind = ? AND name = ?"
        for (packed,) in self.query(query, session, kind, name):
            return self._unpacked(packed)
        raise SourceError("this session was forgotten just now")

    def journal(self, session: int) -> Journal:
        pieces = self.query("SELECT zstd FROM journals WHERE session = ? ORDER BY piece", session)
        return Journal(self._unpacked(packed) for (packed,) in pieces)

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._explaining():
            self._reader = self._reader or self._connect()
            return self._reader.execute(sql, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """The caller must be the sole writer. What it does not commit is undone."""
        if not self.path.exists():
            self.path.touch(0o600)
        with self._explaining(), closing(self._connect()) as db:
            if db.execute("PRAGMA user_version").fetchone() == (0,):
                db.executescript(_SCHEMA)
            # A session must be on disk for sure before its agent deletes the original.
            db.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 4000")
            yield db

    def close(self) -> None:
        with self._lock:
            if self._reader:
                self._reader.close()
            self._reader = None

    def _unpacked(self, packed: bytes) -> bytes:
        with self._lock, self._explaining():
            return self._decompressor.decompress(packed)

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) not in (0, FORMAT):
            db.close()
            raise SourceError(
                f"{self.path} has format {version}, and this version of ctxfs reads format {FORMAT}",
                "Upgrade ctxfs. The archive was not changed.",
            )
        return db

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zstandard.ZstdError) as error:
            raise SourceError(
                f"the session archive {self.path} failed: {error}",
                "Check the free disk space. Keep the file, which may hold the only copy of old sessions: "
                "if it is damaged, restore a backup or use the .recover command of sqlite3.",
            ) from error


def archive_of(context: Context) -> Store:
    return Store(context.data_dir / "sessions.sqlite")
