"""The local copy: one SQLite file, with a table for each resource.

A row is visible from the generation in which it was born to the one in which it died. A sync writes the next
generation and commits as it goes, so it can be resumed, and no reader sees any of it until it is published.

SQLite does not notice a flipped bit. So each line and each saved struct has a checksum, and each copy has one of its
indexes, which decide what rows are found.
"""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import msgspec
from msgspec import Struct, field

from overlay.contract import SourceError, make_private

from .columns import Survey

FORMAT = 4
KEPT_GENERATIONS = 5  # Other processes may still be showing an earlier one.
BATCH = 1000
END = b"\xff"  # Sorts after the rest of any key.

T = TypeVar("T")

_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE states (resource TEXT PRIMARY KEY, generation INTEGER, state BLOB NOT NULL, crc INTEGER);
CREATE TABLE listings (resource TEXT, prefix BLOB, progress BLOB, crc INTEGER, PRIMARY KEY (resource, prefix));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Copy(Struct):
    """A published generation of one resource."""

    resource: str
    generation: int
    survey: Survey
    outline: int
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
    keys: bytes  # A list, packed to a quarter of its size in memory.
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
    withheld: str = ""  # Unlike a flaw, no full pass would mend it.

    @property
    def gaps(self) -> str:
        return "; ".join(filter(None, [self.flaw, self.withheld]))


class Damaged(SourceError):
    """The file is missing, corrupt or of another format."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "read .refresh")


def checked(data: object, crc: object, name: bytes = b"") -> bytes:
    if not isinstance(data, bytes) or crc32(name + data) != crc:
        raise Damaged("the local copy is damaged: a checksum is wrong")
    return data


def sealed(value: Struct, name: bytes) -> tuple[bytes, int]:
    """The checksum also covers the name that the value is stored under."""
    data = msgspec.msgpack.encode(value)
    return data, crc32(name + data)


def unsealed(data: object, crc: object, name: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(checked(data, crc, name), type=kind)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Damaged("the local copy is damaged") from None
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
        is_cut = code in (sqlite3.SQLITE_IOERR_SHORT_READ, sqlite3.SQLITE_IOERR_READ)  # Its log is short or gone.
        if is_cut or code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise Damaged(f"the local copy is damaged or replaced: {error}") from None
        raise SourceError(f"cannot use the local copy: {error}", "check the cache folder and its disk") from None


def table_of(resource: str) -> str:
    return f"records_{resource.encode().hex()}"


def _visible(generation: int) -> str:
    return f"born <= {generation} AND (died IS NULL OR died > {generation})"


def outline(db: sqlite3.Connection, resource: str, generation: int) -> int:
    """A checksum of what the indexes say of a generation. It reads no line."""
    rows, low = f"{table_of(resource)} WHERE {_visible(generation)}", b""
    shelves = db.execute(f"SELECT shelf, count(*), total(rowid) FROM {rows} AND shelf != '' GROUP BY shelf")
    crc = crc32(msgspec.msgpack.encode(shelves.fetchall()))
    batch = f"SELECT place, rowid AS id FROM {rows} AND place > ? ORDER BY place LIMIT {10 * BATCH}"
    query = f"SELECT max(place), min(place), CAST(group_concat(place) AS BLOB), total(id) FROM ({batch})"
    while isinstance((found := db.execute(query, [low]).fetchall()[0])[0], bytes) and found[0] > low:
        low, crc = found[0], crc32(msgspec.msgpack.encode(found), crc)
    return crc


def audit(db: sqlite3.Connection, copy: Copy) -> None:
    """Entries of other generations count too, since one that is out of order misleads a search of the index."""
    table = table_of(copy.resource)
    strays = " UNION ALL ".join(
        f"SELECT 1 FROM {table} AS entry INDEXED BY {table}_{column}_index WHERE {column} != ''"
        f" AND NOT ({_visible(copy.generation)})"
        f" AND {column} IS NOT (SELECT {column} FROM {table} WHERE rowid = entry.rowid)"
        for column in ("place", "shelf")
    )
    if db.execute(strays).fetchall() or outline(db, copy.resource, copy.generation) != copy.outline:
        raise Damaged("the local copy is damaged: an index has changed")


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
            raise Damaged("there is no local copy") from None
        self.path, self.lock = path, threading.Lock()
        self.audited: dict[str, str] = {}  # For each resource, the version of a copy.
        with explained():
            self.db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, check_same_thread=False)
        self.close = weakref.finalize(self, self.db.close)
        self.close.atexit = False
        self._mapped = (0, 0)  # The inode and size of SQLite's shared memory, after the last use.

    def states(self) -> dict[str, State]:
        with self._using():  # Deletes nothing: the writer may be creating the file.
            if self.db.execute("PRAGMA user_version").fetchall() != [(FORMAT,)]:
                raise Damaged("the local copy has another format")
            saved = self.db.execute("SELECT resource, generation, state, crc FROM states").fetchall()
            return {name: unsealed(data, crc, f"{name} {n}".encode(), State) for name, n, data, crc in saved}

    def shelves(self, copy: Copy) -> list[tuple[str, int]]:
        return self._select(copy, "shelf, count(*)", "shelf != '' GROUP BY shelf")

    def shelf(self, copy: Copy, name: str) -> list[bytes]:
        return self._lines(copy, "shelf = ? AND shelf != '' ORDER BY place", name)[0]

    def holding(self, copy: Copy, text: str) -> Iterator[bytes]:
        """The lines that may have a value spelled so."""
        spelled = msgspec.json.encode(text.encode(errors="replace").decode())[1:-1]
        endings = [b'"%b"' % spelled, b'"%b/"' % spelled, b":%b," % spelled, b":%b}" % spelled]
        test, low = "instr(line, ?) AND (" + " OR ".join(["instr(line, ?)"] * len(endings)) + ")", b""
        while True:
            lines, low = self._lines(copy, f"place > ? AND {test} ORDER BY place LIMIT {BATCH}", low, spelled, *endings)
            if not lines:
                return
            yield from lines

    def every(self, copy: Copy, step: int) -> Iterator[bytes]:
        """The line that follows each run of `step` lines."""
        low = b""
        while True:
            lines, low = self._lines(copy, "place > ? ORDER BY place LIMIT 1 OFFSET ?", low, step - bool(low))
            if not lines:
                return
            yield from lines

    def lines(self, copy: Copy, low: bytes = b"", high: bytes = END, limit: int = 2**62) -> Iterator[list[bytes]]:
        clause = "place >= ? AND place < ? ORDER BY place LIMIT ?"
        while True:
            lines, last = self._lines(copy, clause, low, high, min(limit, BATCH))
            if lines:
                yield lines
            if len(lines) < BATCH:
                return
            low, limit = last + b"\0", limit - len(lines)

    def _lines(self, copy: Copy, clause: str, *values: object) -> tuple[list[bytes], bytes]:
        """With the last one's place."""
        found = self._select(copy, "line, crc, place", clause, *values)
        with self._deleting_if_damaged():
            return [checked(line, crc) for line, crc, _ in found], found[-1][2] if found else b""

    def _select(self, copy: Copy, what: str, clause: str, *values: object) -> list[Any]:
        query = f"SELECT {what} FROM {table_of(copy.resource)} WHERE {_visible(copy.generation)} AND {clause}"
        lead = "SELECT total(generation) - ? FROM states WHERE resource = ?"
        with self._deleting_if_damaged(), self._using():
            try:
                if self.audited.get(copy.resource) != copy.version:
                    audit(self.db, copy)
                    self.audited[copy.resource] = copy.version
                return self.db.execute(query, values).fetchall()
            finally:  # A copy that has been swept away also fails its audit, and that is no damage.
                [(newer,)] = self.db.execute(lead, [copy.generation, copy.resource]).fetchall()
                if newer > KEPT_GENERATIONS:
                    raise SourceError("the copy was replaced during the read", "read it again")
                if newer < 0:
                    raise Damaged("the local copy is damaged: the end of its log is lost")

    def mend_shared_memory(self) -> None:
        """To touch a mapped file that was cut short would end the process. SQLite fills a blank one again."""
        inode, size = self._shared_memory()
        if inode == self._mapped[0] and size < self._mapped[1]:
            self.audited.clear()
            for length in 0, self._mapped[1]:
                os.truncate(f"{self.path}-shm", length)

    def _shared_memory(self) -> tuple[int, int]:
        with suppress(OSError):
            return (status := os.stat(f"{self.path}-shm")).st_ino, status.st_size
        return 0, 0

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self.lock, explained():
            self.mend_shared_memory()
            yield
            if self._mapped[0] in (0, (now := self._shared_memory())[0]):  # Another inode is a later mirror's.
                self._mapped = now

    @contextmanager
    def _deleting_if_damaged(self) -> Iterator[None]:
        """So that whichever process loads the source next makes a new one."""
        try:
            yield
        except Damaged:
            with suppress(OSError):
                if self.path.stat().st_ino == self.inode:
                    self.path.unlink()
            raise
