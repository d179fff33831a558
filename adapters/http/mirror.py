"""The local copy: one SQLite file, with a table for each resource.

A row is visible from the generation in which it was born to the one in which it died. A sync writes the next
generation and commits as it goes, so it can be resumed, and no reader sees any of it until it is published.
"""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from overlay.contract import SourceError, make_private

from .columns import Survey

FORMAT = 3
KEPT_GENERATIONS = 5  # Other processes may still be showing an earlier one.
BATCH = 1000
END = b"\xff"  # Sorts after the rest of any key.

_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE states (resource TEXT PRIMARY KEY, generation INTEGER, state BLOB NOT NULL);
CREATE TABLE listings (resource TEXT, prefix BLOB, progress BLOB, PRIMARY KEY (resource, prefix));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Copy(Struct):
    """A published generation of one resource."""

    resource: str
    generation: int
    survey: Survey
    version: str = field(default_factory=lambda: os.urandom(8).hex())


class State(Struct):
    copy: Copy | None = None
    draft: Survey | None = None  # Set once the next generation differs.
    taken_at: float = 0
    finished_at: float = 0
    failure: str = ""  # Why the last sync failed.
    flaw: str = ""  # Why the copy lacks some records.


class KnownPage(Struct):
    etag: str
    keys: list[bytes]
    following: bytes  # A request or null, as JSON.


class Bookmark(Struct):
    """Where a first pass was cut short."""

    following: bytes  # A request, as JSON.
    pages_done: int
    began_at: float
    tries: int = 0  # That have got no further.


class Progress(Struct):
    """How far one listing has got."""

    fetched_at: float = 0
    full_at: float = 0
    start: str | int | float | None = None  # Of the next incremental pass.
    parent: bytes = b""  # A hash of the parent record, once it has settled.
    pages: dict[bytes, KnownPage] = {}
    resume: Bookmark | None = None
    flaw: str = ""


class Damaged(SourceError):
    """The file is missing, corrupt or of another format."""


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except msgspec.DecodeError:
        raise Damaged("the local copy is damaged", "read .refresh") from None
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
        is_cut = code in (sqlite3.SQLITE_IOERR_SHORT_READ, sqlite3.SQLITE_IOERR_READ)  # Its log is short or gone.
        if is_cut or code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise Damaged(f"the local copy is damaged or replaced: {error}", "read .refresh") from None
        raise SourceError(f"cannot use the local copy: {error}", "check the cache folder and its disk") from None


def table_of(resource: str) -> str:
    return f"records_{resource.encode().hex()}"


def create(path: Path) -> None:
    """Start an empty mirror, in place of any earlier one."""
    make_private(path.parent)
    for old in path.parent.glob("mirror-*"):
        old.unlink(missing_ok=True)
    with explained(), closing(sqlite3.connect(path)) as db:
        db.executescript(_SCHEMA)


class Mirror:
    """Reads the file, from any thread. It keeps working if the file is deleted."""

    def __init__(self, path: Path) -> None:
        try:
            self.inode = path.stat().st_ino
        except FileNotFoundError:
            raise Damaged("there is no local copy", "read .refresh") from None
        self.lock = threading.Lock()
        self.is_damaged = False
        with explained():
            self.db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, check_same_thread=False)
        self.close = weakref.finalize(self, self.db.close)
        self.close.atexit = False

    def states(self) -> dict[str, State]:
        with self.lock, explained():
            if self.db.execute("PRAGMA user_version").fetchall() != [(FORMAT,)]:
                raise Damaged("the local copy has another format", "read .refresh")
            saved = self.db.execute("SELECT resource, state FROM states").fetchall()
            return {name: msgspec.msgpack.decode(state, type=State) for name, state in saved}

    def shelves(self, copy: Copy) -> list[tuple[str, int]]:
        return self._select(copy, "shelf, count(*)", "shelf != '' GROUP BY shelf")

    def shelf(self, copy: Copy, name: str) -> list[bytes]:
        return [line for (line,) in self._select(copy, "line", "shelf = ? AND shelf != '' ORDER BY place", name)]

    def holding(self, copy: Copy, text: str) -> Iterator[bytes]:
        """The lines that may have a value spelled so."""
        spelled = msgspec.json.encode(text.encode(errors="replace").decode())[1:-1]
        endings = [b'"%b"' % spelled, b'"%b/"' % spelled, b":%b," % spelled, b":%b}" % spelled]
        test, low = "instr(line, ?) AND (" + " OR ".join(["instr(line, ?)"] * len(endings)) + ")", b""
        clause = f"place > ? AND {test} ORDER BY place LIMIT {BATCH}"
        while found := self._select(copy, "place, line", clause, low, spelled, *endings):
            yield from (line for _, line in found)
            low = found[-1][0]

    def every(self, copy: Copy, step: int) -> Iterator[bytes]:
        """The line that follows each run of `step` lines."""
        low = b""
        while found := self._select(copy, "place, line", "place >= ? ORDER BY place LIMIT 1 OFFSET ?", low, step):
            low, line = found[0]
            yield line

    def lines(self, copy: Copy, low: bytes = b"", high: bytes = END, limit: int = 2**62) -> Iterator[list[bytes]]:
        clause = "place >= ? AND place < ? ORDER BY place LIMIT ?"
        while found := self._select(copy, "place, line", clause, low, high, min(limit, BATCH)):
            yield [line for _, line in found]
            if len(found) < BATCH:
                return
            low, limit = found[-1][0] + b"\0", limit - len(found)

    def _select(self, copy: Copy, what: str, clause: str, *values: object) -> list[Any]:
        visible = f"born <= {copy.generation} AND (died IS NULL OR died > {copy.generation})"
        query = f"SELECT {what} FROM {table_of(copy.resource)} WHERE {visible} AND {clause}"
        try:
            with self.lock, explained():
                rows = self.db.execute(query, values).fetchall()
                latest = self.db.execute("SELECT generation FROM states WHERE resource = ?", [copy.resource]).fetchall()
        except Damaged:
            self.is_damaged = True
            raise
        if latest[0][0] > copy.generation + KEPT_GENERATIONS:
            raise SourceError("the copy was replaced during the read", "read it again")
        return rows
