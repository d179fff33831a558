"""One SQLite connection. It lasts for one read, so it keeps no lock and notices a replaced file."""

import os
import sqlite3
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from overlay.contract import SourceError

from ..dialect import LOCK_SECONDS, Selection, Session, TooSlow, chunked, quote
from ..relation import Relation
from .catalog import read_catalog

SETTLE_SECONDS = 2  # File times are coarse: a file written this recently may change again and keep its time.

# JSON has no bytes and no infinity. These are PostgreSQL's spellings.
AS_JSON_VALUE = r"""case typeof({0}) when 'blob' then '\x' || lower(hex({0}))
    when 'real' then case {0} when 9e999 then 'Infinity' when -9e999 then '-Infinity' else {0} end
    else {0} end"""

_closing = threading.Lock()  # Of two that close at once, neither would remove the WAL files.


class SqliteSession(Session):
    reusable = False

    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.realpath(path))
        self._interrupted = self._unlocked = False
        self._deadline = self._seconds = float("inf")
        self._state, changed_at = self._file_state()
        self.stamp = self._state if abs(time.time() - changed_at) > SETTLE_SECONDS else None
        with self._explained():
            self._connection = self._open()

    def _open(self) -> sqlite3.Connection:
        # Only a connection that could write removes the -wal and -shm files that opening creates. But that
        # kind would also recover a log left by a crashed writer, which is not ours to do.
        if self._beside("-wal") or self._beside("-journal"):
            return self._connect("mode=ro")
        try:
            return self._connect("mode=rw")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in ("SQLITE_READONLY_DIRECTORY", "SQLITE_CANTOPEN"):
                raise
        self._unlocked = True  # WAL mode in a read-only folder, where no lock can be made.
        return self._connect("mode=ro&immutable=1")

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?{mode}"
        connection = sqlite3.connect(uri, LOCK_SECONDS, uri=True, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript("pragma query_only = on; pragma schema_version")
        except sqlite3.Error:
            connection.close()
            raise
        connection.text_factory = lambda data: data.decode(errors="backslashreplace")
        connection.set_progress_handler(lambda: self._interrupted or time.monotonic() > self._deadline, 100_000)
        return connection

    def _beside(self, suffix: str) -> os.stat_result | None:
        """The log with this suffix, unless it is missing or empty."""
        with suppress(FileNotFoundError):
            if (log := os.stat(f"{self._path}{suffix}")).st_size:
                return log
        return None

    def _file_state(self) -> tuple[str, float]:
        """What any write changes, and when the last one was."""
        try:
            file, log = self._path.stat(), self._beside("-wal")
        except OSError as error:
            raise SourceError(f"cannot open {self._path}: {error.strerror}", "Check the url.") from None
        state = [(each.st_ino, each.st_size, each.st_mtime_ns) for each in (file, log) if each]
        return f"{state} {file.st_ctime_ns}", max(file.st_ctime, log.st_mtime if log else 0)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_INTERRUPT:
                raise TooSlow(self._seconds) from None
            busy = code == sqlite3.SQLITE_BUSY
            remedy = "Try again when its writer is done." if busy else "Check the file with the sqlite3 shell."
            raise SourceError(f"{self._path.name}: {error}", remedy) from None

    @contextmanager
    def reading(self, seconds: float) -> Iterator[None]:
        self._seconds = seconds
        with self._explained():
            yield
        if self._unlocked and self._file_state()[0] != self._state:
            raise SourceError("the file changed while it was read", "Try again, or make its folder writable.")

    def _execute(self, sql: str, values: Sequence[object]) -> sqlite3.Cursor:
        self._deadline = time.monotonic() + self._seconds
        return self._connection.execute(sql, values)

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self._execute(sql, values).fetchall()

    def lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        names = [column.name for column in relation.columns]
        values = ", ".join(AS_JSON_VALUE.format(f"t.{quote(name)}") for name in names) or "null"
        encode = msgspec.json.Encoder().encode
        with closing(self._execute(f"select {values} {selection.clauses}", selection.values)) as rows:
            yield from chunked(encode(dict(zip(names, row, strict=False))) for row in rows)

    def catalog(self) -> list[Relation]:
        self.query("begin")  # Ended by `close`.
        return read_catalog(self._connection, self._bytes())

    def ddl(self, relation: Relation) -> str:
        found = self.query(
            "select sql from sqlite_schema where tbl_name = ?1 collate nocase and type <> 'trigger'"
            " and sql is not null order by type = 'index', name",
            [relation.name],
        )
        if not found:
            raise relation.gone()
        return "".join(f"{sql};\n" for (sql,) in found)

    def estimate(self, relation: Relation) -> int:
        return relation.rows or 0

    def _bytes(self) -> int:
        return int(self.query("select page_count * page_size from pragma_page_count, pragma_page_size")[0][0])

    def interrupt(self) -> None:
        self._interrupted = True
        self._connection.interrupt()

    def close(self) -> None:
        with _closing:
            self._connection.close()
