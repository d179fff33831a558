"""The local copy: one SQLite file, with a table for each version of each resource.

A version's rows never change, so readers hold no transaction and a sync never disturbs them.
"""

import hashlib
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from overlay.contract import Column, SourceError

FORMAT = 1
KEPT_VERSIONS = 3  # Other processes may still be showing an earlier one.
_BATCH = 1000

Row = tuple[bytes, str, bytes]
"""A record's place in key order, its bucket (empty in a table) and its line of JSON."""

_SCHEMA = f"""
BEGIN;
CREATE TABLE states (resource TEXT PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE versions (age INTEGER PRIMARY KEY, resource TEXT NOT NULL, version TEXT NOT NULL UNIQUE);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Copy(msgspec.Struct):
    """What one whole pass over a resource found."""

    version: str
    rows: int
    bytes: int
    columns: list[Column]
    flaw: str  # Why some records were left out.


class State(msgspec.Struct):
    copy: Copy | None = None
    taken_at: float = 0
    finished_at: float = 0
    failure: str = ""  # Why the last pass failed.


class Damaged(SourceError):
    """The file is missing, corrupt or of another format."""


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise Damaged(f"the local copy is damaged or replaced: {error}", "read .refresh") from None
        raise SourceError(f"cannot use the local copy: {error}", "check the cache folder and its disk") from None


class Mirror:
    """Reads the file, from any thread. It keeps working if the file is deleted."""

    def __init__(self, path: Path) -> None:
        try:
            self.inode = path.stat().st_ino
        except FileNotFoundError:
            raise Damaged("there is no local copy", "read .refresh") from None
        self.lock = threading.Lock()
        with _explained():
            self.db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False
            )
        self.close = weakref.finalize(self, self.db.close)
        self.close.atexit = False

    def states(self) -> dict[str, State]:
        if self._query("PRAGMA user_version") != [(FORMAT,)]:
            raise Damaged("the local copy has another format", "read .refresh")
        try:
            saved = self._query("SELECT resource, state FROM states")
            return {name: msgspec.json.decode(state, type=State) for name, state in saved}
        except ValueError:
            raise Damaged("the local copy is damaged", "read .refresh") from None

    def buckets(self, copy: Copy) -> list[tuple[str, int]]:
        return self._query(f"SELECT bucket, count(*) FROM {copy.version} GROUP BY bucket")

    def bucket(self, copy: Copy, name: str) -> list[bytes]:
        query = f"SELECT line FROM {copy.version} WHERE bucket = ? ORDER BY place"
        return [line for (line,) in self._query(query, name)]

    def every(self, copy: Copy, step: int) -> Iterator[bytes]:
        """The line that follows each run of `step` lines."""
        query = f"SELECT place, line FROM {copy.version} WHERE place >= ? ORDER BY place LIMIT 1 OFFSET ?"
        low = b""
        while found := self._query(query, low, step):
            low, line = found[0]
            yield line

    def lines(self, copy: Copy, low: bytes, high: bytes, limit: int) -> Iterator[list[bytes]]:
        query = f"SELECT place, line FROM {copy.version} WHERE place >= ? AND place < ? ORDER BY place LIMIT ?"
        while found := self._query(query, low, high, min(limit, _BATCH)):
            yield [line for _, line in found]
            low, limit = found[-1][0] + b"\0", limit - len(found)

    def _query(self, query: str, *values: object) -> list[Any]:
        with self.lock, _explained():
            return self.db.execute(query, values).fetchall()


class Writer(Mirror):
    """Changes the file. Only the source's sole writer may make one."""

    @staticmethod
    def create(path: Path) -> None:
        """Start an empty mirror, in place of any earlier one."""
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in path.parent.glob("mirror-*"):
            old.unlink(missing_ok=True)
        with _explained(), closing(sqlite3.connect(path)) as db:
            db.executescript(f"PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; {_SCHEMA}")

    @contextmanager
    def draft(self, resource: str) -> Iterator["Draft"]:
        """A new version of a resource. Nothing of it is kept if the block fails."""
        with _explained(), self.db:
            self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0; BEGIN IMMEDIATE")
            yield Draft(self.db, resource)

    def save(self, resource: str, state: State) -> None:
        self._query("REPLACE INTO states VALUES (?, ?)", resource, msgspec.json.encode(state))


class Draft:
    def __init__(self, db: sqlite3.Connection, resource: str) -> None:
        self.db = db
        self.resource = resource
        self.digest = hashlib.sha256(resource.encode())
        self.rows = self.bytes = self.clashes = 0
        db.execute("CREATE TABLE draft (place BLOB NOT NULL UNIQUE, bucket TEXT, line BLOB NOT NULL)")

    def add(self, rows: Sequence[Row]) -> None:
        """Keep the first record of each key, and count the later ones that differ from it."""
        data = b"".join([row[2] for row in rows])
        self.digest.update(data)
        added = sum(self._insert(rows[at : at + _BATCH]) for at in range(0, len(rows), _BATCH))
        self.rows += added
        self.bytes += len(data) + len(rows)
        if added < len(rows):
            differs = "SELECT line != ? FROM draft WHERE place = ?"
            self.clashes += sum(self.db.execute(differs, (line, at)).fetchone()[0] for at, _, line in rows)

    def _insert(self, rows: Sequence[Row]) -> int:
        # One statement lets go of the GIL once, and sqlite3 binds a bytearray much faster than bytes.
        values = [value for at, bucket, line in rows for value in (bytearray(at), bucket, bytearray(line))]
        marks = ",".join(["(?,?,?)"] * len(rows))
        return self.db.execute(f"INSERT OR IGNORE INTO draft VALUES {marks}", values).rowcount

    def finish(self, salt: str, bucketed: bool) -> str:
        """Name the version for its content and for `salt`, and drop the oldest ones."""
        self.digest.update(salt.encode())
        version, run = "v" + self.digest.hexdigest()[:32], self.db.execute
        run(f"DROP TABLE IF EXISTS {version}")  # Replacing an equal table heals any damage to it.
        run(f"ALTER TABLE draft RENAME TO {version}")
        if bucketed:
            run(f"CREATE INDEX {version}_buckets ON {version} (bucket, place)")
        run("REPLACE INTO versions (resource, version) VALUES (?, ?)", (self.resource, version))
        kept = run("SELECT version FROM versions WHERE resource = ? ORDER BY age DESC", (self.resource,))
        for (old,) in kept.fetchall()[KEPT_VERSIONS:]:
            run(f"DROP TABLE {old}")
            run("DELETE FROM versions WHERE version = ?", (old,))
        return version
